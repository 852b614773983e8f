"""Calibration, and rare and unseen senses, in a minute or two.

python -m experiments.calibration --config.model=REFIT --config.baseline=LMMS
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""  # the bundled one
  config.baseline = ""  # none
  return config
