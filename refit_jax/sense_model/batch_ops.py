"""The functions of `core`, applied to ragged batches."""

from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import Array, Bool, Float
import numpy as np

from refit_jax.core import posterior
from refit_jax.core import smoothing as smoothings
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError

type Temperature = Float[np.ndarray, " rows"] | float


def compute_nonzero_mask(
  vectors: Float[np.ndarray, "n dim"],
) -> Bool[np.ndarray, " n"]:
  """A row of zeros represents a vector that the model could not compute."""
  return np.asarray(vectors.any(1))


def compute_norms(
  vectors: Float[np.ndarray, "n dim"],
) -> Float[np.ndarray, " n"]:
  """Returns positive norms, so that a row of zeros can be divided by its own."""
  return np.sqrt(np.einsum("nd,nd->n", vectors, vectors) + 1e-30)


def normalize_rows(
  vectors: Float[np.ndarray, "n dim"],
) -> Float[np.ndarray, "n dim"]:
  return vectors / compute_norms(vectors)[:, None]


def compute_maxima(
  rows: ragged.Ragged, default: float = 0
) -> Float[np.ndarray, " rows"]:
  """An empty row gives `default`."""
  maxima = np.full(len(rows), default, rows.values.dtype)
  is_filled = rows.lengths > 0
  maxima[is_filled] = np.maximum.reduceat(
    rows.values, rows.offsets[:-1][is_filled]
  )
  return maxima


def pool_scores(
  scores: ragged.Ragged, weights: Float[np.ndarray, " values"]
) -> Float[np.ndarray, " rows"]:
  """Returns the log of each row's weighted mean of exp(score); 0 if it is empty."""
  peaks = compute_maxima(scores)
  masses = weights * np.exp(scores.values - peaks[scores.segment_ids])
  numerators, denominators = (
    scores.with_values(x).sum_rows() + 1e-300 for x in (masses, weights)
  )
  return peaks + np.log(numerators / denominators)


def apply_sigmoid(logits: np.ndarray) -> np.ndarray:
  return (1 + np.tanh(logits / 2)) / 2


def wrap_function(function: Callable[..., Any]) -> jax.tree_util.Partial:
  """Returns `function` as a pytree, which `map_rows` takes in `shared`.

  The bound arguments of a `Partial` are traced, so new values compile nothing.
  """
  if isinstance(function, jax.tree_util.Partial):
    return function
  return jax.tree_util.Partial(function)


def _compute_posterior(
  smoothing: smoothings.Smoothing,
  temperature: Array,
  senses: ragged.Padded,
  length: Array,
) -> Array:
  scores, log_prior = senses.values
  no_vectors = np.zeros((len(scores), 0))
  inputs = smoothings.SenseInputs(
    no_vectors, scores, log_prior, senses.mask, length
  )
  return smoothings.compute_smoothed_posterior(inputs, smoothing, temperature)


def check_posterior(
  smoothing: str | smoothings.Smoothing, probabilities: np.ndarray
) -> None:
  if callable(smoothing) and np.isnan(probabilities).any():
    raise RefitError(
      f"smoothing={smoothing!r} returned NaN, +inf, or -inf for all the senses"
      " of an occurrence; expected finite logits where mask is True."
    )


def apply_bayes_rule(
  scores: ragged.Ragged,
  prior: Float[np.ndarray, " senses"] | None,
  temperature: float = 1.0,
  smoothing: str | smoothings.Smoothing = "likelihood",
  lengths: Temperature = 1.0,
) -> ragged.Ragged:
  """Returns each row's posterior. A `prior` of None is uniform.

  By default, `temperature` divides `scores` and nothing else is smoothed.
  """
  log_prior = np.zeros_like(scores.values) if prior is None else np.log(prior)
  function = (
    smoothing if callable(smoothing) else smoothings.SMOOTHINGS[smoothing]
  )
  probabilities = ragged.map_rows(
    _compute_posterior,
    scores.with_values((scores.values, log_prior.astype(np.float32))),
    np.full(len(scores), lengths, np.float32),
    shared=(wrap_function(function), np.float32(temperature)),
    like=scores,
  )
  check_posterior(smoothing, probabilities)
  return scores.with_values(probabilities)


def _mix_row(senses: ragged.Padded) -> Array:
  vectors, weights = senses.values
  return posterior.refit(vectors, weights * senses.mask)


def mix_vectors(
  vectors: Float[np.ndarray, "senses dim"], weights: ragged.Ragged
) -> Float[np.ndarray, "rows dim"]:
  """Returns each row's weighted sum of its `vectors`."""
  values = (vectors, weights.values.astype(np.float32))
  return ragged.map_rows(_mix_row, weights.with_values(values))
