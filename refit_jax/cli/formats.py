"""The flags that choose a query's output format, and the output of Parquet."""

from collections.abc import Iterable
import sys

from refit_jax.cli import flags as cli_flags
from refit_jax.cli.flags import Flags
from refit_jax.runtime.errors import RefitError
lazy from refit_jax.api import exports
lazy from refit_jax.api import result_tables

COMMON_FORMATS = ("table", "json", "parquet")


def add_format_flags(
  flags: Flags,
  description: str = "table, json or parquet.",
  output_description: str = "The file for --format=parquet.",
) -> None:
  cli_flags.add_flag(flags, "format", str, "table", description)
  cli_flags.add_output_flags(flags, output_description)


def get_output_path(flags: Flags) -> str:
  if "corpus" in flags and flags.corpus:
    exports.check_distinct_paths(flags.output, flags.corpus, "corpus")
  return cli_flags.get_output_path(flags)


def resolve_format(
  flags: Flags,
  choices: tuple[str, ...] = COMMON_FORMATS,
  has_other_output: bool = False,
) -> None:
  """Makes --format, --json and --output agree, before any slow work.

  With `has_other_output`, the caller handles an --output that is not Parquet.
  """
  if flags.format not in choices:
    raise RefitError(
      f"Unknown format {flags.format!r}: choose {', '.join(choices)}."
    )
  if not flags["format"].present and (flags.output or "").endswith(".parquet"):
    flags["format"].value = "parquet"
  if flags.json and flags.format not in ("table", "json"):
    raise RefitError(f"Give --json or --format={flags.format}, not both.")
  flags.json = flags.json or flags.format == "json"
  if flags.format == "parquet":
    result_tables.require_library()
    if flags.output is not None:
      get_output_path(flags)
    elif sys.stdout.isatty():
      raise RefitError("Parquet is binary: name a file with --output=FILE.")
  elif flags.output is not None and not has_other_output:
    raise RefitError(
      "--output is for --format=parquet. This command prints the other formats:"
      " save them with > FILE."
    )


def write_parquet(
  flags: Flags, rows: Iterable[result_tables.Row], fields: Iterable[str]
) -> None:
  """Writes to --output or stdout. With no rows, the columns are `fields`."""
  if flags.output is None:
    result_tables.stream_parquet(rows, sys.stdout.buffer, fields)
    return
  row_count = result_tables.write_parquet(
    rows, flags.output, flags.overwrite, default_fields=fields
  )
  print(f"Wrote {flags.output}: {row_count:,} rows.", file=sys.stderr)
