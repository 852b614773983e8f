"""The smoothing and measure functions that a config file gives as values."""

from collections.abc import Callable, Iterable
import functools
import inspect
from typing import Any

import jax
import numpy as np

from refit_jax.runtime.errors import RefitError

_VECTORS, _LOGITS, _SCALAR = (np.ones(s, np.float32) for s in ((8, 4), 8, ()))
# The parameter names, an example of the arguments, and the result's shape.
_SIGNATURES: dict[str, tuple[str, tuple[np.ndarray, ...], tuple[int, ...]]] = {
  "smoothing": (
    "log_likelihood, log_prior, mask, length, temperature",
    (_LOGITS, _LOGITS, _LOGITS > 0, _SCALAR, _SCALAR),
    _LOGITS.shape,
  ),
  "measure": ("a, p, b, q", (_VECTORS, _LOGITS, _VECTORS, _LOGITS), ()),
}


def get_name(function: Callable[..., Any]) -> str:
  """Returns the name of `function`, with a partial's bound arguments."""
  if not isinstance(function, functools.partial):
    return getattr(function, "__name__", type(function).__name__)
  arguments = [*map(str, function.args)]
  arguments += [f"{key}={value}" for key, value in function.keywords.items()]
  return f"{get_name(function.func)}({', '.join(arguments)})"


def assign_names(values: Iterable[Any]) -> dict[Callable[..., Any], str]:
  """Names each function among `values`. A repeated name gets a number."""
  values = list(dict.fromkeys(values))
  used_names = {value for value in values if isinstance(value, str)}
  names: dict[Callable[..., Any], str] = {}
  for function in filter(callable, values):
    name, count = get_name(function), 1
    while name in used_names:
      name = f"{get_name(function)} {(count := count + 1)}"
    used_names.add(names.setdefault(function, name))
  return names


def check_signature(setting: str, function: Callable[..., Any]) -> None:
  """Traces `function`, so that a wrong signature fails before a long run.

  `setting` is "smoothing" or "measure". Any other error keeps its traceback.
  """
  parameters, arguments, expected_shape = _SIGNATURES[setting]
  subject = f"The {setting} function {get_name(function)}"
  try:
    inspect.signature(function).bind(*arguments)
  except TypeError as error:
    raise RefitError(f"{subject} must take ({parameters}): {error}.") from error
  result = jax.eval_shape(lambda *args: function(*args), *arguments)
  if (actual_shape := getattr(result, "shape", result)) != expected_shape:
    raise RefitError(
      f"{subject} returned shape {actual_shape} for {len(_LOGITS)} senses;"
      f" expected {expected_shape}."
    )
