"""Writes induced senses as an inventory, and either task's rows as a web page."""

from collections.abc import Iterable, Iterator, Mapping
import csv
import io
import json
import os
from typing import Any

from refit_jax.api import exports
from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.tasks import batches
from refit_jax.tasks.induction import coverage
from refit_jax.tasks.induction import senses
from refit_jax.text import escaping
from refit_jax.text.files import PathLike

_INVENTORY_DIALECTS = {".tsv": "excel-tab", ".csv": "excel", ".jsonl": None}
_INVENTORY_FIELDS = ("id", "lemma", "gloss", "forms", "example")
_INVENTORY_EXAMPLE_COUNT = 15
_MAX_REPORT_LINES = 20_000  # beyond these, a word has only its examples

type Rows = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def list_rows(rows: Rows) -> list[Any]:
  return [rows] if isinstance(rows, Mapping) else list(rows)


def omit_occurrences(row: Mapping[str, Any]) -> batches.Row:
  return {key: value for key, value in row.items() if key != "occurrences"}


def check_inventory_path(path: PathLike, overwrite: bool) -> str:
  if os.path.splitext(path)[1].lower() not in _INVENTORY_DIALECTS:
    raise RefitError(f"End --output={path} in .tsv, .csv or .jsonl.")
  return exports.check_output_file(path, overwrite)


def check_report_path(path: PathLike, overwrite: bool) -> str:
  if os.path.splitext(path)[1].lower() not in (".html", ".htm"):
    raise RefitError(f"End --report={path} in .html.")
  return exports.check_output_file(path, overwrite, "report")


def _iterate_entries(word: Mapping[str, Any]) -> Iterator[list[str]]:
  """A sense has no count, as rows with different counts could not be merged."""
  lines = word["occurrences"]
  forms = "; ".join(
    sorted({x["word"].lower() for x in lines} - {word["lemma"]})
  )
  for sense in word["senses"]:
    gloss = ", ".join(sense["keywords"])
    for line in senses.select_examples(
      lines, sense["cluster_id"], _INVENTORY_EXAMPLE_COUNT
    ):
      example = coverage.format_example(
        line["left"], line["word"], line["right"]
      )
      yield [sense["id"], word["lemma"], gloss, forms, example]
      gloss = forms = ""


def write_inventory(
  induced: Rows, output: PathLike, overwrite: bool = False
) -> None:
  """Saves the result of `induce_senses` as a .tsv, .csv or .jsonl inventory.

  It has a row for each example. Rows with one `id` are one sense, so editing the
  ids renames and merges senses.
  """
  path = check_inventory_path(output, overwrite)
  entries = [e for word in list_rows(induced) for e in _iterate_entries(word)]
  if not entries:
    raise RefitError(f"No sense was induced, so {path} was not written.")
  stream = io.StringIO()
  if dialect := _INVENTORY_DIALECTS[os.path.splitext(path)[1].lower()]:
    csv.writer(stream, dialect, lineterminator="\n").writerows(
      map(escaping.escape_formula, cells)
      for cells in (_INVENTORY_FIELDS, *entries)
    )
  else:
    for cells in entries:
      record = dict(zip(_INVENTORY_FIELDS, cells, strict=True))
      print(json.dumps(record, ensure_ascii=False), file=stream)
  atomic.write_text(path, stream.getvalue())


def write_report(rows: Rows, output: PathLike, overwrite: bool = False) -> None:
  """Writes one self-contained HTML page.

  `rows` is the result of `induce_senses` or `detect_semantic_change`.
  """
  path, words, line_count = check_report_path(output, overwrite), [], 0
  for row in list_rows(rows):
    if line_count > _MAX_REPORT_LINES:
      examples = [line for sense in row["senses"] for line in sense["examples"]]
      row = {**row, "occurrences": examples}
    line_count += len(row["occurrences"])
    described = [sense | {"examples": []} for sense in row["senses"]]
    corpus_ids = list(row.get("occurrence_counts", ()))
    words.append({**row, "senses": described, "corpus_ids": corpus_ids})
  # With no "<", no text can close the script element or open a comment.
  data = json.dumps(words, separators=(",", ":")).replace("<", r"\u003c")
  template = (paths.PACKAGE_DATA / "report.html").read_text("utf-8")
  atomic.write_text(path, template.replace("WORDS_JSON", data))
