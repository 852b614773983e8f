"""Search by meaning with one example, over the labeled occurrences of ALL.

Every occurrence is a query, and every one in another sentence may be a hit. For the
same word, its lemma's occurrences are ranked, and those of its sense are relevant.
For synonyms, all other lemmas' are ranked, and those of its synset are relevant.
"""

from collections.abc import Callable, Iterator
import functools
from typing import Any

import jax
from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import costs
from experiments.lib import harness
from experiments.lib import retrieval
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax import core
from refit_jax.evaluation import statistics

_MODEL_RANKERS = {
  "one vector a word": retrieval.compute_word_factors,
  "AvgSimC": retrieval.compute_avg_sim_c_factors,
  "refitted": retrieval.compute_refitted_factors,
}


def _iterate_systems(
  config: ConfigDict, data: Sources
) -> Iterator[tuple[str, object, retrieval.Ranker]]:
  """Yields each system's name, cache key and ranker."""
  yield "Keyword", data.name, retrieval.compute_keyword_factors
  yield "BM25", data.name, retrieval.compute_bm25_factors
  name = ""
  for path in [config.model, *filter(None, [config.contextual_model])]:
    model, key = data.load_model(path).sense_model, data.compute_model_key(path)
    model_type = "Skip-gram" if model.inventory is None else "Contextual"
    name = f"{model_type} 2" if model_type == name else model_type
    for title, ranker in _MODEL_RANKERS.items():
      yield f"{name}, {title}", key, functools.partial(ranker, model)


def _time_measure(
  measure: Callable[..., jax.Array], in_axes: tuple[int | None, ...], *args: Any
) -> float:
  batched = jax.jit(jax.vmap(measure, in_axes))
  return costs.measure_min_seconds(
    5, lambda: batched(*args).block_until_ready()
  )


def _time_comparisons(sense_count: int, batch_size: int) -> Row:
  """Returns the nanoseconds for a query and one hit, given both posteriors."""
  rng = np.random.default_rng(0)
  senses = jax.device_put(
    rng.standard_normal((batch_size, sense_count, 100), np.float32)
  )
  posteriors = jax.device_put(
    rng.dirichlet(np.ones(sense_count), batch_size).astype(np.float32)
  )
  stored = jax.vmap(core.refit)(senses, posteriors)
  in_axes, args = (
    (None, None, 0, 0),
    (senses[0], posteriors[0], senses, posteriors),
  )
  seconds = {
    "AvgSimC": _time_measure(core.avg_sim_c, in_axes, *args),
    "RefittedSim": _time_measure(core.refitted_sim, in_axes, *args),
    "RefittedSim, stored": _time_measure(
      core.cosine, (None, 0), stored[0], stored
    ),
  }
  nanoseconds = {
    name: round(1e9 * s / batch_size) for name, s in seconds.items()
  }
  return {"Senses": sense_count, **nanoseconds}


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  outcomes = {
    name: workdir.compute_cached(
      "precisions",
      (name, key),
      functools.partial(retrieval.compute_average_precisions, ranker, data),
    )
    for name, key, ranker in _iterate_systems(config, data)
  }
  last_system, rows = next(reversed(outcomes.values())), []
  for name, tasks in outcomes.items():
    row: Row = {"System": name}
    for task, (values, clusters) in tasks.items():
      title = f"{task} ({len(values):,} queries)"
      row[title] = statistics.estimate_accuracy(values, clusters)
      if values:
        gain = statistics.estimate_gain(last_system[task][0], values, clusters)
        row[f"{task}: the last row's lead"] = gain
    rows.append(row)
  timings = [_time_comparisons(n, config.timed_uses) for n in config.senses]
  workdir.write_report(
    {"Mean average precision": rows, "Nanoseconds a comparison": timings}
  )


if __name__ == "__main__":
  harness.main("search", run_experiment)
