import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

import refit_jax
from refit_jax.cli import main
from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import semcor
from tests import conftest

RIVER, MONEY = "river mud [bank] water", "money loan [bank] cash"
REFIT_COMMAND = [sys.executable, "-m", "refit_jax"]


def write_json_lines(tmp_path, *rows):
  lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
  (tmp_path / "in.jsonl").write_text("\n".join(lines))
  return f"--input={tmp_path}/in.jsonl"


def test_help_lists_the_commands_without_loading_jax():
  code = (
    "import sys; from refit_jax.cli import main; main.main([]);"
    " assert 'jax' not in sys.modules"
  )
  result = subprocess.run(
    [sys.executable, "-c", code], capture_output=True, text=True, check=True
  )
  assert all(name in result.stdout for name in main.COMMANDS)


@pytest.mark.parametrize("name", main.COMMANDS)
def test_each_command_has_its_own_help(cli, name):
  text = cli(name, "--help").out
  assert f"refit {name}" in text
  assert ("--config.senses" in text) == (name == "train")


@pytest.mark.parametrize("model", [None, "contextual_path", "refit_path"])
@pytest.mark.parametrize(
  ("name", "texts", "fields"),
  [
    ("senses", [RIVER], {"senses"}),
    ("neighbors", [RIVER], {"neighbors"}),
    ("embed", [RIVER], {"vector"}),
    (
      "disambiguate",
      [RIVER],
      {"word", "start", "end", "sense", "probability", "gloss"},
    ),
    ("similarity", [RIVER, MONEY], {"similarity"}),
    ("same", [RIVER, MONEY], {"same", "probability"}),
  ],
)
def test_queries_work_with_every_model_type(
  cli, request, model, name, texts, fields
):
  flags = [f"--model={request.getfixturevalue(model)}"] if model else []
  (row,) = cli(name, *texts, *flags, "--json").rows
  assert fields <= set(row) and "error" not in row
  assert "bank" in cli(name, *texts, *flags).out


def test_flags_reach_the_options(cli, bundled):
  flags = (
    "--measure=avgsimc",
    "--smoothing",
    "none",
    "--noprior",
    "--window=1",
  )
  (row,) = cli("similarity", RIVER, MONEY, *flags, "--json").rows
  model = bundled.with_options(smoothing="none", prior=False, window=1)
  assert row["similarity"] == pytest.approx(
    model.similarity(RIVER, MONEY, "avgsimc")
  )


def test_a_batch_keeps_its_order_and_counts_its_failures(cli, tmp_path):
  rows = [
    {"id": 7, "text": "a [zzqx]"},
    {"text": "see [1] bank", "start": 8, "end": 12},
  ]
  result = cli("disambiguate", write_json_lines(tmp_path, *rows), "--json")
  assert [(r["word"], r["sense"] is None) for r in result.rows] == [
    ("zzqx", True),
    ("bank", False),
  ]
  assert (result.rows[0]["id"], result.error) == (
    7,
    None,
  ) and "1 of 2 rows" in result.err
  result = cli(
    "embed",
    write_json_lines(tmp_path, "{oops", *rows),
    f"--output={tmp_path}/v.npy",
  )
  assert "line 1: Not JSON" in result.error
  assert np.isnan(np.load(tmp_path / "v.npy")).all(1).tolist() == [
    True,
    True,
    False,
  ]
  assert (
    "--overwrite" in cli("embed", RIVER, f"--output={tmp_path}/v.npy").error
  )


def test_nomarkup_reads_brackets_as_text(cli):
  rows = cli(
    "disambiguate", "--nomarkup", "--json", "rivers [1] and banks [2]"
  ).rows
  assert {(r["word"], r["start"]) for r in rows} >= {
    ("rivers", 0),
    ("banks", 15),
  }


def test_xml_gives_scorer_keys_and_can_be_evaluated(cli, tmp_path):
  (tmp_path / "x.data.xml").write_text(
    '<corpus><text id="d0"><sentence id="s0"><wf>interest</wf><wf>rates</wf>'
    "</sentence>"
    '<sentence id="s1"><instance id="d0.t0" lemma="bank" pos="NOUN">'
    "Banks</instance>"
    "<wf>lend</wf><wf>money</wf></sentence></text></corpus>"
  )
  keys = cli(
    "disambiguate", f"--input={tmp_path}/x.data.xml", "--format=key"
  ).out
  assert keys == "d0.t0 bank%1:14:00::\n"
  (tmp_path / "x.gold.key.txt").write_text(keys)
  (report,) = cli("evaluate", f"--input={tmp_path}/x.data.xml", "--json").rows
  assert (report["accuracy"]["value"], report["first_sense"]["value"]) == (
    100,
    0,
  )


def test_train_takes_its_config_from_flags(cli, toy, tmp_path):
  flags = (
    "--config.dim=8",
    "--config.senses=2",
    "--config.epochs=1",
    "--config.shrink_windows=False",
  )
  result = cli(
    "train",
    f"--corpus={toy.resolve_corpus('')}",
    f"--output={tmp_path}/m",
    *flags,
  )
  assert result.error is None and result.out == ""
  model = refit_jax.load(tmp_path / "m")
  assert (
    model.dim,
    model.sense_model.training["config"]["shrink_windows"],
  ) == (
    8,
    False,
  )


def test_wordnet_calibrate_and_build_write_working_models(
  cli, toy, skipgram_path, tmp_path, monkeypatch
):
  conftest.require_nltk("wordnet")
  monkeypatch.setattr(semcor, "load_documents", toy.load_semcor)
  monkeypatch.setattr(nltk_data, "require_corpora", lambda *names: None)
  output = f"--output={tmp_path}/m"
  assert cli("wordnet", f"--model={skipgram_path}", output).error is None
  rows = [
    {"sentence1": RIVER, "sentence2": text, "label": text == RIVER}
    for text in (RIVER, MONEY) * 9
  ]
  assert (
    cli(
      "calibrate",
      f"--model={tmp_path}/m",
      write_json_lines(tmp_path, *rows),
      output,
      "--overwrite",
    ).error
    is None
  )
  model = refit_jax.load(tmp_path / "m")
  assert model.saved.wordnet_table is not None
  assert [(r["same"], r["method"]) for r in model.same(rows[:2])] == [
    (True, "classifier"),
    (False, "classifier"),
  ]

  (tmp_path / "text").write_text("river banks")
  flags = (
    f"--corpus={tmp_path}/text",
    f"--encoder={toy.resolve_encoder('')}",
    "--config.layers=-1,-2",
    "--method=lmms",
  )
  assert cli("build", *flags, output, "--overwrite").error is None
  model = refit_jax.load(tmp_path / "m")
  assert model.sense_model.encoder["layers"] == [[3, 4]]
  assert not model.disambiguate(RIVER)["backed_off"]


@pytest.mark.parametrize(
  ("args", "message"),
  [
    (["neighbours", RIVER], "Did you mean neighbors"),
    (["senses"], "--input"),
    (["senses", "river bank"], "No target"),
    (["senses", "a [zzqx]"], "zzqx"),
    (["senses", RIVER, "--modle=x"], "modle"),
    (["senses", RIVER, "--model=nowhere"], "no model at nowhere"),
    (["senses", "--input=nowhere"], "Cannot read nowhere"),
    (["similarity", RIVER], "two texts"),
    (["train", "--corpus=x"], "--output is needed"),
    (["train", "--corpus=x", "--output=y", "--config.dim=0"], "config.dim"),
    (["train", "--corpus=x", "--corpus=y"], "one path"),
    (["senses", "--input=-", "--encoding=hex"], "Unknown encoding"),
    (["disambiguate", "Prices rose [2] again."], "--nomarkup"),
    (["senses", RIVER, "--sample=5"], "needs --index"),
    (["evaluate", "--input=x", "--top=-1"], "0 or more"),
    (["download", "scw"], "Unknown data set"),
  ],
)
def test_invalid_arguments_give_a_one_line_error(cli, args, message):
  result = cli(*args)
  assert (
    message in result.error and "\n" not in result.error and result.out == ""
  )


@pytest.mark.parametrize("terminal", [False, True])
def test_tables_escape_markup_and_control_characters(
  cli, tmp_path, monkeypatch, terminal
):
  monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
  write_json_lines(
    tmp_path, {"id": "[red]x", "lemma": "bank", "gloss": "\x1b[2J river"}
  )
  text = cli("disambiguate", RIVER, f"--inventory={tmp_path}/in.jsonl").out
  assert "[red]x" in text and r"\x1b[2J" in text


def test_standard_input_streams_and_a_closed_pipe_is_quiet():
  pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
  with subprocess.Popen(
    [*REFIT_COMMAND, "embed", "--input=-", "--json"], **pipes
  ) as process:
    process.stdin.write(f"{RIVER}\n".encode() * 1000)
    process.stdin.close()
    assert json.loads(process.stdout.readline())["word"] == "bank"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_outputs_that_would_lose_data_are_rejected(cli, tmp_path):
  source = write_json_lines(
    tmp_path, {"id": "a", "lemma": "zzqx", "gloss": "river"}
  )
  inventory = source.replace("input", "inventory")
  (tmp_path / "old.txt").write_text("mine")
  for name, message in (
    ("in.jsonl", "same file"),
    ("old.txt", "none of these"),
  ):
    assert (
      message
      in cli(
        "export", inventory, f"--output={tmp_path / name}", "--overwrite"
      ).error
    )
  assert (tmp_path / "old.txt").read_text() == "mine"
  assert ".npy" in cli("embed", RIVER, f"--output={tmp_path}/v.csv").error


def test_ascii_console_prints_escapes(monkeypatch):
  monkeypatch.setenv("PYTHONIOENCODING", "ascii")
  command = [*REFIT_COMMAND, "disambiguate", "a [caf\u00e9]"]
  result = subprocess.run(command, capture_output=True, check=True)
  assert rb"caf\xe9" in result.stdout


@pytest.mark.parametrize(
  ("line", "advice"),
  [
    ("disambiguate marked.txt", "--input=marked.txt"),
    ("disambiguate texts", "--corpus=texts"),
    ("neighbors --input=texts", "Name a file"),
    ("senses bank", "--index"),
    ("--top=2 neighbors", "command first"),
    ("neighbors --tpo=2", "--top?"),
    ("neighbors --json=yes", "--nojson"),
    ("disambiguate --output=x", "> FILE"),
    ("train --dim=20", "--config.dim?"),
    ("neighbors --model=roberta-base [bank]", "`refit build`"),
    ("search --index=texts [bank]", "`refit index`"),
    ("index --corpus=texts --output=texts", "inside the output"),
    ("embed --input=pairs.tsv", "end its name in .txt"),
    ("disambiguate --inventory=senses.tsv [bank]", "not read: notes"),
  ],
)
def test_common_usage_errors_name_the_fix(
  cli, tmp_path, monkeypatch, line, advice
):
  monkeypatch.chdir(tmp_path)
  (tmp_path / "texts").mkdir()
  for name, text in {
    "marked.txt": "a [bank]",
    "texts/a": "a bank",
    "pairs.tsv": "a [bank]\tthe [bank]",
    "senses.tsv": "id\tlemma\tnotes\nb\tbank\ta slope",
  }.items():
    (tmp_path / name).write_text(text)
  assert advice in cli(*line.split()).error


def test_help_example_of_same_is_classified_correctly(cli):
  example = cli("same", "--help").out.splitlines()[2]
  assert cli(*shlex.split(example)[1:], "--json").rows[0]["same"] is False


def test_marked_rows_give_their_line_in_tsv(cli, tmp_path):
  (tmp_path / "a").write_text("a [bank]\n\nthe [bank]\n")
  out = cli("disambiguate", f"--input={tmp_path / 'a'}", "--format=tsv").out
  assert [row.split("\t")[1] for row in out.splitlines()] == ["line", "1", "3"]
