"""The data and the systems of `experiments.oneshot`."""

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
import dataclasses
import functools
from typing import NamedTuple
import zlib

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import glossaries
from experiments.lib import measures
from experiments.lib import sources
from refit_jax.contextual import model as contextual
from refit_jax.contextual import scoring
from refit_jax.contextual.config import BuildConfig
from refit_jax.encoders import cache
from refit_jax.evaluation import mapping
from refit_jax.evaluation import wsd
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime import configs
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import inventories
from refit_jax.text import spans
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence
from refit_jax.training import episodes
from refit_jax.training import from_inventory
from refit_jax.training import matcher
from refit_jax.training import refit

_MIN_TEST_COUNT, _MAX_TEST_COUNT = 3, 20  # for each sense
_ADDED_PREFIX = "new "

# Whether each prediction on the test set is correct, and its confidence.
type Outcomes = tuple[measures.Mask, np.ndarray]
type System = Callable[[list[Entry]], Outcomes]


class Sense(NamedTuple):
  key: str
  lexeme: mapping.Lexeme
  examples: list[Occurrence]
  test_set: list[LabeledOccurrence]


def _is_held_out(config: ConfigDict, target: Occurrence) -> bool:
  return zlib.crc32(str(target.lemma).encode()) % config.folds == config.fold


def _sample_senses(config: ConfigDict, data: sources.Sources) -> list[Sense]:
  """Takes examples from the even documents, and tests from the odd ones."""
  rng, example_count, senses = (
    np.random.default_rng(0),
    max(config.examples),
    [],
  )
  example_pool, test_pool = (
    measures.group_by_sense(data.load_semcor()[n::2]) for n in (0, 1)
  )
  for key in rng.permutation(sorted(example_pool)).tolist():
    targets, tests = (
      [item.occurrence for item in example_pool[key]],
      test_pool[key],
    )
    if (
      _is_held_out(config, targets[0])
      and len(targets) >= example_count
      and len(tests) >= _MIN_TEST_COUNT
    ):
      sample = [
        targets[i] for i in rng.permutation(len(targets))[:example_count]
      ]
      examples = [
        Occurrence(*spans.get_sentence_span(t), t.lemma, t.pos) for t in sample
      ]
      test_set = [
        tests[i] for i in rng.permutation(len(tests))[:_MAX_TEST_COUNT]
      ]
      lexeme = (str(examples[0].lemma), examples[0].pos)
      senses.append(Sense(key, lexeme, examples, test_set))
  sense_counts = collections.Counter(sense.lexeme for sense in senses)
  return [sense for sense in senses if sense_counts[sense.lexeme] > 1]


class Task:
  """Senses of held-out words, their test set, and the systems to score on it."""

  def __init__(self, config: ConfigDict, data: sources.Sources):
    self._config, self._data = config, data
    settings = configs.from_config_dict(BuildConfig, config.build)
    self._settings = settings = settings.resolve_defaults("refit")
    encoder_name = data.resolve_encoder(config.encoder)
    self._encoder = refit.open_encoder(encoder_name, settings)
    self._embed = functools.partial(cache.encode_cached, self._encoder)
    self.cache_key = (
      {
        name: value
        for name, value in config.to_dict().items()
        if name != "build"
      },
      data.compute_model_key(config.model),
      sources.stamp_build(settings, encoder_name, settings.gloss_encoder),
    )
    self.senses = _sample_senses(config, data)
    self.test_set = [item for sense in self.senses for item in sense.test_set]
    lexemes = [str(sense.lexeme) for sense in self.senses]
    self._sense_word_ids = np.unique(lexemes, return_inverse=True)[1]
    self._test_word_ids = self._sense_word_ids.repeat(
      [len(s.test_set) for s in self.senses]
    )
    # One sense of each word, for `score_added_senses`.
    self.removed_keys = {*{s.lexeme: s.key for s in self.senses}.values()}

  def iterate_inventories(self, example_count: int) -> Iterator[list[Entry]]:
    """Yields up to `config.draws` inventories, with disjoint examples."""
    starts = range(
      0, max(self._config.examples) - example_count + 1, example_count
    )
    for start in starts[: self._config.draws]:
      rows = slice(start, start + example_count)
      yield [
        Entry(s.key, *s.lexeme, examples=tuple(s.examples[rows]))
        for s in self.senses
      ]

  def average_by_word(
    self, values: np.ndarray, mask: measures.Mask | bool = True
  ) -> np.ndarray:
    """Returns each word's mean of `values`, over the test items in `mask`."""
    weights, word_ids = np.broadcast_to(mask, len(values)), self._test_word_ids
    return np.bincount(word_ids, values * weights) / np.bincount(
      word_ids, weights
    )

  @functools.cached_property
  def _episode_terms(self) -> list[episodes.Term]:
    """For the matcher, with no held-out word."""
    wordnet = self._data.wordnet
    documents = [
      document._replace(
        labeled=[
          x
          for x in document.labeled
          if not _is_held_out(self._config, x.occurrence)
        ]
      )
      for document in self._data.load_semcor()
    ]
    return matcher.sample_terms(wordnet, documents, np.arange(len(wordnet)))

  @functools.cached_property
  def _zero_shot_model(self) -> contextual.ContextualModel:
    """Has the held-out words' definitions, but not their occurrences or counts."""
    wordnet = self._data.wordnet
    lemmas = [sense.lexeme[0] for sense in self.senses]
    lemmas += (
      wordnet.get_lemma(t.senses[0].sense_id) for t in self._episode_terms
    )
    sense_ids = wordnet.collect_sense_ids(lemmas)
    builder, encoded = refit.encode_inputs(
      self._encoder,
      self._settings,
      wordnet,
      self._data.load_semcor(),
      sense_ids,
      True,
    )
    is_held_out = np.array(
      [_is_held_out(self._config, item.occurrence) for item in encoded.labeled]
    )
    held_out_ids = wordnet.collect_sense_ids(s.lexeme[0] for s in self.senses)
    keys = map(
      wordnet.get_key,
      held_out_ids.repeat(wordnet.counts[held_out_ids]).tolist(),
    )
    builder = dataclasses.replace(
      builder, wordnet=wordnet.subtract_counts(keys)
    )
    model = builder.build_model(encoded.select_rows(~is_held_out), sense_ids)
    if terms := self._episode_terms:
      model = glossaries.enable_matcher_cache(matcher.fit_matcher(model, terms))
    return dataclasses.replace(model, embed=self._embed)

  def _remove_senses(
    self, sense_ids: Iterable[int | None]
  ) -> contextual.ContextualModel:
    table = self._zero_shot_model.table
    keep_mask = ~np.isin(table.sense_ids, np.array(list(sense_ids)))
    table = contextual.SenseVectors(
      table.vectors[keep_mask], table.blocks, table.sense_ids[keep_mask]
    )
    return dataclasses.replace(self._zero_shot_model, table=table)

  def _create_refitting_system(
    self, get_model: Callable[[], SenseModel]
  ) -> System:
    """`get_model` is called only if the outcomes are not cached."""
    return lambda entries: measures.score_with_confidence(
      inventories.UserInventory(get_model(), entries), self.test_set
    )

  def _score_inventory_build(self, entries: list[Entry]) -> Outcomes:
    model = from_inventory.build_model(
      self._encoder, self._settings, entries, self._embed
    )
    return measures.score_with_confidence(model.inventory, self.test_set)

  def _score_nearest_neighbor(
    self, use_mean: bool, entries: list[Entry]
  ) -> Outcomes:
    dim = self._encoder.dim

    def embed_targets(targets: Sequence[Occurrence]) -> np.ndarray:
      vectors = self._embed(list(map(spans.get_passage_span, targets)))
      return scoring.normalize_blocks(vectors, [dim])

    examples = embed_targets(
      [target for entry in entries for target in entry.examples]
    )
    examples = examples.reshape(len(entries), -1, dim)
    if use_mean:
      examples = scoring.normalize_blocks(examples.mean(1), [dim])[:, None]
    queries = embed_targets([item.occurrence for item in self.test_set])
    is_candidate = self._test_word_ids[:, None] == self._sense_word_ids
    nearest = np.where(
      is_candidate, np.inner(queries, examples).max(2), -2
    ).argmax(1)
    is_correct = [
      entries[i].id in item.senses
      for i, item in zip(nearest, self.test_set, strict=True)
    ]
    return np.array(is_correct), np.full(len(is_correct), np.nan)

  def create_systems(self) -> dict[str, System]:
    skipgram = self._data.load_model(self._config.model).sense_model
    lbfgs = skipgram.with_options(
      refit="lbfgs", lbfgs_penalty=self._config.lbfgs_penalty
    )
    create_system, score_nearest = (
      self._create_refitting_system,
      self._score_nearest_neighbor,
    )
    return {
      "Skip-gram, refitted": create_system(lambda: skipgram),
      "Skip-gram, L-BFGS": create_system(lambda: lbfgs),
      "Nearest contextual vector": functools.partial(score_nearest, False),
      "Nearest mean of contextual vectors": functools.partial(
        score_nearest, True
      ),
      "Built from the inventory alone": self._score_inventory_build,
      "Contextual refitting, word not in WordNet": create_system(
        lambda: self._remove_senses(self._zero_shot_model.table.sense_ids)
      ),
      "Contextual refitting": create_system(lambda: self._zero_shot_model),
    }

  def score_added_senses(
    self, should_add: bool, entries: list[Entry]
  ) -> Outcomes:
    """Scores WordNet without `removed_keys`, or with them added from `entries`."""
    removed_ids = map(self._data.wordnet.find_sense, self.removed_keys)
    inventory: Inventory = self._remove_senses(removed_ids).inventory
    if should_add:
      added = [
        dataclasses.replace(entry, id=_ADDED_PREFIX + entry.id)
        for entry in entries
        if entry.id in self.removed_keys
      ]
      inventory = inventories.JoinedInventory(inventory, added)
    predictions, confidences = wsd.predict_with_confidence(
      inventory, self.test_set
    )
    keys = [key and key.removeprefix(_ADDED_PREFIX) for key in predictions.keys]
    return predictions._replace(keys=keys).compute_correct_mask(
      self.test_set
    ), confidences
