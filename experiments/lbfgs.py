"""Refitting against fitting the sense vector directly with L-BFGS.

L-BFGS starts from the refitted vector. The regularized variant penalizes distance
from it, with a weight that is tuned for each metric on that metric's tuning data.
"""

from collections.abc import Callable
import dataclasses
import functools
import itertools

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import costs
from experiments.lib import harness
from experiments.lib import measures
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Cell
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax import api
from refit_jax.evaluation import statistics
from refit_jax.runtime import ragged
from refit_jax.sense_model import protocol
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_OTHER_OCCURRENCE_COUNT = 5
TITLES = {
  "example": "Example's likelihood",
  "others": "Other uses' likelihood",
  "scws": "SCWS",
  "wsd": "Task 7",
  "time": "Microseconds a refit",
}
_TUNING_TITLES = {
  "others": TITLES["others"],
  "scws": "SCWS",
  "wsd": "Held-out SemCor",
}


@dataclasses.dataclass
class Evaluator:
  """Scores variants of `base_model`, on a metric's tuning data or its test data."""

  config: ConfigDict
  workdir: Workdir
  data: Sources
  base_model: api.Model

  @functools.cached_property
  def _sense_groups(self) -> list[list[Occurrence]]:
    """For each sense: an example, then occurrences from other documents."""
    groups = []
    for labeled in measures.group_by_sense(self.data.load_semcor()).values():
      by_document = {item.occurrence.text: item.occurrence for item in labeled}
      if len(by_document) > _OTHER_OCCURRENCE_COUNT:
        groups.append(list(by_document.values())[: _OTHER_OCCURRENCE_COUNT + 1])
    examples = OccurrenceBatch(group[0] for group in groups)
    sense_counts = self.base_model.sense_model.find_candidates(
      examples
    ).ids.lengths
    return list(itertools.compress(groups, sense_counts))[: self.config.senses]

  def _compute_likelihood(
    self, members: slice, model: api.Model, is_tuning: bool
  ) -> float:
    """Returns nats per context word of each group's `members`."""
    groups, sense_model = self._sense_groups[is_tuning::2], model.sense_model
    vectors = protocol.refit_occurrences(
      sense_model, [group[0] for group in groups]
    )
    batch = OccurrenceBatch(
      target for group in groups for target in group[members]
    )
    vectors = vectors.repeat(len(batch) // len(groups), 0)
    contexts = sense_model.encode(batch)
    senses = ragged.Ragged(vectors, np.arange(len(batch) + 1))
    scores = protocol.compute_scores(sense_model, contexts, senses)
    return round(float(scores.sum() / np.sum(contexts.temperature)), 3)

  def _score_scws(self, model: api.Model, is_tuning: bool) -> statistics.Score:
    pairs = [
      pair for pair in self.data.load_scws() if pair.is_tuning == is_tuning
    ]
    return measures.score_scws(
      measures.compute_similarities(model, pairs), pairs
    )

  def _score_wsd(self, model: api.Model, is_tuning: bool) -> statistics.Score:
    if is_tuning:
      labeled = self.data.held_out
      labeled = labeled[:: -(-len(labeled) // self.config.tuning_uses)]
      inventory = self.data.open_held_out_inventory(model.sense_model)
    else:
      labeled = self.data.load_task7()
      inventory = self.data.open_inventory(model.sense_model)
    return statistics.estimate_accuracy(
      *measures.compute_outcomes(inventory, labeled)
    )

  def _time_refitting(self, model: api.Model, is_tuning: bool) -> float:
    """Returns microseconds per example, excluding encoding and compilation."""
    sense_model = model.sense_model
    batch = OccurrenceBatch(group[0] for group in self._sense_groups)
    args = (sense_model.encode(batch), sense_model.find_candidates(batch))
    seconds = costs.measure_min_seconds(1, sense_model.refit, *args)
    return round(1e6 * seconds / len(batch), 1)

  def compute_metric(
    self, metric: str, step_count: int, penalty: float, is_tuning: bool = False
  ) -> Cell:
    """A `step_count` of 0 means refitting without L-BFGS."""
    model, config = self.base_model, self.config
    if step_count:
      model = model.with_options(
        refit="lbfgs", lbfgs_steps=step_count, lbfgs_penalty=penalty
      )
    functions: dict[str, Callable[[api.Model, bool], Cell]] = {
      "example": functools.partial(self._compute_likelihood, slice(1)),
      "others": functools.partial(self._compute_likelihood, slice(1, None)),
      "scws": self._score_scws,
      "wsd": self._score_wsd,
      "time": self._time_refitting,
    }
    inputs = (
      self.data.compute_model_key(config.model),
      config.senses,
      config.tuning_uses,
    )
    key = (inputs, step_count, penalty, is_tuning)
    result = self.workdir.compute_cached(
      metric, key, lambda: functions[metric](model, is_tuning)
    )
    return statistics.Score(**result) if isinstance(result, dict) else result

  def create_row(
    self, method: str, step_count: int, penalties: dict[str, float]
  ) -> Row:
    scores = {
      title: self.compute_metric(metric, step_count, penalties.get(metric, 0))
      for metric, title in TITLES.items()
    }
    return {"Method": method, "Iterations": step_count, **scores}


def _get_value(cell: Cell) -> float:
  return cell.value if isinstance(cell, statistics.Score) else float(cell)


def _plot_curves(
  workdir: Workdir, baseline: Row, curves: dict[str, list[Row]]
) -> None:
  with workdir.open_plot("iterations", len(TITLES)) as axes:
    for title, axis in zip(TITLES.values(), axes, strict=True):
      axis.axhline(_get_value(baseline[title]), color="k", label="Refitting")
      for name, rows in curves.items():
        x, y = (
          [_get_value(row[t]) for row in rows] for t in ("Iterations", title)
        )
        axis.plot(x, y, "o-", label=name)
      axis.set(title=title, xlabel="Iterations", xscale="log")
      axis.xaxis.set_major_formatter("{x:g}")
      axis.xaxis.set_minor_formatter("")
    axes[0].legend()


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  model = measures.apply_paper_options(data.load_model(config.model))
  model.with_options(refit="lbfgs")  # rejects a model that has no likelihood
  evaluator = Evaluator(config, workdir, data, model)
  tuning: list[Row] = [{"Penalty": penalty} for penalty in config.penalties]
  best = {}
  for metric, title in _TUNING_TITLES.items():
    for row, penalty in zip(tuning, config.penalties, strict=True):
      row[title] = evaluator.compute_metric(
        metric, max(config.steps), penalty, True
      )
    best[metric] = config.penalties[
      np.argmax([_get_value(r[title]) for r in tuning])
    ]
  tuning.append(
    {"Penalty": "chosen", **{_TUNING_TITLES[m]: p for m, p in best.items()}}
  )
  tuned = best | dict.fromkeys(("example", "time"), best["others"])
  baseline = evaluator.create_row("Refitting", 0, {})
  curves = {
    name: [
      evaluator.create_row(name, count, penalties) for count in config.steps
    ]
    for name, penalties in (("L-BFGS", {}), ("Regularised", tuned))
  }
  _plot_curves(workdir, baseline, curves)
  rows = [baseline, *itertools.chain(*curves.values())]
  workdir.write_report(
    {"Tests (likelihoods in nats a word)": rows, "Tuning the penalty": tuning}
  )


if __name__ == "__main__":
  harness.main("lbfgs", run_experiment)
