"""The words nearest to an occurrence's refitted vector, or to a sense.

refit neighbors "the river [bank] was muddy"
refit neighbors bank.n.01

`sense` names the neighbor's nearest sense, which `refit senses` can show.
"""

from refit_jax.api import queries as api_queries
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.tasks import batches


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_flag(flags, "top", int, 10, "The number of neighbors.")
  cli_flags.add_inventory_flags(flags)
  formats.add_format_flags(flags)
  cli_flags.add_query_flags(flags, queries.OPERAND_ROWS)
  cli_flags.add_model_flags(flags)


def _format_cells(row: batches.Row) -> list[output.Cells]:
  return [
    ("" if rank else row["word"], n["word"], n["similarity"], n["id"])
    for rank, n in enumerate(row["neighbors"])
  ] or [(row["word"], None, None, "The model has no other word.")]


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  formats.resolve_format(flags)
  inventory = cli_flags.load_inventory(flags, cli_flags.load_model(flags))
  source = queries.parse_occurrence_source(flags, texts, inventory)
  query = api_queries.create_neighbors_query(inventory, flags.top)
  header = ("word", "neighbor", "similarity", "sense")
  queries.print_results(flags, query, source, header, _format_cells)
