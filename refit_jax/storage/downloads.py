"""Public data sets, fetched from pinned copies and checked by hash."""

import hashlib
import json
import lzma
import pathlib
import re
import tarfile
from typing import Any
import zlib

lazy import pooch

from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic


def load_registry() -> dict[str, Any]:
  return json.loads((paths.PACKAGE_DATA / "downloads.json").read_text())


def _get_file_path(name: str, file: str) -> pathlib.Path:
  """Returns the path of `file`, unless only a copy with the suffix .xz exists."""
  path = paths.get_data_directory() / name / file
  compressed_path = path.with_name(f"{path.name}.xz")
  use_compressed = not path.exists() and compressed_path.exists()
  return compressed_path if use_compressed else path


def has_dataset(name: str, file: str) -> bool:
  return _get_file_path(name, file).exists()


def _compute_file_digest(path: pathlib.Path, is_compressed: bool) -> str:
  try:
    with lzma.open(path) if is_compressed else path.open("rb") as stream:
      return hashlib.file_digest(stream, "sha256").hexdigest()
  except (lzma.LZMAError, EOFError) as error:
    raise RefitError(
      f"{path} is truncated or corrupt. Move it elsewhere, and download it again."
    ) from error


def locate_dataset(name: str, file: str) -> pathlib.Path:
  """Returns the path of `file`. If absent, the error names the download command."""
  path = _get_file_path(name, file)
  if not path.exists():
    raise RefitError(f"{path} is missing. Get it with `refit download {name}`.")
  return path


def compute_archive_digest(files: dict[str, bytes]) -> str:
  digests = [(k, hashlib.sha256(v).hexdigest()) for k, v in files.items()]
  return hashlib.sha256(json.dumps(sorted(digests)).encode()).hexdigest()


def _read_members(path: pathlib.Path, spec: dict[str, str]) -> dict[str, bytes]:
  """Checks the members' digest, as a host may compress an archive anew."""
  files = {}
  try:
    with tarfile.open(path) as archive:
      for member in archive:
        match = re.search(spec["members"], member.name)
        if (
          match and member.isfile() and (stream := archive.extractfile(member))
        ):
          files[match[0]] = stream.read()
  except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
    raise ValueError("it is not a complete archive") from error
  if (actual := compute_archive_digest(files)) != spec["sha256"]:
    raise ValueError(
      f"its files' SHA-256 is {actual[:12]}; expected {spec['sha256'][:12]}"
    )
  return dict(sorted(files.items()))


def _get_archive_path(name: str) -> pathlib.Path:
  """Returns NAME.tar.gz, unless that archive is there in another compression."""
  directory = paths.get_data_directory() / name
  matches = sorted(directory.glob(f"{name}.tar*"))
  return matches[0] if matches else directory / f"{name}.tar.gz"


def read_archive(name: str) -> dict[str, bytes]:
  """Returns the files that the registry lists for the archive `name`, in order."""
  path = locate_dataset(name, _get_archive_path(name).name)
  try:
    return _read_members(path, load_registry()[name]["archive"])
  except ValueError as error:
    raise RefitError(
      f"{path} is not the published file: {error}. Move it elsewhere, and"
      " download it again."
    ) from error


def _fetch_file(
  url: str, path: pathlib.Path, digest: str | None, archive_spec: Any = None
) -> None:
  try:
    with atomic.stage_output(path) as temporary_path:
      pooch.retrieve(url, digest, temporary_path.name, temporary_path.parent)
      if archive_spec:
        _read_members(temporary_path, archive_spec)
  except (RefitError, ValueError) as error:
    reason = error.__cause__ if isinstance(error, RefitError) else None
    raise RefitError(
      f"Cannot download {url} ({reason or 'its checksum is wrong'}). Try again,"
      f" or save it as {path}. REFIT_DATA sets the directory."
    ) from error
  # pooch creates the file with mode 600.
  path.chmod(path.parent.stat().st_mode & 0o666)


def fetch_dataset(name: str) -> pathlib.Path:
  """Downloads the files of a data set that are missing.

  A file whose digest is null is pinned only by the commit in its URL.
  """
  source, directory = load_registry()[name], paths.get_data_directory() / name
  if spec := source.get("archive"):
    if (path := _get_archive_path(name)).exists():
      read_archive(name)
    else:
      _fetch_file(source["url"], path, None, spec)
  for file, digest in source.get("sha256", {}).items():
    if not (path := _get_file_path(name, file)).exists():
      _fetch_file(source["url"] + file, path, digest)
      continue
    actual = _compute_file_digest(path, path != directory / file)
    if digest and actual != digest:
      raise RefitError(
        f"{path} is not the published file: its SHA-256 is {actual[:12]};"
        f" expected {digest[:12]}. Move it elsewhere, and download it again."
      )
  return directory
