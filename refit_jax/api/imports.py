"""Converts another tool's file into a model."""

from collections.abc import Sequence
import os

from refit_jax.api.model import Model
from refit_jax.contextual import config
from refit_jax.formats import adagram_jl
from refit_jax.formats import lmms
from refit_jax.formats import registry
from refit_jax.lexicon import princeton
from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.text import files


def import_model(
  source: files.PathLike,
  output: files.PathLike | None = None,
  *,
  format: str,
  encoder: files.PathLike = config.LMMS_ENCODER,
  layers: Sequence[int] | None = None,
  layer_weights: Sequence[float] | files.PathLike | None = None,
  static_dim: int | None = None,
  encoding: str = "utf-8",
  overwrite: bool = False,
) -> Model:
  """Reads `source` as `refit import` does, and saves it to `output` if given.

  `format` is "adagram" or "lmms". `lmms.read_model` describes the LMMS parameters.
  """
  forking.check_jax_usable()
  if format not in ("adagram", "lmms"):
    raise RefitError(f"Unknown format {format!r}: choose adagram or lmms.")
  if output is not None:
    registry.check_output(output, overwrite)
  source = os.path.expanduser(source)
  model: SenseModel
  if format == "lmms":
    model = lmms.read_model(
      source,
      princeton.load_wordnet(),
      str(encoder),
      layers,
      layer_weights,
      static_dim,
      encoding,
    )
  elif any(value is not None for value in (layers, layer_weights, static_dim)):
    raise RefitError("layers, layer_weights and static_dim need --format=lmms.")
  else:
    model = adagram_jl.read_model(source)
  if output is not None:
    registry.write_model(output, registry.SavedModel(model), overwrite)
  return Model(registry.SavedModel(model))
