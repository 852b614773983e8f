"""Makes a model directory from another tool's file.

refit import --format=adagram --input=wiki.model --output=model
refit import --format=lmms --input=lmms_2048.npz --output=model
refit import --format=lmms --input=lmms-sp.txt --output=model \\
  --encoder=NAME --config.layer_weights=weights.txt
"""

import sys

from refit_jax.api import imports
from refit_jax.cli import flags as cli_flags
from refit_jax.contextual import config
from refit_jax.contextual.model import ContextualModel
from refit_jax.formats import lmms

_LAYER_SOURCES = {
  "user": "as given",
  "file": "as the file records",
  "default": "assumed, as the file does not say. If its vectors came from other"
  " layers, as LMMS-SP's did, give --config.layers or --config.layer_weights",
}


def define_flags(flags: cli_flags.Flags) -> None:
  description = "adagram (AdaGram.jl's model), or lmms (a .txt or .npz)."
  cli_flags.add_flag(flags, "format", str, None, description)
  cli_flags.add_flag(flags, "input", str, None, "The file to read.")
  cli_flags.add_output_flags(flags, "The model directory to create.")
  description = (
    "lmms: the encoder that computed the vectors, by name or directory."
  )
  cli_flags.add_flag(flags, "encoder", str, config.LMMS_ENCODER, description)
  description = (
    "lmms: the layers that were summed; -1 is the top, 0 the embeddings."
    " Default: those that the file records, or else -1,-2,-3,-4."
  )
  cli_flags.add_flag(flags, "config.layers", tuple, None, description)
  description = (
    "lmms: a weight for each of --config.layers, or else for every layer from 0"
    " up (LMMS-SP). Numbers with commas between, or a text file of them."
  )
  cli_flags.add_flag(flags, "config.layer_weights", str, None, description)
  description = "lmms: the static block's width, if it has one that is not 300."
  cli_flags.add_flag(flags, "static_dim", int, None, description)
  cli_flags.add_encoding_flag(flags)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "format", "input", "output")
  layer_config = cli_flags.parse_config(flags)
  model = imports.import_model(
    flags.input,
    flags.output,
    format=flags.format,
    encoder=flags.encoder,
    static_dim=flags.static_dim,
    encoding=flags.encoding,
    overwrite=flags.overwrite,
    **layer_config,
  ).sense_model
  print(
    f"Wrote {flags.output}: {model.senses.count:,} senses.", file=sys.stderr
  )
  if not isinstance(model, ContextualModel):
    return
  print(
    f"Queries use {lmms.describe_layers(model.encoder)} of"
    f" {model.encoder['name']}: {_LAYER_SOURCES[model.training['layer_source']]}.",
    file=sys.stderr,
  )
  if other_keys := model.table.other_keys:
    print(
      f"{len(other_keys):,} keys, such as {other_keys[0]!r}, are not WordNet's."
      " They can be neighbors, but the file has no lemmas to disambiguate with.",
      file=sys.stderr,
    )
