"""Trains one model into WORKDIR/model.

python -m experiments.train --config=adagram --config.corpus=PATH

Variants: `adagram` (the default) and `greedy` have the paper's settings, and
take 6 and 7 minutes for 65M tokens. `scaled` has the
defaults of `refit train`, and `smoke` trains on generated text.
"""

from ml_collections import config_dict

from experiments.configs import common
from experiments.lib import generated
from refit_jax.runtime import configs
from refit_jax.skipgram import config as training


def get_config(variant: str = "adagram") -> config_dict.ConfigDict:
  config = common.create_config(variant, "adagram", "greedy", "scaled")
  method = "greedy" if variant == "greedy" else "adagram"
  settings = {
    "adagram": training.get_paper_config("adagram"),
    "greedy": training.get_paper_config("greedy"),
    "scaled": training.TrainConfig(),
    "smoke": training.TrainConfig(**generated.SMOKE_TRAINING),
  }[variant]
  config.update(configs.to_config_dict(settings))
  config.method = method
  config.corpus = ""
  config.encoding = "utf-8"
  return config
