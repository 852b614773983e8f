"""Similarity of two words in context.

Every measure takes each word's sense vectors and their posterior. A sense with
probability 0 is padding; the measures that ignore context use the posterior only
as a mask.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from refit_jax.core.likelihood import EXACT
from refit_jax.core.posterior import refit

type Senses = Float[Array, "_ dim"]
type Posterior = Float[Array, " _"]
type Scalar = Float[Array, ""]
type Measure = Callable[[Senses, Posterior, Senses, Posterior], Scalar]


def normalize_vectors(
  vectors: Float[Array, "*batch dim"],
) -> Float[Array, "*batch dim"]:
  """Scales to length 1. A zero vector stays zero, with a finite gradient."""
  squared_norms = jnp.sum(vectors * vectors, -1, keepdims=True)
  return vectors * jax.lax.rsqrt(jnp.where(squared_norms > 0, squared_norms, 1))


def compute_dot_product(
  a: Float[Array, " dim"], b: Float[Array, " dim"]
) -> Scalar:
  return jnp.dot(a, b, precision=EXACT)


def cosine(a: Float[Array, "*a dim"], b: Float[Array, "*b dim"]) -> Array:
  """The cosine of two vectors, or of every pair of rows of two matrices."""
  return jnp.matmul(
    normalize_vectors(a), normalize_vectors(b).T, precision=EXACT
  )


def refitted_sim(a: Senses, p: Posterior, b: Senses, q: Posterior) -> Scalar:
  """The cosine of the two refitted vectors (White et al., Equation 6)."""
  return cosine(refit(a, p), refit(b, q))


def avg_sim_c(a: Senses, p: Posterior, b: Senses, q: Posterior) -> Scalar:
  """The expected cosine of a pair of senses."""
  return jnp.sum(jnp.outer(p, q) * cosine(a, b))


def avg_sim_c_paper(a: Senses, p: Posterior, b: Senses, q: Posterior) -> Scalar:
  """AvgSimC over the number of sense pairs (White et al., Equation 5)."""
  return avg_sim_c(a, p, b, q) / jnp.maximum(_compute_pair_mask(p, q).sum(), 1)


def avg_sim(a: Senses, p: Posterior, b: Senses, q: Posterior) -> Scalar:
  """The mean cosine over all pairs of senses, ignoring context."""
  pair_mask = _compute_pair_mask(p, q)
  return jnp.sum(cosine(a, b), where=pair_mask) / jnp.maximum(
    pair_mask.sum(), 1
  )


def max_sim(a: Senses, p: Posterior, b: Senses, q: Posterior) -> Scalar:
  """The highest cosine of any pair of senses, ignoring context."""
  return jnp.max(cosine(a, b), where=_compute_pair_mask(p, q), initial=-1.0)


def max_sim_c(a: Senses, p: Posterior, b: Senses, q: Posterior) -> Scalar:
  """The cosine of each word's most probable sense."""
  return cosine(a[jnp.argmax(p)], b[jnp.argmax(q)])


def _compute_pair_mask(p: Posterior, q: Posterior) -> Array:
  return (p > 0)[:, None] & (q > 0)


MEASURES: dict[str, Measure] = {
  "refitted": refitted_sim,
  "avgsimc": avg_sim_c,
  "avgsimc_paper": avg_sim_c_paper,
  "avgsim": avg_sim,
  "maxsim": max_sim,
  "maxsimc": max_sim_c,
}
