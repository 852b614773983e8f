"""The candidate generator protocol, and its columnar output."""

import abc
from collections.abc import Callable, Iterator, Sequence
import dataclasses
from typing import NamedTuple, Protocol

from jaxtyping import Bool, Float
import numpy as np

from refit_jax.lexicon.protocol import Lexicon
from refit_jax.runtime import ragged
from refit_jax.text.occurrence import Occurrence

type Offsets = tuple[int, int]


class PosGroup(NamedTuple):
  """An occurrence's candidates in one part of speech, first sense first."""

  sense_ids: list[int]
  # The relative probability of the observed form, given each sense's lemma.
  form_weights: list[float]
  probability: float = 1.0  # of this part of speech
  # Whether `probability` already reflects the context's vector, as a reader's does.
  is_posterior: bool = False


class CandidateGenerator(Protocol):
  @property
  def lexicon(self) -> Lexicon: ...

  def find_targets(self, text: str) -> list[Occurrence]:
    """Returns the words and phrases of plain `text` that have senses."""

  def has_candidates(self, token: Occurrence) -> bool:
    """Whether a token that another tool tagged, and no user marked, has senses."""

  def generate_groups(
    self, occurrences: Sequence[Occurrence]
  ) -> list[list[PosGroup]]:
    """Returns each occurrence's groups, most probable first; possibly none."""

  def list_lemmas(self, form: str) -> Sequence[str]:
    """Returns the lemmas that a word may be a form of, most probable first."""


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Detection(Occurrence):
  """A target that a reader found, with what that pass computed for it.

  `groups`, if not empty, replace the candidates of the rules. `context` is its
  encoding, which only the model of that reader can use.
  """

  groups: Sequence[PosGroup] = ()
  context: Float[np.ndarray, " dim"] | None = None
  particle: Offsets | None = None  # of a split phrasal verb


class TargetReader(abc.ABC):
  """A `CandidateGenerator` that may find targets with a model, in batches."""

  @property
  def has_reader(self) -> bool:
    return True

  @abc.abstractmethod
  def read_texts(self, texts: Sequence[str]) -> Sequence[Sequence[Occurrence]]:
    """Returns the targets of each text, in order. Requires `has_reader`."""


def has_reader(generator: CandidateGenerator) -> bool:
  return isinstance(generator, TargetReader) and generator.has_reader


def detect_targets(
  generator: CandidateGenerator, texts: Sequence[str]
) -> Sequence[Sequence[Occurrence]]:
  """Returns the targets of each text, from a reader or else from the rules."""
  if isinstance(generator, TargetReader) and generator.has_reader:
    return generator.read_texts(texts)
  return list(map(generator.find_targets, texts))


class CandidateBatch(NamedTuple):
  sense_ids: ragged.Ragged  # a row for each occurrence
  groups: ragged.Ragged  # the same values, with a row for each `PosGroup`
  form_weights: Float[np.ndarray, " candidates"]
  pos_probabilities: Float[np.ndarray, " candidates"]
  is_posterior: Bool[np.ndarray, " candidates"] | bool = False

  def normalize_groups(
    self, weights: Float[np.ndarray, " candidates"]
  ) -> Float[np.ndarray, " candidates"]:
    """Scales `weights` to sum to 1 within each part of speech."""
    totals = self.groups.with_values(weights).sum_rows()
    return weights / totals[self.groups.segment_ids]


def generate_candidates(
  generator: CandidateGenerator, occurrences: Sequence[Occurrence]
) -> CandidateBatch:
  nested = generator.generate_groups(occurrences)
  flat = [group for groups in nested for group in groups]
  groups = ragged.Ragged.from_lists([group.sense_ids for group in flat])
  return CandidateBatch(
    groups.merge_rows(ragged.Ragged.from_lengths(None, list(map(len, nested)))),
    groups,
    np.array([w for group in flat for w in group.form_weights], float),
    np.array([group.probability for group in flat])[groups.segment_ids],
    np.array([group.is_posterior for group in flat], bool)[groups.segment_ids],
  )


def find_longest_matches(
  tokens: Sequence[Offsets],
  get_max_length: Callable[[int], int],
  is_match: Callable[[int, int], bool],
) -> Iterator[Offsets]:
  """Yields, left to right, the longest token sequences that match.

  Args:
    tokens: character offsets.
    get_max_length: bounds the token count of a match that starts at an index.
    is_match: takes the indices of the first and the last token.
  """
  first = 0
  while first < len(tokens):
    stop = min(first + get_max_length(first), len(tokens))
    indices = range(stop - 1, first - 1, -1)
    last = next((index for index in indices if is_match(first, index)), None)
    if last is not None:
      yield tokens[first][0], tokens[last][1]
    first = (first if last is None else last) + 1
