from hypothesis import given
from hypothesis import strategies as st
import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from refit_jax import core
from tests.core.helpers import SEEDS
from tests.core.helpers import sample_normal

_compute_log_posterior_jacobian = jax.jit(
  jax.jacrev(core.compute_log_posterior)
)


def test_posterior_matches_hand_computed_values():
  log_likelihood, log_prior, mask = (
    jnp.log(jnp.array([0.04, 0.01])),
    jnp.log(jnp.array([0.2, 0.8])),
    jnp.ones(2, bool),
  )
  np.testing.assert_allclose(
    core.sense_posterior(log_likelihood, log_prior, mask), [0.5, 0.5], atol=1e-6
  )
  # Square roots of only the likelihoods: 0.2 * 0.2 versus 0.1 * 0.8.
  np.testing.assert_allclose(
    core.sense_posterior(log_likelihood, log_prior, mask, 2.0, 1.0),
    [1 / 3, 2 / 3],
    atol=1e-6,
  )


@given(SEEDS, st.sampled_from([1.0, 1e3, 1e7]), st.integers(0, 4))
def test_posterior_is_masked_and_finite(seed, scale, sense_count):
  mask = np.arange(4) < sense_count
  log_likelihood = np.where(mask, sample_normal(seed, 4) * scale, np.nan)
  log_prior = np.where(mask, sample_normal(seed + 1, 4), -np.inf)
  actual = core.sense_posterior(log_likelihood, log_prior, mask, 3.0)
  assert not actual[sense_count:].any()
  if sense_count:
    expected = special.softmax(
      (log_likelihood[:sense_count].astype(float) + log_prior[:sense_count]) / 3
    )
    np.testing.assert_allclose(actual[:sense_count], expected, atol=1e-5)
  gradient = jax.grad(
    lambda f: core.sense_posterior(f, log_prior, mask, 3.0)[0]
  )(log_likelihood)
  assert np.isfinite(gradient).all()


@given(SEEDS, st.sampled_from([1.0, 1e3]), st.integers(0, 4))
def test_log_posterior_and_its_gradient_match_scipy(seed, scale, sense_count):
  mask = np.arange(4) < sense_count
  log_likelihood = np.where(mask, sample_normal(seed, 4) * scale, np.nan)
  log_prior = np.where(mask, sample_normal(seed + 1, 4), -np.inf)
  arguments = log_likelihood, log_prior, mask, 2.0
  expected, expected_jacobian = np.full(4, -np.inf), np.zeros((4, 4))
  if sense_count:
    logits = (log_likelihood.astype(float) + log_prior)[mask] / 2
    expected[mask] = special.log_softmax(logits)
    expected_jacobian[np.ix_(mask, mask)] = (
      np.eye(sense_count) - special.softmax(logits)
    ) / 2
  np.testing.assert_allclose(
    core.compute_log_posterior(*arguments), expected, rtol=1e-5, atol=1e-4
  )
  jacobian = _compute_log_posterior_jacobian(*arguments)
  np.testing.assert_allclose(jacobian, expected_jacobian, atol=1e-4)


def test_underflowing_probability_is_positive_with_a_finite_gradient():
  log_likelihood = jnp.array([-10.0, -250.0, 0.0])
  arguments = jnp.zeros(3), jnp.array([True, True, False])
  probabilities = core.sense_posterior(log_likelihood, *arguments)
  assert (probabilities > 0).tolist() == [True, True, False]
  gradient = jax.grad(
    lambda x: 100 * jnp.log(core.sense_posterior(x, *arguments)[1])
  )(log_likelihood)
  assert np.isfinite(gradient).all()
