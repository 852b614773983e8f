"""Builds the packaged WordNet table from NLTK's copy."""

from collections.abc import Iterator
import functools
from typing import Any
import warnings

import numpy as np
lazy from nltk.corpus.reader import wordnet as readers

from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import sense_summaries
from refit_jax.lexicon import wordnet
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import serialization

VERSION = "3.0"
FILES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
_POS_OF_DIGIT = {"1": 0, "2": 1, "3": 2, "5": 2, "4": 3}
# The interlingual index counts from 1 through the data files, in this order.
_ILI_POS_ORDER = "arvn"


def find_wordnet_root() -> Any:
  root = nltk_data.find_corpus("wordnet")
  license_text = nltk_data.read_file(root, "LICENSE").decode()
  if f"WordNet Release {VERSION}" not in license_text:
    raise RefitError(
      f"{root} holds {license_text.strip().splitlines()[0]!r}, and refit-jax's"
      f" senses are those of WordNet {VERSION}."
    )
  return root


def iterate_synset_lines(root: Any) -> Iterator[tuple[str, str]]:
  """Yields each synset's part of speech and its line, in the table's order."""
  for pos, name in FILES.items():
    for line in nltk_data.read_file(root, f"data.{name}").decode().splitlines():
      if not line.startswith(" "):  # the license is indented
        yield pos, line


@functools.cache
def load_nltk_reader() -> Any:
  """Returns NLTK's reader, without its dependency on multilingual data."""

  class Reader(readers.WordNetCorpusReader):
    def map_wn(self, version: str = "") -> None:
      return None

  with warnings.catch_warnings(action="ignore"):
    return Reader(find_wordnet_root(), None)


def _read_fields(reader: Any, file: str) -> list[list[str]]:
  text = nltk_data.read_file(reader.root, file).decode()
  return [line.split() for line in text.splitlines()]


def _compute_ili_numbers(synsets: list[Any]) -> np.ndarray:
  file_ranks = [
    _ILI_POS_ORDER.index(synset.pos().replace("s", "a")) for synset in synsets
  ]
  return np.argsort(np.argsort(file_ranks, kind="stable")) + 1


def _find_related_synset(synset: Any) -> tuple[int, Any]:
  """Returns the first of `sense_summaries.RELATIONS` that `synset` has."""
  lemmas = synset.lemmas()
  targets = {
    "an instance of": synset.instance_hypernyms(),
    "opposite of": [x.synset() for y in lemmas for x in y.antonyms()],
    "similar to": synset.similar_tos(),
    "related to": [
      x.synset()
      for y in lemmas
      for x in y.pertainyms() + y.derivationally_related_forms()
    ],
  }
  for relation_id, name in enumerate(sense_summaries.RELATIONS):
    if targets[name] and not synset.hypernyms():
      return relation_id, min(targets[name])
  return -1, None


def build_table() -> dict[str, np.ndarray]:
  """Returns the arrays of a `WordNet`.

  By lemma, in sorted order: `lemmas`, `lemma_sizes`. By sense: `suffix_of` (an
  index into `suffixes`), `pos_of`, `synset_of`, `counts`. By synset:
  `synset_names`, `synset_lemmas`, `lexfile_of`, and `hypernym_sizes`, which
  splits `hypernyms`. `aliases`, `exceptions` and `endings` are JSON mappings.

  These are optional: `lexfile_names`; by synset, `offset_deltas` and `ili_deltas`,
  whose running sums are the offsets and the interlingual ids; and for a synset with
  no hypernym, `related_of` (a synset id) and `relation_of` (an index into
  `sense_summaries.RELATIONS`, or -1).
  """
  reader = load_nltk_reader()
  # In the order of the data files, which the glosses share.
  synsets = [s for pos in wordnet.POS for s in reader.all_synsets(pos)]
  synset_ids = {synset: i for i, synset in enumerate(synsets)}
  ids_by_offset = {
    (s.pos().replace("s", "a"), s.offset()): synset_ids[s] for s in synsets
  }
  senses = []
  for key, offset, rank, count in _read_fields(reader, "index.sense"):
    lemma, suffix = key.split("%")
    pos = _POS_OF_DIGIT[suffix[0]]
    synset = ids_by_offset[wordnet.POS[pos], int(offset)]
    senses.append((lemma, pos, int(rank), suffix, synset, int(count)))
  senses.sort()
  lemma_of, pos_of, _, suffix_of, synset_of, counts = zip(*senses, strict=True)
  lemmas, sizes = np.unique(lemma_of, return_counts=True)
  suffixes, suffix_ids = np.unique(suffix_of, return_inverse=True)
  keys = {(s[0], s[4]): f"{s[0]}%{s[3]}" for s in senses}
  aliases = {
    lemma.key(): listed
    for synset in synsets
    for lemma in synset.lemmas()
    if lemma.key() != (listed := keys[lemma.name().lower(), synset_ids[synset]])
  }
  lexfile_of = np.zeros(len(synsets), np.uint8)
  lexfile_of[list(synset_of)] = [int(suffix[2:4]) for suffix in suffix_of]
  hypernyms = [sorted(synset_ids[h] for h in s.hypernyms()) for s in synsets]
  exceptions: dict[str, dict[str, list[str]]] = {pos: {} for pos in FILES}
  for letter, name in FILES.items():
    for form, *bases in _read_fields(reader, f"{name}.exc"):
      exceptions[letter].setdefault(form, []).extend(bases)
  relation_ids, related = zip(*map(_find_related_synset, synsets), strict=True)
  offsets = [synset.offset() for synset in synsets]
  texts = {
    "lexfile_names": [fields[1] for fields in _read_fields(reader, "lexnames")],
    "lemmas": lemmas.tolist(),
    "suffixes": suffixes.tolist(),
    "aliases": aliases,
    "exceptions": exceptions,
    "endings": {p: reader.MORPHOLOGICAL_SUBSTITUTIONS[p] for p in FILES},
    "synset_names": [synset.name() for synset in synsets],
    "synset_lemmas": [" ".join(synset.lemma_names()) for synset in synsets],
  }
  return {
    name: serialization.pack_strings(text) for name, text in texts.items()
  } | {
    "lemma_sizes": sizes.astype(np.uint8),
    "suffix_of": suffix_ids.astype(np.uint16),
    "pos_of": np.array(pos_of, np.uint8),
    "synset_of": np.array(synset_of, np.int32),
    "counts": np.array(counts, np.int32),
    "lexfile_of": lexfile_of,
    "hypernyms": np.array([h for row in hypernyms for h in row], np.int32),
    "hypernym_sizes": np.array(list(map(len, hypernyms)), np.uint8),
    "offset_deltas": np.diff(offsets, prepend=0).astype(np.int32),
    "ili_deltas": np.diff(_compute_ili_numbers(synsets), prepend=0).astype(
      np.int32
    ),
    "relation_of": np.array(relation_ids, np.int8),
    "related_of": np.array([synset_ids.get(s, 0) for s in related], np.int32),
  }
