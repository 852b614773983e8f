"""The fields that several configs share."""

from ml_collections import config_dict

from refit_jax.contextual import config as building
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.options import Options

SMOKE_BUILD = {"gloss_encoder": "", "dim": 16}


def create_config(
  variant: str, *variants: str, type_safe: bool = True
) -> config_dict.ConfigDict:
  """Every experiment has a `smoke` variant, which runs on generated data."""
  choices = (*(variants or ("default",)), "smoke")
  if variant not in choices:
    raise RefitError(
      f"Unknown config {variant!r}: choose {', '.join(choices)}."
    )
  return config_dict.ConfigDict({"generated": variant == "smoke"}, type_safe)


def create_model_config(variant: str) -> config_dict.ConfigDict:
  """As `create_config`, with the fields that `measures.load_named_models` reads."""
  config = create_config(variant)
  config.model = ""  # the bundled one
  config.greedy_model = ""  # none
  return config


def create_build_settings(is_smoke: bool) -> building.BuildConfig:
  return configs.replace_fields(
    building.BuildConfig(), SMOKE_BUILD if is_smoke else {}
  )


def create_options_config() -> config_dict.ConfigDict:
  """None keeps the model's own option. `smoothing` also takes a function."""
  return configs.to_config_dict(Options(), blank=True, type_safe=False)


def create_build_config(variant: str) -> config_dict.ConfigDict:
  """As `create_config`, with the `encoder` and the `build` of a refitting model."""
  config = create_config(variant)
  config.encoder = "" if config.generated else building.METHODS["refit"]
  config.build = configs.to_config_dict(create_build_settings(config.generated))
  return config
