"""Reads the text field of each record of a corpus in a table or JSON."""

from collections.abc import Iterator, Sequence
import itertools
import logging
import re
from typing import Any, NamedTuple

from refit_jax.runtime.errors import RefitError
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import records
from refit_jax.text import rows

MAX_RECORD_LENGTH = 1 << 26  # characters
_MAX_LEADING_EMPTY_RECORDS = 10_000
_WIKIEXTRACTOR_FIELDS = frozenset(("id", "url", "title"))
_SURROGATE = re.compile("[\ud800-\udfff]")
_HINT = "Name the field that has the text with --text_field."


class RecordText(NamedTuple):
  text: str
  line: int
  is_escaped: bool  # it has HTML entities, as WikiExtractor's output does


def _open_rows(
  path: files.PathLike, names: Sequence[str], encoding: str
) -> Iterator[rows.Row]:
  """Reads the table whose header has the earliest of `names`."""
  errors = []
  for name in names:
    table = rows.read_rows(
      path,
      [name],
      encoding,
      allow_plain_lines=False,
      max_line_length=MAX_RECORD_LENGTH,
    )
    try:
      return itertools.chain(list(itertools.islice(table, 1)), table)
    except headers.MissingFieldError as error:
      errors.append(error)
  raise headers.MissingFieldError(
    f"{errors[0]} {_HINT} For plain lines, end the file's name in .txt."
  )


def _format_text(value: Any) -> str | None:
  """A list holds paragraphs or tokens. Returns None for any other structure."""
  if isinstance(value, list) and all(isinstance(v, str) for v in value):
    return ("\n\n" if any(" " in v for v in value) else " ").join(value)
  return str(value) if isinstance(value, str | int | float) else None


def read_texts(
  path: files.PathLike, text_field: str | None, encoding: str
) -> Iterator[RecordText]:
  """Yields each record's text, and logs how many records have none."""
  names = records.get_text_fields(text_field)
  record_count = missing_count = blank_count = 0
  seen_fields: dict[str, None] = {}
  for location, record, line, *_ in _open_rows(path, names, encoding):
    if isinstance(record, RefitError):
      raise type(record)(f"{location}: {record}")
    assert isinstance(record, dict)
    record_count += 1
    name = next((n for n in names if record.get(n) is not None), None)
    if name is None:
      missing_count += 1
      if missing_count == record_count:
        seen_fields |= dict.fromkeys(record)
        if missing_count == _MAX_LEADING_EMPTY_RECORDS:
          break
    elif (text := _format_text(record[name])) is None:
      raise headers.MissingFieldError(
        f"{location}: the field {name!r} is not text. {_HINT}"
      )
    elif not text.strip():
      blank_count += 1
    else:
      text = text if text.isascii() else _SURROGATE.sub("\ufffd", text)
      yield RecordText(text, line, record.keys() >= _WIKIEXTRACTOR_FIELDS)
  if missing_count == record_count > 0:
    fields = ", ".join(itertools.islice(seen_fields, 20))
    raise headers.MissingFieldError(
      f"{path} has no text in a field named {names[0]!r}; its fields are"
      f" {fields}. {_HINT}"
    )
  if skipped_count := missing_count + blank_count:
    logging.getLogger(__name__).warning(
      f"{path}: skipped {skipped_count:,} of {record_count:,} records, which have"
      " no text."
    )
