"""Writes predictions as `id sense` lines, which the official WSD scorer reads."""

from collections.abc import Iterable, Iterator, Mapping
import re
from typing import Any

from refit_jax.api import exports
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.text.files import PathLike


def get_row_id(row: Mapping[str, Any]) -> Any:
  return row.get("idx") if row.get("id") is None else row["id"]


def _format_key_line(row: Mapping[str, Any]) -> str:
  """Identifies a word of plain text by its location. A scorer splits at spaces."""
  parts = [p for p in (row.get("file"), get_row_id(row)) if p is not None]
  if row.get("line") is not None and row.get("token") is None:
    parts += [row["line"], f"{row['start']}-{row['end']}"]
  if not (name := ":".join(map(str, parts))):
    raise RefitError(
      f"A key file needs an id in each marked row, and that of {row['word']!r}"
      " has none. Add an id field."
    )
  fields = (re.sub(r"\s", "_", str(field)) for field in (name, row["sense"]))
  return " ".join(fields) + "\n"


def format_key_lines(rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
  """Omits rows that have no sense, which a scorer counts as unanswered."""
  for row in rows:
    if not isinstance(row, Mapping):
      raise RefitError(
        f"Expected a result row, not a {type(row).__name__}. For plain texts,"
        " pass the rows of Model.annotate, which have locations."
      )
    if row["sense"]:
      yield _format_key_line(row)


def write_keys(
  rows: Iterable[Mapping[str, Any]], output: PathLike, overwrite: bool = False
) -> int:
  """Writes what `refit disambiguate --format=key` prints. Returns the line count.

  `rows` come from `Model.annotate`, or from `Model.disambiguate` on a file.
  """
  path, line_count = exports.check_output_file(output, overwrite), 0
  with (
    atomic.stage_output(path) as temporary_path,
    temporary_path.open("w", encoding="utf-8") as file,
  ):
    for line in format_key_lines(rows):
      file.write(line)
      line_count += 1
  return line_count
