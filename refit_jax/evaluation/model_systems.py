"""Runs a model on a benchmark's items."""

from collections.abc import Iterable, Sequence
import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from refit_jax.evaluation import wsd
from refit_jax.evaluation.datasets import Dataset
from refit_jax.evaluation.datasets import Task
from refit_jax.evaluation.predictions import Predictions
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import leakage
lazy from refit_jax.tasks import similarity
lazy from refit_jax.tasks import word_in_context


class ModelSystem(NamedTuple):
  """A model, as its inventory, with what each pair task needs besides."""

  inventory: Inventory
  classifier: word_in_context.Classifier | None
  measure: Any


def find_overlap(inventory: Inventory, dataset: Dataset) -> leakage.Overlap:
  """Finds the items whose sense labels `inventory` was built from."""
  if dataset.task == Task.DISAMBIGUATE:
    return leakage.find_overlap(inventory, dataset.inputs)
  if dataset.task == Task.SIMILARITY:
    return leakage.Overlap([None] * len(dataset.inputs), [])
  targets = list(itertools.chain.from_iterable(dataset.inputs))
  sources, unchecked = leakage.find_overlap(inventory, targets)
  pairs = itertools.batched(sources, 2, strict=True)
  return leakage.Overlap([a or b for a, b in pairs], unchecked)


def _collect_results(results: Iterable[Any], field: str) -> Predictions:
  """A result that is an error, such as an unknown word, is unanswered."""
  rows = [result if isinstance(result, dict) else {} for result in results]
  return Predictions(
    [row.get(field) for row in rows],
    np.array([row.get("probability") for row in rows], float),
    [row.get("backed_off", False) for row in rows],
  )


def _predict_senses(
  inventory: Inventory, occurrences: Sequence[Any]
) -> Predictions:
  keys, backed_off, confidences, matches = [], [], [], []
  for block in batches.split_blocks(occurrences):
    result = disambiguation.predict_senses(inventory, block)
    keys += wsd.get_keys(inventory.lexicon, result.sense_ids.tolist())
    backed_off += result.backed_off.tolist()
    confidences += result.confidences.tolist()
    matches += result.match_probabilities.tolist()
  answers = [(key,) if key else None for key in keys]
  return Predictions(
    answers, np.array(confidences), backed_off, 0, np.array(matches)
  )


def predict_items(system: ModelSystem, dataset: Dataset) -> Predictions:
  inventory, classifier, measure = system
  if dataset.task == Task.DISAMBIGUATE:
    return _predict_senses(inventory, dataset.inputs)
  task: Any = (
    functools.partial(word_in_context.classify_pairs, inventory, classifier)
    if dataset.task == Task.SAME
    else functools.partial(
      similarity.compute_similarity, inventory.sense_model, measure=measure
    )
  )
  results = batches.run_task(task, lambda pair: pair, dataset.inputs)
  return _collect_results(results, dataset.task.value)
