"""LMMS stage by stage. It shares the encoder cache with `refit build`.

python -m experiments.lmms                 (bert-base, all of WordNet)
python -m experiments.lmms --config=paper  (bert-large, the tests' lemmas)

With an empty cache, each takes about 40 minutes on two cores.
"""

from ml_collections import config_dict

from experiments.configs import common
from refit_jax.contextual import config as building
from refit_jax.runtime import configs


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant, "default", "paper")
  config.encoder = {
    "default": building.METHODS["lmms"],
    "paper": building.LMMS_ENCODER,
    "smoke": "",
  }[variant]
  config.build = configs.to_config_dict(building.BuildConfig(static="bundled"))
  # Uninformed matching is among the senses built, so it needs them all.
  config.all_senses = variant == "default"
  config.uninformed = variant != "paper"
  config.layers = {
    "default": (-1, -2, -3, -4, -6, -8),
    "paper": (),
    "smoke": (-1, -2),
  }[variant]
  config.layer_uses = 5  # labeled occurrences per sense, when comparing layers
  config.templates = (
    () if variant == "paper" else ("{definition}", "{lemmas} - {definition}")
  )
  config.probe = (
    *("nurse", "secretary", "housekeeper", "dancer", "librarian", "teacher"),
    *("doctor", "lawyer", "scientist", "programmer", "engineer", "carpenter"),
  )
  return config
