"""The refitting model without each of its components: a `refit build` a row.

python -m experiments.refit

It shares the encoder cache with `refit build`, so run that first.
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_build_config(variant)
  config.without = "graph,other_words,tagged_means,examples"
  if config.generated:
    config.without = "tagged_means"
  return config
