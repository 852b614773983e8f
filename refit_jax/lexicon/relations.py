"""The relations between WordNet's synsets, from NLTK's copy."""

import collections
import functools
import re

from jaxtyping import Int
import numpy as np

from refit_jax.lexicon import wordnet_source

RELATION_TYPES = ("hypernyms", "other")
_POINTER = re.compile(r" (\S)\S? (\d{8}) ([nvar]) [0-9a-f]{4}(?= )")


@functools.cache
def load_relations() -> dict[str, Int[np.ndarray, "pairs 2"]]:
  """Returns the distinct (source, target) synset ids of each relation type."""
  root = wordnet_source.find_wordnet_root()
  records = [
    (pos, line.partition("|")[0])
    for pos, line in wordnet_source.iterate_synset_lines(root)
  ]
  synset_ids = {(pos, line[:8]): n for n, (pos, line) in enumerate(records)}
  pairs = collections.defaultdict(list)
  for source, (_, line) in enumerate(records):
    for symbol, offset, pos in _POINTER.findall(line):
      pairs[RELATION_TYPES[symbol != "@"]].append(
        (source, synset_ids[pos, offset])
      )
  return {
    relation_type: np.unique(pairs[relation_type], axis=0)
    for relation_type in RELATION_TYPES
  }
