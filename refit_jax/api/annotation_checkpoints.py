"""Annotates a corpus in parts on disk, so that a run resumes and hosts share it.

A part's name is a digest of its passages and of all that determines their rows.
So a changed file, model or flag never reuses a stale part.
"""

from collections.abc import Iterator
from compression import zstd
import contextlib
import dataclasses
import hashlib
import json
import pathlib

from refit_jax.api import exports
from refit_jax.api import queries
from refit_jax.api import query_files
from refit_jax.formats import registry
from refit_jax.lexicon import user_entries
from refit_jax.runtime import distributed
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.storage import atomic
from refit_jax.storage import checkpoints
from refit_jax.tasks import annotation
from refit_jax.tasks import batches
from refit_jax.tasks import file_groups
from refit_jax.tasks import inventories
from refit_jax.text import corpus as corpora
from refit_jax.text.files import PathLike

_PART_CHARACTERS = 1 << 18
_PART_SUFFIX = ".jsonl.zst"


def _compute_digest(value: object) -> str:
  return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _describe_inventory(inventory: Inventory) -> list[object]:
  model, lexicon = inventory.sense_model, inventory.lexicon
  model.options.check_serializable()
  parts = [
    registry.compute_fingerprint(model),
    model.options,
    model.language,
    (type(inventory).__name__, lexicon.name, len(lexicon)),
  ]
  if isinstance(inventory, inventories.ExtensibleInventory):
    added = inventory.user_inventory
    parts += map(user_entries.serialize_entry, added.lexicon.entries)
  return parts


@dataclasses.dataclass(frozen=True)
class Job:
  inventory: Inventory
  corpus: PathLike
  options: corpora.ReaderOptions
  output: PathLike
  top: int = 1
  uninformed: bool = False
  min_match_probability: float = 0.0

  @property
  def directory(self) -> pathlib.Path:
    return checkpoints.get_checkpoint_path(self.output)

  @property
  def query(self) -> queries.Query:
    return queries.create_disambiguate_query(
      self.inventory,
      self.top,
      self.uninformed,
      markup=False,
      min_match_probability=self.min_match_probability,
    )

  def _write_part(
    self, path: pathlib.Path, contexts: list[annotation.LocatedContext]
  ) -> None:
    """Writes a line of JSON for each block of rows."""
    located = annotation.find_in_contexts(self.inventory.generator, contexts)
    blocks = queries.iterate_result_blocks(
      self.query,
      query_files.create_located_rows(located),
      queries.RowCounts(),
      is_batch=False,
    )
    with (
      atomic.stage_output(path) as temporary_path,
      zstd.open(temporary_path, "wt", encoding="ascii") as stream,
    ):
      stream.writelines(f"{json.dumps(block)}\n" for block in blocks)

  def _write_parts(self, show_progress: bool) -> list[str]:
    """Returns the names of all hosts' parts, in the corpus's order."""
    excluded = [pathlib.Path(self.output).expanduser(), self.directory]
    paths = annotation.list_files(self.corpus, self.options, excluded)
    defaults = annotation.create_default_fields(paths)
    settings = (self.top, self.uninformed, self.min_match_probability)
    run_digest = _compute_digest(
      [_describe_inventory(self.inventory), settings]
    )
    distributed.check_agreement(
      _compute_digest([run_digest, paths]), "the model, the flags or the corpus"
    )
    # The parts have the corpus's text, whose files may be private.
    self.directory.mkdir(0o700, parents=True, exist_ok=True)
    passage_count = 0

    def write_group(group: list[pathlib.Path]) -> Iterator[str]:
      nonlocal passage_count
      for contexts in batches.split_weighted_blocks(
        annotation.read_files(group, self.options, defaults),
        lambda pair: 1 + len(pair[0].text),
        _PART_CHARACTERS,
      ):
        name = _compute_digest([run_digest, contexts]) + _PART_SUFFIX
        if not (path := self.directory / name).exists():
          self._write_part(path, contexts)
        passage_count += len(contexts)
        update(passage_count, f"{passage_count:,} passages")
        yield name

    with progress.track_progress("Annotating", None, show_progress) as update:
      return file_groups.map_groups(
        write_group, paths, pathlib.Path, _PART_CHARACTERS
      )

  def _read_parts(self, names: list[str]) -> Iterator[batches.Row]:
    for path in (self.directory / name for name in names):
      try:
        with zstd.open(path, "rt", encoding="ascii") as stream:
          yield from (*json.loads(line) for line in stream)
      except (EOFError, ValueError, zstd.ZstdError) as error:
        path.unlink()
        raise RefitError(
          f"{path} was corrupt ({error}), and is deleted. Repeat the command."
        ) from error

  @contextlib.contextmanager
  def compute_rows(
    self, overwrite: bool, show_progress: bool = True
  ) -> Iterator[Iterator[batches.Row] | None]:
    """A collective call. Gives all the rows to the primary process, else None.

    The body writes `output`. If it succeeds, the parts are deleted.
    """
    exports.check_distinct_paths(self.output, self.corpus, "corpus")
    exports.check_output_file(self.output, overwrite)
    is_primary = distributed.is_primary_process()
    names = self._write_parts(show_progress and is_primary)
    yield self._read_parts(names) if is_primary else None
    if is_primary:
      for path in self.directory.glob(f"*{_PART_SUFFIX}"):
        atomic.remove_path(path)
      with contextlib.suppress(OSError):  # it has another program's files
        self.directory.rmdir()
    distributed.wait_for_processes()
