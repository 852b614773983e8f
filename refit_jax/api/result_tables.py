"""Converts result rows to Arrow and pandas tables, and writes them as Parquet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import importlib
import itertools
import operator
import tempfile
from typing import IO, Any

lazy import pandas
lazy import pyarrow
lazy from pyarrow import parquet

from refit_jax.api import exports
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.tasks import batches
from refit_jax.text.files import PathLike

type Row = Mapping[str, Any]
type Results = Row | Iterable[Row | list[Row]]

_INTEGER_FIELDS = (
  *("start", "end", "line", "token", "document", "synset_offset"),
  *("text_start", "text_end", "offset"),
)
_ROW_GROUP_BYTES = 1 << 25


def require_library(name: str = "pyarrow") -> None:
  try:
    importlib.import_module(name)
  except ImportError as error:
    raise RefitError(
      f"This output needs {name}: pip install {name}."
    ) from error


def _get_default_type(name: str) -> Any:
  """Returns the type of a column whose values are all null."""
  integer, floating = pyarrow.int64(), pyarrow.float64()
  types = {
    **dict.fromkeys(_INTEGER_FIELDS, integer),
    **dict.fromkeys(("probability", "similarity", "score"), floating),
    "match_probability": floating,
    **dict.fromkeys(("backed_off", "same"), pyarrow.bool_()),
    "synonyms": pyarrow.list_(pyarrow.string()),
    "spans": pyarrow.list_(pyarrow.list_(integer)),
    "vector": pyarrow.list_(pyarrow.float32()),
  }
  return types.get(name, pyarrow.string())


def _iterate_rows(results: Results) -> Iterator[Row]:
  """Flattens the lists of unmarked texts, whose index becomes `document`."""
  items = [results] if isinstance(results, Mapping) else results
  for index, item in enumerate(
    items if isinstance(items, Iterable) else [items]
  ):
    for row in item if isinstance(item, list) else [item]:
      if not isinstance(row, Mapping):
        raise RefitError(
          f"Expected result rows; item {index} has a {type(row).__name__}."
        )
      yield row if row is item else {"document": index, **row}


def _convert_to_text(value: Any) -> str | None:
  if value is None:
    return None
  return str(value).encode(errors="backslashreplace").decode()


def _convert_column(values: list[Any]) -> Any:
  """Users' ids may have mixed types, and then become text."""
  try:
    return pyarrow.array(values)
  except pyarrow.ArrowException, OverflowError, UnicodeError:
    return pyarrow.array(map(_convert_to_text, values), pyarrow.string())


def _convert_rows(rows: Sequence[Row]) -> Any:
  names = dict.fromkeys(itertools.chain(*dict.fromkeys(map(tuple, rows))))
  return pyarrow.table(
    {
      name: _convert_column(list(map(operator.methodcaller("get", name), rows)))
      for name in names
    }
  )


def _unify_schemas(schemas: Iterable[Any]) -> Any:
  """A column whose blocks have incompatible types becomes text."""
  columns: dict[str, list[Any]] = {}
  for field in itertools.chain.from_iterable(schemas):
    columns.setdefault(field.name, []).append(pyarrow.schema([field]))
  types = {}
  for name, variants in columns.items():
    promotion = "default" if name in ("id", "idx") else "permissive"
    try:
      (field,) = pyarrow.unify_schemas(variants, promote_options=promotion)
    except pyarrow.ArrowException:
      field = pyarrow.field(name, pyarrow.string())
    is_null = pyarrow.types.is_null(field.type)
    types[name] = _get_default_type(name) if is_null else field.type
  return pyarrow.schema(types)


def _cast_column(table: Any, field: Any) -> Any:
  if field.name not in table.column_names:
    return pyarrow.nulls(len(table), field.type)
  try:
    return table[field.name].cast(field.type)
  except pyarrow.ArrowException:
    texts = map(_convert_to_text, table[field.name].to_pylist())
    return pyarrow.array(texts, field.type)


def _cast_table(table: Any, schema: Any) -> Any:
  columns = [_cast_column(table, field) for field in schema]
  return pyarrow.table(columns, schema=schema)


def to_arrow(results: Results) -> Any:
  """Returns a `pyarrow.Table` with a column for each field of `results`."""
  require_library()
  table = _convert_rows(list(_iterate_rows(results)))
  return _cast_table(table, _unify_schemas([table.schema]))


def to_pandas(results: Results) -> Any:
  """As `to_arrow`, for a DataFrame. Integers and booleans are nullable."""
  require_library("pandas")
  table = to_arrow(results)
  types = {
    pyarrow.int64(): pandas.Int64Dtype(),
    pyarrow.bool_(): pandas.BooleanDtype(),
  }
  return table.to_pandas(types_mapper=types.get)


def stream_parquet(
  rows: Iterable[Row], file: IO[bytes], default_fields: Iterable[str] = ()
) -> int:
  """Returns the row count. With no rows, the columns are `default_fields`.

  A Parquet file has one schema, which any row can extend. So the blocks go through
  a temporary file, and memory is bounded.
  """
  require_library()
  schemas, row_count = [], 0
  with tempfile.TemporaryFile() as spool:
    for block in batches.split_blocks(rows):
      table = _convert_rows(block)
      with pyarrow.ipc.new_stream(spool, table.schema) as block_writer:
        block_writer.write_table(table)
      schemas.append(table.schema)
      row_count += len(block)
    empty_schema = pyarrow.schema(dict.fromkeys(default_fields, pyarrow.null()))
    schema = _unify_schemas(dict.fromkeys(schemas or [empty_schema]))
    spool.seek(0)
    tables = (
      _cast_table(pyarrow.ipc.open_stream(spool).read_all(), schema)
      for _ in schemas
    )
    with parquet.ParquetWriter(file, schema) as writer:
      for group in batches.split_weighted_blocks(
        tables, operator.attrgetter("nbytes"), _ROW_GROUP_BYTES
      ):
        writer.write_table(pyarrow.concat_tables(group))
  return row_count


def write_parquet(
  results: Results,
  output: PathLike,
  overwrite: bool = False,
  *,
  default_fields: Iterable[str] = (),
) -> int:
  """Writes what `--format=parquet` does, atomically. Returns the row count."""
  path = exports.check_output_file(output, overwrite)
  with (
    atomic.stage_output(path) as temporary_path,
    temporary_path.open("wb") as file,
  ):
    return stream_parquet(_iterate_rows(results), file, default_fields)
