"""Ablates each component of the contextual refitting model."""

from ml_collections.config_dict import ConfigDict

from experiments.configs import ablate as ablate_config
from experiments.lib import ablation
from experiments.lib import grid
from experiments.lib import harness
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir

# The values of `config.without`, and the setting that each overrides.
ABLATIONS: dict[str, grid.Point] = {
  "graph": {"build.graph": False},
  "other_words": {"build.other_words": 0.0},
  "tagged_means": {"build.tagged_means": False},
  "examples": {"build.wordnet_examples": False},
}
_METRIC_TITLES = {"semcor": "Held-out SemCor", "all_words": "ALL"}


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  overrides: dict[str, grid.Point] = {
    "Whole": {},
    "Another seed": {"build.seed": config.build.seed + 1},
  }
  if config.without:
    for name in harness.parse_choices("part", config.without, ABLATIONS):
      overrides[f"No {name.replace('_', ' ')}"] = ABLATIONS[name]
  settings = ablate_config.get_config(
    "smoke" if config.generated else "default"
  )
  settings.update(method="refit", encoder=config.encoder, seeds=1)
  settings.build, settings.metrics = config.build, ",".join(_METRIC_TITLES)
  tables = ablation.score_grid(settings, [*overrides.values()], workdir, data)
  rows: list[Row] = [{"Model": title} for title in overrides]
  for metric, title in _METRIC_TITLES.items():
    for row, scores in zip(rows, tables[metric], strict=True):
      row |= {title: scores["Score"], f"{title}, gain": scores["Gain"]}
  workdir.write_report({"Built on nine tenths of SemCor": rows})


if __name__ == "__main__":
  harness.main("refit", run_experiment)
