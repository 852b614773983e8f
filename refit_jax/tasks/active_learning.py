"""Samples a corpus's occurrences of an inventory's terms, and selects examples."""

import collections
from collections.abc import Iterable, Iterator
import heapq
import itertools
from typing import NamedTuple

from jaxtyping import Float, Int
import numpy as np

from refit_jax.lexicon.user_entries import Entry
from refit_jax.sense_model import protocol
from refit_jax.sense_model.usage import join_blocks
from refit_jax.tasks import annotation
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import labeled_examples
from refit_jax.tasks.inventories import UserInventory
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_SAMPLE_SIZE = 200  # of each term
_TERMS_PER_LABEL = 5  # bounds the terms whose occurrences are compared
_OWN_ERROR_WEIGHT = 0.01  # orders the occurrences that resemble no other
# Of the sense, and of the match, for an occurrence to become an example.
_MIN_CONFIDENCE = 0.6


class Usage(NamedTuple):
  """One term's occurrences in a corpus, with columns for a sample of them."""

  occurrence_count: int  # in the whole corpus
  occurrences: list[Occurrence]
  locations: list[batches.Row]
  sense_ids: Int[np.ndarray, " sample"]
  probabilities: np.ndarray
  match_probabilities: np.ndarray


def collect_usages(
  inventory: UserInventory, located: Iterable[annotation.LocatedOccurrence]
) -> dict[str, Usage]:
  """Returns a reservoir sample, with predictions, by normalized lemma."""
  generator, rng = inventory.generator, np.random.default_rng(0)
  counts: collections.Counter[str] = collections.Counter()
  samples: dict[str, dict[int, annotation.LocatedOccurrence]] = {}
  for target, location in located:
    if group := next(iter(generator.group_by_pos(target).values()), None):
      lemma = generator.lexicon.get_lemma(group.sense_ids[0])
      index = counts[lemma]
      counts[lemma] += 1
      index = index if index < _SAMPLE_SIZE else int(rng.integers(index + 1))
      if index < _SAMPLE_SIZE:
        trimmed = labeled_examples.trim_context(target)
        samples.setdefault(lemma, {})[index] = trimmed, location
  usages = {}
  for lemmas in batches.split_weighted_blocks(
    samples, lambda lemma: len(samples[lemma]), batches.BLOCK_SIZE
  ):
    targets, locations = zip(
      *[*samples[x].values() for x in lemmas], strict=True
    )
    result, start = disambiguation.predict_senses(inventory, targets), 0
    columns = result.sense_ids, result.confidences, result.match_probabilities
    for lemma in lemmas:
      rows = slice(start, start := start + len(samples[lemma]))
      usages[lemma] = Usage(
        counts[lemma],
        list(targets[rows]),
        list(locations[rows]),
        *(column[rows] for column in columns),
      )
  return usages


def _list_examples(inventory: UserInventory, lemma: str) -> list[Occurrence]:
  """Includes the examples that are labeled as no listed sense."""
  return [
    labeled_examples.trim_context(example)
    for source in filter(None, (inventory, inventory.unlisted))
    for sense_id in source.lexicon.get_sense_ids(lemma)
    for example in source.generator.locate_examples(sense_id)
    if example.has_target
  ]


def _compare_occurrences(
  model: protocol.SenseModel, batch: OccurrenceBatch
) -> Float[np.ndarray, "rows rows"]:
  if matcher := model.entry_matcher:
    return matcher.compare_descriptors(matcher.describe_occurrences(batch))
  space = model.usage_space
  vectors = join_blocks(space.encode(batch), space.assignment_weights)
  return vectors @ vectors.T


def _estimate_errors(usage: Usage) -> Float[np.ndarray, " sample"]:
  """Returns the number of errors in the corpus that each sampled row represents."""
  errors = 1 - usage.probabilities * usage.match_probabilities
  return errors * usage.occurrence_count / len(errors)


def _rank_occurrences(
  inventory: UserInventory, lemma: str, usage: Usage
) -> Iterator[tuple[float, str, int]]:
  """Yields rows by greedy facility location, with their decreasing gains.

  A label covers each other occurrence by its similarity, weighted by its errors.
  """
  targets, examples = usage.occurrences, _list_examples(inventory, lemma)
  batch, errors = (
    OccurrenceBatch([*targets, *examples]),
    _estimate_errors(usage),
  )
  similarities, to_examples = np.hsplit(
    _compare_occurrences(inventory.sense_model, batch)[: len(targets)],
    [len(targets)],
  )
  coverage = to_examples.max(1, initial=0)
  np.fill_diagonal(similarities, 0)
  pending = {target: row for row, target in enumerate(targets)}
  for example in examples:
    pending.pop(example, None)
  while rows := list(pending.values()):
    gains = np.maximum(similarities[rows] - coverage, 0) @ errors
    gains += _OWN_ERROR_WEIGHT * errors[rows]
    row = pending.pop(targets[rows[gains.argmax()]])
    coverage = np.maximum(coverage, similarities[row])
    coverage[row] = 1
    yield gains.max(), lemma, row


def select_occurrences(
  inventory: UserInventory, usages: dict[str, Usage], count: int
) -> list[tuple[str, int]]:
  """Returns the `count` (lemma, row) pairs that best represent uncertain ones."""
  lemmas = heapq.nlargest(
    _TERMS_PER_LABEL * count,
    usages,
    lambda x: _estimate_errors(usages[x]).sum(),
  )
  rankings = (_rank_occurrences(inventory, x, usages[x]) for x in lemmas)
  best = itertools.islice(heapq.merge(*rankings, reverse=True), count)
  return [(lemma, row) for _, lemma, row in best]


def list_confident_examples(
  inventory: UserInventory, usages: dict[str, Usage]
) -> list[Entry]:
  """Labels occurrences with their predictions, for self-training."""
  return [
    Entry(inventory.lexicon.get_key(sense_id), None, examples=(target,))
    for usage in usages.values()
    for target, sense_id, confidence in zip(
      usage.occurrences,
      usage.sense_ids.tolist(),
      np.minimum(usage.probabilities, usage.match_probabilities),
      strict=True,
    )
    if confidence >= _MIN_CONFIDENCE
  ]
