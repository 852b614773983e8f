"""Accuracy against examples per sense, in about five minutes.

python -m experiments.oneshot

It shares the encoder cache with `refit build`, so run that first. The part
"glossaries" needs `refit download masc`, and has rows for SciAD if --config.sciad
names that set's dev.json.
"""

from ml_collections import config_dict

from experiments.configs import common
from refit_jax.contextual import config as building


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_build_config(variant)
  is_smoke = config.generated
  config.model = ""  # of skip-gram; the bundled one
  config.lbfgs_penalty = 30.0
  config.examples = (1, 2) if is_smoke else (1, 2, 5, 10)
  config.draws = 1 if is_smoke else 5  # at most, for each number of examples
  # A word's fold is its hash. Fold 0 is for choosing settings.
  config.folds, config.fold = 5, 1
  config.systems = ""  # only those whose name has this text
  config.parts = "semcor,glossaries"
  config.glossary_model = ""  # of any type; the bundled one
  config.sentence_encoder = "" if is_smoke else building.GLOSS_ENCODER
  config.sciad = ""  # sciad/uses.jsonl of the data directory, if it exists
  config.half = 1  # of the terms. Half 0 is for choosing settings.
  config.round_size = 2 if is_smoke else 15  # labels
  return config
