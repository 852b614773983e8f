"""The arrays of a skip-gram run's checkpoint."""

import pathlib
from typing import Any

import numpy as np

from refit_jax.skipgram import step
from refit_jax.storage import checkpoints


def save_checkpoint(
  path: pathlib.Path,
  run_identity: dict[str, Any],
  position: int,
  state: step.State,
) -> None:
  arrays = {
    "senses": state.tables.senses,
    "nodes": state.tables.nodes,
    "counts": state.counts,
  }
  checkpoints.write_checkpoint(
    path, run_identity, {"position": position}, arrays
  )


def load_checkpoint(
  path: pathlib.Path, run_identity: dict[str, Any]
) -> tuple[int, step.Tables, np.ndarray] | None:
  """Returns the next chunk's index, the tables and the counts; None if absent."""
  if not (saved := checkpoints.read_checkpoint(path, run_identity)):
    return None
  manifest, arrays = saved
  tables = step.Tables(arrays["senses"], arrays["nodes"])
  return manifest["position"], tables, arrays["counts"]
