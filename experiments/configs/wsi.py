"""Sense induction on SemEval-2010, in seconds.

python -m experiments.wsi --config.model=DIR
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_model_config(variant)
  config.options = common.create_options_config()
  return config
