"""A wordnet: synsets, their senses and relations, from a table of arrays.

A sense id is the index in the order of lemma, part of speech and rank.
"""

import bisect
import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
import dataclasses
import functools
import itertools
import json
import re
from typing import Any
import zlib

from jaxtyping import Float, Int
import numpy as np
lazy from wn.compat import sensekey

from refit_jax.lexicon.protocol import SenseDescription
from refit_jax.runtime import pickling
from refit_jax.runtime import ragged
from refit_jax.text.occurrence import Occurrence

POS = "nvar"
# SemCor and the gloss corpus keep an adjective's position marker in some keys.
_POSITION_MARKER = re.compile(r"\((?:a|p|ip)\)")
# Only a satellite's key has a head word, so type 3 with a head means type 5.
_SATELLITE_TYPE = re.compile(r"%3(?=:\d\d:\d\d:[^:])")
_SYNSET_NAME = re.compile(r"(.+)\.([nvars])\.([0-9]{1,3})")
_SYNSET_OFFSET = re.compile(r"(?:wn:|omw-en-)?([0-9]{8})-?([nvars])")
_ILI = re.compile(r"(?:ili:)?i([0-9]{1,9})")
_ESCAPED_KEY = re.compile(r"o?ewn-(.+__[1-5]\.\d\d\..+)")
_EXAMPLE = re.compile(r'"([^"]*)"')

# Maps a synset id to its gloss: the definition, then examples in quotes.
type Glosses = Callable[[int], str]
# For each relation type, (source, target) pairs of synset ids.
type Relations = Mapping[str, Int[np.ndarray, "pairs 2"]]


def extract_definition(gloss: str) -> str:
  # Only an attribution or a stray quote follows an example.
  return re.split(r'[;:,]\s*(?:e\.g\.,? )?"', gloss)[0].strip("; ")


def extract_examples(gloss: str) -> list[str]:
  return _EXAMPLE.findall(gloss[len(extract_definition(gloss)) :])


def decode_sense_id(name: str) -> str | None:
  """Returns the sense key in an id of Open English Wordnet; else None."""
  if not (match := _ESCAPED_KEY.fullmatch(name)):
    return None
  # Editions up to 2024 escape an apostrophe as -ap-, and leave hyphens alone.
  is_recent = re.search(r"--|-apos-|-sol-|-colon-|-excl-|-comma-", match[1])
  return sensekey.unescape(match[1], "oewn-v2" if is_recent else "oewn")


def define_array(key: str) -> Any:
  return functools.cached_property(lambda self: self.table[key])


def define_json(key: str, is_optional: bool = False) -> Any:
  def load_json(self: WordNet) -> Any:
    if is_optional and key not in self.table:
      return None
    return json.loads(self.table[key].tobytes())

  return functools.cached_property(load_json)


def _define_running_sum(key: str) -> Any:
  """Decodes an optional array that is stored as differences, which compress."""
  return functools.cached_property(
    lambda self: self.table[key].cumsum() if key in self.table else None
  )


@dataclasses.dataclass(frozen=True, eq=False)
class WordNet(pickling.OmitsCachedProperties):
  """Implements `Lexicon`. Each part is loaded on first use.

  Attributes:
    version: what a saved model records, to open this wordnet again.
    load_table: returns the arrays that `wordnet_source.build_table` describes.
    load_glosses: raises `RefitError` if the gloss text is not installed.
    has_glosses: tests for that text quickly.
    load_relations: raises `RefitError` if the relations are not installed.
    held_out_keys: tagged occurrences to subtract from the counts. See
      `subtract_counts`.
  """

  version: str
  load_table: Callable[[], Mapping[str, np.ndarray]]
  load_glosses: Callable[[], Glosses]
  has_glosses: Callable[[], bool]
  load_relations: Callable[[], Relations]
  held_out_keys: tuple[str, ...] | None = None

  lemmas = define_json("lemmas")  # sorted
  suffixes = define_json("suffixes")  # of keys, after the %
  aliases = define_json("aliases")  # key -> the listed key of that sense
  exceptions = define_json("exceptions")  # pos -> irregular form -> lemmas
  endings = define_json("endings")  # pos -> (inflected, base) suffix pairs
  # By sense id:
  suffix_ids = define_array("suffix_of")
  pos_ids = define_array("pos_of")
  synset_ids = define_array("synset_of")
  # By synset id:
  synset_names = define_json("synset_names")
  synset_lemmas = define_json("synset_lemmas")
  lexfile_ids = define_array("lexfile_of")
  # These are None if the table lacks them.
  synset_offsets = _define_running_sum("offset_deltas")
  ili_numbers = _define_running_sum("ili_deltas")
  lexfile_names = define_json("lexfile_names", is_optional=True)

  def __len__(self) -> int:
    return len(self.pos_ids)

  @property
  def name(self) -> str:
    return f"WordNet {self.version}"

  @property
  def language(self) -> str:
    """The shortest ISO 639 code."""
    return "en"

  @functools.cached_property
  def table(self) -> Mapping[str, np.ndarray]:
    return self.load_table()

  @functools.cached_property
  def counts(self) -> Int[np.ndarray, " senses"]:
    counts = self.table["counts"].astype(np.int64)
    for key, count in collections.Counter(self.held_out_keys).items():
      if (sense_id := self.find_sense(key)) is not None:
        counts[sense_id] = max(counts[sense_id] - count, 0)
    return counts

  @functools.cached_property
  def synset_counts(self) -> Int[np.ndarray, " synsets"]:
    return np.bincount(self.synset_ids, self.counts).astype(np.int64)

  @functools.cached_property
  def by_synset(self) -> ragged.Ragged:
    """Each synset's sense ids."""
    order = np.argsort(self.synset_ids, kind="stable")
    return ragged.Ragged.from_lengths(order, np.bincount(self.synset_ids))

  @functools.cached_property
  def lemma_ids(self) -> dict[str, int]:
    return dict(zip(self.lemmas, itertools.count()))

  @functools.cached_property
  def _listed_senses(self) -> ragged.Ragged:
    sizes = self.table["lemma_sizes"]
    return ragged.Ragged.from_lengths(np.arange(len(self)), sizes)

  @functools.cached_property
  def by_lemma(self) -> ragged.Ragged:
    """Each lemma's sense ids, by part of speech and then by rank."""
    listed = self._listed_senses
    if self.held_out_keys is None:
      return listed
    # The listed order derives from the full counts, so it cannot break ties.
    hashes = np.array([zlib.crc32(b"%d" % s) for s in self.synset_ids.tolist()])
    keys = (hashes, -self.counts, self.pos_ids, listed.segment_ids)
    return listed.with_values(np.lexsort(keys))

  @functools.cached_property
  def by_lemma_and_pos(self) -> ragged.Ragged:
    """The consecutive sense ids of each (lemma, part of speech) pair."""
    pair_ids = self._listed_senses.segment_ids * len(POS) + self.pos_ids
    sizes = np.unique(pair_ids, return_counts=True)[1]
    return ragged.Ragged.from_lengths(np.arange(len(self)), sizes)

  @functools.cached_property
  def ranks(self) -> Int[np.ndarray, " senses"]:
    """Each sense's rank within its lemma and part of speech, from 1."""
    groups, ranks = self.by_lemma_and_pos, np.empty(len(self), np.int64)
    starts = groups.offsets[groups.segment_ids]
    ranks[self.by_lemma.values] = 1 + groups.values - starts
    return ranks

  @functools.cached_property
  def hypernyms(self) -> ragged.Ragged:
    """Each synset's direct hypernyms."""
    return ragged.Ragged.from_lengths(
      self.table["hypernyms"], self.table["hypernym_sizes"]
    )

  @functools.cached_property
  def _pos_tags(self) -> str:
    tags = np.frombuffer(POS.encode(), np.uint8)
    return tags[self.pos_ids].tobytes().decode()

  def get_sense_ids(self, lemma: str, pos: str | None = None) -> list[int]:
    """Returns the first sense first. Satellites are adjectives."""
    if (lemma_id := self.lemma_ids.get(lemma)) is None:
      return []
    sense_ids = self.by_lemma[lemma_id].tolist()
    return [s for s in sense_ids if pos in (None, self._pos_tags[s])]

  def collect_sense_ids(self, lemmas: Iterable[str]) -> Int[np.ndarray, " n"]:
    """Returns all the senses of `lemmas`, in ascending order."""
    ids = {self.lemma_ids[x] for x in lemmas if x in self.lemma_ids}
    return self._listed_senses.take(sorted(ids)).values

  def is_lemma_prefix(self, text: str) -> bool:
    index = bisect.bisect_left(self.lemmas, text)
    return index < len(self.lemmas) and self.lemmas[index].startswith(text)

  def get_lemma(self, sense_id: int) -> str:
    return self.lemmas[self._listed_senses.segment_ids[sense_id]]

  def get_pos(self, sense_id: int) -> str:
    return self._pos_tags[sense_id]

  def get_key(self, sense_id: int) -> str:
    suffix = self.suffixes[self.suffix_ids[sense_id]]
    return f"{self.get_lemma(sense_id)}%{suffix}"

  def get_forms(self, sense_id: int) -> list[str]:
    return [self.get_lemma(sense_id).replace("_", " ")]

  def get_concept_id(self, sense_id: int) -> int:
    return int(self.synset_ids[sense_id])

  def get_shared_id(self, sense_id: int) -> int | str:
    """Returns an id that a synset has in every wordnet that is linked to it."""
    return self.get_concept_id(sense_id)

  def get_synonyms(self, sense_id: int) -> list[str]:
    """Returns all the lemmas of the synset, in their original letter case."""
    names = self.synset_lemmas[self.synset_ids[sense_id]].split()
    return [name.replace("_", " ") for name in names]

  def get_supersense(self, sense_id: int) -> str | None:
    lexfile_id = self.lexfile_ids[self.synset_ids[sense_id]]
    return self.lexfile_names[lexfile_id] if self.lexfile_names else None

  def get_counts(self, sense_ids: np.ndarray) -> Float[np.ndarray, " n"]:
    return self.counts[sense_ids].astype(float)

  def get_examples(self, sense_id: int) -> list[Occurrence]:
    gloss = self.load_glosses()(self.get_concept_id(sense_id))
    return list(map(Occurrence, extract_examples(gloss)))

  def select_member(self, synset_id: int, lemma: str | None = None) -> int:
    """Returns the synset's sense of `lemma`, or else of its first lemma."""
    ids = {self.get_lemma(s): s for s in self.by_synset[synset_id].tolist()}
    first_lemma = self.synset_lemmas[synset_id].split()[0].lower()
    return ids.get(lemma or "", ids.get(first_lemma, min(ids.values())))

  def _find_by_synset_name(self, key: str) -> int | None:
    """As in NLTK, bank.n.02 is the second noun sense of "bank"."""
    if not (name := _SYNSET_NAME.fullmatch(key)):
      return None
    sense_ids = self.get_sense_ids(name[1], name[2].replace("s", "a"))
    for sense_id in sense_ids:
      if self.synset_names[self.synset_ids[sense_id]] == name[0]:
        return sense_id
    return dict(enumerate(sense_ids, 1)).get(int(name[3]))

  @functools.cached_property
  def _ids_by_offset(self) -> dict[tuple[int, str], int]:
    offsets = () if self.synset_offsets is None else self.synset_offsets
    pairs = zip(map(int, offsets), self.synset_names, strict=False)
    return {
      (offset, name.split(".")[-2].replace("s", "a")): synset_id
      for synset_id, (offset, name) in enumerate(pairs)
    }

  @functools.cached_property
  def _ids_by_ili(self) -> dict[int, int]:
    numbers = () if self.ili_numbers is None else self.ili_numbers.tolist()
    return dict(zip(numbers, itertools.count()))

  def find_synset(self, name: str) -> int | None:
    """Accepts an offset such as 09213565-n, or an interlingual id."""
    if offset := _SYNSET_OFFSET.fullmatch(name):
      pos = offset[2].replace("s", "a")
      return self._ids_by_offset.get((int(offset[1]), pos))
    ili = _ILI.fullmatch(name)
    return self._ids_by_ili.get(int(ili[1])) if ili else None

  def find_sense(self, key: str) -> int | None:
    """Accepts a sense key, a synset name, or what `find_synset` does."""
    key = (decode_sense_id(key) or key).lower()
    if (synset_id := self.find_synset(key)) is not None:
      return self.select_member(synset_id)
    if "%" not in key:
      return self._find_by_synset_name(key)
    key = _SATELLITE_TYPE.sub("%5", _POSITION_MARKER.sub("", key))
    key = self.aliases.get(key, key)
    if (lemma_id := self.lemma_ids.get(key.partition("%")[0])) is None:
      return None
    sense_ids = self._listed_senses[lemma_id].tolist()
    return next((s for s in sense_ids if self.get_key(s) == key), None)

  def _describe_sense(
    self, glosses: Glosses | None, sense_id: int
  ) -> SenseDescription:
    synset_id = self.get_concept_id(sense_id)
    offsets, ili_numbers = self.synset_offsets, self.ili_numbers
    return {
      "sense": self.get_key(sense_id),
      "lemma": self.get_lemma(sense_id),
      "pos": self.get_pos(sense_id),
      "synset": self.synset_names[synset_id],
      "synonyms": self.get_synonyms(sense_id),
      "gloss": extract_definition(glosses(synset_id)) if glosses else None,
      "supersense": self.get_supersense(sense_id),
      "synset_offset": None if offsets is None else int(offsets[synset_id]),
      "ili": None if ili_numbers is None else f"i{ili_numbers[synset_id]}",
    }

  def describe_senses(self, sense_ids: Sequence[int]) -> list[SenseDescription]:
    glosses = self.load_glosses() if self.has_glosses() else None
    return [self._describe_sense(glosses, sense_id) for sense_id in sense_ids]

  def subtract_counts(self, keys: Iterable[str]) -> WordNet:
    """Returns a copy whose counts and ranks omit one occurrence of each key.

    WordNet's come from SemCor, so they would leak into a test on SemCor.
    """
    keys = (*(self.held_out_keys or ()), *keys)
    return dataclasses.replace(self, held_out_keys=keys)
