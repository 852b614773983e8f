"""Settings of a query, as opposed to those of training."""

from collections.abc import Callable
import dataclasses
import math
from typing import Any

from refit_jax.runtime import configs
from refit_jax.runtime.configs import define_setting
from refit_jax.runtime.errors import RefitError

SMOOTHINGS = ("geometric", "likelihood", "none")
REFITS = ("posterior", "lbfgs")


@dataclasses.dataclass(frozen=True)
class Options:
  """The defaults are White et al.'s. A model directory can store others."""

  # A name in `SMOOTHINGS`, or a `core.smoothing.Smoothing`.
  smoothing: str | Callable[..., Any] = define_setting(
    "geometric",
    "What the context's length tempers: geometric (likelihood and prior),"
    " likelihood or none.",
  )
  temperature: float = define_setting(
    1.0, "Multiplies the smoothing temperature."
  )
  prior: bool = define_setting(
    True, "Weight the model's senses by their prior."
  )
  window: int = define_setting(
    5, "In-vocabulary context words on each side of the target."
  )
  refit: str = define_setting(
    "posterior", "How a context makes a vector: posterior or lbfgs."
  )
  lbfgs_steps: int = define_setting(10, "Iterations of --refit=lbfgs.")
  lbfgs_penalty: float = define_setting(
    0.0, "L2 penalty of --refit=lbfgs on the distance from its start."
  )
  guess_unknown: bool = define_setting(
    False, "Skip-gram: give an unknown word its context's vector."
  )
  sense_weight: float = define_setting(
    1.5,
    "Contextual: the expected sense's weight in a refit; the context has 1.",
  )
  whiten: bool = define_setting(
    True, "Skip-gram: find neighbors in a whitened space of frequent senses."
  )
  sense_counts: bool = define_setting(
    True, "Weight an inventory's senses by their count plus one."
  )
  wordnet_examples: bool = define_setting(
    True, "Refit WordNet's senses from their examples as well as definitions."
  )
  decision_temperature: float = define_setting(
    1.0, "Divides the log-likelihood of an inventory's senses."
  )
  example_temperature: float = define_setting(
    1.0, "Also divides it for user-defined senses, which have few examples."
  )

  def __post_init__(self) -> None:
    for name, choices in (("smoothing", SMOOTHINGS), ("refit", REFITS)):
      value = getattr(self, name)
      if value not in choices and not (name == "smoothing" and callable(value)):
        raise RefitError(
          f"Unknown {name} {value!r}: choose {', '.join(choices)}."
        )
    for name in ("temperature", "decision_temperature", "example_temperature"):
      if not 0 < (value := getattr(self, name)) < math.inf:
        raise RefitError(
          f"The option {name} must be a positive number, not {value}."
        )
    for name in ("window", "lbfgs_steps", "lbfgs_penalty", "sense_weight"):
      if not 0 <= (value := getattr(self, name)) < math.inf:
        raise RefitError(f"The option {name} must be 0 or more, not {value}.")

  def replace(self, **changes: Any) -> Options:
    if callable(changes.get("smoothing")):
      self = dataclasses.replace(self, smoothing=changes.pop("smoothing"))
    return configs.replace_fields(self, changes)

  def check_serializable(self) -> None:
    if callable(self.smoothing):
      raise RefitError(
        f"smoothing={self.smoothing!r} is a function, which a saved model or an"
        f" index cannot store. Use one of {', '.join(SMOOTHINGS)}."
      )
