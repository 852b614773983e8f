"""Bayes' rule over senses, and the refit that it weights."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from refit_jax.core.likelihood import EXACT

# The lower bound of a real sense's probability, as 0 marks padding. It is far
# enough above float32's minimum that the gradient of its logarithm is finite.
MIN_PROBABILITY = 1e-30


def compute_logits(
  log_likelihood: Float[Array, " senses"],
  log_prior: Float[Array, " senses"],
  mask: Bool[Array, " senses"],
  temperature: Float[ArrayLike, ""] = 1.0,
  prior_temperature: Float[ArrayLike, ""] | None = None,
) -> Float[Array, " senses"]:
  """Returns the log-posterior up to a constant. Padding maps to finite values."""
  if prior_temperature is None:
    prior_temperature = temperature
  log_likelihood = jnp.where(mask, log_likelihood, 0)
  # Subtracts the maximum: a large log-likelihood would round the prior away.
  max_log_likelihood = jnp.max(log_likelihood, where=mask, initial=-jnp.inf)
  max_log_likelihood = jax.lax.stop_gradient(
    jnp.where(mask.any(), max_log_likelihood, 0)
  )
  logits = (log_likelihood - max_log_likelihood) / temperature
  return logits + jnp.where(mask, log_prior, 0) / prior_temperature


def _mask_logits(logits: Array, mask: Array) -> Array:
  """An all-False `mask` gives zeros in place of -inf, for finite gradients."""
  return jnp.where(mask, logits, jnp.where(mask.any(), -jnp.inf, 0))


def normalize_logits(
  logits: Float[Array, " senses"], mask: Bool[Array, " senses"]
) -> Float[Array, " senses"]:
  """Returns the softmax: at least `MIN_PROBABILITY`, or 0 for padding."""
  probabilities = jax.nn.softmax(_mask_logits(logits, mask))
  minimum = max(MIN_PROBABILITY, float(jnp.finfo(probabilities.dtype).tiny))
  return jnp.where(mask, jnp.maximum(probabilities, minimum), 0)


def sense_posterior(
  log_likelihood: Float[Array, " senses"],
  log_prior: Float[Array, " senses"],
  mask: Bool[Array, " senses"],
  temperature: Float[ArrayLike, ""] = 1.0,
  prior_temperature: Float[ArrayLike, ""] | None = None,
) -> Float[Array, " senses"]:
  """P(sense | context) (White et al., Equations 3 and 4).

  A `temperature` of 1 is plain Bayes, and `geometric_temperature` is the
  paper's smoothing. `prior_temperature` defaults to `temperature`; 1 smooths
  only the likelihood. `mask` is False for padding, which alone has probability 0.
  """
  logits = compute_logits(
    log_likelihood, log_prior, mask, temperature, prior_temperature
  )
  return normalize_logits(logits, mask)


def compute_log_posterior(
  log_likelihood: Float[Array, " senses"],
  log_prior: Float[Array, " senses"],
  mask: Bool[Array, " senses"],
  temperature: Float[ArrayLike, ""] = 1.0,
  prior_temperature: Float[ArrayLike, ""] | None = None,
) -> Float[Array, " senses"]:
  """Computes log P(sense | context), with the arguments of `sense_posterior`.

  Values and gradients are exact where the probability underflows. Padding maps
  to -inf, with a gradient of 0.
  """
  logits = compute_logits(
    log_likelihood, log_prior, mask, temperature, prior_temperature
  )
  log_posterior = jax.nn.log_softmax(_mask_logits(logits, mask))
  return jnp.where(mask, log_posterior, -jnp.inf)


def geometric_temperature(length: Float[ArrayLike, ""]) -> Float[Array, ""]:
  """The temperature that takes the n-th root, for n = `length` context words."""
  return jnp.maximum(length, 1.0)


def refit(
  senses: Float[Array, "senses dim"], posterior: Float[Array, " senses"]
) -> Float[Array, " dim"]:
  """The posterior mean of the raw sense vectors (White et al., Equation 1)."""
  return jnp.matmul(posterior, senses, precision=EXACT)
