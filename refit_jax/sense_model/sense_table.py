"""A model's own senses, and the space in which they are compared."""

from collections.abc import Callable
import dataclasses
import functools
from typing import NamedTuple

from jaxtyping import Float, Int
import numpy as np

# Maps sense ids to vectors, with zeros for a sense that has none.
type VectorLookup = Callable[
  [Int[np.ndarray, " n"]], Float[np.ndarray, "n dim"]
]


class SenseName(NamedTuple):
  word: str
  key: str


class Neighborhood(NamedTuple):
  """The senses that may be listed as neighbors, and an affine projection."""

  sense_ids: Int[np.ndarray, " n"]
  project: Callable[[np.ndarray], np.ndarray] = np.asarray


@dataclasses.dataclass(frozen=True, eq=False)
class SenseTable:
  """By default, every sense is a neighbor and vectors are compared unchanged."""

  count: int
  get_vectors: VectorLookup
  get_name: Callable[[int], SenseName]
  fit_neighborhood: Callable[[], Neighborhood] | None = None
  # Maps a key to its sense id, faster than a table of all the keys does.
  find_key: Callable[[str], int | None] | None = None

  @functools.cached_property
  def dim(self) -> int:
    return self.get_vectors(np.arange(1)).shape[1]

  @functools.cached_property
  def neighborhood(self) -> Neighborhood:
    if self.fit_neighborhood is None:
      return Neighborhood(np.arange(self.count))
    return self.fit_neighborhood()

  @functools.cached_property
  def _ids_by_key(self) -> dict[str, int]:
    return {self.get_name(s).key: s for s in range(self.count)}

  def find_sense(self, key: str) -> int | None:
    return (self.find_key or self._ids_by_key.get)(key)
