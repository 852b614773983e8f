"""The operations that all architectures share, on rows of packed windows.

Hidden states are float32 and flat: [rows * width, dim]. Only the operands of
matrix products take a lower precision.
"""

from collections.abc import Callable, Mapping
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from refit_jax.core.likelihood import EXACT

# Arrays by role, such as "query.weight". A dense weight is [inputs, outputs].
type Weights = Mapping[str, Array]
type States = Float[Array, "tokens dim"]
type Heads = Float[Array, "rows heads width head_dim"]
type DropoutKey = PRNGKeyArray | None


def _multiply_bfloat16(left: Array, right: Array) -> Array:
  # On CPU, a float32 result is twice as fast as a bfloat16 result.
  return jnp.matmul(
    left.astype(jnp.bfloat16),
    right.astype(jnp.bfloat16),
    preferred_element_type=jnp.float32,
  )


def _transpose_bfloat16(
  operands: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
  """Rounds `cotangent` too; a float32 operand would make both products float32."""
  left, right = operands
  return (
    _multiply_bfloat16(cotangent, right.T).astype(left.dtype),
    _multiply_bfloat16(left.T, cotangent).astype(right.dtype),
  )


_mixed_matmul = jax.custom_vjp(_multiply_bfloat16)
_mixed_matmul.defvjp(
  lambda *operands: (_multiply_bfloat16(*operands), operands),
  _transpose_bfloat16,
)
# Without EXACT, a GPU or TPU rounds float32 operands.
_MATMULS: dict[str, Callable[[Array, Array], Array]] = {
  "float32": functools.partial(jnp.matmul, precision=EXACT),
  "bfloat16": _mixed_matmul,
}


def _add_bias(weights: Weights, role: str, states: States) -> States:
  bias = weights.get(f"{role}.bias")
  return states if bias is None else states + bias


def apply_dense(
  weights: Weights, role: str, states: States, compute_dtype: str
) -> States:
  """Adds a low-rank change, if `weights` has one. See `adaptation`."""
  multiply = _MATMULS[compute_dtype]
  product = multiply(states, weights[f"{role}.weight"])
  if (down := weights.get(f"{role}.down")) is not None:
    product += multiply(multiply(states, down), weights[f"{role}.up"])
  return _add_bias(weights, role, product)


def apply_layer_norm(
  weights: Weights, role: str, states: States, epsilon: float
) -> States:
  states -= states.mean(-1, keepdims=True)
  variance = jnp.square(states).mean(-1, keepdims=True)
  states *= jax.lax.rsqrt(variance + epsilon)
  return _add_bias(weights, role, states * weights[f"{role}.weight"])


def apply_gelu(states: States) -> States:
  return states * ((1 + jax.lax.erf(states * 0.5**0.5)) / 2)


def split_key(key: DropoutKey, count: int) -> list[DropoutKey]:
  return [None] * count if key is None else list(jax.random.split(key, count))


def apply_dropout(values: Array, rate: float, key: DropoutKey) -> Array:
  if key is None or not rate:
    return values
  keep_mask = jax.random.bernoulli(key, 1 - rate, values.shape)
  return jnp.where(keep_mask, values / (1 - rate), 0)


def split_heads(states: States, row_count: int, head_count: int) -> Heads:
  head_dim = states.shape[-1] // head_count
  return states.reshape(row_count, -1, head_count, head_dim).swapaxes(1, 2)


def compute_segment_mask(
  segment_ids: Int[Array, "rows width"],
) -> Bool[Array, "rows 1 width width"]:
  return segment_ids[:, None, :, None] == segment_ids[:, None, None, :]


def compute_relative_positions(width: int) -> Int[Array, "width width"]:
  """Key position minus query position. A window is contiguous in its row."""
  return jnp.arange(width) - jnp.arange(width)[:, None]


def apply_attention(
  query: Heads,
  key: Heads,
  value: Heads,
  mask: Bool[Array, "rows 1 width width"],
  dropout_rate: float,
  dropout_key: DropoutKey,
  compute_dtype: str,
  bias: Float[Array, "heads width width"] | None = None,
) -> States:
  """Computes softmax(QK'/sqrt(head_dim) + bias) V, and joins the heads."""
  _, head_count, _, head_dim = query.shape
  # By default, a GPU or TPU rounds the operands, and a CPU does not.
  precision = EXACT if compute_dtype == "float32" else None
  logits = jnp.matmul(query / head_dim**0.5, key.mT, precision=precision)
  if bias is not None:
    logits += bias
  probabilities = jax.nn.softmax(jnp.where(mask, logits, -1e30))
  probabilities = apply_dropout(probabilities, dropout_rate, dropout_key)
  output = jnp.matmul(probabilities, value, precision=precision)
  return output.swapaxes(1, 2).reshape(-1, head_count * head_dim)
