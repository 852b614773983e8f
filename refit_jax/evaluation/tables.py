"""Formats tables of results as CSV, LaTeX and Markdown, with all text escaped."""

from collections.abc import Callable, Iterable, Mapping, Sequence
import csv
import io
import math
import numbers
import os
import pathlib
import re
from typing import Any

lazy import tabulate

from refit_jax.evaluation import statistics
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.text import escaping

# A row maps column titles to cells: text, numbers, `statistics.Score`s or None.
type Rows = Sequence[Mapping[str, Any]]

# What tabulate leaves unescaped. None of these occurs in its own markup.
_LATEX_REPLACEMENTS = {
  r"(?m)^ (?= *[\[*])": " {}",  # an optional argument of the preceding \\
  r"([-!?,])(?=[-`,])": r"\1{}",  # a ligature
  "\N{MINUS SIGN}": "$-$",
  r"\|": r"\\textbar{}",
  r'"': r"\\texttt{\\char34}",
}
_MARKDOWN_SPECIAL = re.compile(r"[\\|<*`\[$~]|(?<!\w)_|&(?=#?\w+;)")


def _list_titles(rows: Rows) -> list[str]:
  return list(dict.fromkeys(title for row in rows for title in row))


def _format_cell(cell: Any) -> str:
  if cell is None or (isinstance(cell, numbers.Real) and math.isnan(cell)):
    return ""
  return escaping.escape_control_characters(str(cell))


def _format_cells(rows: Rows) -> list[list[str]]:
  """Returns the header, and then each row. A missing cell is empty."""
  titles = _list_titles(rows)
  lines: list[list[Any]] = [
    titles,
    *([row.get(title) for title in titles] for row in rows),
  ]
  return [list(map(_format_cell, line)) for line in lines]


def _split_scores(rows: Rows) -> Rows:
  """Replaces each `Score` with its value, and adds a column for each bound."""
  columns: dict[str, list[Any]] = {}
  for title in _list_titles(rows):
    cells = [row.get(title) for row in rows]
    scores = [c if isinstance(c, statistics.Score) else None for c in cells]
    columns[title] = [
      score.value if score else cell
      for cell, score in zip(cells, scores, strict=True)
    ]
    if any(scores):
      columns[f"{title} low"] = [score and score.low for score in scores]
      columns[f"{title} high"] = [score and score.high for score in scores]
  return [
    dict(zip(columns, cells, strict=True))
    for cells in zip(*columns.values(), strict=True)
  ]


def format_csv(rows: Rows) -> str:
  """Numbers keep all digits. A `Score` gives "TITLE", "TITLE low", "TITLE high"."""
  stream, lines = io.StringIO(), _format_cells(_split_scores(rows))
  csv.writer(stream, lineterminator="\n").writerows(
    map(escaping.escape_formula, line) for line in lines
  )
  return stream.getvalue()


def _choose_alignment(cells: Iterable[Any]) -> str:
  has_text = any(isinstance(cell, str) and cell for cell in cells)
  return "left" if has_text else "right"


def format_latex(rows: Rows) -> str:
  """Returns a `tabular` environment, which needs the booktabs package."""
  titles, (header, *lines) = _list_titles(rows), _format_cells(rows)
  if not titles:
    return "% The table is empty.\n"
  for row, line in zip(rows, lines, strict=True):
    for index, title in enumerate(titles):
      if isinstance(row.get(title), numbers.Real | statistics.Score):
        line[index] = re.sub(r"(?<!e)-(?=\d)", "\N{MINUS SIGN}", line[index])
  text = tabulate.tabulate(
    lines,
    header,
    "latex_booktabs",
    disable_numparse=True,
    colalign=[
      _choose_alignment(r.get(title) for r in rows) for title in titles
    ],
  )
  for pattern, replacement in _LATEX_REPLACEMENTS.items():
    text = re.sub(pattern, replacement, text)
  return text + "\n"


def escape_markdown(text: str) -> str:
  return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def format_markdown(rows: Rows) -> str:
  header, *lines = _format_cells(rows)
  return "".join(
    f"| {' | '.join(map(escape_markdown, line))} |\n"
    for line in (header, ["---"] * len(header), *lines)
  )


FORMATTERS = {".csv": format_csv, ".tex": format_latex, ".md": format_markdown}


def get_formatter(path: str | os.PathLike[str]) -> Callable[[Rows], str]:
  """Returns the formatter for the suffix of `path`, or raises `RefitError`."""
  if not (formatter := FORMATTERS.get(pathlib.Path(path).suffix.lower())):
    raise RefitError(
      f"Cannot write a table to {path}: its suffix must be one of"
      f" {', '.join(FORMATTERS)}."
    )
  return formatter


def write_table(rows: Rows, path: str | os.PathLike[str]) -> None:
  """Writes `rows` atomically, in the format that the suffix of `path` names."""
  atomic.write_text(path, get_formatter(path)(rows))
