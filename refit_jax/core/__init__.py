"""The equations, as pure functions of one example, for `jit`, `vmap` and `grad`.

`refit_jax.core.lbfgs` is imported separately, as optax is slow to import.
"""

from refit_jax.core.likelihood import context_log_likelihood
from refit_jax.core.posterior import compute_log_posterior
from refit_jax.core.posterior import geometric_temperature
from refit_jax.core.posterior import refit
from refit_jax.core.posterior import sense_posterior
from refit_jax.core.similarity import MEASURES
from refit_jax.core.similarity import avg_sim
from refit_jax.core.similarity import avg_sim_c
from refit_jax.core.similarity import avg_sim_c_paper
from refit_jax.core.similarity import cosine
from refit_jax.core.similarity import max_sim
from refit_jax.core.similarity import max_sim_c
from refit_jax.core.similarity import refitted_sim
from refit_jax.core.smoothing import SMOOTHINGS
from refit_jax.core.smoothing import SenseInputs
from refit_jax.core.smoothing import compute_smoothed_posterior

__all__ = [
  "MEASURES",
  "SMOOTHINGS",
  "SenseInputs",
  "avg_sim",
  "avg_sim_c",
  "avg_sim_c_paper",
  "compute_log_posterior",
  "compute_smoothed_posterior",
  "context_log_likelihood",
  "cosine",
  "geometric_temperature",
  "max_sim",
  "max_sim_c",
  "refit",
  "refitted_sim",
  "sense_posterior",
]
