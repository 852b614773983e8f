"""Parses the rows of a user's inventory."""

from collections.abc import Iterable, Mapping
import dataclasses
import difflib
import functools
import re
from typing import Any

from refit_jax.runtime.errors import RefitError
from refit_jax.text import occurrence
from refit_jax.text import records
from refit_jax.text.files import PathLike
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.tokens import Tokenizer
lazy from refit_jax.lexicon import user_tables

# Unlike a model's words, headwords may be numbers or have symbols: "401", "C++".
HEADWORD_TOKENIZER = Tokenizer(r"\w+(?:\u00ad\w+)*|\S")
FIELDS = (
  *("id", "lemma", "example", "start", "end"),
  *("gloss", "pos", "count", "forms", "expansion", "synonyms"),
)
# A row that lacks a field may give it under the first of these names that it has.
ALIASES = {
  "lemma": ("acronym", "abbreviation", "term", "headword", "word"),
  "gloss": ("definition", "meaning", "description"),
  "expansion": ("longform", "fullform"),
  "synonyms": ("synonym",),
}


class MisspelledFieldError(RefitError):
  """An error of a whole column, so its rows must not be skipped."""


@dataclasses.dataclass(frozen=True)
class Entry:
  id: str
  lemma: str | None
  pos: str | None = None
  gloss: str | None = None
  count: float | None = None
  forms: tuple[str, ...] = ()
  examples: tuple[Occurrence, ...] = ()
  ignored_fields: frozenset[str] = frozenset()
  synonyms: tuple[str, ...] = ()  # an acronym's expansion is the first

  @property
  def definition(self) -> str:
    """The synonyms and the gloss, as one text; possibly empty."""
    return ", ".join(filter(None, (*self.synonyms, self.gloss)))

  def check_content(self, has_examples: bool) -> None:
    if not self.lemma or not (has_examples or self.definition):
      missing = "an example or a gloss" if self.lemma else "a lemma"
      ignored = ", ".join(sorted(self.ignored_fields))
      raise RefitError(
        f"The sense {self.id!r} needs {missing}, in a field of that name."
        + f" These are not read: {ignored}." * bool(ignored)
      )

  def merge_fields(self, other: Entry) -> Entry:
    """Merges all but the examples of a later row, whose cells may be blank."""
    if other is self:
      return self
    changes: dict[str, Any] = {}
    for name in ("lemma", "pos", "count"):
      old, new = getattr(self, name), getattr(other, name)
      if None not in (old, new) and str(old).lower() != str(new).lower():
        raise RefitError(
          f"The sense {self.id!r} has both {old!r} and {new!r} as its {name}."
          " Give each sense an id of its own, such as bank.1."
        )
      changes[name] = new if old is None else old
    return dataclasses.replace(
      self,
      gloss=self.gloss or other.gloss,
      forms=tuple(dict.fromkeys(self.forms + other.forms)),
      synonyms=tuple(dict.fromkeys(self.synonyms + other.synonyms)),
      ignored_fields=self.ignored_fields | other.ignored_fields,
      **changes,
    )


def _parse_text(value: Any) -> str | None:
  return None if value is None else str(value).strip() or None


def _parse_count(value: Any) -> float | None:
  if (text := _parse_text(value)) is None:
    return None
  # pandas writes 12.0. But 1.200 may mean 1,200, so it is rejected.
  if re.fullmatch(r"[0-9]{1,18}(\.00?)?", text):
    return float(text)
  raise RefitError(
    f"A count must be a whole number, in digits alone, not {value!r}."
  )


@functools.lru_cache(256)
def map_fields(names: tuple[str, ...]) -> tuple[dict[str, str], frozenset[str]]:
  """Returns the name that has each field, and the names that are not read.

  Raises for a name that is probably a misspelled field.
  """
  sources = {
    field: name
    for field in FIELDS
    for name in reversed((field, *ALIASES.get(field, ())))
    if name in names
  }
  ignored = frozenset(map(str, names)) - {"", *sources.values()}
  missing = [x for x in (*FIELDS, "definition") if x not in {*sources, *names}]
  for name in ignored:
    for match in difflib.get_close_matches(name, missing, 1, 0.8):
      raise MisspelledFieldError(
        f"The field {name!r} is not read. Name it {match!r}."
      )
  return sources, ignored


def _check_target(entry: Entry, example: Occurrence) -> None:
  """Rejects a stray mark such as "[sic]", which would become a listed form."""
  word, lemma = example.word.lower(), (entry.lemma or "").lower()
  is_related = (
    word[:1] == lemma[:1]
    or lemma in word
    or word in map(str.lower, entry.forms)
  )
  if not is_related and lemma in HEADWORD_TOKENIZER.find_words(example.text):
    raise RefitError(
      f"The example marks {example.word!r}, and leaves {entry.lemma!r} unmarked."
      r" Write the text's own brackets as \[ and \], or list that form."
    )


def _parse_forms(value: Any) -> tuple[str, ...]:
  """Reads a list, or else a cell whose forms are separated by , ; or |."""
  if value is None:
    return ()
  forms = records.parse_list(value)
  if isinstance(value, str) and forms == [value]:
    forms = re.split(r"[,;|]", value)
  return tuple(filter(None, map(_parse_text, forms)))


def _parse_examples(value: Any) -> list[Any]:
  """Reads a list of texts, or one text: "[401]" is a marked word, not a list."""
  texts = records.parse_list(value)
  is_marked = isinstance(value, str) and not all(type(t) is str for t in texts)
  return [value] if is_marked else texts


def parse_entry(record: Any) -> Entry:
  """A row with no id needs a lemma and a definition, and gets a blank id."""
  is_mapping = isinstance(record, Mapping)
  record = occurrence.drop_missing_fields(record) if is_mapping else {}
  sources, ignored_fields = map_fields(tuple(record))
  row = {field: record[name] for field, name in sources.items()}
  examples = [
    occurrence.parse_row({**row, "example": text}, "example")
    for text in (_parse_examples(row["example"]) if "example" in row else ())
    if _parse_text(text)
  ]
  expansion = _parse_text(row.get("expansion"))
  entry = Entry(
    _parse_text(row.get("id")) or "",
    _parse_text(row.get("lemma")),
    occurrence.parse_pos(row.get("pos")),
    _parse_text(row.get("gloss")),
    _parse_count(row.get("count")),
    _parse_forms(row.get("forms")),
    tuple(example for example in examples if example.text.strip()),
    ignored_fields,
    ((expansion,) if expansion else ()) + _parse_forms(row.get("synonyms")),
  )
  if not (entry.id or (entry.lemma and entry.definition)):
    raise RefitError(
      "A sense needs an id, a lemma and an example, or else a term and a"
      " definition; this row has the fields"
      f" {', '.join(map(str, record)) or '(none)'}."
    )
  for example in entry.examples:
    _check_target(entry, example)
  return entry


def parse_entries(source: Iterable[Any]) -> list[Entry]:
  """The first invalid row raises."""
  entries, problems = user_tables.parse_table(user_tables.list_rows(source))
  if problems:
    raise RefitError(problems[0])
  return entries


def read_entries(path: PathLike, encoding: str = "utf-8") -> list[Entry]:
  """Skips invalid rows, with a warning that names them."""
  entries, problems = user_tables.load_table(path, encoding)
  user_tables.warn_about_rows(problems)
  return entries


def serialize_entry(entry: Entry) -> dict[str, Any]:
  return {
    "id": entry.id,
    "lemma": entry.lemma,
    "pos": entry.pos,
    "gloss": entry.gloss,
    "count": entry.count,
    "forms": entry.forms,
    **({"synonyms": entry.synonyms} if entry.synonyms else {}),
    "examples": [(e.text, e.start, e.end) for e in entry.examples],
  }


def deserialize_entry(record: Mapping[str, Any]) -> Entry:
  return Entry(
    record["id"],
    record["lemma"],
    record["pos"],
    record["gloss"],
    record["count"],
    tuple(record["forms"]),
    tuple(Occurrence(*example) for example in record["examples"]),
    synonyms=tuple(record.get("synonyms", ())),
  )
