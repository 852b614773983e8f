"""Batches of variable-length rows, and mapping a function over their rows."""

from collections.abc import Callable, Iterable, Sequence
import dataclasses
import functools
import itertools
from typing import Any, NamedTuple

import jax
from jaxtyping import Int
import numpy as np

from refit_jax.runtime import devices

# Each combination of block size and width compiles one program.
_BLOCK_SIZES = (4, 128)
_MAX_BLOCK_CELLS = 1 << 18


class Padded(NamedTuple):
  """One row of a `Ragged`, as a compiled function sees it."""

  values: Any
  mask: Any  # [width]; False for padding


@dataclasses.dataclass(frozen=True)
class Ragged:
  """Row i is `values[offsets[i]:offsets[i + 1]]`; `values` may be a pytree."""

  values: Any
  offsets: Int[np.ndarray, " rows+1"]

  @classmethod
  def from_lengths(cls, values: Any, lengths: Any) -> Ragged:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:], dtype=np.int64)
    return cls(values, offsets)

  @classmethod
  def from_lists(cls, rows: Sequence[Iterable[int]]) -> Ragged:
    """Rows of integers."""
    lists = [row if isinstance(row, list) else list(row) for row in rows]
    values = np.fromiter(itertools.chain.from_iterable(lists), np.int64)
    return cls.from_lengths(values, list(map(len, lists)))

  def __len__(self) -> int:
    return len(self.offsets) - 1

  def __getitem__(self, row: int) -> Any:
    return self.values[self.offsets[row] : self.offsets[row + 1]]

  @functools.cached_property
  def lengths(self) -> Int[np.ndarray, " rows"]:
    return np.diff(self.offsets)

  @functools.cached_property
  def segment_ids(self) -> Int[np.ndarray, " values"]:
    """The row that each value belongs to."""
    return np.repeat(np.arange(len(self)), self.lengths)

  def with_values(self, values: Any) -> Ragged:
    return Ragged(values, self.offsets)

  def sum_rows(self) -> np.ndarray:
    return np.bincount(self.segment_ids, self.values, minlength=len(self))

  def argmax(self) -> Int[np.ndarray, " rows"]:
    """Returns the index in `values` of each row's first maximum; -1 if empty."""
    order = np.append(np.lexsort((-self.values, self.segment_ids)), [-1])
    first_indices = order.take(self.offsets[:-1])
    return np.where(self.lengths > 0, first_indices, -1)

  def take(self, rows: Any) -> Ragged:
    indices = expand_ranges(self.offsets, rows)
    return indices.with_values(
      jax.tree.map(lambda x: x[indices.values], self.values)
    )

  def replace_rows(
    self, rows: Int[np.ndarray, " n"], replacements: Ragged
  ) -> Ragged:
    order = np.arange(len(self))
    order[rows] = len(self) + np.arange(len(rows))
    return concatenate([self, replacements]).take(order)

  def has_valid_layout(
    self, row_count: int, min_row_length: int = 0, id_upper_bound: int = 0
  ) -> bool:
    """Checks the offsets. A nonzero `id_upper_bound` also checks the values."""
    return bool(
      len(self) == row_count
      and (self.offsets[0], self.offsets[-1]) == (0, len(self.values))
      and (self.lengths >= min_row_length).all()
      and (
        not id_upper_bound
        or ((self.values >= 0) & (self.values < id_upper_bound)).all()
      )
    )

  def merge_rows(self, groups: Ragged) -> Ragged:
    """Concatenates consecutive rows: `groups.lengths[i]` of them form row i."""
    return Ragged(self.values, self.offsets[groups.offsets])


def concatenate(parts: Sequence[Ragged]) -> Ragged:
  return Ragged.from_lengths(
    np.concatenate([part.values for part in parts]),
    np.concatenate([part.lengths for part in parts]),
  )


def expand_ranges(offsets: Int[np.ndarray, " _"], rows: Any) -> Ragged:
  """Returns `range(offsets[row], offsets[row + 1])` for each of `rows`."""
  rows = np.asarray(rows, np.int64)
  starts = offsets[rows].astype(np.int64)
  result = Ragged.from_lengths(None, offsets[rows + 1] - starts)
  shifts = np.repeat(starts - result.offsets[:-1], result.lengths)
  return result.with_values(shifts + np.arange(len(shifts)))


def _compute_padded_widths(lengths: np.ndarray) -> np.ndarray:
  """Rounds up to a power of two: 8 or more, and never 64.

  Rows shorter than the median get its width, as each width costs a compilation.
  """
  min_width = max(np.sort(lengths)[(len(lengths) - 1) // 2], 8)
  powers = np.ceil(np.log2(np.maximum(lengths, min_width))).astype(np.int64)
  return 1 << (powers + (powers == 6))


def _pad_rows(batch: Any, rows: np.ndarray, width: int) -> Any:
  if not isinstance(batch, Ragged):
    return batch[rows]
  mask = np.arange(width) < batch.lengths[rows, None]
  indices = (batch.offsets[rows, None] + np.arange(width)) * mask

  def gather_values(values: np.ndarray) -> np.ndarray:
    if not len(values):
      return np.zeros(indices.shape + values.shape[1:], values.dtype)
    return values.take(indices, axis=0)

  return Padded(jax.tree.map(gather_values, batch.values), mask)


@functools.cache
def _compile_batched(function: Callable[..., Any]) -> Callable[..., Any]:
  def run_block(shared: tuple[Any, ...], batches: tuple[Any, ...]) -> Any:
    return jax.vmap(functools.partial(function, *shared))(*batches)

  return jax.jit(run_block)


def _select_outputs(output: Any, index: Any) -> Any:
  return jax.tree.map(lambda array: np.asarray(array)[index], output)


def _choose_block_size(row_count: int, width: int) -> int:
  small_size, large_size = _BLOCK_SIZES
  scale = devices.get_batch_scale()
  rows_per_device = (
    small_size if row_count <= 4 * small_size else large_size * scale
  )
  return devices.count_devices() * max(
    1, min(rows_per_device, scale * _MAX_BLOCK_CELLS // width)
  )


def map_rows(
  function: Callable[..., Any],
  *batches: Ragged | np.ndarray,
  shared: tuple[Any, ...] = (),
  like: Ragged | None = None,
) -> Any:
  """Calls `function(*shared, *row)` on each row, compiled and in blocks.

  Rows of similar lengths run together, so one long row pads no others. Each
  block is sharded over the devices.

  Args:
    function: takes one example; a `Ragged` row arrives as a `Padded`.
    *batches: one or more rows each.
    shared: arguments that all rows share.
    like: has the row lengths of one of `batches`. If set, `function` returns
      one result per value of that row.

  Returns:
    A result per row, or one per value of `like`.
  """
  if not (row_count := len(batches[0])):
    raise ValueError("map_rows needs at least one row.")
  widths = np.stack(
    [
      _compute_padded_widths(batch.lengths)
      if isinstance(batch, Ragged)
      else np.ones(row_count, np.int64)
      for batch in batches
    ]
  )
  order = np.lexsort(widths)
  group_starts = np.flatnonzero(np.diff(widths[:, order]).any(0)) + 1
  outputs, output_indices = [], []
  for group in np.split(order, group_starts):
    shape = widths[:, group[0]].tolist()
    block_size = _choose_block_size(len(group), max(shape))
    for start in range(0, len(group), block_size):
      rows = group[start : start + block_size]
      padded_rows = np.resize(rows, block_size)
      padded = tuple(
        map(_pad_rows, batches, itertools.repeat(padded_rows), shape)
      )
      valid_index: Any = slice(len(rows))
      if like is not None:
        lengths = like.lengths[rows, None]
        valid_index = np.nonzero(np.arange(lengths.max()) < lengths)
        rows = expand_ranges(like.offsets, rows).values
      # Not fetched yet, so that the device computes while the host pads.
      output = _compile_batched(function)(shared, devices.shard_tree(padded))
      outputs.append((output, valid_index))
      output_indices.append(rows)
  parts = [
    _select_outputs(output, valid_index) for output, valid_index in outputs
  ]
  inverse = np.argsort(np.concatenate(output_indices), kind="stable")
  return jax.tree.map(lambda *xs: np.concatenate(xs)[inverse], *parts)
