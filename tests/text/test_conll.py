import pytest

from refit_jax import RefitError
from refit_jax.text import conll
from refit_jax.text import files


def read_sentences(path):
  with files.open_text(path) as stream:
    return list(conll.parse_stream(path, stream))


def read_tokens(tmp_path, text, words):
  """`words` give the id, form, lemma, UPOS and XPOS, with spaces between."""
  lines = ("\t".join([*word.split(), *"_____"]) for word in words)
  (path := tmp_path / "a.conll").write_text(
    f"# text = {text}\n" + "\n".join(lines)
  )
  (sentence,) = read_sentences(path)
  return [(text[t.start : t.end], t.lemma, t.pos) for t in sentence.tokens]


@pytest.mark.parametrize("tags", ["NOUN _", "NNS _", "_ NNS"])
def test_universal_and_penn_tags_give_the_same_pos(tmp_path, tags):
  actual = read_tokens(tmp_path, "geese", [f"1 geese goose {tags}"])
  assert actual == [("geese", "goose", "n")]


def test_words_of_a_multiword_token_have_separate_spans(tmp_path):
  words = ["1-2 riverbank _ _ _", "1 river river NOUN _", "2 bank bank NOUN _"]
  assert read_tokens(tmp_path, "riverbank", words) == [
    ("river", "river", "n"),
    ("bank", "bank", "n"),
  ]


def test_word_that_is_missing_from_the_text_is_an_error(tmp_path):
  with pytest.raises(RefitError, match="line 1.*'bank'"):
    read_tokens(tmp_path, "river", ["1 bank bank NOUN _"])
