"""Builds the table of a `LinkedWordNet` from a file's records."""

import collections
from collections.abc import Sequence
import re
from typing import Any

from jaxtyping import Int
import numpy as np

from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.lexicon.wordnet_files import Records
from refit_jax.lexicon.wordnet_files import Sense
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import serialization
from refit_jax.text import languages

OFFSET = re.compile(r"(?<![0-9])([0-9]{8})-([nvars])$")
# Offsets of another version match some of WordNet 3.0's by coincidence.
_MIN_MATCHED_PROPORTION = 0.5
_DEFAULT_LEXFILES = {
  "n": "noun.Tops",
  "v": "verb.change",
  "a": "adj.all",
  "r": "adv.all",
}


def _link_synsets(
  base: WordNet, records: Records, keys: Sequence[str]
) -> Int[np.ndarray, " synsets"]:
  """Returns each synset's id in `base`, or -1.

  Only a wordnet with no interlingual ids is linked by the offsets in its ids.
  """
  names = [records.synsets[key].ili or "" for key in keys]
  if not (has_ili := any(names)):
    names = [match[0] if (match := OFFSET.search(k)) else "" for k in keys]
  synset_ids = map(base.find_synset, names)
  links = np.array([-1 if s is None else s for s in synset_ids], np.int32)
  count = int((links >= 0).sum())
  if not count or (not has_ili and count < _MIN_MATCHED_PROPORTION * len(keys)):
    raise RefitError(
      f"The ids of {records.name} match no known version: {count:,} of its"
      f" {len(keys):,} synsets have an interlingual id or an offset of"
      f" {base.name}, and {keys[int(links.argmin())]!r} has neither. For senses"
      " that are not linked to WordNet, use --inventory."
    )
  return links


def _link_senses(
  base: WordNet, lemmas: Sequence[str], base_synset_ids: np.ndarray
) -> Int[np.ndarray, " senses"]:
  """Returns the sense of `base` that has each lemma and synset, or -1."""
  base_lemmas = map(base.get_lemma, range(len(base)))
  pairs = zip(base_lemmas, base.synset_ids.tolist(), strict=True)
  ids = {pair: sense_id for sense_id, pair in enumerate(pairs)}
  pairs = zip(lemmas, base_synset_ids.tolist(), strict=True)
  return np.array([ids.get(pair, -1) for pair in pairs], np.int32)


def _describe_synsets(
  base: WordNet, records: Records, keys: Sequence[str], links: np.ndarray
) -> dict[str, Any]:
  """What a linked synset lacks comes from `base`."""
  ids = {key: synset_id for synset_id, key in enumerate(keys)}
  linked_ids = {
    link: synset_id for synset_id, link in enumerate(links.tolist())
  }
  lexfile_ids = {name: i for i, name in enumerate(base.lexfile_names)}
  columns: dict[str, list[Any]] = collections.defaultdict(list)
  for key, link in zip(keys, links.tolist(), strict=True):
    synset, offset = records.synsets[key], OFFSET.search(key)
    hypernyms = [ids[k] for k in synset.hypernyms if k in ids]
    ili, lexfile = synset.ili, synset.lexfile
    if link >= 0:
      ili = f"i{base.ili_numbers[link]}"
      if lexfile not in lexfile_ids:
        lexfile = base.lexfile_names[base.lexfile_ids[link]]
      inherited = base.hypernyms[link].tolist()
      hypernyms = hypernyms or [
        linked_ids[h] for h in inherited if h in linked_ids
      ]
    default_id = lexfile_ids[_DEFAULT_LEXFILES[synset.pos]]
    row = {
      "definitions": synset.definition,
      "examples": synset.examples,
      "ilis": ili,
      "offsets": offset and int(offset[1]),
      "supersenses": lexfile,
      "related": [ids[k] for k in synset.related if k in ids] or hypernyms,
      "hypernyms": hypernyms,
      "lexfile_of": lexfile_ids.get(lexfile, default_id),
    }
    for name, value in row.items():
      columns[name].append(value)
  rows = columns.pop("hypernyms")
  return {
    **columns,
    "hypernyms": np.array([h for row in rows for h in row], np.int32),
    "hypernym_sizes": np.array(list(map(len, rows)), np.int32),
    "lexfile_of": np.array(columns["lexfile_of"], np.uint8),
  }


def build_table(base: WordNet, records: Records) -> dict[str, np.ndarray]:
  """Returns the arrays of `wordnet_source.build_table`, and `LinkedWordNet`'s.

  A wordnet with no counts gets those of `base`: in English each sense's, and
  otherwise each synset's. Senses are ranked by count, and then by file order.
  """
  if not records.senses:
    raise RefitError(
      f"{records.name} has no senses. A lexicon is WN-LMF, or a tab file with"
      " rows such as '09213565-n<TAB>ita:lemma<TAB>riva'. For your own senses,"
      " use --inventory."
    )
  language = languages.normalize_language(records.language)
  unique: dict[tuple[str, str], Sense] = {}
  aliases: dict[str, str] = {}
  members: dict[str, dict[str, None]] = collections.defaultdict(dict)
  exceptions: dict[str, dict[str, list[str]]] = {}
  for sense in records.senses:
    lemma = morphology.normalize_lemma(sense.lemma)
    first = unique.setdefault((lemma, sense.synset), sense)
    aliases |= {k: first.key for k in (sense.key, sense.sense_key) if k}
    members[sense.synset]["_".join(sense.lemma.split())] = None
    forms = exceptions.setdefault(records.synsets[sense.synset].pos, {})
    for form in map(morphology.normalize_lemma, sense.forms):
      forms[form] = list(dict.fromkeys([*forms.get(form, ()), lemma]))
  keys, senses = list(members), list(unique.values())
  links = _link_synsets(base, records, keys)
  ids = {key: synset_id for synset_id, key in enumerate(keys)}
  lemmas = [lemma for lemma, _ in unique]
  synset_ids = np.array([ids[s.synset] for s in senses], np.int32)
  pos_ids = [wordnets.POS.index(records.synsets[s.synset].pos) for s in senses]
  if language == "en":
    sense_links = _link_senses(base, lemmas, links[synset_ids])
    inherited_counts = np.append(base.counts, 0)[sense_links]
  else:
    sense_links = np.full(len(senses), -1, np.int32)
    inherited_counts = np.append(base.synset_counts, 0)[links[synset_ids]]
  counts = np.array([s.corpus_count for s in senses]).clip(0, 2**31 - 1)
  has_counts = bool(counts.any())
  counts = counts if has_counts else inherited_counts
  sorted_lemmas = sorted(set(lemmas))
  indices = {lemma: index for index, lemma in enumerate(sorted_lemmas)}
  lemma_ids = np.array([indices[lemma] for lemma in lemmas])
  order = np.lexsort((-counts, pos_ids, lemma_ids))
  table = _describe_synsets(base, records, keys, links) | {
    "metadata": {
      "name": records.name,
      "language": language,
      "has_counts": has_counts,
      "skipped_count": records.skipped_count,
    },
    "lemmas": sorted_lemmas,
    "keys": [senses[index].key for index in order.tolist()],
    "aliases": {name: key for name, key in aliases.items() if name != key},
    "exceptions": exceptions,
    "synset_names": keys,
    "synset_lemmas": list(map(" ".join, members.values())),
    "lemma_sizes": np.bincount(lemma_ids),
    "pos_of": np.array(pos_ids, np.uint8)[order],
    "synset_of": synset_ids[order],
    "counts": counts.astype(np.int32)[order],
    "sense_links": sense_links[order],
    "synset_links": links,
  }
  return {
    name: x if isinstance(x, np.ndarray) else serialization.pack_strings(x)
    for name, x in table.items()
  }
