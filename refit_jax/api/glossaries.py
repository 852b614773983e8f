"""`refit validate`, and self-training: what a corpus tells about an inventory."""

from collections.abc import Iterable, Mapping
import csv
import dataclasses
import json
import os
import pathlib
from typing import Any

from refit_jax.api import exports
from refit_jax.api.model import Model
from refit_jax.api.query_files import QueryFile
from refit_jax.lexicon import user_tables
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.storage import atomic
from refit_jax.tasks import active_learning
from refit_jax.tasks import annotation
from refit_jax.tasks import batches
from refit_jax.tasks import labeled_examples
from refit_jax.tasks import validation
from refit_jax.tasks.inventories import UserInventory
from refit_jax.text import corpus as corpora
from refit_jax.text import escaping
from refit_jax.text import records
from refit_jax.text.files import PathLike

DEFAULT_LABEL_COUNT = 50
_DIALECTS = {".tsv": "excel-tab", ".csv": "excel", ".jsonl": None}

type Source = PathLike | QueryFile | Iterable[Any]  # a file, or its rows


def _check_inventory(inventory: Inventory) -> UserInventory:
  if not isinstance(inventory, UserInventory):
    raise RefitError(
      "Expected an inventory of your own senses alone, without WordNet's."
    )
  return inventory


def _collect_usages(
  inventory: UserInventory, corpus: Source
) -> dict[str, active_learning.Usage]:
  options = corpora.ReaderOptions()
  if isinstance(corpus, QueryFile):
    corpus, *settings = dataclasses.astuple(corpus)
    options = corpora.ReaderOptions(*settings)
  if not isinstance(corpus, str | os.PathLike):
    corpus = records.iterate_texts(corpus, None)
  located = annotation.find_in_corpus(inventory.generator, corpus, options)
  return active_learning.collect_usages(inventory, located)


def _unpack_source(source: Any) -> tuple[Any, str]:
  is_file = isinstance(source, QueryFile)
  return (source.path, source.encoding) if is_file else (source, "utf-8")


def validate_inventory(
  model: Model,
  inventory: Inventory | Source,
  corpus: Source | None = None,
  *,
  examples: Iterable[Source] = (),
  label_count: int = DEFAULT_LABEL_COUNT,
) -> validation.Report:
  """As `refit validate`. A `QueryFile` gives a file another encoding.

  Args:
    model: scores the senses.
    inventory: a file, its rows, or the result of `Model.inventory`.
    corpus: as for `Model.annotate`.
    examples: a list of files or tables, each as for `inventory.add_examples`.
    label_count: the most occurrences in `to_label`.
  """
  label_count = batches.check_top(label_count, "label_count")
  problems: list[str] = []
  if isinstance(inventory, Inventory):
    senses = _check_inventory(model.resolve_inventory(inventory)).copy()
  else:
    source, encoding = _unpack_source(inventory)
    entries, problems = (
      user_tables.load_table(source, encoding)
      if isinstance(source, str | os.PathLike)
      else user_tables.parse_table(user_tables.list_rows(source))
    )
    senses = _check_inventory(model.build_inventory(entries, False))
  is_file = isinstance(examples, str | os.PathLike | QueryFile)
  for source in [examples] if is_file else examples:
    source, encoding = _unpack_source(source)
    labels = labeled_examples.load_labels(source, senses.generator, encoding)
    senses.add_labels(labels)
    problems += labels.problems
  usages = None if corpus is None else _collect_usages(senses, corpus)
  return validation.create_report(senses, problems, usages, label_count)


def self_train(inventory: Inventory, corpus: Source) -> UserInventory:
  """Returns a copy whose senses gain their confident occurrences in `corpus`."""
  senses = _check_inventory(inventory).copy()
  usages = _collect_usages(senses, corpus)
  senses.add_entries(active_learning.list_confident_examples(senses, usages))
  return senses


def check_label_path(output: PathLike, overwrite: bool) -> str:
  if pathlib.Path(output).suffix.lower() not in _DIALECTS:
    raise RefitError(f"{output} must end in one of {', '.join(_DIALECTS)}.")
  return exports.check_output_file(output, overwrite)


def _format_cell(value: Any) -> Any:
  if isinstance(value, str):
    return escaping.escape_formula(value)
  return round(value, 3) if isinstance(value, float) else value


def write_label_file(
  rows: Iterable[Mapping[str, Any]], output: PathLike, overwrite: bool = False
) -> None:
  """Writes a report's `to_label` to a .tsv, .csv or .jsonl file, atomically."""
  path = check_label_path(output, overwrite)
  dialect = _DIALECTS[pathlib.Path(path).suffix.lower()]
  # The byte-order mark tells spreadsheets, and overrides --inventory_encoding.
  encoding = "utf-8-sig" if dialect else "utf-8"
  with (
    atomic.stage_output(path) as temporary_path,
    temporary_path.open("w", -1, encoding, "backslashreplace", "") as file,
  ):
    if dialect is None:
      file.writelines(json.dumps(row) + "\n" for row in rows)
      return
    columns = list(validation.LabelRequest.__annotations__)
    writer = csv.writer(file, dialect, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_format_cell(row[c]) for c in columns] for row in rows)
