"""On ALL: the calibration of a model's probabilities, and rare-sense accuracy."""

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import harness
from experiments.lib import measures
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.evaluation.outcomes import SenseOutcomes
from refit_jax.lexicon import semcor
from refit_jax.lexicon.candidates import generation


def _score_model(path: str, workdir: Workdir, data: Sources) -> SenseOutcomes:
  labeled = data.load_raganato()

  def predict_all() -> tuple[list[str | None], list[bool], list[float]]:
    inventory = data.open_inventory(data.load_model(path).sense_model)
    predictions, confidences = wsd.predict_with_confidence(inventory, labeled)
    return *predictions, confidences.tolist()

  keys, backed_off, confidences = workdir.compute_cached(
    "keys", data.compute_model_key(path), predict_all
  )
  return wsd.score_keys(
    wsd.KeyPredictions(keys, backed_off), labeled, confidences
  )


def _compute_subset_masks(data: Sources) -> dict[str, measures.Mask]:
  labeled, generator = data.load_raganato(), data.generator
  seen_keys = {
    key
    for item in semcor.list_occurrences(data.load_semcor())
    for key in item.senses
  }
  is_first = wsd.predict_first_sense(generator, labeled).compute_correct_mask(
    labeled
  )
  candidates = generation.generate_candidates(
    generator, [item.occurrence for item in labeled]
  )
  is_ambiguous = candidates.sense_ids.lengths > 1
  is_unseen = np.array([seen_keys.isdisjoint(item.senses) for item in labeled])
  return {
    "All": np.ones(len(labeled), bool),
    "Ambiguous words": is_ambiguous,
    "First sense": is_first,
    "Any other sense": ~is_first,
    "Not in SemCor, of an ambiguous word": is_unseen & is_ambiguous,
  }


def _score_subset(title: str, outcomes: dict[str, SenseOutcomes]) -> Row:
  lemma_ids = outcomes["Model"].lemma_ids
  row: Row = {"Uses": title, "Count": len(lemma_ids)}
  for name, scored in outcomes.items():
    row[name] = statistics.estimate_score(scored.recall, lemma_ids)
    if title in ("All", "Ambiguous words"):
      row[f"{name}: ECE x 100"] = statistics.estimate_score(
        scored.calibration_error, lemma_ids[scored.has_confidence]
      )
  if "Baseline" in outcomes and len(lemma_ids):
    row["Gain"] = statistics.compare_paired(
      outcomes["Model"].recall, outcomes["Baseline"].recall, lemma_ids
    ).gain
  return row


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  paths = {"Model": config.model}
  if config.baseline:
    paths["Baseline"] = config.baseline
  outcomes = {
    name: _score_model(path, workdir, data) for name, path in paths.items()
  }
  rows = [
    _score_subset(
      title, {n: o.take(np.flatnonzero(mask)) for n, o in outcomes.items()}
    )
    for title, mask in _compute_subset_masks(data).items()
  ]
  with workdir.open_plot("reliability") as (axis,):
    axis.plot((0, 1), (0, 1), "k:", label="calibrated")
    for name, scored in outcomes.items():
      label = data.load_model(paths[name]).sense_model.training.get(
        "method", name
      )
      curve = statistics.compute_reliability(scored.confidences, scored.credits)
      axis.plot(*curve, "o-", label=label)
    axis.set(xlabel="Confidence", ylabel="Accuracy", title="ALL")
    axis.legend()
  workdir.write_report({"Accuracy and calibration on ALL": rows})


if __name__ == "__main__":
  harness.main("calibration", run_experiment)
