"""Resolves a model's name: a directory, "skipgram" or hf://OWNER/NAME[@REVISION]."""

import contextlib
import os
import pathlib

from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import serialization
lazy from refit_jax.encoders import hub

ARTIFACT_TYPE = "model"
HUB_PREFIX = "hf://"
PACKAGED_MODELS = {"skipgram": paths.PACKAGE_DATA / "english"}

# Only a string can name a hub repository or a packaged model.
type ModelName = str | os.PathLike[str]


def is_hub_name(name: ModelName) -> bool:
  return isinstance(name, str) and name.startswith(HUB_PREFIX)


def is_model_name(name: str) -> bool:
  """Whether `name` has the form of a model's, as opposed to a file's."""
  return is_hub_name(name) or os.path.isdir(normalize_name(name))


def normalize_name(name: ModelName) -> str:
  """Returns a name that is independent of the current directory."""
  if is_hub_name(name):
    return str(name)
  return str(resolve_directory(name).expanduser().absolute())


def _parse_repository(name: str) -> hub.Repository:
  location = name.removeprefix(HUB_PREFIX).removesuffix("/")
  repository_id, _, revision = location.partition("@")
  if "/" not in repository_id or not hub.is_repository_name(location):
    raise RefitError(
      f"The model name {name!r} is invalid; expected hf://OWNER/NAME or"
      " hf://OWNER/NAME@REVISION."
    )
  flag = f" --revision={revision}" if revision else ""
  return hub.Repository(
    location, f"The model {name}", f"hf download {repository_id}{flag}"
  )


def describe_repair(name: str) -> str:
  """Completes the error message for a corrupt copy of the hub's model `name`."""
  command = _parse_repository(name).download_command
  return f"That is the cached {name}; `{command} --force-download` replaces it."


def _find_snapshot(repository: hub.Repository) -> pathlib.Path | None:
  """Returns the cached directory if it is complete."""
  if manifest := hub.find_cached_file(repository.name, serialization.MANIFEST):
    with contextlib.suppress(RefitError):
      files = serialization.list_array_files(manifest.parent, ARTIFACT_TYPE)
      if all((manifest.parent / file).is_file() for file in files):
        return manifest.parent
  return None


def _download_snapshot(repository: hub.Repository) -> pathlib.Path:
  """Downloads the manifest, and if it is valid, the arrays of the same commit."""

  def require_file(file: str, commit: str | None = None) -> pathlib.Path:
    if path := repository.download_file(file, commit):
      return path
    raise RefitError(
      f"{repository.subject} lacks {file}; expected the files of a refit-jax"
      " model's directory at the repository's root."
    )

  directory = require_file(serialization.MANIFEST).parent
  for file in serialization.list_array_files(directory, ARTIFACT_TYPE):
    require_file(file, directory.name)
  return directory


def resolve_directory(name: ModelName) -> pathlib.Path:
  """Downloads a hub repository unless it is cached.

  A directory takes precedence over the packaged model of the same name.
  """
  if is_hub_name(name):
    repository = _parse_repository(str(name))
    return _find_snapshot(repository) or _download_snapshot(repository)
  if name in PACKAGED_MODELS and not os.path.isdir(name):
    return PACKAGED_MODELS[str(name)]
  return pathlib.Path(name)
