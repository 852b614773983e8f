"""The supported architectures. A new one is a file here, and a row below."""

from refit_jax.encoders.architectures import base
from refit_jax.encoders.architectures import bert
from refit_jax.encoders.architectures import distilbert
from refit_jax.encoders.architectures import modernbert
from refit_jax.encoders.architectures import mpnet
from refit_jax.encoders.architectures import roberta
from refit_jax.runtime.errors import RefitError

# By the `model_type` of config.json.
ARCHITECTURES: dict[str, type[base.Architecture]] = {
  "bert": bert.Bert,
  "distilbert": distilbert.DistilBert,
  "modernbert": modernbert.ModernBert,
  "mpnet": mpnet.MPNet,
  "roberta": roberta.Roberta,
  "xlm-roberta": roberta.Roberta,
}


def parse_architecture(name: str, config: base.Config) -> base.Architecture:
  """Raises RefitError unless the encoder `name` can run as `config` describes."""
  try:
    if (model_type := config.get("model_type")) not in ARCHITECTURES:
      raise ValueError(
        f"model_type is {model_type!r}; expected one of"
        f" {', '.join(ARCHITECTURES)}"
      )
    if config.get("quantization_config"):
      raise ValueError(
        "quantization_config is set, so its weights are quantized"
      )
    base.require_value(config, "is_decoder", False)
    base.require_value(config, "is_causal", False)
    return ARCHITECTURES[model_type].from_config(config)
  except (ValueError, TypeError, AttributeError) as error:
    raise RefitError(
      f"The encoder {name} is not supported: in its config.json, {error}."
      " Choose another encoder."
    ) from error
