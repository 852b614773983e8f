import jax
import jax.numpy as jnp
import pytest

from refit_jax import core
from refit_jax.core import lbfgs
from refit_jax.core.similarity import MEASURES


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_core_functions_lower_for_accelerators(platform):
  def run_all_functions(senses, log_prior, nodes, signs):
    log_likelihood = core.context_log_likelihood(senses, nodes, signs)
    p = core.sense_posterior(
      log_likelihood, log_prior, log_prior < 0, core.geometric_temperature(4)
    )
    vector = lbfgs.lbfgs_refit(core.refit(senses, p), nodes, signs, 5)
    return vector, [
      measure(senses, p, senses, p) for measure in MEASURES.values()
    ]

  shapes = [(2, 3, 8), (2, 3), (2, 20, 8), (2, 20)]
  exported = jax.export.export(
    jax.jit(jax.vmap(run_all_functions)), platforms=[platform]
  )(*map(jnp.ones, shapes))
  assert exported.platforms == (platform,)
  assert exported.out_avals[0].shape == (2, 8)
