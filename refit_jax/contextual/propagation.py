"""Propagates the means of labeled senses through a wordnet, to every sense."""

from collections.abc import Sequence
import functools

from jaxtyping import Float, Int
import numpy as np
from scipy import sparse

from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.text.occurrence import LabeledOccurrence

STAGES = ("tagged uses", "synsets", "hypernyms", "lexicographer files")


def create_mean_matrix(
  groups: np.ndarray, members: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
  """Returns the matrix that averages each group's `members`; zeros if empty."""
  weights = 1 / np.bincount(groups, minlength=shape[0])[groups]
  return sparse.csr_array((weights, (groups, members)), shape, np.float32)


def _compute_nonempty_mask(matrix: sparse.csr_array) -> np.ndarray:
  return np.diff(matrix.indptr) > 0


class Propagation:
  """Each sense takes the mean of the first of these stages that has a vector.

  The stages are its labeled occurrences, its synset's labeled senses, its direct
  hypernyms' synsets, and its lexicographer file's synsets. Each reads only
  labeled senses, so the result does not depend on an order of iteration.
  """

  def __init__(
    self, wordnet: WordNet, labeled_ids: Int[np.ndarray, " labeled"]
  ):
    """`labeled_ids` lists each sense that has labeled occurrences, once."""
    labeled_count = len(labeled_ids)
    synset_count, columns = len(wordnet.lexfile_ids), np.arange(labeled_count)
    sense_means = create_mean_matrix(
      labeled_ids, columns, (len(wordnet), labeled_count)
    )
    synset_means = create_mean_matrix(
      wordnet.synset_ids[labeled_ids], columns, (synset_count, labeled_count)
    )
    has_vector = _compute_nonempty_mask(synset_means)
    hypernyms = wordnet.hypernyms
    mask = has_vector[hypernyms.values]
    hypernym_means = create_mean_matrix(
      hypernyms.segment_ids[mask],
      hypernyms.values[mask],
      (synset_count, synset_count),
    )
    lexfile_ids = wordnet.lexfile_ids.astype(np.int64)
    lexfile_means = create_mean_matrix(
      lexfile_ids[has_vector],
      np.flatnonzero(has_vector),
      (lexfile_ids.max() + 1, synset_count),
    )
    # A row for each sense, synset, synset's hypernyms and file, in turn.
    self._sources = sparse.vstack(
      [
        sense_means,
        synset_means,
        hypernym_means @ synset_means,
        lexfile_means @ synset_means,
      ],
      format="csr",
    )
    synset_ids = wordnet.synset_ids.astype(np.int64)
    rows = np.stack(
      [
        np.arange(len(wordnet)),
        len(wordnet) + synset_ids,
        len(wordnet) + synset_count + synset_ids,
        len(wordnet) + 2 * synset_count + lexfile_ids[synset_ids],
      ]
    )
    is_filled = _compute_nonempty_mask(self._sources)[rows]
    # The stage that fills each sense; len(STAGES) if none does.
    self.stages = np.where(is_filled.any(0), is_filled.argmax(0), len(STAGES))
    self._source_rows = np.choose(self.stages, rows, mode="clip")

  def find_sources(self, senses: Int[np.ndarray, " n"]) -> np.ndarray:
    """Returns the indices in `labeled_ids` that are read before the last stage."""
    early_ids = senses[self.stages[senses] < len(STAGES) - 1]
    return np.unique(self._sources[self._source_rows[early_ids]].indices)

  def propagate_means(
    self, means: Float[np.ndarray, "labeled dim"], senses: np.ndarray
  ) -> Float[np.ndarray, "n dim"]:
    """Returns zeros for a sense that no stage fills."""
    unique_rows, inverse = np.unique(
      self._source_rows[senses], return_inverse=True
    )
    return (self._sources[unique_rows] @ means)[inverse]


def find_gold_senses(
  wordnet: WordNet, labeled: Sequence[LabeledOccurrence]
) -> ragged.Ragged:
  @functools.cache
  def find_sense(key: str) -> int:
    if (sense_id := wordnet.find_sense(key)) is None:
      raise RefitError(
        f"The label {key!r} is not a sense key of {wordnet.name}. Use text that"
        " is labeled with that wordnet's keys."
      )
    return sense_id

  return ragged.Ragged.from_lists(
    [map(find_sense, item.senses) for item in labeled]
  )


def compute_sense_means(
  senses: ragged.Ragged, vectors: Float[np.ndarray, "occurrences dim"]
) -> tuple[Int[np.ndarray, " labeled"], Float[np.ndarray, "labeled dim"]]:
  """Returns the labeled senses and their means. A row counts for all its senses."""
  labeled_ids, groups = np.unique(senses.values, return_inverse=True)
  matrix = create_mean_matrix(
    groups, senses.segment_ids, (len(labeled_ids), len(senses))
  )
  means = np.empty((len(labeled_ids), vectors.shape[1]), np.float32)
  # Blocks of columns bound the size of the float32 copy.
  for start in range(0, vectors.shape[1], 128):
    columns = np.s_[:, start : start + 128]
    means[columns] = matrix @ vectors[columns].astype(np.float32)
  return labeled_ids, means
