"""Sense induction by clustering, with the number of senses not given.

python -m experiments.induce --config.model=DIR --config.corpus=PATH

A small encoder takes about 10 minutes on one core, and a skip-gram model 2.
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""  # the bundled one
  config.corpus = ""  # English text, for pseudo_words and monosemous
  config.sets = "semeval2010,masc,pseudo_words,monosemous"
  config.monosemous_count = 40  # words, of which the rare ones are omitted
  config.sample_size = 300  # occurrences of each of those
  return config
