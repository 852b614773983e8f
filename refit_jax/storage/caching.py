"""Arrays that are computed once, and then memory-mapped from the cache."""

from collections.abc import Callable, Mapping
import contextlib
import hashlib

import numpy as np

from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import serialization

type Arrays = Mapping[str, np.ndarray]


def load_arrays(
  artifact_type: str, key: str, compute_arrays: Callable[[], Arrays]
) -> Arrays:
  """`key` identifies all the inputs. A corrupt entry is computed again."""
  digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
  name = f"{artifact_type.replace(' ', '-')}-{digest}"
  path = paths.get_cache_directory() / name
  with contextlib.suppress(RefitError):
    return serialization.read_artifact(path, artifact_type).arrays
  artifact = serialization.Artifact({}, dict(compute_arrays()))
  with contextlib.suppress(RefitError):  # an unwritable cache only costs time
    serialization.write_artifact(path, artifact_type, artifact, overwrite=True)
  return artifact.arrays
