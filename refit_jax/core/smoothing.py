"""Smoothing: how an occurrence's evidence becomes a posterior over its senses.

A smoothing function maps `(log_likelihood, log_prior, mask, length, temperature)`
to a logit for each sense. `length` is the number of context words, at least 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from refit_jax.core import posterior

type Logits = Float[Array, " senses"]
type Mask = Bool[Array, " senses"]
type Scalar = Float[ArrayLike, ""]
type Smoothing = Callable[[Logits, Logits, Mask, Scalar, Scalar], Logits]


class SenseInputs(NamedTuple):
  """A model's evidence on an occurrence. Where `mask` is False, values are 0."""

  vectors: Float[ArrayLike, "*rows senses dim"]
  log_likelihood: Float[ArrayLike, "*rows senses"]
  log_prior: Float[ArrayLike, "*rows senses"]
  mask: Bool[ArrayLike, "*rows senses"]
  length: Float[ArrayLike, " *rows"]


def apply_geometric_smoothing(
  log_likelihood: Logits,
  log_prior: Logits,
  mask: Mask,
  length: Scalar,
  temperature: Scalar,
) -> Logits:
  """Takes the `length`-th root of likelihood and prior (White et al., Eq. 4)."""
  return posterior.compute_logits(
    log_likelihood, log_prior, mask, temperature * length
  )


def apply_likelihood_smoothing(
  log_likelihood: Logits,
  log_prior: Logits,
  mask: Mask,
  length: Scalar,
  temperature: Scalar,
) -> Logits:
  """Takes the `length`-th root of the likelihood alone."""
  return posterior.compute_logits(
    log_likelihood, log_prior, mask, temperature * length, 1.0
  )


def apply_no_smoothing(
  log_likelihood: Logits,
  log_prior: Logits,
  mask: Mask,
  length: Scalar,
  temperature: Scalar,
) -> Logits:
  """Ignores `length`. With a `temperature` of 1, this is Bayes' rule."""
  return posterior.compute_logits(log_likelihood, log_prior, mask, temperature)


SMOOTHINGS: dict[str, Smoothing] = {
  "geometric": apply_geometric_smoothing,
  "likelihood": apply_likelihood_smoothing,
  "none": apply_no_smoothing,
}


def compute_smoothed_posterior(
  inputs: SenseInputs,
  smoothing: Smoothing = apply_geometric_smoothing,
  temperature: Scalar = 1.0,
) -> Float[Array, " senses"]:
  """Returns the softmax of `smoothing`'s logits. Only padding has probability 0."""
  mask = jnp.asarray(inputs.mask)
  logits = smoothing(
    jnp.where(mask, inputs.log_likelihood, 0),
    jnp.where(mask, inputs.log_prior, 0),
    mask,
    inputs.length,
    temperature,
  )
  if (actual_shape := jnp.shape(logits)) != mask.shape:
    raise ValueError(
      f"smoothing returned shape {actual_shape}; expected {mask.shape}, a logit"
      " for each sense"
    )
  return posterior.normalize_logits(logits, mask)
