"""Defines each query once, for Python and the command line, and runs it on rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from refit_jax.api import annotation_rows
from refit_jax.api import operand_parsing
from refit_jax.api import query_files
from refit_jax.api.query_files import QueryFile
from refit_jax.core.similarity import Measure
from refit_jax.formats import targets
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import batches
from refit_jax.text import headers
from refit_jax.text import occurrence
from refit_jax.text import rows
lazy from refit_jax.tasks import core_inputs
lazy from refit_jax.tasks import disambiguation
lazy from refit_jax.tasks import embedding
lazy from refit_jax.tasks import neighbors
lazy from refit_jax.tasks import similarity
lazy from refit_jax.tasks import word_in_context

_BLOCK_CHARACTERS = 1 << 20
_MIN_ROW_CHARACTERS = _BLOCK_CHARACTERS // batches.BLOCK_SIZE


class Query(NamedTuple):
  task: Callable[[list[Any]], list[Any]]
  fields: tuple[str, ...]  # that are null in a row with no result
  parse: Callable[[Any], Any] = targets.parse_target
  read: Callable[[QueryFile], Iterable[rows.Row]] = functools.partial(
    QueryFile.read_occurrences, keep_empty_rows=True
  )
  # An array needs a row for a blank line: an index is its only identifier.
  keep_empty_rows: bool = False


def _create_operand_query(
  inventory: Inventory, task: Callable[[list[Any]], list[Any]], field: str
) -> Query:
  """`inventory` has the senses that an input may name, besides the model's own."""
  parse = functools.partial(operand_parsing.parse_operand, inventory)
  return Query(task, (field,), parse, QueryFile.read_operands)


def create_embed_query(inventory: Inventory) -> Query:
  task = functools.partial(embedding.embed_occurrences, inventory.sense_model)
  return _create_operand_query(inventory, task, "vector")


def create_sense_vector_query(inventory: Inventory) -> Query:
  parse = functools.partial(operand_parsing.parse_sense, inventory)
  return create_embed_query(inventory)._replace(parse=parse)


def create_core_inputs_query(model: SenseModel) -> Query:
  task = functools.partial(core_inputs.list_input_rows, model)
  return Query(task, ("inputs",))


def create_senses_query(model: SenseModel, top: int) -> Query:
  if not top:
    return Query(functools.partial(embedding.list_senses, model), ("senses",))
  task = functools.partial(neighbors.list_senses_with_neighbors, model, top)
  return Query(task, ("senses",))


def create_neighbors_query(inventory: Inventory, top: int) -> Query:
  task = functools.partial(neighbors.list_neighbors, inventory.sense_model, top)
  return _create_operand_query(inventory, task, "neighbors")


def create_similarity_query(
  inventory: Inventory, measure: str | Measure
) -> Query:
  model = inventory.sense_model
  return Query(
    functools.partial(similarity.compute_similarity, model, measure=measure),
    batches.SIMILARITY_FIELDS,
    functools.partial(operand_parsing.parse_operand_pair, inventory),
    QueryFile.read_pairs,
  )


def create_same_query(
  inventory: Inventory,
  classifier: word_in_context.Classifier | None,
  file: QueryFile | None,
) -> Query:
  """If `file` has a gold file beside it, its pairs count as labeled."""
  return Query(
    functools.partial(word_in_context.classify_pairs, inventory, classifier),
    batches.SAME_FIELDS,
    functools.partial(
      word_in_context.parse_pair,
      generator=inventory.generator,
      has_label=file is not None and file.has_gold_file,
    ),
    QueryFile.read_pairs,
  )


def create_disambiguate_query(
  inventory: Inventory,
  top: int,
  uninformed: bool,
  markup: bool,
  with_vectors: bool = False,
  min_match_probability: float = 0.0,
) -> Query:
  generator = inventory.generator
  minimum = disambiguation.check_min_match_probability(min_match_probability)

  def disambiguate_block(items: list[occurrence.Occurrence]) -> list[Any]:
    results = disambiguation.disambiguate_texts(
      inventory, items, top, uninformed
    )
    for result in results if minimum else ():
      for row in batches.list_result_rows(result):
        disambiguation.clear_unmatched(row, minimum)
    annotation_rows.add_contexts(items, results)
    if with_vectors:
      annotation_rows.add_vectors(inventory.sense_model, results)
    return results

  return Query(
    disambiguate_block,
    (
      *disambiguation.list_fields(inventory, top),
      *annotation_rows.CONTEXT_FIELDS,
      *["vector"] * with_vectors,
    ),
    functools.partial(
      targets.parse_occurrence, markup=markup, generator=generator
    ),
    lambda file: file.read_texts(generator, markup),
  )


@dataclasses.dataclass
class RowCounts:
  """Counts the input rows, and those that have no result."""

  total: int = 0
  skipped_blank: int = 0  # not in `total`
  unknown: int = 0
  empty: int = 0
  without_targets: int = 0
  malformed: int = 0
  first_error: str = ""

  def add_error(self, location: str, error: RefitError) -> None:
    if isinstance(error, UnknownWordError):
      self.unknown += 1
    elif isinstance(error, occurrence.EmptyRecordError):
      self.empty += 1
    else:
      self.first_error = self.first_error or f"{location}: {error}"
      self.malformed += 1


def _get_id_fields(row: rows.Row) -> batches.Row:
  record = row.value if isinstance(row.value, dict) else {}
  ids = {name: record[name] for name in ("id", "idx") if name in record}
  return ids | (row.result_fields or {})


def _weigh_rows(source: Iterable[rows.Row]) -> Iterator[tuple[rows.Row, int]]:
  """Yields each row with its size in a block. An idle pipe ends the block.

  Consecutive records of one document share its text, which counts once.
  """
  previous: dict[str, Any] = {}
  for row in source:
    size = len(row.value) if isinstance(row.value, str) else 0
    if not row.result_fields:  # else it is one of many targets in its text
      size += len(getattr(row.value, "text", ""))
    if isinstance(record := row.value, dict):
      for name, cell in record.items():
        if not isinstance(cell, str):
          continue
        if cell == previous.get(name):
          record[name] = previous[name]
        else:
          size += len(cell)
      previous = record
    size = _BLOCK_CHARACTERS if row.is_input_idle else size
    yield row, max(size, _MIN_ROW_CHARACTERS)


def _skip_blank_rows(
  source: Iterable[rows.Row], counts: RowCounts
) -> Iterator[rows.Row]:
  for row in source:
    if isinstance(row.value, headers.EmptyRow):
      counts.skipped_blank += 1
    else:
      yield row


def iterate_result_blocks(
  query: Query,
  source: Iterable[rows.Row],
  counts: RowCounts,
  is_batch: bool = True,
) -> Iterator[list[batches.Row]]:
  """Yields blocks of result rows in input order, and updates `counts`.

  Unless `is_batch`, rows have no `error` field, and an invalid text raises.
  """
  null_row = batches.make_null_row(query.fields)
  if not query.keep_empty_rows:
    source = _skip_blank_rows(source, counts)
  for weighted_rows in batches.split_weighted_blocks(
    _weigh_rows(source), lambda item: item[1], _BLOCK_CHARACTERS
  ):
    block = [row for row, _ in weighted_rows if row is not query_files.FLUSH]
    results = batches.run_task(
      query.task, query.parse, [row.value for row in block]
    )
    result_rows = []
    for row, result in zip(block, results, strict=True):
      counts.total += 1
      ids = _get_id_fields(row)
      if isinstance(result, list):
        counts.without_targets += not result
        result_rows += [ids | {"line": row.line} | word for word in result]
      elif not isinstance(result, RefitError):
        result_rows.append(ids | result | (row.result_fields or {}))
      elif not (is_batch or row.result_fields):
        raise result
      else:
        counts.add_error(row.location, result)
        error_row = batches.make_error_row(result, query.fields)
        result_rows.append(ids | error_row | (row.result_fields or {}))
    if is_batch and result_rows:
      result_rows = batches.fill_missing_fields(result_rows, null_row)
      null_row = dict.fromkeys(result_rows[0])
    yield result_rows


def stack_values(values: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
  """Stacks `values`, which each have `shape`, with NaN in place of None."""
  array = np.full((len(values), *shape), np.nan, np.float32)
  for index, value in enumerate(values):
    if value is not None:
      array[index] = value
  return array
