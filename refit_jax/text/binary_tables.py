"""Reads workbooks (Excel and OpenDocument) and Parquet files."""

from collections.abc import Collection, Iterator
import datetime
import itertools
import logging
import os
import pathlib
import re
from typing import Any
import zlib
lazy import zipfile

lazy import pyarrow
lazy from pyarrow import parquet
lazy import python_calamine

from refit_jax.runtime.errors import RefitError
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import records

MAX_WORKBOOK_BYTES = 1 << 28  # uncompressed; a sheet is loaded whole
MAX_SHEET_CELLS = 20_000_000  # including the empty ones between used cells
_SHEET_EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_PARQUET_BATCH_SIZE = 64
_ZIP_MAGIC, _OLE_MAGIC, _PARQUET_MAGIC = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".ods")

# A record's location in its file, its row number, and the record.
type LocatedRecord = tuple[str, int, headers.Record]


def detect_format(path: files.PathLike) -> str | None:
  """Returns "parquet", "workbook", or None for text and for streams."""
  if path == "-" or not os.path.isfile(path) or not os.access(path, os.R_OK):
    return None
  with open(path, "rb") as file:
    magic = file.read(4)
  suffix = pathlib.Path(path).suffix.lower()
  if magic == _PARQUET_MAGIC or suffix == ".parquet":
    return "parquet"
  has_magic = magic in (_ZIP_MAGIC, _OLE_MAGIC) and suffix != ".zip"
  return "workbook" if has_magic or suffix in _WORKBOOK_SUFFIXES else None


def _make_corrupt_error(
  path: Any, format_name: str, error: Exception
) -> RefitError:
  reason = " ".join(str(error).split())[:200].rstrip(".")
  return RefitError(
    f"Cannot read {path} as {format_name} ({reason}). It may be truncated or"
    " corrupt: export it again, or as CSV."
  )


def _format_cell(value: Any) -> str:
  """Returns the text that a CSV export of the cell would have."""
  if isinstance(value, float):
    return f"{value:.15g}" if abs(value) < 1e15 else f"{value:.0f}"
  if isinstance(value, datetime.date | datetime.time):
    return value.isoformat()
  if isinstance(value, python_calamine.CellError):
    return value.value
  return str(value).replace("\r\n", "\n")


def _iterate_sheet_rows(sheet: Any) -> Iterator[tuple[int, headers.Cells]]:
  """Yields numbered rows. A vertically merged cell applies to all its rows."""
  try:
    merged_ranges = sheet.merged_cell_ranges
  except (
    python_calamine.MergedCellsNotSupported,
    python_calamine.MergedCellsNotLoaded,
  ):
    merged_ranges = []
  last_rows: dict[int, dict[int, int]] = {}
  for (top, left), (bottom, _) in merged_ranges:
    last_rows.setdefault(top, {})[left] = bottom
  merged_cells: dict[int, tuple[int, str]] = {}
  for index, values in enumerate(sheet.iter_rows(preserve_errors=True)):
    # `iter_rows` omits leading empty columns, and keeps leading empty rows.
    cells = [""] * sheet.start[1] + list(map(_format_cell, values))
    for column, bottom in last_rows.get(index, {}).items():
      if column < len(cells):
        merged_cells[column] = bottom, cells[column]
    for column, (bottom, cell) in merged_cells.items():
      if index <= bottom:
        cells[column] = cell
    yield index + 1, cells


def _read_sheet(
  source: str, sheet: Any, columns: Collection[str]
) -> Iterator[tuple[int, headers.Record]] | None:
  """Returns the sheet's records, or None if it has no header with `columns`."""
  rows = _iterate_sheet_rows(sheet)
  rows = itertools.dropwhile(lambda row: not any(row[1]), rows)
  head = list(itertools.islice(rows, headers.MAX_TITLE_ROWS))
  scores = [headers.score_header(cells, columns) for _, cells in head]
  if not any(scores):
    return None
  index = scores.index(max(scores))
  header = head[index][1]
  headers.check_title_rows(source, (cells for _, cells in head[:index]), header)
  # A cell holds no separator, so one under no name is a note, not an overflow.
  width = len(headers.parse_field_names(header))
  body = itertools.chain(head[index + 1 :], rows)
  return headers.make_records(
    source,
    header[:width],
    ((row_number, cells[:width]) for row_number, cells in body),
  )


def _count_declared_cells(archive: zipfile.ZipFile, name: str) -> int:
  with archive.open(name) as member:
    if not (extent := _SHEET_EXTENT.search(member.read(1 << 12))):
      return 0
  digits = enumerate(reversed(extent[1]))
  width = sum((letter - ord("A") + 1) * 26**power for power, letter in digits)
  return width * int(extent[2])


def _check_workbook_size(path: files.PathLike) -> None:
  """Calamine allocates a dense array, and aborts the process if that fails."""
  byte_count, cell_count = os.path.getsize(path), 0
  if zipfile.is_zipfile(path):
    with zipfile.ZipFile(path) as archive:
      byte_count = sum(member.file_size for member in archive.infolist())
      names = (name for name in archive.namelist() if "worksheets/" in name)
      counts = (_count_declared_cells(archive, name) for name in names)
      cell_count = max(counts, default=0)
  for count, limit, unit in (
    (byte_count, MAX_WORKBOOK_BYTES, "bytes uncompressed"),
    (cell_count, MAX_SHEET_CELLS, "cells in one sheet's used range"),
  ):
    if count > limit:
      raise RefitError(
        f"{path} has {count:,} {unit}, and a workbook's limit is {limit:,}."
        " Save it as CSV, which has no limit."
      )


def _load_sheet(workbook: Any, name: str) -> Any:
  try:
    return workbook.get_sheet_by_name(name, load_merged_cells=True)
  except python_calamine.MergedCellsNotSupported:  # OpenDocument
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _load_sheets(path: files.PathLike) -> Iterator[tuple[Any, bool]]:
  """Yields each nonempty worksheet, and whether it is visible."""
  try:
    _check_workbook_size(path)
    with (
      open(path, "rb") as file,
      python_calamine.load_workbook(file) as workbook,
    ):
      for metadata in workbook.sheets_metadata:
        if metadata.typ == python_calamine.SheetTypeEnum.WorkSheet:
          sheet = _load_sheet(workbook, metadata.name)
          if sheet.start is not None:
            yield (
              sheet,
              metadata.visible == python_calamine.SheetVisibleEnum.Visible,
            )
  except (
    python_calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
  ) as error:
    raise _make_corrupt_error(path, "a workbook", error) from error


def read_workbook(
  path: files.PathLike, columns: Collection[str]
) -> Iterator[LocatedRecord]:
  """Yields the records of every visible sheet whose header has `columns`.

  Row numbers continue from the previous sheet's last record, so each is unique.
  """
  skipped_names, has_table, last_row_number = [], False, 0
  for sheet, is_visible in _load_sheets(path):
    source = f"{path}, sheet {sheet.name!r}"
    table = _read_sheet(source, sheet, columns) if is_visible else None
    if table is None:
      skipped_names.append(repr(sheet.name))
      continue
    has_table, row_offset = True, last_row_number
    for row_number, record in table:
      last_row_number = row_offset + row_number
      yield f"{source}, row {row_number}", last_row_number, record
  required = " and ".join(columns)
  if not has_table:
    raise headers.MissingFieldError(
      f"{path} needs a header row that has {required}."
    )
  if skipped_names:
    logging.getLogger(__name__).warning(
      "%s: skipped the sheets that are hidden or have no header with %s: %s.",
      *(path, required, ", ".join(skipped_names)),
    )


def read_parquet(
  path: files.PathLike, columns: Collection[str]
) -> Iterator[LocatedRecord]:
  try:
    open_parquet = parquet.ParquetFile
  except ImportError as error:
    raise RefitError(
      f"Reading {path} needs pyarrow: pip install pyarrow."
    ) from error
  try:
    with open_parquet(path, buffer_size=1 << 20, pre_buffer=False) as file:
      names = file.schema_arrow.names
      if not headers.score_header(names, columns):
        raise headers.MissingFieldError(
          f"{path} needs a header row that has {' and '.join(columns)}; its"
          f" columns are {', '.join(names)}."
        )
      batches = file.iter_batches(_PARQUET_BATCH_SIZE, use_threads=False)
      rows = (row for batch in batches for row in batch.to_pylist())
      for row_number, row in enumerate(rows, 1):
        yield (
          f"{path}, row {row_number}",
          row_number,
          records.normalize_record(row),
        )
  except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
    raise _make_corrupt_error(path, "Parquet", error) from error
