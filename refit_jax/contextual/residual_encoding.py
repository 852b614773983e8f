"""The index encoding of a model whose refit is near one of the word's senses."""

from typing import NamedTuple

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.runtime import ragged
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import index_encodings
from refit_jax.sense_model import protocol
from refit_jax.sense_model.index_encodings import EncodedSegment
from refit_jax.storage.quantization import QuantizedTable
from refit_jax.text.occurrence import OccurrenceBatch

_ROUNDING_ERROR = 2e-3  # of a cosine, from float16


class _Query(NamedTuple):
  vector: Float[np.ndarray, " dim"]
  cosines: Float[np.ndarray, " senses"]


def _get_residuals(
  arrays: index_encodings.Arrays | np.ndarray,
) -> QuantizedTable:
  return QuantizedTable(arrays["residuals"], arrays["residual_scales"])


def _create_records(**columns: np.ndarray) -> np.ndarray:
  fields = [(name, x.dtype, x.shape[1:]) for name, x in columns.items()]
  return np.rec.fromarrays(list(columns.values()), fields).view(np.ndarray)


class ResidualEncoding(index_encodings.IndexEncoding):
  """Stores a unit vector as a weight on its nearest candidate, plus a residual.

  The residual is short, so 4 bits per value suffice. The largest angle between a
  sense and a word's occurrences bounds their cosines with any query.
  """

  format_version = 2
  segment_characters = 1 << 19
  merge_factor = 16
  profile_sample_size = 1000
  needs_sentences = True
  has_phrases = True

  def __init__(self, source_model: protocol.SenseModel, senses: QuantizedTable):
    """`senses` has the model's own vectors, which have unit length."""
    super().__init__(source_model)
    self._senses = senses

  def encode_batch(
    self, batch: OccurrenceBatch
  ) -> tuple[ragged.Ragged, Bool[np.ndarray, " rows"]]:
    model = self.sense_model
    candidates = model.find_candidates(batch)
    vectors = self.project_vectors(model.refit(model.encode(batch), candidates))
    ids = candidates.ids
    cosines = np.vecdot(candidates.vectors, vectors[ids.segment_ids])
    # With no candidate, the index is -1, which selects the appended zeros.
    nearest = ids.with_values(cosines).argmax()
    sense_ids = np.append(ids.values, 0)[nearest].astype(np.int32)
    weights = np.append(cosines, np.float32(0))[nearest]
    senses = self._senses.take(sense_ids)
    residuals = QuantizedTable.from_floats(
      vectors - weights[:, None] * senses
    ).quantize(4)
    norms = batch_ops.compute_norms(
      weights[:, None] * senses + residuals.take(np.s_[:])
    )
    codes = _create_records(
      sense_ids=sense_ids,
      sense_weights=(weights / norms).astype(np.float16),
      residuals=residuals.values,
      residual_scales=(residuals.scales / norms).astype(np.float16),
    )
    has_vector = batch_ops.compute_nonzero_mask(vectors)
    return index_encodings.wrap_rows(codes), has_vector

  def _compute_angles(self, codes: np.ndarray) -> Float[np.ndarray, " n"]:
    """Returns an upper bound on each code's angle with its sense."""
    senses = self._senses.take(codes["sense_ids"])
    residuals = _get_residuals(codes).take(np.s_[:])
    cosines = codes["sense_weights"] + np.vecdot(senses, residuals)
    return np.arccos(np.clip(cosines - _ROUNDING_ERROR, -1, 1))

  def pack_arrays(
    self, words: list[str], codes: ragged.Ragged, counts: np.ndarray
  ) -> index_encodings.Arrays:
    records, sense_count = codes.values, self._senses.shape[0]
    word_ids = np.repeat(np.arange(len(words)), counts)
    pairs, pair_indices = np.unique(
      word_ids * sense_count + records["sense_ids"], return_inverse=True
    )
    blocks = index_encodings.split_rows(records)
    angles = np.zeros(len(pairs), np.float32)
    np.maximum.at(
      angles, pair_indices, np.concat([*map(self._compute_angles, blocks)])
    )
    return {
      **{name: records[name].copy() for name in records.dtype.names},
      "senses": (pairs % sense_count).astype(np.int32),
      "sense_offsets": pairs.searchsorted(
        np.arange(len(words) + 1) * sense_count
      ),
      "angles": angles,
    }

  def unpack_codes(self, segment: EncodedSegment) -> ragged.Ragged:
    names = ("sense_ids", "sense_weights", "residuals", "residual_scales")
    columns = {name: segment.arrays[name] for name in names}
    return index_encodings.wrap_rows(_create_records(**columns))

  def has_valid_layout(self, segment: EncodedSegment) -> bool:
    arrays, (sense_count, dim) = segment.arrays, self._senses.shape
    count = segment.occurrences.offsets[-1]
    columns = (arrays["sense_weights"], arrays["residual_scales"])
    return (
      index_encodings.get_sense_ids(segment).has_valid_layout(
        len(segment.occurrences), 1, sense_count
      )
      and segment.occurrences.with_values(arrays["sense_ids"]).has_valid_layout(
        len(segment.occurrences), 1, sense_count
      )
      and arrays["angles"].shape == arrays["senses"].shape
      and _get_residuals(arrays).shape == (count, dim)
      and all(column.shape == (count,) for column in columns)
    )

  def prepare_query(self, vector: Float[np.ndarray, " dim"]) -> _Query:
    rows = np.arange(self._senses.shape[0])
    return _Query(vector, self._senses.multiply_rows(rows, vector))

  def compute_upper_bounds(
    self, segment: EncodedSegment, query: _Query
  ) -> Float[np.ndarray, " words"]:
    """Applies the triangle inequality to angles."""
    ids = index_encodings.get_sense_ids(segment)
    cosines = np.clip(query.cosines[ids.values] + _ROUNDING_ERROR, -1, 1)
    angles = np.maximum(np.arccos(cosines) - segment.arrays["angles"], 0)
    smallest = np.minimum.reduceat(angles, ids.offsets[:-1])
    return np.cos(smallest) + _ROUNDING_ERROR

  def compute_cosines(
    self,
    segment: EncodedSegment,
    query: _Query,
    word_ids: Int[np.ndarray, " words"],
  ) -> Float[np.ndarray, " occurrences"]:
    arrays = segment.arrays
    rows = ragged.expand_ranges(segment.occurrences.offsets, word_ids).values
    cosines = query.cosines[arrays["sense_ids"][rows]]
    return arrays["sense_weights"][rows] * cosines + _get_residuals(
      arrays
    ).multiply_rows(rows, query.vector)
