"""Exact top-k search, which skips words whose upper bound is too low."""

import collections
from collections.abc import Iterator, Sequence
import itertools
from typing import Any

from jaxtyping import Bool, Float
import numpy as np

from refit_jax.runtime import ragged
from refit_jax.tasks import results
from refit_jax.tasks.search.segments import Segment
from refit_jax.text.passages import Passage

_HIT_DTYPE = np.dtype(
  [("score", "f4"), ("segment", "i4"), ("row", "i8"), ("lemma", "i8")]
)
_INITIAL_WORD_COUNT = 32
_CONTEXT_CHARACTERS = 60

type Hit = tuple[Segment, int, float]  # with its row and cosine


def _select_best_hits(hits: np.ndarray, top: int, per_lemma: int) -> np.ndarray:
  if not per_lemma and len(hits) > top:
    hits = hits[hits["score"] >= np.partition(hits["score"], -top)[-top]]
  hits = hits[np.lexsort((hits["row"], hits["segment"], -hits["score"]))]
  if per_lemma:
    order = np.argsort(hits["lemma"], kind="stable")
    lemmas = hits["lemma"][order]
    rank = np.arange(len(hits)) - lemmas.searchsorted(lemmas)
    hits = hits[np.sort(order[rank < per_lemma])]
  return hits[:top]


def _score_words(
  segment: Segment, query: Any, words: np.ndarray, min_score: float
) -> np.ndarray:
  scores = segment.encoding.compute_cosines(segment.encoded, query, words)
  rows = ragged.expand_ranges(segment.occurrences.offsets, words)
  indices = np.flatnonzero(scores >= min_score)
  indices = indices[segment.get_keep_mask(rows.values[indices])]
  hits = np.empty(len(indices), _HIT_DTYPE)
  hits["score"], hits["row"] = scores[indices], rows.values[indices]
  word_ids = words.take(rows.segment_ids.take(indices))
  hits["lemma"] = segment.lemma_ids[word_ids]
  return hits


def _find_best_hits(
  segments: Sequence[Segment],
  prepared: Any,
  word_masks: Sequence[Bool[np.ndarray, " words"]],
  top: int,
  per_lemma: int,
) -> Iterator[Hit]:
  bounds = [
    segment.encoding.compute_upper_bounds(segment.encoded, prepared)
    for segment in segments
  ]
  unread = list(map(np.flatnonzero, word_masks))
  hits, min_score, word_count = (
    np.zeros(0, _HIT_DTYPE),
    -np.inf,
    _INITIAL_WORD_COUNT,
  )
  # Each round scores the words with the highest bounds, which raises `min_score`.
  while any(map(len, unread)):
    for segment_index, segment in enumerate(segments):
      words = unread[segment_index][
        bounds[segment_index][unread[segment_index]] >= min_score
      ]
      if len(words) > word_count:
        word_bounds = bounds[segment_index][words]
        words = words[np.argpartition(-word_bounds, word_count)]
      words, unread[segment_index] = (
        np.sort(words[:word_count]),
        words[word_count:],
      )
      if len(words):
        new_hits = _score_words(segment, prepared, words, min_score)
        new_hits["segment"] = segment_index
        hits = _select_best_hits(
          np.concatenate([hits, new_hits]), top, per_lemma
        )
        min_score = hits["score"][-1] if len(hits) == top else min_score
    word_count *= 4
  for score, segment_index, row, _ in hits.tolist():
    yield segments[segment_index], row, min(max(score, -1.0), 1.0)


def _remove_overlaps(hits: Sequence[Hit]) -> Iterator[Hit]:
  """Omits a hit that overlaps a better one, as a phrase and its words do."""
  spans = collections.defaultdict[Any, list[tuple[int, int]]](list)
  for hit in hits:
    segment, row, _ = hit
    passage_id, start, end = segment.occurrences.values[row].tolist()
    others = spans[segment, passage_id]
    if not any(start < right and left < end for left, right in others):
      others.append((start, end))
      yield hit


def find_distinct_hits(
  segments: Sequence[Segment],
  query: Float[np.ndarray, " dim"],
  word_masks: Sequence[Bool[np.ndarray, " words"]],
  top: int,
  per_lemma: int = 0,
) -> list[Hit]:
  """Returns the `top` hits among `word_masks`, of which no two overlap."""
  if not segments:
    return []
  encoding = segments[0].encoding
  prepared, count = encoding.prepare_query(query), top << encoding.has_phrases
  while True:
    hits = [*_find_best_hits(segments, prepared, word_masks, count, per_lemma)]
    distinct_hits = list(_remove_overlaps(hits))
    if len(distinct_hits) >= top or len(hits) < count:
      return distinct_hits[:top]
    count *= 2


def _find_line(passage: Passage, start: int, end: int) -> tuple[int, int]:
  """Returns the bounds in `passage.text` of the source line that has a span."""
  text = passage.text
  if not passage.anchors:
    first = text.rfind("\n", 0, start) + 1
    return first, first + len(text[first:].partition("\n")[0])
  # A line starts where the line number or the source position of column 0 changes.
  origins = [(passage.line, -passage.offset)]
  origins += [(a.line, a.position - a.column) for a in passage.anchors]
  breaks = [
    anchor.text_index
    for anchor, (before, after) in zip(
      passage.anchors, itertools.pairwise(origins), strict=True
    )
    if before != after
  ]
  first = max((index for index in breaks if index <= start), default=0)
  last = min((index for index in breaks if index >= end), default=len(text))
  return first, max(len(text[:last].rstrip()), end)


def create_concordance_line(
  file: str, passage: Passage, start: int, end: int
) -> results.ConcordanceLine:
  """Describes a hit. `word` is at index `start - offset` of the row's `text`.

  `text` is the line without markup, or a part of a very long one.
  """
  text, location = passage.text, passage.locate_span(start, end)
  first, last = _find_line(passage, start, end)
  return {
    "file": file,
    "line": location["line"],
    "start": location["start"],
    "end": location["end"],
    "word": text[start:end],
    "left": text[max(start - _CONTEXT_CHARACTERS, 0) : start].replace(
      "\n", " "
    ),
    "right": text[end : end + _CONTEXT_CHARACTERS].replace("\n", " "),
    "text": text[first:last],
    "offset": location["start"] - (start - first),
  }
