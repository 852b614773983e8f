"""The rows that tasks return. Their keys are the fields that `--json` prints."""

from typing import Literal, NotRequired, TypedDict

from jaxtyping import Float
import numpy as np

from refit_jax.lexicon.protocol import SenseDescription
from refit_jax.runtime.errors import RefitError

# A row, or the reason that an input has none.
type Result[T] = T | RefitError


class Target(TypedDict):
  word: str
  start: int
  end: int


class Operand(TypedDict):
  """A `Target`; or a sense, whose `word` is its key; or a raw vector."""

  word: str | None
  start: int | None
  end: int | None


class Embedding(Operand):
  vector: Float[np.ndarray, " dim"]


class ModelSense(TypedDict):
  id: str
  prior: float
  probability: float
  neighbors: NotRequired[list[str]]


class SenseList(Target):
  senses: list[ModelSense]


class Neighbor(TypedDict):
  word: str
  id: str
  similarity: float


class NeighborList(Operand):
  neighbors: list[Neighbor]


class RankedSense(SenseDescription):
  probability: float


class Disambiguation(Target, RankedSense):
  """`probability` assumes that a listed sense is meant."""

  match_probability: float  # that one is
  backed_off: bool
  others: NotRequired[list[RankedSense]]
  # The [start, end] of a split phrase's verb and particle; None for other targets.
  spans: NotRequired[list[list[int]] | None]
  # The context, in which the target is `text[text_start:text_end]`.
  text: NotRequired[str]
  text_start: NotRequired[int]
  text_end: NotRequired[int]


class Annotation(Disambiguation):
  line: int
  file: NotRequired[str]
  document: NotRequired[int]  # the index in a list of texts
  id: NotRequired[str]  # CoNLL-U: SENT_ID.TOKEN
  token: NotRequired[int]
  vector: NotRequired[Float[np.ndarray, " dim"] | None]


class ContextEffect(Target):
  effect: float


class Explanation(Disambiguation):
  context: list[ContextEffect]


class Similarity(TypedDict):
  word1: str | None  # as `Operand`'s `word`
  word2: str | None
  similarity: float


class SameSense(TypedDict):
  word1: str
  word2: str
  same: bool
  probability: float
  sense1: str | None
  sense2: str | None
  method: Literal["classifier", "rule"]
  backed_off: bool
  has_training_example: bool


class ConcordanceLine(Target):
  file: str
  line: int
  left: str
  right: str
  text: str
  offset: int


class Hit(ConcordanceLine):
  score: float


class ProfileLine(ConcordanceLine):
  probability: float
  fit: float


class SenseUsage(TypedDict):
  id: str
  gloss: NotRequired[str | None]
  neighbors: list[str]
  count: int
  share: float
  lines: list[ProfileLine]


class Profile(TypedDict):
  word: str
  uses: int  # occurrences in the index
  read: int  # those that were sampled
  senses: list[SenseUsage]
  misfits: NotRequired[list[ProfileLine]]
