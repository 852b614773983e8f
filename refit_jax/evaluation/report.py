"""The reports of `refit evaluate`: one for each system, on the same items."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from refit_jax.evaluation import comparison
from refit_jax.evaluation import statistics
from refit_jax.evaluation.outcomes import Outcomes
from refit_jax.evaluation.predictions import Predictions
from refit_jax.evaluation.scored_items import ScoredItems

# Its fields depend on the task. docs/evaluation.md lists them.
type Report = dict[str, Any]
type Columns = Mapping[str, list[str]]  # to group by

METRIC_TITLES = {
  "precision": "precision",
  "recall": "recall",
  "f1": "F1",
  "accuracy": "accuracy",
  "spearman": "Spearman",
  "pearson": "Pearson",
  "macro_f1": "macro F1",
  "calibration_error": "ECE",
}


def _compare_groups(
  systems: Sequence[Outcomes], cluster_ids: statistics.Indices, columns: Columns
) -> list[list[comparison.Summary]]:
  """Returns each system's summary of each group."""
  by_system: list[list[comparison.Summary]] = [[] for _ in systems]
  for column, values in columns.items():
    groups = comparison.split_groups(values)
    summaries = comparison.compare_subsets(
      systems, cluster_ids, [*groups.values()]
    )
    for value, subset in zip(groups, summaries, strict=True):
      for rows, summary in zip(by_system, subset, strict=True):
        rows.append({"column": column, "value": value or None, **summary})
  return by_system


def create_reports(
  items: ScoredItems, systems: Mapping[str, Predictions], columns: Columns
) -> list[Report]:
  scorer, cluster_ids = items.scorer, items.cluster_ids
  scored = list(map(scorer.score_predictions, systems.values()))
  (summaries,) = comparison.compare_subsets(scored, cluster_ids)
  groups = _compare_groups(scored, cluster_ids, columns)
  return [
    {
      "system": name,
      "task": items.dataset.task.value,
      "metric": scored[index].metric,
      **summaries[index],
      "resample": items.resample,
      "cluster_count": int(cluster_ids.max()) + 1,
      **scorer.describe_system(predictions, scored[index], cluster_ids),
      "groups": groups[index],
      **items.count_omissions(),
      "predictions_without_instance": predictions.unmatched_count,
    }
    for index, (name, predictions) in enumerate(systems.items())
  ]


def iterate_disagreements(
  items: ScoredItems, systems: Mapping[str, Predictions], columns: Columns
) -> Iterator[dict[str, Any]]:
  """Yields an input row, with `predictions`, for each item that they differ on."""
  for index in items.scorer.find_disagreements([*systems.values()]).tolist():
    answers = {name: system.answers[index] for name, system in systems.items()}
    yield {
      "id": items.dataset.ids[index] or str(items.numbers[index]),
      **{name: column[index] or None for name, column in columns.items()},
      **items.scorer.describe_item(index),
      "predictions": {
        name: list(answer) if isinstance(answer, tuple) else answer
        for name, answer in answers.items()
      },
    }


def _format_metrics(
  summary: comparison.Summary, metric: str, is_rounded: bool
) -> dict[str, Any]:
  cells = {"items": summary["uses"], "answered": summary["answered"]}
  for name, title in METRIC_TITLES.items():
    if name == metric:
      cells[title] = statistics.Score(**summary["score"])
    elif isinstance(value := summary.get(name), float):
      cells[title] = round(value, 1) if is_rounded else value
  if (p_value := summary["p_value"]) is not None:
    cells["difference"] = statistics.Score(**summary["difference"])
    cells["p"] = statistics.PValue(p_value) if is_rounded else p_value
  return cells


def create_table(
  reports: Sequence[Report], is_rounded: bool
) -> list[dict[str, Any]]:
  """Returns rows for `tables`: each system on all items, and then on each group."""
  subsets: list[tuple[dict[str, Any], Sequence[Report]]] = [({}, reports)]
  for groups in zip(*(report["groups"] for report in reports), strict=True):
    labels = {"column": groups[0]["column"], "group": groups[0]["value"]}
    subsets[0][0].update(column=None, group="all")
    subsets.append((labels, groups))
  rows = [
    labels
    | {"system": report["system"]}
    | _format_metrics(summary, report["metric"], is_rounded)
    for labels, summaries in subsets
    for report, summary in zip(reports, summaries, strict=True)
  ]
  order = ["column", "group", "system", "items", "answered"]
  order += (*METRIC_TITLES.values(), "difference", "p")
  titles = [title for title in order if any(title in row for row in rows)]
  return [{title: row.get(title) for title in titles} for row in rows]
