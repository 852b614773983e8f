"""The manifest's file records, and how they change when a corpus is indexed."""

import collections
from collections.abc import Callable, Iterable, Sequence
import dataclasses
import glob
import hashlib
import itertools
import json
import os
import pathlib
from typing import Any, NamedTuple, NotRequired, TypedDict

from refit_jax.runtime.errors import RefitError
from refit_jax.text import corpus as corpora
from refit_jax.text import listing

# Increment when a file's passages or occurrences change for the same options.
READER_VERSION = 2


class Record(TypedDict):
  """One indexed file. An older index has only the required keys."""

  name: str  # as shown in hits
  number: int  # the file id in segments
  digest: str  # of the content and of everything that affects reading it
  content_digest: NotRequired[str]
  path: NotRequired[str]  # absolute; links inside the corpus are not resolved
  relative_path: NotRequired[str]  # `path`, relative to the index
  listed_path: NotRequired[str]  # absolute, with no link resolved


type Records = dict[str, Record]  # by resolved absolute path


class CorpusFile(NamedTuple):
  """A file as it is on disk now."""

  name: str
  key: str
  path: str
  digest: str
  # The content's digest, then each `digest` that an older index may record.
  content_digests: tuple[str, ...]


class _Pattern(NamedTuple):
  base: pathlib.Path  # the part before any wildcard, as given
  resolved_base: pathlib.Path
  wildcards: str | None  # relative to `base`; None for a file or directory

  def match_path(self, path: str) -> pathlib.Path | None:
    """Returns `path` relative to the base, if this pattern covers it."""
    if not pathlib.Path(path).is_relative_to(self.resolved_base):
      return None
    relative = pathlib.Path(path).relative_to(self.resolved_base)
    is_match = self.wildcards is None or relative.full_match(self.wildcards)
    return relative if is_match else None


class Scope(NamedTuple):
  """The paths that a corpus argument covers, whether or not they exist."""

  patterns: dict[pathlib.Path, list[_Pattern]]  # by `base` and `resolved_base`

  def _get_patterns(self, path: pathlib.Path) -> list[_Pattern]:
    bases = (path, *path.parents)
    return [p for base in bases for p in self.patterns.get(base, ())]

  def contains_path(self, path: str) -> bool:
    """Excludes an existing hidden file, which only its own name lists."""
    return any(
      (relative := pattern.match_path(path)) is not None
      and not (
        any(part.startswith(".") for part in relative.parts)
        and os.path.isfile(path)
      )
      for pattern in self._get_patterns(pathlib.Path(path))
    )

  def locate_file(self, path: pathlib.Path) -> str:
    """Returns the absolute form of a listed `path`."""
    for base, resolved_base, _ in self._get_patterns(path):
      if path.is_relative_to(base):
        return os.path.normpath(resolved_base / path.relative_to(base))
    return str(path.resolve())


class Changes(NamedTuple):
  records: Records
  pending: Records  # the subset to encode
  removed: list[str]  # names
  removes_all: bool  # every record in the scope


def compute_digest(value: Any) -> str:
  return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def make_scope(corpus: listing.Corpus) -> Scope:
  patterns = collections.defaultdict(list)
  for path in [corpus] if isinstance(corpus, str | os.PathLike) else corpus:
    base, wildcards = pathlib.Path(path).expanduser(), None
    if not base.exists() and glob.has_magic(str(base)):
      parts = base.parts
      prefix = [*itertools.takewhile(lambda p: not glob.has_magic(p), parts)]
      base, wildcards = pathlib.Path(*prefix), "/".join(parts[len(prefix) :])
    pattern = _Pattern(base, base.resolve(), wildcards)
    for key in {base, pattern.resolved_base}:
      patterns[key].append(pattern)
  return Scope(patterns)


def scan_file(
  path: pathlib.Path, scope: Scope, options: corpora.ReaderOptions
) -> CorpusFile:
  if not path.is_file():
    raise RefitError(f"{path} is not a regular file. Save the text to one.")
  with path.open("rb") as stream:
    content = hashlib.file_digest(stream, "sha256").hexdigest()
  settings = [READER_VERSION, dataclasses.astuple(options), path.suffixes]
  legacy_digests = (
    compute_digest([content, (options.encoding, paragraphs)])
    for paragraphs in (False, True)
  )
  return CorpusFile(
    str(path),
    str(path.resolve()),
    scope.locate_file(path),
    compute_digest([content, settings]),
    (content[:16], *legacy_digests),
  )


def _get_content_digest(record: Record) -> str:
  return record.get("content_digest", record["digest"])


def _strip_common_suffix(
  first: str, second: str
) -> tuple[pathlib.Path, pathlib.Path]:
  old, new = pathlib.Path(first), pathlib.Path(second)
  while old.name and old.name == new.name:
    old, new = old.parent, new.parent
  return old, new


def _move_paths(
  keys: Iterable[str], old: pathlib.Path, new: pathlib.Path
) -> dict[str, str]:
  """Maps each of `keys` under the directory `old` to its path under `new`."""
  return {
    key: str(new / path.relative_to(old))
    for key in keys
    if (path := pathlib.Path(key)).is_relative_to(old)
  }


def infer_relative_paths(
  records: Records,
  corpus_files: Sequence[CorpusFile],
  scope: Scope,
  root: pathlib.Path,
) -> Records:
  """Adds `relative_path` to records that lack it, if their project has moved.

  A file with a record's name or content is evidence that one directory became
  another. That directory must contain the index `root`, and the evidence must
  cover half of the files that the move would pair.
  """
  legacy = {k: r for k, r in records.items() if "relative_path" not in r}
  keys_by_identity = collections.defaultdict(list)
  for key, record in legacy.items():
    for identity in (record["name"], record["digest"]):
      keys_by_identity[identity, os.path.basename(key)].append(key)
  votes = collections.Counter(
    move
    for file in corpus_files
    if file.key not in records
    for move in dict.fromkeys(
      _strip_common_suffix(key, file.path)
      for identity in (file.name, *file.content_digests)
      for key in keys_by_identity[identity, os.path.basename(file.path)]
    )
    if root.is_relative_to(move[1])
  )
  if not votes:
    return records
  (((old, new), vote_count),) = votes.most_common(1)
  moved = _move_paths(legacy, old, new)
  in_scope_count = sum(map(scope.contains_path, moved.values()))
  if 2 * vote_count < min(len(corpus_files), in_scope_count):
    return records
  return records | {
    key: legacy[key] | {"relative_path": os.path.relpath(path, root)}
    for key, path in moved.items()
  }


def find_in_scope(
  records: Records, scope: Scope, root: pathlib.Path
) -> dict[str, str]:
  """Maps the key of each record in `scope` to the path where its file should be.

  That is its absolute path, or else the same path relative to the index `root`,
  which differs after the corpus and the index were copied or moved together, or
  else the path that it was listed by, whose links may have new targets.
  """
  locations = {}
  for key, record in records.items():
    paths = [record.get("path", key), key]
    if "relative_path" in record:
      paths.append(os.path.normpath(root / record["relative_path"]))
    if "listed_path" in record:
      directory, name = os.path.split(record["listed_path"])
      paths.append(os.path.join(os.path.realpath(directory), name))
    if path := next(filter(scope.contains_path, dict.fromkeys(paths)), None):
      locations[key] = path
  return locations


def _match_records(
  records: Records,
  locations: dict[str, str],
  corpus_files: Sequence[CorpusFile],
  root: pathlib.Path,
) -> dict[str, str]:
  """Maps a file's key to its record's: by path, or by content after a rename."""
  matches = {f.key: f.key for f in corpus_files if f.key in records}
  keys_by_path = {p: key for key, p in locations.items() if key not in matches}
  for file in corpus_files:
    if file.key not in matches and file.path in keys_by_path:
      matches[file.key] = keys_by_path[file.path]
  matched_keys = set(matches.values())
  missing: dict[str, collections.deque[str]] = collections.defaultdict(
    collections.deque
  )
  for key, record in records.items():
    paths = (key, str(root / record.get("relative_path", key)))
    if key not in matched_keys and (
      key in locations or not any(map(os.path.exists, paths))
    ):
      missing[_get_content_digest(record)].append(key)
  for file in corpus_files:
    for digest in file.content_digests:
      if file.key not in matches and missing[digest]:
        matches[file.key] = missing[digest].popleft()
  return matches


def _find_moved(
  records: Records,
  locations: dict[str, str],
  matches: dict[str, str],
  corpus_files: Sequence[CorpusFile],
  scope: Scope,
) -> dict[str, str]:
  """Returns more `locations`: for the records of a directory that was renamed.

  That directory is missing, a file of it has matched by content, and most of the
  files that the rename would pair have the same names.
  """
  paths = {file.key: file.path for file in corpus_files}
  votes = collections.Counter(
    _strip_common_suffix(old_key, paths[key])
    for key, old_key in matches.items()
    if old_key not in locations
  )
  for (old, new), _ in votes.most_common(1):
    moved = _move_paths(records.keys() - locations.keys(), old, new)
    moved = {key: p for key, p in moved.items() if scope.contains_path(p)}
    paired_count = len({*moved.values()} & {*paths.values()})
    if not old.exists() and 2 * paired_count > min(len(paths), len(moved)):
      return moved
  return {}


def plan_changes(
  records: Records,
  corpus_files: Sequence[CorpusFile],
  scope: Scope,
  root: pathlib.Path,
  *,
  first_file_id: int,
  is_current: Callable[[int, CorpusFile], bool],
  keep_missing: bool,
) -> Changes:
  """Compares `records` with `corpus_files`, the files that `scope` has now.

  Args:
    records: those of the index.
    corpus_files: the result of `scan_file` for each listed file.
    scope: unmatched records inside it are removed; the others are kept.
    root: the resolved path of the index.
    first_file_id: new and changed files are numbered from this.
    is_current: whether what is stored for a file id is what reading the file
      gives now. Called if the content is the same but the reader is not.
    keep_missing: removes no record.
  """
  records = infer_relative_paths(records, corpus_files, scope, root)
  locations = find_in_scope(records, scope, root)
  matches = _match_records(records, locations, corpus_files, root)
  if moved := _find_moved(records, locations, matches, corpus_files, scope):
    locations |= moved
    matches = _match_records(records, locations, corpus_files, root)
  matched_keys = set(matches.values())
  unmatched = {k: r for k, r in records.items() if k not in matched_keys}
  removed = [] if keep_missing else [k for k in unmatched if k in locations]
  removed_names = [unmatched.pop(key)["name"] for key in removed]
  # A file that has not moved keeps its name.
  names = {k: records[k]["name"] for k, old in matches.items() if k == old}
  used_names = {*names.values(), *(r["name"] for r in unmatched.values())}
  listed: Records = {}
  pending: Records = {}
  for file_id, file in enumerate(corpus_files, first_file_id):
    old = records[matches[file.key]] if file.key in matches else None
    # Two working directories may each have a file at one relative path.
    name = file.key if file.name in used_names else file.name
    record = listed[file.key] = Record(
      name=names.get(file.key, name),
      number=file_id,
      digest=file.digest,
      content_digest=file.content_digests[0],
      path=file.path,
      relative_path=os.path.relpath(file.path, root),
      listed_path=os.path.abspath(file.name),
    )
    if old and (
      old["digest"] == file.digest
      or (
        _get_content_digest(old) in file.content_digests
        and is_current(old["number"], file)
      )
    ):
      record["number"] = old["number"]
    else:
      pending[file.key] = record
  ordered = sorted((unmatched | listed).items(), key=lambda i: i[1]["number"])
  removes_all = 0 < len(removed) == len(locations)
  return Changes(dict(ordered), pending, removed_names, removes_all)
