"""Streams the records of JSON Lines, a JSON array, or indented JSON objects."""

from collections.abc import Collection, Iterable, Iterator
import json
import re
from typing import Any

from refit_jax.runtime.errors import RefitError
from refit_jax.text import headers
from refit_jax.text import records

MAX_NESTING = 100
_NESTING_MESSAGE = f"The row nests more than {MAX_NESTING} deep. Flatten it."
_MIN_READ_LENGTH = 1 << 16
_SEPARATORS = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder()


def _is_too_deep(value: Any) -> bool:
  level = [value]
  for _ in range(MAX_NESTING):
    children = (v.values() if isinstance(v, dict) else v for v in level)
    level = [v for c in children for v in c if isinstance(v, dict | list)]
    if not level:
      return False
  return True


def _make_record(value: Any, check_depth: bool = True) -> headers.Record:
  if not isinstance(value, dict):
    return headers.MissingFieldError(
      "Expected one JSON object, {...}, for each row."
    )
  if check_depth and _is_too_deep(value):
    return RefitError(_NESTING_MESSAGE)
  return records.normalize_record(value)


def _describe_error(error: Exception) -> str:
  if isinstance(error, RecursionError):
    return _NESTING_MESSAGE
  return f"Not JSON ({getattr(error, 'msg', 'a number is too long')})"


def parse_line(line: str) -> headers.Record:
  try:
    bracket_count = line.count("[") + line.count("{")
    return _make_record(json.loads(line), bracket_count > MAX_NESTING)
  except RecursionError:
    return RefitError(_NESTING_MESSAGE)
  except ValueError as error:
    return RefitError(
      f"{_describe_error(error)}: write one object on each line."
    )


def _read_at_least(chunks: Iterator[str], length: int) -> str:
  parts = []
  while length > 0 and (chunk := next(chunks, "")):
    parts.append(chunk)
    length -= len(chunk)
  return "".join(parts)


def _iterate_values(
  source: Any, chunks: Iterator[str], line: int, max_length: int
) -> Iterator[tuple[int, Any, bool]]:
  """Yields each value's line, the value, and whether it is an array item."""
  text, offset, in_array = "", 0, False
  while True:
    start = _SEPARATORS.match(text, offset).end()  # type: ignore[union-attr]
    line, offset = line + text.count("\n", offset, start), start
    if text[start : start + 1] == ("]" if in_array else "["):
      in_array, offset = not in_array, start + 1
      continue
    try:
      value, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError) as error:
      pending_length = len(text) - start
      location = f"{source}, line {line}"
      if pending_length >= max_length:
        raise RefitError(
          f"{location}: the record is not valid JSON, or has {max_length:,}"
          " characters or more. Correct it, or write JSON Lines."
        ) from error
      # Doubling the buffer keeps the repeated parsing linear.
      if next_text := _read_at_least(
        chunks, max(pending_length, _MIN_READ_LENGTH)
      ):
        text, offset = text[start:] + next_text, 0
        continue
      if pending_length or in_array:
        raise RefitError(
          f"{location}: {_describe_error(error).rstrip('.')}. The file is"
          " truncated or malformed: correct it, or export it again."
        ) from error
      return
    if end - start >= max_length:
      raise RefitError(
        f"{source}, line {line}: the record has {max_length:,} characters or"
        " more. Split it, or write JSON Lines."
      )
    yield line, value, in_array
    line, offset = line + text.count("\n", start, end), end


def _unwrap_records(value: Any, columns: Collection[str]) -> Iterable[Any]:
  """A top-level object is a record, a dict of columns, or `{"data": [...]}`."""
  if not isinstance(value, dict):
    return [value]
  if records.normalize_record(value).keys() >= {*columns}:
    return records.iterate_records(value)
  tables = [
    field
    for field in value.values()
    if isinstance(field, list) and field and isinstance(field[0], dict)
  ]
  return tables[0] if len(tables) == 1 else [value]


def read_document(
  source: Any,
  chunks: Iterator[str],
  first_line: int,
  columns: Collection[str],
  max_length: int,
) -> Iterator[tuple[int, headers.Record]]:
  """Yields the line and record of each item, holding one item in memory."""
  values = _iterate_values(source, chunks, first_line, max_length)
  for line, value, is_item in values:
    for item in [value] if is_item else _unwrap_records(value, columns):
      yield (
        line,
        _make_record({"text": item} if isinstance(item, str) else item),
      )
