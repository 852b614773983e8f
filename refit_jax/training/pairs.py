"""Fits the classifier of `same` on pairs of held-out occurrences."""

import collections
from collections.abc import Iterator, Sequence
import itertools

import numpy as np

from refit_jax.contextual.model import ContextualModel
from refit_jax.lexicon.protocol import Lexicon
from refit_jax.tasks import word_in_context
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Pair

# The key of the classifier in a model's `training` record.
RECORD_KEY = "same_classifier"
_OCCURRENCES_PER_WORD = 24
_PAIRS_PER_LABEL = 4  # for each word, so that frequent words do not dominate
_MIN_PAIR_COUNT = 20


def sample_pairs(
  lexicon: Lexicon, labeled: Sequence[LabeledOccurrence]
) -> Iterator[tuple[Pair, bool]]:
  """Yields pairs of a lemma and part of speech, and whether they share a sense.

  Each word gives as many pairs of each label. A pair spans two texts, as senses
  and contexts repeat within one.
  """
  rng, by_word = np.random.default_rng(0), collections.defaultdict(list)
  for item in labeled:
    lemma = item.senses[0].partition("%")[0]
    by_word[lemma, item.occurrence.pos].append(item)
  for items in by_word.values():
    rows = rng.permutation(len(items))[:_OCCURRENCES_PER_WORD].tolist()
    gold = {
      row: set(map(lexicon.find_sense, items[row].senses)) for row in rows
    }
    by_label: dict[bool, list[Pair]] = {False: [], True: []}
    for a, b in itertools.combinations(rows, 2):
      first, second = items[a].occurrence, items[b].occurrence
      if first.text != second.text:
        by_label[bool(gold[a] & gold[b])].append((first, second))
    count = min(_PAIRS_PER_LABEL, *map(len, by_label.values()))
    for is_same, pairs in by_label.items():
      for index in rng.permutation(len(pairs))[:count].tolist():
        yield pairs[index], is_same


def fit_classifier(
  model: ContextualModel, held_out: Sequence[LabeledOccurrence]
) -> dict[str, word_in_context.Classifier]:
  """Returns an entry of the `training` record; or none, with too few pairs.

  `model` must have been built without the documents of `held_out`.
  """
  sample = list(sample_pairs(model.generator.lexicon, held_out))
  if len(sample) < _MIN_PAIR_COUNT:
    return {}
  pairs, labels = zip(*sample, strict=True)
  comparison = word_in_context.compare_pairs(model.inventory, pairs)
  classifier = word_in_context.fit_classifier(comparison, np.array(labels))
  return {RECORD_KEY: classifier}
