"""A word in its context, and the ways that users write one."""

from collections.abc import Iterable, Mapping
import dataclasses
import functools
import math
import operator
import re
from typing import Any, NamedTuple
import unicodedata

from jaxtyping import Bool, Int
import numpy as np

from refit_jax.runtime.errors import RefitError

_POS_NAMES = {
  "n": ("n", "noun", "propn"),
  "v": ("v", "verb"),
  "a": ("a", "s", "j", "adj", "adjective"),
  "r": ("r", "adv", "adverb"),
}
_POS = {name: pos for pos, names in _POS_NAMES.items() for name in names}
_NOT_A_SPAN = (
  "The offsets {} to {} are not a span of the text, which has {} characters."
)
ESCAPE_ADVICE = (
  r"Write the text's own brackets as \[ and \], or give offsets in JSON Lines;"
  " `disambiguate` also has --nomarkup (markup=False in Python)."
)
_CITATION = re.compile(r"[0-9][0-9, –-]*|citation needed")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MARKUP = re.compile(r"\\([\[\]])|\[((?:\\[\[\]]|[^\[\]])*)\]")
_ONE_MARK = re.compile(r"([^\[\]\\]*)\[([^\[\]\\]*)\]([^\[\]\\]*)")
_ESCAPE = re.compile(r"\\([\[\]])")


class EmptyRecordError(RefitError):
  """A record has no values. Its null result keeps later indices aligned."""

  def __init__(self, message: str = "The row is empty."):
    super().__init__(message)


@dataclasses.dataclass(frozen=True, slots=True)
class Occurrence:
  """The target is `text[start:end]`.

  A gloss has no target: its span is empty, `lemma` names the word, and all of
  the text is context. `sentence` bounds the target's sentence in a longer text.
  """

  text: str
  start: int = 0
  end: int = 0
  lemma: str | None = None
  pos: str | None = None
  sentence: tuple[int, int] | None = None

  def __post_init__(self) -> None:
    if not 0 <= self.start <= self.end <= len(self.text):
      raise RefitError(_NOT_A_SPAN.format(self.start, self.end, len(self.text)))

  @property
  def has_target(self) -> bool:
    return self.end > self.start

  @property
  def word(self) -> str:
    return self.text[self.start : self.end] or self.lemma or ""


class OccurrenceBatch(tuple[Occurrence, ...]):
  """Occurrences, with each field as a column that is computed once."""

  def _get_column(self, name: str) -> list[Any]:
    return list(map(operator.attrgetter(name), self))

  @functools.cached_property
  def texts(self) -> list[str]:
    return self._get_column("text")

  @functools.cached_property
  def starts(self) -> Int[np.ndarray, " rows"]:
    return np.array(self._get_column("start"), np.int64)

  @functools.cached_property
  def ends(self) -> Int[np.ndarray, " rows"]:
    return np.array(self._get_column("end"), np.int64)

  @functools.cached_property
  def lemmas(self) -> list[str | None]:
    return self._get_column("lemma")

  @functools.cached_property
  def targets(self) -> list[str]:
    """The text of each span; empty for a gloss."""
    return [item.text[item.start : item.end] for item in self]

  @property
  def target_mask(self) -> Bool[np.ndarray, " rows"]:
    return self.ends > self.starts

  def take(self, rows: Int[np.ndarray, " n"]) -> OccurrenceBatch:
    return OccurrenceBatch(map(self.__getitem__, rows.tolist()))


def create_lemma_batch(lemmas: Iterable[str | None]) -> OccurrenceBatch:
  """Returns a batch that names words, and has no context."""
  return OccurrenceBatch(Occurrence("", lemma=lemma) for lemma in lemmas)


class LabeledOccurrence(NamedTuple):
  """An occurrence and its gold sense keys, any of which is correct."""

  id: str
  occurrence: Occurrence
  senses: tuple[str, ...] = ()


type OccurrenceLike = str | Mapping[str, Any] | Occurrence
type Pair = tuple[Occurrence, Occurrence]


def parse_pos(name: Any) -> str | None:
  if name is None or name == "":
    return None
  if (pos := _POS.get(str(name).strip().lower())) is None:
    raise RefitError(f"Unknown part of speech {name!r}: use n, v, a or r.")
  return pos


@functools.lru_cache(2)  # Consecutive rows often share one long document.
def _has_surrogate(text: str) -> bool:
  return bool(_SURROGATE.search(text))


def _check_unicode(text: str) -> None:
  if not text.isascii() and _has_surrogate(text):
    raise RefitError("The text has broken characters: give it as UTF-8.")


def _trim_span(text: str, start: int, end: int) -> tuple[int, int]:
  target = text[start:end]
  if not target.strip():
    raise RefitError("The target is blank: mark a word, as in 'a [bank]'.")
  return end - len(target.lstrip()), start + len(target.rstrip())


def _remove_markup(marked: str) -> tuple[str, list[tuple[int, int]]]:
  """Returns the text without its markup, and the spans that were in brackets."""
  if single_mark := _ONE_MARK.fullmatch(marked):
    left, target, right = single_mark.groups()
    return left + target + right, [(len(left), len(left) + len(target))]
  text, targets, offset = "", [], 0
  for match in _MARKUP.finditer(marked):
    text += marked[offset : match.start()]
    offset = match.end()
    if match[1]:
      text += match[1]
    else:
      target = _ESCAPE.sub(r"\1", match[2])
      targets.append((len(text), len(text) + len(target)))
      text += target
  return text + marked[offset:], targets


def parse_marked(marked: str, lemma: str | None = None) -> Occurrence:
  r"""Reads `the river [bank]`. Write the text's own brackets as \[ and \].

  Offsets point into the text without its markup. Text with no mark gives an
  occurrence with no target.
  """
  _check_unicode(marked)
  text, targets = _remove_markup(marked)
  if len(targets) > 1:
    raise RefitError(
      f"{len(targets)} spans are in brackets, and only the target may be."
      f" {ESCAPE_ADVICE}"
    )
  parsed = Occurrence(text, *(_trim_span(text, *targets[0]) if targets else ()))
  if _CITATION.fullmatch(parsed.word) and parsed.word != lemma:
    raise RefitError(
      f"[{parsed.word}] looks like a citation, not a target. {ESCAPE_ADVICE}"
    )
  return parsed


def drop_missing_fields(row: Mapping[str, Any]) -> dict[str, Any]:
  """Omits the fields that pandas has filled with NaN."""
  return {
    k: v for k, v in row.items() if not (isinstance(v, float) and math.isnan(v))
  }


def _parse_offset(row: Mapping[str, Any], name: str) -> int:
  value = row.get(name)
  # Spreadsheets give text, and pandas gives floats.
  if re.fullmatch(r"[0-9]{1,15}(\.0*)?", str(value).strip()):
    return int(float(str(value)))
  raise RefitError(f"'{name}' must be a character offset, not {value!r}.")


def _is_inside_word(text: str, offset: int) -> bool:
  """Tests only cased letters, as their scripts put spaces between words."""
  neighbors = text[offset - 1 : offset + 1] if offset else ""
  return len(neighbors) == 2 and all(c.lower() != c.upper() for c in neighbors)


def _resembles_lemma(form: str, lemma: str) -> bool:
  """Whether `form` can be an inflection of `lemma`, as "Häuser" is of "Haus".

  A span that is shifted from its word has an adjacent space or punctuation
  mark, or else other initial letters.
  """
  form, lemma = (
    re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)).lower()
    for text in (form, lemma.replace("_", " "))
  )
  stem = lemma[: math.ceil(len(lemma) / 2)]
  return form == lemma or (form.isalpha() and form.startswith(stem))


def parse_row(
  row: Mapping[str, Any],
  text_field: str = "text",
  suffix: str = "",
  markup: bool = True,
) -> Occurrence:
  """Reads a row's text, offsets (or else brackets), lemma and pos."""
  row = drop_missing_fields(row)
  if not row:
    raise EmptyRecordError
  text = row.get(text_field + suffix)
  if not isinstance(text, str):
    raise RefitError(
      f"A row needs text in '{text_field}{suffix}'; this one has the fields"
      f" {', '.join(map(str, row)) or '(none)'}."
    )
  _check_unicode(text)
  lemma = row.get("lemma" + suffix) or row.get("lemma")
  lemma = str(lemma).strip() if lemma else None
  pos = parse_pos(row.get("pos" + suffix) or row.get("pos"))
  names = ("start" + suffix, "end" + suffix)
  # An annotation's `start` and `end` locate it in its file, and not in `text`.
  if is_annotation := not suffix and row.get("textstart") not in (None, ""):
    names = ("textstart", "textend")
  if all(row.get(name) in (None, "") for name in names):
    parsed = parse_marked(text, lemma) if markup else Occurrence(text)
    return Occurrence(parsed.text, parsed.start, parsed.end, lemma, pos)
  start, end = (_parse_offset(row, name) for name in names)
  if not start < end <= len(text):
    raise RefitError(_NOT_A_SPAN.format(start, end, len(text)))
  # Offsets in bytes, or into another copy of the text, would pick a wrong word.
  splits_word = _is_inside_word(text, start) or _is_inside_word(text, end)
  is_intended = (is_annotation and text[start:end] == row.get("word")) or (
    splits_word and lemma and _resembles_lemma(text[start:end], lemma)
  )
  if splits_word and not is_intended:
    raise RefitError(
      f"The offsets {start} to {end} give {text[start:end]!r}, which splits a"
      " word. Count characters from 0, with the end excluded; to mean part of"
      " a word, give that part's lemma too, or put it in brackets."
    )
  return Occurrence(text, *_trim_span(text, start, end), lemma, pos)


def parse_occurrence(value: OccurrenceLike) -> Occurrence:
  """Parses marked text or a row. The result may have no target."""
  if isinstance(value, Occurrence):
    return value
  if isinstance(value, str):
    return parse_marked(value)
  if isinstance(value, Mapping):
    return parse_row(value)
  if value is None:
    raise EmptyRecordError
  raise RefitError(
    "Expected marked text, or a row with text, start and end; got"
    f" {type(value).__name__}."
  )


def parse_target(value: OccurrenceLike) -> Occurrence:
  """As `parse_occurrence`, for a value that must name its word."""
  occurrence = parse_occurrence(value)
  if not occurrence.word:
    raise RefitError(
      "No target is marked: put one word in brackets, as in 'the river"
      " [bank] was muddy'."
    )
  return occurrence
