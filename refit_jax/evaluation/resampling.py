"""The cluster bootstrap and the paired permutation test, with a fixed seed.

Both cost one pass over the items if the metric is a function of sums.
"""

from collections.abc import Callable, Iterator, Sequence
import dataclasses
import functools
from typing import Any, NamedTuple

from jaxtyping import Float, Int
import numpy as np

RESAMPLES = 1000
_MAX_EXACT_CLUSTERS = 14
# More clusters are merged at random. Unions of independent clusters are
# independent, so the variance and the test's level are unchanged.
_MAX_CLUSTERS = 4096

type Indices = Int[np.ndarray, " items"]
type Values = Sequence[Any] | np.ndarray
type Repeats = Float[np.ndarray, "samples clusters"]
type Combine = Callable[[Float[np.ndarray, "... columns"]], Any]


class Sums(NamedTuple):
  """A metric as `combine` of column sums, which `aggregate` gives by cluster."""

  aggregate: Callable[[Indices], Float[np.ndarray, "clusters columns"]]
  combine: Combine


@dataclasses.dataclass(frozen=True)
class Statistic:
  """A metric of `item_count` items, computed on any multiset of their indices."""

  compute: Callable[[Indices], Any]
  item_count: int
  # Per-item terms whose mean is the metric. A paired test needs these or `sums`.
  terms: Float[np.ndarray, " items"] | None = None
  # A proportion lies in [0, 1], and any other metric in [-1, 1].
  is_proportion: bool = False
  sums: Sums | None = None
  # A faster `compute_samples`, for a metric that has no `sums`.
  resample: Callable[[Repeats, Indices], np.ndarray] | None = None

  def __call__(self, indices: Indices) -> Any:
    return self.compute(indices)

  @functools.cached_property
  def value(self) -> float:
    return float(self.compute(np.arange(self.item_count)))

  def compute_samples(
    self, repeats: Repeats, cluster_ids: Indices
  ) -> np.ndarray:
    """Computes the metric for each row of `repeats`, a count for each cluster."""
    if self.sums:
      return self.sums.combine(repeats @ self.sums.aggregate(cluster_ids))
    if self.resample:
      return self.resample(repeats, cluster_ids)
    indices = np.arange(len(cluster_ids))
    return np.array(
      [self(indices.repeat(r[cluster_ids])) for r in repeats.astype(int)]
    )


def create_sum_statistic(
  columns: Sequence[np.ndarray], combine: Combine, is_proportion: bool
) -> Statistic:
  """Returns the metric `combine` of the sums of `columns`, on its last axis."""

  def compute(indices: Indices) -> Any:
    return combine(np.stack([c[indices].sum(-1) for c in columns], -1))

  def aggregate(cluster_ids: Indices) -> np.ndarray:
    return np.stack([np.bincount(cluster_ids, c) for c in columns], -1)

  sums = Sums(aggregate, combine)
  return Statistic(compute, len(columns[0]), None, is_proportion, sums)


def create_ratio_statistic(
  numerators: np.ndarray, denominators: np.ndarray, is_proportion: bool
) -> Statistic:
  return create_sum_statistic(
    (numerators, denominators), lambda s: s[..., 0] / s[..., 1], is_proportion
  )


def _assign_merged_clusters(cluster_count: int) -> Indices:
  return np.random.default_rng(0).permutation(cluster_count) % _MAX_CLUSTERS


@functools.lru_cache(2)
def _draw_repeats(cluster_count: int, sample_count: int) -> Repeats:
  """Returns the number of times that each bootstrap sample has each cluster."""
  shape = (sample_count, cluster_count)
  draws = np.random.default_rng(0).integers(cluster_count, size=shape)
  draws += cluster_count * np.arange(sample_count)[:, None]
  counts = np.bincount(draws.ravel(), minlength=draws.size)
  return counts.reshape(shape).astype(float)


def bootstrap_statistic(
  statistic: Statistic, cluster_ids: Indices
) -> Float[np.ndarray, " samples"]:
  """Computes `statistic` on samples of clusters that `cluster_ids` determines."""
  if (count := cluster_ids.max() + 1) > _MAX_CLUSTERS:
    cluster_ids = _assign_merged_clusters(count)[cluster_ids]
  repeats = _draw_repeats(min(count, _MAX_CLUSTERS), RESAMPLES)
  return statistic.compute_samples(repeats, cluster_ids)


def _get_sums(statistic: Statistic) -> Sums:
  if statistic.sums is None and (terms := statistic.terms) is not None:
    statistic = create_ratio_statistic(terms, np.ones(len(terms)), False)
  if statistic.sums is None:
    raise ValueError("A paired test needs each statistic's `terms` or `sums`.")
  return statistic.sums


class PairedClusters:
  """Two systems' outputs on the same clusters, any of which can be swapped."""

  def __init__(
    self, statistic: Statistic, baseline: Statistic, cluster_ids: Indices
  ):
    sums = _get_sums(statistic)
    first = sums.aggregate(cluster_ids)
    second = _get_sums(baseline).aggregate(cluster_ids)
    self._combine, self._deltas = sums.combine, first - second
    self._totals = first.sum(0), second.sum(0)
    self._observed = self._compute_difference(0)

  def _compute_difference(self, swapped_deltas: Any) -> Any:
    first, second = self._totals
    return self._combine(first - swapped_deltas) - self._combine(
      second + swapped_deltas
    )

  def compute_contributions(self) -> Float[np.ndarray, " clusters"]:
    """Returns each cluster's part of the difference between the two metrics."""
    return (self._observed - self._compute_difference(self._deltas)) / 2

  def _test_swaps(self, swaps: np.ndarray, deltas: np.ndarray) -> np.ndarray:
    """Marks the rows of `swaps` whose difference is at least the observed one."""
    differences = self._compute_difference(swaps.astype(float) @ deltas)
    return np.abs(differences) >= abs(self._observed) - 1e-12

  def compute_p_value(self, block_count: int = 1) -> float:
    """Tests, two-sided, that the systems are exchangeable within each cluster.

    Swaps their outputs on entire clusters: in every way if few clusters differ,
    and otherwise `block_count * RESAMPLES` times. Both are valid at any size.
    """
    deltas = self._deltas[np.abs(self._deltas).max(1) > 1e-9]
    if (count := len(deltas)) <= _MAX_EXACT_CLUSTERS:
      swaps = np.arange(1 << count)[:, None] >> np.arange(count) & 1
      return float(self._test_swaps(swaps, deltas).mean())
    if count > _MAX_CLUSTERS:
      merged_ids = _assign_merged_clusters(count)
      deltas = np.stack([np.bincount(merged_ids, d) for d in deltas.T], -1)
    extreme_count = sum(
      int(self._test_swaps(swaps, deltas).sum())
      for swaps in _draw_swaps(len(deltas), block_count)
    )
    return (extreme_count + 1) / (block_count * RESAMPLES + 1)


def _draw_swaps(cluster_count: int, block_count: int) -> Iterator[np.ndarray]:
  rng = np.random.default_rng(0)
  for _ in range(block_count):
    yield rng.integers(2, size=(RESAMPLES, cluster_count))
