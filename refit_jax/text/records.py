"""Converts Python tables and cells into records: dicts of plain values."""

import ast
from collections.abc import Iterable, Iterator, Mapping
import functools
import json
import re
from typing import Any
import warnings

from refit_jax.runtime.errors import RefitError

KNOWN_FIELDS = frozenset(
  """id idx text start end lemma pos word label sense example gloss count forms
  sentence1 start1 end1 sentence2 start2 end2""".split()  # noqa: SIM905
)
# Without `text_field`, the first of these that a corpus's record has is read.
_TEXT_FIELDS = ("text", "content", "contents", "body", "document", "sentence")
_BATCH_SIZE = 1024
_SCALAR_TYPES = frozenset((str, int, bool, type(None)))
_STRING_LITERAL = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_STRING_LITERAL}|[-+.\w]+)\)")
_NUMPY_STRINGS = re.compile(rf"\[\s*(?:{_STRING_LITERAL}\s*)++\]")
_NUMPY_NUMBERS = re.compile(r"\[\s*(?:-?\d++(?:\.\d*+)?\s*)++\]")
_NUMPY_ARRAY = re.compile(r"array\((\[.*\])(?:,\s*dtype=[^)]*)?\)", re.DOTALL)


@functools.lru_cache(1024)
def normalize_field_name(name: Any) -> str:
  """Lowercases `name`, and removes its whitespace and underscores."""
  return re.sub(r"[\s_\ufeff]+", "", str(name)).lower()


def get_text_fields(text_field: str | None) -> tuple[str, ...]:
  return (normalize_field_name(text_field),) if text_field else _TEXT_FIELDS


def _convert_value(value: Any) -> Any:
  """Converts NumPy, pandas and Arrow values. Missing values become None."""
  if type(value) in _SCALAR_TYPES:
    return value
  if hasattr(value, "as_py"):
    value = value.as_py()
  elif hasattr(value, "tolist"):
    value = value.tolist()
  is_nan = isinstance(value, float) and value != value
  return (
    None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value
  )


def normalize_record(record: Mapping[Any, Any]) -> dict[str, Any]:
  """Normalizes field names and values, and omits the missing values.

  If two names collide, as `id` and `_id` do, the normalized spelling wins.
  """
  return {
    key: converted
    for name, value in record.items()
    if ((key := normalize_field_name(name)) == name or key not in record)
    and (converted := _convert_value(value)) is not None
  }


def _is_sequence(value: Any) -> bool:
  is_scalar = isinstance(value, str | bytes | Mapping)
  return (
    isinstance(value, Iterable)
    and not is_scalar
    and getattr(value, "ndim", 1) != 0
  )


def _is_column(value: Any) -> bool:
  """A mapping from index to cell is a column of `DataFrame.to_dict()`."""
  return _is_sequence(value) or isinstance(value, Mapping)


def is_batch(source: Any) -> bool:
  """Whether `source` is a collection of records, rather than one record."""
  if isinstance(source, Mapping):
    return bool(source) and all(map(_is_column, source.values()))
  if hasattr(source, "to_batches") or hasattr(source, "column_names"):
    return True
  return _is_sequence(source) and not _is_series_row(source)


def _is_series_row(source: Any) -> bool:
  """Whether `source` is one row of a DataFrame, indexed by field names."""
  if not hasattr(source, "iloc") or source.ndim != 1 or len(source) > 1000:
    return False
  names = {normalize_field_name(n) for n in source.index if isinstance(n, str)}
  # A column that is indexed by words has a name, and few field names.
  min_count = len(source) / 2 if isinstance(source.name, str) else 0
  has_text = not names.isdisjoint(("text", "sentence1", "example", "gloss"))
  return has_text and len(names & KNOWN_FIELDS) >= min_count


def _zip_columns(columns: Mapping[Any, Any]) -> Iterator[dict[Any, Any]]:
  if all(hasattr(column, "column_names") for column in columns.values()):
    raise RefitError(
      f"The dataset has the splits {', '.join(map(str, columns))}: pass one."
    )
  if all(isinstance(column, Mapping) for column in columns.values()):
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    columns = {name: list(map(c.get, keys)) for name, c in columns.items()}
  cells = {name: list(column) for name, column in columns.items()}
  if len({len(column) for column in cells.values()}) > 1:
    lengths = ", ".join(f"{name}: {len(c)}" for name, c in cells.items())
    raise RefitError(f"The columns differ in length ({lengths}).")
  for row in zip(*cells.values(), strict=True):
    yield dict(zip(cells, row, strict=True))


def _iterate_items(source: Any) -> Iterable[Any]:
  if not is_batch(source):
    return [source]
  if isinstance(source, Mapping):
    return _zip_columns(source)
  if hasattr(source, "itertuples"):  # pandas DataFrame
    if any(name is not None for name in source.index.names):
      is_duplicate = not set(source.index.names).isdisjoint(source.columns)
      source = source.reset_index(drop=is_duplicate)
    names = list(source.columns)
    tuples = source.itertuples(index=False, name=None)
    return (dict(zip(names, row, strict=True)) for row in tuples)
  if hasattr(source, "iter_rows"):  # Polars DataFrame
    return source.iter_rows(named=True)
  if hasattr(source, "to_batches"):  # Arrow Table
    batches = source.to_batches(_BATCH_SIZE)
    return (row for batch in batches for row in batch.to_pylist())
  if hasattr(source, "to_pylist"):  # Arrow Array or RecordBatch
    return source.to_pylist()
  if fields := getattr(getattr(source, "dtype", None), "names", None):
    return (dict(zip(fields, row, strict=True)) for row in source)
  return source


def normalize_item(item: Any) -> Any:
  """A record becomes a normalized dict; any other item, a plain value."""
  if type(item) is str:
    return item
  if isinstance(item, Mapping) or _is_series_row(item):
    return normalize_record(item)
  if hasattr(item, "_asdict") and not type(item).__module__.startswith(
    "refit_jax"
  ):
    return normalize_record(item._asdict())
  return _convert_value(item)


def iterate_records(source: Any) -> Iterator[Any]:
  """Yields the records of a Python table, in order.

  `source` is an iterable, a dict of columns, a pandas or Polars DataFrame or
  Series, an Arrow table, a Hugging Face Dataset, a NumPy array, or one record.
  Records with fields are dicts, normalized as by `normalize_record`. Other
  items, such as strings, are unchanged, and a missing item is None.
  """
  return map(normalize_item, _iterate_items(source))


def iterate_texts(source: Any, text_field: str | None) -> Iterator[Any]:
  """As `iterate_records`, with each record reduced to its `text_field`.

  A missing text is empty, so that every document keeps its index.
  """
  names = get_text_fields(text_field)
  for item in _iterate_items(source):
    if isinstance(item, Mapping) and {*names}.isdisjoint(
      map(normalize_field_name, item)
    ):
      raise RefitError(
        f"A record has no field {text_field or names[0]!r}: set text_field to"
        f" one of {', '.join(map(str, item))}."
      )
    value = normalize_item(item)
    if isinstance(value, dict):
      value = next((value[name] for name in names if name in value), None)
    yield "" if value is None else value


def _parse_list_literal(text: str) -> Any:
  if match := _NUMPY_ARRAY.fullmatch(text):
    text = match[1]
  if text[:1] + text[-1:] not in ("[]", "()", "{}"):
    return None
  # Python would concatenate NumPy's space-separated strings.
  if _NUMPY_STRINGS.fullmatch(text):
    text = f"[{','.join(re.findall(_STRING_LITERAL, text))}]"
  elif _NUMPY_NUMBERS.fullmatch(text):
    text = f"[{','.join(text[1:-1].split())}]"
  for parse in (json.loads, ast.literal_eval):
    try:
      with warnings.catch_warnings(action="ignore"):
        parsed = parse(_NUMPY_SCALAR.sub(r"\1", text))
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
      continue
    return parsed if isinstance(parsed, list | tuple | set) else None
  return None


def parse_list(value: Any) -> list[Any]:
  """Returns the items of a list-valued field, without missing items.

  `value` is a sequence, or a cell that holds a JSON, Python or NumPy list
  literal. A scalar gives `[value]`, and a missing value gives `[]`.
  """
  value = _convert_value(value)
  if isinstance(value, str):
    parsed = _parse_list_literal(value.strip())
    value = value if parsed is None else parsed
  if isinstance(value, set | frozenset):
    value = sorted(value, key=str)
  items = map(_convert_value, value if _is_sequence(value) else [value])
  return [item for item in items if item is not None]
