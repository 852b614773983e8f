"""Atomic writes of files and directories."""

from collections.abc import Iterator
import contextlib
import glob
import os
import pathlib
import re
import shutil
import stat
import uuid

lazy import psutil

from refit_jax.runtime.errors import RefitError

_STAGING_NAME = re.compile(r"\.draft-(\d{1,9})-[0-9a-f]{6}\.(.+)", re.DOTALL)


def remove_path(path: pathlib.Path) -> None:
  if path.is_dir():
    shutil.rmtree(path)
  else:
    path.unlink(missing_ok=True)


def _sync_files(path: pathlib.Path) -> None:
  for file in path.rglob("*") if path.is_dir() else [path]:
    if file.is_file():
      with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _get_backup_path(path: pathlib.Path) -> pathlib.Path:
  return path.with_name(f".{path.name}.old")


def get_target_name(name: str) -> str:
  """Returns the target's name if `name` is a staging directory, else `name`."""
  return match[2] if (match := _STAGING_NAME.fullmatch(name)) else name


def _remove_stale_staging(target: pathlib.Path) -> None:
  """Removes the staging directories that killed processes left for `target`."""
  for entry in target.parent.glob(f".draft-*.{glob.escape(target.name)}"):
    match = _STAGING_NAME.fullmatch(entry.name)
    if (
      match and match[2] == target.name and not psutil.pid_exists(int(match[1]))
    ):
      with contextlib.suppress(OSError):
        remove_path(entry)


def resolve_current_path(path: pathlib.Path) -> pathlib.Path:
  """Returns `path`, or its backup if a replacement was interrupted."""
  if path.exists():
    return path
  backup_path = _get_backup_path(path.resolve())
  return backup_path if backup_path.exists() else path


def discard_output(path: pathlib.Path) -> None:
  """Removes `path`, its backup and its stale staging directories."""
  _remove_stale_staging(path)
  remove_path(_get_backup_path(path))
  remove_path(path)


def _copy_permissions(source: pathlib.Path, destination: pathlib.Path) -> None:
  """Copies the mode and group, recursively for entries with the same name."""
  if not source.exists() or source.is_dir() != destination.is_dir():
    return
  status = source.stat()
  mode = stat.S_IMODE(status.st_mode)
  if destination.is_dir():
    mode |= stat.S_IWUSR  # required to move the directory
    for entry in destination.iterdir():
      _copy_permissions(source / entry.name, entry)
  if status.st_gid != destination.stat().st_gid:
    try:
      os.chown(destination, -1, status.st_gid)
    except OSError:
      mode &= ~stat.S_IRWXG  # these bits were granted to a different group
  if mode != stat.S_IMODE(destination.stat().st_mode):
    destination.chmod(mode)


@contextlib.contextmanager
def stage_output(path: str | os.PathLike[str]) -> Iterator[pathlib.Path]:
  """Yields a path to create a file or directory at, which then replaces `path`.

  The temporary path is in a directory of mode 700. An existing `path` keeps its
  permissions.
  """
  target = pathlib.Path(path).resolve()
  staging_directory = target.with_name(
    f".draft-{os.getpid()}-{uuid.uuid4().hex[:6]}.{target.name}"
  )
  temporary_path = staging_directory / target.name
  try:
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_staging(target)
    staging_directory.mkdir(0o700)
    if target.is_file():
      temporary_path.touch(0o600)
    yield temporary_path
    _sync_files(temporary_path)
    _copy_permissions(resolve_current_path(target), temporary_path)
    # A rename cannot replace a non-empty directory.
    if temporary_path.is_dir() and target.is_dir():
      remove_path(_get_backup_path(target))
      target.rename(_get_backup_path(target))
    temporary_path.replace(target)
    remove_path(_get_backup_path(target))
  except BrokenPipeError:
    raise
  except OSError as error:
    # NumPy reports a short write with no cause.
    reason = (
      f"{error.strerror}." if error.strerror else f"{error}. Is the disk full?"
    )
    raise RefitError(f"Cannot write {path}: {reason}") from error
  finally:
    with contextlib.suppress(OSError):
      remove_path(staging_directory)


def write_text(path: str | os.PathLike[str], text: str) -> None:
  with stage_output(path) as temporary_path:
    temporary_path.write_text(text, encoding="utf-8")
