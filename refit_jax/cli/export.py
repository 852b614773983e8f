"""Writes a vector for each sense: the model's own, WordNet's, or your own.

refit export --format=word2vec --output=senses.bin
refit export --format=lmms --model=model --output=senses.npz

word2vec's is binary if the name ends in .bin, and else text; gensim loads both.
LMMS's is `labels` and `vectors` if it ends in .npz, and else text with no header.
For a skip-gram model, word2vec's gets its own senses unless you ask for others.
"""

import sys

from refit_jax.api import exports
from refit_jax.cli import flags as cli_flags


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_flag(flags, "format", str, "word2vec", "word2vec or lmms.")
  cli_flags.add_output_flags(flags, "The file to write.")
  cli_flags.add_inventory_flags(flags)
  cli_flags.add_encoding_flag(flags)
  cli_flags.add_model_flags(flags)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "output")
  path = cli_flags.get_output_path(flags)
  exports.check_output(path, flags.format, flags.overwrite)
  model = cli_flags.load_model(flags)
  inventory = cli_flags.load_named_inventory(flags, model)
  counts = model.export(path, flags.format, inventory, flags.overwrite)
  print(
    f"Wrote {path}: {counts.vector_count:,} of {counts.sense_count:,} senses"
    " have vectors.",
    file=sys.stderr,
  )
