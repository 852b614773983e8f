"""An optax transformation whose cost is linear in the number of updated rows."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int
import optax


def sum_by_row(
  scratch: Float[Array, " table"],
  rows: Int[Array, " n"],
  values: Float[Array, " n"],
) -> tuple[Float[Array, " n"], Float[Array, " table"]]:
  """Returns each entry's sum of `values` over its row, and `scratch` zeroed."""
  scratch = scratch.at[rows].add(values)
  totals = scratch[rows]
  # Depending on `totals` orders the read first, so that XLA clears in place.
  return totals, scratch.at[rows].set(0 * totals)


def create_damped_sgd(damping: Any) -> optax.GradientTransformationExtraArgs:
  """SGD on a batch of rows, as stable as taking their steps one by one.

  In sequence, each step on a row lowers the next one's gradient. A batch has no
  such feedback, so many repeats of one word overshoot. With h the row's
  total curvature in the batch, the step is -rate * g / (1 + damping * rate * h):
  plain SGD for rare rows, and a scaled Newton step for frequent ones. h is the
  Hessian's trace, a sum over many directions, so `damping` is well under 1.

  It applies to one table. `update` takes gradient rows, with their `rows` in the
  table and their `curvature`, and returns the increments of those rows. The state
  is a scratch buffer with one value per table row, all zero between steps.
  """

  def initialize_state(params: Any) -> Array:
    return jnp.zeros(len(params))

  def compute_updates(
    gradients: Any, state: Any, params: Any = None, **extra: Any
  ) -> tuple[Array, Array]:
    del params
    row_curvature, state = sum_by_row(state, extra["rows"], extra["curvature"])
    step_sizes = extra["rate"] / (1 + damping * extra["rate"] * row_curvature)
    return -step_sizes[:, None] * gradients, state

  return optax.GradientTransformationExtraArgs(
    initialize_state, compute_updates
  )
