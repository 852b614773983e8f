"""A fine-tuned encoder, as a difference from the pretrained weights.

A difference has a dictionary for each of the top layers. A dense weight "X.weight"
changes by the low-rank product "X.down" @ "X.up" (Hu et al., 2021), if those are
present. Any other entry is added to the parameter of its role. The embeddings
never change.
"""

from collections.abc import Mapping
from typing import Any

from jaxtyping import Array
import numpy as np

from refit_jax.encoders.architectures.base import Params
from refit_jax.encoders.architectures.base import TensorSpec
from refit_jax.storage.quantization import QuantizedTable

type Difference = list[dict[str, Any]]

# More dense values than this are stored in 4 bits each, and fewer in 8.
_MAX_8_BIT_VALUES = 45_000_000


def _get_factor_roles(role: str) -> tuple[str, str]:
  module = role.removesuffix(".weight")
  return f"{module}.down", f"{module}.up"


def init_difference(
  layers: list[dict[str, TensorSpec]], rank: int, rng: np.random.Generator
) -> Difference:
  """Returns a difference of zero for `layers`. A `rank` of 0 means full rank."""

  def init_tensors(role: str, spec: TensorSpec) -> dict[str, np.ndarray]:
    if not (spec.is_dense and rank):
      return {role: np.zeros(spec.shape[::-1], np.float32)}
    (output_dim, input_dim), (down, up) = spec.shape, _get_factor_roles(role)
    values = rng.standard_normal((input_dim, rank), np.float32)
    return {
      down: values / input_dim**0.5,
      up: np.zeros((rank, output_dim), np.float32),
    }

  return [
    {k: v for item in specs.items() for k, v in init_tensors(*item).items()}
    for specs in layers
  ]


def apply_difference(
  params: Params[Array], difference: Difference
) -> Params[Array]:
  """Leaves low-rank factors unmerged, so no full weight needs a gradient."""
  start = len(params.layers) - len(difference)
  layers = [
    weights | {role: weights.get(role, 0) + x for role, x in changes.items()}
    for weights, changes in zip(params.layers[start:], difference, strict=True)
  ]
  return params._replace(layers=params.layers[:start] + layers)


def compress_difference(
  layers: list[dict[str, TensorSpec]], difference: Difference
) -> dict[str, np.ndarray]:
  """Returns the arrays that a model stores, named after the tensors of `layers`."""
  entries = [
    (role, spec, changes)
    for specs, changes in zip(layers, difference, strict=True)
    for role, spec in specs.items()
  ]
  dense_count = sum(
    changes[role].size for role, _, changes in entries if role in changes
  )
  bits = 8 if dense_count <= _MAX_8_BIT_VALUES else 4
  arrays = {}
  for role, spec, changes in entries:
    if role not in changes:
      down, up = (changes[factor] for factor in _get_factor_roles(role))
      arrays[f"{spec.name}_down"] = np.asarray(down, np.float16)
      arrays[f"{spec.name}_up"] = np.asarray(up, np.float16)
    elif spec.is_dense:
      table = QuantizedTable.from_floats(np.asarray(changes[role]).T.copy())
      arrays |= table.quantize(bits).to_arrays(spec.name)
    else:
      arrays[spec.name] = np.array(changes[role], np.float32)
  return arrays


def expand_difference(
  arrays: Mapping[str, np.ndarray], name: str
) -> np.ndarray | None:
  """Returns the change in the checkpoint's tensor `name`; None if it has none."""
  if f"{name}_down" in arrays:
    down, up = (
      arrays[f"{name}_{x}"].astype(np.float32) for x in ("down", "up")
    )
    return up.T @ down.T
  if f"{name}_vectors" in arrays:
    return QuantizedTable.from_arrays(arrays, name).take(slice(None))
  return arrays.get(name)
