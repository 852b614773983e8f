"""Finds a word's senses in a corpus, with no lexicon.

refit induce crane --corpus=texts/ --output=senses.tsv --report=crane.html
refit induce crane --index=index
refit induce --input=occurrences.jsonl --json
refit induce --corpus=texts/

Each sense has its proportion, keywords, most typical lines, and the nearest sense
of the lexicon. With --input, rows of one lemma are clustered together, and --json
prints each row's cluster_id. With no word, it ranks the corpus's words by the
occurrences that the lexicon misses.
"""

from collections.abc import Sequence

from refit_jax.api import induction
from refit_jax.api import induction_files
from refit_jax.api import queries as api_queries
from refit_jax.api import word_samples
from refit_jax.cli import concordance
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.cli import word_flags
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks.induction import results


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_corpus_flags(flags, queries.CORPUS_HELP)
  cli_flags.add_index_flag(flags)
  cli_flags.add_query_flags(flags, queries.OCCURRENCE_ROWS)
  cli_flags.add_output_flags(
    flags, "An inventory of the senses to write: .tsv, .csv or .jsonl."
  )
  word_flags.add_report_flag(flags)
  word_flags.add_sampling_flags(flags, "document_unit")
  cli_flags.add_inventory_flags(flags)
  cli_flags.add_model_flags(flags)


def _print_missed_words(rows: Sequence[results.MissedWord]) -> None:
  output.print_table(
    ("lemma", "missed", "occurrences", "listed", "example"),
    (
      (
        row["lemma"],
        f"{row['missed_count']:,}",
        f"{row['occurrence_count']:,}",
        "yes" if row["is_listed"] else "no",
        row["example"],
      )
      for row in rows
    ),
  )


def _check_arguments(flags: cli_flags.Flags, words: list[str]) -> None:
  if sum(map(bool, (flags.corpus, flags.index, flags.input))) != 1:
    raise RefitError(
      "Give one of --corpus, --index and --input, as in: refit induce bank"
      " --corpus=PATH."
    )
  if words and flags.input:
    raise RefitError(f"--input names its own words: remove {words[0]!r}.")
  if not (words or flags.input) and (flags.output or flags.report):
    raise RefitError("--output and --report need a word, or --input.")
  word_flags.check_outputs(flags, [flags.corpus])


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  _check_arguments(flags, texts)
  corpus = cli_flags.open_index(flags) if flags.index else flags.corpus
  model = word_samples.resolve_model(cli_flags.load_named_model(flags), corpus)
  keywords, counts = word_flags.get_keywords(flags), api_queries.RowCounts()
  keywords["inventory"] = cli_flags.load_named_inventory(flags, model)
  if corpus is not None and not texts:
    missed = induction.rank_missed_words(corpus, model, **keywords)
    (output.print_json_lines if flags.json else _print_missed_words)(missed)
    return
  if flags.input:
    rows = word_flags.read_input(flags, counts, needs_corpus_id=False)
    keywords["nearest_senses"] = bool(flags.report or not flags.json)
    induced = induction.induce_senses(model=model, occurrences=rows, **keywords)
    json_rows = induction.list_assignments(rows, induced)
  else:
    induced = induction.induce_senses(texts, corpus, model, **keywords)
    json_rows = list(map(induction_files.omit_occurrences, induced))
  if flags.json:
    output.print_json_lines(json_rows)
  else:
    concordance.print_induced_words(induced)
  word_flags.report_rare_words(induced)
  word_flags.write_outputs(flags, induced)
  queries.report_counts(counts)
