"""Builds the package's data: the English model, WordNet's table and the tagger."""

from collections.abc import Mapping
from typing import Any

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import harness
from experiments.lib import measures
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.evaluation import statistics
from refit_jax.formats import registry
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.lexicon import wordnet
from refit_jax.lexicon import wordnet_source
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates import tagging
from refit_jax.runtime.errors import RefitError
from refit_jax.skipgram import compact
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.storage import atomic
from refit_jax.tasks import gloss_refitting
from refit_jax.tasks import leakage
from refit_jax.tasks import word_in_context
from refit_jax.training import tagger as tagger_training


def _save_table(workdir: Workdir, name: str, arrays: Mapping[str, Any]) -> None:
  with atomic.stage_output(workdir.path / "data" / name) as temporary_path:
    np.savez_compressed(temporary_path, **arrays)


def _build_tagger(workdir: Workdir, data: Sources) -> Row:
  """Trains and saves the tagger, and returns its held-out accuracy."""
  training_documents, held_out_documents = semcor.split_documents(
    data.load_semcor()
  )
  tagger = tagger_training.train_tagger(training_documents)
  _save_table(
    workdir, tagging.TABLE.name, tagger_training.serialize_tagger(tagger)
  )
  targets, gold = tagger_training.collect_examples(held_out_documents)
  # These targets have no lemma, so word forms are the clusters.
  forms = np.array([morphology.normalize_lemma(t.word) for t in targets])
  probabilities, is_content = (
    tagger.predict_probabilities(targets),
    gold < len(wordnet.POS),
  )
  is_correct = probabilities.argmax(1) == gold
  is_pos_correct = probabilities[is_content, :-1].argmax(1) == gold[is_content]
  return {
    "All words": statistics.estimate_accuracy(is_correct, forms),
    "Content words' part of speech": statistics.estimate_accuracy(
      is_pos_correct, forms[is_content]
    ),
  }


def _score_held_out(model: SkipGramModel, data: Sources) -> statistics.Score:
  inventory = data.open_held_out_inventory(model)
  return statistics.estimate_accuracy(
    *measures.compute_outcomes(inventory, data.held_out)
  )


def _fit_same_classifier(
  model: SkipGramModel, data: Sources
) -> word_in_context.Classifier:
  pairs, labels = zip(*data.load_wic("train"), strict=True)
  inventory = data.open_inventory(model.with_options(wordnet_examples=False))
  comparison = word_in_context.compare_pairs(inventory, pairs)
  return word_in_context.fit_classifier(comparison, np.array(labels))


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  full_model = data.load_model(config.model).sense_model
  if not isinstance(full_model, SkipGramModel) or not (
    config.model or config.generated
  ):
    raise RefitError("Name a trained skip-gram model with --config.model=DIR.")
  model = compact.compact_model(full_model, config.max_bytes)
  scores = {
    value: _score_held_out(model.with_options(decision_temperature=value), data)
    for value in config.decision_temperatures
  }
  best = max(scores, key=lambda value: scores[value].value)
  model = model.with_options(decision_temperature=best)
  table = gloss_refitting.build_table(model, data.wordnet)
  saved = registry.SavedModel(model, table, _fit_same_classifier(model, data))
  output = workdir.path / "data" / registry.BUNDLED.name
  registry.write_model(output, saved, overwrite=True)
  if not config.generated:
    _save_table(workdir, princeton.TABLE.name, wordnet_source.build_table())
    pairs = [*data.load_wic("dev"), *data.load_wic("test")]
    np.save(
      output.with_name(leakage.RESERVED_PATH.name),
      leakage.hash_with_variants(data.wordnet, [*x.occurrences for x in pairs]),
    )

  sizes: Row = {
    "Words": len(model.weights.words),
    "Senses": f"{model.senses.count:,} of {full_model.senses.count:,}",
    "Bytes": compact.compute_size(model),
    "WordNet table's bytes": table.lengths.nbytes + table.weights.nbytes,
  }
  tuning: list[Row] = [
    {"Decision temperature": value, "Accuracy": score, "Chosen": value == best}
    for value, score in scores.items()
  ]
  workdir.write_report(
    {
      "Model": [sizes],
      "Held-out SemCor": tuning,
      "Tagger, on held-out SemCor": [_build_tagger(workdir, data)],
    }
  )


if __name__ == "__main__":
  harness.main("bundle", run_experiment)
