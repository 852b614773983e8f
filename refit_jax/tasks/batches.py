"""Runs a task over a stream, in which an invalid row affects no other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
import itertools
import numbers
from typing import Any

from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.tasks import results
from refit_jax.text.occurrence import Occurrence

BLOCK_SIZE = 2048
TARGET_FIELDS = ("word", "start", "end")
SIMILARITY_FIELDS = ("word1", "word2", "similarity")
SAME_FIELDS = (
  *("word1", "word2", "same", "probability"),
  *("sense1", "sense2", "method", "backed_off", "has_training_example"),
)

type Row = dict[str, Any]


def split_blocks[T](
  items: Iterable[T], size: int = BLOCK_SIZE
) -> Iterator[list[T]]:
  iterator = iter(items)
  while block := list(itertools.islice(iterator, size)):
    yield block


def split_weighted_blocks[T](
  items: Iterable[T], get_weight: Callable[[T], int], limit: int
) -> Iterator[list[T]]:
  """A block ends with the item that brings its weight to `limit`."""
  block, weight = [], 0
  for item in items:
    block.append(item)
    if (weight := weight + get_weight(item)) >= limit:
      yield block
      block, weight = [], 0
  if block:
    yield block


def try_parse[T](parse: Callable[[Any], T], item: Any) -> T | RefitError:
  try:
    return item if isinstance(item, RefitError) else parse(item)
  except RefitError as error:
    return error


def run_task[T](
  task: Callable[[list[T]], list[Any]],
  parse: Callable[[Any], T],
  items: Iterable[Any],
  size: int = BLOCK_SIZE,
) -> Iterator[Any]:
  """Yields a result or a `RefitError` for each of `items`, in order."""
  forking.check_jax_usable()
  for block in split_blocks(items, size):
    parsed = [try_parse(parse, item) for item in block]
    valid_items = [item for item in parsed if not isinstance(item, RefitError)]
    outputs = iter(task(valid_items) if valid_items else ())
    for item in parsed:
      yield item if isinstance(item, RefitError) else next(outputs)


def list_result_rows(result: Any) -> list[Row]:
  """Returns the rows of a result, which is a row, a list of them or an error."""
  if isinstance(result, list):
    return result
  return [result] if isinstance(result, dict) else []


def check_top(top: Any, name: str = "top") -> int:
  if not isinstance(top, numbers.Integral) or int(top) < 1:
    raise RefitError(f"{name} must be an integer, 1 or more, not {top!r}.")
  return int(top)


def make_null_row(fields: Sequence[str]) -> Row:
  """Returns a task's result `fields`, its target's, and `error`, all None."""
  target_fields = () if {"word1", "same"} & {*fields} else TARGET_FIELDS
  return dict.fromkeys((*target_fields, *fields, "error"))


def make_error_row(error: RefitError, fields: Sequence[str]) -> Row:
  """Returns the row that represents `error` in a batch's results."""
  row = make_null_row(fields)
  target = getattr(error, "result_fields", {}) if "word" in row else {}
  return row | target | {"error": str(error)}


def fill_missing_fields(rows: Sequence[Row], null_row: Row) -> list[Row]:
  """Gives `rows` the same keys in the same order: theirs, and `null_row`'s.

  Arrow takes its columns from the first row alone.
  """
  layouts = dict.fromkeys(map(tuple, (*rows, null_row)))
  template = dict.fromkeys(
    itertools.chain(*sorted(layouts, key=len, reverse=True))
  )
  return [template | row for row in rows]


def create_unknown_error(occurrence: Occurrence) -> UnknownWordError:
  return UnknownWordError(
    f"The model doesn't know {occurrence.word!r}. Check the spelling, or use"
    " a model trained or built on text that has it.",
    dict(describe_target(occurrence)),
  )


def describe_target(occurrence: Occurrence) -> results.Target:
  return {
    "word": occurrence.word,
    "start": occurrence.start,
    "end": occurrence.end,
  }
