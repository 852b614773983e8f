"""The contextual model's score: a calibrated mean of cosines."""

from collections.abc import Callable, Sequence
import functools
import itertools

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float
import numpy as np

from refit_jax.core import similarity
from refit_jax.sense_model import batch_ops


def normalize_blocks(vectors: np.ndarray, widths: Sequence[int]) -> np.ndarray:
  """Scales each block of each row to unit length. Zeros stay zeros."""
  blocks = np.split(vectors.astype(np.float32), np.cumsum(widths)[:-1], 1)
  return np.hstack(list(map(batch_ops.normalize_rows, blocks)))


def score_senses(
  widths: tuple[int, ...],
  temperature: Float[ArrayLike, ""],
  context: Float[Array, " dim"],
  senses: Float[Array, "senses dim"],
) -> Float[Array, " senses"]:
  """Returns the mean cosine over blocks of `widths`, divided by `temperature`."""
  cosines = [
    similarity.cosine(senses[:, start:end], context[start:end])
    for start, end in itertools.pairwise(itertools.accumulate((0, *widths)))
  ]
  return jnp.stack(cosines).mean(0) / temperature


@functools.cache
def bind_widths(widths: tuple[int, ...]) -> Callable[..., Array]:
  """Returns one function object for each `widths`, so that it compiles once."""
  return functools.partial(score_senses, widths)
