"""Adds to annotation rows their context, so queries take them, and their vector."""

from collections.abc import Iterable, Iterator, Sequence
import functools
import re
from typing import Any

from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.tasks import batches
from refit_jax.text.occurrence import Occurrence

CONTEXT_FIELDS = ("text", "text_start", "text_end")
_MAX_TEXT_LENGTH, _STRIDE, _MARGIN = 2048, 1024, 512  # characters
_MAX_WORD_LENGTH = 64
_SPACE = re.compile(r"\s")


@functools.lru_cache(4)  # Consecutive rows then share one string.
def _extract_window(text: str, left: int, right: int) -> tuple[str, int]:
  """Returns `text[left:right]` and its offset, with both moved to a space."""

  def find_boundary(offset: int) -> int:
    space = _SPACE.search(text, offset, offset + _MAX_WORD_LENGTH)
    return space.end() if space else offset

  left = find_boundary(left) if left > 0 else 0
  return text[left : find_boundary(right)], left


def describe_context(text: str, start: int, end: int) -> batches.Row:
  """A long `text` is reduced to a window, aligned so that nearby rows share it."""
  offset = 0
  if len(text) > _MAX_TEXT_LENGTH:
    text, offset = _extract_window(
      text,
      start // _STRIDE * _STRIDE - _MARGIN,
      (end // _STRIDE + 1) * _STRIDE + _MARGIN,
    )
  return {"text": text, "text_start": start - offset, "text_end": end - offset}


def add_contexts(
  occurrences: Sequence[Occurrence], results: Sequence[Any]
) -> None:
  for item, result in zip(occurrences, results, strict=True):
    for row in batches.list_result_rows(result):
      row |= describe_context(item.text, row["start"], row["end"])


def locate_contexts(
  located: Iterable[tuple[Occurrence, batches.Row]],
) -> Iterator[tuple[Occurrence, batches.Row]]:
  for target, location in located:
    context = describe_context(target.text, target.start, target.end)
    yield target, location | context


def add_vectors(model: protocol.SenseModel, results: Sequence[Any]) -> None:
  """Sets each row's `vector` to what `embed` gives for that row, or None."""
  all_rows = (
    row for result in results for row in batches.list_result_rows(result)
  )
  for rows in batches.split_blocks(all_rows):
    fields = (*CONTEXT_FIELDS, "lemma", "pos")
    occurrences = [Occurrence(*(row[name] for name in fields)) for row in rows]
    vectors = protocol.refit_occurrences(model, occurrences)
    mask = batch_ops.compute_nonzero_mask(vectors).tolist()
    for row, vector, has_vector in zip(rows, vectors, mask, strict=True):
      row["vector"] = vector if has_vector else None


def iterate_with_vectors(
  model: protocol.SenseModel, rows: Iterable[Any]
) -> Iterator[Any]:
  for block in batches.split_blocks(rows):
    add_vectors(model, block)
    yield from block
