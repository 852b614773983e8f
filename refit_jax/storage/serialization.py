"""Versioned directories of arrays with a JSON manifest. Nothing is pickled."""

from collections.abc import Callable, Iterator, Mapping
import contextlib
import json
import math
import mmap
import os
import pathlib
from typing import Any, NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 1 << 27
_LFS_SIGNATURE = b"version https://git-lfs"
_CREATION_HINTS = {
  "model": " `refit train` makes one from text, `refit build` from an encoder,"
  " and `refit import` from another tool's file.",
  "index": " `refit index` makes one.",
}

_MALFORMED_DATA_ERRORS = (
  ValueError,
  LookupError,
  TypeError,
  AttributeError,
  OverflowError,
  RecursionError,
)


class CorruptError(RefitError):
  """Stored data is invalid, as opposed to inaccessible."""


class AccessError(RefitError):
  """The operating system failed to read stored data, which may be valid."""


class Artifact(NamedTuple):
  manifest: dict[str, Any]
  arrays: Mapping[str, np.ndarray]


def pack_strings(strings: Any) -> np.ndarray:
  """Encodes `strings` as UTF-8 JSON, which needs no reserved separator."""
  text = json.dumps(strings, ensure_ascii=False, separators=(",", ":"))
  return np.frombuffer(text.encode(), np.uint8)


def unpack_strings(packed: np.ndarray) -> list[Any]:
  return json.loads(packed.tobytes())


def is_manifest(path: pathlib.Path) -> bool:
  if path.name != MANIFEST:
    return False
  with path.open("rb") as stream:
    return b'"format": "refit-jax ' in stream.read(64)


@contextlib.contextmanager
def _report_os_errors(path: pathlib.Path) -> Iterator[None]:
  try:
    yield
  except OSError as error:
    reason = error.strerror or error
    raise AccessError(f"Cannot read {path}: {reason}.") from error


def get_status(path: pathlib.Path) -> os.stat_result | None:
  """Returns None if `path` is absent. Unlike `exists`, it hides no other error."""
  with (
    _report_os_errors(path),
    contextlib.suppress(FileNotFoundError, NotADirectoryError),
  ):
    return path.stat()
  return None


def _read_manifest(path: pathlib.Path, artifact_type: str) -> dict[str, Any]:
  hint = _CREATION_HINTS.get(artifact_type, "")
  if not get_status(path):
    raise RefitError(f"There is no {artifact_type} at {path}.{hint}")
  if not (status := get_status(path / MANIFEST)):
    description = (
      f"a directory with no {MANIFEST}" if path.is_dir() else "a file"
    )
    raise CorruptError(
      f"{path} is {description}; expected a refit-jax {artifact_type}'s"
      f" directory.{hint}"
    )
  try:
    if not (path / MANIFEST).is_file():
      raise ValueError("not a regular file")
    if status.st_size > MAX_MANIFEST_BYTES:
      raise ValueError(f"{status.st_size:,} bytes, over {MAX_MANIFEST_BYTES:,}")
    with _report_os_errors(path / MANIFEST):
      manifest = json.loads((path / MANIFEST).read_bytes())
    actual, version = manifest["format"], int(manifest["format_version"])
    for name, _ in manifest["arrays"].items():
      if {*name} & {"/", "\\", "\0"}:
        raise ValueError(f"the array name {name!r} is not a file name")
  except _MALFORMED_DATA_ERRORS as error:
    raise CorruptError(
      f"{path / MANIFEST} is corrupt or another tool's ({error!r}); expected"
      f" the manifest of a refit-jax {artifact_type}."
    ) from error
  if actual != f"refit-jax {artifact_type}":
    raise RefitError(
      f"{path} holds a {actual}; expected a refit-jax {artifact_type}."
    )
  if version > FORMAT_VERSION:
    raise RefitError(
      f"{path} has format version {version}, and this refit-jax reads up to"
      f" {FORMAT_VERSION}. Upgrade refit-jax."
    )
  return manifest


def list_array_files(directory: pathlib.Path, artifact_type: str) -> list[str]:
  """Validates the manifest, and returns the names of the files that it lists."""
  arrays = _read_manifest(directory, artifact_type)["arrays"]
  return [f"{name}.npy" for name in arrays]


def _describe_array(array: np.ndarray) -> dict[str, Any]:
  return {"dtype": array.dtype.name, "shape": list(array.shape)}


def compute_checksum(array: np.ndarray) -> int:
  return zlib_ng.crc32(
    np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
  )


def compute_manifest_checksum(manifest: dict[str, Any]) -> int:
  fields = {key: value for key, value in manifest.items() if key != "checksum"}
  return zlib_ng.crc32(json.dumps(fields).encode())


def create_corrupt_error(path: Any, reason: Any) -> CorruptError:
  return CorruptError(f"{path} is corrupt: {reason}. Copy or build it again.")


@contextlib.contextmanager
def detect_corruption(path: Any) -> Iterator[None]:
  """Converts errors from parsing the artifact at `path` into CorruptError."""
  try:
    yield
  except KeyError as error:
    raise create_corrupt_error(path, f"it lacks {error}") from error
  except _MALFORMED_DATA_ERRORS as error:
    raise create_corrupt_error(path, str(error).rstrip(".")) from error


def _reject_lfs_pointer(path: pathlib.Path) -> None:
  with path.open("rb") as stream:
    if stream.read(len(_LFS_SIGNATURE)) == _LFS_SIGNATURE:
      raise CorruptError(
        f"{path} is a Git LFS pointer; expected an array. Run `git lfs pull` in"
        " its checkout."
      )


def _map_array(path: pathlib.Path) -> np.ndarray:
  """Memory-maps a .npy file. Unlike `np.load`, it keeps no file descriptor."""
  with _report_os_errors(path):
    try:
      with path.open("rb") as stream:
        np.lib.format.read_magic(stream)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        buffer = mmap.mmap(
          stream.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False
        )
        values = np.frombuffer(buffer, dtype, math.prod(shape), stream.tell())
      return values.reshape(shape, order="F" if is_fortran else "C")
    except (FileNotFoundError, IsADirectoryError) as error:
      raise create_corrupt_error(path, "it is missing") from error
    except OSError, MemoryError:
      raise
    except Exception as error:  # NumPy's header parser raises many types
      _reject_lfs_pointer(path)
      raise create_corrupt_error(
        path, "it is truncated or not an array"
      ) from error


def read_snapshot[T](
  path: str | os.PathLike[str], read_directory: Callable[[pathlib.Path], T]
) -> T:
  """Calls `read_directory`, and retries if it fails during a concurrent update.

  A writer replaces the manifest before it deletes the files that the previous
  manifest lists, so a failure with an unchanged manifest is a real error.
  """

  def get_version() -> tuple[pathlib.Path, Any]:
    directory = atomic.resolve_current_path(pathlib.Path(path).expanduser())
    status = get_status(directory / MANIFEST)
    return directory, status and (status.st_ino, status.st_mtime_ns)

  while True:
    version = get_version()
    try:
      return read_directory(version[0])
    except RefitError:
      if get_version() == version:
        raise


def read_artifact(path: str | os.PathLike[str], artifact_type: str) -> Artifact:
  """Opens a directory, with its arrays memory-mapped and validated."""
  return read_snapshot(
    path, lambda directory: _read_directory(directory, artifact_type)
  )


def _read_directory(directory: pathlib.Path, artifact_type: str) -> Artifact:
  manifest = _read_manifest(directory, artifact_type)
  if manifest.get("checksum") != (
    checksum := compute_manifest_checksum(manifest)
  ):
    raise create_corrupt_error(
      directory / MANIFEST,
      f"its checksum is {checksum}; expected {manifest.get('checksum')}",
    )
  arrays = {}
  for name, expected in manifest["arrays"].items():
    file = directory / f"{name}.npy"
    arrays[name] = _map_array(file)
    if (actual := _describe_array(arrays[name])) != expected:
      raise create_corrupt_error(file, f"it has {actual}; expected {expected}")
    if not arrays[name].dtype.isnative:
      raise create_corrupt_error(
        file, f"its dtype {arrays[name].dtype.str} is not in native byte order"
      )
    expected_checksum = manifest["checksums"][name]
    if (checksum := compute_checksum(arrays[name])) != expected_checksum:
      raise create_corrupt_error(
        file, f"its checksum is {checksum}; expected {expected_checksum}"
      )
  return Artifact(manifest, arrays)


def check_writable(
  path: str | os.PathLike[str], artifact_type: str, overwrite: bool
) -> None:
  """Requires a new or empty `path`, or with `overwrite` an `artifact_type`."""
  directory = atomic.resolve_current_path(pathlib.Path(path).expanduser())
  if directory.resolve() == pathlib.Path.cwd():
    raise RefitError(
      f"The output {path} is the current directory. Choose a separate directory for"
      f" the {artifact_type}."
    )
  if not directory.exists() or (
    directory.is_dir() and not any(directory.iterdir())
  ):
    return
  try:
    artifact_files = {MANIFEST, *list_array_files(directory, artifact_type)}
  except AccessError:
    raise
  except RefitError:
    raise RefitError(
      f"{path} exists and is not a {artifact_type}. Choose another output."
    ) from None
  if not overwrite:
    raise RefitError(
      f"{path} already holds a {artifact_type}. Choose another output, or"
      " replace it with --overwrite."
    )
  if other_files := sorted(
    {file.name for file in directory.iterdir()} - artifact_files
  ):
    raise RefitError(
      f"{path} also holds {other_files[0]}, which is not part of the"
      f" {artifact_type}. Move it elsewhere, or choose another output."
    )


def _format_manifest(artifact_type: str, artifact: Artifact) -> str:
  manifest = {
    "format": f"refit-jax {artifact_type}",
    **artifact.manifest,
    # The oldest version that can read it, so that earlier releases do.
    "format_version": artifact.manifest.get("format_version", 1),
    "arrays": {
      name: _describe_array(array) for name, array in artifact.arrays.items()
    },
    "checksums": {
      name: compute_checksum(array) for name, array in artifact.arrays.items()
    },
  }
  # The round trip converts tuples to lists and keys to strings, as a reader sees.
  manifest["checksum"] = compute_manifest_checksum(
    json.loads(json.dumps(manifest))
  )
  return json.dumps(manifest, indent=1) + "\n"


def write_manifest(
  directory: pathlib.Path, artifact_type: str, manifest: dict[str, Any]
) -> None:
  """Replaces the manifest of a `directory` that has no arrays at its top level."""
  atomic.write_text(
    directory / MANIFEST,
    _format_manifest(artifact_type, Artifact(manifest, {})),
  )


def write_artifact(
  path: str | os.PathLike[str],
  artifact_type: str,
  artifact: Artifact,
  overwrite: bool = False,
  mode: int = 0o777,
) -> None:
  """`mode`, less the umask, applies to a directory that does not exist yet."""
  check_writable(path, artifact_type, overwrite)
  with atomic.stage_output(pathlib.Path(path).expanduser()) as temporary_path:
    temporary_path.mkdir(mode)
    for name, array in artifact.arrays.items():
      np.save(temporary_path / f"{name}.npy", array, allow_pickle=False)
    (temporary_path / MANIFEST).write_text(
      _format_manifest(artifact_type, artifact)
    )
