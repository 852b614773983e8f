"""An index's directory: a copy of the model, the segments, and their manifest."""

import pathlib
import re
from typing import Any, NamedTuple

from refit_jax.formats import registry
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.index_encodings import DenseEncoding
from refit_jax.sense_model.index_encodings import IndexEncoding
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.storage import serialization
from refit_jax.tasks.search import segments
from refit_jax.text import files

ARTIFACT_TYPE, SEGMENT_ARTIFACT_TYPE = "index", "index segment"
PART_NAME = re.compile(r"(model|segment)-[0-9a-f]{16}")


class StoredIndex(NamedTuple):
  saved: registry.SavedModel
  encoding: IndexEncoding
  segments: list[segments.Segment]
  files: list[str]


def read_manifest(root: pathlib.Path) -> dict[str, Any]:
  """Its `model` is None until the first run has finished."""
  manifest = serialization.read_artifact(root, ARTIFACT_TYPE).manifest
  with serialization.detect_corruption(root):
    for name in filter(None, (manifest["model"], *manifest["segments"])):
      if not PART_NAME.fullmatch(name):
        raise ValueError(f"it lists {name!r}")
  return manifest


def _check_model(
  root: pathlib.Path, stored_model: SenseModel, given_model: SenseModel
) -> None:
  first, second = (
    registry.compute_fingerprint(stored_model),
    registry.compute_fingerprint(given_model),
  )
  if first != second:
    reason = f"the model {first}, and this one is {second}"
  elif stored_model.options != given_model.options:
    stored_options, given_options = (
      vars(stored_model.options),
      vars(given_model.options),
    )
    name = next(
      name
      for name in stored_options
      if stored_options[name] != given_options[name]
    )
    reason = f"{name}={stored_options[name]!r}, not {given_options[name]!r}"
  else:
    return
  raise RefitError(
    f"{root} was made with {reason}. Name no model, and it uses its own copy;"
    " or make another index."
  )


def read_segment(
  path: pathlib.Path, encoding: IndexEncoding, file_names: dict[int, str]
) -> segments.Segment:
  arrays = serialization.read_artifact(path, SEGMENT_ARTIFACT_TYPE).arrays
  segment = segments.Segment(arrays, encoding, file_names)
  with serialization.detect_corruption(path):
    if not segment.has_valid_layout():
      raise ValueError("its arrays have inconsistent sizes")
  return segment


def _read_directory(
  root: pathlib.Path, model: SenseModel | None
) -> StoredIndex:
  manifest = read_manifest(root)
  if manifest["model"] is None:
    raise RefitError(
      f"{root} is unfinished. `refit index` with that --output resumes it."
    )
  for name in (manifest["model"], *manifest["segments"]):
    if not serialization.get_status(root / name):
      raise serialization.create_corrupt_error(root, f"it lacks {name}")
  saved = registry.read_model(root / manifest["model"])
  if model is not None:
    _check_model(root, saved.sense_model, model)
    # Shares what the caller's model has computed, such as its whitening.
    saved = saved._replace(sense_model=model)
  encoding = saved.sense_model.index_encoding
  if encoding.format_version > manifest["format_version"]:
    encoding = DenseEncoding(saved.sense_model)
  with serialization.detect_corruption(root):
    names = {f["number"]: f["name"] for f in manifest["files"].values()}
  parts = [
    read_segment(root / n, encoding, names) for n in manifest["segments"]
  ]
  return StoredIndex(saved, encoding, parts, list(names.values()))


def has_parts(root: pathlib.Path) -> bool:
  return root.is_dir() and any(
    PART_NAME.fullmatch(entry.name) for entry in root.iterdir()
  )


def read_index(
  path: files.PathLike, model: SenseModel | None = None
) -> StoredIndex:
  """Opens an index. `model`, if given, must be the one that encoded it.

  The result stays valid after an update, as all its arrays are memory-mapped.
  """
  try:
    return serialization.read_snapshot(
      path, lambda r: _read_directory(r, model)
    )
  except serialization.CorruptError as error:
    if not has_parts(pathlib.Path(path).expanduser()):
      raise
    raise serialization.CorruptError(
      f"{error} `refit index --overwrite` rebuilds the index."
    ) from error
