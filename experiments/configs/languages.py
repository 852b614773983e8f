"""A multilingual model on other wordnets and on MCL-WiC.

python -m experiments.languages --config.model=DIR
"""

from ml_collections import config_dict

from experiments.configs import common


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  config.model = ""
  # Glob patterns, relative to $REFIT_DATA.
  config.lexicons = "wordnets/wn-data-*.tab"
  config.pairs = "mcl_wic/dev.*.data"  # each with its .gold file beside it
  # The baseline compares a sentence with English definitions. Blank omits it.
  config.sentence_encoder = (
    ""
    if config.generated
    else "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
  )
  config.max_items = 0  # of each test except ALL, sampled at random; 0 for all
  # True scores the fifth of the words that chooses settings; False, the rest.
  config.tuning = False
  return config
