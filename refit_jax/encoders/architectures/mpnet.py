"""MPNet (Song et al., 2020): BERT with a relative position bias in attention."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Float
import numpy as np

from refit_jax.encoders import layers
from refit_jax.encoders.architectures import base
from refit_jax.encoders.architectures import bert
from refit_jax.encoders.layers import Weights

# The least distance of each bucket after the first: exact below 8, and then
# logarithmic, ceil(8 * sqrt(2) ** i). Each direction has its own 16 buckets.
_BUCKET_STARTS = np.array([*range(1, 9), 12, 16, 23, 32, 46, 64, 91])
_BUCKETS_PER_DIRECTION = len(_BUCKET_STARTS) + 1


class MPNet(bert.Bert):
  tensor_prefix = "mpnet."
  module_names = bert.Bert.module_names | {
    "query": "attention.attn.q",
    "key": "attention.attn.k",
    "value": "attention.attn.v",
    "attention_output": "attention.attn.o",
    "attention_norm": "attention.LayerNorm",
  }

  @classmethod
  def get_position_offset(cls, config: base.Config) -> int:
    return 2

  @classmethod
  def from_config(cls, config: base.Config) -> Self:
    base.require_value(
      config, "relative_attention_num_buckets", 2 * _BUCKETS_PER_DIRECTION
    )
    return super().from_config({**config, "type_vocab_size": 0})

  def describe_tensors(self) -> base.Params[base.TensorSpec]:
    specs = super().describe_tensors()
    specs.shared["relative_bias"] = base.TensorSpec(
      "encoder.relative_attention_bias.weight",
      (2 * _BUCKETS_PER_DIRECTION, self.head_count),
    )
    return specs

  def get_layer_inputs(self, params: base.Params[Array], index: int) -> Weights:
    return params.layers[index] | {
      "relative_bias": params.shared["relative_bias"]
    }

  def compute_attention_bias(
    self, weights: Weights, width: int
  ) -> Float[Array, "heads width width"]:
    offsets = np.arange(1 - width, width)
    buckets = _BUCKET_STARTS.searchsorted(abs(offsets), "right")
    buckets += _BUCKETS_PER_DIRECTION * (offsets > 0)
    bias_by_offset = jnp.take(weights["relative_bias"].T, buckets, axis=1)
    return bias_by_offset[
      :, layers.compute_relative_positions(width) + width - 1
    ]
