"""The arrays that an encoder takes. `packing` creates them, in NumPy."""

from typing import Any, NamedTuple


class Tokens(NamedTuple):
  """Rows of windows. A token attends to its row's tokens of equal segment id."""

  token_ids: Any  # int32 [rows, width]
  positions: Any  # int32 [rows, width]; within the window
  segment_ids: Any  # int32 [rows, width]; 0 for padding


class Pooling(NamedTuple):
  """A sparse [spans, tokens] matrix. Padding entries have weight 0."""

  span_indices: Any  # int32 [entries]
  token_indices: Any  # int32 [entries]; into the flattened rows
  weights: Any  # float32 [entries]


class Batch(NamedTuple):
  tokens: Tokens
  pooling: Pooling
  # For each output row, its index in the caller's spans; -1 for padding.
  span_ids: Any  # int32 [spans]
