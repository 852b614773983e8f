"""Compares the occurrences of one word with each other, with no lexicon."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxtyping import Float
import numpy as np

from refit_jax.sense_model import batch_ops
from refit_jax.text.occurrence import OccurrenceBatch

# Each block has a unit or zero vector for every occurrence.
type Blocks = Sequence[Float[np.ndarray, "rows _"]]


class UsageSpace(NamedTuple):
  """A model's vectors for clustering. Each purpose weights their blocks.

  Attributes:
    encode: returns the blocks.
    assignment_weights: for finding which occurrences resemble each other.
    separation_weights: for deciding whether two clusters are distinct senses.
    change_weights: for measuring change of meaning.
    min_separation: the least difference in mean cosine between distinct senses.
  """

  encode: Callable[[OccurrenceBatch], Blocks]
  assignment_weights: Sequence[float] = (1,)
  separation_weights: Sequence[float] = (1,)
  change_weights: Sequence[float] = (1,)
  min_separation: float = 0.1


def join_blocks(
  blocks: Blocks, weights: Sequence[float]
) -> Float[np.ndarray, "rows dim"]:
  """Returns unit vectors whose cosine is the weighted mean of the blocks'."""
  scaled = [
    block.astype(np.float32) * weight**0.5
    for block, weight in zip(blocks, weights, strict=True)
    if weight
  ]
  return batch_ops.normalize_rows(np.hstack(scaled))
