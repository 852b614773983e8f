"""Indexes a corpus for search by meaning, or updates an index.

refit index --corpus=texts/ --output=index

New and changed files are encoded. Files that were deleted from the corpus are
removed from the index, and listed; files from elsewhere stay. --overwrite rebuilds
the index from this corpus alone. The same command resumes an interrupted run.
"""

import sys

from refit_jax.api import index
from refit_jax.cli import cluster_flags
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import output
from refit_jax.runtime import distributed


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_corpus_flags(flags, "The text: a file, directory or glob.")
  cli_flags.add_output_flags(flags, "The index directory to create or update.")
  description = "Keep the text of files that were deleted from the corpus."
  cli_flags.add_flag(flags, "keep_missing", bool, False, description)
  cli_flags.add_encoding_flag(flags)
  cli_flags.add_model_flags(flags)
  cluster_flags.add_cluster_flags(flags)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "corpus", "output")
  with cluster_flags.join_cluster(flags):
    updated = index.make_index(
      flags.corpus,
      flags.output,
      cli_flags.load_named_model(flags),
      encoding=flags.encoding,
      text_field=flags.text_field,
      paragraphs=flags.paragraphs,
      overwrite=flags.overwrite,
      keep_missing=flags.keep_missing,
    )
  if not distributed.is_primary_process():
    return
  for name in updated.removed_files:
    print(
      f"Removed {output.format_value(name)} from the index.", file=sys.stderr
    )
  print(
    f"{flags.output} has {len(updated):,} occurrences. Files:"
    f" {len(updated.files):,}, of which {updated.encoded_file_count:,} new or"
    " changed.",
    file=sys.stderr,
  )
