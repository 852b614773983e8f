"""Lists the files of a corpus: each once, and only those that hold text."""

from collections.abc import Iterable, Iterator, Sequence
import contextlib
import glob
import logging
import os
import pathlib
import re
import stat
import sys

lazy import psutil

from refit_jax.runtime.errors import RefitError
from refit_jax.storage import serialization
from refit_jax.text import files

type Corpus = files.PathLike | Iterable[os.PathLike[str]]
type _FileId = tuple[int, int]

DOCUMENT_SUFFIXES = (".docx", ".pdf")
BINARY_TABLE_SUFFIXES = (".ods", ".parquet", ".xls", ".xlsb", ".xlsm", ".xlsx")
_NON_TEXT_SUFFIXES = frozenset(
  """.7z .bmp .css .gif .heic .ico .jpeg .jpg .js .mov .mp3 .mp4 .npy .npz
  .png .svg .tar .tgz .tif .tiff .wav .webp .zip""".split()  # noqa: SIM905
)
# Metadata of Windows, Word and Hugging Face's `datasets`.
_METADATA_NAME = re.compile(
  r"desktop\.ini|~\$.*|(dataset_(infos?|dict)|state)\.json", re.IGNORECASE
)
_READABLE_MAGIC = (
  b"%PDF-",
  b"PAR1",
  b"\x1f\x8b",
  b"BZh",
  b"\xfd7zXZ",
  b"(\xb5/\xfd",
)
RTF_MAGIC = b"{\\rtf"
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0e-\x19\ufffd]")
_HEAD_SIZE = 4096
_MAX_NAMED_FILES = 20


def _get_file_id(status: os.stat_result) -> _FileId:
  return status.st_dev, status.st_ino


def _find_output_files() -> set[_FileId]:
  """Returns the files that this process's output goes to, also through `tee`."""
  statuses = []
  for stream in (sys.stdout, sys.stderr):
    with contextlib.suppress(AttributeError, OSError, ValueError):
      statuses.append(os.fstat(stream.fileno()))
  if any(stat.S_ISFIFO(status.st_mode) for status in statuses):
    with contextlib.suppress(psutil.Error, OSError):
      for process in psutil.Process(os.getppid()).children():
        if process.name() == "tee":
          statuses += [os.stat(file.path) for file in process.open_files()]
  return {_get_file_id(s) for s in statuses if stat.S_ISREG(s.st_mode)}


def _is_text(path: pathlib.Path) -> bool:
  """Whether `path` is a document, a table, or text in any encoding."""
  suffix = files.get_format_suffix(path)
  if suffix in _NON_TEXT_SUFFIXES or _METADATA_NAME.fullmatch(path.name):
    return False
  if suffix in DOCUMENT_SUFFIXES + BINARY_TABLE_SUFFIXES:
    return True
  with path.open("rb") as stream:
    head = stream.read(_HEAD_SIZE)
  if head.startswith(RTF_MAGIC):
    return False
  if files.is_compressed(path) or head.startswith(_READABLE_MAGIC):
    return True
  wide_codecs = ("utf-16-le", "utf-16-be")
  return len(_CONTROL_CHARACTER.findall(head.decode("latin-1"))) <= max(
    len(head) // 100, 1
  ) or any(
    not _CONTROL_CHARACTER.search(head.decode(codec, "replace")[:-1])
    for codec in wide_codecs
  )


def _is_artifact(directory: pathlib.Path) -> bool:
  """Whether `directory` is a model or an index, kept beside the text."""
  manifest = directory / serialization.MANIFEST
  return manifest.is_file() and serialization.is_manifest(manifest)


def _walk_directory(
  root: pathlib.Path, visited: set[_FileId], skipped: list[pathlib.Path]
) -> Iterator[pathlib.Path]:
  """Yields the files under `root`. Links come last, so their targets' names win."""
  parents = set(root.resolve().parents)
  pending, links = [root], list[pathlib.Path]()
  while pending or links:
    path = (pending or links).pop()
    if not path.is_dir():
      yield path
      continue
    directory_id = _get_file_id(path.stat())
    if directory_id in visited or (
      path != root and (path.resolve() in parents or _is_artifact(path))
    ):
      continue
    visited.add(directory_id)
    for child in sorted(path.iterdir(), reverse=True):
      if child.name.startswith("."):
        skipped.append(child)
      else:
        (links if child.is_symlink() else pending).append(child)


def _expand_pattern(
  pattern: pathlib.Path, visited: set[_FileId], skipped: list[pathlib.Path]
) -> Iterator[pathlib.Path]:
  matches: Iterator[pathlib.Path]
  if "**" not in pattern.parts:
    matches = map(pathlib.Path, sorted(glob.glob(str(pattern))))
  else:  # `glob` would follow symbolic links in cycles
    base = pathlib.Path(*pattern.parts[: pattern.parts.index("**")])
    matches = (
      path
      for directory in sorted(glob.glob(str(base)))
      for path in _walk_directory(pathlib.Path(directory), visited, [])
      if path.full_match(pattern)
    )
  return (p for p in matches if not (p.is_dir() or _is_artifact(p.parent)))


def warn_skipped(paths: Sequence[pathlib.Path], reason: str) -> None:
  names = ", ".join(map(str, sorted(paths)[:_MAX_NAMED_FILES]))
  if len(paths) > _MAX_NAMED_FILES:
    names += f" and {len(paths) - _MAX_NAMED_FILES:,} more"
  logging.getLogger(__name__).warning(f"Skipped as {reason}: {names}.")


def _list_path(
  corpus: files.PathLike, excluded: Sequence[pathlib.Path]
) -> list[pathlib.Path]:
  root, output_ids = pathlib.Path(corpus).expanduser(), _find_output_files()
  if str(corpus) and root.exists() and not root.is_dir():
    if _get_file_id(root.stat()) in output_ids:
      raise RefitError(f"The output goes to the corpus, {root}. Redirect it.")
    return [root]
  for directory in excluded:
    if root.resolve().is_relative_to(directory):
      raise RefitError(
        f"The corpus is inside the output, {directory}. Choose another output."
      )
  visited = output_ids | {
    _get_file_id(path.stat()) for path in excluded if path.exists()
  }
  paths, skipped = list[pathlib.Path](), list[pathlib.Path]()
  find_paths = _walk_directory if root.is_dir() else _expand_pattern
  for path in find_paths(root, visited, skipped) if str(corpus) else ():
    if not path.is_file():  # a broken link, a socket or a pipe
      skipped.append(path)
    elif (file_id := _get_file_id(path.stat())) not in visited:
      visited.add(file_id)
      if not any(path.resolve().is_relative_to(d) for d in excluded):
        (paths if _is_text(path) else skipped).append(path)
  if skipped := [path for path in skipped if path.resolve() not in excluded]:
    warn_skipped(skipped, "hidden or not text")
  if not paths:
    raise RefitError(
      f"No corpus at '{corpus}': name a text file, or a directory of them."
    )
  return sorted(paths)


def list_files(
  corpus: Corpus, exclude: Sequence[pathlib.Path] = ()
) -> list[pathlib.Path]:
  """Lists a file, a directory, a glob pattern, or an iterable of `Path`s.

  Files that are hidden or not text are skipped with a warning. The paths in
  `exclude`, models, indexes and this process's own output are left out.
  """
  if isinstance(corpus, str | os.PathLike):
    roots = [corpus]
  else:
    roots = list(corpus) if isinstance(corpus, Iterable) else []
    if not roots or not all(isinstance(r, os.PathLike) for r in roots):
      raise RefitError(
        "A corpus is the path of a file or directory, or a list of `Path`s:"
        " write the text to one."
      )
  excluded = [path.expanduser().resolve() for path in exclude]
  try:
    paths = [path for root in roots for path in _list_path(root, excluded)]
  except OSError as error:
    raise RefitError(
      f"Cannot read {error.filename}: {error.strerror}. Make it readable, or"
      " move it out of the corpus."
    ) from error
  return list(dict.fromkeys(paths))
