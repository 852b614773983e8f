"""Packs tokens into banded tiles of fixed shape, on the host.

A tile is a sequence of consecutive center words. Its rows are their active sense
slots. Its columns are the tree nodes on the paths of all their context tokens:
first the most visited nodes, which every tile shares, then the rest of each path.
One matrix product then scores every (sense, node) pair.
"""

from typing import Any, NamedTuple

from jaxtyping import Float, Int
import numpy as np

from refit_jax.skipgram import huffman

# NumPy arrays when packed, and tracers under `jit`. Batch axes come first.
type IntArray = Any


class TileShape(NamedTuple):
  center_count: int
  row_count: int
  column_count: int  # excluding the shared ones
  window: int


class PathTable(NamedTuple):
  """Every word's path, split into shared and unshared nodes."""

  shared_nodes: Int[np.ndarray, " shared"]
  # The distinct paths through the shared nodes, as signs. Route 0 is empty.
  shared_routes: Int[np.ndarray, "routes shared"]
  route: Int[np.ndarray, " words"]
  offsets: Int[np.ndarray, " words+1"]
  nodes: Int[np.ndarray, " steps"]
  signs: Int[np.ndarray, " steps"]


class Tile(NamedTuple):
  """Positions are relative to the tile's first context token."""

  routes: IntArray  # [span]; 0 outside the text
  row_word: IntArray  # [rows]
  row_position: IntArray
  row_slot: IntArray
  row_radius: IntArray  # 0 for padding
  column_node: IntArray  # [columns]
  column_position: IntArray
  column_sign: IntArray  # 0 for padding


def build_path_table(
  tree: huffman.Tree, weights: Float[np.ndarray, " words"], shared_count: int
) -> PathTable:
  """Shares the `shared_count` most visited nodes, given each word's `weights`."""
  nodes, signs = tree.compute_paths(np.arange(len(weights)))
  on_path = signs != 0
  visit_counts = np.bincount(
    nodes.ravel(), (on_path * weights[:, None]).ravel()
  )
  shared_nodes = np.argsort(-visit_counts, kind="stable")[:shared_count].astype(
    np.int32
  )
  column = np.full(len(visit_counts), -1, np.int32)
  column[shared_nodes] = np.arange(len(shared_nodes))
  is_shared = on_path & (column[nodes] >= 0)
  shared_signs = np.zeros((len(weights) + 1, len(shared_nodes)), np.int8)
  word_ids = np.nonzero(is_shared)[0]
  shared_signs[word_ids + 1, column[nodes[is_shared]]] = signs[is_shared]
  # As bytes, which sort far faster than rows, and with zeros first.
  keys = shared_signs.view(f"V{len(shared_nodes)}").ravel()
  _, first, route = np.unique(keys, return_index=True, return_inverse=True)
  is_unshared = on_path & ~is_shared
  return PathTable(
    shared_nodes,
    shared_signs[first],
    route[1:].astype(np.int32),
    _compute_offsets(is_unshared.sum(1)),
    nodes[is_unshared],
    signs[is_unshared],
  )


def choose_shape(
  paths: PathTable,
  weights: Float[np.ndarray, " words"],
  slot_count: int,
  mean_slot_count: float,
  window: int,
) -> TileShape:
  """Returns a shape that fits any one center, and that typical centers fill."""
  depths = np.diff(paths.offsets)
  center_count, rows = (
    (32, 32) if slot_count == 1 else (24, max(64, 2 * slot_count))
  )
  # A margin of 1/8, as paths vary in length.
  target_centers = 9 / 8 * min(rows / mean_slot_count, center_count)
  typical_columns = (target_centers + 2 * window) * np.average(
    depths, weights=weights
  )
  max_columns = (1 + 2 * window) * depths.max()
  return TileShape(
    center_count,
    rows,
    16 * int(max(typical_columns, max_columns) // 16 + 1),
    window,
  )


def _compute_offsets(lengths: np.ndarray) -> np.ndarray:
  return np.concatenate([[0], np.cumsum(lengths)])


def _compute_tile_bounds(
  row_offsets: np.ndarray,
  column_offsets: np.ndarray,
  shape: TileShape,
) -> np.ndarray:
  """Splits the centers greedily into the longest sequences that fit a tile."""
  token_count = len(row_offsets) - 1
  starts = np.arange(token_count)
  row_limits = (
    row_offsets.searchsorted(row_offsets[:-1] + shape.row_count, "right") - 1
  )
  first_column = column_offsets[np.maximum(starts - shape.window, 0)]
  token_limits = column_offsets.searchsorted(
    first_column + shape.column_count, "right"
  )
  column_limits = np.where(
    token_limits > token_count, token_count, token_limits - 1 - shape.window
  )
  stops = np.minimum.reduce(
    [starts + shape.center_count, row_limits, column_limits]
  )
  bounds = [0]
  while bounds[-1] < token_count:
    bounds.append(stops.item(bounds[-1]))
  return np.array(bounds)


def _gather_slices(
  values: np.ndarray, starts: np.ndarray, width: int, fill_value: int = 0
) -> np.ndarray:
  padded = np.concatenate([values, np.full(width, fill_value, values.dtype)])
  return np.lib.stride_tricks.sliding_window_view(padded, width)[starts]


def pack_tiles(
  words: Int[np.ndarray, " tokens"],
  radii: Int[np.ndarray, " tokens"],
  slot_counts: Int[np.ndarray, " words"],
  paths: PathTable,
  shape: TileShape,
) -> Tile:
  """Packs each token once as a center, with `slot_counts[word]` rows."""
  positions = np.arange(len(words), dtype=np.int32)
  row_counts = slot_counts[words]
  depths = paths.offsets[words + 1] - paths.offsets[words]
  row_offsets, column_offsets = (
    _compute_offsets(row_counts),
    _compute_offsets(depths),
  )
  bounds = _compute_tile_bounds(row_offsets, column_offsets, shape)
  first = np.maximum(bounds[:-1] - shape.window, 0).astype(np.int32)

  row_tokens = np.repeat(positions, row_counts)
  row_slots = (np.arange(len(row_tokens)) - row_offsets[row_tokens]).astype(
    np.int32
  )
  row_start = row_offsets[bounds[:-1]]
  tile_row_tokens = _gather_slices(
    row_tokens, row_start, shape.row_count, fill_value=len(words) - 1
  )
  row_mask = np.arange(shape.row_count) < np.diff(row_offsets[bounds])[:, None]

  column_tokens = np.repeat(positions, depths)
  path_indices = np.repeat(paths.offsets[words] - column_offsets[:-1], depths)
  path_indices += np.arange(len(path_indices))
  column_start = column_offsets[first]
  return Tile(
    routes=_gather_slices(
      paths.route[words], first, shape.center_count + 2 * shape.window
    ),
    row_word=words[tile_row_tokens] * row_mask,
    row_position=(tile_row_tokens - first[:, None]) * row_mask,
    row_slot=_gather_slices(row_slots, row_start, shape.row_count) * row_mask,
    row_radius=radii[tile_row_tokens] * row_mask,
    column_node=_gather_slices(
      paths.nodes[path_indices], column_start, shape.column_count
    ),
    column_position=_gather_slices(
      column_tokens, column_start, shape.column_count
    )
    - first[:, None],
    column_sign=_gather_slices(
      paths.signs[path_indices], column_start, shape.column_count
    ),
  )
