"""The part of a document that an encoder reads for an occurrence."""

from typing import NamedTuple

from refit_jax.text.occurrence import Occurrence

_MAX_PASSAGE_LENGTH, _STRIDE, _MARGIN = 1 << 16, 1 << 14, 1 << 11  # characters


class Span(NamedTuple):
  """The text that the encoder reads, and the offsets of the part to pool."""

  text: str
  start: int
  end: int


def get_sentence_span(occurrence: Occurrence) -> Span:
  """Returns the target in its sentence, or else the entire lemma and gloss."""
  if occurrence.has_target:
    left, right = occurrence.sentence or (0, len(occurrence.text))
    text = occurrence.text[left:right]
    return Span(text, occurrence.start - left, occurrence.end - left)
  lemma = (occurrence.lemma or "").replace("_", " ")
  text = " - ".join(filter(None, (lemma, occurrence.text)))
  return Span(text, 0, len(text))


def get_passage_span(occurrence: Occurrence) -> Span:
  """As `get_sentence_span`, with the surrounding sentences as context."""
  text, start, end = occurrence.text, occurrence.start, occurrence.end
  if not occurrence.has_target:
    return get_sentence_span(occurrence)
  if len(text) <= _MAX_PASSAGE_LENGTH:
    return Span(text, start, end)
  # Aligned to `_STRIDE`, so that nearby occurrences share one forward pass.
  left = max(start // _STRIDE * _STRIDE - _MARGIN, 0)
  right = (end // _STRIDE + 1) * _STRIDE + _MARGIN
  return Span(text[left:right], start - left, end - left)
