"""Formats occurrences for a user to label, and reads them back as examples."""

from collections.abc import Iterable
import os
import re
from typing import Any, NamedTuple

from refit_jax.formats import targets
from refit_jax.lexicon import user_tables
from refit_jax.lexicon.candidates.headwords import HeadwordCandidates
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime.errors import RefitError
from refit_jax.text import rows
from refit_jax.text.files import PathLike
from refit_jax.text.occurrence import Occurrence

NO_SENSE = "none"  # the label of an occurrence that has no listed sense
_CONTEXT_RADIUS = 300  # characters
# `escaping.escape_formula` adds this apostrophe.
_FORMULA_PREFIX = re.compile(r"^'(?=\s*[-=+@])")


class Labels(NamedTuple):
  listed: list[Entry]  # each adds an example to a sense
  unlisted: list[Entry]  # labeled `NO_SENSE`, with their lemma as the id
  problems: list[str]


def trim_context(target: Occurrence) -> Occurrence:
  """Returns `target` in a short passage of whole words, with single spaces."""
  start = max(target.start - _CONTEXT_RADIUS, 0)
  end = target.end + _CONTEXT_RADIUS
  left, word, right = (
    re.sub(r"\s+", " ", target.text[a:b])
    for a, b in (
      (start, target.start),
      (target.start, target.end),
      (target.end, end),
    )
  )
  if start and " " in left:
    left = left.partition(" ")[2]
  if end < len(target.text) and " " in right:
    right = right.rpartition(" ")[0]
  left = left.lstrip()
  return Occurrence(left + word + right.rstrip(), len(left), len(left + word))


def format_marked(target: Occurrence) -> str:
  """Inverts `occurrence.parse_marked`."""
  text, start, end = target.text, target.start, target.end
  left, word, right = (
    re.sub(r"[\[\]]", r"\\\g<0>", part)
    for part in (text[:start], text[start:end], text[end:])
  )
  return f"{left}[{word}]{right}" if word else left + right


def _parse_label(generator: HeadwordCandidates, row: Any) -> Entry | None:
  """Returns None for a row with no sense, and a blank id for `NO_SENSE`."""
  if isinstance(row, RefitError):
    raise row
  if not isinstance(row, dict):
    raise RefitError("Expected a row with text and sense.")
  row = {
    name: _FORMULA_PREFIX.sub("", value) if isinstance(value, str) else value
    for name, value in row.items()
  }
  if not (key := str(row.get("sense", "")).strip()):
    return None
  target, lexicon = targets.parse_target(row, generator), generator.lexicon
  groups = generator.group_by_pos(target).values()
  sense_ids = [*group.sense_ids for group in groups]
  keys = list(map(lexicon.get_key, sense_ids))
  if not keys:
    raise RefitError(f"The inventory has no sense for {target.word!r}.")
  example = Occurrence(target.text, target.start, target.end)
  # pandas writes the id 1 as 1.0, in a column that has an empty cell.
  for sense in filter(keys.__contains__, (key, key.removesuffix(".0"))):
    return Entry(sense, None, examples=(example,))
  if key.lower() != NO_SENSE:
    raise RefitError(
      f"{key!r} is not a sense of {target.word!r}: choose from"
      f" {', '.join(keys[:20])} or {NO_SENSE}, or add it to the inventory."
    )
  return Entry("", lexicon.entries[sense_ids[0]].lemma, examples=(example,))


def load_labels(
  source: PathLike | Iterable[Any], generator: HeadwordCandidates, encoding: str
) -> Labels:
  table = (
    rows.read_rows(source, ("text", "sense"), encoding, allow_plain_lines=False)
    if isinstance(source, str | os.PathLike)
    else user_tables.list_rows(source)
  )
  labels = Labels([], [], [])
  for location, row, *_ in table:
    try:
      entry = _parse_label(generator, row)
    except RefitError as error:
      labels.problems.append(f"{location}: {error}")
      continue
    if entry and entry.id:
      labels.listed.append(entry)
    elif entry:
      key = generator.lexicon.normalize_form(entry.lemma or "")
      labels.unlisted.append(Entry(key, key, examples=entry.examples))
  return labels
