"""Scores a grid of settings against a baseline, over several seeds.

Choose settings by scws_tuning, semcor, few_shot or a development file of your own.
The other metrics are tests.
"""

from collections.abc import Sequence
import os
from typing import Any

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.configs import ablate as ablate_config
from experiments.lib import ablation
from experiments.lib import functions
from experiments.lib import grid
from experiments.lib import harness
from experiments.lib import sources
from experiments.lib import workdirs
from experiments.lib.workdirs import Workdir

_MAX_PLOTTED_POINTS = 20

type Tables = dict[str, list[ablation.Row]]

get_config = ablate_config.get_config


def _plot_gains(
  workdir: Workdir, tables: Tables, labels: Sequence[str]
) -> None:
  """A large grid shows the points with the highest gains on the first metric."""
  first_gains = [row["Gain"].value for row in next(iter(tables.values()))]
  ranking = np.argsort(-np.array(first_gains[1:]), kind="stable") + 1
  indices = [0, *sorted(ranking[:_MAX_PLOTTED_POINTS])]
  label_width = 0.08 * max(len(labels[index]) for index in indices)
  size = (3.5 * len(tables) + label_width + 1, 1.5 + 0.2 * len(indices))
  with workdir.open_plot("gains", len(tables), size) as axes:
    for (metric, rows), axis in zip(tables.items(), axes, strict=True):
      gains, errors = workdirs.compute_error_bars(
        rows[index]["Gain"] for index in indices
      )
      axis.errorbar(gains, range(len(indices)), xerr=errors, fmt="o")
      axis.axvline(0, color="k", linewidth=0.5)
      title = os.path.basename(metric)
      axis.set(title=title, xlabel="Gain over the baseline", yticks=[])
      axis.locator_params("x", nbins=5)
      axis.invert_yaxis()
    axes[0].set_yticks(
      range(len(indices)), [labels[index] for index in indices]
    )
    if len(indices) < len(labels):
      axes[0].set_ylabel(f"Best {len(indices) - 1} of {len(labels) - 1}")


def _write_report(
  workdir: Workdir, tables: Tables, overrides: Sequence[grid.Point]
) -> None:
  first_rows, axes = (
    next(iter(tables.values())),
    grid.list_axis_names(overrides),
  )
  names: dict[Any, str] = {}
  for axis in axes:
    names |= functions.assign_names(row[axis] for row in first_rows)

  def name_functions(row: ablation.Row) -> ablation.Row:
    return {title: names.get(cell, cell) for title, cell in row.items()}

  labels = [
    ", ".join(f"{k}={v}" for k, v in name_functions(override).items())
    or "baseline"
    for override in overrides
  ]
  _plot_gains(workdir, tables, labels)
  named = {
    name: list(map(name_functions, rows)) for name, rows in tables.items()
  }
  results = {
    name: [{"Settings": x, **row} for x, row in zip(labels, rows, strict=True)]
    for name, rows in named.items()
  }
  for rows in named.values():
    if all(row["SD over seeds"] == "" for row in rows):
      for row in rows:
        del row["SD over seeds"]
  workdir.write_report(named, results)


def run_experiment(
  config: ConfigDict, workdir: Workdir, data: sources.Sources
) -> Tables:
  overrides = [{}, *grid.list_overrides(config)]
  tables = ablation.score_grid(config, overrides, workdir, data)
  _write_report(workdir, tables, overrides)
  return tables


def run_grid(config: ConfigDict, workdir: str | os.PathLike[str]) -> Tables:
  """Runs the binary's experiment, and returns a table for each metric.

  The first row is the baseline. A row has each axis's value, by its dotted name.
  """
  return harness.run_in_directory(run_experiment, config, workdir)


if __name__ == "__main__":
  harness.main("ablate", run_experiment)
