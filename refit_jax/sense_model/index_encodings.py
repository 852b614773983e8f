"""How an index stores occurrences. Every encoding is searched exactly.

Occurrences are grouped by word, so that a search can skip whole words.
"""

import abc
from collections.abc import Mapping
import functools
from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.core import similarity
from refit_jax.runtime import ragged
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.text.occurrence import OccurrenceBatch

_BLOCK_SIZE = 16384
# A lower weight lets an occurrence's own word hide that word's synonyms.
_SENSE_WEIGHT = 4.0

type Arrays = Mapping[str, np.ndarray]


class EncodedSegment(NamedTuple):
  arrays: Arrays  # from `IndexEncoding.pack_arrays`
  occurrences: ragged.Ragged  # a row for each word


class IndexEncoding(abc.ABC):
  """Compares vectors in the space of the model's neighbors."""

  format_version = 1  # of an index that uses it
  segment_characters: int  # bounds the work that an interruption loses
  merge_factor = 1  # the size of a merged segment, in `segment_characters`
  has_phrases = False  # whether the model's inventory's phrases are indexed too
  profile_sample_size: int  # occurrences that a word's profile encodes again
  needs_sentences: bool  # whether an occurrence must have its sentence's bounds

  def __init__(self, source_model: protocol.SenseModel):
    self.source_model = source_model

  @functools.cached_property
  def sense_model(self) -> protocol.SenseModel:
    """`source_model`, with the options that an index always has."""
    return self.source_model.with_options(
      guess_unknown=False, sense_weight=_SENSE_WEIGHT
    )

  def project_vectors(self, vectors: np.ndarray) -> Float[np.ndarray, "n dim"]:
    """Returns unit vectors."""
    projected = self.source_model.senses.neighborhood.project(vectors)
    return batch_ops.normalize_rows(projected).astype(np.float32)

  @abc.abstractmethod
  def encode_batch(
    self, batch: OccurrenceBatch
  ) -> tuple[ragged.Ragged, Bool[np.ndarray, " rows"]]:
    """Returns a code for each occurrence, and which occurrences have a vector."""

  @abc.abstractmethod
  def pack_arrays(
    self, words: list[str], codes: ragged.Ragged, counts: np.ndarray
  ) -> Arrays:
    """`codes` are grouped by word, and `counts` has each group's size."""

  @abc.abstractmethod
  def unpack_codes(self, segment: EncodedSegment) -> ragged.Ragged: ...

  @abc.abstractmethod
  def has_valid_layout(self, segment: EncodedSegment) -> bool: ...

  def prepare_query(self, vector: Float[np.ndarray, " dim"]) -> Any:
    """Returns the `query` of the two methods below."""
    return vector

  def compute_upper_bounds(
    self, segment: EncodedSegment, query: Any
  ) -> Float[np.ndarray, " words"]:
    """Bounds the cosines of each word's occurrences."""
    return np.full(len(segment.occurrences), np.inf, np.float32)

  @abc.abstractmethod
  def compute_cosines(
    self,
    segment: EncodedSegment,
    query: Any,
    word_ids: Int[np.ndarray, " words"],
  ) -> Float[np.ndarray, " occurrences"]: ...


def wrap_rows(vectors: np.ndarray) -> ragged.Ragged:
  return ragged.Ragged(vectors, np.arange(len(vectors) + 1))


def split_rows(array: np.ndarray) -> list[np.ndarray]:
  return np.split(array, range(_BLOCK_SIZE, len(array), _BLOCK_SIZE))


def get_sense_ids(segment: EncodedSegment) -> ragged.Ragged:
  """Returns a row for each word, in an encoding that stores their senses."""
  arrays = segment.arrays
  return ragged.Ragged(arrays["senses"], arrays["sense_offsets"])


class DenseEncoding(IndexEncoding):
  """Stores a float16 unit vector for each occurrence. It suits any model."""

  segment_characters = 1 << 19
  profile_sample_size = 1000
  needs_sentences = True

  def encode_batch(
    self, batch: OccurrenceBatch
  ) -> tuple[ragged.Ragged, Bool[np.ndarray, " rows"]]:
    vectors = protocol.refit_occurrences(self.sense_model, batch)
    codes = wrap_rows(self.project_vectors(vectors).astype(np.float16))
    return codes, batch_ops.compute_nonzero_mask(vectors)

  def pack_arrays(
    self, words: list[str], codes: ragged.Ragged, counts: np.ndarray
  ) -> Arrays:
    return {"vectors": codes.values}

  def unpack_codes(self, segment: EncodedSegment) -> ragged.Ragged:
    return wrap_rows(segment.arrays["vectors"])

  def has_valid_layout(self, segment: EncodedSegment) -> bool:
    shape = (segment.occurrences.offsets[-1], self.source_model.senses.dim)
    return segment.arrays["vectors"].shape == shape

  def compute_cosines(
    self, segment: EncodedSegment, query: np.ndarray, word_ids: np.ndarray
  ) -> Float[np.ndarray, " occurrences"]:
    rows = ragged.expand_ranges(segment.occurrences.offsets, word_ids).values
    vectors = segment.arrays["vectors"]
    return np.concatenate(
      [
        ragged.map_rows(
          similarity.compute_dot_product, vectors[block], shared=(query,)
        )
        for block in split_rows(rows)
      ]
    )
