"""A user's own senses, each with examples or a gloss."""

import collections
from collections.abc import Sequence
import copy
import dataclasses
import re

from jaxtyping import Float
import numpy as np

from refit_jax.lexicon.protocol import SenseDescription
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime.errors import RefitError
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.tokens import Tokenizer

MAX_SENSES_PER_LEMMA = 2000  # of one lemma


def copy_with_containers[T](original: T) -> T:
  """Copies an object and its containers, but not the containers' items."""
  duplicate = copy.copy(original)
  for name, value in vars(original).items():
    if isinstance(value, list | dict | set):
      setattr(duplicate, name, value.copy())
  return duplicate


class UserLexicon:
  """Implements `Lexicon`. It is immutable: `add_entries` returns another."""

  name = "The inventory"

  def __init__(self, tokenizer: Tokenizer):
    """`tokenizer` sets the letter case in which lemmas are compared."""
    self.entries: list[Entry] = []
    self._tokenizer = tokenizer
    self._ids_by_key: dict[str, int] = {}
    self._ids_by_lemma: dict[str, list[int]] = {}
    # Ordered sets, by key. They keep the cost of an addition linear.
    self._examples: dict[str, dict[Occurrence, None]] = {}
    self._marked_forms: dict[str, dict[str, None]] = {}

  def __len__(self) -> int:
    return len(self.entries)

  def normalize_form(self, text: str) -> str:
    return re.sub(r"[\s_-]+", "_", self._tokenizer.normalize(text.strip()))

  def add_entries(self, rows: Sequence[Entry]) -> tuple[UserLexicon, list[int]]:
    """Returns the extended lexicon, and the ids of its new or changed senses."""
    merged: dict[str, Entry] = {}
    examples: dict[str, list[Occurrence]] = collections.defaultdict(list)
    for row in rows:
      if row.id in self._ids_by_key and row.id not in merged:
        merged[row.id] = self.entries[self._ids_by_key[row.id]]
      merged[row.id] = merged.get(row.id, row).merge_fields(row)
      examples[row.id] += row.examples
    extended = copy_with_containers(self)
    return extended, [
      extended._store_entry(entry, examples[key])
      for key, entry in merged.items()
    ]

  def _store_entry(self, entry: Entry, new_examples: list[Occurrence]) -> int:
    """Replaces the containers' items, which an earlier lexicon may share."""
    key = entry.id
    examples = self._examples.get(key, {}) | dict.fromkeys(new_examples)
    entry.check_content(bool(examples))
    marked = dict.fromkeys(e.word for e in new_examples if e.has_target)
    self._marked_forms[key] = self._marked_forms.get(key, {}) | marked
    self._examples[key] = examples
    sense_id = self._ids_by_key.setdefault(key, len(self))
    if sense_id == len(self):
      self.entries.append(entry)
      lemma = self.get_lemma(sense_id)
      self._ids_by_lemma[lemma] = [*self.get_sense_ids(lemma), sense_id]
      if len(self._ids_by_lemma[lemma]) > MAX_SENSES_PER_LEMMA:
        raise RefitError(
          f"{lemma!r} has over {MAX_SENSES_PER_LEMMA:,} senses. Give all the"
          " examples of one sense the same id."
        )
    self.entries[sense_id] = dataclasses.replace(entry, examples=(*examples,))
    return sense_id

  def get_lemma(self, sense_id: int) -> str:
    """Returns the normalized lemma."""
    return self.normalize_form(self.entries[sense_id].lemma or "")

  def get_sense_ids(self, lemma: str, pos: str | None = None) -> list[int]:
    """An entry with no part of speech matches every `pos`."""
    sense_ids = self._ids_by_lemma.get(lemma, [])
    if pos is None:
      return sense_ids
    return [s for s in sense_ids if self.entries[s].pos in (pos, None)]

  def find_sense(self, key: str) -> int | None:
    return self._ids_by_key.get(key)

  def get_key(self, sense_id: int) -> str:
    return self.entries[sense_id].id

  def get_forms(self, sense_id: int) -> list[str]:
    """Includes the forms that the examples mark."""
    entry = self.entries[sense_id]
    marked = self._marked_forms[entry.id]
    return list(dict.fromkeys([entry.lemma or "", *entry.forms, *marked]))

  def get_concept_id(self, sense_id: int) -> int:
    return sense_id

  def get_counts(self, sense_ids: np.ndarray) -> Float[np.ndarray, " n"]:
    return np.array([self.entries[s].count for s in sense_ids.tolist()], float)

  def get_examples(self, sense_id: int) -> list[Occurrence]:
    """The definition stands in for the examples of an entry that has none."""
    entry = self.entries[sense_id]
    return list(entry.examples) or [Occurrence(entry.definition)]

  def describe_senses(self, sense_ids: Sequence[int]) -> list[SenseDescription]:
    return [
      {
        "sense": e.id,
        "lemma": e.lemma or "",
        "pos": e.pos,
        "gloss": e.gloss or e.definition or None,
      }
      for e in map(self.entries.__getitem__, sense_ids)
    ]
