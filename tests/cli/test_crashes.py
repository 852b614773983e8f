"""Kills, full disks and processes that share a cache."""

import json
import multiprocessing.pool
import pickle
import re
import shutil
import signal

import filelock
import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax.lexicon import semcor
from refit_jax.storage import atomic
from refit_jax.storage import serialization
from tests import conftest

# Sends itself SIGKILL at the nth change to the file system.
KILL_AT_WRITE_PROGRAM = """
import os, pathlib, signal, sys
import numpy as np
from refit_jax.storage import atomic, serialization
path, remaining = pathlib.Path(sys.argv[1]), int(sys.argv[2])
def kill_at_write(event, args):
  global remaining
  changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") or (
    event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
  if changes and (remaining := remaining - 1) < 0:
    os.kill(os.getpid(), signal.SIGKILL)
sys.dont_write_bytecode = True
sys.addaudithook(kill_at_write)
if path.suffix:
  atomic.write_text(path, "new")
else:
  artifact = serialization.Artifact({}, {"a": np.ones(9)})
  serialization.write_artifact(path, "thing", artifact, True)
"""

# Sends itself SIGKILL as the named function is called for the nth time.
KILL_AT_CALL_PROGRAM = """
import functools, importlib, os, runpy, signal, sys
_, module, name, remaining, program, *args = sys.argv
owner, remaining = importlib.import_module(module), int(remaining)
*path, name = name.split(".")
owner = functools.reduce(getattr, path, owner)
original = getattr(owner, name)
def call_or_kill(*args, **kwargs):
  global remaining
  if not (remaining := remaining - 1):
    os.kill(os.getpid(), signal.SIGKILL)
  return original(*args, **kwargs)
setattr(owner, name, call_or_kill)
sys.argv = [program, *args]
runpy.run_module(program, run_name="__main__")
"""


def read_arrays(path):
  return dict(serialization.read_artifact(path, "model").arrays)


def run_until_killed(function, count, *command, setup=""):
  result = conftest.run_python(
    setup + KILL_AT_CALL_PROGRAM, *function.split(":"), count, *command
  )
  assert result.returncode == -signal.SIGKILL, result.stderr


@pytest.mark.parametrize("name", ["directory", "file.txt"])
def test_a_kill_at_any_step_leaves_the_old_output_or_the_new(tmp_path, name):
  path, versions = tmp_path / name, []
  for step in range(99):
    if path.suffix:
      atomic.write_text(path, "old")
    else:
      serialization.write_artifact(
        path, "thing", serialization.Artifact({}, {"a": np.zeros(9)}), True
      )
    assert list(tmp_path.iterdir()) == [path]
    code = conftest.run_python(KILL_AT_WRITE_PROGRAM, path, step).returncode
    if path.suffix:
      versions.append(("old", "new").index(path.read_text()))
    else:
      versions.append(
        serialization.read_artifact(path, "thing").arrays["a"].mean()
      )
    if not code:
      break
    assert code == -signal.SIGKILL
  assert (
    versions == sorted(versions)
    and set(versions) == {0, 1}
    and len(versions) > 3
  )


@pytest.mark.parametrize("command", ["export", "index", "train"])
def test_full_disk_gives_one_line_and_keeps_the_old_output(
  cli, toy, skipgram_path, tmp_path, command
):
  flags = {
    "export": [f"--model={skipgram_path}"],
    "index": [
      f"--model={skipgram_path}",
      f"--corpus={toy.resolve_corpus('')}",
      "--window=2",
    ],
    "train": [f"--corpus={toy.resolve_corpus('')}"],
  }[command]
  output = tmp_path / "out"
  if command == "train":
    shutil.copytree(skipgram_path, output)
  else:
    cli(command, *flags[:2], f"--output={output}")

  def read_files():
    return {f: f.read_bytes() for f in tmp_path.rglob("*") if f.is_file()}

  before = read_files()
  full = (
    "import resource; from refit_jax.cli import main;"
    " resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); main.main()"
  )
  result = conftest.run_python(
    full, command, *flags, f"--output={output}", "--overwrite"
  )
  assert result.returncode == 1 and re.search(
    "too large|disk full", result.stderr
  )
  assert "Traceback" not in result.stderr and before and read_files() == before


def test_train_resumes(cli, toy, skipgram_path, tmp_path):
  flags = [f"--config.{k}={v}" for k, v in generated.SMOKE_TRAINING.items()]
  flags += [f"--corpus={toy.resolve_corpus('')}", f"--output={tmp_path}/m"]
  run_until_killed(
    "numpy:save", 20, "refit_jax", "train", *flags, "--checkpoint_seconds=0"
  )
  assert (tmp_path / "m.checkpoint").exists() and cli(
    "train", *flags
  ).error is None
  np.testing.assert_equal(
    read_arrays(tmp_path / "m"), read_arrays(skipgram_path)
  )
  assert list(tmp_path.iterdir()) == [tmp_path / "m"]


def test_build_resumes(cli, toy, tmp_path, monkeypatch):
  conftest.require_nltk("semcor")
  # Generated documents replace SemCor in every process, as it is slow to parse.
  (documents_path := tmp_path / "documents").write_bytes(
    pickle.dumps(toy.load_semcor())
  )
  monkeypatch.setattr(semcor, "load_documents", toy.load_semcor)
  setup = (
    "import pickle; from refit_jax.lexicon import semcor; semcor.load_documents ="
    f" lambda: pickle.load(open({str(documents_path)!r}, 'rb'))"
  )
  (tmp_path / "text").write_text("river banks")
  flags = [
    "--method=lmms",
    f"--corpus={tmp_path}/text",
    f"--encoder={toy.resolve_encoder('')}",
  ]
  assert cli("build", *flags, f"--output={tmp_path}/complete").error is None
  monkeypatch.setenv("REFIT_CACHE", str(tmp_path / "cache"))
  flags.append(f"--output={tmp_path}/resumed")
  for call in (
    ("refit_jax.encoders.windows:create_windows", 1),
    ("numpy:save", 2),
  ):
    run_until_killed(*call, "refit_jax", "build", *flags, setup=setup)
  monkeypatch.setattr("refit_jax.encoders.windows.create_windows", None)
  assert cli("build", *flags).error is None
  for name, array in read_arrays(tmp_path / "complete").items():
    np.testing.assert_allclose(
      read_arrays(tmp_path / "resumed")[name], array, atol=2e-3
    )


def test_index_resumes(cli, toy, skipgram_path, tmp_path):
  flags = [f"--corpus={toy.resolve_corpus('')}", f"--model={skipgram_path}"]
  cli("index", *flags, f"--output={tmp_path}/complete")
  run_until_killed(
    "numpy:save",
    14,
    "refit_jax",
    "index",
    *flags,
    f"--output={tmp_path}/resumed",
  )
  assert (
    "unfinished"
    in cli("search", "a [bank]", f"--index={tmp_path}/resumed").error
  )
  assert cli("index", *flags, f"--output={tmp_path}/resumed").error is None
  complete, resumed = (
    {
      f.relative_to(root): f.read_bytes()
      for f in root.rglob("*")
      if f.is_file()
    }
    for root in (tmp_path / "complete", tmp_path / "resumed")
  )
  assert complete == resumed


def test_ablate_resumes(skipgram_path, tmp_path):
  command = [
    "experiments.ablate",
    "--config=smoke",
    f"--config.model={skipgram_path}",
  ]
  write = "refit_jax.storage.atomic:write_text"
  run_until_killed(write, 6, *command, f"--workdir={tmp_path}/resumed")
  assert (
    list(tmp_path.glob("resumed/parts/*"))
    and not (tmp_path / "resumed/results.json").exists()
  )
  results = []
  for name in ("resumed", "complete"):
    conftest.run_python(
      KILL_AT_CALL_PROGRAM,
      *write.split(":"),
      -1,
      *command,
      f"--workdir={tmp_path / name}",
      check=True,
    )
    results.append(json.loads((tmp_path / name / "results.json").read_text()))
  assert results[0] == results[1]


def test_two_processes_fill_one_cache(toy, tmp_path, monkeypatch):
  conftest.require_nltk("wordnet")
  monkeypatch.setenv("REFIT_CACHE", str(tmp_path))
  code = """
import sys
from refit_jax.runtime import process
from refit_jax.encoders import cache, checkpoints, encoder
from refit_jax.lexicon import glosses
from refit_jax.text.spans import Span
process.configure_process()
cache._BLOCK, gloss = 16, glosses.load_glosses()
spans = [Span("river " + gloss(n), 0, 5) for n in range(400)]
reader = encoder.Encoder(checkpoints.open_checkpoint(sys.argv[1]))
print(cache.encode_cached(reader, spans).tobytes().hex())
"""
  with multiprocessing.pool.ThreadPool(2) as pool:
    first, second = pool.map(
      lambda name: conftest.run_python(code, name),
      [toy.resolve_encoder("")] * 2,
    )
  assert not (first.returncode or second.returncode), (
    first.stderr + second.stderr
  )
  assert first.stdout == second.stdout and len(first.stdout) > 400 * 32 * 4


def test_one_process_at_a_time_writes_an_index(skipgram, toy, tmp_path):
  (tmp_path / "index").mkdir()
  with (
    filelock.FileLock(tmp_path / "index/.lock"),
    pytest.raises(refit_jax.RefitError, match="Another process"),
  ):
    refit_jax.make_index(toy.resolve_corpus(""), tmp_path / "index", skipgram)
