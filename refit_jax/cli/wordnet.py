"""Refits all of WordNet, and saves a copy of the model that carries the result.

refit wordnet --model=model --output=model --overwrite

That model disambiguates with no gloss text at hand. Without the table, senses
are refitted from their glosses as queries need them. With --lexicon, the copy has
that wordnet too, and so does the copy of a contextual model.
"""

import sys

import numpy as np

from refit_jax.cli import flags as cli_flags
from refit_jax.formats import registry


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_output_flags(flags, "The model directory to create.")
  cli_flags.add_model_flags(flags)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "output")
  registry.check_output(flags.output, flags.overwrite)
  model = cli_flags.load_model(flags)
  vector_count = model.sense_model.senses.count
  if not flags.lexicon or model.sense_model.inventory is None:
    model = model.with_wordnet_table(show_progress=True)
    assert model.saved.wordnet_table
    vector_count = int(np.count_nonzero(model.saved.wordnet_table.lengths))
  model.save(flags.output, flags.overwrite)
  count = f"{vector_count:,} of {len(model.wordnet):,}"
  print(f"Wrote {flags.output}: {count} senses have vectors.", file=sys.stderr)
