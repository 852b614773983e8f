"""`--method=lmms`: LMMS's sense vectors (Loureiro and Jorge 2019).

1. Average each sense's labeled occurrences, and propagate the means.
2. Concatenate the static and gloss blocks.
3. Fit the temperature on held-out documents.
"""

from collections.abc import Callable, Sequence
import dataclasses
import functools
import os
import re
import sys
from typing import Any

from jaxtyping import Float, Int
import numpy as np
from scipy import optimize

from refit_jax.contextual import model as contextual
from refit_jax.contextual import propagation
from refit_jax.contextual import scoring
from refit_jax.contextual.config import BuildConfig
from refit_jax.encoders import cache
from refit_jax.encoders import checkpoints
from refit_jax.encoders import records
from refit_jax.encoders.encoder import Encoder
from refit_jax.formats import locations
from refit_jax.formats import registry
from refit_jax.formats import word2vec
from refit_jax.lexicon import semcor
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.candidates import english
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.text import occurrence
from refit_jax.text import spans
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.training import pairs
from refit_jax.training import training_data

_BLOCK_SIZE = 8192
_MIN_CALIBRATION_COUNT, _MAX_CALIBRATION_COUNT = 100, 3000
_LEMMA_WORD = re.compile(r"[^_-]+")

type StaticLookup = Callable[[list[str]], Float[np.ndarray, "lemmas dim"]]


def open_encoder(name: str, config: BuildConfig) -> Encoder:
  checkpoint = checkpoints.open_checkpoint(name)
  return Encoder(checkpoint, (config.layers,), config.precision)


def open_static_vectors(
  source: str, wordnet: wordnets.WordNet, encoding: str = "utf-8"
) -> StaticLookup:
  """`source` is "bundled", a model's directory or a word2vec file."""
  source = os.path.expanduser(source)
  if source == "bundled" or locations.is_model_name(source):
    model = registry.read_model(None if source == "bundled" else source)
    return lambda lemmas: protocol.refit_occurrences(
      model.sense_model, occurrence.create_lemma_batch(lemmas)
    )
  words = {*wordnet.lemmas, *_LEMMA_WORD.findall("_".join(wordnet.lemmas))}
  if not (vectors := word2vec.read_vectors(source, words, encoding)):
    raise RefitError(f"{source} has no word of {wordnet.name}.")
  zeros = np.zeros_like(next(iter(vectors.values())))

  def get_vector(lemma: str) -> np.ndarray:
    parts = [lemma] if lemma in vectors else _LEMMA_WORD.findall(lemma)
    return sum((vectors.get(part, zeros) for part in parts), zeros)

  return lambda lemmas: np.stack(list(map(get_vector, lemmas)))


@dataclasses.dataclass(frozen=True)
class Builder:
  """Builds models from one encoder. `embed` should cache, as spans recur."""

  wordnet: wordnets.WordNet
  config: BuildConfig
  encoder: records.Record
  embed: contextual.Embed
  get_static: StaticLookup | None = None

  def list_gloss_spans(self, sense_ids: np.ndarray) -> list[spans.Span]:
    if not self.config.glosses:
      return []
    wordnet, template = self.wordnet, self.config.gloss_template
    glosses = wordnet.load_glosses()
    try:
      texts = [
        template.format(
          lemma=wordnet.get_forms(s)[0],
          lemmas=", ".join(wordnet.get_synonyms(s)),
          definition=wordnets.extract_definition(
            glosses(wordnet.synset_ids[s])
          ),
        )
        for s in sense_ids.tolist()
      ]
    except (LookupError, ValueError, AttributeError) as error:
      raise RefitError(
        f"The gloss template {template!r} may hold {{lemma}}, {{lemmas}} and"
        " {definition}, and no other braces."
      ) from error
    return [spans.Span(text, 0, len(text)) for text in texts]

  def _compute_blocks(
    self, sense_ids: np.ndarray, propagated: np.ndarray
  ) -> dict[str, np.ndarray]:
    blocks = {}
    if self.get_static:
      lemmas = list(map(self.wordnet.get_lemma, sense_ids))
      blocks[contextual.STATIC] = self.get_static(lemmas)
    if self.config.glosses:
      blocks[contextual.GLOSS] = self.embed(self.list_gloss_spans(sense_ids))
    return blocks | {contextual.TAGGED: propagated}

  def build_model(
    self, labeled: Sequence[LabeledOccurrence], sense_ids: Int[np.ndarray, " n"]
  ) -> contextual.ContextualModel:
    """Returns an uncalibrated model of the ascending `sense_ids`."""
    labeled_ids, means = propagation.compute_sense_means(
      propagation.find_gold_senses(self.wordnet, labeled),
      self.embed([spans.get_sentence_span(x.occurrence) for x in labeled]),
    )
    propagator = propagation.Propagation(self.wordnet, labeled_ids)
    vectors, widths = np.zeros(0), {}
    for start in range(0, len(sense_ids), _BLOCK_SIZE):
      ids = sense_ids[rows := slice(start, start + _BLOCK_SIZE)]
      blocks = self._compute_blocks(ids, propagator.propagate_means(means, ids))
      if not start:
        widths = {name: block.shape[1] for name, block in blocks.items()}
        vectors = np.empty((len(sense_ids), sum(widths.values())), np.float16)
      vectors[rows] = scoring.normalize_blocks(
        np.hstack(list(blocks.values())), list(widths.values())
      )
    stages = propagation.STAGES
    counts = np.bincount(propagator.stages[sense_ids], minlength=len(stages))
    return contextual.ContextualModel(
      contextual.SenseVectors(vectors, widths, sense_ids.astype(np.int32)),
      english.EnglishCandidates(self.wordnet),
      self.encoder,
      self.embed,
      {
        "method": "lmms",
        "config": dataclasses.asdict(self.config),
        "tagged_uses": len(labeled),
        "senses_by_stage": dict(zip(stages, counts.tolist(), strict=False)),
      },
    )

  def calibrate_model(
    self,
    labeled: Sequence[LabeledOccurrence],
    sense_ids: Int[np.ndarray, " n"],
    documents: list[semcor.Document],
  ) -> tuple[float, dict[str, Any]]:
    """Fits the temperature, and the classifier of `same`, on held-out documents.

    Both use a build without those. The second result is for the training record.
    """
    held_out_ids = {item.id for item in semcor.list_held_out(documents)}
    lemmas = set(map(self.wordnet.get_lemma, sense_ids.tolist()))
    held_out = [
      item
      for item in labeled
      if item.id in held_out_ids and item.occurrence.lemma in lemmas
    ]
    if len(held_out) < _MIN_CALIBRATION_COUNT:
      return contextual.DEFAULT_TEMPERATURE, {}
    held_out = held_out[:: -(-len(held_out) // _MAX_CALIBRATION_COUNT)]
    batch = occurrence.OccurrenceBatch(item.occurrence for item in held_out)
    model = self.build_model(
      [item for item in labeled if item.id not in held_out_ids],
      self.wordnet.collect_sense_ids(map(str, batch.lemmas)),
    )
    ids = (candidates := model.find_candidates(batch)).ids
    scores = protocol.compute_scores(
      model, model.encode(batch), candidates.senses
    )
    is_gold = np.array(
      [
        model.senses.get_name(sense_id).key in held_out[row].senses
        for sense_id, row in zip(ids.values, ids.segment_ids, strict=True)
      ]
    )

    def compute_loss(log_scale: float) -> float:
      rows = ids.with_values(scores)
      posterior = batch_ops.apply_bayes_rule(rows, None, np.exp(log_scale))
      gold_mass = ids.with_values(posterior.values * is_gold).sum_rows()
      return -np.log(gold_mass + 1e-12).mean()

    solution = optimize.minimize_scalar(
      compute_loss, bounds=(-6, 3), options={"xatol": 0.01}
    )
    temperature = float(model.cosine_temperature * np.exp(solution.x))
    model = dataclasses.replace(model, cosine_temperature=temperature)
    return temperature, pairs.fit_classifier(model, held_out)


def create_builder(
  encoder: Encoder,
  config: BuildConfig,
  wordnet: wordnets.WordNet,
  show_progress: bool = False,
  encoding: str = "utf-8",
) -> Builder:
  embed = functools.partial(
    cache.encode_cached, encoder, show_progress=show_progress
  )
  get_static = None
  if config.static:
    get_static = open_static_vectors(config.static, wordnet, encoding)
  return Builder(wordnet, config, encoder.record, embed, get_static)


def build_model(
  encoder: Encoder,
  config: BuildConfig,
  wordnet: wordnets.WordNet,
  documents: list[semcor.Document],
  sense_ids: Int[np.ndarray, " n"],
  show_progress: bool = False,
  encoding: str = "utf-8",
) -> contextual.ContextualModel:
  """Encoder outputs are cached, so an interrupted build resumes."""
  builder = create_builder(encoder, config, wordnet, encoding=encoding)
  gloss_spans = builder.list_gloss_spans(sense_ids)
  labeled = semcor.list_occurrences(documents)
  if config.wordnet_examples:
    labeled += training_data.iterate_examples(wordnet)
  labeled = training_data.sample_occurrences(
    wordnet, labeled, sense_ids, config.max_uses or 0
  )
  if show_progress:
    dropped_count = sum(document.dropped_count for document in documents)
    print(
      f"Building {len(sense_ids):,} senses from {len(labeled):,} labeled"
      f" occurrences. In all of SemCor, {dropped_count:,} tags have no key in"
      f" {wordnet.name}.",
      file=sys.stderr,
    )
  labeled_spans = [spans.get_sentence_span(x.occurrence) for x in labeled]
  cache.fill_cache(encoder, labeled_spans + gloss_spans, show_progress)
  del labeled_spans, gloss_spans
  temperature, record = builder.calibrate_model(labeled, sense_ids, documents)
  model = builder.build_model(labeled, sense_ids)
  return dataclasses.replace(
    model,
    training=model.training | record,
    embed=encoder.encode,
    cosine_temperature=temperature,
  )
