"""Refitting against fitting the vector with L-BFGS, in about two minutes.

python -m experiments.lbfgs --config.model=DIR
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""  # the bundled one
  config.steps = (1, 4) if config.generated else (1, 2, 5, 10, 30)
  config.penalties = (
    (1, 30) if config.generated else (1, 3, 10, 30, 100, 300, 1000)
  )
  config.senses = 2000  # of SemCor, for the likelihoods
  config.tuning_uses = 4000  # of held-out SemCor, for disambiguation's penalty
  return config
