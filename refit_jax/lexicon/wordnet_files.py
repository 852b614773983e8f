"""Reads a wordnet from an Open Multilingual Wordnet tab file or WN-LMF."""

import collections
from collections.abc import Mapping, Sequence
import dataclasses
import os
import pathlib
import re
import shutil
import tarfile
import tempfile
from typing import IO, Any, NamedTuple

lazy import wn
lazy from wn import lmf
lazy from wn import project

from refit_jax.lexicon import wordnet as wordnets
from refit_jax.runtime.errors import RefitError
from refit_jax.text import files

_TAB_ROW = re.compile(
  r"(?P<synset>[^\t]+-[nvars])\t(?:(?P<language>[\w-]+):)?"
  r"(?:lemma\t(?P<lemma>[^\t]*[^\s])\s*|(?P<type>def|exe)\t(?:\d+\t)?(?P<text>.+))"
)
# Rows of other types, such as `arb:lemma:root`, are valid and not read.
_OTHER_ROW = re.compile(
  r"[^\t]+\t[\w-]+:(?!(?:lemma|def|exe)\t)[\w:]+\t.+", re.I
)
_LEXICAL_GAPS = ("GAP!", "PSEUDOGAP!")  # in place of a lemma
# A program wrote a file of this many lines, and ended it with a newline.
_MIN_GENERATED_LINE_COUNT = 1000
_TAR_MAGIC = slice(257, 262)


@dataclasses.dataclass(slots=True)
class Synset:
  pos: str
  ili: str | None = None
  definition: str = ""
  examples: list[str] = dataclasses.field(default_factory=list)
  lexfile: str | None = None
  hypernyms: Sequence[str] = ()  # synset ids
  related: Sequence[str] = ()  # by any relation


class Sense(NamedTuple):
  key: str
  lemma: str  # as written
  synset: str
  corpus_count: int = 0
  forms: Sequence[str] = ()  # irregular
  sense_key: str | None = None  # in Princeton's format


class Records(NamedTuple):
  name: str
  language: str  # any ISO 639 or BCP 47 code
  synsets: dict[str, Synset]  # by id
  senses: list[Sense]
  skipped_count: int = 0  # malformed rows, and senses with no usable synset


def _read_lines(path: str, data: bytes) -> list[str]:
  try:
    text = data.decode(files.select_codec(data, "utf-8"))
  except UnicodeError as error:
    raise RefitError(
      f"{path} is truncated, or is not UTF-8 text: {error.reason}."  # type: ignore[attr-defined]
    ) from error
  *lines, last = re.split(r"\r\n?|\n", text)
  is_plausible = len(lines) < _MIN_GENERATED_LINE_COUNT and (
    _TAB_ROW.fullmatch(last) or not any(map(_TAB_ROW.fullmatch, lines))
  )
  if last.strip() and not is_plausible:
    raise RefitError(
      f"{path} is truncated: line {len(lines) + 1:,}, {last[:40]!r}, has no"
      " newline. If the file is complete, add one."
    )
  return [line for line in (*lines, last) if line.strip()]


def _parse_tab_file(path: str, data: bytes) -> Records:
  lines = _read_lines(path, data)
  synsets: dict[str, Synset] = {}
  senses, skipped_count, languages = [], 0, set()
  for line in lines:
    if line.startswith("#") or not (row := _TAB_ROW.fullmatch(line)):
      skipped_count += not (line.startswith("#") or _OTHER_ROW.fullmatch(line))
      continue
    languages.add(row["language"])
    key = row["synset"]
    synset = synsets.setdefault(key, Synset(key[-1].replace("s", "a")))
    if row["type"] == "exe":
      synset.examples.append(row["text"].strip())
    elif row["type"] == "def":
      parts = filter(None, (synset.definition, row["text"].strip()))
      synset.definition = "; ".join(parts)
    elif row["lemma"] not in _LEXICAL_GAPS:
      senses.append(Sense(key, row["lemma"], key))
  has_header = bool(lines) and lines[0].startswith("#")
  header = lines[0].split("\t")[1:2] if has_header else []
  codes = sorted(filter(None, languages)) or header
  if senses and len(codes) != 1:
    raise RefitError(
      f"{path} names the languages {codes}; expected one, as in `ita:lemma`."
    )
  name = os.path.basename(path)
  return Records(name, "".join(codes), synsets, senses, skipped_count)


def _list_texts(items: Sequence[Mapping[str, Any]]) -> list[str]:
  return [text for item in items if (text := item["text"].strip())]


def _parse_synset(item: Mapping[str, Any], pos: str) -> Synset:
  relations = item.get("relations", ())
  return Synset(
    pos,
    item["ili"] if re.fullmatch(r"i\d+", item["ili"]) else None,
    "".join(_list_texts(item.get("definitions", ()))[:1]),
    _list_texts(item.get("examples", ())),
    item.get("lexfile"),
    [r["target"] for r in relations if r["relType"] == "hypernym"],
    [r["target"] for r in relations],
  )


def _parse_lexicon(lexicon: Mapping[str, Any]) -> Records:
  items = {item["id"]: item for item in lexicon.get("synsets", ())}
  synsets: dict[str, Synset] = {}
  senses, skipped_count = [], 0
  for entry in lexicon.get("entries", ()):
    lemma = entry["lemma"]["writtenForm"].strip()
    pos = entry["lemma"]["partOfSpeech"].replace("s", "a")
    forms = [form["writtenForm"] for form in entry.get("forms", ())]
    for sense in entry.get("senses", ()):
      key = sense["synset"]
      if not (lemma and key in items and pos in tuple(wordnets.POS)):
        skipped_count += 1
        continue
      if key not in synsets:
        synsets[key] = _parse_synset(items[key], pos)
      synsets[key].examples += _list_texts(sense.get("examples", ()))
      count = sum(count["value"] for count in sense.get("counts", ()))
      sense_key = (sense.get("meta") or {}).get("identifier")
      sense_key = sense_key or wordnets.decode_sense_id(sense["id"])
      senses.append(Sense(sense["id"], lemma, key, count, forms, sense_key))
  name = f"{lexicon['id']}:{lexicon['version']}"
  return Records(name, lexicon["language"], synsets, senses, skipped_count)


def _load_lmf(name: str, path: pathlib.Path) -> Records:
  """`path` is XML, or a tar archive of a package."""
  try:
    lexicons = [
      lexicon
      for package in project.iterpackages(path)
      for lexicon in lmf.load(package.resource_file(), None)["lexicons"]
    ]
    if len(lexicons) == 1 and "extends" not in lexicons[0]:
      return _parse_lexicon(lexicons[0])
  # The library validates with assertions.
  except (
    *(wn.Error, tarfile.TarError),
    *(AssertionError, LookupError, ValueError),
  ) as error:
    reason = str(error.__cause__ or error).replace(str(path), name)
    raise RefitError(
      f"{name} is truncated, or is not valid WN-LMF:"
      f" {reason or 'a required attribute is missing'}."
    ) from error
  types = collections.Counter("extends" in x for x in lexicons)
  raise RefitError(
    f"{name} has {types[False]} lexicons and {types[True]} extensions; expected"
    " one lexicon. Install it with `wn.add`, and give one lexicon's id."
  )


def _load_stream(path: str, stream: IO[bytes]) -> Records:
  with tempfile.TemporaryDirectory() as directory:
    with open(copy := pathlib.Path(directory, "lexicon"), "wb") as output:
      shutil.copyfileobj(stream, output)
    return _load_lmf(path, copy)


def read_file(path: str) -> Records:
  """Detects the format from the content. The file may be compressed."""
  with files.open_binary(path) as stream:
    head = stream.peek(_TAR_MAGIC.stop)
    if head[_TAR_MAGIC] == b"ustar" or b"<" in head[:4]:
      return _load_stream(path, stream)
    return _parse_tab_file(path, stream.read())


def find_installed(name: str) -> Any:
  """Returns the `wn.Lexicon` of an id or of `id:version`."""
  is_id = re.fullmatch(r"[\w-]+(:[\w.+-]+)?", name)
  try:
    if is_id and (lexicons := wn.lexicons(lexicon=name)):
      return lexicons[0]
    installed = [x.specifier() for x in wn.lexicons()] if is_id else []
  except wn.Error as error:
    raise RefitError(f"Cannot read the database of `wn`: {error}") from error
  raise RefitError(
    f"The lexicon {name} is not a file, nor the id of a wordnet that `wn` has"
    f" installed{f' ({", ".join(installed)})' * bool(installed)}."
  )


def read_installed(lexicon: Any) -> Records:
  with tempfile.TemporaryDirectory() as directory:
    path = pathlib.Path(directory, "lexicon.xml")
    wn.export([lexicon], path, version="1.4")
    return _load_lmf(lexicon.specifier(), path)
