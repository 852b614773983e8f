"""The refitted vector of each occurrence, or the vector of each sense.

refit embed --input=occurrences.jsonl --output=vectors.npy
refit embed --corpus=texts/ --output=vectors.npy --json > rows.jsonl
refit embed --corpus=texts/ --output=rows.parquet
refit embed bank.n.01 --json

A .npy file has a row for each input row, or for each row of `refit disambiguate
--corpus`; one that has no vector is NaN. With --json, the rows are printed too.
"""

from collections.abc import Iterator
import sys

import numpy as np

from refit_jax.api import queries as api_queries
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.formats import npy_rows
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks import batches


def define_flags(flags: cli_flags.Flags) -> None:
  formats.add_format_flags(
    flags,
    output_description="A .npy or .parquet file to write, in place of printing.",
  )
  cli_flags.add_corpus_flags(flags, queries.CORPUS_HELP)
  cli_flags.add_inventory_flags(flags)
  cli_flags.add_query_flags(flags, queries.OPERAND_ROWS)
  cli_flags.add_model_flags(flags)


def _format_cells(row: batches.Row) -> list[output.Cells]:
  vector = row["vector"]
  return [(row["word"], None if vector is None else vector.tolist())]


def _write_npy(
  flags: cli_flags.Flags,
  query: api_queries.Query,
  source: queries.Source,
  dim: int,
) -> None:
  if not flags.output.endswith(".npy"):
    raise RefitError(
      f"--output={flags.output} would be a NumPy file, so end it in .npy; or"
      " use --json or --format=parquet."
    )
  path, counts = formats.get_output_path(flags), api_queries.RowCounts()
  query = query._replace(keep_empty_rows=True)

  def iterate_arrays() -> Iterator[np.ndarray]:
    for block in queries.iterate_blocks(query, source, counts):
      vectors = [row.pop("vector") for row in block]
      if flags.json:
        output.print_json_lines(block)
      yield api_queries.stack_values(vectors, (dim,))

  row_count = npy_rows.write_rows(path, iterate_arrays(), dim)
  print(f"Wrote {flags.output}: {row_count:,} rows.", file=sys.stderr)
  queries.report_counts(counts)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  formats.resolve_format(flags, has_other_output=True)
  model = cli_flags.load_model(flags)
  inventory = cli_flags.load_inventory(flags, model)
  if flags.corpus:
    source = queries.parse_corpus_source(flags, texts, inventory)
    query = api_queries.create_disambiguate_query(
      inventory, top=1, uninformed=False, markup=False, with_vectors=True
    )
  else:
    source = queries.parse_occurrence_source(flags, texts, inventory)
    query = api_queries.create_embed_query(inventory)
  if flags.output is None or flags.format == "parquet":
    header = ("word", "vector")
    queries.print_results(flags, query, source, header, _format_cells)
  else:
    _write_npy(flags, query, source, model.dim)
