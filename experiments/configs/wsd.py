"""Table 2 of White et al., and Raganato et al.'s sets, in about a minute.

python -m experiments.wsd --config.model=DIR --config.greedy_model=DIR
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_model_config(variant)
  config.window = 5
  config.mapping = True  # Agirre's baseline, which needs SemCor
  return config
