"""The model's own senses of a word, before and after seeing its context.

refit senses "the river [bank] was muddy"
refit senses bank --index=index
refit senses bank --index=index --inventory=senses.tsv

A skip-gram model numbers its induced senses, as in bank#5, and its prior is their
proportion of the word's occurrences. A contextual model's prior is a learned
weight, which favors the senses that have only a definition to match.

With an index, it shows each sense's proportion in that corpus, its neighbors, and
its best lines with their probability. With an inventory, it adds the occurrences
farthest from every entry, where a missing sense would show.
"""

from refit_jax.api import queries as api_queries
from refit_jax.cli import concordance
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.runtime.errors import RefitError


def define_flags(flags: cli_flags.Flags) -> None:
  description = (
    "Nearest words to show for each sense. Default: 6, or 0 with --json. With"
    " --index, lines to show. Default: 3."
  )
  cli_flags.add_flag(flags, "top", int, None, description)
  cli_flags.add_index_flag(flags)
  description = (
    "With --index: the maximum number of occurrences to sample. Default:"
    " 100,000; contextual, 1,000."
  )
  cli_flags.add_flag(flags, "sample", int, None, description)
  cli_flags.add_inventory_flags(flags)
  formats.add_format_flags(flags)
  cli_flags.add_query_flags(flags, queries.OCCURRENCE_ROWS)
  cli_flags.add_model_flags(flags)


def _print_profiles(flags: cli_flags.Flags, words: list[str]) -> None:
  if not words or flags.input:
    raise RefitError(
      "With --index, name a word: refit senses bank --index=DIR."
    )
  index = cli_flags.open_index(flags)
  inventory = cli_flags.load_named_inventory(flags, index.model)
  top = 3 if flags.top is None else flags.top
  profiles = (index.senses(w, inventory, top, flags.sample) for w in words)
  if flags.format == "parquet":
    formats.write_parquet(flags, profiles, ())
  elif flags.json:
    output.print_json_lines(profiles)
  else:
    for profile in profiles:
      concordance.print_profile(profile)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  formats.resolve_format(flags)
  if flags.index:
    return _print_profiles(flags, texts)
  if flags.inventory or flags.with_wordnet:
    raise RefitError(
      "--inventory and --with_wordnet need --index. For one occurrence, see"
      " `refit disambiguate`."
    )
  if flags.sample is not None:
    raise RefitError(f"--sample={flags.sample} needs --index.")
  if len(texts) == 1 and texts[0].isalpha():
    raise RefitError(
      f'Mark the word, as in "the [{texts[0]}]"; or name an --index, to see its'
      " senses in a corpus."
    )
  source = queries.parse_occurrence_source(flags, texts)
  top = 6 * (not flags.json) if flags.top is None else flags.top
  queries.print_results(
    flags,
    api_queries.create_senses_query(
      cli_flags.load_model(flags).sense_model, top
    ),
    source,
    ("sense", "prior", "probability", "neighbors"),
    lambda row: [
      (s["id"], s["prior"], s["probability"], s.get("neighbors"))
      for s in row["senses"]
    ],
  )
