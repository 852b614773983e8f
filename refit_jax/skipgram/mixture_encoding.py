"""The index encoding of a model whose refit is a mixture of its own senses."""

import functools

from jaxtyping import Bool, Float
import numpy as np

from refit_jax.runtime import ragged
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import index_encodings
from refit_jax.sense_model import protocol
from refit_jax.sense_model.index_encodings import EncodedSegment
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_ROUNDING_ERROR = 1e-5


def _get_weights(segment: EncodedSegment) -> ragged.Ragged:
  """Returns a row for each word: its [occurrences, senses] matrix, flattened."""
  sizes = (
    segment.occurrences.lengths * index_encodings.get_sense_ids(segment).lengths
  )
  return ragged.Ragged.from_lengths(segment.arrays["weights"], sizes)


class MixtureEncoding(index_encodings.IndexEncoding):
  """Stores weights on a word's unit senses, whose weighted sum is a unit vector.

  An occurrence's cosine with a query is the weighted sum of those senses'
  cosines. So it cannot exceed the highest one times the word's largest total
  weight, which is stored as "reach".
  """

  segment_characters = 1 << 25
  profile_sample_size = 100_000
  needs_sentences = False

  @functools.cached_property
  def _projected_senses(self) -> tuple[np.ndarray, np.ndarray]:
    """All the senses as unit vectors, and their norms before that scaling."""
    senses = self.source_model.senses
    vectors = senses.get_vectors(np.arange(senses.count))
    projected = senses.neighborhood.project(vectors).astype(np.float32)
    norms = batch_ops.compute_norms(projected)
    return projected / norms[:, None], norms

  def encode_batch(
    self, batch: OccurrenceBatch
  ) -> tuple[ragged.Ragged, Bool[np.ndarray, " rows"]]:
    model = self.sense_model
    candidates = model.find_candidates(batch)
    posterior = protocol.compute_own_posterior(
      model, model.encode(batch), candidates
    )
    # The projection is affine, so it preserves a mixture's weights.
    (units, norms), ids = self._projected_senses, candidates.ids.values
    weights = posterior.values * norms[ids]
    mixed = batch_ops.mix_vectors(units[ids], posterior.with_values(weights))
    weights /= batch_ops.compute_norms(mixed)[posterior.segment_ids]
    return posterior.with_values(weights), posterior.lengths > 0

  def pack_arrays(
    self, words: list[str], codes: ragged.Ragged, counts: np.ndarray
  ) -> index_encodings.Arrays:
    batch = OccurrenceBatch(Occurrence(word, 0, len(word)) for word in words)
    ids = self.sense_model.find_candidates(batch).ids
    totals = np.add.reduceat(codes.values, codes.offsets[:-1])
    return {
      "weights": codes.values,
      "senses": ids.values.astype(np.int32),
      "sense_offsets": ids.offsets,
      "reach": np.maximum.reduceat(totals, np.cumsum(counts) - counts),
    }

  def unpack_codes(self, segment: EncodedSegment) -> ragged.Ragged:
    sense_counts = index_encodings.get_sense_ids(segment).lengths
    lengths = np.repeat(sense_counts, segment.occurrences.lengths)
    return ragged.Ragged.from_lengths(segment.arrays["weights"], lengths)

  def has_valid_layout(self, segment: EncodedSegment) -> bool:
    word_count = len(segment.occurrences)
    sense_count = self.source_model.senses.count
    return (
      index_encodings.get_sense_ids(segment).has_valid_layout(
        word_count, 1, sense_count
      )
      and _get_weights(segment).has_valid_layout(word_count, 1)
      and len(segment.arrays["reach"]) == word_count
    )

  def prepare_query(self, vector: np.ndarray) -> Float[np.ndarray, " senses"]:
    return self._projected_senses[0] @ vector

  def compute_upper_bounds(
    self, segment: EncodedSegment, query: np.ndarray
  ) -> Float[np.ndarray, " words"]:
    ids = index_encodings.get_sense_ids(segment)
    highest = np.maximum.reduceat(query[ids.values], ids.offsets[:-1])
    return np.maximum(highest, 0) * segment.arrays["reach"] + _ROUNDING_ERROR

  def compute_cosines(
    self, segment: EncodedSegment, query: np.ndarray, word_ids: np.ndarray
  ) -> Float[np.ndarray, " occurrences"]:
    ids, weights, parts = (
      index_encodings.get_sense_ids(segment),
      _get_weights(segment),
      [],
    )
    for word_id in word_ids.tolist():
      cosines = query[ids[word_id]]
      parts.append(weights[word_id].reshape(-1, len(cosines)) @ cosines)
    return np.concatenate(parts)
