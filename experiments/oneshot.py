"""Senses from a definition or a few examples. Intervals resample words.

The part "semcor" builds a model without some words. An example is one sentence, the
tests are in other documents, the senses have a uniform prior, and scores are means
over words. The part "glossaries" scores a built model on SciAD and MASC.
"""

import collections
from collections.abc import Iterator
import functools

from jaxtyping import Float
from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import few_shot
from experiments.lib import glossary_tables
from experiments.lib import harness
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.evaluation import statistics

_BASELINE = "Nearest contextual vector"


def _run_system(
  task: few_shot.Task,
  workdir: Workdir,
  name: str,
  system: few_shot.System,
  example_count: int,
) -> Float[np.ndarray, "2 tests"]:
  """Returns each test item's accuracy and confidence, as means over inventories."""
  outcomes = workdir.compute_cached(
    "outcomes",
    (name, example_count, task.cache_key),
    lambda: list(map(system, task.iterate_inventories(example_count))),
  )
  return np.array(outcomes, float).mean(0)


def _compare_systems(
  task: few_shot.Task,
  workdir: Workdir,
  example_counts: tuple[int, ...],
  pattern: str,
) -> Iterator[Row]:
  outcomes = {
    name: {
      n: _run_system(task, workdir, name, system, n) for n in example_counts
    }
    for name, system in task.create_systems().items()
    if name == _BASELINE or pattern in name
  }
  min_count = min(example_counts)
  baseline = task.average_by_word(outcomes[_BASELINE][min_count][0])
  with workdir.open_plot("oneshot") as (axis,):
    for name, by_count in outcomes.items():
      word_means = {n: task.average_by_word(o[0]) for n, o in by_count.items()}
      gain = statistics.estimate_gain(word_means[min_count], baseline)
      accuracy, confidence = by_count[min_count].mean(1)
      yield {
        "System": name,
        **{
          str(n): statistics.estimate_accuracy(m) for n, m in word_means.items()
        },
        f"Over the nearest vector, at {min_count}": gain,
        "Confidence less accuracy": round(100 * (confidence - accuracy), 1),
      }
      curve = [100 * means.mean() for means in word_means.values()]
      axis.plot(list(word_means), curve, "o-", label=name)
    axis.set(xlabel="Examples of each sense", ylabel="Accuracy")
    axis.legend(fontsize=7)


def _compare_added_senses(
  task: few_shot.Task, workdir: Workdir
) -> Iterator[Row]:
  is_removed = np.array(
    [item.senses[0] in task.removed_keys for item in task.test_set]
  )
  for title, should_add in (
    ("WordNet, less a sense", False),
    ("With it from one example", True),
  ):
    system = functools.partial(task.score_added_senses, should_add)
    accuracies = _run_system(task, workdir, title, system, 1)[0]
    removed, others = (
      statistics.estimate_accuracy(task.average_by_word(accuracies, mask))
      for mask in (is_removed, ~is_removed)
    )
    yield {
      "Inventory": title,
      "That sense": removed,
      "The word's others": others,
    }


def _report_held_out_words(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> dict[str, list[Row]]:
  task = few_shot.Task(config, data)
  sense_counts = collections.Counter(sense.lexeme for sense in task.senses)
  summary: Row = {
    "Words": len(sense_counts),
    "Senses": len(task.senses),
    "Tests": len(task.test_set),
    "Chance": round(
      100 * float(np.mean([1 / n for n in sense_counts.values()])), 1
    ),
  }
  return {
    "Accuracy, by examples of each sense": list(
      _compare_systems(task, workdir, config.examples, config.systems)
    ),
    "Added to WordNet": list(_compare_added_senses(task, workdir)),
    "Data": [summary],
  }


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  tables: dict[str, list[Row]] = {}
  parts = harness.parse_choices("part", config.parts, ("semcor", "glossaries"))
  if "semcor" in parts:
    tables |= _report_held_out_words(config, workdir, data)
  if "glossaries" in parts:
    tables |= glossary_tables.create_tables(config, data)
  workdir.write_report(tables)


if __name__ == "__main__":
  harness.main("oneshot", run_experiment)
