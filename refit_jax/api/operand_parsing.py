"""Parses the input of a query on vectors: an occurrence, a sense or a vector."""

from collections.abc import Mapping
import numbers
import reprlib
from typing import Any

import numpy as np

from refit_jax.formats import targets
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import operands
from refit_jax.text import occurrence
from refit_jax.text import records

_TARGET_FIELDS = ("start", "end", "lemma")
_MIN_NORM = 1e-10  # a cosine squares the values, in float32


def is_vector(value: Any) -> bool:
  """Whether `value` is one array or list of numbers, and not a batch."""
  if hasattr(value, "ndim") and hasattr(value, "dtype"):
    is_float = "float" in str(value.dtype)  # bfloat16 has the kind "V"
    is_numeric = is_float or getattr(value.dtype, "kind", "O") in "iu"
    return value.ndim == 1 and is_numeric and len(value) > 0
  return (
    isinstance(value, list | tuple)
    and len(value) > 0
    and all(issubclass(t, numbers.Real) for t in set(map(type, value)))
  )


def wrap_vector(source: Any) -> Any:
  """Makes one vector a single item, so that it is not iterated as a batch."""
  is_record = isinstance(source, Mapping) and "text" not in source
  values = source.get("vector") if is_record else source
  if is_vector(values):
    return operands.Vector(np.asarray(values, np.float32))
  return source


def _parse_vector(value: Any, dim: int) -> operands.Vector:
  values = records.parse_list(value) if isinstance(value, str) else value
  if not is_vector(values):
    raise RefitError(
      f"A vector is a list of {dim} numbers, not {reprlib.repr(value)}."
    )
  vector = np.asarray(values, np.float32)
  if vector.shape != (dim,):
    raise RefitError(
      f"The vector has {len(vector)} values; expected {dim}, the model's"
      " dimension."
    )
  if (
    not _MIN_NORM
    <= (norm := np.linalg.norm(vector.astype(float)))
    <= 1 / _MIN_NORM
  ):
    raise RefitError(
      f"The vector must be finite and nonzero, with a norm from {_MIN_NORM:g} to"
      f" {1 / _MIN_NORM:g}; its norm is {norm:g}."
    )
  return operands.Vector(vector)


def parse_sense(inventory: Inventory, value: Any) -> operands.Sense:
  """Parses a key, a synset or an id, or a row that has one in `sense`."""
  key = value.get("sense") if isinstance(value, Mapping) else value
  if not isinstance(key, str | int):
    raise RefitError(
      "Expected a sense's key, or a row with one in `sense`; got"
      f" {reprlib.repr(value)}."
    )
  if (sense := operands.find_sense(inventory, str(key).strip())) is None:
    raise UnknownWordError(
      f"{inventory.lexicon.name} has no sense {key!r}, and nor has the model."
      " An id of your own needs its inventory.",
      {"word": str(key)},
    )
  return sense


def _parse_non_occurrence(
  inventory: Inventory, value: Any
) -> operands.Sense | operands.Vector | None:
  """Returns None for any other value. A row's `text` comes before the rest."""
  if isinstance(value, str):
    is_marked = "[" in value
    return None if is_marked else operands.find_sense(inventory, value.strip())
  if isinstance(value, Mapping):
    if "text" in value:
      return None
    if "vector" not in value:
      return parse_sense(inventory, value) if "sense" in value else None
    value = value["vector"]
  elif isinstance(value, operands.Vector):
    value = value.values
  elif not is_vector(value):
    return None
  return _parse_vector(value, inventory.sense_model.senses.dim)


def parse_operand(inventory: Inventory, value: Any) -> operands.Operand:
  if operand := _parse_non_occurrence(inventory, value):
    return operand
  parsed = targets.parse_occurrence(value)
  try:
    return occurrence.parse_target(parsed)
  except RefitError as error:
    if not isinstance(value, str) or len(value.split()) != 1:
      raise
    raise RefitError(f"{error} Nor is {value!r} a known sense.") from error


def _extract_side(record: Mapping[str, Any], suffix: str) -> Any:
  """Returns one side of a pair's row, in a form that `parse_operand` takes."""
  if f"sentence{suffix}" not in record:
    names = [n for n in ("vector", "sense") if n + suffix in record]
    return {name: record[name + suffix] for name in names}
  names = ["word", "lemma", *(name + suffix for name in _TARGET_FIELDS)]
  has_target = any(name in record for name in names)
  return None if has_target else record[f"sentence{suffix}"]


def parse_operand_pair(
  inventory: Inventory, pair: Any
) -> tuple[operands.Operand, operands.Operand]:
  """As `targets.parse_pair`. A row may have `sense1` or `vector1` for a side."""

  def parse_side(record: Mapping[str, Any], suffix: str) -> operands.Operand:
    operand = _parse_non_occurrence(inventory, _extract_side(record, suffix))
    return operand or targets.parse_pair_side(record, suffix)

  if isinstance(pair, Mapping):
    return parse_side(pair, "1"), parse_side(pair, "2")
  first, second = map(records.normalize_item, targets.check_pair(pair))
  return parse_operand(inventory, first), parse_operand(inventory, second)
