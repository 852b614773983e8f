"""Indexing, annotation and fine-tuning on two hosts, of which one is killed."""

import argparse
import contextlib
import os
import pathlib
import signal
from unittest import mock

import numpy as np

from experiments.configs.common import SMOKE_BUILD
from experiments.lib import generated
import refit_jax
from refit_jax.api import annotation_checkpoints
from refit_jax.contextual import encoder_training
from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.skipgram.mixture_encoding import MixtureEncoding
from refit_jax.tasks.search import segments
from tests.runtime import cluster

# Each stage's unit of work.
STEPS = {
  "index": (segments, "encode_segment"),
  "annotations.jsonl": (annotation_checkpoints.Job, "_write_part"),
  "model": (encoder_training, "train_step"),
}


def run_stage(stage, root, output, toy):
  texts = root / "texts"
  if stage == "model":
    wordnet, documents = toy.wordnet, toy.load_semcor()[:3]
    with (
      mock.patch.object(nltk_data, "require_corpora"),
      mock.patch.object(semcor, "load_documents", lambda: documents),
      mock.patch.object(princeton, "load_wordnet", lambda: wordnet),
    ):
      refit_jax.build(
        output,
        "finetune",
        root / "encoder",
        corpus=root / "words.txt",
        checkpoint_seconds=0,
        **SMOKE_BUILD,
        **{"layers": (1,), "rank": 2, "batch_tokens": 512, "max_uses": 0},
        **{"precision": "float32", "wordnet_examples": False},
      )
  elif stage == "index":
    with mock.patch.object(MixtureEncoding, "segment_characters", 1000):
      refit_jax.make_index(texts, output, "skipgram")
  else:
    with mock.patch.object(annotation_checkpoints, "_PART_CHARACTERS", 1000):
      refit_jax.write_annotations(refit_jax.load("skipgram"), texts, output)


def kill_at_third_step(stage):
  owner, name = STEPS[stage]
  function, calls = getattr(owner, name), []

  def run_step(*args):
    calls.append(None)
    if len(calls) == 3:
      os.kill(os.getpid(), signal.SIGKILL)
    return function(*args)

  return mock.patch.object(owner, name, run_step)


def main():
  """Resumes the stage before `--kill`, and then runs that one."""
  parser = argparse.ArgumentParser()
  for name in ("root", "kill", "coordinator", "processes", "process"):
    parser.add_argument(f"--{name}")
  flags = parser.parse_args()
  root, stages = pathlib.Path(flags.root), list(STEPS)
  index = [*stages, "none"].index(flags.kill)
  toy = generated.Generated(root)
  with refit_jax.join_cluster(flags.coordinator, 2, int(flags.process)):
    for stage in stages[max(index - 1, 0) : index + 1]:
      is_killed = (stage, flags.process) == (flags.kill, "1")
      with kill_at_third_step(stage) if is_killed else contextlib.nullcontext():
        run_stage(stage, root, root / "two" / stage, toy)


def test_resumed_run_on_two_hosts_equals_one_host(toy, tmp_path):
  (tmp_path / "texts").mkdir()
  lines = generated.generate_corpus(120).splitlines(True)
  for index in range(4):
    (tmp_path / f"texts/{index}.txt").write_text("".join(lines[index::4]))
  (tmp_path / "words.txt").write_text("bank bass plant")
  generated.write_encoder(tmp_path / "encoder", layers=1, dim=16)
  one, two = tmp_path / "one", tmp_path / "two"
  for stage in (*STEPS, "none"):
    (message, code), (other_message, other_code) = cluster.wait_for_hosts(
      cluster.start_hosts(
        "-m", __name__, f"--root={tmp_path}", f"--kill={stage}"
      )
    )
    if stage == "none":
      assert (code, other_code) == (0, 0), (message, other_message)
      assert "Resuming at step" in message
    else:
      assert other_code == -signal.SIGKILL, other_message
      assert code and "Restart every process" in message, message
      run_stage(stage, tmp_path, one / stage, toy)

  def search_index(root):
    return refit_jax.open_index(root / "index").search("a river [bank]", 10_000)

  assert search_index(two) == search_index(one)
  name = "annotations.jsonl"
  assert (two / name).read_text() == (one / name).read_text()
  actual, expected = (
    refit_jax.load(root / "model").sense_model.encoder["difference"]
    for root in (two, one)
  )
  assert max(np.abs(x).max() for x in expected.values()) > 0.01
  for name, array in expected.items():
    np.testing.assert_allclose(actual[name], array, atol=1e-3, err_msg=name)
  assert sorted(path.name for path in two.iterdir()) == sorted(STEPS)


if __name__ == "__main__":
  main()
