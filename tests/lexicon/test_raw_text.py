"""Which spans of raw text are targets, and which lemmas they have."""

import json
import pickle

import pytest

from refit_jax.lexicon import princeton
from refit_jax.lexicon import user_entries
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import headwords
from refit_jax.text import occurrence
from refit_jax.text.tokens import Tokenizer

WORDNET = english.EnglishCandidates(princeton.load_wordnet())


def find_words(generator, text):
  return [target.word for target in generator.find_targets(text)]


def create_generator(*lemmas, **fields):
  rows = [{"id": w, "lemma": w, "gloss": "a thing"} | fields for w in lemmas]
  empty = headwords.HeadwordCandidates(Tokenizer(), True)
  return empty.add_entries(user_entries.parse_entries(rows))[0]


def find_lemmas(marked):
  (groups,) = WORDNET.generate_groups([occurrence.parse_occurrence(marked)])
  return {WORDNET.lexicon.get_lemma(s) for g in groups for s in g.sense_ids}


@pytest.mark.parametrize(
  "prefix",
  [
    "We can't",
    "We can’t",
    "WE CAN'T",
    "We canʼt",
    "We can`t",
    "We ca n't",
    "She won't",
    "I shan't",
    "I don't",
    "That ain't",
    "We couldn't've",
    "I'd",
    "I’M",
    "Y'all",
    "C'mon",
    "i cant",
    "Cant",
    "it wont",
    "im gonna",
    "we gon na",
    "i dont",
    "we cannot",
    "ill",
    "id",
    "hes gonna",
  ],
)
def test_contractions_have_no_sense(prefix):
  text = f"{prefix} sing"
  assert find_words(WORDNET, text) == ["sing"]
  lemmas = ("can", "win", "don", "cant", "wont", "t", "d", "id", "sing")
  assert find_words(create_generator(*lemmas), text) == ["sing"]


@pytest.mark.parametrize(
  ("text", "word"),
  [
    ("The bank's closed", "bank"),
    ("the cant of the roof", "cant"),
    ("Political cant is tiresome", "cant"),
    ("They cant the table", "cant"),
    ("as is his wont", "wont"),
    ("his usual wont", "wont"),
    ("Ill people stayed in", "Ill"),
    ("at six o'clock", "o'clock"),
    ("input/output", "output"),
    ("cats and/or dogs", "dogs"),
    ("red/green/blue", "green"),
    ("bread / butter", "butter"),
    ("We sold our home.It rained", "home"),
    ("a TCP/IP stack", "TCP/IP"),
    ("<b>river</b>", "river"),
    ("She left the ofﬁce early", "ofﬁce"),
  ],
)
def test_similar_words_keep_their_sense(text, word):
  assert word in find_words(WORDNET, text)
  assert find_words(create_generator(word), text) == [word]


@pytest.mark.parametrize(
  "address",
  [
    "https://example.org/forms/apply?bank=1#log",
    "(www.bank.example)",
    "bank.com",
    "bank.co.uk/log",
    "sales.bank+log@example.org,",
    "@bank",
    "/var/log/backup.txt",
    "/home",
    "~/bank/log",
    "../bank",
    "bank/log/main.c",
    "bank/log/",
    "bank-log.pdf",
    r"C:\Program Files\bank\log",
    r"\\server\bank",
    r"%HOME%\bank",
    r"bank\log.txt",
  ],
)
def test_addresses_have_no_sense(address):
  text = f"rivers {address} lakes"
  generator = create_generator("bank", "log", "home", "file", "river", "lake")
  assert find_words(WORDNET, text) == ["rivers", "lakes"]
  assert find_words(generator, text) == ["rivers", "lakes"]


def test_headword_may_be_a_complete_address():
  assert find_words(create_generator("node.js", "node"), "in node.js.") == [
    "node.js"
  ]


@pytest.mark.parametrize("word", ["ofﬁce", "oﬃce", "ｏｆｆｉｃｅ", "𝐨𝐟𝐟𝐢𝐜𝐞"])
def test_compatibility_letters_give_the_plain_words_result(bundled, word):
  expected, row = (
    bundled.disambiguate(f"the ﬁrst {w} desk")[1] for w in ("office", word)
  )
  text = f"the ﬁrst {word} desk"
  assert row == expected | {"word": word, "end": 9 + len(word)} | {
    "text": text,
    "text_end": 9 + len(word),
  }
  assert (bundled.embed(f"a [{word}]") == bundled.embed("a [office]")).all()


def test_ordinary_words_keep_their_spelling():
  words = ["µm", "km²", "1º", "น้ำ"]
  assert Tokenizer().find_words(" ".join(words) + "™") == words


@pytest.mark.parametrize(
  ("marked", "expected"),
  [
    ("[spoonsful]", {"spoonful"}),
    ("[lest]", set()),
    ("[cuter]", {"cute"}),
    ("[broker]", {"broker"}),
    ("[cooler]", {"cooler", "cool"}),
    ("[hoping]", {"hope"}),
    ("[hopes]", {"hope"}),
    ("[uses]", {"use"}),
    ("[serves]", {"serve"}),
    ("[omen]", {"omen"}),
    ("[was]", {"be"}),
    ("[glasses]", {"glasses", "glass"}),
    ("at 11 [pm]", {"p.m."}),
    ("at 9:30 [AM]", {"a.m."}),
    ("the [PM] spoke", {"pm"}),
    ("a cure for [AIDS]", {"aids"}),
  ],
)
def test_form_has_expected_candidate_lemmas(marked, expected):
  assert find_lemmas(marked) == expected


def test_pronouns_in_capitals_are_acronyms_in_mixed_case_text():
  words = find_words(WORDNET, "The WHO told us that IT costs in the US rose")
  assert {"WHO", "IT", "US"} <= set(words) and "us" not in words
  assert not {"WHO", "IT"} & set(find_words(WORDNET, "WHO SAID THAT IT FELL"))


@pytest.mark.parametrize(
  ("text", "expected"),
  [
    ("It was the man who left its ram", []),
    ("IT WAS THE MAN WHO LEFT", []),
    ("The WHO's IT staff in WA", ["WHO", "IT", "WA"]),
    ("two RAMs for nlp", ["RAMs", "nlp"]),
  ],
)
def test_acronym_that_is_a_common_word_requires_upper_case(text, expected):
  generator = create_generator("IT", "WA", "WHO", "RAM", "NLP")
  assert find_words(generator, text) == expected


def test_acronyms_match_as_forms_and_as_marked_targets():
  generator = create_generator("health agency", forms="WHO")
  assert find_words(generator, "who runs the WHO") == ["WHO"]
  marked = list(map(occurrence.parse_occurrence, ["[it]", "[its]", "[was]"]))
  groups = create_generator("IT", "WA").generate_groups(marked)
  assert list(map(len, groups)) == [1, 0, 0]


@pytest.mark.parametrize(
  "forms",
  [
    '["kine", "beeves"]',
    "['kine', 'beeves']",
    "kine; beeves",
    ("kine", "beeves"),
  ],
)
def test_forms_may_be_a_list(forms):
  assert create_generator("cow", forms=forms).lexicon.get_forms(0) == [
    "cow",
    "kine",
    "beeves",
  ]


def test_examples_may_be_a_list():
  generator = create_generator("cow", example='["a [cow]", "two cows"]')
  assert [example.word for example in generator.locate_examples(0)] == [
    "cow",
    "cows",
  ]
  assert (
    create_generator("401", example="[401]").locate_examples(0)[0].word == "401"
  )


def test_long_headword_adds_no_lookups_for_other_words(monkeypatch):
  headword = " ".join(f"w{index}" for index in range(40))
  generator, lookups = create_generator("give up", headword), []
  assert find_words(generator, f"gave-up {headword}") == ["gave-up", headword]
  monkeypatch.setattr(
    generator, "_match_form", lambda *args: lookups.append(args)
  )
  generator.find_targets(" ".join(f"x{index}" for index in range(100)))
  assert len(lookups) == 100


@pytest.mark.parametrize(
  ("key", "expected"),
  [
    ("huge%3:00:01:large:00", "huge%5:00:01:large:00"),
    ("above%5:00:00:preceding(a):00", "above%5:00:00:preceding:00"),
    ("above%3:00:00:preceding(a):00", "above%5:00:00:preceding:00"),
    ("able%3:00:00::", "able%3:00:00::"),
  ],
)
def test_satellite_key_variants_map_to_listed_key(key, expected):
  assert WORDNET.lexicon.get_key(WORDNET.lexicon.find_sense(key)) == expected


@pytest.mark.parametrize(
  ("lemma", "phrase"),
  [
    ("adam's_apple", "Adam’s apples"),
    ("u.s.", "U.S."),
    ("st._louis", "St. Louis"),
  ],
)
def test_locate_finds_lemmas_with_punctuation(lemma, phrase):
  assert english.locate_lemma(f"a {phrase} b", lemma, "n") == (
    2,
    2 + len(phrase),
  )


def test_generator_pickles_after_use():
  expected = find_words(WORDNET, "wild geese")
  assert (
    find_words(pickle.loads(pickle.dumps(WORDNET)), "wild geese") == expected
  )


# The bracketed span's expected (lemma, part of speech); None if it has no sense.
SENTENCE_CASES = {
  "We [ca]n't open the window.": None,
  "That [ai]n't the reason.": None,
  "She [wo]n't sign the lease.": None,
  "i [cant] find my keys anywhere": None,
  "the printer [wont] start today": None,
  "Write to [sales]@example.org for a quote.": None,
  "The form is at https://example.org/[forms]/apply today.": None,
  "Open the file /var/[log]/backup.txt first.": None,
  "Keep the door shut [lest] the cat escape.": None,
  "She left the [ofﬁce] early.": ("office", "n"),
  "The shop closes at 11 [pm] on Fridays.": ("p.m.", "r"),
  "Prices in the [US] rose again.": ("us", "n"),
  "The [WHO] issued new advice on malaria.": ("who", "n"),
  "She works in [IT] for a hospital.": ("it", "n"),
  "Add two [spoonsful] of sugar.": ("spoonful", "n"),
}


@pytest.mark.parametrize(
  "model_fixture", [None, "contextual_path", "refit_path"]
)
def test_disambiguate_command_gives_expected_lemmas(
  request, cli, tmp_path, model_fixture
):
  """With no `model_fixture`, the command uses the bundled skip-gram model."""
  targets = list(map(occurrence.parse_target, SENTENCE_CASES))
  (path := tmp_path / "a.jsonl").write_text(
    "\n".join(json.dumps({"text": target.text}) for target in targets)
  )
  flags = (
    [f"--model={request.getfixturevalue(model_fixture)}"]
    if model_fixture
    else []
  )
  result = cli("disambiguate", f"--corpus={path}", "--json", *flags)
  assert result.error is None
  for line, (target, expected) in enumerate(
    zip(targets, SENTENCE_CASES.values(), strict=True), 1
  ):
    rows = [row for row in result.rows if row["line"] == line]
    actual = [
      (row["start"], row["end"], row["lemma"], row["pos"])
      for row in rows
      if row["start"] < target.end and target.start < row["end"]
    ]
    assert rows, target.text
    assert actual == (
      [(target.start, target.end, *expected)] if expected else []
    ), target.text
