"""A contextual model's `EntryMatcher`: a linear model of a few cosines.

One encoder pass gives three blocks for an occurrence or a definition: the word's
vector, its expected sense in the model's lexicon, and its passage's topic. All
the occurrences of a word resemble each other, so the first and the last block
exclude the direction that the word has in isolation.

Saved models depend on every feature here: a change needs new keys.
"""

from collections.abc import Callable, Mapping, Sequence
import dataclasses
import functools
from typing import Any, NamedTuple

from jaxtyping import Float
import numpy as np

from refit_jax.encoders import records
from refit_jax.runtime import ragged
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.matching import Descriptors
from refit_jax.sense_model.matching import Evidence
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.spans import Span
lazy from refit_jax.encoders import cache

_TOPIC_RADIUS = 300  # characters
_MIN_RESIDUAL_NORM = 0.1  # a shorter residual has an unreliable direction
_WEIGHT_COUNTS = {"entry": 28, "match": 4, "added": 3, "lexicon": 2}
_KEYS = ("topic_mean", *_WEIGHT_COUNTS)


class Params(NamedTuple):
  """Each set of weights but the first ends with a bias."""

  topic_mean: Float[np.ndarray, " topic_width"]
  entry: Float[np.ndarray, " 28"]  # of `compute_entry_features`
  match: Float[np.ndarray, " 4"]  # of `compute_match_features`
  added: Float[np.ndarray, " 3"]  # of `compute_added_features`
  lexicon: Float[np.ndarray, " 2"]  # of the best cosine with the model's senses


def serialize_params(params: Params) -> dict[str, np.ndarray]:
  return {f"matcher.{k}": v for k, v in zip(_KEYS, params, strict=True)}


class TopicEncoder(NamedTuple):
  """A model's encoder, with its top layer appended to each vector."""

  lazy_encoder: records.LazyEncoder

  @classmethod
  def from_record(cls, record: records.Record) -> TopicEncoder:
    record = record | {"layers": [*record["layers"], [-1]]}
    if "layer_weights" in record:
      record["layer_weights"] = [*record["layer_weights"], [1.0]]
    return cls(records.LazyEncoder(record))

  def encode(self, batch: Sequence[Span], use_cache: bool) -> np.ndarray:
    indices = {span: row for row, span in enumerate(dict.fromkeys(batch))}
    encoder = self.lazy_encoder.encoder
    encode = functools.partial(cache.encode_cached, encoder)
    vectors = (encode if use_cache else encoder.encode)(list(indices))
    return vectors[[indices[span] for span in batch]].astype(np.float32)


class State(NamedTuple):
  """What a model holds of its matcher. Its copies share one open encoder."""

  params: Params
  encode: Callable[[Sequence[Span], bool], np.ndarray]  # as `TopicEncoder`'s


def deserialize_state(
  arrays: Mapping[str, Any], record: records.Record
) -> State | None:
  if not any(key.startswith("matcher.") for key in arrays):
    return None
  for key, count in _WEIGHT_COUNTS.items():
    if (shape := arrays[f"matcher.{key}"].shape) != (count,):
      raise ValueError(f"matcher.{key} has shape {shape}; expected {(count,)}")
  params = Params(*(arrays[f"matcher.{key}"] for key in _KEYS))
  return State(params, TopicEncoder.from_record(record).encode)


def list_spans(target: Occurrence) -> tuple[Span, Span, Span]:
  """Returns the spans of the word, of its passage and of the word alone."""
  isolated = Span(target.word, 0, len(target.word))
  if not target.has_target:
    text = f"{target.word}: {target.text}"
    return Span(text, 0, len(text)), Span(text, 0, len(text)), isolated
  text, start, end = word = spans.get_passage_span(target)
  left, right = start - _TOPIC_RADIUS, end + _TOPIC_RADIUS
  return word, Span(text, max(left, 0), min(right, len(text))), isolated


def remove_direction(vectors: np.ndarray, units: np.ndarray) -> np.ndarray:
  """Returns unit vectors that are orthogonal to the rows of `units`."""
  vectors = vectors - np.vecdot(vectors, units)[:, None] * units
  norms = np.maximum(batch_ops.compute_norms(vectors), _MIN_RESIDUAL_NORM)
  return vectors / norms[:, None]


def compute_expected_senses(
  model: protocol.SenseModel, words: list[str], contexts: np.ndarray
) -> Float[np.ndarray, "rows dim"]:
  rows = {word: row for row, word in enumerate(dict.fromkeys(words))}
  ids, vectors, prior = model.find_candidates(
    OccurrenceBatch(Occurrence(word, 0, len(word)) for word in rows)
  )
  indices = ragged.expand_ranges(ids.offsets, list(map(rows.get, words)))
  if not len(taken := indices.values):
    return np.zeros_like(contexts)
  candidates = protocol.Candidates(indices, vectors[taken], prior[taken] ** 0.5)
  posterior = protocol.compute_own_posterior(
    model, protocol.Contexts(contexts), candidates
  )
  senses = batch_ops.mix_vectors(candidates.vectors, posterior)
  return batch_ops.normalize_rows(senses)


class _Parts(NamedTuple):
  """The columns of `Descriptors`."""

  word: np.ndarray
  sense: np.ndarray  # zeros for an acronym, and for a word with no senses
  topic: np.ndarray
  isolated_word: np.ndarray
  is_acronym: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Matcher:
  """Implements `EntryMatcher`."""

  params: Params
  encode: Callable[[Sequence[Span], bool], np.ndarray]
  model: protocol.SenseModel
  apply_head: Callable[[np.ndarray], np.ndarray]

  def _split_columns(self, descriptors: Descriptors) -> _Parts:
    topic_width = len(self.params.topic_mean)
    dim = (descriptors.shape[1] - topic_width - 1) // 3
    bounds = np.cumsum([dim, dim, topic_width, dim])
    return _Parts(*np.split(descriptors, bounds, 1))

  def describe_occurrences(
    self, batch: OccurrenceBatch, use_cache: bool = False
  ) -> Descriptors:
    vectors = self.encode([*list_spans(x) for x in batch], use_cache)
    width = vectors.shape[1] - len(self.params.topic_mean)
    topics = batch_ops.normalize_rows(vectors[:, width:])
    topics = batch_ops.normalize_rows(topics - self.params.topic_mean)
    words, isolated_words = (
      self.apply_head(vectors[n::3, :width]) for n in (0, 2)
    )
    forms = [target.word for target in batch]
    is_acronym = np.array([[f.removesuffix("s").isupper()] for f in forms])
    parts = _Parts(
      remove_direction(words, isolated_words),
      compute_expected_senses(self.model, forms, words) * ~is_acronym,
      remove_direction(topics[1::3], topics[2::3]),
      isolated_words,
      is_acronym,
    )
    return np.hstack(parts, dtype=np.float32)

  def compute_entry_features(
    self, descriptors: Descriptors, evidence: Evidence, rows: ragged.Ragged
  ) -> Float[np.ndarray, "candidates 28"]:
    """Multiplies each cosine, and 1, by each property that changes its weight."""
    queries, pairs = (
      self._split_columns(descriptors),
      (rows.segment_ids, rows.values),
    )
    columns, masks = [], []
    for source in evidence[:2]:
      word, sense, topic = (
        (query @ batch_ops.normalize_rows(entries).T)[pairs]
        for query, entries in zip(
          queries[:3], self._split_columns(source), strict=False
        )
      )
      masks.append(batch_ops.compute_nonzero_mask(source)[rows.values])
      # As a distance, it is neutral if either side has no expected sense.
      columns += [word, (sense - 1) * (sense != 0), topic, masks[-1]]
    # Fitted on the lexicon's own definitions, a definition's expected sense would
    # seem far more reliable than it is for a user's.
    del columns[1]
    properties = [
      np.ones(len(rows.values)),
      masks[0] & masks[1],
      queries.is_acronym[rows.segment_ids, 0],
      1 - 1 / np.maximum(evidence.example_counts[rows.values], 1),
    ]
    products = np.einsum("cn,pn->npc", columns, properties)
    return products.reshape(len(rows.values), -1)

  def score_entries(
    self, descriptors: Descriptors, evidence: Evidence, rows: ragged.Ragged
  ) -> Float[np.ndarray, " candidates"]:
    features = self.compute_entry_features(descriptors, evidence, rows)
    return (features @ self.params.entry).astype(np.float32)

  def compare_descriptors(
    self, descriptors: Descriptors
  ) -> Float[np.ndarray, "n n"]:
    parts = self._split_columns(descriptors)
    words, topics = map(batch_ops.normalize_rows, (parts.word, parts.topic))
    return (words @ words.T + topics @ topics.T) / 2

  def compute_match_features(
    self, descriptors: Descriptors, pooled_scores: np.ndarray
  ) -> Float[np.ndarray, "rows 3"]:
    parts = self._split_columns(descriptors)
    has_senses = batch_ops.compute_nonzero_mask(parts.sense)
    return np.column_stack([pooled_scores, has_senses, parts.is_acronym])

  def compute_match_log_ratios(
    self, descriptors: Descriptors, pooled_scores: np.ndarray
  ) -> Float[np.ndarray, " rows"]:
    features = self.compute_match_features(descriptors, pooled_scores)
    return features @ self.params.match[:-1] + self.params.match[-1]

  def compute_added_features(
    self,
    descriptors: Descriptors,
    pooled_scores: np.ndarray,
    competitors: ragged.Ragged,
  ) -> Float[np.ndarray, "rows 2"]:
    parts, rows = self._split_columns(descriptors), competitors.segment_ids
    senses = remove_direction(competitors.values, parts.isolated_word[rows])
    cosines = competitors.with_values(np.vecdot(senses, parts.word[rows]))
    return np.column_stack([pooled_scores, batch_ops.compute_maxima(cosines)])

  def compute_added_log_ratios(
    self,
    descriptors: Descriptors,
    pooled_scores: np.ndarray,
    competitors: ragged.Ragged,
  ) -> Float[np.ndarray, " rows"]:
    features = self.compute_added_features(
      descriptors, pooled_scores, competitors
    )
    return features @ self.params.added[:-1] + self.params.added[-1]
