"""Finds your inventory's weak entries, and the occurrences most worth labeling.

refit validate --inventory=glossary.tsv
refit validate --inventory=glossary.tsv --corpus=texts/ --output=labels1.tsv
refit validate --inventory=glossary.tsv --examples=labels1.tsv --corpus=texts/

Fill in the `sense` column of --output with an id, or with "none" if no listed sense
is meant. Then give that file to any command as --examples.
"""

from collections.abc import Iterator
import sys

from refit_jax.api import exports
from refit_jax.api import glossaries
from refit_jax.api.query_files import QueryFile
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks import batches
from refit_jax.tasks.validation import Report


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_flag(flags, "inventory", str, None, cli_flags.INVENTORY_HELP)
  cli_flags.add_inventory_encoding_flag(flags)
  cli_flags.add_examples_flag(flags)
  cli_flags.add_corpus_flags(flags, queries.CORPUS_HELP)
  description = "A .tsv, .csv or .jsonl file for the occurrences to label."
  cli_flags.add_output_flags(flags, description)
  for definition in (
    ("label_count", int, glossaries.DEFAULT_LABEL_COUNT, "Rows of --output."),
    ("top", int, 20, "Findings of each type to print; --json has all."),
    ("json", bool, False, "Print the report as one JSON object."),
  ):
    cli_flags.add_flag(flags, *definition)
  cli_flags.add_encoding_flag(flags)
  cli_flags.add_model_flags(flags)


def _list_sections(report: Report) -> Iterator[tuple[str, list[output.Cells]]]:
  """Yields each title, which says what to do, with a row for each finding."""
  yield "Invalid rows, which are skipped", [[x] for x in report["invalid_rows"]]
  yield "Fields that are not read", [[x] for x in report["ignored_fields"]]
  yield (
    "Terms that the model lacks, so their first sense is given",
    [[x] for x in report["unknown_lemmas"]],
  )
  yield (
    "Senses that can't be told apart: merge them, or add examples",
    list(report["confusable_senses"]),
  )
  yield (
    "Examples that seem to belong to another sense: check their ids",
    [
      (f"{x['sense']} > {x['predicted']}", x["probability"], x["text"])
      for x in report["suspect_examples"]
    ],
  )
  yield (
    "Senses that never occur",
    [
      (x["sense"], f"occurrences of its term: {x['term_count']:,}")
      for x in sorted(report["unused_senses"], key=lambda x: -x["term_count"])
    ],
  )
  yield (
    "Clusters of occurrences that match no sense: add an entry for each",
    [
      (x["lemma"], f"{x['count']} of {x['sample_size']}", x["texts"][0])
      for x in report["unmatched_clusters"]
    ],
  )


def _print_report(report: Report, top: int) -> None:
  count = report["occurrence_count"]
  occurrences = "" if count is None else f"; occurrences: {count:,}"
  print(f"Senses: {report['sense_count']:,}{occurrences}")
  sections = [(title, rows) for title, rows in _list_sections(report) if rows]
  for title, rows in sections:
    print(f"\n{title} ({len(rows):,})")
    output.print_table(None, rows[:top])
  if not sections:
    print("No problems found.")


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "inventory")
  batches.check_top(flags.top)
  if flags.output:
    if not flags.corpus:
      raise RefitError("--output needs --corpus, which has the text to label.")
    for name in ("inventory", "corpus", "examples"):
      value = flags[name].value or []
      for path in value if isinstance(value, list) else [value]:
        exports.check_distinct_paths(flags.output, path, name)
    glossaries.check_label_path(flags.output, flags.overwrite)
  corpus = QueryFile(
    flags.corpus, flags.encoding, flags.text_field, flags.paragraphs
  )
  encoding = cli_flags.get_inventory_encoding(flags)
  report = glossaries.validate_inventory(
    cli_flags.load_model(flags),
    QueryFile(flags.inventory, encoding),
    corpus if flags.corpus else None,
    examples=[QueryFile(path, encoding) for path in flags.examples or ()],
    label_count=flags.label_count,
  )
  if flags.json:
    output.print_json_lines([report])
  else:
    _print_report(report, flags.top)
  if flags.output:
    glossaries.write_label_file(
      report["to_label"], flags.output, flags.overwrite
    )
    message = (
      f"Wrote {len(report['to_label']):,} occurrences to {flags.output}. Fill in"
      " `sense`, and give the file as --examples."
    )
    print(output.format_value(message), file=sys.stderr)
  elif report["to_label"] and not flags.json:
    print("For the occurrences to label, add --output=FILE.", file=sys.stderr)
