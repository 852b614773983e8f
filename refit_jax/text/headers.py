"""Finds a table's header, and maps the cells below it to field names."""

from collections.abc import Collection, Iterable, Iterator, Sequence
import re
from typing import Any

from refit_jax.runtime.errors import RefitError
from refit_jax.text import records

MAX_TITLE_ROWS = 30
_MARKED_WORD = re.compile(r"\[[^\W\d][^\[\]]*\]")

type Cells = list[str]
type Record = dict[str, Any] | RefitError


class MissingFieldError(RefitError):
  """A table or a record lacks a required field."""


class EmptyRow(dict[str, Any]):
  """A row with no values: either spacing, or a record whose cells are empty."""


def parse_field_names(cells: Iterable[Any]) -> list[str]:
  names = list(map(records.normalize_field_name, cells))
  while names and not names[-1]:
    names.pop()
  return names


def score_header(cells: Cells, columns: Collection[str]) -> int:
  """Returns 0 if `cells` lack any of `columns`; more for more known fields."""
  names = set(parse_field_names(cells))
  return (
    1 + len(names & records.KNOWN_FIELDS)
    if names and names >= {*columns}
    else 0
  )


def check_title_rows(
  source: Any, titles: Iterable[Cells], header: Cells
) -> None:
  """Rejects a record above the header, which would be skipped as a title."""
  width = sum(map(bool, map(str.strip, header)))
  for cells in titles:
    values = [cell for cell in cells if cell.strip()]
    if len(values) >= width and any(map(_MARKED_WORD.search, values)):
      raise RefitError(
        f"{source} has the record {' '.join(values)[:60]!r} above its header"
        " row. Move the header to the top."
      )


def check_field_names(source: Any, names: Sequence[str]) -> None:
  for name in filter(None, names):
    if names.count(name) > 1:
      raise RefitError(f"{source} has two columns named {name!r}: rename one.")


def _make_record(names: list[str], cells: Cells) -> Record:
  if any(cell.strip() for cell in cells[len(names) :]):
    return RefitError(
      f"The row has {len(cells)} cells and the header has {len(names)}: put"
      " text that holds the separator in quotes, and name every column."
    )
  return {
    name: cell for name, cell in zip(names, cells, strict=False) if cell.strip()
  }


def make_records(
  source: Any, header: Cells, body: Iterable[tuple[int, Cells | RefitError]]
) -> Iterator[tuple[int, Record]]:
  """Yields the record of each numbered row. A blank line has no cells.

  In a table of one column, an empty cell is a record, `{}`. Other rows with no
  values are `EmptyRow`s if a record follows. A repeated header is skipped.
  """
  names = parse_field_names(header)
  check_field_names(source, names)
  is_single_column = sum(map(bool, names)) == 1
  empty_row_numbers: list[int] = []
  for row_number, cells in body:
    if cells == header and not is_single_column:
      continue
    record = (
      cells if isinstance(cells, RefitError) else _make_record(names, cells)
    )
    if record or (is_single_column and cells):
      yield from ((n, EmptyRow()) for n in empty_row_numbers)
      empty_row_numbers.clear()
      yield row_number, record
    elif cells or is_single_column:
      empty_row_numbers.append(row_number)
