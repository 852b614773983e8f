"""Tables 1a and 1b of White et al., in under a minute.

python -m experiments.scws --config.model=DIR --config.greedy_model=DIR
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_model_config(variant)
  config.window = 5
  return config
