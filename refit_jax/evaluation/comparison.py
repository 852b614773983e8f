"""Scores several systems on the same items, and tests each against the first."""

from collections.abc import Sequence
import contextlib
from typing import Any, TypedDict

import numpy as np

from refit_jax.evaluation import statistics
from refit_jax.evaluation.outcomes import Outcomes
from refit_jax.evaluation.statistics import Indices


class Estimate(TypedDict):
  """A percentage, with its 95% interval."""

  value: float
  low: float
  high: float


# `uses`, `answered`, `score`, `difference`, `p_value`, `unadjusted_p_value`, and
# the task's metrics.
type Summary = dict[str, Any]


def serialize_score(score: statistics.Score) -> Estimate:
  value, low, high = map(float, score)
  return {"value": value, "low": low, "high": high}


def summarize_system(outcomes: Outcomes, cluster_ids: Indices) -> Summary:
  score = statistics.estimate_score(outcomes.statistic, cluster_ids)
  return {
    "uses": len(cluster_ids),
    "answered": int(outcomes.is_answered.sum()),
    **outcomes.compute_metrics(),
    "score": serialize_score(score),
    **dict.fromkeys(("difference", "p_value", "unadjusted_p_value")),
  }


def compare_subsets(
  systems: Sequence[Outcomes],
  cluster_ids: Indices,
  subsets: Sequence[Indices | None] = (None,),
) -> list[list[Summary]]:
  """Returns each subset's summary of each system. The subset None has all items.

  P-values and the intervals of differences are corrected for all the comparisons
  with the first system, in all of `subsets`.
  """
  comparison_count = (len(systems) - 1) * len(subsets)
  summaries: list[list[Summary]] = []
  for rows in subsets:
    parts = systems if rows is None else [s.take(rows) for s in systems]
    clusters = cluster_ids if rows is None else cluster_ids[rows]
    summaries.append([summarize_system(part, clusters) for part in parts])
    for summary, part in zip(summaries[-1][1:], parts[1:], strict=True):
      gain, summary["unadjusted_p_value"] = statistics.compare_paired(
        part.statistic, parts[0].statistic, clusters, comparison_count
      )
      summary["difference"] = serialize_score(gain)
  tested = [summary for subset in summaries for summary in subset[1:]]
  p_values = statistics.adjust_p_values(
    [s["unadjusted_p_value"] for s in tested]
  )
  for summary, p_value in zip(tested, p_values, strict=True):
    summary["p_value"] = p_value
  return summaries


def split_groups(values: Sequence[str]) -> dict[str, Indices]:
  """Returns the indices of each distinct value, in numeric or else text order."""
  codes = statistics.encode_labels(values)
  order = np.argsort(codes, kind="stable")
  groups = np.split(order, np.bincount(codes).cumsum()[:-1])
  by_value = {values[rows[0]]: rows for rows in groups}
  with contextlib.suppress(ValueError):
    return {
      v: by_value[v] for v in sorted(by_value, key=lambda v: float(v or "-inf"))
    }
  return by_value
