import json

import pytest

from refit_jax import RefitError
from refit_jax.lexicon import user_entries
from refit_jax.lexicon import user_tables

PAIRS = [
  ("bank", "a slope"),
  ("word", "a unit of language"),
  ("bank", "a firm"),
]


def load_text(tmp_path, text, name="glossary.tsv"):
  (tmp_path / name).write_text(text, "utf-8")
  return user_tables.load_table(tmp_path / name)


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize(
  "header", [[], [("Term", "Definition")], [("Acronym", "Long form")]]
)
def test_two_columns_are_a_complete_inventory(tmp_path, header, delimiter):
  text = "".join(delimiter.join(row) + "\n" for row in [*header, *PAIRS])
  entries, problems = load_text(tmp_path, text, "glossary.txt")
  assert [(e.lemma, e.definition) for e in entries] == PAIRS and not problems
  assert [e.id for e in entries] == ["bank.1", "word.1", "bank.2"]


def test_trailing_separator_and_unicode_form_are_ignored(tmp_path):
  entries, _ = load_text(tmp_path, "caf\xe9\ta shop\t\ncafe\u0301\ta drink\t\n")
  assert [entry.id for entry in entries] == ["caf\xe9.1", "caf\xe9.2"]


@pytest.mark.parametrize("index", range(3))
def test_entry_named_like_a_column_is_no_header(tmp_path, index):
  pairs = [("bank", "a slope"), ("bass", "a fish")]
  pairs.insert(index, ("term", "a period of time"))
  entries, _ = load_text(tmp_path, "\n".join(map("\t".join, pairs)))
  assert [(e.lemma, e.gloss) for e in entries] == pairs


def test_generated_ids_avoid_given_ones_and_join_equal_definitions(tmp_path):
  rows = [
    {"term": "big cat", "definition": "a lion", "example": "a big cat roared"},
    {"id": "big_cat.1", "term": "big cat", "definition": "a magnate"},
    {"term": "big cat", "definition": "a lion", "example": "big cats hunt"},
  ]
  entries, _ = load_text(tmp_path, json.dumps(rows), "glossary.json")
  assert [e.id for e in entries] == ["big_cat.2", "big_cat.1", "big_cat.2"]


def test_definition_joins_expansion_synonyms_and_gloss():
  row = {
    "term": "RF",
    "expansion": "random forest",
    "synonyms": "a; b",
    "gloss": "c",
  }
  (entry,) = user_entries.parse_entries([row])
  stored = json.loads(json.dumps(user_entries.serialize_entry(entry)))
  assert (
    user_entries.deserialize_entry(stored).definition
    == "random forest, a, b, c"
  )


def test_invalid_rows_are_named_by_line_and_others_are_kept(tmp_path):
  lines = [
    "id\tlemma\tgloss\tcount",
    "a\tbank\ta slope",
    "b\tbank",
    "a\tbass\ta fish",
    "c\tbank\ta firm\tmany",
    "d\tbank\ta row\t1\textra",
    "\tbank\ta tilt",
  ]
  entries, problems = load_text(tmp_path, "\n".join(lines))
  assert [entry.id for entry in entries] == ["a", "bank.1"]
  assert [p.split("line ")[1][0] for p in problems] == ["3", "4", "5", "6"]
  with pytest.warns(match="Skipped .*line [3-6]") as caught:
    assert user_entries.read_entries(tmp_path / "glossary.tsv") == entries
  assert len(caught) == 4


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("term\tdefinition\n", "has no senses"),
    ("term\tdefinition\nbank\n", "line 2: A sense needs"),
    ("term\tdefinitions\nbank\ta slope\n", "Name it 'definition'"),
    ("id\tlemma\tgloss\texamples\na\tx\ty\nb\tx\ty\tz\n", "Name it 'example'"),
    ("bank\nbass\n", "needs a header row"),
    ("a\tb\tc\nd\te\tf\n", "needs a header row"),
  ],
)
def test_unusable_file_raises(tmp_path, text, message):
  with pytest.raises(RefitError, match=message):
    load_text(tmp_path, text)
