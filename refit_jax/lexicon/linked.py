"""A user's wordnet, whose synsets are linked to WordNet 3.0's."""

from collections.abc import Mapping, Sequence
import dataclasses
import functools
import hashlib
import os
from typing import Any, NamedTuple

import numpy as np
lazy import wn

from refit_jax.lexicon import princeton
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.protocol import SenseDescription
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import caching
from refit_jax.storage import serialization
from refit_jax.text.files import PathLike
lazy from refit_jax.lexicon import linked_table
lazy from refit_jax.lexicon import wordnet_files

# Of the table's arrays, in a model's directory.
_ARRAY_PREFIX = "lexicon."
_TABLE_VERSION = 1


class Coverage(NamedTuple):
  sense_count: int
  synset_count: int
  unlinked_sense_count: int  # in a tab file, each is a row
  unlinked_synset_count: int
  skipped_count: int  # malformed rows, and senses with no usable synset


@dataclasses.dataclass(frozen=True, eq=False)
class LinkedWordNet(wordnets.WordNet):
  """Its keys are the file's own. In a tab file, synonyms share their key."""

  metadata = wordnets.define_json("metadata")
  # By sense id. A link is an id in WordNet 3.0, or -1.
  keys = wordnets.define_json("keys")
  sense_links = wordnets.define_array("sense_links")  # only English has any
  # By synset id:
  synset_links = wordnets.define_array("synset_links")
  ilis = wordnets.define_json("ilis")
  offsets = wordnets.define_json("offsets")
  supersenses = wordnets.define_json("supersenses")
  definitions = wordnets.define_json("definitions")
  examples = wordnets.define_json("examples")
  related = wordnets.define_json("related")  # synset ids

  @property
  def name(self) -> str:
    return self.metadata["name"]

  @property
  def language(self) -> str:
    return self.metadata["language"]

  @property
  def coverage(self) -> Coverage:
    is_unlinked = self.synset_links < 0
    return Coverage(
      len(self),
      len(is_unlinked),
      int(is_unlinked[self.synset_ids].sum()),
      int(is_unlinked.sum()),
      self.metadata["skipped_count"],
    )

  def list_warnings(self) -> list[str]:
    counts, messages = self.coverage, []
    if counts.unlinked_synset_count:
      messages.append(
        f"{self.name}: {counts.unlinked_sense_count:,} of {len(self):,} senses,"
        f" in {counts.unlinked_synset_count:,} synsets, have no link to WordNet"
        " 3.0. Their vectors come from their own text."
      )
    if counts.skipped_count:
      messages.append(
        f"{self.name}: skipped {counts.skipped_count:,} rows that are malformed,"
        " or are not of a noun, verb, adjective or adverb."
      )
    return messages

  def get_key(self, sense_id: int) -> str:
    return self.keys[sense_id]

  def get_supersense(self, sense_id: int) -> str | None:
    return self.supersenses[self.synset_ids[sense_id]]

  def get_shared_id(self, sense_id: int) -> int | str:
    synset_id = self.get_concept_id(sense_id)
    if (link := int(self.synset_links[synset_id])) >= 0:
      return link
    return self.ilis[synset_id] or f"{self.version} {synset_id}"

  def get_definition(self, synset_id: int) -> str:
    """Without one, returns the lemmas of the synset and of its relatives."""
    synset_ids = (synset_id, *self.related[synset_id])
    lemmas = (x for s in synset_ids for x in self.synset_lemmas[s].split())
    return self.definitions[synset_id] or ", ".join(lemmas).replace("_", " ")

  @functools.cached_property
  def _ids_by_key(self) -> dict[str, int]:
    return {key: s for s, key in reversed(list(enumerate(self.keys)))}

  @functools.cached_property
  def _ids_by_name(self) -> dict[str, int]:
    ids: dict[str, int] = {}
    for synset_id, name in enumerate(self.synset_names):
      offset = linked_table.OFFSET.search(name)
      bare_name = offset and offset[0].replace("s", "a")
      ids |= dict.fromkeys(
        filter(None, (name, self.ilis[synset_id], bare_name)), synset_id
      )
    return ids

  @functools.cached_property
  def _ids_by_link(self) -> dict[int, int]:
    return {link: s for s, link in enumerate(self.synset_links.tolist())}

  def find_synset(self, name: str) -> int | None:
    """Accepts the file's own id, its offset alone, or an interlingual id."""
    ids = self._ids_by_name
    return ids.get(name, ids.get(name.replace("-s", "-a")))

  def _find_linked_sense(self, key: str) -> int | None:
    base = princeton.load_wordnet()
    if (base_id := base.find_sense(key)) is None:
      return None
    synset_id = self._ids_by_link.get(base.get_concept_id(base_id))
    if synset_id is None:
      return None
    return self.select_member(synset_id, base.get_lemma(base_id))

  def find_sense(self, key: str) -> int | None:
    """Accepts its own ids, and then any name of a sense of WordNet 3.0."""
    ids = self._ids_by_key
    if (sense_id := ids.get(key)) is not None:
      return sense_id
    if (listed_key := self.aliases.get(key)) is not None:
      return ids[listed_key]
    if (synset_id := self.find_synset(key)) is not None:
      return self.select_member(synset_id)
    if (sense_id := self._find_linked_sense(key)) is not None:
      return sense_id
    return self._find_by_synset_name(key)

  def describe_senses(self, sense_ids: Sequence[int]) -> list[SenseDescription]:
    """A synset with no definition has WordNet 3.0's, if that is installed."""
    base, rows = princeton.load_wordnet(), []
    for sense_id in sense_ids:
      synset_id = self.get_concept_id(sense_id)
      gloss, link = self.definitions[synset_id], self.synset_links[synset_id]
      if not gloss and link >= 0 and base.has_glosses():
        gloss = wordnets.extract_definition(base.load_glosses()(link))
      row = self._describe_sense(None, sense_id)
      row["gloss"], row["ili"] = gloss or None, self.ilis[synset_id]
      row["synset_offset"] = self.offsets[synset_id]
      rows.append(row)
    return rows


@dataclasses.dataclass(frozen=True, eq=False)
class _Source:
  """Has the loaders of a `LinkedWordNet` as methods, which can be pickled."""

  version: str
  table: Mapping[str, np.ndarray]

  def __reduce__(self) -> tuple[Any, ...]:
    return _Source, (self.version, self.table)

  @functools.cached_property
  def wordnet(self) -> LinkedWordNet:
    return LinkedWordNet(
      self.version,
      self.load_table,
      self.load_glosses,
      self.has_glosses,
      self.load_relations,
    )

  def load_table(self) -> Mapping[str, np.ndarray]:
    return self.table

  def has_glosses(self) -> bool:
    return True

  def load_glosses(self) -> wordnets.Glosses:
    return self._format_gloss

  def _format_gloss(self, synset_id: int) -> str:
    definition = self.wordnet.get_definition(synset_id)
    texts = (definition, *self.wordnet.examples[synset_id])
    definition, *examples = (text.replace('"', "”") for text in texts)
    return "; ".join([definition, *(f'"{text}"' for text in examples)])

  def load_relations(self) -> wordnets.Relations:
    rows = self.wordnet.hypernyms
    return {"hypernyms": np.column_stack([rows.segment_ids, rows.values])}


def _hash_file(path: str) -> str:
  try:
    with open(path, "rb") as file:
      return hashlib.file_digest(file, "sha256").hexdigest()
  except OSError as error:
    raise RefitError(f"Cannot read {path}: {error.strerror}.") from error


def open_lexicon(name: PathLike) -> LinkedWordNet:
  """Opens a tab or WN-LMF file, or a `wn` id. Its table is cached on disk."""
  if os.path.isfile(path := os.path.expanduser(name)):
    identity = f"{os.path.basename(path)} {_hash_file(path)}"
    read_records = functools.partial(wordnet_files.read_file, path)
  else:
    installed = wordnet_files.find_installed(path)
    modified_time = os.stat(wn.config.database_path).st_mtime_ns
    identity = f"{installed.specifier()} {modified_time}"
    read_records = functools.partial(wordnet_files.read_installed, installed)
  table = caching.load_arrays(
    "lexicon",
    f"{_TABLE_VERSION} {identity}",
    lambda: linked_table.build_table(princeton.load_wordnet(), read_records()),
  )
  checksums = [serialization.compute_checksum(table[k]) for k in sorted(table)]
  version = hashlib.sha256(repr(checksums).encode()).hexdigest()[:16]
  return _Source(version, table).wordnet


def serialize_wordnet(wordnet: wordnets.WordNet) -> dict[str, np.ndarray]:
  """Returns the arrays that a model stores; none for WordNet 3.0."""
  is_linked = isinstance(wordnet, LinkedWordNet)
  table = wordnet.table if is_linked else {}
  return {_ARRAY_PREFIX + name: array for name, array in table.items()}


def deserialize_wordnet(
  version: str, arrays: Mapping[str, np.ndarray]
) -> wordnets.WordNet:
  """Opens the wordnet that a model stores in `arrays`, or else names."""
  table = {
    name.removeprefix(_ARRAY_PREFIX): array
    for name, array in arrays.items()
    if name.startswith(_ARRAY_PREFIX)
  }
  if not table:
    return princeton.open_wordnet(version)
  return _Source(version, table).wordnet
