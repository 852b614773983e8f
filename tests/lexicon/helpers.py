"""A wordnet of seven synsets, which shares no key with WordNet 3.0."""

import numpy as np

from experiments.lib import generated
from refit_jax.lexicon import wordnet
from refit_jax.storage import serialization

# By the WordNet 3.0 key of each topic of the generated corpus.
TINY_KEYS = {
  key: f"{key.partition('%')[0]}%1:00:{index:02}::"
  for index, key in enumerate(generated.TOPICS)
}
# It has no labeled occurrences, and its hypernym is the first synset.
UNLABELED_KEY = "mudbank%1:00:06::"


def create_tiny_wordnet():
  keys = [*TINY_KEYS.values(), UNLABELED_KEY]  # by synset id
  lemmas, suffixes = zip(*(key.split("%") for key in keys), strict=True)
  glosses = [
    f'{words}; "the {lemma} of {words.split()[0]}"'
    for lemma, words in zip(
      lemmas, [*generated.TOPICS.values(), "mud shore"], strict=True
    )
  ]
  synset_ids = np.argsort(lemmas, kind="stable")
  unique_lemmas, lemma_sizes = np.unique(lemmas, return_counts=True)
  json_parts = {
    "lemmas": unique_lemmas.tolist(),
    "suffixes": suffixes,
    "aliases": {},
    "exceptions": {},
    "synset_names": [f"{lemma}.n.{i:02}" for i, lemma in enumerate(lemmas, 10)],
    "synset_lemmas": lemmas,
  }
  zeros = np.zeros(len(keys), np.uint8)
  table = {
    name: serialization.pack_strings(part) for name, part in json_parts.items()
  }
  table |= {
    "lemma_sizes": lemma_sizes,
    "suffix_of": synset_ids,
    "pos_of": zeros,
    "synset_of": synset_ids,
    "counts": zeros,
    "lexfile_of": zeros,
    "hypernyms": np.array([0]),
    "hypernym_sizes": np.array([key == UNLABELED_KEY for key in keys], int),
  }
  return wordnet.WordNet(
    "tiny",
    load_table=lambda: table,
    load_glosses=lambda: glosses.__getitem__,
    has_glosses=lambda: True,
    load_relations=lambda: {"hypernyms": np.array([[len(keys) - 1, 0]])},
  )
