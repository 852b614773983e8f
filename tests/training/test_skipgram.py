import bz2
import collections
from compression import zstd
import gzip
import json
import lzma

import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax import RefitError
from refit_jax.evaluation import statistics
from refit_jax.skipgram import checkpoint
from refit_jax.skipgram import chunk_runner
from refit_jax.skipgram import stream
from refit_jax.skipgram.config import TrainConfig
from refit_jax.storage import checkpoints
from refit_jax.text import prose
from refit_jax.training import skipgram as training

SETTINGS = generated.SMOKE_TRAINING


def train_small_model(path, output=None, method="adagram", **changes):
  return refit_jax.train(
    path, output, method, show_progress=False, **SETTINGS | changes
  )


def count_words(path):
  with training.read_corpus(path, TrainConfig()) as token_stream:
    vocabulary = stream.build_vocabulary(token_stream, 1)
  return dict(
    zip(vocabulary.words, vocabulary.frequencies.tolist(), strict=True)
  )


def get_arrays(model):
  return dict(model.sense_model.serialize().arrays)


@pytest.mark.parametrize("method", ["adagram", "greedy"])
def test_training_recovers_generated_senses(toy, skipgram, method):
  model = (
    skipgram
    if method == "adagram"
    else train_small_model(toy.resolve_corpus(""), None, method, senses=2)
  )
  examples = [
    example
    for example in generated.generate_occurrences(99, 300)
    if example.occurrence.word == "bank"
  ]
  rows = model.senses([example.occurrence for example in examples])
  predictions = [
    np.argmax([item["probability"] for item in row["senses"]]) for row in rows
  ]
  assert (
    statistics.compute_adjusted_rand_index(
      predictions, [example.senses[0] for example in examples]
    )
    > 0.8
  )
  score = model.sense_model.training["heldout"]
  assert score["model"] > score["unigram"] + 0.1


def test_seed_determines_arrays(toy, skipgram):
  np.testing.assert_equal(
    get_arrays(train_small_model(toy.resolve_corpus(""))), get_arrays(skipgram)
  )
  other = get_arrays(train_small_model(toy.resolve_corpus(""), seed=1))
  assert not np.array_equal(
    other["node_vectors"], get_arrays(skipgram)["node_vectors"]
  )


def test_interrupted_run_resumes_to_same_model(
  toy, skipgram, tmp_path, monkeypatch
):
  save, output = checkpoint.save_checkpoint, tmp_path / "model"

  def save_and_interrupt(path, run_identity, position, state):
    save(path, run_identity, position, state)
    if position == 7:
      raise KeyboardInterrupt

  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(checkpoint, "save_checkpoint", save_and_interrupt)
    training.train_model(
      toy.resolve_corpus(""),
      output,
      "adagram",
      TrainConfig(**SETTINGS),
      checkpoint_seconds=0,
    )
  assert not output.exists()
  with pytest.raises(RefitError, match="alpha=0.25, not 0.5"):
    train_small_model(toy.resolve_corpus(""), output, alpha=0.5)
  (tmp_path / "other.txt").write_text(generated.generate_corpus(2400))
  with pytest.raises(RefitError, match="another corpus"):
    train_small_model(tmp_path / "other.txt", output)
  monkeypatch.setattr(chunk_runner.ChunkRunner, "initialize_tables", None)
  np.testing.assert_equal(
    get_arrays(train_small_model(toy.resolve_corpus(""), output)),
    get_arrays(skipgram),
  )
  assert not checkpoints.get_checkpoint_path(output).exists()


def test_all_corpus_formats_give_same_vocabulary(tmp_path, monkeypatch):
  monkeypatch.setattr(prose, "_BLOCK_SIZE", 256)
  text = generated.generate_corpus(100)
  lines, data = text.splitlines(keepends=True), text.encode()
  contents = {
    "a.gz": gzip.compress(data),
    "a.bz2": bz2.compress(data),
    "a.xz": lzma.compress(data),
    "a.zst": zstd.compress(data),
    "utf16.txt": text.encode("utf-16"),
    "a.jsonl": "\n".join(json.dumps({"text": item}) for item in lines).encode(),
    "a.html": "".join(f"<p class=x>{item}</p>" for item in lines).encode(),
    "a.conllu": "".join(
      "".join(
        f"{n}\t{word}" + "\t_" * 8 + "\n"
        for n, word in enumerate(item.split(), 1)
      )
      + "\n"
      for item in lines
    ).encode(),
    "one_line.txt": data.replace(b"\n", b" "),
    "windows.txt": b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "wiki": b'<doc id="1" title="Words here">\n' + data + b"</doc>\n",
  }
  for name, content in contents.items():
    (tmp_path / name).write_bytes(content)
  (tmp_path / "directory/inner").mkdir(parents=True)
  (tmp_path / "directory/a").write_text("".join(lines[:40]))
  (tmp_path / "directory/inner/b").write_text("".join(lines[40:]))
  (tmp_path / "directory/.DS_Store").write_bytes(b"\xff\xfe")
  for name in (*contents, "directory"):
    assert count_words(tmp_path / name) == collections.Counter(text.split()), (
      name
    )


def test_words_of_any_script_are_single_tokens(tmp_path):
  (tmp_path / "a").write_text(
    "Берега ΟΔΟΣ हिन्दी café cafe\u0301 don’t don't 1984", "utf-8"
  )
  assert count_words(tmp_path / "a") == {
    "café": 2,
    "don't": 2,
    "берега": 1,
    "οδος": 1,
    "हिन्दी": 1,
  }


def test_repeated_word_keeps_vectors_finite(tmp_path):
  (tmp_path / "a").write_text(
    generated.generate_corpus(200) + "river " * 20_000
  )
  assert np.isfinite(
    get_arrays(train_small_model(tmp_path / "a"))["sense_vectors"]
  ).all()


def test_divergence_raises_and_names_settings(toy, tmp_path):
  with pytest.raises(RefitError, match="diverged.*learning_rate=1000000000"):
    train_small_model(
      toy.resolve_corpus(""),
      tmp_path / "m",
      learning_rate=1e9,
      sense_damping=1e-30,
      node_damping=1e-30,
    )
  assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
  ("content", "message"),
  [
    (b"", "has no words"),
    (b"one two three one", "Fewer than two words"),
    (b"fine\ncaf\xe9\n", "line 2, is not utf-8.*--encoding"),
    (None, "No corpus at"),
  ],
)
def test_invalid_corpus_is_rejected(tmp_path, content, message):
  if content is not None:
    (tmp_path / "a").write_bytes(content)
  with pytest.raises(RefitError, match=message):
    train_small_model(tmp_path / "a", tmp_path / "m")
  assert not (tmp_path / "m").exists()


def test_small_corpus_gives_warning(cli, tmp_path):
  words = np.random.default_rng(0).integers(400, size=4000)
  record = {"prose": " ".join(f"w{n}" for n in words)}
  (path := tmp_path / "a.jsonl").write_text(json.dumps(record))
  settings = SETTINGS | {"holdout": 0.2, "min_count": 1}
  flags = [f"--config.{name}={value}" for name, value in settings.items()]
  result = cli(
    "train",
    f"--corpus={path}",
    "--text_field=prose",
    f"--output={tmp_path}/m",
    *flags,
  )
  assert "corpus is too small (4,000 tokens)" in result.err
  with pytest.warns(match="corpus is too small.*unigram"):
    model = training.train_model(
      path, None, "adagram", TrainConfig(**settings), text_field="prose"
    )
  assert (
    model.training["heldout"]["model"] < model.training["heldout"]["unigram"]
  )


def test_model_above_unigram_baseline_gives_no_warning(skipgram):
  assert training.diagnose_fit(skipgram.sense_model) == []


@pytest.mark.parametrize("flag", ["--process=0", "--processes=2"])
def test_process_flags_require_coordinator(cli, tmp_path, flag):
  result = cli("train", f"--corpus={tmp_path}", f"--output={tmp_path}/m", flag)
  assert "need --coordinator" in result.error
