"""Reads a user's inventory as a whole: its header, missing ids and invalid rows."""

import collections
from collections.abc import Iterable, Iterator, Sequence
import contextlib
import dataclasses
import itertools
import os
from typing import Any, NamedTuple
import unicodedata
import warnings

from refit_jax.lexicon import user_entries
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime.errors import RefitError
from refit_jax.text import binary_tables
from refit_jax.text import delimited
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import passages
from refit_jax.text import records
from refit_jax.text import rows

_TERM_COLUMNS = ("lemma", *user_entries.ALIASES["lemma"])
_CONTENT_FIELDS = {"id", "gloss", "example", "expansion", "synonyms"}
_SAMPLE_ROWS = 10
_MAX_WARNED_ROWS = 1000


class Table(NamedTuple):
  entries: list[Entry]  # one for each valid row
  problems: list[str]  # one for each other row, with its location


def list_rows(source: Iterable[Any]) -> list[rows.Row]:
  numbered = enumerate(records.iterate_records(source), 1)
  return [rows.Row(f"Row {number}", row) for number, row in numbered]


def _generate_ids(entries: dict[int, Entry]) -> None:
  """Numbers each term's distinct definitions in order: "bank.1", "bank.2"."""
  used_ids = {entry.id for entry in entries.values()}
  counts: collections.Counter[str] = collections.Counter()
  ids: dict[tuple[Any, ...], str] = {}
  for index, entry in entries.items():
    if entry.id:
      continue
    stem = "_".join(unicodedata.normalize("NFC", entry.lemma or "").split())
    key = stem, entry.pos, entry.definition
    while key not in ids:
      counts[stem] += 1
      if (sense_id := f"{stem}.{counts[stem]}") not in used_ids:
        ids[key] = sense_id
    entries[index] = dataclasses.replace(entry, id=ids[key])


def parse_table(table: Iterable[rows.Row]) -> Table:
  entries: dict[int, Entry] = {}
  locations, errors = [], {}
  for index, (location, value, *_) in enumerate(table):
    locations.append(location)
    try:
      if isinstance(value, RefitError):
        raise value
      entries[index] = user_entries.parse_entry(value)
    except user_entries.MisspelledFieldError as error:
      raise RefitError(f"{location}: {error}") from error
    except RefitError as error:
      errors[index] = str(error)
  _generate_ids(entries)
  merged: dict[str, Entry] = {}
  for index, entry in entries.items():
    try:
      merged[entry.id] = merged.get(entry.id, entry).merge_fields(entry)
    except RefitError as error:
      errors[index] = str(error)
  with_examples = {
    e.id for index, e in entries.items() if e.examples and index not in errors
  }
  for index, entry in entries.items():
    try:
      merged[entry.id].check_content(entry.id in with_examples)
    except RefitError as error:
      errors.setdefault(index, str(error))
  return Table(
    [entry for index, entry in entries.items() if index not in errors],
    [f"{locations[index]}: {errors[index]}" for index in sorted(errors)],
  )


def _read_headerless(path: files.PathLike, encoding: str) -> Iterator[rows.Row]:
  """Yields nothing unless most of the first lines have two cells."""
  with files.open_text(path, encoding) as stream:
    chunks = passages.iterate_lines(stream, rows.MAX_LINE_LENGTH)
    lines = rows.iterate_complete_lines(path, chunks)
    head = list(itertools.islice(lines, _SAMPLE_ROWS))
    texts = [text for _, text in head if text.strip()]
    if "".join(texts).lstrip().startswith(("{", "[")):  # JSON
      return
    for delimiter in "\t,;":
      cells = (delimited.split_line(text, delimiter) for text in texts)
      widths = [len(headers.parse_field_names(row)) for row in cells]
      if widths[:1] == [2] and 2 * widths.count(2) > len(widths):
        body = delimited.parse_rows(
          itertools.chain(head, lines), delimiter, rows.MAX_LINE_LENGTH, 2
        )
        for line, row in headers.make_records(
          path, ["term", "definition"], body
        ):
          if row:
            yield rows.Row(f"{path}, line {line}", row, line)
        return


def _has_content(names: Iterable[str]) -> bool:
  """Whether a field that describes a sense is among `names`, even misspelled."""
  try:
    sources, _ = user_entries.map_fields(tuple(names))
  except user_entries.MisspelledFieldError:
    return True
  return not _CONTENT_FIELDS.isdisjoint(sources)


def _read_rows(path: files.PathLike, encoding: str) -> Iterable[rows.Row]:
  """A pipe can be read only once, so its header must have `lemma`."""
  is_file, fallback = os.path.isfile(os.path.expanduser(path)), None
  for column in _TERM_COLUMNS if is_file else _TERM_COLUMNS[:1]:
    table = rows.read_rows(path, (column,), encoding, allow_plain_lines=False)
    with contextlib.suppress(headers.MissingFieldError):
      head = list(itertools.islice(table, _SAMPLE_ROWS))
      if any(isinstance(x.value, dict) and _has_content(x.value) for x in head):
        return itertools.chain(head, table)
      # That header may be the entry of "word" or "term", in a file with no header.
      fallback = fallback or itertools.chain(head, table)
  if is_file and binary_tables.detect_format(path) is None:
    pairs = list(_read_headerless(path, encoding))
    first = pairs[0].value if pairs else None
    if isinstance(first, dict) and not (
      fallback and _has_content(headers.parse_field_names(first.values()))
    ):
      return pairs
  if fallback:
    return fallback
  raise RefitError(
    f"{path} needs a header row that has lemma (or term), or one JSON object on"
    " each line, or just two columns: a term and its definition."
  )


def load_table(path: files.PathLike, encoding: str = "utf-8") -> Table:
  """Raises if no row is valid."""
  entries, problems = table = parse_table(_read_rows(path, encoding))
  if not entries:
    default = f"{path} has no senses: give each a row under the header."
    raise RefitError(next(iter(problems), default))
  return table


def warn_about_rows(problems: Sequence[str]) -> None:
  for problem in problems[:_MAX_WARNED_ROWS]:
    warnings.warn(f"Skipped {problem}", stacklevel=4)
  if (count := len(problems) - _MAX_WARNED_ROWS) > 0:
    warnings.warn(
      f"Skipped {count:,} more rows. `refit validate` lists all of them.",
      stacklevel=4,
    )
