"""Metrics, with intervals and paired tests that resample clusters of items.

Items of one cluster (a lemma, or a document) may be correlated. `clusters` has
a label for each item; None makes each item a cluster of its own.
"""

import collections
from collections.abc import Sequence
import dataclasses
import functools
from typing import Any, NamedTuple

from jaxtyping import Float
import numpy as np
lazy from scipy import special

from refit_jax.evaluation import resampling
from refit_jax.evaluation.resampling import Indices as Indices
from refit_jax.evaluation.resampling import Statistic as Statistic
from refit_jax.evaluation.resampling import Values as Values

_SIGNIFICANCE_LEVEL = 0.05
_NORMAL_QUANTILE = 1.959963984540054
_MIN_CLUSTER_COUNT = 6
_BIN_COUNT = 15
_MAX_SWAP_BLOCKS = 20
_MAX_BLOCK_CELLS = 1 << 16


class Score(NamedTuple):
  """In percent, with its 95% interval."""

  value: float
  low: float
  high: float

  def __str__(self) -> str:
    if np.isnan(self.value):
      return "-"
    return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"


class PValue(float):
  """Prints with three decimals, and never as 0."""

  def __str__(self) -> str:
    return f"{max(self, 0.001):.3f}"


class Difference(NamedTuple):
  gain: Score
  p_value: float  # two-sided


_NO_SCORE = Score(np.nan, np.nan, np.nan)


def create_mean_statistic(values: Any) -> Statistic:
  array = np.asarray(values, float)
  is_binary = bool(np.isin(array, (0, 1)).all())
  statistic = resampling.create_ratio_statistic(
    array, np.ones(len(array)), is_binary
  )
  return dataclasses.replace(statistic, terms=array)


def average_runs(runs: Sequence[Statistic]) -> Statistic:
  """Averages one metric over several runs on the same items."""
  terms: list[Any] = [run.terms for run in runs]
  if all(run.sums for run in runs):  # each run is the mean of its terms
    mean = create_mean_statistic(np.mean(terms, 0))
    return dataclasses.replace(mean, is_proportion=runs[0].is_proportion)
  return dataclasses.replace(
    runs[0],
    compute=lambda indices: sum(run(indices) for run in runs) / len(runs),
    terms=np.mean(terms, 0),
    sums=None,
    resample=lambda *args: np.mean([r.compute_samples(*args) for r in runs], 0),
  )


def encode_labels(labels: Any) -> Indices:
  """Returns the index of each label among the sorted, distinct labels."""
  if isinstance(labels, np.ndarray):
    is_id = labels.dtype.kind == "i" and len(labels) and labels.min() >= 0
    if is_id and labels.max() < 4 * len(
      labels
    ):  # counting is faster than sorting
      return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    return np.unique(labels, return_inverse=True)[1]
  codes = {label: code for code, label in enumerate(sorted(set(labels)))}
  return np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))


def _standardize_ranks(codes: Indices) -> Float[np.ndarray, " items"]:
  """Midranks of `codes`, with mean 0 and variance 1; zeros if all are tied."""
  counts = np.bincount(codes)
  ranks = (counts.cumsum() - (counts + len(codes)) / 2)[codes]
  return ranks / np.sqrt(ranks @ ranks / max(len(codes), 1) + 1e-30)


def _resample_spearman(
  x: Indices, y: Indices, repeats: resampling.Repeats, cluster_ids: Indices
) -> Float[np.ndarray, " samples"]:
  """Ranks the items of each sample again, as weighted by their repeats."""
  layouts = [(np.argsort(c), c, np.bincount(c).cumsum() - 1) for c in (x, y)]

  def compute_ranks(
    weights: np.ndarray, order: Indices, codes: Indices, ends: Indices
  ) -> np.ndarray:
    """Twice the centered midranks: the weight below, minus the weight above."""
    totals = weights.take(order, 1).cumsum(1).take(ends, 1)
    ranks = totals - totals[:, -1:]
    ranks[:, 1:] += totals[:, :-1]
    return ranks.take(codes, 1)

  samples = []
  for block in np.array_split(
    repeats, len(repeats) * len(x) // _MAX_BLOCK_CELLS + 1
  ):
    weights = block.take(cluster_ids, 1)
    a, b = (compute_ranks(weights, *layout) for layout in layouts)
    squares = np.vecdot(weights * a, a) * np.vecdot(weights * b, b)
    samples.append(np.vecdot(weights * a, b) / np.sqrt(squares + 1e-30))
  return np.concatenate(samples)


def _compute_rank_influence(
  codes: Indices, other_ranks: np.ndarray, correlation: float
) -> Float[np.ndarray, " items"]:
  """The part of Spearman's influence function that ranking `codes` adds."""
  ranks, counts = _standardize_ranks(codes), np.bincount(codes)
  std = np.sqrt((1 - np.sum((counts / len(codes)) ** 3)) / 12 + 1e-30)
  sums = np.bincount(codes, other_ranks - correlation * ranks) / len(codes)
  # An item raises the rank of each greater item by 1, and of a tied one by 1/2.
  shifts = (sums.sum() - sums.cumsum() + sums / 2)[codes] / std
  influence = shifts - correlation / 2 * ranks**2
  return influence - influence.mean() if len(counts) > 1 else 0 * ranks


def _linearize_spearman(x: Indices, y: Indices) -> Statistic:
  """A mean with the correlation's value and, to first order, its variance."""
  x_ranks, y_ranks = _standardize_ranks(x), _standardize_ranks(y)
  terms = x_ranks * y_ranks
  statistic = create_mean_statistic(
    terms
    + _compute_rank_influence(x, y_ranks, terms.mean())
    + _compute_rank_influence(y, x_ranks, terms.mean())
  )
  return dataclasses.replace(statistic, is_proportion=False)


def create_spearman_statistic(
  first: Any, second: Any, max_reranked_items: int = 10_000
) -> Statistic:
  """Above `max_reranked_items` items, a resample's value is approximate."""
  x, y = encode_labels(first), encode_labels(second)
  if len(x) > max_reranked_items:
    return _linearize_spearman(x, y)

  def compute_terms(indices: Indices) -> np.ndarray:
    return _standardize_ranks(x[indices]) * _standardize_ranks(y[indices])

  terms = compute_terms(np.arange(len(x)))
  resample = functools.partial(_resample_spearman, x, y)
  return Statistic(
    lambda i: compute_terms(i).mean(), len(x), terms, resample=resample
  )


def _assign_bins(confidences: np.ndarray) -> np.ndarray:
  return np.minimum(confidences * _BIN_COUNT, _BIN_COUNT - 1).astype(int)


def create_calibration_statistic(
  confidences: np.ndarray, is_correct: np.ndarray
) -> Statistic:
  """The mean gap between confidence and accuracy, over bins of equal width."""
  bins, gaps = _assign_bins(confidences), confidences - is_correct

  def aggregate(cluster_ids: Indices, rows: Any = slice(None)) -> np.ndarray:
    sizes = np.bincount(cluster_ids)
    cells = cluster_ids * _BIN_COUNT + bins[rows]
    sums = np.bincount(cells, gaps[rows], len(sizes) * _BIN_COUNT)
    return np.column_stack([sums.reshape(-1, _BIN_COUNT), sizes])

  def combine(sums: np.ndarray) -> np.ndarray:
    return np.abs(sums[..., :-1]).sum(-1) / sums[..., -1]

  return Statistic(
    lambda rows: combine(aggregate(np.zeros_like(rows), rows)[0]),
    len(gaps),
    sums=resampling.Sums(aggregate, combine),
  )


def compute_reliability(
  confidences: np.ndarray, is_correct: np.ndarray
) -> Float[np.ndarray, "2 bins"]:
  """Returns the mean confidence and accuracy of each bin with at least 10 items."""
  bins = _assign_bins(confidences)
  keep_mask = (sizes := np.bincount(bins)) >= 10
  return np.array(
    [
      np.bincount(bins, x)[keep_mask] / sizes[keep_mask]
      for x in (confidences, is_correct)
    ]
  )


def _index_clusters(clusters: Values | None, item_count: int) -> Indices:
  if clusters is None:
    return np.arange(item_count)
  if len(clusters) != item_count:
    raise ValueError(f"{len(clusters)} cluster labels for {item_count} items")
  return encode_labels(clusters)


def _count_effective_clusters(cluster_ids: Indices) -> float:
  """Kish's count: how many clusters of equal size are as informative."""
  return len(cluster_ids) ** 2 / np.square(np.bincount(cluster_ids)).sum()


def _compute_multiplier(
  cluster_count: float, level: float = _SIGNIFICANCE_LEVEL
) -> float:
  """Student's quantile, times the correction of the bootstrap variance's bias."""
  if (degrees := cluster_count - 1) < 0.1:
    return 1e9  # one cluster says nothing about the variance
  quantile = special.stdtrit(degrees, 1 - level / 2)
  return float(quantile * np.sqrt(cluster_count / degrees))


def _create_score(
  value: float, low: float, high: float, minimum: float
) -> Score:
  low, high = np.clip([low, high], minimum, 1).tolist()
  # 100 * (203 / 400) is below 50.75, and would print unlike an equal precision.
  bounds = (value, min(low, value), max(high, value))
  return Score._make(round(100 * x, 13) for x in bounds)


def _compute_wilson_score(value: float, size: float) -> Score:
  z2 = _NORMAL_QUANTILE**2
  center = (value * size + z2 / 2) / (size + z2)
  radius = np.sqrt(z2 * (size * value * (1 - value) + z2 / 4)) / (size + z2)
  return _create_score(value, center - radius, center + radius, 0)


def _score_proportion(statistic: Statistic, cluster_ids: Indices) -> Score:
  """Wilson's interval at the effective sample size (Korn and Graubard, 1998).

  That size is at least the effective number of clusters, which it would be if
  each cluster's items were all equal.
  """
  value, size = statistic.value, _count_effective_clusters(cluster_ids)
  if 0 < value < 1 and 1 < size < statistic.item_count:
    variance = (
      resampling.bootstrap_statistic(statistic, cluster_ids).var() + 1e-30
    )
    estimate = min(value * (1 - value) / variance, statistic.item_count)
    shrinkage = (_NORMAL_QUANTILE / _compute_multiplier(size)) ** 2
    size = max(size, estimate * shrinkage)
  return _compute_wilson_score(value, size)


def _score_student(
  value: float,
  samples: Float[np.ndarray, " samples"],
  cluster_ids: Indices,
  prior_variance: float = 0,
  level: float = _SIGNIFICANCE_LEVEL,
) -> Score:
  count = _count_effective_clusters(cluster_ids)
  if (variance := samples.var()) > 1e-20:
    std = np.sqrt(variance + prior_variance)
    radius = _compute_multiplier(count, level) * std
    return _create_score(value, value - radius, value + radius, -1)
  # All clusters agree. This proportion of others could still be at a bound.
  unobserved = 1 - (level / 2) ** (1 / count)
  low, high = (value + unobserved * (bound - value) for bound in (-1, 1))
  return _create_score(value, low, high, -1)


def has_enough_clusters(clusters: Values) -> bool:
  """Whether the paired test can give p < 0.05 with these cluster labels."""
  return len(set(clusters)) >= _MIN_CLUSTER_COUNT


def estimate_score(
  statistic: Statistic, clusters: Values | None = None
) -> Score:
  """Scores `statistic`, with an interval from the cluster bootstrap's variance."""
  if not statistic.item_count:
    return _NO_SCORE
  cluster_ids = _index_clusters(clusters, statistic.item_count)
  if statistic.is_proportion:
    return _score_proportion(statistic, cluster_ids)
  samples = resampling.bootstrap_statistic(statistic, cluster_ids)
  return _score_student(statistic.value, samples, cluster_ids)


def estimate_accuracy(values: Values, clusters: Values | None = None) -> Score:
  return estimate_score(create_mean_statistic(values), clusters)


def _compute_prior_variance(
  contributions: Float[np.ndarray, " clusters"], cluster_ids: Indices
) -> float:
  """The variance that two more clusters with a typical difference would add.

  As in Agresti and Coull's interval, this keeps coverage when the systems
  differ in few clusters, where the bootstrap's variance is too small.
  """
  means = contributions * len(cluster_ids) / np.bincount(cluster_ids)
  squares = np.square(means[np.abs(means) > 1e-7])
  mean_square = squares.sum() / max(len(squares), 1)
  return 2 * mean_square / _count_effective_clusters(cluster_ids) ** 2


def compare_paired(
  statistic: Statistic,
  baseline: Statistic,
  clusters: Values | None = None,
  comparison_count: int = 1,
) -> Difference:
  """Compares two systems on the same items.

  The intervals of `comparison_count` comparisons hold together (Bonferroni). Each
  includes 0 unless the test rejects equality at 5% / `comparison_count`. The
  p-value is not adjusted: see `adjust_p_values`.
  """
  if not statistic.item_count:
    return Difference(_NO_SCORE, np.nan)
  cluster_ids = _index_clusters(clusters, statistic.item_count)
  paired = resampling.PairedClusters(statistic, baseline, cluster_ids)
  level = _SIGNIFICANCE_LEVEL / comparison_count
  value, low, high = _score_student(
    statistic.value - baseline.value,
    resampling.bootstrap_statistic(statistic, cluster_ids)
    - resampling.bootstrap_statistic(baseline, cluster_ids),
    cluster_ids,
    _compute_prior_variance(paired.compute_contributions(), cluster_ids),
    level,
  )
  p_value = paired.compute_p_value(min(comparison_count, _MAX_SWAP_BLOCKS))
  if p_value > level:
    low, high = min(low, 0.0), max(high, 0.0)
  return Difference(Score(value, low, high), p_value)


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
  """Holm's (1979) adjustment, which bounds the chance of any false rejection."""
  order = np.argsort(p_values)
  scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
  adjusted = np.minimum(np.maximum.accumulate(scaled), 1)
  return adjusted[np.argsort(order)].tolist()


def estimate_gain(
  values: Values, baseline: Values, clusters: Values | None = None
) -> Score:
  """Returns the mean of `values` minus that of `baseline`, on the same items."""
  return compare_paired(
    create_mean_statistic(values), create_mean_statistic(baseline), clusters
  ).gain


def compute_adjusted_rand_index(
  first: Sequence[Any], second: Sequence[Any]
) -> float:
  def count_pairs(*labels: Sequence[Any]) -> float:
    sizes = collections.Counter(zip(*labels, strict=True)).values()
    return sum(size * (size - 1) for size in sizes) / 2

  joint, a, b = (
    count_pairs(first, second),
    count_pairs(first),
    count_pairs(second),
  )
  expected = a * b / max(len(first) * (len(first) - 1) / 2, 1)
  maximum = (a + b) / 2
  return (
    1.0 if maximum == expected else (joint - expected) / (maximum - expected)
  )


def compute_roc_curve(
  scores: Any, labels: Any
) -> Float[np.ndarray, "2 points"]:
  """Returns the false and true positive rates, at each distinct score."""
  order = np.argsort(-np.asarray(scores))
  is_positive = np.asarray(labels, bool)[order]
  is_threshold = np.append(np.diff(np.asarray(scores)[order]) != 0, True)
  rates = [
    np.cumsum(mask)[is_threshold] / max(mask.sum(), 1)
    for mask in (~is_positive, is_positive)
  ]
  return np.pad(rates, ((0, 0), (1, 0)))


def create_roc_area_statistic(
  scores: np.ndarray, labels: np.ndarray
) -> Statistic:
  """The probability that a true label has a higher score than a false one."""

  def compute_area(rows: Indices) -> float:
    false_rates, true_rates = compute_roc_curve(scores[rows], labels[rows])
    return float(np.trapezoid(true_rates, false_rates))

  return Statistic(compute_area, len(scores))
