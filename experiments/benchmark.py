"""Times training, queries and the encoder, and their baselines where any exist."""

from collections.abc import Iterator

from ml_collections.config_dict import ConfigDict

from experiments.lib import harness
from experiments.lib.sources import Sources
from experiments.lib.timings import baselines
from experiments.lib.timings import building
from experiments.lib.timings import encoder
from experiments.lib.timings import queries
from experiments.lib.timings import refitting
from experiments.lib.timings import search
from experiments.lib.timings import training
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.runtime import process
from refit_jax.runtime.errors import RefitError

PARTS = {
  "training": training.run_benchmark,
  "queries": queries.run_benchmark,
  "refitting": refitting.run_benchmark,
  "encoder": encoder.run_benchmark,
  "search": search.run_benchmark,
  "making": building.run_benchmark,
}
_LABEL_COLUMNS = ("Trainer", "Task", "Runner", "Precision")


def _run_parts(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> Iterator[tuple[str, list[Row]]]:
  names = harness.parse_choices("part", config.parts, PARTS)
  if config.peers and {"training", "encoder"} & set(names):
    baselines.find_python()  # fails before any part has run
  for name in names:
    try:
      yield name.title(), list(PARTS[name](config, workdir, data))
    except ModuleNotFoundError as error:
      raise RefitError(
        f"The baseline {error.name} is missing. Run `pip install '.[peers]'`, or"
        " pass --config.peers=False."
      ) from error


def _format_label(part: str, row: Row) -> str:
  return f"{part}: {', '.join(str(row[c]) for c in _LABEL_COLUMNS if c in row)}"


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  # Nothing is cached: timings are comparable only within one run.
  tables = dict(_run_parts(config, workdir, data))
  workdir.write_report(tables)
  ratios = {
    _format_label(part, row): ratio
    for part, rows in tables.items()
    for row in rows
    if isinstance(ratio := row.get("Ratio"), float)
  }
  with workdir.open_plot("ratios", size=(8, 3.5)) as (axis,):
    axis.bar_label(axis.barh(list(ratios), list(ratios.values())), padding=3)
    axis.axvline(1, color="k", linewidth=1)
    axis.invert_yaxis()
    axis.set(xlabel="Speed relative to the baseline", xmargin=0.1)


if __name__ == "__main__":
  # The time of a first call must include compilation.
  process.disable_compilation_cache()
  harness.main("benchmark", run_experiment)
