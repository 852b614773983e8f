"""Converts a table into rows: a file of any format, or a Python object."""

from collections.abc import Callable, Collection, Iterable, Iterator
import functools
import itertools
import os
import re
from typing import Any, NamedTuple

from refit_jax.runtime.errors import RefitError
from refit_jax.text import binary_tables
from refit_jax.text import delimited
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import json_records
from refit_jax.text import passages
from refit_jax.text import pipes
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.passages import Passage
from refit_jax.text.records import iterate_records as iterate_records
from refit_jax.text.records import normalize_field_name as normalize_field_name
from refit_jax.text.records import parse_list as parse_list

MAX_LINE_LENGTH = 1 << 22  # characters
_TABLE_SUFFIX = re.compile(r"\.([ct]sv)(\.\w+)?$", re.IGNORECASE)
_JSON_SUFFIX = re.compile(r"\.(jsonl?|ndjson)(\.\w+)?$", re.IGNORECASE)
_JSON_OBJECT_START = re.compile(r"""\s*\{\s*["'}]""")
_JSON_DOCUMENT_START = re.compile(
  r"""\s*(\[\s*\{\s*["'}]|\[\s*"[^"]*"\s*,\s*"|(\[\s*[{\]]?|\{)\s*$)"""
)

_CODE_FENCE = re.compile(r"```\w*\s*")

type _NumberedValues = Iterator[tuple[int, Any]]


class Row(NamedTuple):
  """A row's fields, or why it could not be read. A plain line is a string."""

  location: str
  value: dict[str, Any] | str | Passage | Occurrence | RefitError
  line: int = 0
  result_fields: dict[str, Any] | None = None  # fields to add to its result
  is_input_idle: bool = False  # reading the next row would wait for a pipe


def _make_length_error(location: str, max_length: int) -> RefitError:
  return RefitError(
    f"{location}, has {max_length:,} characters or more. Give each row a line"
    " of its own."
  )


def iterate_complete_lines(
  path: files.PathLike,
  chunks: Iterable[Passage],
  max_length: int = MAX_LINE_LENGTH,
) -> delimited.Lines:
  """Yields numbered lines, and raises for one that was split at `max_length`."""
  for chunk in chunks:
    if chunk.is_partial:
      raise _make_length_error(f"{path}, line {chunk.line}", max_length)
    yield chunk.line, chunk.text


def _remove_code_fences(lines: Iterator[Passage]) -> Iterator[Passage]:
  """Removes the Markdown fences of a file whose first nonblank line is one."""
  first = next((line for line in lines if line.text.strip()), None)
  if first and _CODE_FENCE.fullmatch(first.text):
    yield from (line for line in lines if not _CODE_FENCE.fullmatch(line.text))
  elif first:
    yield first
    yield from lines


class _TextTable:
  """Detects the format of a text file from its first lines, and parses it."""

  def __init__(
    self,
    name: files.PathLike,
    stream: Any,
    columns: Collection[str],
    max_length: int,
  ):
    self._name, self._columns, self._max_length = name, columns, max_length
    self._pipe = stream if isinstance(stream, pipes.PipeReader) else None
    self._lines = _remove_code_fences(
      passages.iterate_lines(stream, max_length)
    )
    self._head: list[Passage] = []  # lines that were read ahead
    self._last_line = 0

  def is_idle_after(self, line: int) -> bool:
    if self._pipe is None or line < self._last_line:
      return False
    return self._pipe.is_idle()

  def _peek_line(self, index: int) -> str:
    """Returns the line at `index`, counting from the first nonblank one."""
    while len(self._head) <= index:
      if (line := next(self._lines, None)) is None:
        return ""
      if line.text.strip():
        self._last_line = line.line
      if self._head or line.text.strip():
        self._head.append(line)
    return self._head[index].text

  def _iterate_head(self) -> Iterator[str]:
    """Yields the lines that may be a title or a header."""
    length = 0
    for index in range(headers.MAX_TITLE_ROWS):
      if length > self._max_length or not (line := self._peek_line(index)):
        return
      length += len(line)
      yield line

  def _iterate_lines(self, start: int = 0) -> Iterator[Passage]:
    return itertools.chain(self._head[start:], self._lines)

  def _iterate_nonblank_lines(self) -> Iterator[Passage]:
    return (line for line in self._iterate_lines() if line.text.strip())

  def _detect_header(self) -> delimited.Header | None:
    for index, line in enumerate(self._iterate_head()):
      header = delimited.detect_header(
        line,
        index,
        self._columns,
        functools.partial(self._peek_line, index + 1),
      )
      if header or self.is_idle_after(self._last_line):
        return header
    return None

  def _read_json(self) -> _NumberedValues | None:
    first_line = self._peek_line(0)
    suffix = _JSON_SUFFIX.search(str(self._name))
    is_document = bool(_JSON_DOCUMENT_START.match(first_line))
    if suffix and suffix[1].lower() == "json" and not is_document:
      # Such a file may also hold JSON Lines, whose second line starts a record.
      is_document = first_line.lstrip().startswith("[") or not (
        self._peek_line(1).startswith(("{", "\n"))
      )
    if is_document:
      chunks = (line.text for line in self._iterate_lines())
      return json_records.read_document(
        self._name, chunks, self._head[0].line, self._columns, self._max_length
      )
    if not (suffix or _JSON_OBJECT_START.match(first_line)):
      return None
    lines = iterate_complete_lines(
      self._name, self._iterate_nonblank_lines(), self._max_length
    )
    return (
      (line_number, json_records.parse_line(line))
      for line_number, line in lines
    )

  def _read_delimited(self, header: delimited.Header) -> _NumberedValues:
    index, delimiter, cells = header
    if len(cells) == 1:
      suffix = _TABLE_SUFFIX.search(str(self._name))
      delimiter = "," if suffix and suffix[1].lower() == "csv" else "\t"
    titles = (
      delimited.split_line(t.text, delimiter) for t in self._head[:index]
    )
    headers.check_title_rows(self._name, titles, cells)
    lines = iterate_complete_lines(
      self._name, self._iterate_lines(index + 1), self._max_length
    )
    body = delimited.parse_rows(lines, delimiter, self._max_length, len(cells))
    return headers.make_records(self._name, cells, body)

  def read_values(
    self, allow_plain_lines: bool, tsv_needs_header: bool
  ) -> _NumberedValues:
    if not (first_line := self._peek_line(0)):
      return iter(())
    files.check_text(self._name, first_line)
    if (json_values := self._read_json()) is not None:
      return json_values
    suffix = _TABLE_SUFFIX.search(str(self._name))
    is_table = not allow_plain_lines or (
      suffix and (tsv_needs_header or suffix[1].lower() == "csv")
    )
    if is_table:
      header = delimited.find_header(list(self._iterate_head()), self._columns)
    else:
      header = self._detect_header()
    if header:
      return self._read_delimited(header)
    if is_table:
      raise headers.MissingFieldError(
        f"{self._name} needs a header row that has"
        f" {' and '.join(self._columns)}, or one JSON object on each line."
        + " For plain lines, end its name in .txt."
        * allow_plain_lines
      )
    return self._read_plain_lines()

  def _read_plain_lines(self) -> _NumberedValues:
    """Yields an `EmptyRow` for each blank line that a text follows."""
    previous_line = 0
    for line in self._iterate_nonblank_lines():
      for blank_line in range(previous_line + 1, line.line):
        yield blank_line, headers.EmptyRow()
      previous_line = line.line
      yield line.line, line if line.is_partial else line.text.rstrip("\n")


def _read_text_rows(
  path: files.PathLike,
  columns: Collection[str],
  encoding: str,
  allow_plain_lines: bool,
  tsv_needs_header: bool,
  max_length: int,
) -> Iterator[Row]:
  name = "standard input" if path == "-" else path
  with files.open_text(path, encoding) as stream:
    is_pipe = path == "-" or not os.path.isfile(path)
    reader = pipes.PipeReader(stream, path == "-") if is_pipe else stream
    table = _TextTable(name, reader, columns, max_length)
    values = table.read_values(allow_plain_lines, tsv_needs_header)
    previous_line = 0
    for record_number, (line, value) in enumerate(values, 1):
      location = f"{name}, line {line}"
      is_idle = (
        is_pipe
        and not isinstance(value, headers.EmptyRow)
        and table.is_idle_after(line)
      )
      # JSON records may share a line, but `Row.line` identifies a record.
      if line <= previous_line and not isinstance(value, Passage):
        location, line = (
          f"{location}, record {record_number}",
          previous_line + 1,
        )
      previous_line = line
      yield Row(location, value, line, None, is_idle)


def _read_binary_rows(
  located_records: Iterable[binary_tables.LocatedRecord], max_length: int
) -> Iterator[Row]:
  for location, row_number, record in located_records:
    values = record.values() if isinstance(record, dict) else ()
    if any(isinstance(v, str) and len(v) >= max_length for v in values):
      raise _make_length_error(location, max_length)
    yield Row(location, record, row_number)


def read_rows(
  path: files.PathLike,
  columns: Collection[str],
  encoding: str = "utf-8",
  allow_plain_lines: bool = True,
  split_long_lines: bool = False,
  max_line_length: int | None = None,
  keep_empty_rows: bool = False,
  tsv_needs_header: bool = True,
) -> Iterator[Row]:
  """Streams the rows of JSON, JSON Lines, TSV, CSV, a workbook or Parquet.

  Field names are normalized by `normalize_field_name`, and empty cells omitted.

  Args:
    path: the file, or `-` for standard input.
    columns: the normalized field names that identify a table's header.
    encoding: of a text file.
    allow_plain_lines: if false, a text file with no header is an error.
    split_long_lines: whether a plain line over the limit is split into passages.
    max_line_length: the limit on one line or record, in characters.
      Default: `MAX_LINE_LENGTH`.
    keep_empty_rows: whether to yield a blank row or line that a record follows.
    tsv_needs_header: whether a `.tsv` suffix rules out plain lines.
  """
  max_length = max_line_length or MAX_LINE_LENGTH
  match binary_tables.detect_format(path):
    case "workbook":
      rows = _read_binary_rows(
        binary_tables.read_workbook(path, columns), max_length
      )
    case "parquet":
      rows = _read_binary_rows(
        binary_tables.read_parquet(path, columns), max_length
      )
    case _:
      rows = _read_text_rows(
        path, columns, encoding, allow_plain_lines, tsv_needs_header, max_length
      )
  for row in rows:
    if isinstance(row.value, Passage) and not split_long_lines:
      raise _make_length_error(row.location, max_length)
    if keep_empty_rows or not isinstance(row.value, headers.EmptyRow):
      yield row


def parse_rows[T](rows: Iterable[Row], parse: Callable[[Any], T]) -> list[T]:
  """Parses every row. The first invalid row raises, with its location."""
  parsed = []
  for location, value, *_ in rows:
    try:
      if isinstance(value, RefitError):
        raise value
      parsed.append(parse(value))
    except RefitError as error:
      raise RefitError(f"{location}: {error}") from error
  return parsed
