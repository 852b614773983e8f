"""Semantic change: DWUG English, and random halves of a corpus.

python -m experiments.detect_change --config.model=DIR --config.corpus=PATH

A small encoder takes about 3 minutes on one core for DWUG, and 4 for each split.
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""  # the bundled one
  config.sets = "dwug,halves,planted"
  # A DWUG's .zip or directory. Default: $REFIT_DATA/dwug_en/dwug_en.zip.
  config.dwug = ""
  config.corpus = ""  # for halves and planted
  config.document_count = 400  # from its start
  config.max_words = 20 if config.generated else 200
  config.split_count = 2 if config.generated else 20
  return config
