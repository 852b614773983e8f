import csv
import io
import json

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.tasks import disambiguation
from refit_jax.text import passages
from refit_jax.text import rows
from tests import conftest
from tests.text import corpus_samples as samples
from tests.text.corpus_samples import PARAGRAPHS

CONLLU = """# sent_id = s1
# text = Geese didn't leave New York.
1 Geese goose NOUN _ _ 4 nsubj _ _
2-3 didn't _ _ _ _ _ _ _ _
2 did do AUX _ _ 4 aux _ _
3 n't not PART _ _ 4 advmod _ _
4 leave leave VERB _ _ 0 root _ _
5 New New PROPN _ _ 6 compound _ _
6 York York PROPN _ _ 4 obj _ SpaceAfter=No
7 . . PUNCT _ _ 4 punct _ _

1 They they PRON _ _ 2 nsubj _ _
2 saw saw VERB _ _ 0 root _ _
3 maps _ _ _ _ 2 obj _ _
"""


def format_conllu(text=CONLLU):
  return "".join(
    line if line[0] == "#" else line.replace(" ", "\t")
    for line in text.splitlines(True)
  )


def test_sentences_are_split_but_abbreviations_are_not(bundled):
  text = "Dr. Lee fished in the U.S. river. Geese flew!"
  occurrences = disambiguation.find_targets(
    bundled.default_inventory.generator, text
  )
  assert {text[slice(*target.sentence)] for target in occurrences} == {
    "Dr. Lee fished in the U.S. river.",
    "Geese flew!",
  }


def test_a_corpus_is_annotated_at_exact_offsets(cli, bundled, tmp_path):
  lines = [
    "<doc id='1'>",
    "The café [1] by the river",
    "bank gave",
    "up.",
    "",
    "geese " * 6000,
  ]
  (tmp_path / "a").write_text("\n".join(lines))
  for paragraphs in (False, True):
    actual = list(bundled.annotate(tmp_path, paragraphs=paragraphs))
    for row in actual:
      rest = "\n".join(lines[row["line"] - 1 :])
      assert rest[row["start"] : row["end"]].split() == row["word"].split()
    assert [row["lemma"] for row in actual].count("goose") == 6000
    assert ("give_up" in [row["lemma"] for row in actual]) == paragraphs
  assert (
    cli("disambiguate", f"--corpus={tmp_path}", "--paragraphs", "--json").rows
    == actual
  )


def test_a_line_too_long_for_a_row_streams_as_text(cli, tmp_path, monkeypatch):
  monkeypatch.setattr(rows, "MAX_LINE_LENGTH", 100)
  (tmp_path / "a").write_text(text := "Geese swim. " * 50)
  actual = cli("disambiguate", f"--input={tmp_path}/a", "--json").rows
  assert [text[r["start"] : r["end"]] for r in actual] == ["Geese", "swim"] * 50
  assert (
    "line 1, has 100 characters" in cli("embed", f"--input={tmp_path}/a").error
  )


@pytest.mark.parametrize("limit", [4, 7, 64])
def test_split_lines_concatenate_to_the_source(limit):
  rng = np.random.default_rng(limit)
  text = "".join(rng.choice(list("aaaa .\n"), 2000))
  pieces = list(passages.iterate_lines(io.StringIO(text), limit))
  assert "".join(p.text for p in pieces) == text
  lines = text.splitlines(True)
  assert all(
    lines[p.line - 1][p.offset :].startswith(p.text) and len(p.text) <= limit
    for p in pieces
  )


def test_conllu_gives_its_own_lemmas_and_tags(cli, tmp_path):
  (tmp_path / "a.conllu").write_text(format_conllu())
  source = f"--input={tmp_path}/a.conllu"
  actual = cli("disambiguate", source, "--json").rows
  assert [(r["id"], r["lemma"], r["start"], r["end"]) for r in actual] == [
    ("s1.1", "goose", 0, 5),
    ("s1.4", "leave", 13, 18),
    ("s1.5", "new_york", 19, 27),
    ("2.2", "saw", 5, 8),
    ("2.3", "map", 9, 13),
  ]
  assert cli("disambiguate", source, "--format=key").out.splitlines() == [
    f"{r['id']} {r['sense']}" for r in actual
  ]


def test_conllu_tags_override_phrase_matching(bundled, tmp_path):
  text = (
    "1 police police NOUN _ _ 2 nsubj _ _\n2 state state VERB _ _ 0 root _ _\n"
  )
  (file := tmp_path / "a.conllu").write_text(format_conllu(text))
  assert [(r["lemma"], r["pos"]) for r in bundled.annotate(file)] == [
    ("police", "n"),
    ("state", "v"),
  ]
  assert len(refit_jax.make_index(file, tmp_path / "index")) == 2


@pytest.mark.parametrize(
  ("text", "message"),
  [
    (CONLLU, "line 3, is not CoNLL-U: a word needs 10 columns"),
    (format_conllu().replace("\n\n", "\n"), "no blank line"),
    (format_conllu().replace("= Geese", "= Ducks"), "lacks the word 'Geese'"),
    (format_conllu().replace("4\tleave", "x\tleave"), "not CoNLL-U"),
  ],
)
def test_invalid_conllu_error_names_the_cause(bundled, tmp_path, text, message):
  (tmp_path / "a.conllu").write_text(text)
  with pytest.raises(RefitError, match=message):
    list(bundled.annotate(tmp_path / "a.conllu"))


def test_tsv_escapes_formulas_and_tabs(cli, tmp_path):
  entry = {"id": "=1+1", "lemma": "bank", "gloss": 'a "river"\tside'}
  (tmp_path / "s.jsonl").write_text(json.dumps(entry))
  result = cli(
    "disambiguate",
    "river bank",
    f"--inventory={tmp_path}/s.jsonl",
    "--format=tsv",
  )
  (row,) = csv.DictReader(io.StringIO(result.out), dialect="excel-tab")
  assert (row["sense"], row["gloss"], row["start"]) == (
    "'=1+1",
    r'a "river"\tside',
    "6",
  )


def test_results_give_synsets(bundled):
  conftest.require_nltk("wordnet")
  row = bundled.disambiguate("two [geese] swam")
  assert [s.name() for s in refit_jax.synset(row).hypernyms()] == [
    "anseriform_bird.n.01"
  ]
  assert refit_jax.synset(bundled.disambiguate(["a [zzqx]"])[0]) is None


def test_explain_gives_the_log_odds_effect_of_each_word(bundled):
  senses = bundled.inventory(conftest.ROOT / "examples/senses.tsv")
  row = bundled.explain("it was a [bank] of the river", senses)
  assert max(row["context"], key=lambda word: word["effect"])["word"] == "river"
  without = bundled.disambiguate("it was a [bank] of the", senses, top=2)
  p, q = (
    row["probability"],
    next(
      s for s in (without, *without["others"]) if s["sense"] == row["sense"]
    )["probability"],
  )
  assert row["context"][-1]["effect"] == pytest.approx(
    np.log(p / (1 - p) * (1 - q) / q), abs=1e-3
  )


def get_predictions(rows):
  return [(r["word"], r["sense"], round(r["probability"], 3)) for r in rows]


@pytest.mark.usefixtures("wordnet_glosses")
def test_every_format_gives_the_same_senses(any_model, tmp_path):
  expected = get_predictions(any_model.annotate(PARAGRAPHS))
  words = [word for word, *_ in expected]
  assert (words.count("bank"), words.count("central bank")) == (4, 1)
  for name in ("plain.txt", "wrapped.txt", "a.jsonl", "page.html", "wiki_00"):
    rows = any_model.annotate([samples.write_sample(tmp_path, name)])
    assert get_predictions(rows) == expected, name


def test_a_list_holds_texts(bundled):
  texts = ["Geese\n[swam].", "", "a river"]
  assert [
    (r["document"], texts[r["document"]][r["start"] : r["end"]])
    for r in bundled.annotate(texts)
  ] == [(0, "Geese"), (0, "swam"), (2, "river")]
  with pytest.raises(RefitError, match="Item 1 of the corpus is 7"):
    list(bundled.annotate(["a", 7]))
  assert list(bundled.annotate({"text": texts})) == list(
    bundled.annotate(texts)
  )


def test_the_inventory_has_its_own_encoding(cli, tmp_path):
  (tmp_path / "a.txt").write_text("A café by the river.", "latin-1")
  (tmp_path / "s.csv").write_text("id,lemma,gloss\né,café,coffee shop", "utf-8")
  rows = cli(
    *("disambiguate", f"--corpus={tmp_path}/a.txt", "--encoding=latin-1"),
    *(f"--inventory={tmp_path}/s.csv", "--inventory_encoding=utf-8", "--json"),
  ).rows
  assert [(r["word"], r["sense"]) for r in rows] == [("café", "é")]


@pytest.mark.parametrize("name", ["a.conllu", "a.conll", "a.txt"])
@pytest.mark.parametrize("tags", ["{upos} _", "{penn} _", "_ {penn}", "_ _"])
def test_conll_lemmas_are_used_with_any_tags(bundled, tmp_path, name, tags):
  words = [
    ("They", "they", "PRON", "PRP", "nsubj"),
    ("did", "do", "AUX", "VBD", "aux"),
    ("fell", "fell", "VERB", "VB", "root"),
    ("the", "the", "DET", "DT", "det"),
    ("axes", "axis", "NOUN", "NNS", "obj"),
  ]
  lines = (
    f"{n} {form} {lemma} {tags.format(upos=upos, penn=penn)} _ 0 {relation} _ _\n"
    for n, (form, lemma, upos, penn, relation) in enumerate(words, 1)
  )
  text = "# text = They\u00a0did fell the\u00a0axes\n" + "".join(lines)
  (tmp_path / name).write_text(format_conllu(text), "utf-8")
  rows = [
    r
    for r in bundled.annotate(tmp_path / name)
    if r["token"] != 2 or tags != "_ _"
  ]
  assert [(r["token"], r["lemma"]) for r in rows] == [(3, "fell"), (5, "axis")]


def test_a_conll_form_matches_across_kinds_of_space(bundled, tmp_path):
  text = "# text = New\u00a0York\n1\tNew York\tNew York\tPROPN" + "\t_" * 6
  (tmp_path / "a.conllu").write_text(text, "utf-8")
  assert [r["lemma"] for r in bundled.annotate(tmp_path)] == ["new_york"]


def test_a_multiword_token_gives_each_content_word(bundled, tmp_path):
  text = (
    "1-2 lemme _ _ _ _ _ _ _ _\n1 let let VERB _ _ 0 root _ _\n"
    "2 men man NOUN _ _ 1 obj _ _\n"
  )
  (tmp_path / "a.conllu").write_text(format_conllu(text))
  assert [(r["token"], r["lemma"]) for r in bundled.annotate(tmp_path)] == [
    (1, "let"),
    (2, "man"),
  ]


def test_text_and_conllu_files_give_rows_with_the_same_keys(bundled, tmp_path):
  (tmp_path / "a.txt").write_text("a river")
  (tmp_path / "b.conllu").write_text(format_conllu())
  assert len(set(map(frozenset, bundled.annotate(tmp_path)))) == 1
