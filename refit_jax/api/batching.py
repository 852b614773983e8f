"""Lets each query take one item or a batch, and shapes its results to match."""

from collections.abc import Callable, Iterable
import itertools
import os
from typing import Any, NamedTuple
import warnings

from refit_jax.api import operand_parsing
from refit_jax.api import queries
from refit_jax.api import query_files
from refit_jax.api.query_files import QueryFile
from refit_jax.formats import targets
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.tasks import batches
from refit_jax.tasks import operands
from refit_jax.text import records
from refit_jax.text import rows
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceLike

type Occurrences = (
  OccurrenceLike | Iterable[OccurrenceLike] | QueryFile | os.PathLike[str]
)


class _OnePair(NamedTuple):
  first: Any
  second: Any


def is_single(source: Any) -> bool:
  if query_files.resolve_query_file(source):
    return False
  return isinstance(source, _OnePair) or not records.is_batch(source)


def parse_targets(occurrences: Any) -> list[Occurrence]:
  """Parses the occurrences of a single query. An invalid one raises."""
  if file := query_files.resolve_query_file(occurrences):
    parsed = rows.parse_rows(file.read_occurrences(), targets.parse_target)
  else:
    parsed = list(
      map(targets.parse_target, records.iterate_records(occurrences))
    )
  if not parsed:
    raise RefitError("Give at least one occurrence, such as 'a river [bank]'.")
  return parsed


def _run_single(query: queries.Query, item: Any) -> Any:
  items = [records.normalize_item(item)]
  (result,) = batches.run_task(query.task, query.parse, items)
  if isinstance(result, RefitError):
    raise result
  return result


def _run_file(query: queries.Query, file: QueryFile) -> list[batches.Row]:
  blocks = queries.iterate_result_blocks(
    query, query.read(file), queries.RowCounts()
  )
  return batches.fill_missing_fields(list(itertools.chain(*blocks)), {})


def _run_batch(query: queries.Query, source: Any) -> list[Any]:
  items = records.iterate_records(source)
  return list(batches.run_task(query.task, query.parse, items))


def collect_rows(query: queries.Query, source: Any) -> Any:
  """Returns one item's result, or a batch's rows, which all have the same keys."""
  if file := query_files.resolve_query_file(source):
    return _run_file(query, file)
  if is_single(source):
    return _run_single(query, source)
  results = _run_batch(query, source)
  groups = [
    [batches.make_error_row(result, query.fields)]
    if isinstance(result, RefitError)
    else result
    if isinstance(result, list)
    else [result]
    for result in results
  ]
  flat_rows = [row for group in groups for row in group]
  filled = iter(
    batches.fill_missing_fields(flat_rows, batches.make_null_row(query.fields))
  )
  # An error with no target has the type of the other results: a list, if no text
  # is marked.
  types = {type(r) for r in results if not isinstance(r, RefitError)}
  return [
    [next(filled) for _ in group]
    if isinstance(result, list)
    or (types == {list} and not isinstance(result, UnknownWordError))
    else next(filled)
    for result, group in zip(results, groups, strict=True)
  ]


def collect_field(
  query: queries.Query,
  source: Any,
  field: str,
  stack: Callable[[list[Any]], Any],
  invalid_value: str = "NaN",
) -> Any:
  """Returns one item's `field`, or `stack` of a batch's, with None for errors.

  `invalid_value` says in the warning what `stack` makes of None.
  """
  if is_single(source):
    return _run_single(query, source)[field]
  if file := query_files.resolve_query_file(source):
    results = _run_file(query._replace(keep_empty_rows=True), file)
  else:
    results = [
      batches.make_error_row(r, [field]) if isinstance(r, RefitError) else r
      for r in _run_batch(query, source)
    ]
  if failed := [i for i, row in enumerate(results) if row[field] is None]:
    warnings.warn(
      f"{len(failed)} of {len(results)} rows are {invalid_value}, first row"
      f" {failed[0]}: {results[failed[0]]['error']}",
      stacklevel=3,
    )
  return stack([row[field] for row in results])


def _is_pair_side(value: Any) -> bool:
  item = records.normalize_item(operand_parsing.wrap_vector(value))
  if isinstance(item, dict):
    has_value = not item.keys().isdisjoint(("text", "vector", "sense"))
    return has_value and "sentence1" not in item
  return isinstance(item, str | Occurrence | operands.Vector)


def create_pairs(first: Any, second: Any) -> Any:
  first, second = map(operand_parsing.wrap_vector, (first, second))
  if second is None:
    is_pair = isinstance(first, list | tuple) and len(first) == 2
    return (
      _OnePair(*first) if is_pair and all(map(_is_pair_side, first)) else first
    )
  if is_single(first) and is_single(second):
    return _OnePair(first, second)
  if any(
    is_single(s) or query_files.resolve_query_file(s) for s in (first, second)
  ):
    raise RefitError(
      "Give two occurrences, two lists of them, or one file of pairs."
    )
  first, second = (list(records.iterate_records(s)) for s in (first, second))
  if len(first) != len(second):
    raise RefitError(
      f"The lists differ in length: {len(first)} and {len(second)}."
    )
  return list(zip(first, second, strict=True))
