"""Word-in-Context: the rule, and the classifier on each subset of similarities.

python -m experiments.wic --config.model=DIR   (seconds, or minutes to encode)
python -m experiments.wic --config=paper       (bert-large: 40 minutes)
"""

from ml_collections import config_dict

from experiments.configs import common
from refit_jax.contextual import config as building
from refit_jax.runtime import configs


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant, "default", "paper")
  config.model = ""  # the bundled one
  # If set, LMMS is built for the pairs' lemmas, instead of `model`.
  config.encoder = building.LMMS_ENCODER if variant == "paper" else ""
  config.build = configs.to_config_dict(building.BuildConfig())
  # WiC's X.data.txt or SuperGLUE's X.jsonl, instead of the downloaded files.
  config.train = config.dev = config.test = ""
  return config
