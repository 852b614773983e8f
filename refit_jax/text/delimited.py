"""Parses TSV and CSV, and distinguishes their header from prose."""

import collections
from collections.abc import Callable, Collection, Iterator, Sequence
import csv
import itertools
import re
from typing import Any, NamedTuple

from refit_jax.runtime.errors import RefitError
from refit_jax.text import headers
from refit_jax.text import records

_DELIMITERS = "\t,;|"
_MAX_ROW_LINES = 200_000
_MAX_HEADER_LENGTH = 1 << 16
_MAX_NAME_WORDS = 4
_SAMPLE_ROWS = 10
_MARKDOWN_RULE = re.compile(r"[|: ]*-[-|: ]*\n?")
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_TSV_CELL = re.compile(r'("(?:[^"]++|"")*+"|[^\t]*+)\t')
_OPEN_CELL = re.compile(r'(?:^|\t)"(?:[^"\t]++|"")*+\Z')
_CLOSED_CELL = re.compile(r'"(?:[^"\t]|"")*+"(?:\t|$)')
_PROSE_PUNCTUATION = re.compile(r"[.!?:]\s*$")

type Lines = Iterator[tuple[int, str]]


class Header(NamedTuple):
  line_index: int
  delimiter: str
  cells: headers.Cells


def _parse_tsv_row(
  texts: Iterator[str], column_count: int
) -> tuple[list[str], int]:
  """Returns the cells of one row, and the number of lines that it spans.

  People type bare quotes in TSV, which csv would take for its own. So a cell is
  quoted only if all of it is, which a spreadsheet does when it has a line break.
  A quoted tab is part of its cell only if that gives the row `column_count` cells.
  """
  line = next(texts)
  if '"' not in line:
    return line.rstrip("\n").split("\t"), 1
  lines, line_count = [line], 1
  while _OPEN_CELL.search(line) and (next_line := next(texts, "")):
    lines.append(next_line)
    line = '"' + next_line  # stands for the open cell so far
    if _CLOSED_CELL.match(line):
      line_count = len(lines)
  row = "".join(lines[:line_count]).rstrip("\n")
  cells = row.split("\t")
  if len(cells) > column_count:
    quoted_cells = _TSV_CELL.findall(row + "\t")
    cells = quoted_cells if len(quoted_cells) == column_count else cells
  return [
    quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(c)) else c
    for c in cells
  ], line_count


def _parse_csv_row(texts: Iterator[str], delimiter: str) -> tuple[Any, int]:
  reader = csv.reader(
    texts, delimiter=delimiter, skipinitialspace=True, strict=True
  )
  try:
    return next(reader), reader.line_num
  except csv.Error as error:
    hint = "put a cell that has quotes in quotes, and double its own"
    # A stray quote must not swallow the rows after it.
    return RefitError(f"Not CSV ({error}): {hint}."), 1


def parse_rows(
  lines: Lines, delimiter: str, max_cell_length: int, column_count: int = 0
) -> Iterator[tuple[int, Any]]:
  """Yields each row's first line number, and its cells or an error."""
  csv.field_size_limit(max(csv.field_size_limit(), max_cell_length))
  lookahead: collections.deque[tuple[int, str]] = collections.deque()

  def peek_lines() -> Iterator[str]:
    """A quoted cell may take further lines, which are read only if it does."""
    length = 0
    for index in range(_MAX_ROW_LINES):
      lookahead.extend(itertools.islice(lines, int(index == len(lookahead))))
      if index == len(lookahead) or length > max_cell_length:
        return
      length += len(lookahead[index][1])
      yield lookahead[index][1]

  while next(peek_lines(), None) is not None:
    cells, line_count = (
      _parse_tsv_row(peek_lines(), column_count)
      if delimiter == "\t"
      else _parse_csv_row(peek_lines(), delimiter)
    )
    line_number, line = lookahead[0]
    if delimiter == "|" and isinstance(cells, list):  # Markdown pads its cells
      cells = (
        [] if _MARKDOWN_RULE.fullmatch(line) else [c.strip() for c in cells]
      )
    yield line_number, cells if line.strip(" \n") else []
    for _ in range(line_count):
      lookahead.popleft()


def split_line(line: str, delimiter: str) -> headers.Cells:
  """Returns the cells of one line, or none if it is malformed."""
  parsed = parse_rows(iter([(0, line)]), delimiter, _MAX_HEADER_LENGTH)
  _, cells = next(parsed, (0, []))
  return cells if isinstance(cells, list) else []


def _iterate_candidates(
  line: str, line_index: int, columns: Collection[str]
) -> Iterator[Header]:
  if len(line) < _MAX_HEADER_LENGTH:
    for delimiter in _DELIMITERS:
      if headers.score_header(cells := split_line(line, delimiter), columns):
        yield Header(line_index, delimiter, cells)


def find_header(
  lines: Sequence[str], columns: Collection[str]
) -> Header | None:
  """Returns the best header among the first `lines` of a known table."""
  candidates = (
    header
    for index, line in enumerate(lines)
    for header in _iterate_candidates(line, index, columns)
  )
  return max(
    candidates,
    key=lambda h: headers.score_header(h.cells, columns),
    default=None,
  )


def _matches_header(header: Header, lines: Sequence[str]) -> bool:
  """Whether most rows in `lines` have as many cells as `header`."""
  width = len(header.cells)
  body = parse_rows(
    enumerate(lines), header.delimiter, _MAX_HEADER_LENGTH, width
  )
  sample = list(itertools.islice((row for row in body if row[1]), _SAMPLE_ROWS))
  is_match = []
  for index, cells in sample:
    # The last quoted cell may continue after `lines`.
    is_open = lines[index].count('"') % 2 == 1 and not any(
      line.count('"') % 2 for line in lines[index + 1 :]
    )
    is_match.append(
      is_open or (isinstance(cells, list) and len(cells) == width)
    )
    if is_open:
      break
  return 2 * sum(is_match) > len(is_match)


def is_table(head: str, field_names: Collection[str]) -> bool:
  """Whether a corpus that starts with `head` is a table with any of `field_names`.

  Prose is the default, so the rows must confirm the header.
  """
  lines = [f"{line}\n" for line in head.lstrip().split("\n")]
  return any(
    len(header.cells) > 1
    and not _PROSE_PUNCTUATION.search(line)
    and (header.delimiter == "\t" or f"{header.delimiter} " not in line)
    and _matches_header(header, lines[index + 1 :])
    for index, line in enumerate(lines[:_SAMPLE_ROWS])
    for name in field_names
    if name in records.normalize_field_name(line)
    for header in _iterate_candidates(line, index, [name])
  )


def detect_header(
  line: str,
  line_index: int,
  columns: Collection[str],
  peek_next_line: Callable[[], str],
) -> Header | None:
  """Returns `line` as a header, unless it is more likely to be prose.

  A list in prose, such as "Images, text, and audio", also splits into cells.
  """
  for header in _iterate_candidates(line, line_index, columns):
    names = set(headers.parse_field_names(header.cells))
    word_count = max(len(cell.split()) for cell in header.cells)
    is_spaced = f"{header.delimiter} " in line
    if len(names) == 1:
      is_header = line_index == 0 and line.strip()[-1] not in ",;"
    elif header.delimiter == "\t" or names <= records.KNOWN_FIELDS:
      is_header = True
    elif not is_spaced:
      is_header = word_count <= _MAX_NAME_WORDS or line_index == 0
    else:
      is_header = (
        not _PROSE_PUNCTUATION.search(line)
        and "[" not in line
        and (word_count == 1 or len(names & records.KNOWN_FIELDS) > 1)
        and len(split_line(peek_next_line(), header.delimiter))
        == len(header.cells)
      )
    if is_header:
      return header
  return None
