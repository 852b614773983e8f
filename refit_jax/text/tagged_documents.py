"""Joins a tokenized document into text, with the offsets of its targets."""

from collections.abc import Iterable
from typing import NamedTuple

from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence


class Token(NamedTuple):
  """A word or phrase. It is a target if it has an id."""

  text: str
  id: str | None = None
  lemma: str | None = None
  pos: str | None = None
  senses: tuple[str, ...] = ()


def list_targets(sentences: Iterable[list[Token]]) -> list[LabeledOccurrence]:
  """Returns the targets of `sentences`, which share one document text."""
  lines, targets, position = [], [], 0
  for tokens in filter(None, sentences):
    lines.append(" ".join(token.text for token in tokens))
    sentence_span = (position, position + len(lines[-1]))
    for token in tokens:
      if token.id is not None:
        targets.append((token, position, sentence_span))
      position += len(token.text) + 1
  text = "\n".join(lines)
  return [
    LabeledOccurrence(
      str(token.id),
      Occurrence(
        text,
        start,
        start + len(token.text),
        token.lemma,
        token.pos,
        sentence_span,
      ),
      token.senses,
    )
    for token, start, sentence_span in targets
  ]
