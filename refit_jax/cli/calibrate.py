"""Fits the classifier of `refit same`, and saves a copy of the model with it.

refit calibrate --model=model --input=wic/train/train.data.txt --output=new
"""

import sys

from refit_jax.cli import flags as cli_flags
from refit_jax.formats import registry


def define_flags(flags: cli_flags.Flags) -> None:
  description = (
    "Pairs as `refit same` reads them, with a `label` of true or false; on plain"
    " lines it follows another tab. Or WiC's X.data.txt, with X.gold.txt beside"
    " it. Give a few hundred pairs or more."
  )
  cli_flags.add_flag(flags, "input", str, None, description)
  cli_flags.add_encoding_flag(flags)
  cli_flags.add_output_flags(flags, "The model directory to create.")
  cli_flags.add_model_flags(flags, with_options=False)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "input", "output")
  registry.check_output(flags.output, flags.overwrite)
  model = cli_flags.load_model(flags).with_same_classifier(
    flags.input, flags.encoding
  )
  model.save(flags.output, flags.overwrite)
  print(f"Wrote {flags.output}.", file=sys.stderr)
