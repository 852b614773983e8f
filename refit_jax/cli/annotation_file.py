"""`refit disambiguate --corpus --output`: a file, from a run that resumes."""

from collections.abc import Callable
import contextlib
import pathlib
import sys

from refit_jax.api import queries as api_queries
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import queries
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.storage import atomic
from refit_jax.text import rows
lazy from refit_jax.api import annotation_checkpoints

_FORMATS_BY_SUFFIX = {".jsonl": "json", ".tsv": "tsv", ".key": "key"}

type Printer = Callable[[api_queries.Query, queries.Source], None]


def resolve_format(flags: cli_flags.Flags, choices: tuple[str, ...]) -> bool:
  """As `formats.resolve_format`. Returns whether a corpus goes to a file."""
  has_file = bool(flags.corpus) and flags.output is not None
  if has_file and not (flags["format"].present or flags.json):
    suffix = pathlib.Path(flags.output).suffix
    flags["format"].value = _FORMATS_BY_SUFFIX.get(suffix, flags.format)
  formats.resolve_format(flags, choices, has_other_output=has_file)
  if flags.coordinator and not has_file:
    raise RefitError("--coordinator needs --corpus=PATH and --output=FILE.")
  if has_file and not flags.json and flags.format in ("table", "conllu"):
    raise RefitError(
      "--output takes --format=json, tsv, key or parquet, or a name that ends in"
      f" .jsonl, .tsv, .key or .parquet. Save {flags.format} with > FILE."
    )
  return has_file


def write_file(
  flags: cli_flags.Flags, inventory: Inventory, top: int, print_rows: Printer
) -> None:
  job = annotation_checkpoints.Job(
    inventory,
    flags.corpus,
    cli_flags.get_reader_options(flags),
    formats.get_output_path(flags),
    top,
    flags.uninformed,
    flags.min_match_probability,
  )
  with job.compute_rows(flags.overwrite) as results:
    if results is None:
      return
    # A query that adds nothing to each row's own fields.
    query = job.query._replace(task=list, parse=dict)
    source = (rows.Row("", {}, 0, row) for row in results)
    if flags.format == "parquet":
      return print_rows(query, source)
    with (
      atomic.stage_output(job.output) as temporary_path,
      temporary_path.open("w", encoding="utf-8", newline="") as stream,
      contextlib.redirect_stdout(stream),
    ):
      print_rows(query, source)
    print(f"Wrote {flags.output}.", file=sys.stderr)
