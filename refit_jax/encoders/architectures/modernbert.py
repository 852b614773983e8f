"""ModernBERT (Warner et al., 2024).

It has rotary positions, a norm before each block, a gated MLP, and local
attention in most layers.
"""

import dataclasses
from typing import Any, Self

import jax.numpy as jnp
from jaxtyping import Array, Float, Int
import numpy as np

from refit_jax.encoders import layers
from refit_jax.encoders.architectures import base
from refit_jax.encoders.batch import Tokens
from refit_jax.encoders.layers import DropoutKey
from refit_jax.encoders.layers import States
from refit_jax.encoders.layers import Weights

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"
# Before transformers 5, a config has these keys in place of `rope_parameters`.
_THETA_DEFAULTS = {
  _GLOBAL: ("global_rope_theta", 160_000),
  _LOCAL: ("local_rope_theta", 10_000),
}


def _parse_rope_theta(config: base.Config, layer_type: str) -> float:
  rope = (config.get("rope_parameters") or {}).get(layer_type) or {}
  base.require_value(rope, "rope_type", "default")
  return float(
    rope.get("rope_theta") or config.get(*_THETA_DEFAULTS[layer_type])
  )


def _rotate_heads(
  heads: layers.Heads, frequencies: Float[Array, " half_head_dim"]
) -> layers.Heads:
  """Rotates by column: attention depends only on differences of position."""
  angles = jnp.arange(heads.shape[2])[:, None] * frequencies
  cos, sin = jnp.cos(angles), jnp.sin(angles)
  first, second = jnp.split(heads, 2, -1)
  return jnp.concatenate(
    [first * cos - second * sin, second * cos + first * sin], -1
  )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModernBert(base.Architecture):
  tensor_prefix = "model."

  rope_thetas: tuple[float, ...]  # by layer
  attention_radii: tuple[int, ...]  # by layer
  has_attention_bias: bool
  has_mlp_bias: bool
  has_norm_bias: bool

  @classmethod
  def from_config(cls, config: base.Config) -> Self:
    base.require_value(config, "hidden_activation", "gelu")
    base.require_value(config, "rope_scaling", None)
    sizes = base.parse_sizes(config)
    period = base.get_size(config, "global_attn_every_n_layers", 3)
    layer_types = config.get("layer_types") or [
      _LOCAL if index % period else _GLOBAL
      for index in range(sizes["layer_count"])
    ]
    radii = {
      _GLOBAL: sizes["max_tokens"],
      _LOCAL: base.get_size(config, "local_attention", 128) // 2,
    }
    if len(layer_types) != sizes["layer_count"] or {*layer_types} - {*radii}:
      raise ValueError(
        f"layer_types is {layer_types}; expected {_GLOBAL} or {_LOCAL} for"
        f" each of {sizes['layer_count']} layers"
      )
    dropout_sites = ("embedding", "attention", "attention", "mlp")
    return cls(
      **sizes,
      epsilon=float(config.get("norm_eps", 1e-5)),
      dropout=base.DropoutRates(
        *(float(config.get(f"{site}_dropout", 0)) for site in dropout_sites)
      ),
      rope_thetas=tuple(_parse_rope_theta(config, t) for t in layer_types),
      attention_radii=tuple(radii[t] for t in layer_types),
      has_attention_bias=bool(config.get("attention_bias")),
      has_mlp_bias=bool(config.get("mlp_bias")),
      has_norm_bias=bool(config.get("norm_bias")),
    )

  def _describe_norm(self, role: str, name: str) -> dict[str, base.TensorSpec]:
    return base.describe_module(role, name, (self.dim,), self.has_norm_bias)

  def _describe_layer(self, index: int) -> dict[str, base.TensorSpec]:
    dim, prefix = self.dim, f"layers.{index}."
    specs = self._describe_norm("mlp_norm", prefix + "mlp_norm")
    if index:
      specs |= self._describe_norm("attention_norm", prefix + "attn_norm")
    for role, name, shape, has_bias in (
      ("query_key_value", "attn.Wqkv", (3 * dim, dim), self.has_attention_bias),
      ("attention_output", "attn.Wo", (dim, dim), self.has_attention_bias),
      ("mlp_input", "mlp.Wi", (2 * self.mlp_dim, dim), self.has_mlp_bias),
      ("mlp_output", "mlp.Wo", (dim, self.mlp_dim), self.has_mlp_bias),
    ):
      specs |= base.describe_module(role, prefix + name, shape, has_bias)
    return specs

  def describe_tensors(self) -> base.Params[base.TensorSpec]:
    table = base.TensorSpec(
      "embeddings.tok_embeddings.weight", (self.vocabulary_size, self.dim)
    )
    return base.Params(
      {"word_embeddings": table}
      | self._describe_norm("norm", "embeddings.norm")
      | self._describe_norm("final_norm", "final_norm"),
      list(map(self._describe_layer, range(self.layer_count))),
    )

  def embed_tokens(
    self, shared: Weights, tokens: Tokens, key: DropoutKey
  ) -> States:
    states = shared["word_embeddings"][tokens.token_ids.ravel()]
    states = self.apply_norm(shared, "norm", states)
    return layers.apply_dropout(states, self.dropout.embedding, key)

  def get_layer_inputs(self, params: base.Params[Array], index: int) -> Weights:
    weights, head_dim = params.layers[index], self.dim // self.head_count
    exponents = np.arange(0, head_dim, 2) / head_dim
    inputs: dict[str, Any] = {
      "frequencies": np.float32(self.rope_thetas[index] ** -exponents),
      "radius": np.int32(self.attention_radii[index]),
      "has_attention_norm": np.bool(index),
    }
    # Layer 0 has no attention norm. These placeholders keep the structure.
    for part in ("weight", "bias")[: 1 + self.has_norm_bias]:
      inputs[f"attention_norm.{part}"] = weights[f"mlp_norm.{part}"]
    return inputs | weights

  def apply_layer(
    self,
    weights: Weights,
    states: States,
    segment_ids: Int[Array, "rows width"],
    key: DropoutKey,
  ) -> States:
    keys, (row_count, width) = layers.split_key(key, 3), segment_ids.shape
    update = self.apply_norm(weights, "attention_norm", states)
    update = jnp.where(weights["has_attention_norm"], update, states)
    update = self.apply_dense(weights, "query_key_value", update)
    query_heads, key_heads, value_heads = (
      layers.split_heads(part, row_count, self.head_count)
      for part in jnp.split(update, 3, -1)
    )
    distances = abs(layers.compute_relative_positions(width))
    update = layers.apply_attention(
      _rotate_heads(query_heads, weights["frequencies"]),
      _rotate_heads(key_heads, weights["frequencies"]),
      value_heads,
      layers.compute_segment_mask(segment_ids)
      & (distances <= weights["radius"]),
      self.dropout.attention,
      keys[0],
      self.compute_dtype,
    )
    update = self.apply_dense(weights, "attention_output", update)
    states += layers.apply_dropout(
      update, self.dropout.attention_output, keys[1]
    )

    update = self.apply_norm(weights, "mlp_norm", states)
    update, gate = jnp.split(
      self.apply_dense(weights, "mlp_input", update), 2, -1
    )
    update = layers.apply_gelu(update) * gate
    update = layers.apply_dropout(update, self.dropout.mlp, keys[2])
    return states + self.apply_dense(weights, "mlp_output", update)

  def finalize_states(self, shared: Weights, states: States) -> States:
    return self.apply_norm(shared, "final_norm", states)
