"""Measures and tests the difference between groups of documents' vectors.

For two groups, let `between` be the mean cosine distance between their documents,
and `excess` be `between` less the mean distance within a group. Without change,
`excess` has the expectation 0 at any group sizes: it is half of an unbiased
estimate of the squared distance between the groups' means. The test uses it.
`between` also rises with polysemy, and agrees better with people's ratings.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from jaxtyping import Float, Int
import numpy as np

# The score is between ** (1 - _EXCESS_POWER) * excess ** _EXCESS_POWER.
_EXCESS_POWER = 0.25
_NOISE_DISCOUNT = 0.5  # standard deviations
_RESAMPLE_COUNT = 400
_EXCEEDANCE_COUNT = 20  # at which the permutation test stops
_MAX_BATCH_SIZE = 4096

type Gram = Float[np.ndarray, "documents documents"]
type Weights = Float[np.ndarray, "samples groups documents"]


class Change(NamedTuple):
  score: float
  interval: tuple[float, float]
  p_value: float
  pair_scores: Float[np.ndarray, "groups groups"]


def average_documents(
  vectors: Float[np.ndarray, "rows dim"], documents: Sequence[Hashable]
) -> Float[np.ndarray, "documents dim"]:
  """Each document then counts once, however often it has the word."""
  ids = {document: row for row, document in enumerate(dict.fromkeys(documents))}
  rows = np.array(list(map(ids.get, documents)))
  sums = np.zeros((len(ids), vectors.shape[1]), np.float32)
  np.add.at(sums, rows, vectors)
  return sums / np.bincount(rows)[:, None].astype(np.float32)


def compute_distances(
  gram: Gram, weights: Weights
) -> tuple[Float[np.ndarray, "samples groups groups"], ...]:
  """Returns `between` and `excess`. No document is paired with itself.

  `gram` has a zero diagonal. `weights` counts each document in each group.
  """
  products = (weights.reshape(-1, len(gram)) @ gram).reshape(weights.shape)
  sizes, transposed = weights.sum(2), weights.swapaxes(1, 2)
  pair_counts = sizes[:, :, None] * sizes[:, None] - weights @ transposed
  between = 1 - products @ transposed / np.maximum(pair_counts, 1)
  within = between.diagonal(axis1=1, axis2=2)
  return between, between - (within[:, :, None] + within[:, None]) / 2


def _average_pairs(values: np.ndarray) -> Float[np.ndarray, " samples"]:
  first, second = np.triu_indices(values.shape[1], 1)
  return values[:, first, second].mean(1)


def _combine_distances(between: np.ndarray, excess: np.ndarray) -> np.ndarray:
  between, excess = np.maximum(between, 0), np.maximum(excess, 0)
  return between ** (1 - _EXCESS_POWER) * excess**_EXCESS_POWER


def _permute_groups(
  gram: Gram,
  groups: Int[np.ndarray, " documents"],
  count: int,
  rng: np.random.Generator,
) -> Float[np.ndarray, "count groups groups"]:
  """Returns `excess` for `count` random assignments of the documents."""
  permuted = rng.permuted(np.tile(groups, (count, 1)), axis=1)
  weights = permuted[:, None] == np.arange(groups.max() + 1)[:, None]
  return compute_distances(gram, weights.astype(np.float32))[1]


def _compute_p_value(
  gram: Gram,
  groups: Int[np.ndarray, " documents"],
  excess: float,
  max_count: int,
  rng: np.random.Generator,
) -> float:
  """Besag and Clifford's (1991) sequential test: it stops early without change."""
  exceeds = np.zeros(0, bool)
  while len(exceeds) < max_count:
    count = min(
      max(len(exceeds), 128), _MAX_BATCH_SIZE, max_count - len(exceeds)
    )
    values = _average_pairs(_permute_groups(gram, groups, count, rng))
    exceeds = np.append(exceeds, values >= excess - 1e-6)  # ties count
    if len(indices := np.flatnonzero(exceeds)) >= _EXCEEDANCE_COUNT:
      return _EXCEEDANCE_COUNT / (int(indices[_EXCEEDANCE_COUNT - 1]) + 1)
  return (int(exceeds.sum()) + 1) / (max_count + 1)


def measure_change(
  group_vectors: Sequence[Float[np.ndarray, "documents dim"]],
  max_permutations: int,
  seed: int,
) -> Change:
  """Averages over all pairs of the groups, which have 2 or more documents each.

  The score discounts `excess` by part of its standard deviation without change, so
  that a rare word's noise does not raise its score. The interval resamples
  each group's documents, and has no discount.
  """
  rng, vectors = np.random.default_rng(seed), np.concatenate(group_vectors)
  sizes = list(map(len, group_vectors))
  groups, gram = np.repeat(np.arange(len(sizes)), sizes), vectors @ vectors.T
  np.fill_diagonal(gram, 0)
  counts = np.ones((1 + _RESAMPLE_COUNT, len(groups)), np.float32)
  counts[1:] = np.hstack(
    [rng.multinomial(n, np.full(n, 1 / n), _RESAMPLE_COUNT) for n in sizes]
  )
  masks = groups == np.arange(len(sizes))[:, None]
  between, excess = compute_distances(gram, counts[:, None] * masks)
  null = _permute_groups(gram, groups, _RESAMPLE_COUNT, rng)
  mean_between, mean_excess = _average_pairs(between), _average_pairs(excess)
  observed, noise = float(mean_excess[0]), _average_pairs(null).std()
  score = float(
    _combine_distances(mean_between[0], observed - _NOISE_DISCOUNT * noise)
  )
  resampled = _combine_distances(mean_between[1:], mean_excess[1:])
  low, high = np.quantile(resampled, [0.025, 0.975])
  return Change(
    score,
    (min(float(low), score), max(float(high), score)),
    _compute_p_value(gram, groups, observed, max_permutations, rng),
    _combine_distances(between[0], excess[0] - _NOISE_DISCOUNT * null.std(0)),
  )
