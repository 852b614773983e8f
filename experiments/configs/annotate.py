"""The end-to-end score from raw text, in a minute or two.

python -m experiments.annotate --config.model=DIR
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""  # the bundled one
  config.lesk = not config.generated  # it needs WordNet's glosses
  return config
