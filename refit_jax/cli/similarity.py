"""How alike two words are, each in its own context, from -1 to 1.

refit similarity "a river [bank]" "the lake [shore]"
refit similarity "a river [bank]" shore.n.01
"""

from refit_jax.api import cross_language
from refit_jax.api import queries as api_queries
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import queries


def define_flags(flags: cli_flags.Flags) -> None:
  description = (
    "The cosine of the refitted vectors (refitted); of two senses, in"
    " expectation (avgsimc, or avgsimc_paper with the paper's scaling); of the"
    " likeliest two (maxsimc); or the mean or highest of all, whatever the"
    " context (avgsim, maxsim)."
  )
  cli_flags.add_flag(flags, "measure", str, "refitted", description)
  cli_flags.add_inventory_flags(flags)
  formats.add_format_flags(flags)
  cli_flags.add_query_flags(
    flags, f"{queries.PAIR_ROWS} A sense's key may replace a text."
  )
  cli_flags.add_model_flags(flags)
  cli_flags.add_second_lexicon_flag(flags)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  formats.resolve_format(flags)
  source = queries.parse_pair_source(flags, texts)
  inventory = cli_flags.load_inventory(flags, cli_flags.load_model(flags))
  second_model = cli_flags.load_second_model(flags)
  query = cross_language.add_second_inventory(
    api_queries.create_similarity_query(inventory, flags.measure),
    inventory,
    second_model.default_inventory if second_model else None,
  )
  queries.print_results(
    flags,
    query,
    source,
    query.fields,
    lambda row: [[row[n] for n in query.fields]],
  )
