"""The log-likelihood of held-out text under a model."""

from typing import NamedTuple

from jaxtyping import Int
import numpy as np

from refit_jax.runtime import ragged
from refit_jax.sense_model import protocol
from refit_jax.skipgram.model import SkipGramModel

HALF_WINDOW = 5
_BLOCK_SIZE = 8192


class Likelihood(NamedTuple):
  """Mean log-probability of a context word, in nats."""

  model: float
  unigram: float
  window_count: int


def extract_windows(
  words: Int[np.ndarray, " tokens"],
) -> Int[np.ndarray, "n width"]:
  width = 2 * HALF_WINDOW + 1
  if len(words) < width:
    return np.zeros((0, width), np.int32)
  return np.lib.stride_tricks.sliding_window_view(words, width)


def compute_log_mixture(
  model: SkipGramModel, windows: Int[np.ndarray, "n width"]
) -> np.ndarray:
  """Computes log sum_k P(k) P(context | k) for each window's center word."""
  contexts = np.delete(windows, HALF_WINDOW, 1)
  encoded = model.encode_words(
    ragged.Ragged.from_lengths(
      contexts.ravel(), np.full(len(windows), 2 * HALF_WINDOW)
    )
  )
  senses = model.find_word_candidates(
    ragged.Ragged(windows[:, HALF_WINDOW], np.arange(len(windows) + 1))
  )
  scores = protocol.compute_scores(model, encoded, senses.senses)
  log_joint = scores + np.log(senses.prior)
  return np.logaddexp.reduceat(log_joint.astype(float), senses.ids.offsets[:-1])


def compute_likelihood(
  model: SkipGramModel,
  windows: Int[np.ndarray, "n width"],
  weights: np.ndarray | None = None,
) -> Likelihood:
  """Scores `windows`. The unigram baseline has `weights`, or the frequencies."""
  total = sum(
    compute_log_mixture(model, windows[start : start + _BLOCK_SIZE]).sum()
    for start in range(0, len(windows), _BLOCK_SIZE)
  )
  weights = model.weights.frequencies if weights is None else weights
  unigram = np.log(weights / weights.sum())[np.delete(windows, HALF_WINDOW, 1)]
  return Likelihood(
    float(total / unigram.size), float(unigram.mean()), len(windows)
  )
