"""The sense data that WordNet, a user's inventory and their join all supply."""

from collections.abc import Sequence
from typing import NotRequired, Protocol, TypedDict

from jaxtyping import Float, Int
import numpy as np

from refit_jax.text.occurrence import Occurrence


class SenseDescription(TypedDict):
  sense: str  # the key
  lemma: str
  pos: str | None
  gloss: str | None
  synset: NotRequired[str | None]
  synonyms: NotRequired[list[str]]
  supersense: NotRequired[
    str | None
  ]  # the lexicographer file, as "noun.object"
  synset_offset: NotRequired[int | None]  # unique within a part of speech
  ili: NotRequired[str | None]  # in the interlingual index, as "i85041"


class Lexicon(Protocol):
  """Data alone, with no text analysis and no prior. Sense ids count from 0."""

  @property
  def name(self) -> str:
    """The subject of an error message, such as "WordNet 3.0"."""

  def __len__(self) -> int: ...

  def get_sense_ids(self, lemma: str, pos: str | None = None) -> list[int]:
    """Returns the senses of a normalized `lemma`, in the lexicon's order."""

  def find_sense(self, key: str) -> int | None: ...

  def get_key(self, sense_id: int) -> str: ...

  def get_forms(self, sense_id: int) -> list[str]:
    """Returns the lemma, followed by the other forms that the lexicon lists."""

  def get_concept_id(self, sense_id: int) -> int:
    """Returns an id that synonymous senses share."""

  def get_counts(
    self, sense_ids: Int[np.ndarray, " n"]
  ) -> Float[np.ndarray, " n"]:
    """Returns corpus counts, with NaN for a sense that has none."""

  def get_examples(self, sense_id: int) -> list[Occurrence]:
    """Returns example sentences, whose targets may be unmarked."""

  def describe_senses(
    self, sense_ids: Sequence[int]
  ) -> list[SenseDescription]: ...
