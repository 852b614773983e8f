"""The result of `compare_systems`, and the files that it can be written to."""

from collections.abc import Iterator, Mapping
import csv
import json
import pathlib
import re
from typing import Any

from refit_jax.api import exports
from refit_jax.evaluation import report
from refit_jax.evaluation import tables
from refit_jax.evaluation.predictions import Predictions
from refit_jax.evaluation.scored_items import ScoredItems
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.text import escaping
from refit_jax.text.files import PathLike

TABLE_FORMATTERS = {
  "csv": tables.format_csv,
  "latex": tables.format_latex,
  "markdown": tables.format_markdown,
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def check_disagreements_path(path: PathLike, overwrite: bool) -> str:
  """Returns `path` with `~` expanded, if disagreements can be written to it."""
  if pathlib.Path(path).suffix.lower() not in (*_JSON_SUFFIXES, ".csv", ".tsv"):
    raise RefitError(
      f"Cannot write disagreements to {path}: its suffix must be .jsonl, .csv or"
      " .tsv."
    )
  return exports.check_output_file(path, overwrite, "disagreements")


def _format_cell(cell: Any) -> str:
  text = "" if cell is None else str(cell)
  return escaping.escape_formula(escaping.escape_control_characters(text))


def _escape_texts(row: dict[str, Any]) -> dict[str, Any]:
  """Escapes the texts of `row`, and shifts their offsets to keep the targets."""
  for field, suffix in (("text", ""), ("sentence1", "1"), ("sentence2", "2")):
    if (text := row.get(field)) and row[f"start{suffix}"] is not None:
      # Spaces keep the word boundaries, which an escape such as \t would not.
      text = re.sub(r"\s", " ", text)
      row[field] = _format_cell(text.lstrip())  # readers skip leading spaces
      for name in (f"start{suffix}", f"end{suffix}"):
        tail = escaping.escape_control_characters(text[row[name] :])
        row[name] = len(row[field]) - len(tail)
  return row


def _flatten_row(row: dict[str, Any]) -> dict[str, Any]:
  """Gives each system a column. A cell with several senses is a JSON list."""
  answers = row.pop("predictions")
  row |= {f"prediction: {name}": answer for name, answer in answers.items()}
  for title, cell in row.items():
    if isinstance(cell, list):
      row[title] = (
        cell[0] if len(cell) == 1 else json.dumps(cell, ensure_ascii=False)
      )
  return row


class Comparison:
  """Several systems' scores on one benchmark.

  Attributes:
    reports: a row for each system, as `refit evaluate --json` prints.
  """

  def __init__(
    self,
    items: ScoredItems,
    systems: Mapping[str, Predictions],
    columns: report.Columns,
  ):
    self._operands = items, systems, columns
    self.reports = report.create_reports(items, systems, columns)

  def __repr__(self) -> str:
    return self.format_table("markdown")

  def format_table(self, format: str = "latex") -> str:
    """Returns the table as csv, which keeps all digits, latex or markdown."""
    if format not in TABLE_FORMATTERS:
      raise RefitError(
        f"Unknown format {format!r}: choose {', '.join(TABLE_FORMATTERS)}."
      )
    rows = report.create_table(self.reports, is_rounded=format != "csv")
    return TABLE_FORMATTERS[format](rows)

  def write_table(self, output: PathLike, overwrite: bool = False) -> None:
    """Writes the table to a .csv, .tex or .md file."""
    is_rounded = tables.get_formatter(output) is not tables.format_csv
    tables.write_table(
      report.create_table(self.reports, is_rounded),
      exports.check_output_file(output, overwrite),
    )

  def iterate_disagreements(self) -> Iterator[dict[str, Any]]:
    """Yields each item that the systems differ on, with their `predictions`."""
    return report.iterate_disagreements(*self._operands)

  def write_disagreements(
    self, output: PathLike, overwrite: bool = False
  ) -> int:
    """Writes them to a .jsonl, .csv or .tsv file. Returns their count."""
    path, row_count = check_disagreements_path(output, overwrite), 0
    suffix = pathlib.Path(path).suffix.lower()
    with (
      atomic.stage_output(path) as temporary_path,
      temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
      writer = csv.writer(file, "excel-tab" if suffix == ".tsv" else "excel")
      for row in self.iterate_disagreements():
        if suffix in _JSON_SUFFIXES:
          file.write(json.dumps(row) + "\n")
        else:
          cells = _flatten_row(_escape_texts(row))
          lines = [cells.values()] if row_count else [cells, cells.values()]
          writer.writerows(map(_format_cell, line) for line in lines)
        row_count += 1
    return row_count
