"""Prints results for people, or as JSON. Users' text stays text."""

from collections.abc import Iterable, Mapping, Sequence
import csv
import json
import sys
from typing import Any

lazy from rich import console
lazy from rich import table as tables
lazy from rich.text import Text

from refit_jax.text import escaping

_MAX_TERMINAL_ROWS = 200

type Cells = Sequence[Any]


def format_value(value: Any) -> str:
  if value is None:
    return "-"
  if isinstance(value, float):
    return f"{value:.3f}"
  if isinstance(value, list):
    return ", ".join(map(format_value, value))
  return escaping.escape_control_characters(str(value))


def _convert_to_json(value: Any) -> Any:
  """Converts arrays, and ids of Parquet's types such as dates and decimals."""
  return value.tolist() if hasattr(value, "tolist") else str(value)


def print_json_lines(rows: Iterable[Mapping[str, Any]]) -> None:
  for row in rows:
    # As ASCII, which no console's encoding or line splitter can garble.
    sys.stdout.write(json.dumps(row, default=_convert_to_json) + "\n")


def _format_tsv_cell(value: Any) -> str:
  return "" if value is None else escaping.escape_formula(format_value(value))


def print_tsv(rows: Iterable[Cells]) -> None:
  writer = csv.writer(sys.stdout, "excel-tab", lineterminator="\n")
  writer.writerows(map(_format_tsv_cell, row) for row in rows)


def _print_aligned(rows: list[list[str]]) -> None:
  widths = [
    min(max(map(len, column)), 40) for column in zip(*rows, strict=True)
  ]
  for row in rows:
    print("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())


def print_table(header: Cells | None, rows: Iterable[Cells]) -> None:
  """Wraps cells to fit a terminal; elsewhere prints one line for each row."""
  cells = [list(map(format_value, row)) for row in rows]
  if not sys.stdout.isatty() or len(cells) > _MAX_TERMINAL_ROWS or not header:
    _print_aligned([list(header), *cells] if header else cells)
    return
  rich_table = tables.Table(box=None, pad_edge=False)
  for name in header:
    rich_table.add_column(name, overflow="fold")
  for row in cells:
    rich_table.add_row(*map(Text, row))
  console.Console().print(rich_table)
