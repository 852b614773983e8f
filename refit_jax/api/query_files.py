"""Reads a file of queries, in any format that `--input` takes."""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import dataclasses
import itertools
import os
import re

from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks import batches
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import passages
from refit_jax.text import rows
from refit_jax.text.occurrence import Occurrence
lazy from refit_jax.formats import wic
lazy from refit_jax.formats import wsd_xml
lazy from refit_jax.tasks import annotation
lazy from refit_jax.text import conll
lazy from refit_jax.text import corpus as corpora
lazy from refit_jax.text import prose

# A source yields this to have its pending rows answered. It has no result.
FLUSH = rows.Row("", "", is_input_idle=True)
_DOCUMENT_FORMATS = ("conll", "html", "pdf", "word")
# A marked first line may start with a tag, but not with one that opens a page.
_MARKED_FRAGMENT = re.compile(rb"(?i)[^<]*<(?![!?]|html|head|meta|body).*\[")

# Converts a passage or a sentence of unmarked text to the rows of a query.
type ContextReader = Callable[
  [passages.Passage | conll.Sentence], Iterable[rows.Row]
]


def create_located_rows(
  located: Iterable[tuple[Occurrence | RefitError, batches.Row]],
) -> Iterator[rows.Row]:
  for target, location in located:
    yield rows.Row(location.get("id") or "", target, 0, location)


def _rename_text_field(row: rows.Row, name: str) -> rows.Row:
  if not isinstance(row.value, dict) or not row.value:
    return row
  return row._replace(value=row.value | {"text": row.value.get(name)})


def _start_reading(source: Iterator[rows.Row]) -> Iterator[rows.Row]:
  """Reads the first row now, so that an error in the header is raised here."""
  return itertools.chain(list(itertools.islice(source, 1)), source)


def _read_prose(
  source: Iterable[rows.Row],
  generator: CandidateGenerator,
  paragraphs: bool | None,
  read_context: ContextReader | None,
) -> Iterator[rows.Row]:
  """Reads unmarked lines as a corpus is read, up to the first pause in a pipe."""
  is_idle = False

  def iterate_lines() -> Iterator[passages.Passage]:
    nonlocal is_idle
    for row in source:
      is_idle = row.is_input_idle
      if isinstance(row.value, passages.Passage):
        yield row.value
      elif isinstance(row.value, headers.EmptyRow):
        yield passages.Passage("\n", row.line)
      else:
        yield passages.Passage(f"{row.value}\n", row.line)
      if is_idle:
        return

  for passage in prose.read_lines(iterate_lines(), paragraphs):
    if read_context:
      yield from read_context(passage)
    elif passage.anchors or passage.offset or passage.is_partial:
      yield from create_located_rows(
        annotation.find_in_passage(generator, passage)
      )
    else:
      yield rows.Row(f"line {passage.line}", passage.text, passage.line)
  if is_idle:
    yield FLUSH


@dataclasses.dataclass(frozen=True)
class QueryFile:
  """A batch for any query, as `--input` is. A `Path` is one with the defaults.

  Its results are the rows that `--json` prints, with their ids and lines.

  Attributes:
    path: the file, or "-" for standard input.
    encoding: of a text file with no byte-order mark.
    text_field: the column that has the text, if it is not `text`.
    paragraphs: whether to join unmarked lines. Default: if they are wrapped.
  """

  path: files.PathLike
  encoding: str = "utf-8"
  text_field: str | None = None
  paragraphs: bool | None = None

  @property
  def has_gold_file(self) -> bool:
    """Whether these are a benchmark's pairs, whose labels are in another file."""
    return wic.find_gold_path(os.path.expanduser(self.path)) is not None

  def read_pairs(self) -> Iterator[rows.Row]:
    return wic.read_rows(self.path, self.encoding, keep_empty_rows=True)

  def read_occurrences(
    self, keep_empty_rows: bool = False
  ) -> Iterator[rows.Row]:
    """Yields a row for each line, record or XML instance."""
    with files.open_path(self.path, self.encoding) as path:
      yield from self._read_rows(path, keep_empty_rows)

  def read_operands(self) -> Iterator[rows.Row]:
    """As `read_occurrences`. A table may have `vector` or `sense` for `text`."""
    try:
      return _start_reading(self.read_occurrences(keep_empty_rows=True))
    except headers.MissingFieldError:
      path = os.path.expanduser(self.path)
      for name in ("vector", "sense") if os.path.isfile(path) else ():
        with contextlib.suppress(headers.MissingFieldError):
          return _start_reading(
            rows.read_rows(
              path,
              (name,),
              self.encoding,
              allow_plain_lines=False,
              keep_empty_rows=True,
            )
          )
      raise

  def _detect_format(
    self, path: files.OpenedPath, text_field: str | None
  ) -> str:
    options = corpora.ReaderOptions(self.encoding, text_field)
    return corpora.detect_format(path, path.stream.peek(), options)

  def _read_rows(
    self,
    path: files.OpenedPath,
    keep_empty_rows: bool = False,
    split_long_lines: bool = False,
  ) -> Iterator[rows.Row]:
    name = rows.normalize_field_name(self.text_field or "text")
    format_name = self._detect_format(path, self.text_field)
    if format_name == "xml" or wsd_xml.is_xml(path):
      instances = wsd_xml.read_instances(path, self.encoding)
      return create_located_rows(
        (target, {"id": instance_id}) for instance_id, target in instances
      )
    if format_name == "records" != self._detect_format(path, name):
      raise headers.MissingFieldError(
        f"{path} is a table with no column named {name!r}. Rename the column"
        " that has the text, or name it with disambiguate's --text_field."
      )
    source = rows.read_rows(
      path,
      (name,),
      self.encoding,
      allow_plain_lines=self.text_field is None,
      split_long_lines=split_long_lines,
      keep_empty_rows=keep_empty_rows,
    )
    if self.text_field is None:
      return source
    return (_rename_text_field(row, name) for row in source)

  def read_texts(
    self,
    generator: CandidateGenerator,
    markup: bool,
    read_context: ContextReader | None = None,
  ) -> Iterator[rows.Row]:
    """As `read_occurrences`, and reads prose and documents as a corpus is read.

    Those give a row for each target, or else the rows of `read_context`.
    """
    options = corpora.ReaderOptions(
      self.encoding, self.text_field, self.paragraphs
    )
    with files.open_path(self.path, self.encoding) as path:
      head = path.stream.peek()
      format_name = corpora.detect_format(path, head, options)
      is_marked = (
        markup
        and format_name == "html" != corpora.detect_format(path, b"", options)
        and _MARKED_FRAGMENT.match(head)
      )
      is_document = format_name in _DOCUMENT_FORMATS and not is_marked
      if is_document and read_context:
        for context in corpora.read_contexts(path, options):
          yield from read_context(context)
      elif is_document:
        yield from create_located_rows(
          annotation.find_in_file(generator, path, options)
        )
      else:
        source = self._read_rows(
          path, keep_empty_rows=True, split_long_lines=True
        )
        yield from self._join_prose(source, generator, markup, read_context)

  def _join_prose(
    self,
    source: Iterator[rows.Row],
    generator: CandidateGenerator,
    markup: bool,
    read_context: ContextReader | None,
  ) -> Iterator[rows.Row]:
    is_unmarked = False

    def is_unmarked_line(row: rows.Row) -> bool:
      """A blank line after prose ends a paragraph, and is part of that prose."""
      nonlocal is_unmarked
      if isinstance(row.value, str):
        is_unmarked = not markup or "[" not in row.value
      elif not isinstance(row.value, headers.EmptyRow):
        is_unmarked = isinstance(row.value, passages.Passage)
      return is_unmarked

    for is_prose, group in itertools.groupby(source, is_unmarked_line):
      for row in group:
        if is_prose:
          lines = itertools.chain([row], group)  # noqa: B031 (resumes it)
          yield from _read_prose(
            lines, generator, self.paragraphs, read_context
          )
        else:
          yield row


def resolve_query_file(source: object) -> QueryFile | None:
  """Returns None if `source` is not a file. A `str` is always a text."""
  if isinstance(source, os.PathLike):
    return QueryFile(source)
  return source if isinstance(source, QueryFile) else None
