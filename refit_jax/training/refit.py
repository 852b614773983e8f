"""`--method=refit`: a linear head and a sense table, on a frozen encoder.

1. Encode the labeled occurrences and the definitions.
2. Train the head without the held-out documents. On those, fit the blend and the
   classifier of `same`.
3. Train the head again on all documents, and blend each sense's vector.
"""

from collections.abc import Callable, Sequence
import dataclasses
import functools
import itertools
from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.contextual import blend as blends
from refit_jax.contextual import gloss_features
from refit_jax.contextual import head as heads
from refit_jax.contextual import head_training
from refit_jax.contextual import model as contextual
from refit_jax.contextual import objective
from refit_jax.contextual import propagation
from refit_jax.contextual.config import BuildConfig
from refit_jax.encoders import cache
from refit_jax.encoders import checkpoints
from refit_jax.encoders.encoder import Encoder
from refit_jax.evaluation import statistics
from refit_jax.lexicon import semcor
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import progress
from refit_jax.runtime import ragged
from refit_jax.runtime.options import Options
from refit_jax.sense_model import batch_ops
from refit_jax.tasks import leakage
from refit_jax.text import spans
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.training import pairs
from refit_jax.training import training_data

# With `max_uses`, every nth document is still read in full, for other words.
_FULL_DOCUMENT_STRIDE = 16
_MIN_HELD_OUT_COUNT = 100
_EXAMPLE_TEMPERATURE = 1.5
_BLOCK_SIZE = 16384


def open_encoder(name: str, config: BuildConfig) -> Encoder:
  checkpoint = checkpoints.open_checkpoint(name)
  if config.store_encoder:
    checkpoint = checkpoint.copy_to_memory()
  return Encoder(
    checkpoint, (config.layers,), config.precision, config.max_tokens, " "
  )


def _open_gloss_encoder(encoder: Encoder, config: BuildConfig) -> Encoder:
  if not config.gloss_encoder:
    return encoder
  checkpoint = checkpoints.open_checkpoint(config.gloss_encoder)
  return Encoder(checkpoint, ((-1,),), config.precision, prefix=" ")


class EncodedOccurrences(NamedTuple):
  labeled: Sequence[LabeledOccurrence]
  spans: Sequence[spans.Span]
  vectors: Float[np.ndarray, "n width"]
  document_ids: Int[np.ndarray, " n"]  # -1 for a wordnet's example
  counted_mask: Bool[np.ndarray, " n"]  # True if the wordnet's counts have it
  held_out_mask: Bool[np.ndarray, " n"]

  def select_rows(self, mask: Bool[np.ndarray, " n"]) -> EncodedOccurrences:
    if mask.all():
      return self
    return EncodedOccurrences(
      list(itertools.compress(self.labeled, mask)),
      list(itertools.compress(self.spans, mask)),
      *(array[mask] for array in self[2:]),
    )

  @property
  def training(self) -> EncodedOccurrences:
    return self.select_rows(~self.held_out_mask)

  @property
  def held_out(self) -> EncodedOccurrences:
    return self.select_rows(self.held_out_mask)

  @property
  def can_validate(self) -> bool:
    return _MIN_HELD_OUT_COUNT <= self.held_out_mask.sum() < len(self.labeled)


def _encode_occurrences(
  embed: contextual.Embed,
  config: BuildConfig,
  wordnet: WordNet,
  documents: list[semcor.Document],
  other_documents: list[semcor.Document],
  sense_ids: np.ndarray,
) -> EncodedOccurrences:
  """Only SemCor's `documents` are held out, or in the wordnet's counts."""
  document_ids = {
    item.id: index
    for index, document in enumerate([*documents, *other_documents])
    for item in document.labeled
  }
  labeled = training_data.list_labeled(
    wordnet, documents, other_documents, bool(config.wordnet_examples)
  )
  full_ids = {*document_ids.values(), None}
  if config.max_uses:
    all_words_ids = [i for i, d in enumerate(documents) if d.all_words]
    full_ids = set(all_words_ids[::_FULL_DOCUMENT_STRIDE])
    sample = training_data.sample_occurrences(
      wordnet, labeled, sense_ids, config.max_uses
    )
    sampled = set(map(id, sample))
    labeled = [
      x
      for x in labeled
      if id(x) in sampled or document_ids.get(x.id) in full_ids
    ]
  # Scattered occurrences are cheaper to encode in their sentences alone.
  labeled_spans = [
    spans.get_passage_span(x.occurrence)
    if document_ids.get(x.id) in full_ids
    else spans.get_sentence_span(x.occurrence)
    for x in labeled
  ]
  held_out_ids = {x.id for x in semcor.list_held_out(documents)}
  row_documents = np.array([document_ids.get(x.id, -1) for x in labeled])
  return EncodedOccurrences(
    labeled,
    labeled_spans,
    embed(labeled_spans),
    row_documents,
    (row_documents >= 0) & (row_documents < len(documents)),
    np.array([x.id in held_out_ids for x in labeled]),
  )


class TrainedHead(NamedTuple):
  encoder: Encoder
  scaler: heads.Scaler
  params: objective.Params

  @property
  def head(self) -> heads.Head:
    return heads.Head(self.scaler, self.params.head_matrix)

  def project_vectors(self, vectors: np.ndarray) -> Float[np.ndarray, "n dim"]:
    return ragged.map_rows(heads.apply_head, vectors, shared=(self.head,))


class Validation(NamedTuple):
  blend: blends.Blend
  is_correct: Bool[np.ndarray, " held_out"]
  record: dict[str, Any]  # the scores, for the model's `training` record


def _summarize_accuracy(
  is_correct: np.ndarray, lemma_ids: np.ndarray
) -> dict[str, Any]:
  _, low, high = statistics.estimate_accuracy(is_correct, lemma_ids)
  return {
    "uses": len(is_correct),
    "accuracy": 100 * float(is_correct.mean()),
    "interval": [float(low), float(high)],
  }


def _format_record(record: dict[str, Any]) -> str:
  parts = {"all": record} | {k: v for k, v in record.items() if "sense" in k}
  scores = (
    f"{name.replace('_', ' ')}"
    f" {statistics.Score(part['accuracy'], *part['interval'])} of {part['uses']:,}"
    for name, part in parts.items()
  )
  return f"Held-out accuracy: {'; '.join(scores)}."


@dataclasses.dataclass(frozen=True, eq=False)
class Builder:
  """`synsets` has a row for each of the ascending `synset_ids`."""

  encoder: Encoder
  config: BuildConfig
  wordnet: WordNet  # gives the counts and ranks
  synset_ids: Int[np.ndarray, " synsets"]
  synsets: objective.Synsets
  show_progress: bool = False

  @functools.cached_property
  def _synset_rows(self) -> Int[np.ndarray, " senses"]:
    return self.synset_ids.searchsorted(self.wordnet.synset_ids)

  def exclude_held_out(self, data: EncodedOccurrences) -> Builder:
    """Returns a builder whose counts and ranks omit the held-out documents."""
    items = itertools.compress(
      data.labeled, data.held_out_mask & data.counted_mask
    )
    keys = (key for item in items for key in item.senses)
    return dataclasses.replace(self, wordnet=self.wordnet.subtract_counts(keys))

  def create_labels(self, data: EncodedOccurrences) -> objective.Labels:
    return objective.Labels(
      propagation.find_gold_senses(self.wordnet, data.labeled),
      data.document_ids,
      data.counted_mask,
      self.wordnet.by_lemma_and_pos,
      self.wordnet.counts,
      self._synset_rows,
      len(self.synset_ids),
    )

  def train_head(self, data: EncodedOccurrences) -> TrainedHead:
    with progress.time_stage("Training the head", self.show_progress):
      scaler, params = head_training.train_head(
        data.vectors,
        self.create_labels(data),
        self.synsets,
        self.config,
        self.show_progress,
      )
    return TrainedHead(self.encoder, scaler, params)

  def _collect_evidence(
    self, trained: TrainedHead, data: EncodedOccurrences
  ) -> Callable[[np.ndarray], blends.Evidence]:
    """Returns a function of sense ids. The sense means come from `data`."""
    wordnet = self.wordnet
    # Outside SemCor, a set of labels means one of them, rather than all.
    is_single = np.array([len(item.senses) == 1 for item in data.labeled])
    data = data.select_rows(is_single | data.counted_mask)
    gold = propagation.find_gold_senses(wordnet, data.labeled)
    definitions = ragged.map_rows(
      objective.embed_synset, *self.synsets, shared=(trained.params,)
    )
    labeled_ids, means = propagation.compute_sense_means(
      gold, trained.project_vectors(data.vectors)
    )
    means = batch_ops.normalize_rows(means)
    labeled_counts = np.bincount(gold.values, minlength=len(wordnet))
    labeled_counts *= self.config.tagged_means

    def get_evidence(sense_ids: np.ndarray) -> blends.Evidence:
      rows = means.take(labeled_ids.searchsorted(sense_ids), 0, mode="clip")
      columns = (labeled_counts, wordnet.counts, wordnet.ranks)
      return blends.Evidence(
        definitions[self._synset_rows[sense_ids]],
        rows * (labeled_counts[sense_ids] > 0)[:, None],
        *(column[sense_ids].astype(np.float32) for column in columns),
      )

    return get_evidence

  def calibrate_head(
    self, trained: TrainedHead, data: EncodedOccurrences
  ) -> Validation:
    """Fits the blend on the held-out documents, which `trained` has not seen.

    Each half of them is scored with a blend that was fitted on the other half.
    """
    wordnet, held_out = self.wordnet, data.held_out
    gold = propagation.find_gold_senses(wordnet, held_out.labeled)
    groups, size = wordnet.by_lemma_and_pos, len(wordnet)
    group_ids = groups.segment_ids[gold.values[gold.offsets[:-1]]]
    candidates = groups.take(group_ids)
    is_gold = np.isin(
      candidates.segment_ids * size + candidates.values,
      gold.segment_ids * size + gold.values,
    )
    unique_ids, inverse = np.unique(candidates.values, return_inverse=True)
    with progress.time_stage("Calibrating", self.show_progress):
      blend, logits = blends.fit_blend(
        trained.project_vectors(held_out.vectors),
        candidates.with_values(inverse),
        is_gold,
        self._collect_evidence(trained, data.training)(unique_ids),
        self.config.rare_weight,
        np.unique(held_out.document_ids, return_inverse=True)[1] % 2,
      )
    is_correct = is_gold[candidates.with_values(logits).argmax()]
    record = _summarize_accuracy(is_correct, group_ids)
    # The ambiguous occurrences that have no gold sense in each of these sets.
    for name, is_easy in (
      ("not_first_sense", wordnet.ranks == 1),
      ("unseen_sense", wordnet.counts > 0),
    ):
      easy_counts = gold.with_values(is_easy[gold.values]).sum_rows()
      if (mask := (easy_counts == 0) & (candidates.lengths > 1)).any():
        record[name] = _summarize_accuracy(is_correct[mask], group_ids[mask])
    progress.print_status(_format_record(record), self.show_progress)
    return Validation(blend, is_correct, record)

  def assemble_model(
    self,
    trained: TrainedHead,
    data: EncodedOccurrences,
    blend: blends.Blend,
    sense_ids: np.ndarray,
    record: dict[str, Any],
  ) -> contextual.ContextualModel:
    get_evidence = self._collect_evidence(trained, data)
    vectors = np.empty((len(sense_ids), self.config.dim), np.float16)
    weights = np.empty(len(sense_ids), np.float32)
    for start in range(0, len(sense_ids), _BLOCK_SIZE):
      rows = slice(start, start + _BLOCK_SIZE)
      evidence = get_evidence(sense_ids[rows])
      vectors[rows] = blend.blend_vectors(evidence)
      weights[rows] = np.exp(blend.compute_log_prior(evidence))
    others = itertools.compress(
      data.labeled, (data.document_ids >= 0) & ~data.counted_mask
    )
    blocks = {contextual.REFITTED: self.config.dim}
    return contextual.ContextualModel(
      contextual.SenseVectors(vectors, blocks, sense_ids.astype(np.int32)),
      english.EnglishCandidates(self.wordnet),
      trained.encoder.record,
      trained.encoder.encode,
      {
        "method": "refit",
        "config": dataclasses.asdict(self.config),
        "blend": blend.serialize(),
        "tagged_uses": len(data.labeled),
        leakage.EXCLUSION_KEY: leakage.RESERVED_NAME,
        **record,
      },
      1 / blend.scale,
      Options(example_temperature=_EXAMPLE_TEMPERATURE),
      trained.head,
      contextual.expand_weights(self.wordnet, sense_ids, weights),
      np.unique(leakage.hash_targets([item.occurrence for item in others])),
    )

  def validate_head(
    self, trained: TrainedHead, data: EncodedOccurrences
  ) -> tuple[blends.Blend, dict[str, Any]]:
    """Calibrates, and fits the classifier of `same`. Also returns their record."""
    blend, _, scores = self.calibrate_head(trained, data)
    held_out = data.held_out
    with progress.time_stage("Fitting `same`", self.show_progress):
      gold = propagation.find_gold_senses(self.wordnet, held_out.labeled)
      lemmas = map(self.wordnet.get_lemma, gold.values.tolist())
      sense_ids = self.wordnet.collect_sense_ids(lemmas)
      has_features = np.isin(
        self.wordnet.synset_ids[sense_ids], self.synset_ids
      )
      model = self.assemble_model(
        trained, data.training, blend, sense_ids[has_features], {}
      )
      rows = {
        spans.get_passage_span(item.occurrence): row
        for row, item in enumerate(held_out.labeled)
      }

      def look_up_vectors(batch: Sequence[spans.Span]) -> np.ndarray:
        return held_out.vectors[[rows[x] for x in batch]].astype(np.float32)

      model = dataclasses.replace(model, embed=look_up_vectors)
      classifier = pairs.fit_classifier(model, held_out.labeled)
    return blend, {"heldout": scores, **classifier}

  def build_model(
    self, data: EncodedOccurrences, sense_ids: Int[np.ndarray, " n"]
  ) -> contextual.ContextualModel:
    blend = blends.Blend()
    record: dict[str, Any] = {}
    if data.can_validate:
      validator = self.exclude_held_out(data)
      trained = validator.train_head(data.training)
      blend, record = validator.validate_head(trained, data)
    trained = self.train_head(data)
    return self.assemble_model(trained, data, blend, sense_ids, record)


def encode_inputs(
  encoder: Encoder,
  config: BuildConfig,
  wordnet: WordNet,
  documents: list[semcor.Document],
  sense_ids: Int[np.ndarray, " n"],
  show_progress: bool = False,
) -> tuple[Builder, EncodedOccurrences]:
  """Does all the encoding that a model of `sense_ids` needs, through the cache."""
  embed, embed_glosses = (
    functools.partial(cache.encode_cached, e, show_progress=show_progress)
    for e in (encoder, _open_gloss_encoder(encoder, config))
  )
  other_documents = training_data.load_corpora(
    wordnet, config.corpus_names, show_progress
  )
  with progress.time_stage("Encoding the labeled text", show_progress):
    data = _encode_occurrences(
      embed, config, wordnet, documents, other_documents, sense_ids
    )
  gold = propagation.find_gold_senses(wordnet, data.labeled)
  groups = wordnet.by_lemma_and_pos
  competitors = groups.take(np.unique(groups.segment_ids[gold.values])).values
  synset_ids = np.unique(
    wordnet.synset_ids[np.concat([sense_ids, competitors])]
  )
  with progress.time_stage("Encoding the definitions", show_progress):
    features = gloss_features.compute_features(
      embed_glosses, wordnet, synset_ids, config.graph
    )
  lexfile_ids = wordnet.lexfile_ids[synset_ids].astype(np.int32)
  synsets = objective.Synsets(features, lexfile_ids)
  builder = Builder(
    encoder, config, wordnet, synset_ids, synsets, show_progress
  )
  return builder, data


def build_model(
  encoder: Encoder,
  config: BuildConfig,
  wordnet: WordNet,
  documents: list[semcor.Document],
  sense_ids: Int[np.ndarray, " n"],
  show_progress: bool = False,
) -> contextual.ContextualModel:
  """Encoder outputs are cached, so an interrupted build resumes."""
  builder, data = encode_inputs(
    encoder, config, wordnet, documents, sense_ids, show_progress
  )
  return builder.build_model(data, sense_ids)
