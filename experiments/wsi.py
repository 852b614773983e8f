"""Sense induction: the agreement of a model's own senses with gold clusters."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import harness
from experiments.lib import measures
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax import api
from refit_jax.evaluation import statistics
from refit_jax.text.occurrence import LabeledOccurrence


class WordScore(NamedTuple):
  pos: str
  adjusted_rand_index: float
  cluster_count: int


def _predict_clusters(
  model: api.Model, labeled: list[LabeledOccurrence]
) -> list[str | None]:
  """Returns each occurrence's most probable sense; None for an unknown word."""
  return [
    max(row["senses"], key=lambda sense: sense["probability"])["id"]
    if row["senses"]
    else None
    for row in model.senses([item.occurrence for item in labeled])
  ]


def _score_words(
  labeled: list[LabeledOccurrence], clusters: list[str | None]
) -> Iterator[WordScore]:
  groups = collections.defaultdict(list)
  for item, cluster in zip(labeled, clusters, strict=True):
    groups[item.occurrence.word, item.occurrence.pos].append(
      (item.senses[0], cluster)
    )
  for (_, pos), members in groups.items():
    gold, predicted = zip(*members, strict=True)
    agreement = statistics.compute_adjusted_rand_index(gold, predicted)
    yield WordScore(str(pos), agreement, len(set(predicted)))


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  labeled, rows, histograms = data.load_wsi(), [], {}
  for name, model, _ in measures.load_named_models(config, data):
    clusters = _predict_clusters(model.with_options(**config.options), labeled)
    words = list(_score_words(labeled, clusters))
    row: Row = {
      "Model": name,
      "Words": len(words),
      "Unknown uses": clusters.count(None),
    }
    for title, tags in (("ARI x 100", "nvar"), ("Nouns", "n"), ("Verbs", "v")):
      values = [word.adjusted_rand_index for word in words if word.pos in tags]
      row[title] = statistics.estimate_accuracy(values)
    cluster_counts = [word.cluster_count for word in words]
    row["Clusters per word"] = round(float(np.mean(cluster_counts)), 1)
    rows.append(row)
    histograms[name] = [word.adjusted_rand_index for word in words]
    lines = (
      f"{item.id.rpartition('.')[0]} {item.id} {cluster or 'unknown'}\n"
      for item, cluster in zip(labeled, clusters, strict=True)
    )
    workdir.write_file(f"predictions/{name}.key", "".join(lines))
  with workdir.open_plot("words") as (axis,):
    axis.hist(list(histograms.values()), 20, label=list(histograms))
    axis.set(xlabel="Adjusted Rand index", ylabel="Words")
    axis.legend()
  workdir.write_report({"SemEval-2010: mean over words": rows})


if __name__ == "__main__":
  harness.main("wsi", run_experiment)
