"""Saves a training state, and restores it only for an identical run."""

from collections.abc import Mapping
import json
import os
import pathlib
from typing import Any, NamedTuple

import numpy as np

from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.storage import serialization

_ARTIFACT_TYPE = "checkpoint"


class Checkpointing(NamedTuple):
  path: pathlib.Path
  interval_seconds: float


def get_checkpoint_path(output: str | os.PathLike[str]) -> pathlib.Path:
  output = pathlib.Path(output).expanduser().resolve()
  return output.with_name(f"{output.name}.checkpoint")


def write_checkpoint(
  path: pathlib.Path,
  run_identity: dict[str, Any],
  fields: dict[str, Any],
  arrays: Mapping[str, Any],
) -> None:
  artifact = serialization.Artifact(
    {"run": run_identity, **fields},
    {name: np.asarray(array) for name, array in arrays.items()},
  )
  serialization.write_artifact(path, _ARTIFACT_TYPE, artifact, overwrite=True)


def read_checkpoint(
  path: pathlib.Path, run_identity: dict[str, Any]
) -> serialization.Artifact | None:
  """Returns None if `path` is absent. Its manifest has the saved `fields`."""
  if not atomic.resolve_current_path(path).exists():
    return None
  artifact = serialization.read_artifact(path, _ARTIFACT_TYPE)
  # The round trip converts tuples to lists, as in the manifest.
  for name, value in json.loads(json.dumps(run_identity)).items():
    if (saved_value := artifact.manifest["run"].get(name)) != value:
      difference = f"{name}={saved_value!r}, not {value!r}"
      raise RefitError(
        f"{path} is from a run with"
        f" {'another corpus' if name == 'corpus' else difference}. Repeat"
        " that run's command to resume, or delete that directory to restart."
      )
  return artifact
