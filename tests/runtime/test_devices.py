"""Several devices, several hosts, and other platforms."""

import ast
import json
import logging
import time
import types

import jax
import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax.runtime import devices
from refit_jax.skipgram import heldout
from refit_jax.storage import atomic
from refit_jax.storage import checkpoints
from tests import conftest
from tests.runtime import cluster

WORKLOAD = "from tests.runtime import workload; workload.main()"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
  directories = {n: tmp_path_factory.mktemp(f"devices{n}") for n in (1, 4)}
  for device_count, directory in directories.items():
    process = conftest.run_python(
      WORKLOAD, directory, *["lower"] * (device_count > 1), devices=device_count
    )
    assert not process.returncode, process.stderr
  return directories


def test_four_devices_match_one_device(runs):
  one, four = (
    np.load(directory / "results.npz") for directory in runs.values()
  )
  for name in one:
    # Training accumulates rounding errors.
    is_trained = not name.startswith(("bundled", "fitted"))
    np.testing.assert_allclose(
      four[name], one[name], atol=0.01 if is_trained else 1e-4, err_msg=name
    )


@pytest.mark.parametrize(
  ("capability", "expected"),
  [
    ("7.5", False),
    ("8.0", True),
    ("10.0", True),
    ("12.0", True),
    ("gfx942", True),
  ],
)
def test_bfloat16_follows_compute_capability(monkeypatch, capability, expected):
  gpu = types.SimpleNamespace(platform="gpu", compute_capability=capability)
  monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
  assert devices.has_bfloat16() == expected


def _find_jit_lines(file):
  """Where `jax.jit` is called, or is a decorator, bare or with options."""
  for node in ast.walk(ast.parse(file.read_text("utf-8"))):
    for decorator in getattr(node, "decorator_list", ()):
      if "jax.jit" in ast.unparse(decorator):
        yield decorator.lineno
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "jax.jit":
      yield node.lineno


def test_every_program_lowers_and_keeps_its_precision(runs):
  lowered = json.loads((runs[4] / "lowered.json").read_text())
  jit_locations = [
    f"{file.name}:{number}"
    for file in (conftest.ROOT / "refit_jax").rglob("*.py")
    for number in _find_jit_lines(file)
  ]
  assert sorted(lowered) == sorted(jit_locations)
  # Gradients may be rounded. Inference is exact.
  rounded = {
    location.partition(":")[0] for location, count in lowered.items() if count
  }
  assert rounded == {"step.py", "head_training.py", "encoder_training.py"}


def test_new_lengths_compile_nothing(any_model, caplog):
  def run_query(rows, words):
    any_model.similarity(
      [("river " * words + "[bank] mud", "a [bass] guitar")] * rows
    )

  for rows in (1, 40):
    for words in (1, 3, 9, 14, 40):
      run_query(rows, words)
  with caplog.at_level(logging.WARNING), jax.log_compiles():
    for rows, words in ((2, 2), (3, 5), (57, 11), (300, 7), (23, 30)):
      run_query(rows, words)
  assert not [r for r in caplog.records if "Compiling" in r.getMessage()]


def start_hosts(corpus, output):
  return cluster.start_hosts(
    *("-m", "refit_jax", "train", "--checkpoint_seconds=0"),
    *(f"--corpus={corpus}", f"--output={output}"),
    *(f"--config.{k}={v}" for k, v in generated.SMOKE_TRAINING.items()),
  )


def test_two_hosts_train_one_model_and_resume(skipgram, tmp_path):
  lines = generated.generate_corpus().splitlines(True)
  (corpus := tmp_path / "corpus").mkdir()
  (corpus / "a").write_text("".join(lines[:1000]))
  (corpus / "b").write_text("".join(lines[1000:]))
  results = cluster.wait_for_hosts(
    start_hosts(corpus, tmp_path / "uninterrupted")
  )
  assert [code for _, code in results] == [0, 0], results
  uninterrupted = refit_jax.load(tmp_path / "uninterrupted").sense_model
  assert uninterrupted.weights.words == skipgram.sense_model.weights.words
  np.testing.assert_array_equal(
    uninterrupted.weights.frequencies, skipgram.sense_model.weights.frequencies
  )

  hosts, saved = (
    start_hosts(corpus, tmp_path / "resumed"),
    checkpoints.get_checkpoint_path(tmp_path / "resumed"),
  )
  for _ in range(30_000):
    if (
      atomic.resolve_current_path(saved).exists() or hosts[0].poll() is not None
    ):
      break
    time.sleep(0.005)
  hosts[1].kill()
  (message, code), _ = cluster.wait_for_hosts(hosts)
  assert (
    code and "Traceback" not in message and not (tmp_path / "resumed").exists()
  )
  assert [
    code
    for _, code in cluster.wait_for_hosts(
      start_hosts(corpus, tmp_path / "resumed")
    )
  ] == [0, 0]
  resumed = refit_jax.load(tmp_path / "resumed").sense_model
  np.testing.assert_equal(
    dict(resumed.serialize().arrays), dict(uninterrupted.serialize().arrays)
  )

  text = generated.generate_occurrences(77, 400)[0].occurrence.text.split()
  windows = heldout.extract_windows(
    np.array([uninterrupted.weights.index[word] for word in text])
  )
  distributed, single_host = (
    heldout.compute_likelihood(m, windows)
    for m in (uninterrupted, skipgram.sense_model)
  )
  assert (
    distributed.model == pytest.approx(single_host.model, abs=0.02)
    and distributed.model > distributed.unigram + 0.1
  )
