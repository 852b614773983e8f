"""Builds the package's data from a trained model, in about two minutes.

python -m experiments.bundle --config.model=DIR

It writes WORKDIR/data. `make bundle` trains the model first, and copies the
result into the package.
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""
  # Of the model itself, without its WordNet table.
  config.max_bytes = 6000 if config.generated else 18_850_000
  config.decision_temperatures = (1.0, 1.5, 2.0, 3.0, 4.0)
  return config
