"""Packs windows into batches of a few fixed shapes."""

import collections
from collections.abc import Iterator
import itertools

from jaxtyping import Int
import numpy as np

from refit_jax.encoders.batch import Batch
from refit_jax.encoders.batch import Pooling
from refit_jax.encoders.batch import Tokens
from refit_jax.encoders.windows import Windows
from refit_jax.runtime import devices
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError

# Attention costs a row's width for each token, so rows are kept narrow.
_WIDTHS = (64, 128, 256, 512, 1024, 2048, 4096)
_BATCH_TOKENS = 1024
_TAIL_TOKENS = 256
_TOKENS_PER_POOLING_ENTRY = 4

type Rows = list[list[int]]  # the window indices in each row


def _pad_array(
  values: np.ndarray, length: int, fill_value: int = 0
) -> np.ndarray:
  dtype = np.float32 if values.dtype.kind == "f" else np.int32
  padded = np.full(length, fill_value, dtype)
  padded[: len(values)] = values
  return padded


def _pack_tokens(
  token_ids: ragged.Ragged, rows: Rows, row_count: int, width: int
) -> tuple[Tokens, Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
  """Also returns each token's index in `token_ids.values`, and in the batch."""
  window_indices = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
  sources = ragged.expand_ranges(token_ids.offsets, window_indices)
  row_lengths = np.array([token_ids.lengths[row].sum() for row in rows])
  mask = np.arange(width) < _pad_array(row_lengths, row_count)[:, None]
  arrays = np.zeros((3, row_count, width), np.int32)
  arrays[:, mask] = (
    token_ids.values[sources.values],
    sources.values - token_ids.offsets[window_indices][sources.segment_ids],
    sources.segment_ids + 1,
  )
  return Tokens(*arrays), sources.values, np.flatnonzero(mask)


def _create_batch(
  tokens: Tokens, pooling: Pooling, entry_count: int, span_count: int
) -> Batch:
  """Renumbers the spans of `pooling` from 0, and pads to the given counts."""
  span_ids, span_indices = np.unique(pooling.span_indices, return_inverse=True)
  pooling = pooling._replace(span_indices=span_indices)
  return Batch(
    tokens,
    Pooling(*(_pad_array(column, entry_count) for column in pooling)),
    _pad_array(span_ids, span_count, -1),
  )


def _select_entries(
  pooling: Pooling, entries: np.ndarray, batch_indices: np.ndarray
) -> Pooling:
  """`batch_indices` maps an index of the windows' tokens to one of the batch's."""
  span_indices, token_indices, weights = (column[entries] for column in pooling)
  return Pooling(span_indices, batch_indices[token_indices], weights)


def _fill_rows(lengths: list[int], max_tokens: int) -> dict[int, Rows]:
  """Assigns windows to rows by best fit, longest first. Returns rows by width."""
  widths = [width for width in _WIDTHS if width < max_tokens] + [max_tokens]
  rows_by_width = collections.defaultdict(list)
  rows_by_space: list[Rows] = [[] for _ in range(max_tokens + 1)]
  for window in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
    length = lengths[window]
    space = next(
      (n for n in range(length, max_tokens) if rows_by_space[n]), None
    )
    if space is None:
      space = next(width for width in widths if width >= length)
      row: list[int] = []
      rows_by_width[space].append(row)
    else:
      row = rows_by_space[space].pop()
    row.append(window)
    rows_by_space[space - length].append(row)
  return rows_by_width


def _split_rows(
  lengths: list[int], max_tokens: int
) -> Iterator[tuple[Rows, int, int]]:
  """Yields the rows, the padded row count and the width of each batch."""
  for width, rows in _fill_rows(lengths, max_tokens).items():
    # At most three row counts for a width, so that few programs are compiled.
    sizes = (_BATCH_TOKENS * devices.get_batch_scale(), _TAIL_TOKENS, 1)
    counts = [devices.count_devices() * max(size // width, 1) for size in sizes]
    offset = 0
    while (remaining := len(rows) - offset) > 0:
      row_count = next((n for n in counts if n <= remaining), counts[-1])
      yield rows[offset : offset + row_count], row_count, width
      offset += row_count


def create_inference_batches(
  windows: Windows, max_tokens: int
) -> Iterator[list[Batch]]:
  """Packs each window once, with little padding.

  Yields:
    Batches with the same `tokens`, each with a part of the pooling entries, so
    that the shape of `tokens` determines all shapes. A span can be in several
    batches; its vector is the sum of their outputs.
  """
  token_ids, pooling = windows
  entries_by_token = ragged.Ragged.from_lengths(
    np.argsort(pooling.token_indices, kind="stable"),
    np.bincount(pooling.token_indices, minlength=len(token_ids.values)),
  )
  batch_indices = np.empty(len(token_ids.values), np.int32)
  for layout in _split_rows(token_ids.lengths.tolist(), max_tokens):
    tokens, sources, destinations = _pack_tokens(token_ids, *layout)
    batch_indices[sources] = destinations
    entries = entries_by_token.take(sources).values
    size = max(tokens.token_ids.size // _TOKENS_PER_POOLING_ENTRY, 1)
    yield [
      _create_batch(
        tokens, _select_entries(pooling, part, batch_indices), size, size
      )
      for part in np.split(entries, range(size, len(entries), size))
    ]


def _assign_rows(
  spaces: Int[np.ndarray, " rows"], lengths: list[int]
) -> list[int] | None:
  """Returns a row for each length, by first fit; None if they do not all fit."""
  spaces, rows = spaces.copy(), []
  for length in lengths:
    rows.append(row := int((spaces >= length).argmax()))
    spaces[row] -= length
    if spaces[row] < 0:
      return None
  return rows


def create_training_batches(
  windows: Windows,
  row_count: int,
  width: int,
  max_spans: int | None = None,
  rng: np.random.Generator | None = None,
) -> Iterator[Batch]:
  """Packs batches of one shape, in which every span is complete.

  Each span that has a token is in exactly one batch, with all its windows. So a
  window that shares a span with another window can be in two batches.

  Args:
    windows: none longer than `width`.
    row_count: rows in a batch.
    width: tokens in a row.
    max_spans: output rows of a batch. The default is half its token count.
    rng: shuffles the windows. By default they keep their order.
  """
  token_ids, pooling = windows
  lengths, entry_count = token_ids.lengths.tolist(), row_count * width
  max_spans = max_spans or entry_count // 2
  starts = np.flatnonzero(np.diff(pooling.span_indices, prepend=-1, append=-1))
  entry_windows = ragged.Ragged(
    token_ids.segment_ids[pooling.token_indices], starts
  )
  first_windows = entry_windows.values[starts[:-1]]
  last_windows = entry_windows.values[starts[1:] - 1]
  ranks = rng.permutation(len(lengths)) if rng else np.arange(len(lengths))
  order = np.argsort(ranks[first_windows], kind="stable")
  # A run is consecutive spans of `order` that need the same windows.
  run_keys = (first_windows * len(lengths) + last_windows)[order]
  run_ends = np.flatnonzero(np.diff(run_keys, append=-1)) + 1
  entry_totals = np.cumsum(np.append(0, entry_windows.lengths[order]))
  batch_indices = np.empty(len(token_ids.values), np.int32)
  offset = 0
  while (start := offset) < len(order):
    rows: Rows = [[] for _ in range(row_count)]
    spaces = np.full(row_count, width)
    packed: set[int] = set()
    stop = entry_totals.searchsorted(entry_totals[start] + entry_count, "right")
    stop = min(int(stop) - 1, start + max_spans)
    while offset < stop:
      added = sorted(set(entry_windows[order[offset]].tolist()) - packed)
      indices = _assign_rows(spaces, [lengths[window] for window in added])
      if indices is None:
        break
      for index, window in zip(indices, added, strict=True):
        rows[index].append(window)
        spaces[index] -= lengths[window]
      packed.update(added)
      offset = min(int(run_ends[run_ends.searchsorted(offset, "right")]), stop)
    if offset == start:
      required = np.unique(entry_windows[order[start]])
      raise RefitError(
        f"Span {pooling.span_indices[starts[order[start]]]} needs windows of"
        f" {[lengths[window] for window in required]} tokens, which do"
        f" not fit in row_count={row_count} rows of width={width}."
      )
    tokens, sources, destinations = _pack_tokens(
      token_ids, rows, row_count, width
    )
    batch_indices[sources] = destinations
    entries = ragged.expand_ranges(starts, order[start:offset]).values
    selected = _select_entries(pooling, entries, batch_indices)
    yield _create_batch(tokens, selected, entry_count, max_spans)
