"""Reads gold senses: a table's `sense` field, or all-words XML and its keys."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import dataclasses
import functools
import os
import re
from typing import Any, TypedDict

from refit_jax.formats import targets as target_parsing
from refit_jax.formats import wsd_xml
from refit_jax.lexicon import protocol
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks.labeled_examples import NO_SENSE
from refit_jax.text import files
from refit_jax.text import occurrence
from refit_jax.text import records
from refit_jax.text import rows
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

MISSING_VALUES = frozenset(("", "-", "na", "n/a", "nan", "none", "null"))
_ID_FIELDS = ("id", "idx", "instanceid")
_DOCUMENT_FIELDS = ("document", "documentid", "doc", "docid")
_SENSE_KEY = re.compile(r"(.+)%([1-5]):")
_KEY_SEPARATOR = re.compile(r"[\s,;|]+")
_MAX_CHECKED_KEYS = 5000


class InvalidInstance(TypedDict):
  id: str
  error: str


@dataclasses.dataclass(frozen=True)
class GoldSet:
  """The occurrences to score, and the counts of records that cannot be scored."""

  labeled: list[LabeledOccurrence]
  document_ids: list[int]
  key_path: files.PathLike | None = None  # if labels were joined by id
  instances_without_key: int = 0
  keys_without_instance: int = 0
  invalid_instances: Sequence[InvalidInstance] = ()


def index_documents(names: Iterable[Any]) -> list[int]:
  ids: dict[Any, int] = {}
  return [ids.setdefault(name, len(ids)) for name in names]


def format_cell(value: Any) -> str:
  """pandas converts 1 to 1.0, in a column that has an empty cell."""
  is_integer = isinstance(value, float) and value.is_integer()
  return str(int(value) if is_integer else value)


def get_id(fields: Mapping[str, Any]) -> str:
  """Returns a record's id as a key file spells it, or "" for none."""
  for name in _ID_FIELDS:
    if name in fields:
      return "_".join(format_cell(fields[name]).split())
  return ""


def has_id_field(names: Iterable[Any]) -> bool:
  return any(records.normalize_field_name(n) in _ID_FIELDS for n in names)


def get_document(fields: Mapping[str, Any]) -> str:
  """Returns the name of a record's document, or "" for none."""
  for name in _DOCUMENT_FIELDS:
    if name in fields and (document := str(fields[name])):
      return document
  return ""


def _split_senses(value: Any) -> tuple[str, ...]:
  """A cell may list sense keys with separators, as no key contains one."""
  if isinstance(value, str):
    keys = _KEY_SEPARATOR.split(value.strip())
    if all(map(_SENSE_KEY.match, keys)) and not re.search('["([{]', value):
      return tuple(keys)
  labels = (str(item).strip() for item in records.parse_list(value))
  return tuple(NO_SENSE if x.lower() == NO_SENSE else x for x in labels if x)


_split_cached_senses = functools.lru_cache(1 << 16)(_split_senses)


def parse_senses(value: Any) -> tuple[str, ...]:
  """Parses a `sense` field: a label, a list of them, or nothing."""
  is_text = isinstance(value, str)
  return _split_cached_senses(value) if is_text else _split_senses(value)


@functools.lru_cache(1 << 16)
def _create_textless(label: str, lemma: str, pos: str) -> Occurrence:
  """`lemma` and `pos` default to those in `label`, if it is a sense key."""
  if key := _SENSE_KEY.match(label):
    lemma, pos = lemma or key[1], pos or "nvars"[int(key[2]) - 1]
  return Occurrence("", lemma=lemma or None, pos=occurrence.parse_pos(pos))


def _parse_row(
  generator: CandidateGenerator | None, needs_text: bool, row: Any
) -> tuple[LabeledOccurrence, str]:
  """Returns the labeled occurrence, and its document's name or text."""
  if isinstance(row, LabeledOccurrence):
    return row, row.occurrence.text
  fields = row if isinstance(row, dict) else {}
  if not (senses := parse_senses(fields.get("sense"))):
    raise RefitError("A labeled row needs its gold `sense`, or a list of them.")
  if needs_text or "text" in fields:
    target = target_parsing.parse_target(row, generator)
  else:
    lemma, pos = str(fields.get("lemma", "")), str(fields.get("pos", ""))
    target = _create_textless(senses[0], lemma, pos)
  row_id = get_id(fields)
  document = get_document(fields) or target.text or row_id
  return LabeledOccurrence(row_id, target, senses), document


def parse_table(
  table: Iterable[rows.Row],
  generator: CandidateGenerator | None,
  needs_text: bool = True,
) -> GoldSet:
  """Parses normalized records. Without `needs_text`, `text` is optional."""
  nonempty_rows = (row for row in table if row.value)
  parsed = rows.parse_rows(
    nonempty_rows, functools.partial(_parse_row, generator, needs_text)
  )
  if not parsed:
    raise RefitError("There are no labeled rows to score.")
  return GoldSet(
    [item for item, _ in parsed], index_documents(name for _, name in parsed)
  )


def read_key_file(path: files.PathLike, encoding: str) -> GoldSet:
  """Reads gold keys with no text. In the id `d0.s1.t2`, `d0` is the document."""
  if not (keys := wsd_xml.read_keys(path, encoding)):
    raise RefitError(f"{path} has no keys to score.")
  labeled = [
    LabeledOccurrence(row_id, _create_textless(senses[0], "", ""), senses)
    for row_id, senses in keys.items()
  ]
  documents = (row_id.rsplit(".", 2)[0] for row_id in keys)
  return GoldSet(labeled, index_documents(documents), path)


def enumerate_records(source: Iterable[Any]) -> Iterator[rows.Row]:
  for number, record in enumerate(records.iterate_records(source), 1):
    yield rows.Row(f"Row {number}", record)


def _read_xml(
  path: files.PathLike, key_path: files.PathLike, encoding: str
) -> GoldSet:
  instances = list(wsd_xml.read_instances(path, encoding))
  keys = wsd_xml.read_keys(key_path, encoding)
  labeled, ids = [], set()
  invalid: list[InvalidInstance] = []
  for instance_id, target in instances:
    if instance_id and instance_id in ids:
      raise RefitError(
        f"{path} has two instances with the id {instance_id!r}, so its key is"
        " ambiguous. Give each instance a unique id."
      )
    ids.add(instance_id)
    if isinstance(target, RefitError):
      invalid.append({"id": instance_id, "error": str(target)})
    elif instance_id in keys:
      labeled.append(LabeledOccurrence(instance_id, target, keys[instance_id]))
  matched_count = len(ids & keys.keys())
  # A truncated file, or a subset of the XML, matches all of the smaller side.
  if not matched_count or matched_count < min(len(ids), len(keys)) / 2:
    raise RefitError(
      f"{key_path} is not the key file of {path}: {matched_count:,} of its"
      f" {len(keys):,} ids are among the {len(instances):,} instances. Name the"
      " matching one with --gold."
    )
  if not labeled:
    raise RefitError(
      "{} has no valid instance with a key. {id}: {error}".format(
        path, **invalid[0]
      )
    )
  return GoldSet(
    labeled,
    index_documents(item.occurrence.text for item in labeled),
    key_path,
    len(instances) - len(invalid) - len(labeled),
    len(keys) - matched_count,
    invalid,
  )


def load_gold(
  source: files.PathLike | Iterable[Any],
  encoding: str = "utf-8",
  key_path: files.PathLike | None = None,
  generator: CandidateGenerator | None = None,
) -> GoldSet:
  """Reads a table, a file of rows, or XML with `key_path` (or X.gold.key.txt).

  The forms in `generator` locate a target that a row names only by its lemma.
  """
  if isinstance(source, str | os.PathLike) and wsd_xml.is_xml(source):
    return _read_xml(source, key_path or wsd_xml.get_key_path(source), encoding)
  if key_path:
    raise RefitError(
      f"The key file {key_path} needs XML input. Rows have a `sense` instead."
    )
  if isinstance(source, str | os.PathLike):
    return parse_table(
      rows.read_rows(
        source, ("text", "sense"), encoding, allow_plain_lines=False
      ),
      generator,
    )
  return parse_table(enumerate_records(source), generator)


def _check_key_file(gold_set: GoldSet, generator: CandidateGenerator) -> None:
  """Rejects keys that mostly label other words, as ids recur in other sets."""
  lexicon = generator.lexicon
  sample = gold_set.labeled[:: len(gold_set.labeled) // _MAX_CHECKED_KEYS + 1]
  targets = [item.occurrence for item in sample]
  candidates = generation.generate_candidates(generator, targets).sense_ids
  mismatches, checked_count = [], 0
  for row, item in enumerate(sample):
    senses = [s for s in map(lexicon.find_sense, item.senses) if s is not None]
    concepts = set(map(lexicon.get_concept_id, candidates[row].tolist()))
    checked_count += bool(senses)
    if senses and concepts.isdisjoint(map(lexicon.get_concept_id, senses)):
      forms = {
        morphology.normalize_lemma(f)
        for s in senses
        for f in lexicon.get_forms(s)
      }
      target = item.occurrence
      if morphology.normalize_lemma(target.lemma or target.word) not in forms:
        mismatches.append(item)
  if len(mismatches) > checked_count / 2:
    first = mismatches[0]
    raise RefitError(
      f"{gold_set.key_path} is the key file of another set: {len(mismatches):,}"
      f" of {checked_count:,} keys are senses of other words, such as"
      f" {first.senses[0]} for {first.occurrence.word!r} ({first.id}). Name the"
      " matching one with --gold."
    )


def find_sense(lexicon: protocol.Lexicon, label: str) -> int | None:
  """pandas writes the id 1 as 1.0, in a column that has an empty cell."""
  sense_id = lexicon.find_sense(label)
  if sense_id is None and (number := label.removesuffix(".0")).isdecimal():
    return lexicon.find_sense(number)
  return sense_id


def normalize_labels(
  labeled: Iterable[LabeledOccurrence], lexicon: protocol.Lexicon
) -> list[LabeledOccurrence]:
  """Replaces each label that `lexicon` has with its key. Others are unchanged."""

  def normalize_label(label: str) -> str:
    sense_id = find_sense(lexicon, label)
    return label if sense_id is None else lexicon.get_key(sense_id)

  return [
    i._replace(senses=tuple(map(normalize_label, i.senses))) for i in labeled
  ]


def check_labels(
  gold_set: GoldSet, generator: CandidateGenerator, must_be_listed: bool = True
) -> None:
  """Rejects another set's keys, and with `must_be_listed` another inventory's."""
  lexicon = generator.lexicon
  labels = [
    x for item in gold_set.labeled for x in item.senses if x != NO_SENSE
  ]
  is_unlisted = (find_sense(lexicon, x) is None for x in labels)
  if must_be_listed and labels and all(is_unlisted):
    raise RefitError(
      f"{lexicon.name} has none of the labels, such as"
      f" {labels[0]!r}. Name their inventory"
      " with --inventory."
    )
  if gold_set.key_path:
    _check_key_file(gold_set, generator)


def resolve_labels(
  gold_set: GoldSet, generator: CandidateGenerator
) -> list[LabeledOccurrence]:
  """As `normalize_labels`, after `check_labels`."""
  check_labels(gold_set, generator)
  return normalize_labels(gold_set.labeled, generator.lexicon)
