"""Samples each word's distinct occurrences in one pass, in bounded memory.

Every chunk of text has a seeded pseudo-random priority, and a word keeps its
occurrences of lowest priority. So the words' samples share chunks, which are
encoded once; and a word's sample does not depend on the other words.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
import hashlib
import math
from typing import NamedTuple

import regex

from refit_jax.runtime import progress
from refit_jax.tasks import batches
from refit_jax.tasks.induction import documents
from refit_jax.tasks.induction import vocabulary as vocabularies
from refit_jax.text.occurrence import Occurrence

_CHUNK_LENGTH, _MARGIN = 400, 120  # characters
_BLOCK_COUNT = 128  # of a corpus that marks no documents
_SIGNATURE_LENGTH = 48  # letters
_NON_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


class Source(NamedTuple):
  target: Occurrence
  document: Hashable
  fields: batches.Row  # that locate it


class Sample(NamedTuple):
  occurrence_count: int  # in the whole corpus
  sources: list[Source]


def compute_priority(seed: int, text: str) -> int:
  data = f"{seed} {text}".encode(errors="replace")
  return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def crop_context(text: str, start: int, end: int) -> Occurrence:
  """Keeps the chunk of `text` that has the target, and a margin of whole words."""
  if len(text) <= _CHUNK_LENGTH + 2 * _MARGIN:
    return Occurrence(text, start, end)
  first = start - start % _CHUNK_LENGTH
  left, right = max(first - _MARGIN, 0), first + _CHUNK_LENGTH + _MARGIN
  if left:
    left = max(text.find(" ", left, left + _MARGIN // 4) + 1, left)
  if (space := text.find(" ", right, right + _MARGIN // 4)) >= 0:
    right = space
  return Occurrence(text[left : max(right, end)], start - left, end - left)


def _list_signatures(target: Occurrence) -> list[tuple[str, str]]:
  """Returns the letters around the target, and those on each side that has many.

  Copies of a passage share one, even if their numbers or surroundings differ.
  """
  text, length = target.text, _SIGNATURE_LENGTH
  left, right = (
    _NON_LETTERS.sub("", side).casefold()
    for side in (
      text[max(target.start - 2 * length, 0) : target.start],
      text[target.end : target.end + 2 * length],
    )
  )
  return [
    (left[-length // 2 :], right[: length // 2]),
    *[(left[-length:], "")] * (len(left) >= length),
    *[("", right[:length])] * (len(right) >= length),
  ]


def select_distinct(sources: Iterable[Source], size: int) -> list[Source]:
  """Returns the first `size` of `sources` that repeat no earlier one."""
  signatures: set[tuple[str, str]] = set()
  selected: list[Source] = []
  for source in sources:
    if signatures.isdisjoint(new := _list_signatures(source.target)):
      selected.append(source)
    if len(selected) == size:
      break
    signatures.update(new)
  return selected


class _Entry(NamedTuple):
  priority: int
  passage_index: int
  source: Source


class _Reservoir:
  """Holds the entries of lowest priority, and one for each signature."""

  def __init__(self, capacity: int):
    self.occurrence_count, self.max_priority = 0, math.inf
    self._capacity = capacity
    self._entries: dict[tuple[str, str], _Entry] = {}

  def add_entry(self, entry: _Entry) -> None:
    key = _list_signatures(entry.source.target)[0]
    if key not in self._entries or entry.priority < self._entries[key].priority:
      self._entries[key] = entry
    if len(self._entries) > 1.25 * self._capacity:
      self.max_priority = self.list_entries()[-1].priority

  def list_entries(self) -> list[_Entry]:
    ranked = sorted(self._entries.items(), key=lambda item: item[1].priority)
    self._entries = dict(ranked[: self._capacity])
    return list(self._entries.values())


def track_passages(
  read: documents.Reader, title: str, show_progress: bool
) -> Iterator[documents.LocatedPassage]:
  with progress.track_progress(title, None, show_progress) as update:
    for index, located in enumerate(read()):
      if not index % 1024:
        update(index, f"{index:,} passages")
      yield located


def sample_occurrences(
  passages: Iterable[documents.LocatedPassage],
  find_lemmas: Callable[[str], Iterable[vocabularies.Match]],
  lemmas: Collection[str],
  size: int,
  seed: int,
) -> dict[str, Sample]:
  """Samples up to `size` distinct occurrences of each of `lemmas`."""
  # The spare capacity replaces the copies that `select_distinct` removes.
  reservoirs = {lemma: _Reservoir(size + size // 4) for lemma in lemmas}
  index = 0
  for index, (passage, fields, document) in enumerate(passages):
    chunks: dict[int, tuple[int, str]] = {}
    for lemma, start, end in find_lemmas(passage.text):
      reservoir = reservoirs[lemma]
      reservoir.occurrence_count += 1
      if (chunk_index := start // _CHUNK_LENGTH) not in chunks:
        text = crop_context(passage.text, start, end).text
        chunks[chunk_index] = compute_priority(seed, text), text
      priority, text = chunks[chunk_index]
      if priority < reservoir.max_priority:
        target = crop_context(passage.text, start, end)
        if target.text == text:  # one string serves all the chunk's targets
          target = Occurrence(text, target.start, target.end)
        location = fields | passage.locate_span(start, end)
        source = Source(target, document, location)
        reservoir.add_entry(_Entry(priority, index, source))

  def assign_block(entry: _Entry) -> Source:
    if entry.source.document is not None:
      return entry.source
    block = entry.passage_index * _BLOCK_COUNT // (index + 1)
    return entry.source._replace(document=("block", block))

  return {
    lemma: Sample(
      reservoir.occurrence_count,
      select_distinct(map(assign_block, reservoir.list_entries()), size),
    )
    for lemma, reservoir in reservoirs.items()
  }
