"""The occurrences in an index that are nearest in meaning to your examples.

refit search --index=index "the river [banks] were very muddy"
refit search --index=index --lemmas=other --per_lemma=3 "a river [bank]"
refit search --index=index --sense=bank.n.01

Several examples make one query. A hit shows its cosine with the query, its
context, and FILE:LINE:START-END.
"""

import sys
from typing import Any

from refit_jax.cli import concordance
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.tasks import results


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_index_flag(flags)
  cli_flags.add_flag(flags, "top", int, 10, "The number of hits.")
  description = "any; same, for the query's own lemma alone; or other."
  cli_flags.add_flag(flags, "lemmas", str, "any", description)
  cli_flags.add_flag(
    flags, "per_lemma", int, 0, "The maximum hits per lemma; 0 for no limit."
  )
  description = (
    "In place of examples: a WordNet key or synset, or an inventory's id."
  )
  cli_flags.add_flag(flags, "sense", str, None, description)
  cli_flags.add_inventory_flags(flags)
  formats.add_format_flags(flags)
  cli_flags.add_query_flags(
    flags, f"the examples, as {queries.OCCURRENCE_ROWS}"
  )
  description = "The index's model; any other is rejected. Default: its copy."
  cli_flags.add_flag(flags, "model", str, None, description)
  cli_flags.add_lexicon_flag(flags)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  formats.resolve_format(flags)
  cli_flags.require_flags(flags, [], "index")
  examples: Any = None
  if texts or flags.input or flags.sense is None:
    source = queries.parse_occurrence_source(flags, texts)
    examples = texts or source
  index = cli_flags.open_index(flags)
  hits = index.search(
    examples,
    flags.top,
    sense=flags.sense,
    inventory=cli_flags.load_named_inventory(flags, index.model),
    lemmas=flags.lemmas,
    per_lemma=flags.per_lemma,
  )
  if not hits:
    print(
      "refit: no occurrence in the index matches those flags.", file=sys.stderr
    )
  if flags.format == "parquet":
    formats.write_parquet(flags, hits, results.Hit.__annotations__)
  elif flags.json:
    output.print_json_lines(hits)
  elif hits:
    concordance.print_lines(hits, "score")
