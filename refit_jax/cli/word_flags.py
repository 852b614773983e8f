"""The flags and the output that `induce`, `detect_change` and `plot` share."""

from collections.abc import Iterable, Mapping, Sequence
import dataclasses
import sys
from typing import Any

from refit_jax.api import exports
from refit_jax.api import induction_files
from refit_jax.api import queries as api_queries
from refit_jax.api import word_samples
from refit_jax.api.query_files import QueryFile
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.cli.flags import Flags
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError

_MAX_MESSAGE_COUNT = 10


def add_sampling_flags(flags: Flags, *excluded: str) -> None:
  for field in dataclasses.fields(word_samples.Settings):
    if field.metadata and field.name not in excluded:
      value_type, description = (
        configs.get_value_type(field),
        field.metadata["help"],
      )
      cli_flags.add_flag(
        flags, field.name, value_type, field.default, description
      )


def add_corpus_list_flags(flags: Flags) -> None:
  """Adds the flags of a command whose arguments are corpora to compare."""
  description = "The words to compare. Default: the commonest shared ones."
  cli_flags.add_flag(flags, "include_lemmas", tuple, None, description)
  description = "A name for each corpus. Default: their paths."
  cli_flags.add_flag(flags, "corpus_ids", tuple, None, description)
  description = "The highest chance that any unchanged word is significant."
  cli_flags.add_flag(flags, "significance_level", float, 0.05, description)
  cli_flags.add_corpus_flags(flags, "Unused.")
  del flags.corpus


def add_report_flag(flags: Flags) -> None:
  description = "An .html file to write: a self-contained, interactive page."
  cli_flags.add_flag(flags, "report", str, None, description)


def get_keywords(flags: Flags) -> dict[str, Any]:
  names = (field.name for field in dataclasses.fields(word_samples.Settings))
  return {n: flags[n].value for n in names if n in flags} | {
    "show_progress": True
  }


def check_outputs(flags: Flags, corpora: Iterable[str | None]) -> None:
  """Rejects --output and --report before any slow work."""
  sources = [("corpus", path) for path in corpora]
  sources += [(n, flags[n].value) for n in ("input", "inventory") if n in flags]
  for flag, check_path in (
    ("output", induction_files.check_inventory_path),
    ("report", induction_files.check_report_path),
  ):
    if (path := flags[flag].value) is not None:
      for name, source in sources:
        if source:
          exports.check_distinct_paths(path, source, name, flag)
      check_path(path, flags.overwrite)


def report_rare_words(rows: Sequence[Mapping[str, Any]]) -> None:
  """Raises if no word could be judged."""
  errors = [output.format_value(row["error"]) for row in rows if row["error"]]
  messages = errors[:_MAX_MESSAGE_COUNT]
  if remaining_count := len(errors) - len(messages):
    messages.append(f"{remaining_count:,} more words are too rare to judge.")
  if errors and len(errors) == len(rows):
    raise RefitError(" ".join(messages))
  for message in messages:
    print(f"refit: {message}", file=sys.stderr)


def write_outputs(flags: Flags, rows: Sequence[Mapping[str, Any]]) -> None:
  for path, write_file in (
    (flags.report, induction_files.write_report),
    (flags.output, induction_files.write_inventory),
  ):
    if path:
      write_file(rows, path, flags.overwrite)
      print(f"Wrote {path}.", file=sys.stderr)


def read_input(
  flags: Flags, counts: api_queries.RowCounts, needs_corpus_id: bool
) -> word_samples.InputRows:
  query = word_samples.create_input_query(needs_corpus_id)
  file = QueryFile(flags.input, flags.encoding, flags.text_field)
  blocks = queries.iterate_blocks(query, file, counts)
  return word_samples.InputRows(row for block in blocks for row in block)
