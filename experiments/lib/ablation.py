"""Scores the points of a grid on each metric, against the first point."""

import collections
from collections.abc import Sequence
import dataclasses
import functools
import itertools
import pathlib
from typing import Any, NamedTuple
import warnings

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import datasets
from experiments.lib import grid
from experiments.lib import grid_models
from experiments.lib import metrics
from experiments.lib import sources
from experiments.lib import sweeps
from experiments.lib.datasets import Dataset
from experiments.lib.grid_models import ModelSpec
from experiments.lib.workdirs import Workdir
from refit_jax import api
from refit_jax.evaluation import statistics
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.options import Options
from refit_jax.storage import atomic

# Bounds the floats that a sweep has for one refitted vector.
_MAX_SWEEP_WIDTH = 32768
_MAX_SWEEP_POINTS = 128

type Row = dict[str, Any]


class _Job(NamedTuple):
  """All that determines the values of one point, for one seed."""

  spec: ModelSpec
  dataset: Dataset
  changed_options: frozendict[str, Any]
  measure: sweeps.Function
  sampling: tuple[int, int]  # the example count and the seed


class _Ablation:
  """Caches each result under only the settings that it depends on."""

  def __init__(
    self,
    config: ConfigDict,
    overrides: Sequence[grid.Point],
    workdir: Workdir,
    data: sources.Sources,
  ):
    self._config, self._overrides, self._workdir = config, overrides, workdir
    baseline = grid.get_baseline(config)
    self._points = [baseline | override for override in overrides]
    example_counts = [point["examples_per_sense"] for point in self._points]
    if (minimum := min(config.seeds, *example_counts)) < 1:
      raise RefitError(
        f"config.seeds and examples_per_sense must be 1 or more, not {minimum}."
      )
    self._store = grid_models.ModelStore(config, workdir, data, overrides)
    spec = self._store.create_spec(baseline, 0)
    given_model = None if spec.method else self._store.load_model(spec)
    self._metrics = metrics.load_metrics(config, data, given_model)
    self._values: dict[_Job, np.ndarray] = {}
    self._excluded = {
      metric.dataset: np.zeros(len(metric.mask), bool)
      for metric in self._metrics.values()
    }
    self._settings: dict[ModelSpec, grid.Point] = {}

  def _list_jobs(self, dataset: Dataset, point: grid.Point) -> tuple[_Job, ...]:
    """Returns a job for each seed, or one if no seed changes the result."""
    options = frozendict(grid.select_group(point, "options"))
    measure = point["measure"] if dataset.task == "similarity" else "refitted"
    jobs = (
      _Job(
        self._store.create_spec(point, seed),
        dataset,
        options,
        measure,
        (point["examples_per_sense"], seed) if dataset.is_sampled else (1, 0),
      )
      for seed in range(self._config.seeds)
    )
    return tuple(dict.fromkeys(jobs))

  def _list_effective_settings(self, point: grid.Point) -> set[str]:
    """Returns the names of the settings that can change a metric at `point`."""
    spec = self._store.create_spec(point, 0)
    self._store.compute_key(spec)  # fails early for a missing file or encoder
    method, options = self._store.describe_model(spec)
    options = options.replace(**grid.select_group(point, "options"))
    names = self._store.list_effective_settings(point)
    for dataset in self._excluded:
      if (
        dataset.uses_semcor
        and method == "contextual"
        and not spec.excludes_held_out
      ):
        raise RefitError(sources.SEMCOR_LEAK_MESSAGE)
      task, measure = dataset.task, point["measure"]
      fields = grid.list_effective_options(method, options, task, measure)
      names |= {f"options.{field}" for field in fields}
      names |= {"measure"} if task == "similarity" else set()
      names |= {"examples_per_sense"} if dataset.is_sampled else set()
    return names

  def _check_axes(self) -> None:
    """Rejects an axis that no metric depends on, whose gain would read as 0."""
    effective = set()
    for point, override in zip(self._points, self._overrides, strict=True):
      effective |= override.keys() & self._list_effective_settings(point)
    for name in grid.list_axis_names(self._overrides):
      if name not in effective:
        raise RefitError(
          f"config.grid.{name} has no effect: this model, with these settings,"
          f" ignores it on {', '.join(self._metrics)}. Remove it from the grid,"
          " or choose another model or config.metrics."
        )

  def _get_cache_key(self, job: _Job) -> tuple[object, ...]:
    return self._store.compute_key(job.spec), job.dataset.stamp

  def _run_sweep(self, model: api.Model, jobs: dict[_Job, Options]) -> None:
    """Computes `jobs`, which differ only in their measure and their arithmetic."""
    first, pending = next(iter(jobs)), collections.defaultdict(list)
    for job, options in jobs.items():
      pending[options, job.measure].append(job)
    paths: dict[tuple[Options, sweeps.Function], pathlib.Path] = {}
    for options, measure in pending:
      # A function's code and the data that it reads have no reliable digest.
      if not (callable(measure) or callable(options.smoothing)):
        inputs = (self._get_cache_key(first), options, measure, first.sampling)
        paths[options, measure] = self._workdir.get_cache_path(
          first.dataset.name, inputs, ".npy"
        )
    values = {
      key: np.load(path) for key, path in paths.items() if path.exists()
    }
    size = max(1, min(_MAX_SWEEP_POINTS, _MAX_SWEEP_WIDTH // model.dim))
    missing = [key for key in pending if key not in values]
    for keys in itertools.batched(missing, size, strict=False):
      points, measures = zip(*keys, strict=True)
      sweep = sweeps.Sweep.create(model.sense_model, points)
      run = datasets.Run(
        sweep, measures, model.saved.same_classifier, *first.sampling
      )
      for key, row in zip(keys, first.dataset.compute_values(run), strict=True):
        values[key] = row
        if key in paths:
          with atomic.stage_output(paths[key]) as temporary_path:
            np.save(temporary_path, row)
    for key, equal_jobs in pending.items():
      self._values |= dict.fromkeys(equal_jobs, values[key])

  def _run_model(self, spec: ModelSpec, jobs: Sequence[_Job]) -> None:
    model = self._store.load_model(spec)
    defaults = vars(model.sense_model.options)
    self._settings[spec] = spec.describe_settings() | {
      f"options.{name}": value for name, value in defaults.items()
    }
    arithmetic = {name: defaults[name] for name in sweeps.ARITHMETIC_OPTIONS}
    groups: dict[Any, dict[_Job, Options]] = collections.defaultdict(dict)
    for job in jobs:
      options = model.sense_model.options.replace(**job.changed_options)
      encoding_options = dataclasses.replace(options, **arithmetic)
      groups[job.dataset, job.sampling, encoding_options][job] = options
    for (dataset, _, options), group in groups.items():
      view = model.with_options(wordnet_examples=options.wordnet_examples)
      self._excluded[dataset] |= self._workdir.compute_cached(
        f"excluded_{dataset.name}",
        (self._get_cache_key(next(iter(group))), options.wordnet_examples),
        functools.partial(dataset.find_excluded, view),
      )
      self._run_sweep(model, group)

  def _select_items(self, name: str, metric: metrics.Metric) -> datasets.Mask:
    """Every point is scored on the items that no model of the grid excludes."""
    mask = metric.mask & ~self._excluded[metric.dataset]
    if not mask.any():
      raise RefitError(
        f"{name} has no item to score: a model or the inventory was built from"
        f" all {metric.mask.sum():,}."
      )
    excluded_count = metric.mask.sum() - mask.sum()
    if excluded_count and not metric.dataset.uses_semcor:
      warnings.warn(
        f"{excluded_count:,} of the {metric.mask.sum():,} items of {name} are"
        " left out, as a model or the inventory was built from them.",
        stacklevel=1,
      )
    return mask

  def _get_settings(self, point: grid.Point) -> grid.Point:
    """Returns the value of each axis at `point`, with defaults resolved."""
    resolved = self._settings[self._store.create_spec(point, 0)]
    return {
      name: resolved.get(name, point[name])
      if point[name] in (None, "")
      else point[name]
      for name in grid.list_axis_names(self._overrides)
    }

  def _score_metric(
    self, name: str, jobs_by_point: Sequence[tuple[_Job, ...]]
  ) -> list[Row]:
    dataset = self._metrics[name].dataset
    mask = self._select_items(name, self._metrics[name])
    clusters = statistics.encode_labels(np.asarray(dataset.clusters)[mask])
    runs = [[self._values[job] for job in jobs] for jobs in jobs_by_point]
    rows, baseline = [], None
    for point, values in zip(self._points, runs, strict=True):
      per_seed = [dataset.create_statistic(row, mask) for row in values]
      mean = statistics.average_runs(per_seed)
      baseline = baseline or mean
      # Points with equal settings share their arrays, and cannot differ.
      if list(map(id, values)) == list(map(id, runs[0])):
        gain, p_value = statistics.Score(0.0, 0.0, 0.0), 1.0
      else:
        gain, p_value = statistics.compare_paired(mean, baseline, clusters)
      scores = [100 * statistic.value for statistic in per_seed]
      std = round(float(np.std(scores, ddof=1)), 2) if scores[1:] else ""
      rows.append(
        {
          **self._get_settings(point),
          "Count": len(clusters),
          "Score": statistics.estimate_score(mean, clusters),
          "SD over seeds": std,
          "Gain": gain,
          "p": statistics.PValue(round(p_value, 3)),
        }
      )
    return rows

  def score_points(self) -> dict[str, list[Row]]:
    self._check_axes()
    jobs = {
      dataset: [self._list_jobs(dataset, point) for point in self._points]
      for dataset in self._excluded
    }
    jobs_by_model = collections.defaultdict(list)
    for job in itertools.chain(*itertools.chain(*jobs.values())):
      jobs_by_model[job.spec].append(job)
    for spec, model_jobs in jobs_by_model.items():
      self._run_model(spec, model_jobs)
    return {
      name: self._score_metric(name, jobs[metric.dataset])
      for name, metric in self._metrics.items()
    }


def score_grid(
  config: ConfigDict,
  overrides: Sequence[grid.Point],
  workdir: Workdir,
  data: sources.Sources,
) -> dict[str, list[Row]]:
  """Returns a table for each metric, with a row for each of `overrides`.

  A row has the value of each overridden setting, then its scores. Gains are over
  the first row.
  """
  return _Ablation(config, overrides, workdir, data).score_points()
