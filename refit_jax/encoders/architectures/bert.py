"""BERT (Devlin et al., 2019): learned positions, and a norm after each block."""

import dataclasses
from typing import ClassVar, Self

from jaxtyping import Array, Float, Int

from refit_jax.encoders import layers
from refit_jax.encoders.architectures import base
from refit_jax.encoders.batch import Tokens
from refit_jax.encoders.layers import DropoutKey
from refit_jax.encoders.layers import States
from refit_jax.encoders.layers import Weights


@dataclasses.dataclass(frozen=True, kw_only=True)
class Bert(base.Architecture):
  tensor_prefix = "bert."
  layer_prefix: ClassVar[str] = "encoder.layer"
  module_names: ClassVar[dict[str, str]] = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "mlp_input": "intermediate.dense",
    "mlp_output": "output.dense",
    "mlp_norm": "output.LayerNorm",
  }

  position_offset: int
  token_type_count: int

  @classmethod
  def get_position_offset(cls, config: base.Config) -> int:
    """Returns the row of the position embeddings for a window's first token."""
    return 0

  @classmethod
  def from_config(cls, config: base.Config) -> Self:
    base.require_value(config, "hidden_act", "gelu")
    base.require_value(config, "position_embedding_type", "absolute")
    sizes, offset = base.parse_sizes(config), cls.get_position_offset(config)
    sizes["max_tokens"] -= offset
    rate = float(config.get("hidden_dropout_prob", 0.1))
    attention_rate = float(config.get("attention_probs_dropout_prob", 0.1))
    return cls(
      **sizes,
      epsilon=float(config.get("layer_norm_eps", 1e-12)),
      dropout=base.DropoutRates(rate, attention_rate, rate, rate),
      position_offset=offset,
      token_type_count=int(config.get("type_vocab_size", 2)),
      marks_capitals=bool(config.get(base.MARKS_CAPITALS)),
    )

  def _describe_layer(self, index: int) -> dict[str, base.TensorSpec]:
    shapes = {
      "attention_norm": (self.dim,),
      "mlp_input": (self.mlp_dim, self.dim),
      "mlp_output": (self.dim, self.mlp_dim),
      "mlp_norm": (self.dim,),
    }
    specs: dict[str, base.TensorSpec] = {}
    for role, name in self.module_names.items():
      shape = shapes.get(role, (self.dim, self.dim))
      specs |= base.describe_module(
        role, f"{self.layer_prefix}.{index}.{name}", shape
      )
    return specs

  def describe_tensors(self) -> base.Params[base.TensorSpec]:
    row_counts = {
      "word_embeddings": self.vocabulary_size,
      "position_embeddings": self.position_offset + self.max_tokens,
      "token_type_embeddings": self.token_type_count,
    }
    tables = {
      role: base.TensorSpec(f"embeddings.{role}.weight", (row_count, self.dim))
      for role, row_count in row_counts.items()
      if row_count
    }
    norm = base.describe_module("norm", "embeddings.LayerNorm", (self.dim,))
    return base.Params(
      tables | norm, list(map(self._describe_layer, range(self.layer_count)))
    )

  def embed_tokens(
    self, shared: Weights, tokens: Tokens, key: DropoutKey
  ) -> States:
    positions = tokens.positions.ravel() + self.position_offset
    states = shared["position_embeddings"][positions]
    token_ids, type_ids = tokens.token_ids.ravel(), 0
    if self.marks_capitals:
      type_ids, token_ids = divmod(token_ids, self.vocabulary_size)
    if self.token_type_count:
      states += shared["token_type_embeddings"][type_ids]
    states += shared["word_embeddings"][token_ids]
    states = self.apply_norm(shared, "norm", states)
    return layers.apply_dropout(states, self.dropout.embedding, key)

  def compute_attention_bias(
    self, weights: Weights, width: int
  ) -> Float[Array, "heads width width"] | None:
    return None

  def apply_layer(
    self,
    weights: Weights,
    states: States,
    segment_ids: Int[Array, "rows width"],
    key: DropoutKey,
  ) -> States:
    keys, (row_count, width) = layers.split_key(key, 3), segment_ids.shape
    query_heads, key_heads, value_heads = (
      layers.split_heads(
        self.apply_dense(weights, role, states), row_count, self.head_count
      )
      for role in ("query", "key", "value")
    )
    update = layers.apply_attention(
      query_heads,
      key_heads,
      value_heads,
      layers.compute_segment_mask(segment_ids),
      self.dropout.attention,
      keys[0],
      self.compute_dtype,
      self.compute_attention_bias(weights, width),
    )
    update = self.apply_dense(weights, "attention_output", update)
    update = layers.apply_dropout(
      update, self.dropout.attention_output, keys[1]
    )
    states = self.apply_norm(weights, "attention_norm", states + update)

    update = layers.apply_gelu(self.apply_dense(weights, "mlp_input", states))
    update = self.apply_dense(weights, "mlp_output", update)
    update = layers.apply_dropout(update, self.dropout.mlp, keys[2])
    return self.apply_norm(weights, "mlp_norm", states + update)
