"""Extracts the in-vocabulary words around each target of a batch."""

from collections.abc import Callable, Iterable
import operator

import numpy as np

from refit_jax.runtime import ragged
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.tokens import Tokenizer

_CHARACTERS_PER_WORD = 8

type WordIdLookup = Callable[[str], int]  # -1 for an unknown word


def _collect_integers(values: Iterable[int]) -> np.ndarray:
  return np.fromiter(values, np.int64)


def _locate_words(
  tokenizer: Tokenizer, get_word_id: WordIdLookup, texts: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
  """Returns each known word's id, start and end in the concatenated `texts`."""
  parts: list[str] = []
  for text in texts:
    parts += tokenizer.split(text)
    parts.append("")  # keeps words at odd indices
  ids = _collect_integers(map(get_word_id, parts[1::2]))
  starts, ends = _collect_integers(map(len, parts)).cumsum().reshape(-1, 2).T
  keep_mask = (ids >= 0) & (ends > starts)
  return ids[keep_mask], starts[keep_mask], ends[keep_mask]


def extract_windows(
  tokenizer: Tokenizer,
  get_word_id: WordIdLookup,
  batch: OccurrenceBatch,
  window: int,
  radius: int = 0,
) -> ragged.Ragged:
  """Returns the ids of up to `window` words on each side of each target.

  It reads `radius` characters a side, and more where those have too few words.
  """
  texts, starts, ends = batch.texts, batch.starts, batch.ends
  lengths = _collect_integers(map(len, texts))
  window = min(window, lengths.max())
  radius = radius or _CHARACTERS_PER_WORD * (window + 1)

  # Consecutive occurrences in one text form a group, which is tokenized once.
  is_new_text = _collect_integers(
    map(operator.ne, texts, [None, *texts], strict=False)
  )
  first_rows, group_ids = np.flatnonzero(is_new_text), is_new_text.cumsum() - 1
  left = np.maximum(np.minimum.reduceat(starts, first_rows) - radius, 0)
  right = np.minimum(
    np.maximum.reduceat(ends, first_rows) + radius, lengths[first_rows]
  )
  slices = np.stack([first_rows, left, right], 1).tolist()
  ids, word_starts, word_ends = _locate_words(
    tokenizer, get_word_id, [texts[row][a:b] for row, a, b in slices]
  )

  offsets = np.cumulative_sum(right - left, include_initial=True)
  bounds = word_starts.searchsorted(offsets)
  shift = (offsets[:-1] - left)[group_ids]
  before = word_ends.searchsorted(starts + shift, "right")
  after = word_starts.searchsorted(ends + shift)
  first = np.maximum(before - window, bounds[group_ids])
  last = np.minimum(after + window, bounds[group_ids + 1])
  sides = np.stack([first, before, after, last], 1).ravel()
  indices = ragged.expand_ranges(sides, np.arange(0, len(sides), 2))
  windows = ragged.Ragged(ids[indices.values], indices.offsets[::2])

  # A slice boundary may split a word, so a window must not reach it.
  short_rows = np.flatnonzero(
    ((left[group_ids] > 0) & (first == bounds[group_ids]))
    | ((right[group_ids] < lengths) & (last == bounds[group_ids + 1]))
  )
  if not len(short_rows):
    return windows
  retried = extract_windows(
    tokenizer, get_word_id, batch.take(short_rows), window, 2 * radius
  )
  return windows.replace_rows(short_rows, retried)
