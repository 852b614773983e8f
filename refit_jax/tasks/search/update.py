"""Creates and updates an index.

The manifest is replaced after the new segments are written, and before the old
ones are deleted. So a kill leaves a valid index, and the same command reuses the
segments that it had finished. On several hosts, each writes the segments of its own
files, and the primary one does the rest.
"""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import dataclasses
import functools
import itertools
import os
import pathlib
from typing import Any, NamedTuple

lazy import filelock

from refit_jax.formats import registry
from refit_jax.runtime import distributed
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.index_encodings import IndexEncoding
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.storage import atomic
from refit_jax.storage import serialization
from refit_jax.tasks import batches
from refit_jax.tasks import file_groups
from refit_jax.tasks.search import catalog
from refit_jax.tasks.search import compaction
from refit_jax.tasks.search import segments
from refit_jax.tasks.search import store
from refit_jax.text import corpus as corpora
from refit_jax.text import files
from refit_jax.text import listing

_LOCK_FILE = ".lock"
_EMPTY_MANIFEST: dict[str, Any] = {"model": None, "files": {}, "segments": {}}

type Segments = dict[str, segments.Segment]  # by directory name


class Summary(NamedTuple):
  encoded_count: int  # of new or changed files
  removed_files: list[str]


def _get_model_name(model: SenseModel) -> str:
  options = dataclasses.asdict(model.options)
  digest = catalog.compute_digest(
    [registry.compute_fingerprint(model), options]
  )
  return f"model-{digest}"


def _is_index_entry(entry: pathlib.Path) -> bool:
  name = atomic.get_target_name(entry.name)
  return name in (serialization.MANIFEST, _LOCK_FILE) or bool(
    store.PART_NAME.fullmatch(name)
  )


def _check_output(root: pathlib.Path) -> None:
  """Raises unless `root` is absent, empty or an index, which may be corrupt."""
  if not serialization.get_status(root) or store.has_parts(root):
    return
  if serialization.get_status(root / serialization.MANIFEST):
    store.read_manifest(root)
  elif not root.is_dir() or not all(map(_is_index_entry, root.iterdir())):
    raise RefitError(
      f"{root} exists and is not an index. Choose another output."
    )


@contextlib.contextmanager
def _lock_index(root: pathlib.Path) -> Iterator[None]:
  """A collective call, in which the primary process holds the lock."""
  is_primary = distributed.is_primary_process()
  with _hold_lock(root) if is_primary else contextlib.nullcontext():
    distributed.wait_for_processes()
    yield
    distributed.wait_for_processes()


@contextlib.contextmanager
def _hold_lock(root: pathlib.Path) -> Iterator[None]:
  _check_output(root)
  root.mkdir(parents=True, exist_ok=True)
  try:
    with filelock.FileLock(root / _LOCK_FILE, timeout=0):
      if not (
        (root / serialization.MANIFEST).exists() or store.has_parts(root)
      ):
        serialization.write_manifest(root, store.ARTIFACT_TYPE, _EMPTY_MANIFEST)
      yield
  except filelock.Timeout:
    raise RefitError(
      f"Another process is writing {root}. Wait for it."
    ) from None


def _read_manifest(root: pathlib.Path, overwrite: bool) -> dict[str, Any]:
  try:
    return store.read_manifest(root)
  except serialization.CorruptError:
    if not overwrite:
      store.read_index(root)  # raises the error with its remedy
    names = sorted(entry.name for entry in root.glob("model-*"))
    return _EMPTY_MANIFEST | {"model": next(iter(names), None)}


def _recover_model(root: pathlib.Path, name: str | None) -> registry.SavedModel:
  """Returns the index's copy of its model, or the bundled one if it is that."""
  if name and serialization.get_status(root / name):
    with contextlib.suppress(serialization.CorruptError):
      return registry.read_model(root / name)
  bundled = registry.read_model()
  if name not in (None, _get_model_name(bundled.sense_model)):
    raise RefitError(
      f"The copy of the model in {root} is corrupt. Name the model with --model."
    )
  return bundled


def _reuse_part[T](
  path: pathlib.Path, read: Callable[[pathlib.Path], T]
) -> T | None:
  """Opens a model or segment that an earlier run wrote. Deletes a corrupt one."""
  if serialization.get_status(path):
    try:
      return read(path)
    except serialization.AccessError:
      raise
    except RefitError:
      atomic.remove_path(path)
  return None


@dataclasses.dataclass(frozen=True)
class _SegmentWriter:
  root: pathlib.Path
  encoding: IndexEncoding
  file_names: dict[int, str]  # by file id, after the update

  def read_segment(self, path: pathlib.Path) -> segments.Segment:
    return store.read_segment(path, self.encoding, self.file_names)

  def _write_segment(
    self, inputs: Any, build: Callable[[], serialization.Artifact | None]
  ) -> list[str]:
    """Returns the name that `inputs` determine, unless the segment is empty."""
    digest = catalog.compute_digest([self.encoding.format_version, inputs])
    path = self.root / f"segment-{digest}"
    if not _reuse_part(path, self.read_segment):
      if (contents := build()) is None:
        return []
      serialization.write_artifact(path, store.SEGMENT_ARTIFACT_TYPE, contents)
    return [path.name]

  def _read_segments(self, names: Iterable[str]) -> Segments:
    return {name: self.read_segment(self.root / name) for name in names}

  def encode_files(
    self,
    records: Iterable[catalog.Record],
    options: corpora.ReaderOptions,
    show_progress: bool,
  ) -> Segments:
    """A collective call. The segments do not depend on the number of hosts."""
    model_name = _get_model_name(self.encoding.source_model)
    occurrence_count, limit = 0, self.encoding.segment_characters

    def report_progress(increment: int) -> None:
      nonlocal occurrence_count
      occurrence_count += increment
      update(occurrence_count, f"{occurrence_count:,} occurrences")

    def encode_group(group: list[catalog.Record]) -> Iterator[str]:
      passages = (
        (record["number"], passage)
        for record in group
        for passage in corpora.read_passages(record["path"], options)
      )
      for batch in batches.split_weighted_blocks(
        passages,
        lambda item: len(item[1].text) + segments.PASSAGE_OVERHEAD,
        limit,
      ):
        yield from self._write_segment(
          [model_name, catalog.READER_VERSION, batch],
          functools.partial(
            segments.encode_segment, self.encoding, batch, report_progress
          ),
        )

    with progress.track_progress("Indexing", None, show_progress) as update:
      names = file_groups.map_groups(
        encode_group, records, lambda record: record["path"], limit
      )
    return self._read_segments(names)

  def compact_segments(self, parts: Segments) -> Segments:
    """Merges small segments, and rewrites those with text of a removed file."""
    parts = {
      name: dataclasses.replace(segment, files=self.file_names)
      for name, segment in parts.items()
    }
    sizes = {
      name: s.retained_size for name, s in parts.items() if s.retained_size
    }
    compacted: Segments = {}
    target_size = self.encoding.merge_factor * self.encoding.segment_characters
    for names in compaction.group_segments(sizes, target_size):
      group = [parts[name] for name in names]
      file_ids = [file_id for s in group for file_id in s.file_ids]
      retained_ids = [
        file_id for file_id in file_ids if file_id in self.file_names
      ]
      if len(group) == 1 and retained_ids == file_ids:
        compacted[names[0]] = group[0]
      else:
        merge = functools.partial(segments.merge_segments, self.encoding, group)
        written = self._write_segment([names, retained_ids], merge)
        compacted |= self._read_segments(written)
    return compacted


def _is_current(
  model: SenseModel,
  parts: Segments,
  options: corpora.ReaderOptions,
  file_id: int,
  file: catalog.CorpusFile,
) -> bool:
  """Whether reading `file` gives the passages that are stored for `file_id`."""
  stored = (p for s in parts.values() for p in s.read_passages(file_id))
  actual = corpora.read_passages(file.name, options)
  pairs = itertools.zip_longest(stored, actual)
  return all(segments.is_current(model, *pair) for pair in pairs)


def _commit_manifest(
  root: pathlib.Path,
  model_name: str,
  records: catalog.Records,
  parts: Segments,
  format_version: int,
) -> None:
  file_ids = {name: segment.file_ids for name, segment in parts.items()}
  manifest = {
    "model": model_name,
    "files": records,
    "segments": file_ids,
    "format_version": format_version,
  }
  serialization.write_manifest(root, store.ARTIFACT_TYPE, manifest)
  referenced = {serialization.MANIFEST, _LOCK_FILE, model_name, *parts}
  for entry in root.iterdir():
    if entry.name not in referenced and _is_index_entry(entry):
      atomic.remove_path(entry)


def _list_files(
  corpus: listing.Corpus,
  root: pathlib.Path,
  options: corpora.ReaderOptions,
  keep_missing: bool,
) -> tuple[list[pathlib.Path], catalog.Scope]:
  """Allows an empty corpus only if the index has files of it to remove."""
  corpus = list(corpus) if isinstance(corpus, Iterator) else corpus
  try:
    paths = corpora.list_files(corpus, [root], options)
    return paths, catalog.make_scope(corpus)
  except RefitError:
    is_path = isinstance(corpus, str | os.PathLike) and str(corpus)
    if keep_missing or not (is_path and store.has_parts(root)):
      raise
    records = store.read_manifest(root)["files"]
    scope = catalog.make_scope(corpus)
    indexed = catalog.find_in_scope(records, scope, root.resolve()).values()
    if not indexed or any(
      serialization.get_status(pathlib.Path(p)) for p in indexed
    ):
      raise
    return [], scope


def update_index(
  path: files.PathLike,
  corpus: listing.Corpus,
  saved: registry.SavedModel | None = None,
  options: corpora.ReaderOptions = corpora.DEFAULT_OPTIONS,
  *,
  overwrite: bool = False,
  keep_missing: bool = False,
  show_progress: bool = False,
) -> Summary:
  """Creates the index at `path`, or makes it agree with the files of `corpus`.

  `saved` defaults to the index's own model, or else the bundled one.
  """
  if overwrite and keep_missing:
    raise RefitError(
      "--overwrite keeps no file of the old index, so omit it or --keep_missing."
    )
  if saved:
    saved.sense_model.options.check_serializable()
  root = pathlib.Path(path).expanduser()
  paths, scope = _list_files(corpus, root, options, keep_missing)
  # With an empty corpus, `overwrite` only confirms the removal of its files.
  rebuild = overwrite and bool(paths)
  with _lock_index(root):
    manifest = _read_manifest(root, rebuild)
    parts: Segments = {}
    is_update = manifest["model"] and not rebuild
    if is_update:
      stored = store.read_index(root, saved.sense_model if saved else None)
      parts = dict(zip(manifest["segments"], stored.segments, strict=True))
      saved, model_name = stored.saved, manifest["model"]
      encoding = stored.encoding
    else:
      saved = saved or _recover_model(root, manifest["model"])
      model_name = _get_model_name(saved.sense_model)
      encoding = saved.sense_model.index_encoding
    old_records = manifest["files"]
    file_ids = [record["number"] for record in old_records.values()]
    file_ids += itertools.chain(*manifest["segments"].values())
    changes = catalog.plan_changes(
      old_records if is_update else {},
      [catalog.scan_file(file, scope, options) for file in paths],
      scope,
      root.resolve(),
      first_file_id=max(file_ids, default=0) + 1 if is_update else 1,
      is_current=functools.partial(
        _is_current, saved.sense_model, parts, options
      ),
      keep_missing=keep_missing,
    )
    if changes.removes_all and not overwrite:
      other_count = len(changes.records) - len(paths) if paths else 0
      raise RefitError(
        f"All {len(changes.removed):,} indexed files of {corpus} are missing,"
        f" such as {changes.removed[0]}. Check the path; or pass --keep_missing"
        " to keep them, or --overwrite to remove them."
        + bool(other_count)
        * (
          f" --overwrite also removes the {other_count:,} files that were added"
          " from elsewhere; to keep those, run with --keep_missing and then"
          " without it."
        )
      )
    names = {r["number"]: r["name"] for r in changes.records.values()}
    distributed.check_agreement(
      catalog.compute_digest([model_name, changes.pending]),
      "the model or the corpus",
    )
    writer = _SegmentWriter(root, encoding, names)
    is_primary = distributed.is_primary_process()
    parts |= writer.encode_files(
      changes.pending.values(), options, show_progress and is_primary
    )
    if not is_primary:
      return Summary(len(changes.pending), changes.removed)
    parts = writer.compact_segments(parts)
    removed = changes.removed
    if not is_update:
      if not parts:
        raise RefitError(
          f"The corpus {corpus} has no word that the model knows."
        )
      if not _reuse_part(root / model_name, registry.read_model):
        registry.write_model(root / model_name, saved)
      retained_names = {*changes.records, *names.values()}
      removed = [
        record["name"]
        for key, record in old_records.items()
        if retained_names.isdisjoint((key, record["name"]))
      ]
    _commit_manifest(
      root, model_name, changes.records, parts, encoding.format_version
    )
  return Summary(len(changes.pending), removed)
