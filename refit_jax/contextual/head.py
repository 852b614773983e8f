"""Maps an encoder's span vector into the space of the sense vectors."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float
import numpy as np

from refit_jax.core import similarity
from refit_jax.core.likelihood import EXACT

# Variances shrink toward the median, with the weight of this many vectors. The
# sample may be small, and some encoders have constant dimensions.
_PSEUDO_COUNT = 20


class Scaler(NamedTuple):
  """Standardizes vectors, so that outlier dimensions do not dominate a cosine."""

  mean: Float[np.ndarray, " width"]
  std: Float[np.ndarray, " width"]

  def __call__(self, vectors: Any) -> Float[Array, "*batch width"]:
    return similarity.normalize_vectors((vectors - self.mean) / self.std)


def fit_scaler(
  vectors: Float[np.ndarray, "n width"], sample_size: int = 40_000
) -> Scaler:
  sample = vectors[:: -(-len(vectors) // sample_size)].astype(np.float32)
  variance = sample.var(0)
  median = np.median(variance) or np.float32(1)
  total = len(sample) * variance + _PSEUDO_COUNT * median
  return Scaler(sample.mean(0), np.sqrt(total / (len(sample) + _PSEUDO_COUNT)))


class Head(NamedTuple):
  scaler: Scaler
  # None if the model was built with no labeled text.
  matrix: Float[Array, "width dim"] | None = None


def apply_head(
  head: Head, vector: Float[Array, " width"]
) -> Float[Array, " dim"]:
  """Returns a unit vector; or zeros for zeros, which mean a span with no tokens."""
  scaled = head.scaler(vector) * jnp.any(vector != 0)
  if head.matrix is None:
    return scaled
  return similarity.normalize_vectors(
    jnp.matmul(scaled, head.matrix, precision=EXACT)
  )


def serialize_head(head: Head) -> dict[str, np.ndarray]:
  arrays = {
    "head_mean": head.scaler.mean,
    "head_spread": head.scaler.std,
    "head_matrix": head.matrix,
  }
  return {key: np.asarray(a) for key, a in arrays.items() if a is not None}


def deserialize_head(arrays: Mapping[str, Any]) -> Head | None:
  if "head_mean" not in arrays:
    return None
  scaler = Scaler(arrays["head_mean"], arrays["head_spread"])
  return Head(scaler, arrays.get("head_matrix"))
