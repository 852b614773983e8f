"""LMMS on Raganato et al.'s sets: its stages, layers, glosses and a probe."""

from collections.abc import Callable, Iterator, Sequence
import dataclasses
import functools

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import harness
from experiments.lib import measures
from experiments.lib import sources
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.contextual import model as contextual
from refit_jax.contextual import propagation
from refit_jax.contextual.config import BuildConfig
from refit_jax.contextual.model import ContextualModel
from refit_jax.encoders import cache
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.lexicon import semcor
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError
from refit_jax.text.spans import Span
from refit_jax.training import lmms
from refit_jax.training import training_data

_MAN_KEY, _WOMAN_KEY = "man%1:18:00::", "woman%1:18:00::"


def _slice_model(
  model: ContextualModel,
  blocks: Sequence[str],
  rows: measures.Mask | slice = slice(None),
) -> ContextualModel:
  """Keeps `rows` of the table and `blocks`, which must be the last ones."""
  table = model.table
  widths = {
    name: width for name, width in table.blocks.items() if name in blocks
  }
  vectors = table.vectors[:, -sum(widths.values()) :][rows]
  sliced = contextual.SenseVectors(vectors, widths, table.sense_ids[rows])
  return dataclasses.replace(model, table=sliced)


class Evaluator:
  """Each public method yields the rows of one table."""

  def __init__(self, config: ConfigDict, workdir: Workdir, data: Sources):
    self.config, self.workdir, self.data = config, workdir, data
    self.settings = configs.from_config_dict(BuildConfig, config.build)
    encoder_name, wordnet = data.resolve_encoder(config.encoder), data.wordnet
    self.encoder = lmms.open_encoder(encoder_name, self.settings)
    self.build_stamp = sources.stamp_build(self.settings, encoder_name)
    self.builder = lmms.create_builder(
      self.encoder, self.settings, wordnet, True
    )
    self.test_set = data.load_raganato()
    self.sense_ids = training_data.select_senses(
      wordnet, [item.occurrence for item in self.test_set]
    )
    labeled = semcor.list_occurrences(data.load_semcor())
    if self.settings.wordnet_examples:
      labeled += training_data.iterate_examples(wordnet)
    self.training_set = training_data.sample_occurrences(
      wordnet, labeled, self.sense_ids, self.settings.max_uses or 0
    )

  @functools.cached_property
  def _model(self) -> ContextualModel:
    all_ids = np.arange(len(self.data.wordnet))
    sense_ids = all_ids if self.config.all_senses else self.sense_ids
    return self.builder.build_model(self.training_set, sense_ids)

  @property
  def _block_lists(self) -> list[list[str]]:
    """Annotations alone, then with each block that the config adds."""
    names = [contextual.TAGGED]
    names += [contextual.GLOSS] * self.settings.glosses
    names += [contextual.STATIC] * bool(self.settings.static)
    return [names[:count] for count in range(1, len(names) + 1)]

  def _predict_cached(
    self,
    variant: object,
    build: Callable[[], ContextualModel],
    uninformed: bool = False,
  ) -> wsd.KeyPredictions:
    def predict_keys() -> wsd.KeyPredictions:
      return wsd.predict_keys(build().inventory, self.test_set, uninformed)

    candidate_pool = uninformed and (self.config.all_senses,)
    key = (variant, candidate_pool, self.data.name, self.build_stamp)
    return wsd.KeyPredictions(
      *self.workdir.compute_cached("predictions", key, predict_keys)
    )

  def _predict_with_blocks(
    self, blocks: list[str], uninformed: bool = False
  ) -> wsd.KeyPredictions:
    return self._predict_cached(
      blocks, lambda: _slice_model(self._model, blocks), uninformed
    )

  def _score_predictions(self, predictions: wsd.KeyPredictions) -> Row:
    is_correct = predictions.compute_correct_mask(self.test_set)
    overall = statistics.estimate_accuracy(
      is_correct, wsd.get_lemmas(self.test_set)
    )
    return {
      **measures.compute_set_accuracies(is_correct, self.test_set),
      "ALL": overall,
    }

  def compare_stages(self) -> Iterator[Row]:
    wordnet = self.data.wordnet
    gold = propagation.find_gold_senses(wordnet, self.training_set)
    stages = propagation.Propagation(wordnet, np.unique(gold.values)).stages

    def select_stages(last_stage: int) -> ContextualModel:
      mask = stages[self._model.table.sense_ids] <= last_stage
      return _slice_model(self._model, [contextual.TAGGED], mask)

    for stage, name in enumerate(propagation.STAGES):
      predictions = self._predict_cached(
        name, functools.partial(select_stages, stage)
      )
      yield {
        "Vectors from": name,
        "WordNet covered": round(100 * (stages <= stage).mean(), 2),
        **self._score_predictions(predictions),
        "Backed off": round(100 * float(np.mean(predictions.backed_off)), 1),
      }
    for blocks in self._block_lists[1:]:
      scores = self._score_predictions(self._predict_with_blocks(blocks))
      yield {"Vectors from": f"+ {blocks[-1]}", **scores}
    predictions = self._predict_with_blocks(self._block_lists[:2][-1])
    self.workdir.write_file(
      "keys/lmms.ALL.key", wsd.format_key_file(predictions, self.test_set)
    )

  def compare_layers(self) -> Iterator[Row]:
    groups = [(layer,) for layer in self.config.layers] + [self.settings.layers]
    # One forward pass gives every group, and each model reads its own columns.
    encoder = dataclasses.replace(self.encoder, groups=groups)
    labeled = training_data.sample_occurrences(
      self.data.wordnet,
      self.training_set,
      self.sense_ids,
      self.config.layer_uses,
    )

    def build_model(index: int) -> ContextualModel:
      def embed_spans(spans: Sequence[Span]) -> np.ndarray:
        vectors = cache.encode_cached(encoder, spans, True)
        return np.split(vectors, len(groups), 1)[index]

      settings = dataclasses.replace(self.settings, glosses=False)
      builder = dataclasses.replace(
        self.builder, embed=embed_spans, config=settings, get_static=None
      )
      return builder.build_model(labeled, self.sense_ids)

    for index, group in enumerate(groups):
      build = functools.partial(build_model, index)
      predictions = self._predict_cached((group, self.config.layer_uses), build)
      yield {
        "Layers": " + ".join(map(str, group)),
        **self._score_predictions(predictions),
      }

  def compare_templates(self) -> Iterator[Row]:
    for template in (*self.config.templates, self.settings.gloss_template):
      settings = dataclasses.replace(
        self.settings, glosses=True, gloss_template=template
      )
      builder = dataclasses.replace(
        self.builder, config=settings, get_static=None
      )
      build = functools.partial(
        builder.build_model, self.training_set, self.sense_ids
      )
      predictions = self._predict_cached(template, build)
      yield {"Template": template, **self._score_predictions(predictions)}

  def score_uninformed(self) -> Iterator[Row]:
    for blocks in self._block_lists:
      predictions = self._predict_with_blocks(blocks, uninformed=True)
      yield {
        "Blocks": " + ".join(blocks),
        **self._score_predictions(predictions),
      }

  def probe_gender(self) -> Iterator[Row]:
    """Yields each occupation's cosine with "man", minus that with "woman"."""
    wordnet, words = self.data.wordnet, self.config.probe
    if missing := [
      word for word in words if not wordnet.get_sense_ids(word, "n")
    ]:
      raise RefitError(
        f"config.probe has {missing[0]!r}; each word must be a noun in WordNet."
      )
    probe_ids = [wordnet.get_sense_ids(word, "n")[0] for word in words]
    sense_ids = np.array(
      [*map(wordnet.find_sense, (_MAN_KEY, _WOMAN_KEY)), *probe_ids]
    )
    builder = dataclasses.replace(self.builder, get_static=None)
    table = builder.build_model(self.training_set, np.unique(sense_ids)).table
    man, woman, *vectors = table.get_vectors(sense_ids)
    biases = np.array(vectors) @ (man - woman) / len(table.blocks)
    order = np.argsort(biases)
    with self.workdir.open_plot("probe") as (axis,):
      axis.barh(np.array(words)[order], biases[order])
      axis.set(xlabel="Cosine with man, minus cosine with woman")
    for index in order:
      bias = round(float(biases[index]), 3)
      yield {"Sense": wordnet.get_key(probe_ids[index]), "Man less woman": bias}


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  evaluator = Evaluator(config, workdir, data)
  tables = {"Stages: F1": list(evaluator.compare_stages())}
  if config.layers:
    title = f"Layers: annotations alone, {config.layer_uses} for each sense"
    tables[title] = list(evaluator.compare_layers())
  if config.templates:
    tables["Gloss templates"] = list(evaluator.compare_templates())
  if config.uninformed:
    pool = (
      "all of WordNet"
      if config.all_senses
      else "the senses of the tests' lemmas"
    )
    tables[f"Uninformed matching among {pool}"] = list(
      evaluator.score_uninformed()
    )
  if config.probe:
    tables["Probe: gender in job senses"] = list(evaluator.probe_gender())
  workdir.write_report(tables)


if __name__ == "__main__":
  harness.main("lmms", run_experiment)
