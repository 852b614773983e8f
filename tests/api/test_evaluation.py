import csv
import io
import json
import sys

import pandas as pd
import pytest
from scipy import stats

import refit_jax
from refit_jax import RefitError
from refit_jax.api import model as model_api
from refit_jax.evaluation import outcomes
from tests import conftest
from tests import test_docs

SHORE, FIRM, FISH, MOVE = (
  "bank%1:17:01::",
  "bank%1:14:00::",
  "bass%1:13:02::",
  "run%2:38:00::",
)
GOLD = [
  {
    "id": "a 1",
    "text": "a muddy river [bank]",
    "sense": SHORE,
    "Domain": "nature",
  },
  {
    "id": "a2",
    "text": "the [bank] lends money",
    "sense": FIRM,
    "Domain": "@1&2",
  },
  {"id": "a3", "text": "they [run] a mile", "sense": MOVE, "Domain": "nature"},
  {"id": "a4", "text": "grilled [bass] with rice", "sense": FISH},
]
ANSWERS = {"a 1": SHORE, "a2": SHORE, "a3": MOVE}
PAIRS = [
  ("a river [bank]", "the muddy [bank] of a stream"),
  ("a river [bank]", "the [bank] lends money"),
  ("a [plant] with leaves", "the car [plant] closed"),
  ("a [zzzq] here", "a [zzzq] there"),
]


def write_json_lines(path, rows):
  path.write_text("".join(json.dumps(row) + "\n" for row in rows))
  return path


def get_report(gold, system, **options):
  return refit_jax.compare_systems(gold, [system], **options).reports[0]


@pytest.fixture
def gold_path(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  (tmp_path / "a.key").write_text(f"a3 {MOVE}\na_1 bank.n.01\na2 {SHORE}\na4\n")
  (tmp_path / "b.key").write_text(
    f"a_1 {SHORE}\na2 {FIRM}\na3 {MOVE}\nz9 {FISH}\n"
  )
  return write_json_lines(tmp_path / "gold.jsonl", GOLD)


def test_models_come_first_and_all_rows_have_the_same_fields(cli, gold_path):
  rows = cli(
    "evaluate",
    f"--input={gold_path}",
    "--predictions=a.key",
    "--model=skipgram",
    "--predictions=b.key",
    "--model=skipgram",
    "--json",
  ).rows
  assert [row["system"] for row in rows] == [
    "skipgram",
    "skipgram (2)",
    "a.key",
    "b.key",
  ]
  assert len({tuple(row) for row in rows}) == 1
  assert [row["p_value"] for row in rows[:2]] == [None, 1]
  assert [row["f1"] for row in rows[2:]] == pytest.approx([400 / 7, 600 / 7])
  assert [row["predictions_without_instance"] for row in rows] == [0, 0, 0, 1]


def test_predictions_alone_load_no_model(cli, gold_path, monkeypatch):
  monkeypatch.delattr(model_api.Model, "__init__")
  (row,) = cli(
    "evaluate", f"--input={gold_path}", "--predictions=a.key", "--json"
  ).rows
  assert (row["answered"], row["accuracy"]["value"]) == (3, 50)
  inventory = [
    {"id": "x", "lemma": "bank", "example": "a [bank]"},
    {"id": "y", "lemma": "bank", "gloss": "a firm"},
  ]
  gold = [{"text": "the [banks]", "sense": sense} for sense in "xyy"]
  report = get_report(
    gold, ["y", "y", "y"], inventory=inventory, group_by="seen"
  )
  assert report["first_sense"]["value"] == pytest.approx(100 / 3)
  assert [(g["value"], g["f1"]) for g in report["groups"]] == [
    ("seen", 0),
    ("unseen", 100),
  ]
  assert get_report(gold, ["y", "y", "y"])["first_sense"] is None


@pytest.mark.parametrize(
  "suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"]
)
def test_gold_and_predictions_are_read_in_each_table_format(tmp_path, suffix):
  frames = {
    "gold": pd.DataFrame(GOLD),
    "system": pd.DataFrame({"ID": [*ANSWERS], "Sense": [*ANSWERS.values()]}),
  }
  for name, frame in frames.items():
    path = tmp_path / f"{name}.{suffix}"
    if "json" in suffix:
      frame.to_json(path, orient="records", lines=suffix == "jsonl")
    elif "sv" in suffix:
      frame.to_csv(path, sep="," if suffix == "csv" else "\t", index=False)
    else:
      (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(
        path, index=False
      )
  actual = get_report(
    tmp_path / f"gold.{suffix}",
    tmp_path / f"system.{suffix}",
    group_by="domain",
  )
  for system in (frames["system"], ANSWERS, [*ANSWERS.values(), None]):
    assert get_report(GOLD, system, group_by="domain") == actual | {
      "system": "predictions"
    }


@pytest.mark.parametrize(
  ("name", "flags"),
  [
    ("x.key", ["--format=key"]),
    ("x.jsonl", ["--json"]),
    ("x.tsv", ["--format=tsv", "--top=2"]),
  ],
)
def test_a_models_saved_output_ties_with_the_model(cli, gold_path, name, flags):
  gold_path.with_name(name).write_text(
    cli("disambiguate", f"--input={gold_path}", *flags).out
  )
  model, saved = cli(
    "evaluate",
    f"--input={gold_path}",
    "--model=skipgram",
    f"--predictions={name}",
    "--disagreements=d.jsonl",
    "--json",
  ).rows
  assert (saved["f1"], saved["p_value"]) == (model["f1"], 1)
  assert saved["brier_score"] == (
    None if "key" in name else pytest.approx(model["brier_score"], abs=0.1)
  )
  assert gold_path.with_name("d.jsonl").read_text() == ""


def test_groups_equal_their_own_evaluations():
  training = [{"sense": "bank.n.01"}]
  groups = get_report(
    GOLD, ANSWERS, group_by=["domain", "pos", "seen"], training_data=training
  )["groups"]
  expected = {
    None: [3],
    "@1&2": [1],
    "nature": [0, 2],
    "n": [0, 1, 3],
    "v": [2],
    "seen": [0],
    "unseen": [1, 2, 3],
  }
  assert [group["value"] for group in groups] == list(expected)
  for group, indices in zip(groups, expected.values(), strict=True):
    rows = [GOLD[index] for index in indices]
    alone = get_report(rows, [ANSWERS.get(row["id"]) for row in rows])
    for name in (
      "uses",
      "answered",
      "f1",
      "macro_f1",
      "lemma_macro_f1",
      "score",
    ):
      assert group[name] == alone[name]


@pytest.mark.filterwarnings("ignore:.* neither a sense nor a gold label")
def test_a_models_training_rows_are_excluded_for_every_system(bundled):
  inventory = [{"id": "x", "lemma": "bank", "example": "a river [bank]"}]
  gold = [
    {"text": text, "sense": "x"} for text in ("a river [bank]", "my [bank]")
  ]
  result = refit_jax.compare_systems(
    gold, {"other": ["x", "y"], "ours": bundled}, inventory
  )
  assert [(r["system"], r["uses"], r["f1"]) for r in result.reports] == [
    ("other", 1, 0),
    ("ours", 1, 100),
  ]
  assert [row["id"] for row in result.iterate_disagreements()] == ["2"]


def list_comparison_args(gold_path):
  return (
    "evaluate",
    f"--input={gold_path}",
    "--predictions=a.key",
    "--predictions=b.key",
    "--group_by=domain",
  )


@pytest.mark.parametrize("name", ["d.jsonl", "d.csv", "d.tsv"])
def test_disagreements_are_valid_input_and_never_replace_a_file(
  cli, gold_path, name
):
  args = list_comparison_args(gold_path)
  assert cli(*args, f"--disagreements={name}").error is None
  text = gold_path.with_name(name).read_text()
  assert "the bank lends money" in text and ("'@1&2" in text) == ("sv" in name)
  assert [
    get_report(name, {"a2": FIRM})[field] for field in ("uses", "f1")
  ] == [1, 100]
  assert "--overwrite" in cli(*args, f"--disagreements={name}").error
  assert (
    "same file" in cli(*args, "--disagreements=gold.jsonl", "--overwrite").error
  )


def test_tables_have_a_row_for_each_system_and_group(cli, gold_path):
  args = list_comparison_args(gold_path)
  result = cli(*args, "--format=csv")
  rows = list(csv.DictReader(io.StringIO(result.out)))
  assert [row["group"] for row in rows[::2]] == ["all", "", "'@1&2", "nature"]
  assert float(rows[1]["difference"]) == pytest.approx(200 / 7)
  assert "b.key: 1" in result.err
  latex = cli(*args, "--format=latex").out
  assert r"@1\&2" in latex and "85.7 (" in latex and "85.7 (" in cli(*args).out
  comparison = refit_jax.compare_systems(
    gold_path, ["a.key", "b.key"], group_by="domain"
  )
  comparison.write_table("table.tex")
  assert gold_path.with_name("table.tex").read_text() == latex
  with pytest.raises(RefitError, match="exists"):
    comparison.write_table("table.tex")


def test_gold_is_read_from_standard_input(cli, gold_path, monkeypatch):
  for text, expected in (
    (gold_path.read_bytes(), "57.1"),
    (b"x,y\n", "standard input"),
  ):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    result = cli("evaluate", "--input=-", "--predictions=a.key")
    assert expected in (result.error or result.out)


@pytest.mark.parametrize(
  ("command", "values"),
  [("same", [True, False, False, True]), ("similarity", [9, 2.5, 3, 7])],
)
def test_pairs_are_scored_from_a_model_and_its_saved_output(
  cli, tmp_path, command, values
):
  lines = (
    f"{a}\t{b}\t{value}\n" for (a, b), value in zip(PAIRS, values, strict=True)
  )
  (path := tmp_path / "pairs.tsv").write_text("".join(lines))
  rows = cli(command, f"--input={path}", "--json").rows
  (tmp_path / "gold.txt").write_text("\n".join(map(str, values)))
  model, saved, perfect = cli(
    "evaluate",
    f"--input={path}",
    "--model=skipgram",
    "--json",
    f"--predictions={write_json_lines(tmp_path / 'x.jsonl', rows)}",
    f"--predictions={tmp_path}/gold.txt",
    f"--disagreements={tmp_path}/d.jsonl",
  ).rows
  answers = [row[command] for row in rows]
  if command == "same":
    expected = sum(a == b for a, b in zip(answers, values, strict=True)) / 4
  else:
    expected = stats.spearmanr([*answers[:3], sorted(answers[:3])[1]], values)[
      0
    ]
  assert (model["task"], model["answered"]) == (command, 3)
  actual = [row["score"]["value"] for row in (model, saved, perfect)]
  assert actual == pytest.approx([100 * expected, 100 * expected, 100])
  assert "zzzq" in (tmp_path / "d.jsonl").read_text()


@pytest.mark.parametrize(
  ("directory", "name", "gold_name", "count"),
  [
    ("wic", "dev/dev.data.txt", "dev/dev.gold.txt", 638),
    ("mcl_wic", "dev.zh-zh.data", "dev.zh-zh.gold", 1000),
  ],
)
def test_pair_benchmarks_score_their_own_gold_files(
  directory, name, gold_name, count
):
  root = conftest.require_data(directory)
  report = get_report(root / name, root / gold_name)
  assert (report["uses"], report["accuracy"]["value"]) == (count, 100)


def test_scws_lines_are_graded_pairs(tmp_path):
  line = (
    "{0}\tbay\tn\tsea\tn\ta <b> bay </b> {0}\tthe <b> sea </b> .\t{0}.5\t1\n"
  )
  (path := tmp_path / "ratings.txt").write_text(
    "".join(map(line.format, (1, 2, 3)))
  )
  assert get_report(path, {3: 0.1, 2: 0.2, 1: 0.3})[
    "spearman"
  ] == pytest.approx(-100)


@pytest.mark.parametrize(
  ("system", "options", "message"),
  [
    ({"b1": SHORE}, {}, "another input"),
    ({"a2": FISH, "a3": FISH, "z": FISH}, {}, "another input"),
    ([SHORE], {}, "1 predictions with no id for 4"),
    ([{"word": "bass", "sense": FISH}] * 4, {}, "prediction 1 is for 'bass'"),
    ([{"id": "a2", "sense": FIRM}] * 2, {}, "two rows with the id 'a2'"),
    ([{"id": "a2", "sense": FIRM}, {"sense": FIRM}], {}, "row 2 has no id"),
    (
      [{"id": "a2", "sense": FIRM, "probability": 80}],
      {},
      "row 1: `probability`",
    ),
    ([{"id": "a2", "similarity": 0.5}], {}, "no row has the field"),
    (7, {}, "of type int"),
    (ANSWERS, {"group_by": "genre"}, "Cannot group by 'genre'"),
    (ANSWERS, {"task": "wsd"}, "Unknown task"),
    (ANSWERS, {"task": "same"}, "sentence1"),
  ],
)
def test_invalid_arguments_raise(system, options, message):
  with pytest.raises(RefitError, match=message):
    get_report(GOLD, system, **options)


@pytest.mark.parametrize(
  ("flags", "message"),
  [
    (["--predictions=a.key", "--smoothing=none"], "needs a --model"),
    (["--predictions=a.key", "--disagreements=d.csv"], "two or more"),
    (["--predictions=a.key"] * 2 + ["--disagreements=d.png"], "suffix"),
    (["--predictions=missing.key"], "Cannot read missing.key"),
    (["--format=csv", "--json"], "not both"),
  ],
)
def test_invalid_flags_give_an_error(cli, gold_path, flags, message):
  assert message in cli("evaluate", f"--input={gold_path}", *flags).error


def test_an_empty_prediction_is_not_replaced_by_a_gold_column():
  rows = [row | {"prediction": ANSWERS.get(row["id"])} for row in GOLD]
  assert get_report(GOLD, rows) == get_report(GOLD, ANSWERS)


def test_an_empty_predictions_file_is_reported(cli, gold_path):
  gold_path.with_name("a.key").write_text("")
  result = cli(
    "evaluate", f"--input={gold_path}", "--predictions=a.key", "--json"
  )
  assert result.rows[0]["f1"] == 0 and "answers none" in result.err


def test_the_manuals_example_runs_and_lists_every_field(tmp_path, monkeypatch):
  (tmp_path / "examples").symlink_to(conftest.ROOT / "examples")
  monkeypatch.chdir(tmp_path)
  names = {}
  exec(
    test_docs.add_assertions(
      test_docs.extract_blocks("docs/evaluation.md", "python")
    ),
    names,
  )
  graded = get_report(
    [{"sentence1": "[a]", "sentence2": "[b]", "score": 1}], [0.5]
  )
  page = (conftest.ROOT / "docs/evaluation.md").read_text()
  fields = {*names["comparison"].reports[0], *graded}
  assert {name for name in fields if f"`{name}`" not in page} == set()


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("prefix", ["- ", " =1\n\t", "\x07", ' "a", '])
def test_escaped_disagreements_keep_their_targets(tmp_path, suffix, prefix):
  text, path = f"{prefix}a [bank]\u202e, b", tmp_path / f"differ.{suffix}"
  cases = (
    ({"text": text, "sense": SHORE}, SHORE, FIRM),
    ({"sentence1": text, "sentence2": text, "label": True}, True, False),
  )
  for row, first, second in cases:
    result = refit_jax.compare_systems([row], [[first], [second]])
    result.write_disagreements(path, overwrite=True)
    result = refit_jax.compare_systems(path, [[first], [second]])
    (actual,) = result.iterate_disagreements()
    assert {v for k, v in actual.items() if k.startswith("word")} == {"bank"}


def test_predictions_in_another_order_are_joined_or_rejected():
  senses = pd.Series({row["id"]: row["sense"] for row in GOLD})[::-1]
  frame = senses.to_frame("sense")
  named = frame.rename_axis("Instance_ID").reset_index()
  for system in (senses, frame, named):
    assert get_report(GOLD, system)["f1"] == 100
  with pytest.raises(RefitError, match="sense keys are of other words"):
    get_report(GOLD, frame.rename_axis("token").reset_index())


def test_integer_index_is_an_id_only_if_named():
  gold = [{"id": 1, "sense": "x"}, {"id": 0, "sense": "y"}]
  senses = pd.Series(["x", "y"])
  assert get_report(gold, senses)["f1"] == 100
  assert get_report(gold, senses.rename_axis("id"))["f1"] == 0


def test_complete_predictions_may_be_numbered_from_zero():
  gold = [{"sense": "x"}, {"sense": "y"}]
  assert get_report(gold, {1: "y", 0: "x"})["f1"] == 100
  with pytest.raises(RefitError, match="numbered from 1"):
    get_report(gold, {0: "x"})


def test_missing_value_is_unanswered_unless_it_is_a_gold_label():
  report = get_report(GOLD, [SHORE, "NA", "None", "-"])
  assert (report["answered"], report["precision"]) == (1, 100)
  gold = [{"sense": "none"}, {"sense": "x"}]
  report = get_report(gold, ["none", "NA"])
  assert (report["answered"], report["precision"]) == (1, 100)
  senses = [{"id": x, "lemma": "nil", "gloss": x} for x in ("x", "null")]
  assert get_report(gold[1:], ["null"], inventory=senses)["answered"] == 1


def test_confidence_of_a_pair_is_that_of_its_answer():
  gold = [{"sentence1": "a [b]", "sentence2": "c [b]", "label": False}]
  for field, value in (("confidence", 0.9), ("probability", 0.1)):
    report = get_report(gold, [{"label": "F", field: value}])
    assert report["calibration_error"] == pytest.approx(10)


def test_infinite_similarity_has_no_pearson_correlation():
  scored = outcomes.SimilarityOutcomes.from_values([1, 2], [-float("inf"), 0])
  assert scored.compute_metrics() == {
    "spearman": pytest.approx(100),
    "pearson": None,
  }


@pytest.mark.parametrize(
  ("answer", "expected"),
  [
    *((f"{SHORE}{separator}{FIRM}", 50) for separator in (" ", ", ", ";", "|")),
    (str([SHORE, FIRM]), 50),
    ("09213565-n", 100),
    ("wn:09213565n", 100),
    ("08420278-n", 0),
  ],
)
def test_answer_spellings(answer, expected):
  report = get_report(GOLD[:1], [answer])
  assert (report["f1"], report["unlisted_answers"]) == (expected, 0)


def test_answers_that_are_not_senses_are_reported(gold_path, cli):
  path = gold_path.with_name("scores.key")
  path.write_text(f"a2 {FIRM} 0.93\na3 {MOVE} 0.5\n")
  with pytest.warns(UserWarning, match="2 of the 2 answers .* '0.93'"):
    assert get_report(GOLD, path)["unlisted_answers"] == 2
  result = cli("evaluate", f"--input={gold_path}", f"--predictions={path}")
  assert "refit: 2 of the 2 answers" in result.err
  assert "answers with an unknown label" in result.out


def test_numeric_groups_are_merged_and_sorted_by_value():
  gold = [{"sense": "x", "size": size} for size in (10, 2, 2.0, None, -1.5)]
  groups = get_report(gold, ["x"] * 5, group_by="size")["groups"]
  actual = [(group["value"], group["uses"]) for group in groups]
  assert actual == [(None, 1), ("-1.5", 1), ("2", 2), ("10", 1)]


def test_table_formats_numbers_consistently():
  gold = [{"id": n, "sense": "x"} for n in range(400)]
  answers = ["x"] * 203 + ["y"] * 197
  systems = {"a-1": ["x"] * 400, "b": answers, "c": ["x"] * 400}
  text = refit_jax.compare_systems(gold, systems).format_table("latex")
  lines = [line.replace(" ", "") for line in text.splitlines()]
  assert lines[4].startswith("a-1&")
  assert "&50.8&50.8&50.8(" in lines[5] and "&$-$49.2($-$" in lines[5]
  assert lines[6].endswith(r"&1.000\\")
