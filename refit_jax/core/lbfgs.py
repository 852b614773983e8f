"""The baseline that White et al. rejected: fit the sense vector directly."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int
import optax

from refit_jax.core.likelihood import context_log_likelihood

_GRADIENT_TOLERANCE = 1e-4


def lbfgs_refit(
  start: Float[Array, " dim"],
  nodes: Float[Array, "steps dim"],
  signs: Float[Array, " steps"],
  iterations: Int[ArrayLike, ""],
  penalty: Float[ArrayLike, ""] = 0.0,
) -> Float[Array, " dim"]:
  """Maximizes log P(context | u) - penalty / 2 * |u - start|^2 over u.

  The penalty is a Gaussian prior around `start`. Without it, a short context is
  separable, and the likelihood has no maximum.
  """

  def compute_loss(sense: Array) -> Array:
    regularizer = jnp.sum(jnp.square(sense - start)) * penalty / 2
    return regularizer - context_log_likelihood(sense, nodes, signs)

  # The loss is convex, so backtracking is sufficient. Under `vmap` every row waits
  # for the longest line search, and the default one is many times slower.
  solver = optax.lbfgs(
    linesearch=optax.scale_by_backtracking_linesearch(
      max_backtracking_steps=8, decrease_factor=0.25, increase_factor=4.0
    )
  )

  def should_continue(carry: tuple) -> Array:
    step, _, _, (_, gradient) = carry
    return (step < iterations) & (
      jnp.linalg.norm(gradient) > _GRADIENT_TOLERANCE
    )

  def run_iteration(carry: tuple) -> tuple:
    step, sense, state, (value, gradient) = carry
    update, state = solver.update(
      gradient, state, sense, value=value, grad=gradient, value_fn=compute_loss
    )
    sense = optax.apply_updates(sense, update)
    return step + 1, sense, state, jax.value_and_grad(compute_loss)(sense)

  initial_carry = (
    0,
    start,
    solver.init(start),
    jax.value_and_grad(compute_loss)(start),
  )
  return jax.lax.while_loop(should_continue, run_iteration, initial_carry)[1]
