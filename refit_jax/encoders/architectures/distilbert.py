"""DistilBERT (Sanh et al., 2019): BERT with no token types, and other names."""

from typing import Self

from refit_jax.encoders.architectures import base
from refit_jax.encoders.architectures import bert


class DistilBert(bert.Bert):
  tensor_prefix = "distilbert."
  layer_prefix = "transformer.layer"
  module_names = {
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "attention_output": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "mlp_input": "ffn.lin1",
    "mlp_output": "ffn.lin2",
    "mlp_norm": "output_layer_norm",
  }

  @classmethod
  def from_config(cls, config: base.Config) -> Self:
    base.require_value(config, "activation", "gelu")
    rate = float(config.get("dropout", 0.1))
    attention_rate = float(config.get("attention_dropout", 0.1))
    return cls(
      vocabulary_size=base.get_size(config, "vocab_size"),
      dim=base.get_size(config, "dim"),
      mlp_dim=base.get_size(config, "hidden_dim"),
      layer_count=base.get_size(config, "n_layers"),
      head_count=base.get_size(config, "n_heads"),
      max_tokens=base.get_size(config, "max_position_embeddings"),
      epsilon=1e-12,
      dropout=base.DropoutRates(rate, attention_rate, 0.0, rate),
      position_offset=0,
      token_type_count=0,
    )
