import numpy as np

from refit_jax.skipgram import stick_breaking


def test_expected_prior_matches_sampled_sticks():
  counts, rng = np.array([[5.0, 2, 0]]), np.random.default_rng(0)
  first, second = rng.beta(6, 2.25, 200_000), rng.beta(3, 0.25, 200_000)
  sampled = [first, (1 - first) * second, (1 - first) * (1 - second)]
  np.testing.assert_allclose(
    stick_breaking.compute_expected_prior(counts, 0.25)[0],
    np.mean(sampled, 1),
    atol=2e-3,
  )
