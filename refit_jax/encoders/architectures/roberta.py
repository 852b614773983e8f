"""RoBERTa (Liu et al., 2019) and XLM-R (Conneau et al., 2020)."""

from refit_jax.encoders.architectures import base
from refit_jax.encoders.architectures import bert


class Roberta(bert.Bert):
  """BERT, with positions that start after the padding token's id."""

  tensor_prefix = "roberta."

  @classmethod
  def get_position_offset(cls, config: base.Config) -> int:
    return int(config.get("pad_token_id", 1)) + 1
