"""AdaGram's stick-breaking prior over senses (Bartunov et al. 2016).

Slot k takes a Beta(1 + n_k, alpha + sum of later n) fraction of the remaining
probability, and the last slot takes all of it. A `discount` d gives Pitman-Yor:
Beta(1 + n_k - d, alpha + k d + later n), with k from 1.
"""

import jax.numpy as jnp
from jax.scipy.special import digamma
from jaxtyping import Array, Bool, Float
import numpy as np

from refit_jax.core.likelihood import EXACT

# AdaGram.jl drops senses whose expected prior is lower.
MIN_PRIOR = 1e-3


def compute_expected_prior(
  counts: Float[np.ndarray, "words slots"], alpha: float, discount: float = 0
) -> Float[np.ndarray, "words slots"]:
  """Computes E[pi], which queries use."""
  counts = counts.astype(np.float64)
  later_counts = np.cumsum(counts[:, ::-1], 1)[:, ::-1] - counts
  a = 1 + counts - discount
  b = alpha + discount * np.arange(1, counts.shape[1] + 1) + later_counts
  prior = a / (a + b)
  prior[:, -1] = 1
  prior[:, 1:] *= np.cumprod((b / (a + b))[:, :-1], 1)
  return prior


def compute_expected_log_prior(
  counts: Float[Array, " rows"],
  precedes: Float[Array, "rows rows"],
  is_last: Bool[Array, " rows"],
  alpha: Float[Array, ""],
) -> Float[Array, " rows"]:
  """Computes E[log pi] for training, on the packed slots of several words.

  `precedes[i, j]` is 1 if i is an earlier slot of j's word.
  """
  a = 1 + counts
  b = alpha + jnp.matmul(precedes, counts, precision=EXACT)
  total_digamma = digamma(a + b)
  log_remainder = jnp.matmul(
    digamma(b) - total_digamma, precedes, precision=EXACT
  )
  return log_remainder + jnp.where(is_last, 0, digamma(a) - total_digamma)
