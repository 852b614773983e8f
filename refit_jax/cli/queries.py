"""Runs a query on the command line's texts or on --input, and prints it."""

from collections.abc import Callable, Iterable, Iterator
import itertools
import os
import sys

from refit_jax.api import queries
from refit_jax.api import query_files
from refit_jax.api.query_files import QueryFile
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import output
from refit_jax.cli.flags import Flags
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import operands
from refit_jax.text import rows
lazy from refit_jax.tasks import annotation

_TABLE_FORMATS = "a table (JSON, JSON Lines, TSV, CSV, a workbook or Parquet)"
OCCURRENCE_ROWS = (
  f"a marked text on each line, all-words XML, or {_TABLE_FORMATS} with text,"
  " whose target is in brackets, at start and end, or named by lemma. Optional:"
  " pos and id."
)
OPERAND_ROWS = (
  f"{OCCURRENCE_ROWS} A line may be a sense's key, and a row may have sense or"
  " vector in place of text."
)
CORPUS_HELP = (
  "A corpus of any format and size, whose brackets are not marks: a file,"
  " directory or glob."
)
PAIR_ROWS = (
  "two marked texts on each line with a tab between; a WiC, XL-WiC or MCL-WiC"
  f" file; or {_TABLE_FORMATS} with sentence1 and sentence2, whose targets are"
  " in brackets, at start1, end1, start2 and end2, or named by lemma."
)

# A file, or the rows that the command line itself gives.
type Source = QueryFile | Iterable[rows.Row]
type CellFormatter = Callable[[batches.Row], Iterable[output.Cells]]


def _parse_input_flag(
  flags: Flags, texts: list[str], example: str
) -> QueryFile | None:
  if bool(texts) == (flags.input is not None):
    raise RefitError(f"Give either --input=FILE, or text such as {example}.")
  for text in texts:
    if "[" not in text and os.path.exists(text):
      flag = "corpus" if os.path.isdir(text) and "corpus" in flags else "input"
      raise RefitError(
        f"{text} is a path: read it with --{flag}={text}. If it is a word,"
        " put it in brackets."
      )
  if texts:
    return None
  options = {
    n: flags[n].value for n in ("text_field", "paragraphs") if n in flags
  }
  return QueryFile(flags.input, flags.encoding, **options)


def parse_occurrence_source(
  flags: Flags, texts: list[str], inventory: Inventory | None = None
) -> Source:
  """With `inventory`, each of `texts` may be the key of a sense."""

  def is_complete(text: str) -> bool:
    if " " in text or "[" in text:
      return True
    return inventory is not None and bool(operands.find_sense(inventory, text))

  if file := _parse_input_flag(flags, texts, '"the river [bank] was muddy"'):
    return file
  if len(texts) > 1 and not all(map(is_complete, texts)):
    raise RefitError("Put the whole text in quotes, as one argument.")
  return [rows.Row(f"text {n}", text, n) for n, text in enumerate(texts, 1)]


def check_corpus_flag(flags: Flags, texts: list[str]) -> None:
  if texts or flags.input:
    raise RefitError("Give --corpus, --input or a text, and only one of them.")


def parse_corpus_source(
  flags: Flags, texts: list[str], inventory: Inventory
) -> Source:
  """Returns a row for each target of --corpus."""
  check_corpus_flag(flags, texts)
  options = cli_flags.get_reader_options(flags)
  return query_files.create_located_rows(
    annotation.find_in_corpus(inventory.generator, flags.corpus, options)
  )


def parse_pair_source(flags: Flags, texts: list[str]) -> Source:
  example = '"a river [bank]" "the lake [shore]"'
  if file := _parse_input_flag(flags, texts, example):
    return file
  if len(texts) != 2:
    raise RefitError(f"Give two texts, each in quotes, not {len(texts)}.")
  return [rows.Row("", {"sentence1": texts[0], "sentence2": texts[1]})]


def iterate_blocks(
  query: queries.Query, source: Source, counts: queries.RowCounts
) -> Iterator[list[batches.Row]]:
  """Flushes standard output after each block, for the reader of a pipe."""
  is_batch = isinstance(source, list) and len(source) > 1
  if isinstance(source, QueryFile):
    source, is_batch = query.read(source), True
  for block in queries.iterate_result_blocks(query, source, counts, is_batch):
    yield block
    sys.stdout.flush()


def report_counts(counts: queries.RowCounts) -> None:
  """Raises for malformed rows. Unknown words occur in any corpus."""
  if counts.skipped_blank:
    message = f"refit: blank rows skipped: {counts.skipped_blank:,}."
    print(message, file=sys.stderr)
  for count, description in (
    (counts.unknown, "have an unknown word"),
    (counts.empty, "are empty"),
    (counts.without_targets, "have no word that the inventory lists"),
  ):
    if count:
      message = f"refit: {count:,} of {counts.total:,} rows {description}."
      print(message, file=sys.stderr)
  if counts.malformed:
    raise RefitError(
      f"{counts.malformed:,} of {counts.total:,} rows can't be read. First,"
      f" {counts.first_error}"
    )


def print_results(
  flags: Flags,
  query: queries.Query,
  source: Source,
  header: tuple[str, ...],
  format_cells: CellFormatter,
) -> None:
  """Outputs --format. In a table, `format_cells` gives the lines of a row."""

  def format_row(row: batches.Row) -> Iterable[output.Cells]:
    if row.get("error") is None:
      return format_cells(row)
    return [[row.get("word"), *[None] * (len(header) - 2), row["error"]]]

  counts = queries.RowCounts()
  blocks = iterate_blocks(query, source, counts)
  if flags.format == "parquet":
    fields = batches.make_null_row(query.fields)
    formats.write_parquet(flags, itertools.chain.from_iterable(blocks), fields)
  elif flags.json:
    for block in blocks:
      output.print_json_lines(block)
  else:
    for index, block in enumerate(blocks):
      cells = [line for row in block for line in format_row(row)]
      output.print_table(None if index else header, cells)
  report_counts(counts)
