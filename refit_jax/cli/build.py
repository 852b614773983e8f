"""Builds a contextual sense model from a transformer, WordNet and SemCor.

refit download wordnet semcor ud_ewt
refit build --output=model                         (all of WordNet)
refit build --method=finetune --output=model       (trains the encoder too)
refit build --corpus=text.txt --output=model       (that text's words, sooner)
refit build --inventory=senses.tsv --output=model  (your senses, in seconds)
refit build --method=distill --teacher_model=model --unlabeled_corpus=text.txt \\
  --output=small
refit build --model=model --labeled_data=mine.tsv --output=adapted

--inventory needs no WordNet or SemCor, and works in any language of its encoder.
The same command resumes an interrupted build.
"""

import sys
from typing import Any
import warnings

from absl import flags as absl_flags

from refit_jax.api import building
from refit_jax.cli import cluster_flags
from refit_jax.cli import flags as cli_flags
from refit_jax.contextual import config
from refit_jax.runtime import distributed
from refit_jax.runtime import process
from refit_jax.sense_model.protocol import SenseModel
lazy from refit_jax.evaluation import statistics


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_output_flags(flags, "The model directory to create.")
  description = (
    "refit, on a frozen encoder; finetune, which trains the encoder too and"
    " takes refit's settings; distill, which trains a small encoder to imitate"
    " --teacher_model; or lmms, as in its paper."
  )
  cli_flags.add_flag(flags, "method", str, "refit", description)
  defaults = "; ".join(f"{name} for {m}" for m, name in config.METHODS.items())
  description = (
    "A BERT, RoBERTa, XLM-R, ModernBERT, DistilBERT or MPNet, by name or"
    f" directory. Default: {defaults}."
  )
  cli_flags.add_flag(flags, "encoder", str, None, description)
  cli_flags.add_flag(flags, "inventory", str, None, cli_flags.INVENTORY_HELP)
  cli_flags.add_inventory_encoding_flag(flags)
  description = (
    "Your own labeled occurrences, in a file that `refit evaluate` reads. The"
    " senses are adapted to them. Repeat it for several files."
  )
  absl_flags.DEFINE_multi_string(
    "labeled_data", [], description, flag_values=flags
  )
  flags["labeled_data"].help = description  # without absl's suffix
  description = (
    "How much SemCor's counts resist --labeled_data. Default: 0.1. 0 gains most"
    " in your domain, and loses most outside it."
  )
  cli_flags.add_flag(flags, "base_weight", float, None, description)
  description = "A built model to adapt to --labeled_data, in place of a build."
  cli_flags.add_flag(flags, "model", str, None, description)
  description = "distill: the built model to imitate."
  cli_flags.add_flag(flags, "teacher_model", str, None, description)
  description = "distill: text to learn from: a file, directory or glob."
  cli_flags.add_flag(flags, "unlabeled_corpus", str, None, description)
  description = (
    "Build only the senses of this text's words: a file, directory or glob."
  )
  cli_flags.add_corpus_flags(flags, description, with_paragraphs=False)
  cli_flags.add_encoding_flag(flags)
  description = "finetune, distill: seconds between checkpoints."
  cli_flags.add_flag(flags, "checkpoint_seconds", float, 120, description)
  cluster_flags.add_cluster_flags(flags)
  cli_flags.add_config_flags(flags, config.BuildConfig)


def _describe_adaptation(record: dict[str, Any]) -> str:
  note = f"; adapted to {record['uses']:,} labeled occurrences"
  if "gain" not in record:
    return f"{note}, of which none could be held out as unseen"
  before, after, gain = (
    statistics.Score(*record[name]) for name in ("before", "after", "gain")
  )
  return (
    f"{note}. Accuracy on {record['heldout_uses']:,} held-out ones: {before}"
    f" before and {after} after, a gain of {gain}"
  )


def _build_model(flags: cli_flags.Flags) -> SenseModel:
  return building.build(
    flags.output,
    flags.method,
    flags.encoder,
    corpus=flags.corpus,
    inventory=flags.inventory,
    labeled_data=flags.labeled_data,
    base_weight=flags.base_weight,
    model=flags.model,
    teacher_model=flags.teacher_model,
    unlabeled_corpus=flags.unlabeled_corpus,
    encoding=flags.encoding,
    text_field=flags.text_field,
    inventory_encoding=cli_flags.get_inventory_encoding(flags),
    overwrite=flags.overwrite,
    checkpoint_seconds=flags.checkpoint_seconds,
    **cli_flags.parse_config(flags),
  ).sense_model


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "output")
  if flags.method in config.PRESETS:
    process.retain_large_buffers()
  with (
    cluster_flags.join_cluster(flags),
    warnings.catch_warnings(action="always", category=UserWarning),
  ):
    warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
    model = _build_model(flags)
  if not distributed.is_primary_process():
    return
  note = ""
  if stages := model.training.get("senses_by_stage"):
    note = "; " + ", ".join(
      f"{n:,} from {stage}" for stage, n in stages.items()
    )
  if heldout := model.training.get("heldout"):
    note = "; {accuracy:.1f}% accuracy on {uses:,} held-out occurrences".format(
      **heldout
    )
  if "teacher" in model.training:
    agreement = model.training["curve"][-1]["accuracy"]
    note = f"; {agreement:.1f}% held-out agreement with its teacher"
  if flags.labeled_data:
    note = _describe_adaptation(model.training["labeled_data"][-1])
  print(
    f"Wrote {flags.output}: {model.senses.count:,} senses{note}.",
    file=sys.stderr,
  )
