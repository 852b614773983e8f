import numpy as np
from scipy import optimize
from scipy import special

from refit_jax.core import lbfgs
from tests.core.helpers import sample_normal


def test_lbfgs_matches_scipy_optimum():
  start, nodes, signs = (
    sample_normal(0, 6),
    sample_normal(1, 40, 6),
    np.sign(sample_normal(2, 40)),
  )

  def compute_loss(sense):
    return (
      np.square(sense - start).sum()
      - special.log_expit(signs * (nodes @ sense)).sum()
    )

  expected = optimize.minimize(compute_loss, start.astype(float)).x
  np.testing.assert_allclose(
    lbfgs.lbfgs_refit(start, nodes, signs, 50, 2.0), expected, atol=2e-3
  )
  np.testing.assert_array_equal(
    lbfgs.lbfgs_refit(start, nodes, 0 * signs, 50), start
  )
