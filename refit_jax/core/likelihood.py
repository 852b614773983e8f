"""The hierarchical-softmax language model."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

# Accelerators round float32 products by default, which would change posteriors.
EXACT = jax.lax.Precision.HIGHEST


def context_log_likelihood(
  senses: Float[Array, "*senses dim"],
  nodes: Float[Array, "steps dim"],
  signs: Float[Array, " steps"],
) -> Float[Array, " *senses"]:
  """log P(context | sense) (White et al., Equation 2).

  Context words are independent given the sense, so their tree paths are
  concatenated: `nodes` has a vector for each step of each path, and `signs` has the
  branch taken, +1 or -1. A sign of 0 marks padding. An empty context gives 0.
  """
  # On CPU, a leading step axis and a dot product are faster than a masked sum.
  logits = jnp.inner(nodes, senses, precision=EXACT)
  log_probabilities = jax.nn.log_sigmoid(
    signs.reshape(-1, *[1] * (senses.ndim - 1)) * logits
  )
  return jnp.tensordot(jnp.abs(signs), log_probabilities, 1, precision=EXACT)
