import numpy as np
import pytest

from refit_jax.tasks import word_in_context


def test_fit_logistic_matches_scikit_learn():
  linear_model = pytest.importorskip("sklearn.linear_model")
  rng = np.random.default_rng(0)
  features = rng.normal(size=(2000, 3)) * [1, 0.01, 5] + 0.8
  labels = features @ [1, 50, 0] + rng.logistic(size=2000) > 41
  reference = linear_model.LogisticRegression(
    alpha=1e-9, tol=1e-10, max_iter=9999
  )
  expected = reference.fit(features, labels).predict_proba(features)[:, 1]
  weights = word_in_context.fit_logistic(features, labels)
  actual = word_in_context.apply_logistic(weights, features)
  np.testing.assert_allclose(actual, expected, atol=5e-3)
