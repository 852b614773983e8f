"""Splits texts into overlapping windows, and weights the tokens of each span."""

import bisect
import collections
from collections.abc import Sequence
import itertools
from typing import Any, NamedTuple

import numpy as np

from refit_jax.encoders.batch import Pooling
from refit_jax.runtime import ragged
from refit_jax.text import tokens as word_tokens
from refit_jax.text.spans import Span

_MARGIN_DIVISOR = 10  # the window length over the margin


class Windows(NamedTuple):
  token_ids: ragged.Ragged  # a row for each window
  # Its token indices point into `token_ids.values`. A span's entries are adjacent.
  pooling: Pooling


def _compute_window_start(
  token_index: int, token_count: int, length: int, margin: int
) -> int:
  """Windows overlap, so that a token has `margin` others on each side."""
  stride = length - 2 * margin
  start = (token_index - margin) // stride * stride
  return max(min(start, token_count - length), 0)


def _normalize_text(
  text: str, spans: list[Span]
) -> tuple[str, dict[int, int] | None]:
  """Returns `text` with normalized letters, and the new offsets of `spans`.

  The offsets are None if the text is unchanged.
  """
  if word_tokens.normalize_letters(text) == text:
    return text, None
  bounds = sorted({0, len(text), *(n for span in spans for n in span[1:])})
  parts = [
    word_tokens.normalize_letters(text[start:end])
    for start, end in itertools.pairwise(bounds)
  ]
  offsets = itertools.accumulate(map(len, parts), initial=0)
  return "".join(parts), dict(zip(bounds, offsets, strict=True))


def create_windows(
  tokenizer: Any,
  spans: Sequence[Span],
  max_tokens: int,
  prefix: str = "",
  capital_offset: int = 0,
) -> Windows:
  """Creates the windows that `spans` need. Spans of one text share windows.

  A word is the mean of its tokens, and a span is the mean of its words.
  Whitespace tokens are context only: they have no weight. `capital_offset` is
  added to the id of each token that starts with a capital.
  """
  indices_by_text = collections.defaultdict(list)
  for span_index, span in enumerate(spans):
    indices_by_text[span.text].append(span_index)
  spans, texts = list(spans), []
  for text, indices in indices_by_text.items():
    text, new_offsets = _normalize_text(text, [spans[i] for i in indices])
    texts.append(prefix + text)
    if new_offsets:
      for index in indices:
        spans[index] = Span(text, *(new_offsets[n] for n in spans[index][1:]))
  start_id, end_id = tokenizer.encode("").ids
  length, margin = max_tokens - 2, max_tokens // _MARGIN_DIVISOR
  windows: list[list[int]] = []
  span_indices, token_indices, weights, total_length = [], [], [], 0
  encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
  for text, text_spans, encoding in zip(
    texts, indices_by_text.values(), encodings, strict=True
  ):
    ids, word_ids, offsets = encoding.ids, encoding.word_ids, encoding.offsets
    starts, ends = ([offset[i] for offset in offsets] for i in (0, 1))
    if capital_offset:
      ids = [
        token_id + capital_offset * text[start].isupper()
        for token_id, start in zip(ids, starts, strict=True)
      ]
    window_offsets: dict[int, int] = {}
    for span_index in text_spans:
      first = bisect.bisect_right(ends, spans[span_index].start + len(prefix))
      last = bisect.bisect_left(starts, spans[span_index].end + len(prefix))
      tokens = [
        i for i in range(first, last) if text[starts[i] : ends[i]].strip()
      ]
      word_lengths = collections.Counter([word_ids[i] for i in tokens])
      for token in tokens:
        start = _compute_window_start(token, len(ids), length, margin)
        if start not in window_offsets:
          window_offsets[start] = total_length
          windows.append([start_id, *ids[start : start + length], end_id])
          total_length += len(windows[-1])
        span_indices.append(span_index)
        token_indices.append(window_offsets[start] + 1 + token - start)
        weights.append(1 / (word_lengths[word_ids[token]] * len(word_lengths)))
  pooling = Pooling(
    np.array(span_indices, np.int64),
    np.array(token_indices, np.int64),
    np.array(weights, np.float32),
  )
  return Windows(ragged.Ragged.from_lists(windows), pooling)
