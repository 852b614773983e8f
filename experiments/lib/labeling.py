"""Simulates a user who labels occurrences, starting from definitions alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from experiments.lib import glossaries
from refit_jax.lexicon.user_entries import Entry
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import active_learning
from refit_jax.tasks import inventories
from refit_jax.training.episodes import Term

ROUND_COUNT = 10


class Simulation:
  """Senses have their natural frequencies. A third of the occurrences are tests."""

  def __init__(self, model: SenseModel, terms: Sequence[Term], seed: int):
    terms = [
      term._replace(
        senses=[s._replace(query_count=len(s.occurrences)) for s in term.senses]
      )
      for term in terms
    ]
    entries, queries = glossaries.create_episode(terms)
    self._rng = np.random.default_rng(seed)
    # A sentence is on one side only, even if it has several acronyms.
    texts = dict.fromkeys(query.occurrence.text for query in queries)
    is_test = dict(
      zip(texts, self._rng.random(len(texts)) < 1 / 3, strict=True)
    )
    self.tests = [q for q in queries if is_test[q.occurrence.text]]
    self.pool = [q for q in queries if not is_test[q.occurrence.text]]
    self.inventory = inventories.UserInventory(model, entries)

  def score_inventory(self, inventory: inventories.UserInventory) -> np.ndarray:
    """Returns whether each test is correct."""
    targets = [query.occurrence for query in self.tests]
    keys = glossaries.predict_keys(inventory, targets).keys
    return np.array(keys) == [query.key for query in self.tests]

  def _select_actively(
    self, inventory: inventories.UserInventory, count: int
  ) -> Iterator[Entry]:
    located = ((query.occurrence, {"key": query.key}) for query in self.pool)
    usages = active_learning.collect_usages(inventory, located)
    for lemma, row in active_learning.select_occurrences(
      inventory, usages, count
    ):
      usage = usages[lemma]
      yield Entry(
        usage.locations[row]["key"], None, examples=(usage.occurrences[row],)
      )

  def label_actively(self, round_size: int) -> np.ndarray:
    inventory = self.inventory.copy()
    for _ in range(ROUND_COUNT):
      inventory.add_entries(list(self._select_actively(inventory, round_size)))
    return self.score_inventory(inventory)

  def self_train(self) -> np.ndarray:
    located = ((query.occurrence, {"key": None}) for query in self.pool)
    inventory = self.inventory.copy()
    usages = active_learning.collect_usages(inventory, located)
    inventory.add_entries(
      active_learning.list_confident_examples(inventory, usages)
    )
    return self.score_inventory(inventory)

  def label_randomly(self, round_size: int) -> np.ndarray:
    rows = self._rng.permutation(len(self.pool))[: ROUND_COUNT * round_size]
    labels = [
      Entry(key, None, examples=(target,))
      for target, key in map(self.pool.__getitem__, rows)
    ]
    entries = [*self.inventory.lexicon.entries, *labels]
    return self.score_inventory(self.inventory.replace_entries(entries))
