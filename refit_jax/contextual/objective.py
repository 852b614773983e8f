"""The loss that puts occurrences and definitions in one space.

An occurrence's vector and a synset's features each pass through a linear map. The
loss is the negative log of the gold senses' total probability: among the lemma's
senses, given their counts; and, with a weight, among all the batch's synsets,
which aligns different lemmas.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
import numpy as np

from refit_jax.contextual import head as heads
from refit_jax.core import similarity
from refit_jax.core.likelihood import EXACT
from refit_jax.runtime import ragged

_DROPOUT = 0.15
_COUNT_WEIGHT = 0.7
# The occurrences of a sense that has more than this are weighted down.
_FREQUENCY_THRESHOLD = 30
MASKED_LOGIT = -1e4


class Synsets(NamedTuple):
  features: Any  # [synsets, features]
  files: Any  # [synsets]: their lexicographer files

  def take(self, rows: Any) -> Synsets:
    return Synsets(self.features[rows], self.files[rows])


class Params(NamedTuple):
  head_matrix: Float[Array, "width dim"]
  synsets: Float[Array, "features dim"]
  files: Float[Array, "files dim"]
  log_scale: Float[Array, ""]


class Targets(NamedTuple):
  """A batch's labels. Candidate 0 is always gold."""

  synset_rows: Any  # [columns]: the synsets that the batch scores
  columns: Any  # [occurrences, candidates]
  log_prior: Any  # [occurrences, candidates]; MASKED_LOGIT for padding
  is_gold: Any  # [occurrences, candidates]


class Losses(NamedTuple):
  total: Float[Array, " occurrences"]  # which training minimizes
  among_candidates: Float[Array, " occurrences"]
  is_correct: Bool[Array, " occurrences"]


@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
  """An occurrence's candidates are the group of its first gold sense."""

  gold: ragged.Ragged  # each occurrence's sense ids
  # -1 for a sentence with no document, whose senses get a uniform prior.
  document_ids: Int[np.ndarray, " occurrences"]
  is_counted: Bool[np.ndarray, " occurrences"]  # in `counts`
  groups: ragged.Ragged  # of consecutive sense ids
  counts: Int[np.ndarray, " senses"]
  synset_rows: Int[np.ndarray, " senses"]  # of `Synsets`
  synset_count: int

  @functools.cached_property
  def _first_gold_ids(self) -> Int[np.ndarray, " occurrences"]:
    return self.gold.values[self.gold.offsets[:-1]]

  @functools.cached_property
  def _group_sizes(self) -> Int[np.ndarray, " occurrences"]:
    return self.groups.lengths[self.groups.segment_ids[self._first_gold_ids]]

  @functools.cached_property
  def weights(self) -> Float[np.ndarray, " occurrences"]:
    """At most 1; lower for a frequent sense, and for a monosemous word."""
    counts = np.bincount(self._first_gold_ids)[self._first_gold_ids]
    weights = np.minimum(np.sqrt(_FREQUENCY_THRESHOLD / counts), 1)
    return weights / (1 + (self._group_sizes == 1))

  def _compute_pair_keys(
    self, rows: np.ndarray, sense_ids: np.ndarray
  ) -> np.ndarray:
    document_ids = self.document_ids[rows].astype(np.int64)
    return document_ids * len(self.counts) + sense_ids

  @functools.cached_property
  def _counted_pair_keys(self) -> np.ndarray:
    """A (document, sense) key for each counted label, in ascending order."""
    rows = self.gold.segment_ids
    keys = self._compute_pair_keys(rows, self.gold.values)
    return np.sort(keys[self.is_counted[rows]])

  def _compute_log_prior(
    self, rows: np.ndarray, sense_ids: np.ndarray
  ) -> Float[np.ndarray, "rows candidates"]:
    """Leaves each row's own document out of the counts of all its candidates."""
    keys = self._compute_pair_keys(rows[:, None], sense_ids)
    search = self._counted_pair_keys.searchsorted
    counts = self.counts[sense_ids] - (search(keys, "right") - search(keys))
    log_counts = np.log1p(np.maximum(counts, 0).astype(np.float32))
    return _COUNT_WEIGHT * log_counts * (self.document_ids[rows, None] >= 0)

  def _sample_candidates(
    self, rows: np.ndarray, candidate_count: int, rng: np.random.Generator
  ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns sense ids with the gold ones first, their mask, and `is_gold`."""
    gold, sizes = self.gold.take(rows), self._group_sizes[rows, None]
    gold_ids = self._first_gold_ids[rows, None]
    starts = self.groups.offsets[self.groups.segment_ids[gold_ids]]
    indices = np.arange(max(self._group_sizes.max(), candidate_count))
    sort_keys = rng.random((len(rows), len(indices))) + (indices >= sizes)
    gold_indices = gold.values - starts[gold.segment_ids, 0]
    in_group = (gold_indices >= 0) & (gold_indices < sizes[gold.segment_ids, 0])
    sort_keys[gold.segment_ids[in_group], gold_indices[in_group]] -= 1
    sampled = np.argsort(sort_keys, 1)[:, :candidate_count]
    mask = sampled < sizes
    is_gold = np.take_along_axis(sort_keys, sampled, 1) < 0
    return np.where(mask, starts + sampled, gold_ids), mask, is_gold

  def create_targets(
    self,
    rows: Int[np.ndarray, " occurrences"],
    candidate_count: int,
    max_columns: int,
    rng: np.random.Generator,
  ) -> Targets:
    """Random synsets fill the columns. `max_columns` is at least `len(rows)`."""
    sense_ids, mask, is_gold = self._sample_candidates(
      rows, candidate_count, rng
    )
    # In column order, so that truncation to `column_count` keeps a gold synset.
    listed_rows = self.synset_rows[sense_ids].T.ravel()
    first_indices = np.unique(listed_rows, return_index=True)[1]
    unique_rows = listed_rows[np.sort(first_indices)]
    column_count = min(max_columns, self.synset_count)
    negative_rows = rng.choice(self.synset_count, column_count, replace=False)
    synset_rows = np.concatenate(
      [unique_rows, np.setdiff1d(negative_rows, unique_rows, True)]
    )[:column_count]
    column_by_row = np.full(self.synset_count, -1)
    column_by_row[synset_rows] = np.arange(column_count)
    columns = column_by_row[self.synset_rows[sense_ids]]
    mask &= columns >= 0
    log_prior = self._compute_log_prior(rows, sense_ids)
    return Targets(
      synset_rows,
      np.maximum(columns, 0),
      np.where(mask, log_prior, np.float32(MASKED_LOGIT)),
      is_gold & mask,
    )


def init_matrix(rows: int, columns: int, rng: np.random.Generator) -> Array:
  values = rng.normal(0, 0.3 / rows**0.5, (rows, columns))
  return jnp.asarray(values, jnp.float32)


def sum_gold(log_values: Array, is_gold: Array) -> Array:
  """Returns the log of the sum of each row's gold values."""
  return jax.nn.logsumexp(jnp.where(is_gold, log_values, MASKED_LOGIT), 1)


def embed_synset(
  params: Params, features: Array, lexfile_id: Array, precision: Any = EXACT
) -> Array:
  mapped = jnp.matmul(features, params.synsets, precision=precision)
  return similarity.normalize_vectors(mapped + params.files[lexfile_id])


def compute_losses(
  params: Params,
  scaler: heads.Scaler,
  vectors: Float[Array, "occurrences width"],
  synsets: Synsets,
  targets: Targets,
  other_words_weight: float,
  dropout_key: Array | None = None,
) -> Losses:
  """`synsets` has a row for each of `targets.synset_rows`."""
  units, features = scaler(vectors), synsets.features.astype(jnp.float32)
  if dropout_key is not None:
    keys, keep_rate = jax.random.split(dropout_key), 1 - _DROPOUT
    units *= jax.random.bernoulli(keys[0], keep_rate, units.shape) / keep_rate
    keep_mask = jax.random.bernoulli(keys[1], keep_rate, features.shape[1:])
    features *= keep_mask / keep_rate
  scale = jnp.exp(params.log_scale)
  queries = similarity.normalize_vectors(units @ params.head_matrix) * scale
  logits = queries @ embed_synset(params, features, synsets.files, None).T
  candidate_logits = jnp.take_along_axis(logits, targets.columns, 1)
  log_posterior = jax.nn.log_softmax(candidate_logits + targets.log_prior)
  predictions = log_posterior.argmax(1, keepdims=True)
  among_candidates = -sum_gold(log_posterior, targets.is_gold)
  among_columns = jax.nn.logsumexp(logits, 1) - sum_gold(
    candidate_logits, targets.is_gold
  )
  return Losses(
    among_candidates + other_words_weight * among_columns,
    among_candidates,
    jnp.take_along_axis(targets.is_gold, predictions, 1)[:, 0],
  )


class Objective(NamedTuple):
  """The loss for `encoder_training`, with all the synsets on the device."""

  scaler: heads.Scaler
  synsets: Synsets
  other_words_weight: float

  def compute_losses(
    self,
    head: Params,
    vectors: Array,
    targets: Targets,
    dropout_key: Array | None,
  ) -> Losses:
    synsets, weight = (
      self.synsets.take(targets.synset_rows),
      self.other_words_weight,
    )
    return compute_losses(
      head, self.scaler, vectors, synsets, targets, weight, dropout_key
    )
