import itertools

import numpy as np
import pytest

from refit_jax.sense_model import batch_ops
from refit_jax.tasks.induction import change_statistics


def sample_vectors(rng, count, shift=0.0):
  vectors = 1 + rng.normal(size=(count, 16))
  vectors[:, 0] += shift
  return batch_ops.normalize_rows(vectors).astype(np.float32)


def compute_excess(first, second):
  within = [
    np.mean([1 - a @ b for a, b in itertools.combinations(rows, 2)])
    for rows in (first, second)
  ]
  return 1 - (first @ second.T).mean() - np.mean(within)


def test_distances_match_means_over_pairs():
  vectors = sample_vectors(np.random.default_rng(0), 9)
  gram = vectors @ vectors.T * (1 - np.eye(9))
  weights = np.eye(2)[[0] * 4 + [1] * 5].T[None]
  between, excess = change_statistics.compute_distances(gram, weights)
  first, second = vectors[:4], vectors[4:]
  assert between[0, 0, 1] == pytest.approx(1 - (first @ second.T).mean())
  assert excess[0, 0, 1] == pytest.approx(
    compute_excess(first, second), abs=1e-6
  )


def test_p_value_approximates_the_exact_one():
  rng = np.random.default_rng(0)
  groups = [sample_vectors(rng, 4), sample_vectors(rng, 5, 2.5)]
  vectors, observed = np.concatenate(groups), compute_excess(*groups)
  expected = np.mean(
    [
      compute_excess(vectors[[*rows]], np.delete(vectors, rows, 0))
      >= observed - 1e-6
      for rows in itertools.combinations(range(9), 4)
    ]
  )
  actual = [
    change_statistics.measure_change(groups, 9999, seed).p_value
    for seed in range(30)
  ]
  assert np.mean(actual) == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("sizes", [(20, 20), (5, 60), (8, 15, 30)])
def test_false_positive_rate_is_the_stated_one(sizes):
  rng = np.random.default_rng(1)
  p_values = np.array(
    [
      change_statistics.measure_change(
        [sample_vectors(rng, size) for size in sizes], 199, seed
      ).p_value
      for seed in range(200)
    ]
  )
  assert 0.04 < np.mean(p_values <= 0.1) < 0.16


def test_interval_covers_the_score_of_a_large_sample():
  rng = np.random.default_rng(2)

  def measure_sample(size):
    groups = [sample_vectors(rng, size), sample_vectors(rng, size, 3)]
    return change_statistics.measure_change(groups, 99, 0)

  expected = measure_sample(600)
  assert expected.p_value == 1 / 100
  intervals = [measure_sample(40).interval for _ in range(40)]
  assert np.mean([a <= expected.score <= b for a, b in intervals]) >= 0.85
  assert max(b - a for a, b in intervals) < expected.score / 2


def test_each_document_counts_once():
  vectors = np.float32([[1, 0], [0, 1], [0, 3]])
  actual = change_statistics.average_documents(vectors, ["a", "b", "a"])
  assert actual.tolist() == [[0.5, 1.5], [0, 1]]
