"""Writes a model's sense vectors in another tool's format."""

import os
from typing import NamedTuple

from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.text import files
lazy from refit_jax.contextual.model import ContextualModel
lazy from refit_jax.formats import lmms
lazy from refit_jax.formats import word2vec


class ExportCounts(NamedTuple):
  vector_count: int  # senses that have a vector, and so were written
  sense_count: int


def check_output_file(
  output: files.PathLike, overwrite: bool, flag: str = "output"
) -> str:
  """Returns `output` with `~` expanded, if writing it would lose nothing."""
  path = os.path.expanduser(output)
  if os.path.exists(path) and not os.path.isfile(path):
    raise RefitError(
      f"{path} exists and is not a plain file. Choose another --{flag}."
    )
  if os.path.exists(path) and not overwrite:
    raise RefitError(f"{path} exists. Choose another --{flag}, or --overwrite.")
  return path


def check_distinct_paths(
  output: files.PathLike,
  source: files.PathLike,
  source_name: str,
  flag: str = "output",
) -> None:
  paths = {os.path.realpath(os.path.expanduser(p)) for p in (output, source)}
  if len(paths) == 1:
    raise RefitError(
      f"--{flag} is the same file as --{source_name}: {output}. Choose another."
    )


def check_output(output: files.PathLike, format: str, overwrite: bool) -> None:
  if format not in ("word2vec", "lmms"):
    raise RefitError(f"Unknown format {format!r}: choose word2vec or lmms.")
  if format == "word2vec" and lmms.is_npz(output):
    raise RefitError("An .npz is LMMS's format: add --format=lmms.")
  check_output_file(output, overwrite)


def export_vectors(
  model: SenseModel,
  output: files.PathLike,
  format: str,
  inventory: Inventory | None,
) -> ExportCounts:
  """Writes the vectors of `inventory`, or if that is None of the model's senses."""
  output = os.path.expanduser(output)
  if inventory is None:
    keys = [
      model.senses.get_name(sense)[1] for sense in range(model.senses.count)
    ]
  else:
    keys = list(map(inventory.lexicon.get_key, range(len(inventory))))
  vectors = (
    model.senses.get_vectors if inventory is None else inventory.get_vectors
  )
  if format == "word2vec":
    return ExportCounts(
      word2vec.write_vectors(output, keys, vectors), len(keys)
    )
  encoder = model.encoder if isinstance(model, ContextualModel) else None
  return ExportCounts(
    lmms.write_vectors(output, keys, vectors, encoder), len(keys)
  )
