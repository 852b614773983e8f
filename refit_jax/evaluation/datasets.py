"""Reads a benchmark of any task and format: occurrences, or pairs of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
import contextlib
import dataclasses
import enum
import functools
import itertools
import math
import os
import shutil
import tempfile
from typing import Any
import unicodedata

from refit_jax.evaluation import gold as gold_data
from refit_jax.formats import targets
from refit_jax.formats import wic
from refit_jax.formats import wsd_xml
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime.errors import RefitError
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import records
from refit_jax.text import rows

RATING_FIELDS = ("score", "rating", "similarity")

type Source = files.PathLike | Iterable[Any]


class Task(enum.StrEnum):
  """Named after the command that answers it."""

  DISAMBIGUATE = "disambiguate"
  SAME = "same"
  SIMILARITY = "similarity"


@dataclasses.dataclass(frozen=True)
class Dataset:
  """Columns with an entry for each item."""

  task: Task
  ids: list[str]  # "" for an item with none
  inputs: list[Any]  # occurrences, or pairs
  labels: list[Any]  # tuples of senses, booleans, or ratings
  document_ids: list[int]
  columns: dict[str, list[str]]  # the requested fields that any record has
  gold_set: gold_data.GoldSet  # the records that were read; empty for pairs

  def select_items(self, mask: Sequence[bool]) -> Dataset:
    if all(mask):
      return self

    def select(column: list[Any]) -> list[Any]:
      return list(itertools.compress(column, mask))

    return dataclasses.replace(
      self,
      ids=select(self.ids),
      inputs=select(self.inputs),
      labels=select(self.labels),
      document_ids=select(self.document_ids),
      columns={name: select(column) for name, column in self.columns.items()},
    )


@contextlib.contextmanager
def spool_stream(path: files.PathLike) -> Iterator[str]:
  """Yields a path that can be read repeatedly: a temporary copy of a pipe."""
  path = os.path.expanduser(path)
  if path != "-" and (os.path.isfile(path) or not os.path.exists(path)):
    yield path
    return
  with tempfile.TemporaryDirectory() as directory:
    copy_path = os.path.join(directory, "input" + files.get_format_suffix(path))
    with files.open_binary(path) as stream, open(copy_path, "wb") as copy:
      shutil.copyfileobj(stream, copy)
    try:
      yield copy_path
    except RefitError as error:
      name = "standard input" if path == "-" else path
      raise RefitError(str(error).replace(copy_path, name)) from error


def parse_number(value: Any, name: str) -> float:
  with contextlib.suppress(ValueError, TypeError, OverflowError):
    if math.isfinite(number := float(value)):
      return number
  raise RefitError(
    f"`{name}` must be a finite number, such as 0.5, not {value!r}."
  )


class _ColumnRecorder:
  """Keeps the fields `names` of the nonempty rows that pass through it."""

  def __init__(self, names: Iterable[str]):
    self._columns: dict[str, list[str]] = {name: [] for name in names}

  def record_rows(self, table: Iterable[rows.Row]) -> Iterator[rows.Row]:
    for row in table:
      if row.value:
        fields = row.value if isinstance(row.value, dict) else {}
        for name, column in self._columns.items():
          value = fields.get(records.normalize_field_name(name), "")
          text = gold_data.format_cell(value).strip()
          column.append(unicodedata.normalize("NFC", text))
        yield row

  def get_columns(self) -> dict[str, list[str]]:
    return {
      name: column for name, column in self._columns.items() if any(column)
    }


def _convert_gold_set(
  gold_set: gold_data.GoldSet, columns: dict[str, list[str]]
) -> Dataset:
  return Dataset(
    Task.DISAMBIGUATE,
    [item.id for item in gold_set.labeled],
    [item.occurrence for item in gold_set.labeled],
    [item.senses for item in gold_set.labeled],
    gold_set.document_ids,
    columns,
    gold_set,
  )


def _peek_rows(read: Callable[[], Iterable[rows.Row]]) -> list[rows.Row]:
  """Returns the first rows; or none after an error, which a full read reports."""
  with contextlib.suppress(RefitError):
    return list(itertools.islice(read(), 3))
  return []


def _detect_pair_task(table: Sequence[rows.Row]) -> Task:
  """Pairs are labeled if each `label` is true or false, and otherwise graded."""
  fields = [row.value for row in table if isinstance(row.value, dict)]
  labels = {str(record["label"]) for record in fields if "label" in record}
  if not labels:
    is_graded = any(
      name in record for record in fields for name in RATING_FIELDS
    )
  else:
    others = (x for x in labels if wic.get_label(x) is None)
    # SuperGLUE hides a label as -1, and a misspelled label is no rating.
    is_graded = any(x != "-1" and not x.strip().isalpha() for x in others)
  return Task.SIMILARITY if is_graded else Task.SAME


def _parse_pair_label(task: Task, record: dict[str, Any]) -> bool | float:
  if task == Task.SAME and "label" in record:
    return bool(wic.parse_label(record["label"]))
  for name in (*RATING_FIELDS, "label") if task == Task.SIMILARITY else ():
    if name in record:
      return parse_number(record[name], name)
  raise RefitError(
    "A pair needs a true or false `label`, or a numeric `score`. Name a separate"
    " file of labels with --gold."
  )


@dataclasses.dataclass(frozen=True)
class DatasetReader:
  """Reads a benchmark, and detects its task unless `task` is set.

  Attributes:
    generator: its forms locate a target that a row names only by its lemma.
    encoding: of text files.
    label_path: the key file of XML, or the file of pairs' labels.
    task: the task to read the items for.
    column_names: the fields to keep, for grouping.
    needs_text: False if no model runs, so that ids and labels are enough.
  """

  generator: CandidateGenerator | None = None
  encoding: str = "utf-8"
  label_path: files.PathLike | None = None
  task: Task | None = None
  column_names: Sequence[str] = ()
  needs_text: bool = True

  def read_dataset(self, source: Source | None) -> Dataset:
    """With no `source`, reads `label_path` as a key file."""
    if source is None:
      if self.label_path is None:
        raise RefitError("Give `gold`, or a key file as `keys`.")
      dataset = self._read_key_file(os.path.expanduser(self.label_path))
    elif isinstance(source, str | os.PathLike):
      with spool_stream(source) as path:
        dataset = self._read_file(path)
    else:
      table = (row for row in gold_data.enumerate_records(source) if row.value)
      head = list(itertools.islice(table, 1))
      parse = (
        self._parse_pairs if self._has_pairs(head) else self._parse_occurrences
      )
      dataset = parse(itertools.chain(head, table))
    if self.task not in (None, dataset.task):
      raise RefitError(
        f"The task {self.task} needs pairs, with sentence1 and sentence2. The"
        " input has single occurrences."
      )
    return dataset

  def _has_pairs(self, head: Iterable[rows.Row]) -> bool:
    if self.task:
      return self.task != Task.DISAMBIGUATE
    return any(
      isinstance(r.value, dict) and "sentence1" in r.value for r in head
    )

  def _read_file(self, path: str) -> Dataset:
    if wsd_xml.is_xml(path):
      gold_set = gold_data.load_gold(path, self.encoding, self.label_path)
      return _convert_gold_set(gold_set, {})
    if wsd_xml.is_key_file(path):
      return self._read_key_file(path)
    columns = ("text", "sense") if self.needs_text else ("sense",)
    read_occurrences = functools.partial(
      rows.read_rows, path, columns, self.encoding, allow_plain_lines=False
    )
    # Any file of two columns also reads as pairs with no header.
    has_senses = not self.task and any(
      isinstance(row.value, dict) and "sense" in row.value
      for row in _peek_rows(read_occurrences)
    )
    read_pairs = functools.partial(wic.read_rows, path, self.encoding)
    if not has_senses and self._has_pairs(_peek_rows(read_pairs)):
      label_path = self.label_path or wic.find_gold_path(path)
      reader = dataclasses.replace(self, label_path=label_path)
      return reader._parse_pairs(read_pairs())
    try:
      return self._parse_occurrences(read_occurrences())
    except headers.MissingFieldError as error:
      raise RefitError(
        f"{error} Pairs need sentence1, sentence2, and label or score."
      ) from error

  def _read_key_file(self, path: files.PathLike) -> Dataset:
    if self.needs_text:
      raise RefitError(
        f"{path} has keys and no text for a model to read. Name its XML with"
        " --input, or score --predictions alone."
      )
    return _convert_gold_set(gold_data.read_key_file(path, self.encoding), {})

  def _parse_occurrences(self, table: Iterable[rows.Row]) -> Dataset:
    if self.label_path:
      raise RefitError(
        f"The key file {self.label_path} needs XML input. Rows have a `sense`"
        " instead."
      )
    recorder = _ColumnRecorder(self.column_names)
    gold_set = gold_data.parse_table(
      recorder.record_rows(table), self.generator, self.needs_text
    )
    return _convert_gold_set(gold_set, recorder.get_columns())

  def _parse_pairs(self, table: Iterable[rows.Row]) -> Dataset:
    recorder = _ColumnRecorder(self.column_names)
    pair_rows = list(table)
    if self.label_path:
      pair_rows = wic.attach_labels(pair_rows, self.label_path, self.encoding)
    task = self.task or _detect_pair_task(pair_rows)

    def parse_record(record: Any) -> tuple[Any, ...]:
      if not isinstance(record, dict):
        raise RefitError("Expected a row with sentence1, sentence2 and label.")
      pair = targets.parse_pair(record, self.generator)
      document = gold_data.get_document(record) or (pair[0].text, pair[1].text)
      label = _parse_pair_label(task, record)
      return gold_data.get_id(record), pair, label, document

    parsed = rows.parse_rows(recorder.record_rows(pair_rows), parse_record)
    if not parsed:
      raise RefitError("There are no labeled rows to score.")
    ids, pairs, labels, documents = (
      [row[i] for row in parsed] for i in range(4)
    )
    return Dataset(
      task,
      ids,
      pairs,
      labels,
      gold_data.index_documents(documents),
      recorder.get_columns(),
      gold_data.GoldSet([], []),
    )
