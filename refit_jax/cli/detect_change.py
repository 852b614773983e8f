"""Ranks the words that corpora share by their change of meaning.

refit detect_change REFERENCE_CORPUS TARGET_CORPUS --report=change.html
refit detect_change 1900/ 1950/ 2000/ --include_lemmas=cell,plane
refit detect_change --input=occurrences.jsonl --json

The p-value comes from permuting whole documents, and is corrected for the number
of words. A * marks a significant change. The table shows the sense whose
proportion changes most; each significant or named word's senses follow it.
"""

from collections.abc import Sequence
import sys

from refit_jax.api import induction_files
from refit_jax.api import queries as api_queries
from refit_jax.api import semantic_change
from refit_jax.cli import concordance
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.cli import word_flags
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks.induction import results

_MAX_DETAILED_WORDS = 10


def define_flags(flags: cli_flags.Flags) -> None:
  word_flags.add_corpus_list_flags(flags)
  cli_flags.add_query_flags(
    flags,
    "in place of corpora, a table with text, whose target is in brackets, at"
    " start and end, or named by lemma; lemma; and corpus_id. Optional:"
    " document_id.",
  )
  word_flags.add_report_flag(flags)
  cli_flags.add_output_flags(
    flags, "An inventory of the words' senses to write: .tsv, .csv or .jsonl."
  )
  word_flags.add_sampling_flags(flags)
  cli_flags.add_model_flags(flags)


def _format_cells(row: results.WordChange) -> output.Cells:
  distributions = list(filter(None, row["sense_distribution"].values()))
  ranges = [max(p) - min(p) for p in zip(*distributions, strict=True)]
  sense = row["senses"][ranges.index(max(ranges))]
  return (
    row["lemma"],
    row["change_score"],
    " to ".join(map(output.format_value, row["change_interval"] or ())),
    f"{max(row['p_value'] or 0, 0.001):.3f}" + " *" * row["is_significant"],
    concordance.format_proportions(row, sense)
    if len(ranges) > 1
    else "one sense",
    sense["keywords"][:4],
  )


def _print_rows(rows: Sequence[results.WordChange], are_named: bool) -> None:
  header = ("lemma", "score", "95% interval", "p", "proportions", "keywords")
  output.print_table(header, map(_format_cells, rows))
  detailed = [row for row in rows if are_named or row["is_significant"]]
  print(end="\n" * bool(detailed))
  concordance.print_induced_words(detailed[:_MAX_DETAILED_WORDS])


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  if len(texts) == 1 or bool(texts) == bool(flags.input):
    raise RefitError(
      "Give two or more corpora, or --input: refit detect_change"
      " REFERENCE_CORPUS TARGET_CORPUS."
    )
  word_flags.check_outputs(flags, texts)
  counts = api_queries.RowCounts()
  rows = semantic_change.detect_semantic_change(
    *texts,
    occurrences=word_flags.read_input(flags, counts, True)
    if flags.input
    else None,
    model=cli_flags.load_model(flags),
    include_lemmas=flags.include_lemmas,
    corpus_ids=flags.corpus_ids,
    significance_level=flags.significance_level,
    **word_flags.get_keywords(flags),
  )
  tested = [row for row in rows if not row["error"]]
  if flags.json:
    output.print_json_lines(map(induction_files.omit_occurrences, rows))
  elif tested:
    _print_rows(tested, bool(flags.include_lemmas))
  word_flags.report_rare_words(rows)
  print(
    f"refit: {sum(row['is_significant'] for row in tested):,} of {len(tested):,}"
    f" words changed significantly, at the level {flags.significance_level}.",
    file=sys.stderr,
  )
  word_flags.write_outputs(flags, rows)
  queries.report_counts(counts)
