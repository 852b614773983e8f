"""Training speed and held-out likelihood, beside gensim's one-sense skip-gram.

Both read the same tokens: a fixed half-window of 5, hierarchical softmax, no
subsampling, one epoch, and all cores. The likelihood is a mean over seeds.
"""

from collections.abc import Iterator, Sequence
import dataclasses
import itertools
import pathlib
import time
from typing import NamedTuple

import jax
from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import costs
from experiments.lib.sources import Sources
from experiments.lib.timings import baselines
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.skipgram import heldout
from refit_jax.skipgram.config import TrainConfig
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.text import corpus
from refit_jax.training import skipgram


class _Timing(NamedTuple):
  token_count: int
  total_seconds: float  # including tokenization and compilation
  train_seconds: float  # excluding both
  likelihoods: Sequence[heldout.Likelihood] = ()


def _read_tokens(
  file: pathlib.Path, settings: TrainConfig, max_count: int
) -> list[str]:
  texts = corpus.read_text_blocks([file], corpus.DEFAULT_OPTIONS)
  tokens = itertools.chain.from_iterable(
    map(settings.tokenizer.find_words, texts)
  )
  return list(itertools.islice(tokens, max_count or None))


def split_corpus(
  files: Sequence[pathlib.Path], settings: TrainConfig, heldout_count: int
) -> tuple[TrainConfig, list[str]]:
  """Returns settings for training on `files[0]`, and tokens that they exclude.

  These start the last file. With one file they follow the training tokens, and
  `max_tokens` is lowered if that would leave too few.
  """
  if len(files) > 1:
    return settings, _read_tokens(files[-1], settings, heldout_count)
  limit = settings.max_tokens and settings.max_tokens + heldout_count
  tokens = _read_tokens(files[0], settings, limit)
  boundary = len(tokens) - min(heldout_count, len(tokens) // 10)
  boundary = min(boundary, settings.max_tokens or boundary)
  return dataclasses.replace(settings, max_tokens=boundary), tokens[boundary:]


def _time_gensim(file: pathlib.Path, settings: TrainConfig) -> _Timing:
  tokens, read_seconds = costs.time_call(
    _read_tokens, file, settings, settings.max_tokens
  )
  options = {
    "vector_size": settings.dim,
    "window": settings.window,
    "min_count": settings.min_count,
    "sg": 1,
    "hs": 1,
    "negative": 0,
    "sample": 0,
    "shrink_windows": False,
  }
  with baselines.start_worker() as call:
    vocabulary_seconds, train_seconds = call(
      "train_gensim", " ".join(tokens), options
    )
  total_seconds = read_seconds + vocabulary_seconds + train_seconds
  return _Timing(len(tokens), total_seconds, train_seconds)


def _score_heldout(
  model: SkipGramModel, heldout_tokens: list[str]
) -> heldout.Likelihood:
  index = model.weights.index
  word_ids = np.array([index[word] for word in heldout_tokens if word in index])
  return heldout.compute_likelihood(model, heldout.extract_windows(word_ids))


def _time_training(
  file: pathlib.Path, settings: TrainConfig, heldout_tokens: list[str]
) -> _Timing:
  """Trains twice, with two seeds."""
  jax.clear_caches()
  start_time = time.perf_counter()
  with skipgram.read_corpus(file, settings) as stream:
    first = skipgram.train_stream(stream, "adagram", settings)
    total_seconds = time.perf_counter() - start_time
    next_settings = dataclasses.replace(settings, seed=settings.seed + 1)
    second, train_seconds = costs.time_call(
      skipgram.train_stream, stream, "adagram", next_settings
    )
  scores = [_score_heldout(model, heldout_tokens) for model in (first, second)]
  return _Timing(stream.size, total_seconds, train_seconds, scores)


def _compute_speeds(runs: list[_Timing]) -> dict[str, int]:
  return {
    "Tokens/s": round(max(run.token_count / run.train_seconds for run in runs)),
    "From text": round(
      max(run.token_count / run.total_seconds for run in runs)
    ),
  }


def run_benchmark(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> Iterator[Row]:
  files = corpus.list_files(data.resolve_corpus(config.corpus))
  base_settings = TrainConfig(
    dim=config.dim,
    min_count=20,
    window=5,
    shrink_windows=False,
    subsample=0,
    epochs=1,
    init_count=0,
    min_sense_count=0,
    token_pattern="[a-z]+",
    max_tokens=config.tokens,
    holdout=0,
  )
  base_settings, heldout_tokens = split_corpus(
    files, base_settings, config.held_tokens
  )
  variants = [
    dataclasses.replace(base_settings, senses=senses, alpha=alpha)
    for senses, alpha in zip(config.senses, config.alphas, strict=True)
  ]
  baseline_runs: list[_Timing] = []
  variant_runs: list[list[_Timing]] = [[] for _ in variants]
  # Interleaved, so that changes in machine load affect all trainers equally.
  for repeat_index in range(config.repeats):
    if config.peers:
      baseline_runs.append(_time_gensim(files[0], base_settings))
    for runs, settings in zip(variant_runs, variants, strict=True):
      runs.append(
        _time_training(
          files[0],
          dataclasses.replace(settings, seed=2 * repeat_index),
          heldout_tokens,
        )
      )
  if baseline_speeds := baseline_runs and _compute_speeds(baseline_runs):
    yield {"Trainer": "gensim", **baseline_speeds}
  for runs, settings in zip(variant_runs, variants, strict=True):
    name = f"senses={settings.senses}, alpha={settings.alpha}"
    speeds = _compute_speeds(runs)
    row: Row = {"Trainer": name, **speeds}
    if baseline_speeds:
      row["Once tokenised"] = round(
        speeds["Tokens/s"] / baseline_speeds["Tokens/s"], 2
      )
      row["Ratio"] = round(
        speeds["From text"] / baseline_speeds["From text"], 2
      )
    scores = [score.model for run in runs for score in run.likelihoods]
    yield row | {
      "Held-out": round(float(np.mean(scores)), 4),
      "Lowest / highest": f"{min(scores):.3f} / {max(scores):.3f}",
      "Unigram": round(runs[0].likelihoods[0].unigram, 3),
    }
