"""A sense model whose senses are a lexicon's, in a transformer's space."""

from collections.abc import Callable, Mapping, Sequence
import dataclasses
import functools
from typing import Any

from jaxtyping import Float, Int
import numpy as np

from refit_jax.contextual import head as heads
from refit_jax.contextual import matcher as matchers
from refit_jax.contextual import reader as readers
from refit_jax.contextual import reader_features
from refit_jax.contextual import reading
from refit_jax.contextual import residual_encoding
from refit_jax.contextual import scoring
from refit_jax.contextual import usage
from refit_jax.encoders import records
from refit_jax.lexicon import linked
from refit_jax.lexicon import princeton
from refit_jax.lexicon import user
from refit_jax.lexicon import user_entries
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates import headwords
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates import multilingual
from refit_jax.lexicon.protocol import Lexicon
from refit_jax.runtime import devices
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.options import Options
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model import sense_table
from refit_jax.sense_model.index_encodings import IndexEncoding
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.inventory import TrainingSources
from refit_jax.sense_model.inventory import TrainingText
from refit_jax.sense_model.usage import UsageSpace
from refit_jax.storage import serialization
from refit_jax.storage.quantization import QuantizedTable
from refit_jax.text import segmentation
from refit_jax.text import spans
from refit_jax.text.occurrence import OccurrenceBatch

MODEL_TYPE = "contextual"
# The names of the blocks of a sense vector.
STATIC, GLOSS, TAGGED, REFITTED = "static", "gloss", "annotations", "refitted"
# For senses that come with no labeled text to calibrate on.
DEFAULT_TEMPERATURE = 0.02
# English encoders have at most about 50,000 tokens, and multilingual BERT 105,000.
_MIN_MULTILINGUAL_VOCABULARY_SIZE = 100_000
# An added sense is one occurrence of its word, and so is close to all the others.
# A learned prior offsets that with this scale, and this power of its count.
_ADDED_SCALE, _ADDED_POWER = 0.08, 0.6
# The log ratio of a match is linear in the best cosine. This is for a model with no
# matcher, so it is a cautious guess: cosines differ between encoders.
_DEFAULT_MATCH_WEIGHTS = (5.0, -2.0)

type Embed = Callable[[Sequence[spans.Span]], np.ndarray]


def _quantize_rows(vectors: Float[np.ndarray, "n dim"]) -> QuantizedTable:
  """Returns a table of 4 bits per value, whose rows keep their lengths."""
  values, scales = QuantizedTable.from_floats(vectors).quantize(4)
  levels = QuantizedTable(values, np.ones_like(scales)).take(np.s_[:])
  lengths, level_lengths = (
    np.linalg.norm(x, axis=1) for x in (vectors, levels)
  )
  return QuantizedTable(values, lengths / np.maximum(level_lengths, 1))


@dataclasses.dataclass(frozen=True, eq=False)
class SenseVectors:
  """Has a row for each of the lexicon's `sense_ids`, then each of `other_keys`."""

  vectors: Float[np.ndarray, "senses dim"]  # each block has unit length
  blocks: dict[str, int]  # widths, in order
  sense_ids: Int[np.ndarray, " _"]  # ascending
  other_keys: list[str] = dataclasses.field(default_factory=list)
  # If set, `vectors` has the values of a `QuantizedTable`.
  scales: Float[np.ndarray, " senses"] | None = None

  @property
  def widths(self) -> tuple[int, ...]:
    return tuple(self.blocks.values())

  def find_rows(self, sense_ids: np.ndarray) -> Int[np.ndarray, " n"]:
    """Returns -1 for a sense that has no vector."""
    if not len(stored := self.sense_ids):
      return np.full(len(sense_ids), -1)
    rows = stored.searchsorted(sense_ids.astype(stored.dtype))
    return np.where(stored.take(rows, mode="clip") == sense_ids, rows, -1)

  def take_rows(self, rows: np.ndarray) -> Float[np.ndarray, "n dim"]:
    if self.scales is None:
      return self.vectors[rows].astype(np.float32)
    return QuantizedTable(self.vectors, self.scales).take(rows)

  def quantize(self) -> SenseVectors:
    values, scales = _quantize_rows(
      self.take_rows(np.arange(len(self.vectors)))
    )
    return dataclasses.replace(self, vectors=values, scales=scales)

  def replace_rows(self, rows: np.ndarray, vectors: np.ndarray) -> SenseVectors:
    """Returns a copy, in the same precision."""
    values, scales = self.vectors.copy(), self.scales
    if scales is None:
      values[rows] = vectors
    else:
      scales = scales.copy()
      values[rows], scales[rows] = _quantize_rows(vectors)
    return dataclasses.replace(self, vectors=values, scales=scales)

  def get_vectors(self, sense_ids: np.ndarray) -> Float[np.ndarray, "n dim"]:
    rows = self.find_rows(sense_ids)
    return self.take_rows(rows) * (rows >= 0)[:, None]


class _ModelInventory(Inventory):
  """The model's own vectors and prior."""

  sense_model: ContextualModel

  @property
  def uses_prior(self) -> bool:
    return self.sense_model.options.prior

  def list_training_text(self) -> TrainingSources:
    model, is_wordnet = (
      self.sense_model,
      isinstance(self.lexicon, wordnets.WordNet),
    )
    has_examples = model.training.get("config", {}).get("wordnet_examples")
    has_examples = has_examples and model.language.is_english is not False
    is_used = {
      TrainingText.ENTRIES: not is_wordnet,
      TrainingText.WORDNET: is_wordnet and has_examples,
      TrainingText.SEMCOR: is_wordnet,
      TrainingText.LABELED: len(model.training_digests),
    }
    return [(text, self.generator) for text in TrainingText if is_used[text]]

  def get_vectors(self, sense_ids: np.ndarray) -> Float[np.ndarray, "n dim"]:
    return self.sense_model.table.get_vectors(sense_ids)

  def get_weights(self, sense_ids: np.ndarray) -> Float[np.ndarray, " n"]:
    if (weights := self.sense_model.sense_weights) is None:
      return super().get_weights(sense_ids)
    return weights[sense_ids].astype(float)

  def convert_counts(self, counts: np.ndarray) -> Float[np.ndarray, " n"]:
    if "blend" not in self.sense_model.training:
      return super().convert_counts(counts)
    return _ADDED_SCALE * (counts + 1) ** _ADDED_POWER

  def find_source_candidates(
    self, batch: OccurrenceBatch, sense_ids: np.ndarray
  ) -> protocol.Candidates:
    return self.sense_model.find_candidates(batch)


@dataclasses.dataclass(frozen=True, eq=False)
class ContextualModel(protocol.SenseModel):
  table: SenseVectors
  generator: generation.CandidateGenerator
  encoder: records.Record
  embed: Embed
  training: dict[str, Any] = dataclasses.field(default_factory=dict)
  cosine_temperature: float = DEFAULT_TEMPERATURE
  options: Options = Options(prior=False)
  head: heads.Head | None = None  # LMMS has none
  # The learned prior weight of each of the lexicon's senses, if there is one.
  sense_weights: Float[np.ndarray, " senses"] | None = None
  training_digests: np.ndarray = dataclasses.field(
    default_factory=protocol.SenseModel.training_digests.copy
  )
  # Finds the targets of raw text. Without one, the rules and the tagger do.
  reader: readers.Reader | None = None
  matcher: matchers.State | None = None  # requires `head`

  def __post_init__(self) -> None:
    if self.options.refit != "posterior":
      raise RefitError(
        f"--refit={self.options.refit} needs a skip-gram model's likelihood,"
        " and this model is contextual."
      )

  @functools.cached_property
  def senses(self) -> sense_table.SenseTable:
    table = self.table
    return sense_table.SenseTable(
      len(table.vectors), table.take_rows, self._get_sense_name
    )

  @property
  def is_multilingual(self) -> bool:
    size = self.encoder.get("vocabulary_size", 0)
    return size >= _MIN_MULTILINGUAL_VOCABULARY_SIZE

  @functools.cached_property
  def language(self) -> protocol.Language:
    if not self.is_multilingual:
      return protocol.Language()
    is_foreign = isinstance(self.generator, multilingual.MultilingualCandidates)
    tokenizer = segmentation.SegmentingTokenizer()
    return protocol.Language(tokenizer, False if is_foreign else None)

  @property
  def scorer(self) -> protocol.Scorer:
    function = scoring.bind_widths(self.table.widths)
    return protocol.Scorer(function, np.float32(self.cosine_temperature))

  @functools.cached_property
  def inventory(self) -> Inventory:
    generator = self.generator
    if self.reader and isinstance(generator, english.EnglishCandidates):
      generator = reading.ReaderCandidates(
        generator.lexicon, self.reader, self.encoding
      )
    return _ModelInventory(self, generator)

  @property
  def encoding(self) -> reader_features.Encoding:
    return reader_features.Encoding(
      self.embed, self._apply_head, self.table.get_vectors
    )

  @functools.cached_property
  def entry_matcher(self) -> matchers.Matcher | None:
    if self.matcher is None:
      return None
    return matchers.Matcher(*self.matcher, self, self._apply_head)

  @functools.cached_property
  def usage_space(self) -> UsageSpace:
    encoder = matchers.TopicEncoder.from_record(self.encoder)
    apply_head = self._apply_head if self.head else None
    return usage.create_space(
      self, encoder, apply_head, self.cosine_temperature
    )

  @functools.cached_property
  def index_encoding(self) -> IndexEncoding:
    if not self.head:
      return super().index_encoding
    vectors, scales = self.table.vectors, self.table.scales
    scales = np.ones(len(vectors), np.float32) if scales is None else scales
    senses = QuantizedTable(vectors, scales)
    return residual_encoding.ResidualEncoding(self, senses)

  @functools.cached_property
  def _device_head(self) -> heads.Head:
    return devices.replicate_tree(self.head)

  def _get_sense_name(self, row: int) -> sense_table.SenseName:
    sense_ids, lexicon = self.table.sense_ids, self.generator.lexicon
    if row >= len(sense_ids):
      key = self.table.other_keys[row - len(sense_ids)]
      return sense_table.SenseName(key.partition("%")[0].replace("_", " "), key)
    word = lexicon.get_forms(sense_ids[row])[0]
    return sense_table.SenseName(word, lexicon.get_key(sense_ids[row]))

  def _look_up_static(self, batch: OccurrenceBatch) -> np.ndarray:
    """Returns the static vector of each word's spelling, or of a base form."""
    get_sense_ids = self.generator.lexicon.get_sense_ids
    vectors = np.zeros((len(batch), self.table.blocks[STATIC]))
    for vector, target in zip(vectors, batch, strict=True):
      form = morphology.normalize_lemma(target.word)
      sense_ids = [
        sense_id
        for pos in wordnets.POS
        for base in morphology.list_base_forms(form, pos)
        for sense_id in get_sense_ids(base)[:1]
      ]
      rows = self.table.get_vectors(np.array(sense_ids, int))[:, : len(vector)]
      vector[:] = next(iter(rows[batch_ops.compute_nonzero_mask(rows)]), 0)
    return vectors

  def _apply_head(self, vectors: np.ndarray) -> Float[np.ndarray, "n dim"]:
    shared = (self._device_head,)
    return ragged.map_rows(heads.apply_head, vectors, shared=shared)

  def _encode_with_head(
    self, batch: OccurrenceBatch
  ) -> Float[np.ndarray, "n dim"]:
    """A target that the reader found is already encoded."""
    contexts = [
      x.context if isinstance(x, generation.Detection) else None for x in batch
    ]
    pending = [
      spans.get_passage_span(x)
      for x, context in zip(batch, contexts, strict=True)
      if context is None
    ]
    if len(pending) == len(batch):
      return self._apply_head(self.embed(pending))
    encoded = iter(self._apply_head(self.embed(pending)) if pending else ())
    return np.array([next(encoded) if x is None else x for x in contexts])

  def encode(self, batch: OccurrenceBatch) -> protocol.Contexts:
    """Applies the head; or, in LMMS, repeats the vector for each block."""
    if self.head:
      return protocol.Contexts(self._encode_with_head(batch))
    vectors = self.embed(list(map(spans.get_sentence_span, batch)))
    blocks = [
      self._look_up_static(batch) if name == STATIC else vectors
      for name in self.table.blocks
    ]
    features = scoring.normalize_blocks(np.hstack(blocks), self.table.widths)
    return protocol.Contexts(features)

  def find_candidates(self, batch: OccurrenceBatch) -> protocol.Candidates:
    if self.is_multilingual:
      batch = multilingual.mask_foreign(self.generator, batch)
    candidates = generation.generate_candidates(self.generator, batch)
    rows = self.table.find_rows(candidates.sense_ids.values)
    keep_mask = rows >= 0
    lengths = candidates.sense_ids.with_values(keep_mask).sum_rows()
    ids = ragged.Ragged.from_lengths(rows[keep_mask], lengths.astype(np.int64))
    prior = self.inventory.compute_prior(candidates)
    prior = (prior * candidates.pos_probabilities)[keep_mask]
    prior /= ids.with_values(prior).sum_rows()[ids.segment_ids]
    return protocol.Candidates(ids, self.table.take_rows(ids.values), prior)

  def compute_posterior(
    self,
    scores: np.ndarray,
    prior: np.ndarray,
    candidates: generation.CandidateBatch,
    temperature: float,
  ) -> Float[np.ndarray, " candidates"]:
    """Normalizes over all parts of speech, so scores can overrule the tagger.

    They do not overrule a reader, which has already used them.
    """
    posterior = np.zeros(len(scores), np.float32)
    if np.any(candidates.is_posterior):
      posterior = super().compute_posterior(
        scores, prior, candidates, temperature
      )
    if np.all(candidates.is_posterior):
      return posterior
    prior = candidates.normalize_groups(prior) * candidates.pos_probabilities
    rows = candidates.sense_ids.with_values(scores)
    joint = batch_ops.apply_bayes_rule(rows, prior, temperature).values
    return np.where(candidates.is_posterior, posterior, joint)

  def compute_match_log_ratios(
    self,
    batch: OccurrenceBatch,
    contexts: protocol.Contexts,
    best_scores: np.ndarray,
  ) -> Float[np.ndarray, " rows"]:
    matcher = self.matcher
    slope, bias = matcher.params.lexicon if matcher else _DEFAULT_MATCH_WEIGHTS
    return slope * self.cosine_temperature * best_scores + bias

  def refit(
    self, contexts: protocol.Contexts, candidates: protocol.Candidates
  ) -> Float[np.ndarray, "rows dim"]:
    """Adds the expected sense to the context, so an unlisted word has a vector."""
    vectors = np.asarray(contexts.features)
    if weight := self.options.sense_weight:
      vectors = weight * super().refit(contexts, candidates) + vectors
    return scoring.normalize_blocks(vectors, self.table.widths)

  def serialize(self) -> serialization.Artifact:
    encoder_fields, encoder_arrays = records.split_record(self.encoder)
    lexicon, wordnet = self.generator.lexicon, princeton.load_wordnet()
    if isinstance(lexicon, wordnets.WordNet):
      wordnet = lexicon
    manifest: dict[str, Any] = {
      "family": MODEL_TYPE,
      "encoder": encoder_fields,
      "wordnet": wordnet.version,
      "blocks": list(self.table.blocks.items()),
      "cosine_temperature": self.cosine_temperature,
      "options": dataclasses.asdict(self.options),
      "training": self.training,
    }
    arrays = {
      "sense_vectors": self.table.vectors,
      "wordnet_senses": self.table.sense_ids,
      "other_keys": serialization.pack_strings(self.table.other_keys),
      **(heads.serialize_head(self.head) if self.head else {}),
      **(readers.serialize_reader(self.reader) if self.reader else {}),
      **encoder_arrays,
    }
    if isinstance(lexicon, user.UserLexicon):
      entries = list(map(user_entries.serialize_entry, lexicon.entries))
      arrays["inventory"] = serialization.pack_strings(entries)
    if self.matcher:
      arrays |= matchers.serialize_params(self.matcher.params)
    if self.sense_weights is not None:
      arrays["sense_weights"] = self.sense_weights[self.table.sense_ids]
    if len(self.training_digests):
      arrays["training_digests"] = self.training_digests
    if self.table.scales is not None:
      arrays["sense_scales"] = self.table.scales
    # A program that reads version 1 would ignore these, and give wrong results.
    is_quantized = self.table.scales is not None
    if is_quantized or "difference" in self.encoder or self.reader:
      manifest["format_version"] = 2
    return serialization.Artifact(manifest, arrays)


def expand_weights(
  lexicon: Lexicon, sense_ids: np.ndarray, weights: np.ndarray
) -> Float[np.ndarray, " senses"]:
  """Gives every other sense its count plus one, which chooses its back-off."""
  counts = np.nan_to_num(lexicon.get_counts(np.arange(len(lexicon))))
  expanded = (counts + 1).astype(np.float32)
  expanded[sense_ids] = weights
  return expanded


def create_generator(
  entries: Sequence[user_entries.Entry],
) -> headwords.HeadwordCandidates:
  empty = headwords.HeadwordCandidates(*protocol.Language())
  return empty.add_entries(entries)[0]


def _check_table(table: SenseVectors, sense_count: int) -> None:
  expected = (len(table.sense_ids) + len(table.other_keys), sum(table.widths))
  if (actual := QuantizedTable(table.vectors, None).shape) != expected:
    raise ValueError(f"sense_vectors has shape {actual}; expected {expected}")
  if table.scales is not None and table.scales.shape != expected[:1]:
    raise ValueError(
      f"sense_scales has shape {table.scales.shape}; expected {expected[:1]}"
    )
  if (np.diff(table.sense_ids, prepend=-1, append=sense_count) < 1).any():
    raise ValueError(
      f"wordnet_senses must increase, and be below {sense_count}"
    )


def _open_generator(
  wordnet: wordnets.WordNet, arrays: Mapping[str, np.ndarray]
) -> generation.CandidateGenerator:
  if "inventory" not in arrays:
    return multilingual.create_generator(wordnet)
  stored = serialization.unpack_strings(arrays["inventory"])
  return create_generator(list(map(user_entries.deserialize_entry, stored)))


def deserialize_model(artifact: serialization.Artifact) -> ContextualModel:
  manifest, arrays = artifact
  wordnet = linked.deserialize_wordnet(manifest["wordnet"], arrays)
  generator = _open_generator(wordnet, arrays)
  table = SenseVectors(
    arrays["sense_vectors"],
    dict(manifest["blocks"]),
    arrays["wordnet_senses"],
    serialization.unpack_strings(arrays["other_keys"]),
    arrays.get("sense_scales"),
  )
  _check_table(table, len(generator.lexicon))
  weights = arrays.get("sense_weights")
  record = records.join_record(manifest["encoder"], arrays)
  return ContextualModel(
    table,
    generator,
    record,
    records.LazyEncoder(record).encode,
    manifest["training"],
    float(manifest["cosine_temperature"]),
    Options(**manifest["options"]),
    heads.deserialize_head(arrays),
    None
    if weights is None
    else expand_weights(generator.lexicon, table.sense_ids, weights),
    arrays.get("training_digests", protocol.SenseModel.training_digests),
    readers.deserialize_reader(arrays),
    matchers.deserialize_state(arrays, record),
  )
