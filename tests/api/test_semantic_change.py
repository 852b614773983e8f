import json

import pytest

import refit_jax
from tests import test_docs
from tests.api.test_induction import MONEY
from tests.api.test_induction import RIVER
from tests.api.test_induction import list_lines

MUSIC = list_lines("bass%1:07:01::")
EARLY, LATE = RIVER[:30] + MUSIC[:30], RIVER[30:40] + MONEY[:30] + MUSIC[30:60]


def compare_bank(*corpora, **keywords):
  (row,) = refit_jax.detect_semantic_change(
    *corpora, include_lemmas="bank", **keywords
  )
  return row


def test_a_changed_word_ranks_first_and_alone_is_significant(cli, tmp_path):
  paths = [tmp_path / name for name in ("early.txt", "late.txt")]
  for path, lines in zip(paths, (EARLY, LATE), strict=True):
    path.write_text("\n\n".join(lines))
  first, *others = rows = cli("detect_change", *paths, "--json").rows
  assert (first["lemma"], first["is_significant"]) == ("bank", True)
  assert len(others) > 10 and not any(r["is_significant"] for r in others)
  assert first["p_value"] == pytest.approx(first["raw_p_value"] * len(rows))
  low, high = first["change_interval"]
  assert 0 < low < first["change_score"] < high
  early, late = map(str, paths)
  assert first["sense_distribution"] == {early: [1, 0], late: [0.25, 0.75]}
  assert {x["corpus_id"] for x in first["senses"][0]["examples"]} == {
    early,
    late,
  }
  table = cli("detect_change", *paths).out
  assert table.splitlines()[1].startswith("bank") and "0% > 75%" in table


def test_every_model_type_detects_change(any_model):
  bank, bass = refit_jax.detect_semantic_change(
    EARLY,
    MONEY[:40] + MUSIC[:30],
    model=any_model,
    include_lemmas=["bass", "bank"],
  )
  assert bank["lemma"] == "bank" and bank["is_significant"]
  assert not bass["is_significant"]


@pytest.mark.parametrize(
  "target",
  [
    RIVER[:30],
    RIVER[30:36],
    RIVER[30:60] + MONEY[:1] * 300,
    [*RIVER[30:60], "\n\n".join(MONEY[:50])],
  ],
  ids=["identical", "smaller", "repeated", "one_document"],
)
def test_artifacts_are_not_change(target):
  assert compare_bank(RIVER[:30], target)["p_value"] > 0.05


def test_several_periods_locate_the_change_and_skip_a_rare_one():
  periods = (RIVER[:30], RIVER[30:60], MONEY[:30], MONEY[30:32])
  row = compare_bank(*periods, corpus_ids=list("dcba"))
  stable, changed, rare = row["step_scores"]
  assert row["is_significant"] and changed > 3 * stable and rare is None
  expected = [("d", [1, 0]), ("c", [1, 0]), ("b", [0, 1]), ("a", None)]
  assert list(row["sense_distribution"].items()) == expected


def test_input_rows_are_grouped_by_lemma_period_and_document(cli, tmp_path):
  rows = [
    {"text": line, "lemma": "bank", "corpus_id": year}
    for year, lines in ((2000, MONEY[:20]), (950, RIVER[:20]))
    for line in lines
  ]
  path = tmp_path / "rows.jsonl"
  path.write_text("\n".join(map(json.dumps, [*rows, {"text": "a [bank]"}])))
  result = cli("detect_change", f"--input={path}", "--json")
  (row,) = result.rows
  assert row["is_significant"] and list(row["occurrence_counts"]) == [
    "950",
    "2000",
  ]
  assert "needs a corpus_id" in result.error
  grouped = [
    r | {"document_id": index // 7} for index, r in enumerate(rows[:34])
  ]
  row = compare_bank(occurrences=grouped[:20] + grouped[21:])
  assert (
    row["change_score"] is None and "13 in 950 (2 documents)" in row["error"]
  )


def test_an_absent_word_gets_its_counts_and_no_senses():
  row = compare_bank(RIVER[:30], MUSIC)
  assert "30 in 1" in row["error"] and "0 in 2" in row["error"]
  assert (row["senses"], row["p_value"]) == ([], None)


@pytest.mark.parametrize(
  ("corpora", "keywords", "message"),
  [
    ([RIVER], {}, "two or more corpora"),
    ([RIVER, []], {}, "No word has 5 occurrences"),
    ([RIVER, MONEY], {"corpus_ids": ["a", "a"]}, "2 distinct names"),
    ([RIVER, MONEY], {"significance_level": 0}, "at least 0.001"),
    ([RIVER, MONEY], {"document_unit": "page"}, "Unknown document_unit"),
    ([], {"occurrences": []}, "two or more corpora"),
  ],
)
def test_invalid_arguments_are_rejected(corpora, keywords, message):
  with pytest.raises(refit_jax.RefitError, match=message):
    refit_jax.detect_semantic_change(*corpora, **keywords)


def test_the_manuals_python_gives_the_values_in_its_comments(
  tmp_path, monkeypatch
):
  monkeypatch.chdir(tmp_path)
  for name, lines in (("early.txt", EARLY), ("late.txt", LATE)):
    (tmp_path / name).write_text("\n\n".join(lines))
  blocks = test_docs.extract_blocks("docs/induction.md", "python")
  exec(test_docs.add_assertions(blocks), {})
