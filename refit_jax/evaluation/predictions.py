"""Reads another system's predictions, and aligns them with a benchmark's items."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import contextlib
import itertools
import os
from typing import Any, NamedTuple

from jaxtyping import Float
import numpy as np

from refit_jax.evaluation import datasets
from refit_jax.evaluation import gold as gold_data
from refit_jax.evaluation.datasets import Dataset
from refit_jax.evaluation.datasets import Task
from refit_jax.formats import wic
from refit_jax.formats import wsd_xml
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks.labeled_examples import NO_SENSE
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import records
from refit_jax.text import rows

# The first of these that the records have is the answer.
_ANSWER_FIELDS = {
  Task.DISAMBIGUATE: ("prediction", "sense"),
  Task.SAME: ("prediction", "same", "label", "tag"),
  Task.SIMILARITY: ("prediction", "similarity", "score", "rating", "label"),
}
_TABLE_SUFFIXES = (".csv", ".json", ".jsonl", ".ndjson")
_SAMPLE_SIZE = 1000


class Predictions(NamedTuple):
  """Columns with an entry for each item of a benchmark."""

  answers: list[Any]  # of the type of the gold labels; None if unanswered
  # That a sense is correct, or that a pair has one sense. NaN for none.
  probabilities: Float[np.ndarray, " items"]
  backed_off: list[bool]
  unmatched_count: int = 0  # predictions for no item
  # That any listed sense is meant, if the system says so. NaN for none.
  match_probabilities: Float[np.ndarray, " items"] | None = None

  def select_items(self, mask: Sequence[bool]) -> Predictions:
    matches = self.match_probabilities
    return Predictions(
      list(itertools.compress(self.answers, mask)),
      self.probabilities[np.array(mask, bool)],
      list(itertools.compress(self.backed_off, mask)),
      self.unmatched_count,
      None if matches is None else matches[np.array(mask, bool)],
    )

  def mark_unmatched(self, min_match_probability: float) -> Predictions:
    """Answers `NO_SENSE` where the match probability is lower, or has no sense."""
    if (matches := self.match_probabilities) is None:
      return self
    has_answer = np.array([answer is not None for answer in self.answers], bool)
    is_unmatched = matches < np.where(has_answer, min_match_probability, np.inf)
    joint = self.probabilities * np.nan_to_num(matches, nan=1)
    return self._replace(
      answers=[
        (NO_SENSE,) if flag else answer
        for answer, flag in zip(self.answers, is_unmatched, strict=True)
      ],
      probabilities=np.where(is_unmatched, 1 - matches, joint),
    )


class _Table(NamedTuple):
  """Predictions in the order of their source."""

  ids: list[str]
  predictions: Predictions
  words: Sequence[str | None] = ()  # the targets, if the source names them


def _create_table(ids: Iterable[str], answers: list[Any]) -> _Table:
  size = len(answers)
  predictions = Predictions(answers, np.full(size, np.nan), [False] * size)
  return _Table(list(ids), predictions)


def _parse_answer(task: Task, value: Any) -> Any:
  if task == Task.DISAMBIGUATE:
    return gold_data.parse_senses(value) or None
  if str(value).strip().lower() in gold_data.MISSING_VALUES:
    return None
  if task == Task.SAME:
    return wic.parse_label(value)
  return datasets.parse_number(value, "similarity")


def _parse_probability(value: Any) -> float:
  if value is None or (
    isinstance(value, str) and value.strip().lower() in gold_data.MISSING_VALUES
  ):
    return np.nan
  number = datasets.parse_number(value, "probability")
  if not 0 <= number <= 1.001:  # a sum of rounded probabilities can exceed 1
    raise RefitError(f"`probability` must be from 0 to 1, not {value!r}.")
  return min(number, 1.0)


def _parse_records(name: str, table: Iterable[rows.Row], task: Task) -> _Table:
  """Parses result rows, such as `--json` prints, or bare answers in order."""
  field_names = _ANSWER_FIELDS[task]

  def parse_record(record: Any) -> tuple[Any, ...] | None:
    if not isinstance(record, dict):
      record = {"prediction": record}
    if str(record.get("rank", 1)) not in ("1", "1.0"):
      return None  # an alternative sense, from `--format=tsv --top=N`
    field = next(filter(record.__contains__, (*field_names, "error")), "")
    answer = (
      _parse_answer(task, record[field]) if field in field_names else None
    )
    probability = _parse_probability(
      record.get("probability", record.get("confidence"))
    )
    if answer is False and "probability" not in record:
      probability = 1 - probability  # a `confidence` is that of the answer
    return (
      gold_data.get_id(record),
      field,
      answer,
      probability,
      "backedoff" in record and bool(wic.get_label(record["backedoff"])),
      record.get("word", record.get("word1")),
      _parse_probability(record.get("matchprobability")),
    )

  parsed = list(filter(None, rows.parse_rows(table, parse_record)))
  ids, fields, answers, probabilities, backed_off, words, matches = (
    [row[index] for row in parsed] for index in range(7)
  )
  if fields and not any(fields) and np.isnan(matches).all():
    raise RefitError(
      f"{name} has no prediction for the task {task}: no row has the field"
      f" {' or '.join(field_names)}."
    )
  # Where `prediction` is empty, a field such as `sense` may hold the gold label.
  answer_field = next(filter(set(fields).__contains__, field_names), None)
  answers = [
    a if f == answer_field else None
    for a, f in zip(answers, fields, strict=True)
  ]
  predictions = Predictions(
    answers, np.array(probabilities), backed_off, 0, np.array(matches)
  )
  return _Table(ids, predictions, words)


def _open_table(
  path: str, task: Task, encoding: str
) -> Iterator[rows.Row] | None:
  """Returns None if the file is neither JSON nor a table with an answer column."""
  for field in _ANSWER_FIELDS[task]:
    table = rows.read_rows(path, (field,), encoding, allow_plain_lines=False)
    with contextlib.suppress(headers.MissingFieldError):
      return itertools.chain(list(itertools.islice(table, 1)), table)
  return None


def _split_lines(path: str, lines: Iterable[str]) -> Iterator[rows.Row]:
  """Yields a record for each `value` or `id value` line."""
  for number, line in enumerate(lines, 1):
    location = f"{path}, line {number}"
    match line.split():
      case [value]:
        yield rows.Row(location, {"prediction": value})
      case [row_id, value]:
        yield rows.Row(location, {"id": row_id, "prediction": value})
      case [_, *_]:
        raise RefitError(f"{location}: expected a value, or an id and a value.")


def _read_file(path: str, task: Task, encoding: str) -> _Table:
  if (table := _open_table(path, task, encoding)) is not None:
    return _parse_records(path, table, task)
  with files.open_text(path, encoding) as stream:
    if files.get_format_suffix(path) in _TABLE_SUFFIXES:
      raise RefitError(
        f"{path} needs a header row that has id and {_ANSWER_FIELDS[task][1]}."
      )
    if task != Task.DISAMBIGUATE:
      return _parse_records(path, _split_lines(path, stream), task)
    keys = wsd_xml.parse_keys(path, stream, allow_unanswered=True)
  if keys and not any(keys.values()):
    raise RefitError(
      f"{path} has no line with an id and a sense, and no header with `sense`."
    )
  return _create_table(keys, [senses or None for senses in keys.values()])


def _check_order(name: str, table: _Table, dataset: Dataset) -> None:
  """Checks predictions that have no ids, which are aligned by index."""
  if len(table.ids) != len(dataset.ids):
    raise RefitError(
      f"{name} has {len(table.ids):,} predictions with no id for"
      f" {len(dataset.ids):,} items. Give one for each item in order, or give"
      " both files an `id` field."
    )
  for number, (word, item) in enumerate(
    zip(table.words, dataset.inputs, strict=False), 1
  ):
    target = item if dataset.task == Task.DISAMBIGUATE else item[0]
    names = (target.word.casefold(), (target.lemma or "").casefold())
    if word and target.has_target and str(word).casefold() not in names:
      raise RefitError(
        f"{name}: prediction {number} is for {word!r}, and item {number} is"
        f" {target.word!r}. Keep the order, or give both files an `id` field."
      )
  if not any(table.words) and _has_other_lemmas(
    table.predictions.answers, dataset
  ):
    raise RefitError(
      f"{name} has no `id` field, and in its order most sense keys are of other"
      " words than the gold keys. Keep the order, or give both files an `id` field."
    )


def _index_ids(name: str, ids: Sequence[str]) -> dict[str, int]:
  indices = dict(zip(ids, itertools.count()))
  if "" in indices:
    raise RefitError(
      f"{name}: row {ids.index('') + 1} has no id. Give one to all rows or none."
    )
  if len(indices) < len(ids):
    repeated = next(x for index, x in enumerate(ids) if indices[x] != index)
    raise RefitError(
      f"{name} has two rows with the id {repeated!r}. Give each a unique id."
    )
  return indices


def _has_other_lemmas(answers: Sequence[Any], dataset: Dataset) -> bool:
  """Whether most predicted sense keys are of other words than the gold keys."""
  if dataset.task != Task.DISAMBIGUATE:
    return False
  pairs = zip(answers, dataset.labels, strict=True)
  keys = ((a[0], b[0]) for a, b in pairs if a and "%" in a[0] and "%" in b[0])
  mismatches = [
    a.partition("%")[0].lower() != b.partition("%")[0].lower()
    for a, b in itertools.islice(keys, _SAMPLE_SIZE)
  ]
  return sum(mismatches) > len(mismatches) / 2


def _align_table(name: str, table: _Table, dataset: Dataset) -> Predictions:
  """Joins by id. Items with no ids are numbered from 1, or as a full `table` is."""
  if table.ids and not any(table.ids):
    _check_order(name, table, dataset)
    return table.predictions
  has_ids = any(dataset.ids)
  item_ids = dataset.ids
  if not has_ids:
    numbers = list(map(str, range(len(item_ids) + 1)))
    is_from_zero = set(table.ids) == set(numbers[:-1])
    item_ids = numbers[:-1] if is_from_zero else numbers[1:]
  _index_ids("The input", item_ids)
  if table.ids == item_ids:
    return table.predictions
  indices = _index_ids(name, table.ids)
  order = [indices.get(item_id, -1) for item_id in item_ids]
  matched_count = len(order) - order.count(-1)
  unmatched_count = len(indices) - matched_count
  answers, probabilities, backed_off, _, matches = table.predictions
  aligned = Predictions(
    list(map([*answers, None].__getitem__, order)),
    np.append(probabilities, np.nan)[order],
    list(map([*backed_off, False].__getitem__, order)),
    unmatched_count,
    None if matches is None else np.append(matches, np.nan)[order],
  )
  # Ids such as d000.s000.t000 recur in different benchmarks.
  if unmatched_count and (
    not has_ids
    or matched_count < min(len(indices), len(order)) / 2
    or _has_other_lemmas(aligned.answers, dataset)
  ):
    example = min(indices.keys() - set(item_ids))
    raise RefitError(
      f"{name} has the predictions of another input: {unmatched_count:,} of its"
      f" {len(indices):,} ids, such as {example!r}, match no item. The input's"
      + (
        f" first id is {item_ids[0]!r}."
        if has_ids
        else " rows have no `id`, so they are numbered from 1."
      )
    )
  return aligned


def _convert_index(source: Any, dataset: Dataset) -> Any:
  """Makes a pandas index the ids, if it is named so or has ids of items."""
  if not hasattr(source, "iloc") or source.index.nlevels > 1:
    return source
  frame = source.to_frame("prediction") if source.ndim == 1 else source
  if gold_data.has_id_field(frame.columns):
    return source
  ids = {gold_data.get_id({"id": value}) for value in frame.index}
  is_named = gold_data.has_id_field(frame.index.names)
  # An unnamed integer index is a row number, which may equal an id by chance.
  is_text = frame.index.inferred_type == "string"
  if is_named or (is_text and not ids.isdisjoint(dataset.ids)):
    return frame.rename_axis("id")
  return source


def read_predictions(
  name: str, dataset: Dataset, source: datasets.Source, encoding: str
) -> Predictions:
  """Reads a file, a table, a list of answers, or a dict from id to answer."""
  if isinstance(source, str | os.PathLike):
    with datasets.spool_stream(source) as path:
      return _align_table(
        path, _read_file(path, dataset.task, encoding), dataset
      )
  if not isinstance(source, Mapping) and not records.is_batch(source):
    raise RefitError(
      f"The system {name!r} is of type {type(source).__name__}; expected a model, a"
      " path, or a collection of predictions."
    )
  if isinstance(source, Mapping) and not (
    records.is_batch(source)
    and any(field in source for field in _ANSWER_FIELDS[dataset.task])
  ):
    source = ({"id": key, "prediction": value} for key, value in source.items())
  table = (
    row._replace(location=f"{name}, {row.location.lower()}")
    for row in gold_data.enumerate_records(_convert_index(source, dataset))
  )
  return _align_table(name, _parse_records(name, table, dataset.task), dataset)
