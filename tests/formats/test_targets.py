import pytest

from refit_jax import RefitError
from refit_jax.formats import targets
from refit_jax.text.occurrence import Occurrence


@pytest.mark.parametrize(
  ("marked", "lemma"),
  [
    ("A [crane] lifted the steel beam.", "crane"),
    ("[Geese] fly south.", "goose"),
    ("She [gave up] at last.", "give_up"),
    ("The banker left the [bank]'s office.", "bank"),
    ("A [well-known] fact.", "well known"),
    ("The [cafe\u0301] is shut.", "café"),
    ("We use [C++] here.", "C++"),
    ("我去[银行]取钱。", "银行"),
  ],
)
def test_lemma_locates_the_target(marked, lemma):
  text = marked.replace("[", "").replace("]", "")
  expected = targets.parse_target({"text": marked, "lemma": lemma})
  assert targets.parse_target({"text": text, "lemma": lemma}) == expected


@pytest.mark.parametrize(
  ("text", "message"),
  [("A heron flew.", "no form of"), ("Cranes lift a crane.", "occurs 2 times")],
)
def test_absent_or_repeated_lemma_is_an_error(text, message):
  with pytest.raises(RefitError, match=message):
    targets.parse_occurrence({"text": text, "lemma": "crane"})


def test_pair_is_located_by_its_word():
  record = {"word": "run", "sentence1": "He ran.", "sentence2": "It runs."}
  assert [side.word for side in targets.parse_pair(record)] == ["ran", "runs"]


def test_gloss_keeps_its_empty_span():
  gloss = Occurrence("a wading bird", lemma="crane")
  assert targets.parse_target(gloss) is gloss
