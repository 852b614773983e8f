"""Whether two occurrences have the same sense.

refit same "the river [bank] was muddy" "the [bank] raised its interest rates"

`by` says what decided. A model that has a classifier (see `refit calibrate`)
answers with it, and gives its probability of a match. Otherwise, and with
--inventory, two occurrences match if their best senses do. The probability is
then that of two sampled senses being equal, so it may be low for a match.

Every plain pair is answered. A pair with a label is part of a test, so it gets
an error in place of an answer if the senses were built from either sentence.
"""

from refit_jax.api import cross_language
from refit_jax.api import queries as api_queries
from refit_jax.api import query_files
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.tasks import batches

_COLUMNS = ("word1", "word2", "same", "probability")


def _format_cells(row: batches.Row) -> list[output.Cells]:
  basis = row["method"]
  if basis == "rule":
    basis = f"{row['sense1']} and {row['sense2']}"
    basis += " (backed off to the first sense)" * row["backed_off"]
  basis += " (a training example)" * row["has_training_example"]
  return [[*(row[name] for name in _COLUMNS), basis]]


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_flag(
    flags, "rule", bool, False, "Compare senses, with no classifier."
  )
  cli_flags.add_inventory_flags(flags)
  formats.add_format_flags(flags)
  cli_flags.add_query_flags(flags, queries.PAIR_ROWS)
  cli_flags.add_model_flags(flags)
  cli_flags.add_second_lexicon_flag(flags)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  formats.resolve_format(flags)
  source = queries.parse_pair_source(flags, texts)
  model = cli_flags.load_model(flags)
  inventory = (
    cli_flags.load_inventory(flags, model) if flags.inventory else None
  )
  method = model.resolve_pair_method(inventory, flags.rule)
  second_model = cli_flags.load_second_model(flags)
  query = cross_language.add_second_inventory(
    api_queries.create_same_query(
      *method, query_files.resolve_query_file(source)
    ),
    method[0],
    second_model.pair_inventory if second_model else None,
  )
  queries.print_results(flags, query, source, (*_COLUMNS, "by"), _format_cells)
