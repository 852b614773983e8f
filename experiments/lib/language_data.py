"""Tests in other languages: wordnets' own examples, and pairs of them."""

import collections
from collections.abc import Iterator, Sequence
import dataclasses
import itertools
import pathlib
from typing import NamedTuple
import zlib

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import generated
from refit_jax.formats import wic
from refit_jax.lexicon import princeton
from refit_jax.lexicon.candidates import multilingual
from refit_jax.lexicon.linked import LinkedWordNet
from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence

_TUNING_STRIDE = 5


class Example(NamedTuple):
  occurrence: Occurrence  # with its lemma and part of speech
  sense_id: int
  candidates: list[int]  # the senses of that lemma and part of speech


def list_examples(wordnet: LinkedWordNet) -> list[Example]:
  """Reads linked synsets alone, whose vectors do not depend on their examples."""
  generator, examples = multilingual.create_generator(wordnet), []
  for synset_id in np.flatnonzero(wordnet.synset_links >= 0).tolist():
    for sense_id, target in multilingual.locate_examples(generator, synset_id):
      lemma, pos = wordnet.get_lemma(sense_id), wordnet.get_pos(sense_id)
      target = dataclasses.replace(target, lemma=lemma, pos=pos)
      candidates = wordnet.get_sense_ids(lemma, pos)
      examples.append(Example(target, sense_id, candidates))
  return examples


def select_items[T](
  config: ConfigDict, items: Sequence[T], lemmas: Sequence[str | None]
) -> list[T]:
  """Keeps the lemmas of the split that `config.tuning` names, and then samples."""
  selected = [
    item
    for item, lemma in zip(items, lemmas, strict=True)
    if (zlib.crc32(str(lemma).encode()) % _TUNING_STRIDE == 0) == config.tuning
  ]
  order = np.random.default_rng(0).permutation(len(selected))
  return [selected[i] for i in sorted(order[: config.max_items or None])]


def iterate_pairs(
  wordnets: tuple[LinkedWordNet, LinkedWordNet],
  examples: tuple[list[Example], list[Example]],
) -> Iterator[wic.LabeledPair]:
  """Pairs a first example with one of its synset, and one of its word's others."""
  by_synset = collections.defaultdict(list)
  for example in examples[1]:
    shared_id = wordnets[1].get_shared_id(example.sense_id)
    by_synset[shared_id].append(example.occurrence)
  rng, get_id = np.random.default_rng(0), wordnets[0].get_shared_id
  for target, sense_id, candidates in examples[0]:
    other_ids = (get_id(s) for s in candidates if s != sense_id)
    groups = {
      True: by_synset[get_id(sense_id)],
      False: list(itertools.chain(*(by_synset[s] for s in other_ids))),
    }
    for is_same, group in groups.items() if all(groups.values()) else ():
      yield wic.LabeledPair((target, group[rng.integers(len(group))]), is_same)


def find_files(pattern: str) -> list[pathlib.Path]:
  directory = paths.get_data_directory()
  if not (matches := sorted(directory.glob(pattern))):
    raise RefitError(
      f"No file in {directory} matches {pattern}. BUILD.md says where to get them."
    )
  return matches


def write_generated_lexicon(path: pathlib.Path, seed: int) -> pathlib.Path:
  """Writes an English tab file, whose examples are generated sentences."""
  base, lines = princeton.load_wordnet(), []
  for item in generated.generate_occurrences(seed, 60):
    synset_id = base.synset_ids[base.find_sense(item.senses[0])]
    synset = f"{base.synset_offsets[synset_id]:08}-n"
    text = spans.get_sentence_span(item.occurrence).text
    lines += [
      f"{synset}\teng:lemma\t{item.occurrence.lemma}",
      f"{synset}\teng:exe\t{text}",
    ]
  atomic.write_text(path, "\n".join(lines) + "\n")
  return path
