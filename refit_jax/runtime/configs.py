"""Settings dataclasses, and their conversion to and from ConfigDicts."""

import dataclasses
import numbers
import os
import typing
from typing import Any

lazy from ml_collections import config_dict

from refit_jax.runtime.errors import RefitError

_ACCEPTED_TYPES: dict[type, Any] = {
  bool: numbers.Integral,
  int: numbers.Integral,
  float: numbers.Real,
  str: (str, os.PathLike),
  tuple: (tuple, list),
}


def define_setting(default: Any, description: str) -> Any:
  return dataclasses.field(default=default, metadata={"help": description})


def get_value_type(field: dataclasses.Field) -> Any:
  """Returns the type of `field`, without `| None`."""
  return (typing.get_args(field.type) or (field.type,))[0]


def to_config_dict(
  settings: Any, blank: bool = False, type_safe: bool = True
) -> Any:
  """`blank` sets every field to None. Such a field keeps its type, for flags.

  Without `type_safe`, Python code can assign a value of another type.
  """
  config = config_dict.ConfigDict(type_safe=type_safe)
  for field in dataclasses.fields(settings):
    value, value_type = (
      None if blank else getattr(settings, field.name),
      get_value_type(field),
    )
    config[field.name] = config_dict.FieldReference(
      value if value is None else value_type(value), value_type
    )
  return config


def from_config_dict[T](settings: type[T], config: Any) -> T:
  """Ignores the keys of `config` that are not fields of `settings`."""
  fields = dataclasses.fields(typing.cast(Any, settings))
  return settings(**{field.name: config[field.name] for field in fields})


def convert_value(name: str, value_type: type, value: Any) -> Any:
  if not isinstance(value, _ACCEPTED_TYPES[value_type]):
    raise RefitError(
      f"{name} takes a value of type {value_type.__name__}, not {value!r}."
    )
  return value_type(value)


def replace_fields[T](settings: T, changes: dict[str, Any]) -> T:
  """Returns a copy of `settings` with the `changes` that are not None."""
  fields = {f.name: f for f in dataclasses.fields(typing.cast(Any, settings))}
  if unknown_names := sorted(changes.keys() - fields):
    raise RefitError(
      f"Unknown setting {unknown_names[0]!r}: choose from {', '.join(fields)}."
    )
  converted = {
    name: convert_value(name, get_value_type(fields[name]), value)
    for name, value in changes.items()
    if value is not None
  }
  return dataclasses.replace(typing.cast(Any, settings), **converted)
