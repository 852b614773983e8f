"""One lexicon with another's senses appended."""

from collections.abc import Sequence
import dataclasses

from jaxtyping import Float
import numpy as np

from refit_jax.lexicon.protocol import Lexicon
from refit_jax.lexicon.protocol import SenseDescription
from refit_jax.text.occurrence import Occurrence


@dataclasses.dataclass(frozen=True, eq=False)
class JoinedLexicon:
  """Implements `Lexicon`. The sense ids of `added` follow those of `base`."""

  base: Lexicon
  added: Lexicon

  @property
  def name(self) -> str:
    return f"{self.base.name}, with the inventory,"

  def __len__(self) -> int:
    return len(self.base) + len(self.added)

  def _resolve_id(self, sense_id: int) -> tuple[Lexicon, int]:
    if sense_id < len(self.base):
      return self.base, sense_id
    return self.added, sense_id - len(self.base)

  def get_sense_ids(self, lemma: str, pos: str | None = None) -> list[int]:
    added = (len(self.base) + s for s in self.added.get_sense_ids(lemma, pos))
    return [*self.base.get_sense_ids(lemma, pos), *added]

  def find_sense(self, key: str) -> int | None:
    if (sense_id := self.added.find_sense(key)) is None:
      return self.base.find_sense(key)
    return len(self.base) + sense_id

  def get_key(self, sense_id: int) -> str:
    lexicon, sense_id = self._resolve_id(sense_id)
    return lexicon.get_key(sense_id)

  def get_forms(self, sense_id: int) -> list[str]:
    lexicon, sense_id = self._resolve_id(sense_id)
    return lexicon.get_forms(sense_id)

  def get_concept_id(self, sense_id: int) -> int:
    # A lexicon has no more concepts than senses, so the ids cannot collide.
    offset = len(self.base) * (sense_id >= len(self.base))
    lexicon, sense_id = self._resolve_id(sense_id)
    return offset + lexicon.get_concept_id(sense_id)

  def get_counts(self, sense_ids: np.ndarray) -> Float[np.ndarray, " n"]:
    counts, is_added = np.empty(len(sense_ids)), sense_ids >= len(self.base)
    counts[~is_added] = self.base.get_counts(sense_ids[~is_added])
    counts[is_added] = self.added.get_counts(
      sense_ids[is_added] - len(self.base)
    )
    return counts

  def get_examples(self, sense_id: int) -> list[Occurrence]:
    lexicon, sense_id = self._resolve_id(sense_id)
    return lexicon.get_examples(sense_id)

  def describe_senses(self, sense_ids: Sequence[int]) -> list[SenseDescription]:
    size = len(self.base)
    base = iter(self.base.describe_senses([s for s in sense_ids if s < size]))
    added = iter(
      self.added.describe_senses([s - size for s in sense_ids if s >= size])
    )
    return [
      {
        "synset": None,
        "synonyms": [],
        "supersense": None,
        "synset_offset": None,
        "ili": None,
        **next(base if s < size else added),
      }
      for s in sense_ids
    ]
