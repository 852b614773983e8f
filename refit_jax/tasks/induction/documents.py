"""Reads a corpus's passages, each with the document that it belongs to.

A word's occurrences within one document are not independent, so the test of
change permutes documents.
"""

import bisect
from collections.abc import Callable, Hashable, Iterable, Iterator
import functools
import os
import pathlib
from typing import NamedTuple

from refit_jax.runtime.errors import RefitError
from refit_jax.tasks import annotation
from refit_jax.tasks import batches
from refit_jax.text import corpus as corpora
from refit_jax.text import files
from refit_jax.text import passages
from refit_jax.text.passages import Passage
lazy from refit_jax.tasks.search import store

UNITS = ("auto", "line", "block", "file")
_MIN_FILE_COUNT = 10  # with fewer documents, no test could be significant


class LocatedPassage(NamedTuple):
  passage: Passage
  fields: batches.Row  # `file`, or the `document` index of a text in memory
  # None in text with no boundaries, where blocks of passages serve as documents.
  document: Hashable


# Each call starts another pass over the corpus.
type Reader = Callable[[], Iterator[LocatedPassage]]


def _create_line_mapper(
  path: str, options: corpora.ReaderOptions
) -> Callable[[int], int] | None:
  """Returns a function from a line to its document, if `path` marks documents."""
  with files.open_binary(path) as binary:
    head = binary.peek()
  format_name = corpora.detect_format(path, head, options)
  if format_name == "records":
    return lambda line: line
  if format_name != "text" or b"<doc " not in head:
    return None
  with files.open_text(path, options.encoding) as stream:
    tag_lines = [
      chunk.line
      for chunk in passages.iterate_lines(stream)
      if chunk.text.startswith("<doc ")
    ]
  return functools.partial(bisect.bisect, tag_lines)


def _resolve_sources(
  corpus: files.PathLike | Iterable[files.PathLike],
) -> tuple[list[files.PathLike], int]:
  """Returns the texts and paths of `corpus`, and its number of files."""
  sources: list[files.PathLike] = (
    [pathlib.Path(corpus)]
    if isinstance(corpus, str | os.PathLike)
    else list(corpus)
  )
  paths = [
    path
    for source in sources
    if isinstance(source, os.PathLike)
    for path in corpora.list_files(source)
  ]
  for path in paths:
    if not path.is_file():
      raise RefitError(
        f"{path} is a pipe, and the corpus is read more than once. Save it to a"
        " file, and name that."
      )
  return sources, len(paths)


def create_reader(
  corpus: files.PathLike | Iterable[files.PathLike],
  options: corpora.ReaderOptions,
  unit: str = "auto",
) -> Reader:
  """`corpus` is as in `annotation.find_in_corpus`. `unit` defines a document.

  With "auto", it is a record, a `<doc>` element or a text in memory; or else a
  file, if there are many; or else a block of passages.
  """
  if unit not in UNITS:
    raise RefitError(
      f"Unknown document_unit {unit!r}: choose {', '.join(UNITS)}."
    )
  sources, file_count = _resolve_sources(corpus)
  get_line_mapper = functools.cache(_create_line_mapper)

  def find_document(passage: Passage, fields: batches.Row) -> Hashable:
    source = fields.get("file", fields.get("document"))
    if unit == "line":
      return source, passage.line, passage.offset
    if unit == "block":
      return None
    if unit == "file" or "file" not in fields:
      return source
    if map_line := get_line_mapper(source, options):
      return source, map_line(passage.line)
    return source if file_count >= _MIN_FILE_COUNT else None

  def read_passages() -> Iterator[LocatedPassage]:
    for context, fields in annotation.read_corpus(sources, options):
      if not isinstance(passage := context, Passage):
        passage = Passage(context.text, context.line)
      yield LocatedPassage(passage, fields, find_document(passage, fields))

  return read_passages


def create_index_reader(path: files.PathLike) -> Reader:
  """Reads an index's own copy of the text."""
  stored = store.read_index(path)

  def read_passages() -> Iterator[LocatedPassage]:
    for segment in stored.segments:
      for file_id in filter(segment.files.__contains__, segment.file_ids):
        fields = {"file": segment.files[file_id]}
        for passage in segment.read_passages(file_id):
          yield LocatedPassage(passage, fields, None)

  return read_passages
