import json

import pytest

from refit_jax import RefitError
from refit_jax.formats import wic
from tests import conftest

SENTENCES = {"sentence1": "He ran.", "sentence2": "It runs well."}


def read_words_and_labels(path):
  return [
    (p.occurrences[0].word, p.occurrences[1].word, p.is_same)
    for p in wic.read_pairs(path)
  ]


def test_xl_wic_takes_its_label_from_the_row_or_the_gold_file(tmp_path):
  line = "run\tV\t3\t6\t3\t7\tHe ran.\tIt runs well."
  (tmp_path / "valid.tsv").write_text(f"{line}\t1\n")
  (tmp_path / "test_data.txt").write_text(f"{line}\n")
  (tmp_path / "test_gold.txt").write_text("0\n")
  assert read_words_and_labels(tmp_path / "valid.tsv") == [
    ("ran", "runs", True)
  ]
  assert read_words_and_labels(tmp_path / "test_data.txt") == [
    ("ran", "runs", False)
  ]


def test_mcl_wic_labels_are_joined_by_id(tmp_path):
  record = SENTENCES | {"lemma": "run", "pos": "VERB"}
  data = [
    record
    | {"id": "a", "start1": "3", "end1": "6", "start2": "3", "end2": "7"},
    record | {"id": "b", "ranges1": "3-6", "ranges2": "3-7,8-12"},
  ]
  gold = [{"id": "b", "tag": "F"}, {"id": "a", "tag": "T"}]
  (tmp_path / "dev.data").write_text(json.dumps(data, indent=4))
  (tmp_path / "dev.gold").write_text(json.dumps(gold, indent=4))
  assert read_words_and_labels(tmp_path / "dev.data") == [
    ("ran", "runs", True),
    ("ran", "runs", False),
  ]
  (tmp_path / "dev.gold").write_text(json.dumps(gold[:1] * 2))
  with pytest.raises(RefitError, match="no label for the id 'a'"):
    wic.read_pairs(tmp_path / "dev.data")


@pytest.mark.parametrize("language", ["ar", "en", "fr", "ru", "zh"])
def test_mcl_wic_development_sets_are_balanced(language):
  path = conftest.require_data("mcl_wic") / f"dev.{language}-{language}.data"
  labels = [pair.is_same for pair in wic.read_pairs(path)]
  assert (labels.count(True), labels.count(False)) == (500, 500)


def test_wic_and_superglue_rows_give_the_same_pair(tmp_path):
  (tmp_path / "x.data.txt").write_text("run\tV\t1-0\tHe  ran .\tRun home\n")
  (tmp_path / "x.gold.txt").write_text("T\n")
  row = {
    "word": "run",
    "pos": "v",
    "sentence1": "He  ran .",
    "sentence2": "Run home",
  }
  row |= {"start1": 4, "end1": 7, "start2": 0, "end2": 3, "label": True}
  (tmp_path / "x.jsonl").write_text(json.dumps(row))
  (pair,) = wic.read_pairs(tmp_path / "x.data.txt")
  assert [pair] == wic.read_pairs(tmp_path / "x.jsonl")
  assert ([target.word for target in pair.occurrences], pair.is_same) == (
    ["ran", "Run"],
    True,
  )


def test_plain_pair_may_end_with_a_label(tmp_path):
  (tmp_path / "a").write_text("a [b]\tc [b]\t1\na [b]\tc [b]\tfalse\n")
  assert [pair.is_same for pair in wic.read_pairs(tmp_path / "a")] == [
    True,
    False,
  ]
