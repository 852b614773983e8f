"""Trains a skip-gram sense model on raw text in any script.

refit train --corpus=text/ --output=model

A setting with no default depends on the method and the corpus size. If a run is
interrupted, the same command resumes it.
"""

import sys
import warnings

from refit_jax.api import building
from refit_jax.cli import cluster_flags
from refit_jax.cli import flags as cli_flags
from refit_jax.runtime import distributed
from refit_jax.skipgram.config import TrainConfig
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.training import skipgram


def define_flags(flags: cli_flags.Flags) -> None:
  description = (
    "A file, directory or glob pattern: text, JSON Lines, a table, HTML,"
    " Word, PDF or CoNLL-U, plain or compressed."
  )
  cli_flags.add_corpus_flags(flags, description, with_paragraphs=False)
  cli_flags.add_output_flags(flags, "The model directory to create.")
  cli_flags.add_flag(flags, "method", str, "adagram", "adagram or greedy.")
  cli_flags.add_encoding_flag(flags)
  cli_flags.add_flag(
    flags, "checkpoint_seconds", float, 120, "Interval between checkpoints."
  )
  cluster_flags.add_cluster_flags(flags)
  cli_flags.add_config_flags(flags, TrainConfig)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "corpus", "output")
  with warnings.catch_warnings(
    record=True, action="always", category=UserWarning
  ) as caught:
    model = building.train(
      flags.corpus,
      flags.output,
      flags.method,
      encoding=flags.encoding,
      text_field=flags.text_field,
      overwrite=flags.overwrite,
      checkpoint_seconds=flags.checkpoint_seconds,
      coordinator=flags.coordinator,
      processes=flags.processes,
      process=flags.process,
      **cli_flags.parse_config(flags),
    ).sense_model
  assert isinstance(model, SkipGramModel)
  if not distributed.is_primary_process():
    return
  weights, token_count = model.weights, model.training["tokens"]
  parts = (
    f"{len(weights.words):,} words and {model.senses.count:,} senses",
    f"from {token_count:,} tokens",
    skipgram.describe_heldout(model),
  )
  print(
    f"Wrote {flags.output}: {', '.join(filter(None, parts))}.", file=sys.stderr
  )
  for warning in caught:
    print(warning.message, file=sys.stderr)
