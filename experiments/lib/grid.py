"""The points of an ablation, and the settings that each metric depends on."""

from collections.abc import Hashable, Iterable, Sequence
import dataclasses
import functools
import itertools
import os
from typing import Any

from absl import flags
import jax
from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import functions
from refit_jax import core
from refit_jax.contextual.config import BuildConfig
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.options import Options
from refit_jax.skipgram.config import TrainConfig

# Settings by dotted name, such as "options.window".
type Point = dict[str, Any]

_INVENTORY_OPTIONS = {
  "sense_counts",
  "decision_temperature",
  "wordnet_examples",
}
_GROUPS = {"train": TrainConfig, "build": BuildConfig, "options": Options}
_VALUE_TYPES: dict[str, Any] = {
  "model": str,
  "method": str,
  "encoder": str,
  "measure": str,
  "examples_per_sense": int,
} | {
  f"{group}.{field.name}": configs.get_value_type(field)
  for group, settings in _GROUPS.items()
  for field in dataclasses.fields(settings)
}
_FUNCTION_SETTINGS = ("measure", "options.smoothing")
# These read no posterior.
_CONTEXT_FREE_MEASURES = ("avgsim", "maxsim")


def _parse_text(value_type: Any, text: str) -> Any:
  if value_type is tuple:
    return tuple(map(int, text.strip("() ").split()))
  parse = flags.BooleanParser().parse if value_type is bool else value_type
  return parse(text.strip())


def _convert_value(name: str, value: Any) -> Any:
  """Returns a hashable value of the setting's type, or a checked function."""
  if callable(value) and name in _FUNCTION_SETTINGS:
    functions.check_signature(name.removeprefix("options."), value)
    # A partial is hashed by identity, and a mutable dataclass not at all.
    return value if isinstance(value, Hashable) else functools.partial(value)
  if isinstance(value, np.generic | jax.Array) and not value.ndim:
    value = value.item()
  value = configs.convert_value(name, _VALUE_TYPES[name], value)
  if name == "measure" and value not in core.MEASURES:
    raise RefitError(
      f"Unknown measure {value!r}: choose {', '.join(core.MEASURES)}."
    )
  return value


def _parse_axis(name: str, axis: Any) -> list[Any]:
  """`axis` is comma-separated text, an iterable of values, or one value."""
  value_type = _VALUE_TYPES[name]
  if isinstance(axis, str):
    try:
      axis = [_parse_text(value_type, x) for x in axis.split(",") if axis]
    except ValueError:
      raise RefitError(
        f"config.grid.{name} takes comma-separated {value_type.__name__} values,"
        f" not {axis!r}."
      ) from None
  elif isinstance(axis, os.PathLike) or not isinstance(axis, Iterable):
    axis = [axis]
  return list(dict.fromkeys(_convert_value(name, value) for value in axis))


def _flatten_config(config: ConfigDict, prefix: str = "") -> Point:
  settings: Point = {}
  for name, value in config.items():
    if isinstance(value, ConfigDict):
      settings |= _flatten_config(value, f"{prefix}{name}.")
    else:
      settings[prefix + name] = value
  return settings


def parse_axes(config: ConfigDict) -> dict[str, list[Any]]:
  given = _flatten_config(config.grid)
  if unknown_names := sorted(given.keys() - _VALUE_TYPES.keys()):
    raise RefitError(
      f"config.grid.{unknown_names[0]} is not a setting. --help lists them."
    )
  axes = {name: _parse_axis(name, given.get(name, "")) for name in _VALUE_TYPES}
  return {name: values for name, values in axes.items() if values}


def get_baseline(config: ConfigDict) -> Point:
  """A value of None is the model's own option, or the build method's default."""
  return {
    name: None if config[name] is None else _convert_value(name, config[name])
    for name in _VALUE_TYPES
  }


def list_overrides(config: ConfigDict) -> list[Point]:
  """Returns, for each point, the settings that replace the baseline's."""
  axes = parse_axes(config)
  if config.one_at_a_time or not axes:
    return [{name: value} for name, values in axes.items() for value in values]
  return [
    dict(zip(axes, values, strict=True))
    for values in itertools.product(*axes.values())
  ]


def list_axis_names(overrides: Sequence[Point]) -> list[str]:
  return list(dict.fromkeys(itertools.chain(*overrides)))


def select_group(point: Point, group: str) -> Point:
  """Returns the settings of "train", "build" or "options", without that prefix."""
  return {
    name.partition(".")[2]: value
    for name, value in point.items()
    if name.startswith(f"{group}.")
  }


def list_effective_train_settings(point: Point) -> set[str]:
  """Returns the fields of `TrainConfig` that training reads at `point`."""
  ignored = {"polysemy_count"}
  if point["method"] == "greedy":
    ignored = {"alpha", "min_sense_count", "count_rate", "init_count"}
  if not point["train.shrink_windows"]:
    ignored.add("min_window")
  return select_group(point, "train").keys() - ignored


def _list_posterior_options(method: str | None, options: Options) -> set[str]:
  """Returns the `Options` that the posterior over a model's own senses reads."""
  names = {"smoothing", "temperature", "prior"}
  if method != "contextual":
    names.add("window")
  elif options.temperature == 1 and not callable(options.smoothing):
    names.remove("smoothing")  # its contexts have no length to smooth by
  if method == "greedy":
    names.remove("prior")  # it is uniform
  return names


def list_effective_options(
  method: str | None, options: Options, task: str, measure: Any
) -> set[str]:
  """Returns the `Options` that a model of `method` reads for a metric's `task`."""
  is_contextual = method == "contextual"
  names = _list_posterior_options(method, options)
  if task == "similarity" and measure in _CONTEXT_FREE_MEASURES:
    return set()
  if task == "induction" or (task == "similarity" and measure != "refitted"):
    return names
  names |= {"sense_weight"} if is_contextual else {"refit", "guess_unknown"}
  if options.refit == "lbfgs":
    names |= {"lbfgs_steps", "lbfgs_penalty"}
  if task == "similarity":
    return names
  if task == "few_shot":  # its senses have no counts
    return names | {"decision_temperature", "example_temperature"}
  if task == "user_senses":
    inventory_options = _INVENTORY_OPTIONS - {"wordnet_examples"}
    return names | inventory_options | {"example_temperature"}
  if is_contextual:
    return {"prior", "decision_temperature"}
  if task == "same":
    return names | _INVENTORY_OPTIONS - {"wordnet_examples"}
  return names - {"guess_unknown"} | _INVENTORY_OPTIONS
