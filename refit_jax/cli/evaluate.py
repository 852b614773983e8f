"""Scores models and other systems' predictions on labeled text, and compares them.

refit evaluate --input=gold.jsonl --inventory=senses.tsv
refit evaluate --input=X.data.xml --model=DIR --predictions=a.key --group_by=pos
refit evaluate --gold=X.gold.key.txt --predictions=a.key --predictions=b.key

Figures are percentages with 95% intervals. Each system is tested against the
first, models first, with a correction for their number. With --predictions alone,
no model runs. Rows that a model's senses were built from are excluded for every
system and counted, as are unmatched ids and invalid instances.

For one system, the gain is over the first-sense baseline. Coverage counts the
occurrences that a model decided itself: it backs off to the first sense where it
lacks the word, and gives no sense where the inventory lacks it.
"""

from collections.abc import Iterator, Sequence
import sys
from typing import Any
import warnings

from refit_jax.api import comparison
from refit_jax.api import evaluation
from refit_jax.api import exports
from refit_jax.api.query_files import QueryFile
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import output
from refit_jax.evaluation import report as reports
from refit_jax.evaluation import statistics
from refit_jax.evaluation.comparison import Estimate
from refit_jax.evaluation.report import Report
from refit_jax.runtime.errors import RefitError

_FORMATS = ("table", "json", *comparison.TABLE_FORMATTERS)
# The name, type, default and description of each flag that only this command has.
_FLAGS: tuple[tuple[str, type, Any, str], ...] = (
  (
    "predictions",
    list,
    None,
    "A system's answers: a key file, the output of `disambiguate`, `same` or"
    " `similarity` with --json, another table with id and the answer, or a pair's"
    " answer on each line. Repeatable.",
  ),
  (
    "gold",
    str,
    None,
    "The XML's key file, or the pairs' labels. Default: the file beside --input,"
    " such as X.gold.key.txt for X.data.xml.",
  ),
  (
    "group_by",
    list,
    None,
    "Also score each value of a column of --input, or of pos, seen, lemma,"
    " document or id_prefix. Repeatable.",
  ),
  (
    "training_data",
    str,
    None,
    "Labeled occurrences or a key file, whose senses are the seen ones of"
    " --group_by=seen. Default: the senses with a count in WordNet, or with a"
    " count or an example in --inventory.",
  ),
  (
    "disagreements",
    str,
    None,
    "A .jsonl, .csv or .tsv file for the items that the systems differ on.",
  ),
  ("overwrite", bool, False, "Replace an earlier --disagreements file."),
  ("format", str, "table", f"One of {', '.join(_FORMATS)}."),
  (
    "task",
    str,
    None,
    "disambiguate, same or similarity. Default: detected from --input.",
  ),
  ("measure", str, "refitted", "For graded pairs: see `refit similarity`."),
  (
    "rule",
    bool,
    False,
    "For labeled pairs: compare senses, with no classifier.",
  ),
  (
    "resample",
    str,
    "auto",
    "The independent unit of the intervals and the paired test: lemma, document"
    " (a row's `document` field, or else its text) or row. auto is lemma, or"
    " document with fewer than 6 lemmas.",
  ),
  (
    "min_match_probability",
    float,
    None,
    "A system answers `none` below it. Default: 0.5 if a gold label is `none`.",
  ),
  ("top", int, 20, "Words to list, the most mistaken first."),
)


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_inventory_flags(flags)
  cli_flags.add_query_flags(
    flags,
    "all-words XML; a table with text and its gold sense (or a list); or pairs"
    " with a true or false label, or with a numeric score.",
  )
  for definition in _FLAGS:
    cli_flags.add_flag(flags, *definition)
  cli_flags.add_model_flags(flags, is_repeatable=True)


def _format_score(fields: Estimate) -> str:
  return str(statistics.Score(fields["value"], fields["low"], fields["high"]))


def _list_omissions(report: Report) -> Iterator[tuple[str, Any]]:
  for source, count in report["excluded_by_source"].items():
    yield f"left out: {source}", count
  yield "not compared with (see `refit download`)", report["unchecked_sources"]
  yield "instances without a key", report["instances_without_key"]
  yield "keys without an instance", report["keys_without_instance"]
  if invalid := report["invalid_instances"]:
    yield (
      "invalid instances",
      "{} (first, {id}: {error})".format(len(invalid), **invalid[0]),
    )


def _print_report(report: Report, top: int) -> None:
  summary = [
    ("uses", report["uses"]),
    ("accuracy", _format_score(report["accuracy"])),
    *(
      (title, f"{report[name]:.1f}")
      for name, title in reports.METRIC_TITLES.items()
      if isinstance(report.get(name), float)
    ),
    ("first sense", _format_score(report["first_sense"])),
    ("gain", _format_score(report["gain"])),
    ("p-value", f"{report['gain']['p_value']:.3f}"),
    (f"{report['resample']}s resampled", report["cluster_count"]),
    ("coverage", _format_score(report["coverage"])),
    ("backed off", report["backed_off"]),
    ("no sense", report["no_sense"]),
  ]
  if detection := report.get("none"):
    summary += [
      ("gold none", detection["uses"]),
      *((f"none: {n}", f"{detection[n]:.1f}") for n in ("precision", "recall")),
      ("none: AUC", detection["auc"] and _format_score(detection["auc"])),
    ]
  summary += _list_notes([report])
  if unlisted := report["unlisted_labels"]:
    summary.append(
      (f"{len(unlisted)} labels not in the inventory", unlisted[:top])
    )
  output.print_table(None, summary)
  print()
  output.print_table(
    ("word", "uses", "right", "first sense", "confusions (gold > predicted)"),
    [
      (
        *(word["word"], word["uses"], word["right"], word["first_sense_right"]),
        [
          f"{c['gold']} > {c['predicted'] or 'none'} x{c['count']}"
          for c in word["confusions"][:3]
        ],
      )
      for word in report["words"][:top]
    ],
  )


def _print_comparison(rows: Sequence[Report]) -> None:
  table = reports.create_table(rows, is_rounded=True)
  output.print_table(
    list(table[0]),
    [
      [None if cell is None else str(cell) for cell in row.values()]
      for row in table
    ],
  )


def _list_notes(rows: Sequence[Report]) -> list[tuple[str, Any]]:
  """Lists the nonzero counts of what the scores omit."""
  notes = list(_list_omissions(rows[0]))
  notes += [
    (f"{title}, in {row['system']}", row.get(field))
    for title, field in (
      ("ids with no instance", "predictions_without_instance"),
      ("answers with an unknown label", "unlisted_answers"),
    )
    for row in rows
  ]
  return [(name, value) for name, value in notes if value]


def _print_result(
  flags: cli_flags.Flags, result: comparison.Comparison
) -> None:
  rows = result.reports
  first = rows[0]
  if flags.json or flags.format == "json":
    output.print_json_lines(rows)
  elif flags.format != "table":
    sys.stdout.write(result.format_table(flags.format))
    for name, value in _list_notes(rows):
      print(
        output.format_value(f"refit: {name}: ") + output.format_value(value),
        file=sys.stderr,
      )
  elif len(rows) == 1 and first.get("gain") and not first["groups"]:
    _print_report(first, flags.top)
  else:
    _print_comparison(rows)
    print()
    clusters = (f"{first['resample']}s resampled", first["cluster_count"])
    output.print_table(None, [clusters, *_list_notes(rows)])


def _check_flags(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, texts, "gold" if flags.gold else "input")
  if flags.top < 0:
    raise RefitError(f"--top must be 0 or more, not {flags.top}.")
  if flags.format not in _FORMATS:
    raise RefitError(
      f"Unknown format {flags.format!r}: choose {', '.join(_FORMATS)}."
    )
  if flags.json and flags.format in comparison.TABLE_FORMATTERS:
    raise RefitError(f"Give --json or --format={flags.format}, not both.")
  paths = flags.predictions or []
  if [flags.input, *paths].count("-") > 1:
    raise RefitError("Only one of --input and --predictions can be -.")
  if paths and not flags.model:
    for name in (*cli_flags.parse_options(flags), "measure", "rule"):
      if flags[name].present:
        raise RefitError(
          f"--{name} needs a --model: with --predictions alone, none runs."
        )
  if flags.disagreements:
    if len(paths) + len(flags.model or ()) < 2:
      raise RefitError(
        "--disagreements needs two or more of --model and --predictions."
      )
    comparison.check_disagreements_path(flags.disagreements, flags.overwrite)
    for name in ("input", "gold", "inventory", "training_data", "predictions"):
      for path in filter(
        None, paths if name == "predictions" else [flags[name].value]
      ):
        exports.check_distinct_paths(
          flags.disagreements, path, name, "disagreements"
        )


def _load_system(flags: cli_flags.Flags, path: str | None) -> evaluation.System:
  model = cli_flags.open_model(flags, path, flags.lexicon)
  inventory = cli_flags.load_named_inventory(flags, model)
  return evaluation.System(model, inventory, flags.measure, flags.rule)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  _check_flags(flags, texts)
  paths = flags.predictions or []
  model_paths = flags.model or ([] if paths else [None])
  names = evaluation.name_systems(
    [*(p or "skipgram" for p in model_paths), *paths]
  )
  systems = [*(_load_system(flags, path) for path in model_paths), *paths]
  encoding = cli_flags.get_inventory_encoding(flags)
  with warnings.catch_warnings(
    record=True, action="always", category=UserWarning
  ) as caught:
    result = evaluation.compare_systems(
      flags.input,
      dict(zip(names, systems, strict=True)),
      QueryFile(flags.inventory, encoding) if flags.inventory else None,
      flags.encoding,
      keys=flags.gold,
      group_by=[
        name for names in flags.group_by or () for name in names.split(",")
      ],
      training_data=flags.training_data,
      task=flags.task,
      resample=flags.resample,
      with_wordnet=flags.with_wordnet,
      min_match_probability=flags.min_match_probability,
      lexicon=flags.lexicon,
    )
  for warning in caught:
    print(output.format_value(f"refit: {warning.message}"), file=sys.stderr)
  if flags.disagreements:
    result.write_disagreements(flags.disagreements, flags.overwrite)
  _print_result(flags, result)
