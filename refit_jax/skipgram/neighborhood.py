"""Keeps senses that are close to all others out of neighbor lists."""

import numpy as np

from refit_jax.runtime import ragged
from refit_jax.sense_model.sense_table import Neighborhood
from refit_jax.storage.quantization import QuantizedTable

_MIN_OCCURRENCES = 50
_SAMPLE_SIZE = 16384
_SHRINKAGE = 0.1


def fit_whitening(
  senses: QuantizedTable, prior: ragged.Ragged, frequencies: np.ndarray
) -> Neighborhood:
  """Omits rare minor senses, and attenuates the directions that all share.

  The space is centered, and each principal axis is divided by the square root of
  its standard deviation. Full whitening would amplify the noise.
  """
  counts = prior.values * frequencies[prior.segment_ids]
  highest = np.maximum.reduceat(prior.values, prior.offsets[:-1])
  is_dominant = prior.values == highest[prior.segment_ids]
  ids = np.flatnonzero((counts >= _MIN_OCCURRENCES) | is_dominant)
  sample = senses.take(ids[:: -(-len(ids) // _SAMPLE_SIZE)])
  mean = sample.mean(0)
  variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean))
  variances = np.maximum(variances, 0) + _SHRINKAGE * variances.mean() + 1e-30
  matrix = axes * variances**-0.25
  return Neighborhood(ids, lambda vectors: (vectors - mean) @ matrix)
