"""The items that all systems are scored on, with their clusters and groups."""

import collections
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from refit_jax.evaluation import model_systems
from refit_jax.evaluation import scorers
from refit_jax.evaluation import statistics
from refit_jax.evaluation.datasets import Dataset
from refit_jax.evaluation.datasets import Task
from refit_jax.evaluation.statistics import Indices
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import leakage
from refit_jax.text import records

RESAMPLING_UNITS = ("auto", "lemma", "document", "row")


def _find_training_items(
  dataset: Dataset, inventories: Iterable[Inventory]
) -> leakage.Overlap:
  """Finds the items that any of `inventories` was built from."""
  sources: list[str | None] = [None] * len(dataset.ids)
  unchecked: list[str] = []
  for inventory in inventories:
    overlap = model_systems.find_overlap(inventory, dataset)
    sources = [a or b for a, b in zip(sources, overlap.sources, strict=True)]
    unchecked += overlap.unchecked
  if all(sources):
    ((source, _),) = collections.Counter(map(str, sources)).most_common(1)
    raise RefitError(
      f"No row is left to score: all {len(sources):,} are left out, being"
      f" {leakage.describe_source(source)}"
    )
  return leakage.Overlap(sources, list(dict.fromkeys(unchecked)))


class ScoredItems:
  """The items of a data set that no model was built from.

  Attributes:
    dataset: those items.
    keep_mask: which of the original items they are.
    numbers: their numbers among the original items, from 1.
    scorer: converts predictions on `dataset` into outcomes.
    resample: the unit of `cluster_ids`, which is never "auto".
    cluster_ids: each item's unit of resampling.
  """

  def __init__(
    self,
    dataset: Dataset,
    generator: CandidateGenerator,
    inventories: Iterable[Inventory] = (),
    resample: str = "auto",
    training: Dataset | None = None,
  ):
    """`generator` has the lexicon of the labels, and `training` the seen senses."""
    if resample not in RESAMPLING_UNITS:
      raise RefitError(
        f"Unknown resample {resample!r}: choose {', '.join(RESAMPLING_UNITS)}."
      )
    self._overlap = _find_training_items(dataset, inventories)
    self.keep_mask = [source is None for source in self._overlap.sources]
    self.numbers = np.flatnonzero(self.keep_mask) + 1
    self.dataset = dataset.select_items(self.keep_mask)
    self.scorer: scorers.Scorer = (
      scorers.SenseScorer(self.dataset, generator, training)
      if dataset.task == Task.DISAMBIGUATE
      else scorers.PairScorer(self.dataset)
    )
    self.resample, self.cluster_ids = self._assign_clusters(resample)

  def get_column(self, name: str) -> list[str]:
    """A field of the input has priority, except `pos`, which is normalized."""
    dataset, field = self.dataset, records.normalize_field_name(name)
    derived: dict[str, Callable[[], list[str]]] = {
      **self.scorer.list_derived_columns(),
      "lemma": lambda: self.scorer.lemmas,
      "document": lambda: [str(index + 1) for index in dataset.document_ids],
      "id_prefix": lambda: [x.partition(".")[0] for x in dataset.ids],
    }
    if name in dataset.columns and field != "pos":
      return dataset.columns[name]
    for derived_name, compute_column in derived.items():
      if records.normalize_field_name(derived_name) == field:
        return compute_column()
    raise RefitError(
      f"Cannot group by {name!r}: no row has that field. Choose a column of the"
      f" input, or one of {', '.join(derived)}."
    )

  def _assign_clusters(self, resample: str) -> tuple[str, Indices]:
    """Returns the unit that `resample` means, and each item's cluster id."""
    if resample == "auto":
      is_enough = statistics.has_enough_clusters(self.scorer.lemmas)
      resample = "lemma" if is_enough else "document"
    clusters = {
      "lemma": self.scorer.lemmas,
      "document": self.dataset.document_ids,
      "row": self.numbers,
    }
    return resample, statistics.encode_labels(clusters[resample])

  def count_omissions(self) -> dict[str, Any]:
    counts = collections.Counter(filter(None, self._overlap.sources))
    gold_set = self.dataset.gold_set
    return {
      "excluded_training_examples": counts.total(),
      "excluded_by_source": dict(counts),
      "unchecked_sources": self._overlap.unchecked,
      "instances_without_key": gold_set.instances_without_key,
      "keys_without_instance": gold_set.keys_without_instance,
      "invalid_instances": list(gold_set.invalid_instances),
    }
