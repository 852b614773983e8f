import itertools

import numpy as np
import pytest

from refit_jax.sense_model import batch_ops
from refit_jax.tasks.induction import clustering


def sample_senses(sizes, seed=0):
  """Returns unit vectors that share a word's direction, and their senses."""
  rng = np.random.default_rng(seed)
  labels = np.repeat(np.arange(len(sizes)), sizes)
  centers = rng.normal(size=64) + 0.7 * rng.normal(size=(len(sizes), 64))
  noise = 0.6 * rng.normal(size=(len(labels), 64))
  return batch_ops.normalize_rows(centers[labels] + noise), labels


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
  "sizes", [[12], [200], [190, 10], [60, 30, 20, 10], [8, 6]]
)
def test_recovers_the_senses_and_their_number(sizes, seed):
  vectors, expected = sample_senses(sizes, seed)
  assert clustering.cluster_vectors(vectors).tolist() == expected.tolist()


def test_separations_match_means_over_pairs():
  vectors, labels = sample_senses([7, 5])
  first, second = vectors[:7], vectors[7:]
  within = [
    np.mean([a @ b for a, b in itertools.combinations(rows, 2)])
    for rows in (first, second)
  ]
  variance = 1 - (7 * within[0] + 5 * within[1]) / 12
  expected = np.mean(within) - (first @ second.T).mean() - variance * 12 / 35
  actual = clustering.compute_separations(
    vectors @ vectors.T, labels, np.arange(12)
  )
  assert actual[0, 1] == pytest.approx(expected)


def test_a_repeated_row_is_no_sense():
  vectors, _ = sample_senses([60, 1])
  repeated = np.concatenate([vectors, vectors[[-1] * 30]])
  assert not clustering.cluster_vectors(repeated).any()


def test_row_order_has_no_effect():
  vectors = np.random.default_rng(0).normal(size=(50, 3))
  order = np.random.default_rng(1).permutation(50)
  expected = clustering.cluster_vectors(vectors)
  assert expected.any()
  assert (clustering.cluster_vectors(vectors[order]) == expected[order]).all()


@pytest.mark.parametrize("row_count", [0, 1, 7])
def test_few_rows_make_one_cluster(row_count):
  labels = clustering.cluster_vectors(np.eye(8)[:row_count])
  assert labels.tolist() == [0] * row_count


def test_a_sense_needs_several_documents():
  vectors, labels = sample_senses([60, 30])
  rows = np.arange(90)
  for documents, expected in (
    (rows // 3, labels),
    (np.minimum(rows, 60), 0 * labels),
    (labels, labels),  # too few to use
  ):
    actual = clustering.cluster_vectors(vectors, documents=documents)
    assert (actual == expected).all()
