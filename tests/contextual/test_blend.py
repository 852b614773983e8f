import numpy as np
from scipy import special

from refit_jax.contextual import blend as blends
from refit_jax.evaluation import statistics
from refit_jax.runtime import ragged
from tests.contextual.helpers import normalize_vectors


def test_fit_recovers_generating_parameters():
  rng, size, row_count = np.random.default_rng(0), 600, 30_000
  labeled_counts = rng.choice([0, 1, 2, 20], size).astype(float)
  definitions = normalize_vectors(rng.normal(size=(size, 8)))
  means = (
    normalize_vectors(definitions + rng.normal(size=(size, 8)))
    * (labeled_counts > 0)[:, None]
  )
  counts, ranks = (
    rng.geometric(0.1, size) - 1.0,
    np.tile([1.0, 2, 3], size // 3),
  )
  contexts, ids = (
    normalize_vectors(rng.normal(size=(row_count, 8))),
    3 * rng.integers(size // 3, size=(row_count, 1)) + np.arange(3),
  )
  trust = labeled_counts / (labeled_counts + 1.5)
  logits = 5 * np.einsum(
    "ud,ucd->uc",
    contexts,
    normalize_vectors(definitions + 2 * trust[:, None] * means)[ids],
  )
  logits += (0.8 * np.log(counts + 4 / ranks) - 1.0 * trust)[ids]
  gold_indices = (logits + rng.gumbel(size=logits.shape)).argmax(1)
  fold_ids = np.arange(row_count) % 2

  def fit_labels(indices):
    return blends.fit_blend(
      contexts,
      ragged.Ragged.from_lengths(ids.ravel(), np.full(row_count, 3)),
      (np.arange(3) == indices[:, None]).ravel(),
      blends.Evidence(definitions, means, labeled_counts, counts, ranks),
      1.0,
      fold_ids,
    )

  fitted, actual = fit_labels(gold_indices)
  # A fold's logits do not depend on its own labels.
  _, relabeled = fit_labels(gold_indices * fold_ids)
  assert ((relabeled == actual).reshape(-1, 3).all(1) == (fold_ids == 0)).all()
  np.testing.assert_allclose(fitted, [2, 1.5, 5, 0.8, 4, 1], rtol=0.25)
  exponentials = special.softmax(actual.reshape(-1, 3), 1)
  error = statistics.create_calibration_statistic(
    exponentials.max(1), exponentials.argmax(1) == gold_indices
  )
  assert error.value < 0.01
