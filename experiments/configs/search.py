"""Search by meaning against its baselines, and the cost of a comparison: a minute.

python -m experiments.search --config.contextual_model=DIR
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""  # the bundled one
  config.contextual_model = ""  # none
  config.senses = (2,) if config.generated else (2, 5, 10, 20, 50)
  config.timed_uses = 16 if config.generated else 10_000
  return config
