"""A grid over any settings, each given as a comma-separated list.

python -m experiments.ablate --config.grid.options.window=2,5,10
python -m experiments.ablate --config.metrics=FILE --config.grid.model=A,B
python -m experiments.ablate --config.corpus=PATH --config.grid.train.dim=50,100
python -m experiments.ablate --config.grid.build.dim=128,256 --config.seeds=1

The fields outside `config.grid` are the baseline. A model is trained or built for
each seed, unless it is given. In a config file, an axis can also be a list, and a
measure or a smoothing can be a function. Variants: `query` varies the query
options in turn (2 minutes), and `alpha` trains nine 5M-token models (25 minutes).
"""

import dataclasses
from typing import Any

from ml_collections import config_dict

from experiments.configs import common
from experiments.lib import generated
from refit_jax.contextual.config import BuildConfig
from refit_jax.runtime import configs
from refit_jax.runtime.options import Options
from refit_jax.skipgram.config import TrainConfig


def _create_empty_axes(*names: str) -> config_dict.ConfigDict:
  return config_dict.ConfigDict(dict.fromkeys(names, ""), type_safe=False)


def _list_fields(settings: Any) -> list[str]:
  return [field.name for field in dataclasses.fields(settings)]


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(
    variant, "default", "query", "alpha", type_safe=False
  )
  config.model = ""  # the bundled one
  # adagram (the default) or greedy train on `corpus`. refit (the default with an
  # `encoder` or a `build` setting), finetune and lmms build on SemCor. distill
  # trains a student of `teacher_model` on SemCor and `corpus`.
  config.method = ""
  config.corpus = ""
  config.teacher_model = ""
  config.encoder = ""  # the method's default
  overrides = generated.SMOKE_TRAINING if config.generated else {}
  config.train = configs.to_config_dict(TrainConfig(**overrides))
  config.build = configs.to_config_dict(
    common.create_build_settings(config.generated)
  )
  config.options = common.create_options_config()
  config.measure = "refitted"
  config.examples_per_sense = 1
  config.seeds = 2 if config.generated else 3
  # Files that `refit evaluate` reads, and the names in `metrics.BENCHMARKS`.
  config.metrics = "scws_tuning,semcor,few_shot,scws_test,task7"
  config.inventory = ""  # the senses of those files; by default, the model's
  config.encoding = "utf-8"  # of the corpus and those files
  config.one_at_a_time = variant == "query"  # instead of every combination
  config.grid = _create_empty_axes(
    "model", "method", "encoder", "measure", "examples_per_sense"
  )
  config.grid.train = _create_empty_axes(*_list_fields(TrainConfig))
  config.grid.build = _create_empty_axes(*_list_fields(BuildConfig))
  config.grid.options = _create_empty_axes(*_list_fields(Options))
  if variant == "query":
    config.grid.options.smoothing = "geometric,likelihood,none"
    config.grid.options.temperature = "0.25,0.5,1,2,4"
    config.grid.options.prior = "true,false"
    config.grid.options.window = "2,5,10,20"
    config.grid.examples_per_sense = "1,2,5,10"
  elif variant == "alpha":
    config.train.max_tokens = 5_000_000
    config.grid.train.alpha = "0.1,0.25,0.5"
  elif variant == "smoke":
    config.grid.options.window = "0,5"
  return config
