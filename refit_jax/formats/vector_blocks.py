"""Iterates over sense vectors in blocks, and writes them as text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO

import numpy as np

from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops

type Vectors = Callable[[np.ndarray], np.ndarray]
type Block = tuple[list[str], np.ndarray]
_BLOCK_SIZE = 4096


def iterate_blocks(keys: Sequence[str], vectors: Vectors) -> Iterator[Block]:
  """Yields blocks of `keys` with their `vectors`, omitting zero vectors."""
  row_count = 0
  for start in range(0, len(keys), _BLOCK_SIZE):
    indices = np.arange(start, min(start + _BLOCK_SIZE, len(keys)))
    block = vectors(indices)
    nonzero_mask = batch_ops.compute_nonzero_mask(block)
    row_count += nonzero_mask.sum()
    yield [keys[index] for index in indices[nonzero_mask]], block[nonzero_mask]
  if not row_count:
    raise RefitError(
      "The model has a vector for none of these senses. Give it others with"
      " --inventory."
    )


def write_lines(stream: IO[bytes], blocks: Iterable[Block]) -> int:
  """Writes `key v1 ... vD` lines, and returns their count."""
  row_count = 0
  for block_keys, block in blocks:
    template = "%s" + " %.6g" * block.shape[1] + "\n"
    for key, row in zip(block_keys, block.tolist(), strict=True):
      stream.write((template % (key, *row)).encode())
    row_count += len(block_keys)
  return row_count
