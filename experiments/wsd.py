"""Disambiguation: Table 2 of White et al., and Raganato et al.'s five sets."""

from collections.abc import Iterator
import functools
import re

from ml_collections.config_dict import ConfigDict

from experiments.lib import harness
from experiments.lib import measures
from experiments.lib import workdirs
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.evaluation import benchmarks
from refit_jax.evaluation import comparison
from refit_jax.evaluation import mapping
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.evaluation.outcomes import SenseOutcomes
from refit_jax.lexicon import semcor
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.text.occurrence import LabeledOccurrence

FIRST_SENSE = "First sense"
# Attempted and F1. A * marks back-off to the first sense.
PAPER_SCORES = {
  "Refitted-S AdaGram": (99.91, 79.9),
  "Refitted AdaGram": (99.91, 77.4),
  "Refitted-S Greedy": (79.95, 70.8),
  "Refitted-S Greedy *": (100, 79.3),
  "Refitted Greedy": (79.95, 64.5),
  "Refitted Greedy *": (100, 79.3),
  "Mapped AdaGram": (84.31, 71.0),
  "Mapped AdaGram *": (100, 73.6),
  FIRST_SENSE: (100, 78.9),
}
POS_TITLES = {"n": "Nouns", "v": "Verbs", "a": "Adjectives", "r": "Adverbs"}

type TestSet = list[LabeledOccurrence]


def _predict_by_refitting(
  data: Sources, model: SenseModel, labeled: TestSet
) -> wsd.KeyPredictions:
  return wsd.predict_keys(data.open_inventory(model), labeled)


def _predict_by_mapping(
  data: Sources, model: SenseModel, labeled: TestSet
) -> wsd.KeyPredictions:
  sense_mapping = mapping.fit_mapping(
    model, semcor.list_occurrences(data.load_semcor())
  )
  fallback = wsd.predict_first_sense(data.generator, labeled)
  return mapping.predict_keys(model, sense_mapping, labeled, fallback)


def _iterate_systems(
  config: ConfigDict, data: Sources
) -> Iterator[tuple[str, object, measures.System]]:
  """Yields each system's name, cache key and function."""
  yield (
    FIRST_SENSE,
    data.name,
    functools.partial(wsd.predict_first_sense, data.generator),
  )
  for name, model, model_key in measures.load_named_models(config, data):
    stored, variants = model.sense_model, []
    if stored.inventory is None:
      smoothed = measures.apply_paper_options(
        model, window=config.window
      ).sense_model
      unsmoothed = smoothed.with_options(smoothing="none")
      variants += [
        (f"Refitted-S {name}", _predict_by_refitting, smoothed),
        (f"Refitted {name}", _predict_by_refitting, unsmoothed),
      ]
      if config.mapping:
        variants.append((f"Mapped {name}", _predict_by_mapping, unsmoothed))
    if not variants or stored.options != smoothed.options:
      variants.append((f"{name}, own options", _predict_by_refitting, stored))
    for title, predict, variant in variants:
      key = (model_key, predict.__name__, variant.options)
      yield title, key, functools.partial(predict, data, variant)


def _estimate_gain(
  data: Sources, scored: SenseOutcomes, labeled: TestSet
) -> statistics.Score:
  """Returns the gain in recall over the first sense."""
  first_senses = wsd.predict_first_sense(data.generator, labeled)
  baseline = wsd.score_keys(first_senses, labeled)
  return statistics.compare_paired(
    scored.recall, baseline.recall, scored.lemma_ids
  ).gain


def _score_task7(
  data: Sources, name: str, predictions: wsd.KeyPredictions
) -> Iterator[Row]:
  labeled, variants = data.load_task7(), {name: predictions.drop_backed_off()}
  if name != FIRST_SENSE:
    variants[f"{name} *"] = predictions
  for title, variant in variants.items():
    scored = wsd.score_keys(variant, labeled)
    summary = comparison.summarize_system(scored, scored.lemma_ids)
    row: Row = {
      "Method": title,
      "Attempted": round(100 * scored.is_answered.mean(), 2),
      "Precision": round(summary["precision"], 2),
      "Recall": round(summary["recall"], 2),
      "F1": statistics.Score(**summary["score"]),
      "Recall over first sense": _estimate_gain(data, scored, labeled),
    }
    if title in PAPER_SCORES:
      row["Paper: attempted / F1"] = "{} / {}".format(*PAPER_SCORES[title])
    yield row


def _score_raganato(
  data: Sources, name: str, predictions: wsd.KeyPredictions
) -> Row:
  labeled = data.load_raganato()
  scored = wsd.score_keys(predictions, labeled)
  return {
    "Method": name,
    **measures.compute_set_accuracies(scored.credits > 0, labeled),
    "ALL": statistics.estimate_score(scored.statistic, scored.lemma_ids),
    "Over first sense": _estimate_gain(data, scored, labeled),
    "Backed off": round(100 * sum(predictions.backed_off) / len(labeled), 1),
  }


def _score_by_pos(
  predictions: wsd.KeyPredictions, labeled: TestSet
) -> dict[str, float]:
  tags = [item.occurrence.pos for item in labeled]
  return measures.compute_group_accuracies(
    predictions.compute_correct_mask(labeled), tags, POS_TITLES
  )


def _write_keys(
  workdir: Workdir, name: str, task7_keys: str, all_keys: str
) -> None:
  """Also writes a key file for each set of ALL, whose ids omit the set's name."""
  prefix = "keys/" + re.sub(r"\W+", "-", name.lower())
  workdir.write_file(f"{prefix}.task7.key", task7_keys)
  workdir.write_file(f"{prefix}.ALL.key", all_keys)
  for set_name in benchmarks.RAGANATO_SETS:
    lines = re.findall(rf"^{set_name}\.(.*\n)", all_keys, re.MULTILINE)
    workdir.write_file(f"{prefix}.{set_name}.key", "".join(lines))


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  task7, raganato = data.load_task7(), data.load_raganato()
  task7_rows: list[Row] = []
  set_rows: list[Row] = []
  pos_rows: list[Row] = []
  for name, key, system in _iterate_systems(config, data):
    columns = workdir.compute_cached(
      "predictions", key, functools.partial(system, task7 + raganato)
    )
    coarse = wsd.KeyPredictions(*(column[: len(task7)] for column in columns))
    fine = wsd.KeyPredictions(*(column[len(task7) :] for column in columns))
    task7_rows += _score_task7(data, name, coarse)
    set_rows.append(_score_raganato(data, name, fine))
    pos_rows += [
      {"Method": name, "Test": "Task 7", **_score_by_pos(coarse, task7)},
      {"Method": name, "Test": "ALL", **_score_by_pos(fine, raganato)},
    ]
    task7_keys = wsd.format_key_file(coarse, task7, with_document_ids=True)
    _write_keys(workdir, name, task7_keys, wsd.format_key_file(fine, raganato))
  with workdir.open_plot("all_words") as (axis,):
    gains, errors = workdirs.compute_error_bars(
      row["Over first sense"] for row in set_rows
    )
    axis.barh([str(row["Method"]) for row in set_rows], gains, xerr=errors)
    axis.set(xlabel="F1 on ALL, minus the first sense's")
  workdir.write_report(
    {
      "Table 2: SemEval-2007 Task 7 (* backs off)": task7_rows,
      "Raganato et al.'s sets: F1, with back-off": set_rows,
      "By part of speech: recall, with back-off": pos_rows,
    }
  )


if __name__ == "__main__":
  harness.main("wsd", run_experiment)
