import pickle

import pytest

import refit_jax
from refit_jax.lexicon import linked
from refit_jax.lexicon import user_entries
from refit_jax.lexicon.candidates import headwords
from refit_jax.lexicon.candidates import multilingual
from refit_jax.text import languages
from refit_jax.text import segmentation
from refit_jax.text import tokens
from refit_jax.text.occurrence import Occurrence
from tests.lexicon import samples

# A language, a lemma, an example of it, another text, and the form in that text.
CASES = [
  (
    "deu",
    "Bank",
    "Er sitzt auf einer [Bank] im Park",
    "Zwei Banken, ein Bankett",
    "Banken",
  ),
  (
    "rus",
    "берег",
    "мы вышли на крутой [берег] этой реки",
    "У берега стоит дом",
    "берега",
  ),
  (
    "rus",
    "железная дорога",
    "здесь проходит [железная дорога]",
    "по железной дороге",
    "железной дороге",
  ),
  ("arb", "بَنْك", "ذهبت إلى [بنك] في المدينة", "وضع المال بالبنك", "بالبنك"),
  (
    "ita",
    "acqua",
    "beve un bicchiere di [acqua] fresca",
    "il colore dell'acqua",
    "acqua",
  ),
  ("cmn", "银行", "他去[银行]", "😀我在中国银行存钱。", "银行"),
  ("jpn", "銀行", "[銀行]に行く", "私は銀行でお金を下ろした", "銀行"),
  ("tha", "ธนาคาร", "เขาทำงานที่[ธนาคาร]", "ฉันไปธนาคารเมื่อวาน", "ธนาคาร"),
]


@pytest.fixture
def create_generator(tmp_path):
  def create(language, *lemmas):
    content = samples.format_tab(language, *lemmas)
    path = samples.write_file(tmp_path, "a.tab", content)
    return multilingual.create_generator(linked.open_lexicon(path))

  return create


def create_headwords(lemma, example):
  entry = user_entries.parse_entry(
    {"id": "a", "lemma": lemma, "example": example}
  )
  empty = headwords.HeadwordCandidates(tokens.Tokenizer(), None)
  return empty.add_entries([entry])[0]


def find_words(generator, text):
  return [target.word for target in generator.find_targets(text)]


@pytest.mark.parametrize(
  ("language", "lemma", "example", "text", "form"),
  CASES,
  ids=[c[0] for c in CASES],
)
def test_wordnets_and_inventories_find_forms_in_raw_text(
  create_generator, language, lemma, example, text, form
):
  for generator in (
    create_generator(language, lemma),
    create_headwords(lemma, example),
  ):
    (target,) = generator.find_targets(text)
    assert target.word == form
    assert generator.generate_groups([target])[0][0].sense_ids == [0]
    assert find_words(pickle.loads(pickle.dumps(generator)), text) == [form]


def test_english_rules_and_function_words_do_not_apply(create_generator):
  generator = create_generator("ita", "can", "e", "5", "fiume", "d'oro")
  text = "canned e 5 fiumi d’oro, www.fiume.it"
  assert find_words(generator, text) == ["fiumi", "d’oro"]


def test_given_lemma_and_pos_select_the_senses(create_generator):
  generator = create_generator("jpn", "走る")
  assert generator.has_candidates(Occurrence("走った", 0, 2, "走る", "n"))
  assert not generator.has_candidates(Occurrence("走った", 0, 2, "走る", "v"))


def test_only_a_wordnet_splits_an_unlisted_word_into_ideographs(
  create_generator,
):
  generator = create_generator("cmn", "花", "美丽+的")
  assert find_words(generator, "花费很美丽") == ["花", "美丽"]
  assert find_words(create_headwords("花", "一朵[花]"), "花费很大") == []


def test_added_entry_is_matched_after_an_earlier_query():
  generator = create_headwords("Bank", "Er sitzt auf einer [Bank] im Park")
  assert find_words(generator, "die Schlösser") == []
  row = {"id": "b", "lemma": "Schloss", "example": "das alte [Schloss]"}
  extended, _ = generator.add_entries([user_entries.parse_entry(row)])
  assert find_words(extended, "die Schlösser") == ["Schlösser"]


def test_segmenting_tokenizer_keeps_offsets_and_other_scripts():
  text, tokenizer = "𠀀 l'eau 使用API银行", segmentation.SegmentingTokenizer()
  words = [text[start:end] for start, end in tokenizer.find_spans(text)]
  assert words == ["𠀀", "l'eau", "使用", "API", "银行"]


def test_missing_libraries_give_the_install_command(
  create_generator, monkeypatch
):
  monkeypatch.setattr(languages, "has_libraries", lambda: False)
  with pytest.raises(refit_jax.RefitError, match=r"refit-jax\[languages\]"):
    create_generator("cmn", "银行").find_targets("去银行")
  generator = create_headwords("Bank", "Er sitzt auf einer [Bank] im Park")
  with pytest.warns(UserWarning, match=r"refit-jax\[languages\]"):
    assert find_words(generator, "Banken oder eine Bank") == ["Bank"]
