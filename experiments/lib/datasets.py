"""The data sets of an ablation. Each gives a value for every item and point."""

import abc
import collections
from collections.abc import Sequence
import dataclasses
import functools
import itertools
from typing import Any, NamedTuple
import warnings

from jaxtyping import Bool, Float
import numpy as np

from experiments.lib import measures
from experiments.lib import sweep_disambiguation
from experiments.lib import sweeps
from experiments.lib.sources import Sources
from experiments.lib.sweep_disambiguation import Disambiguator
from refit_jax import api
from refit_jax.evaluation import gold as gold_data
from refit_jax.evaluation import labels
from refit_jax.evaluation import outcomes
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.lexicon import semcor
from refit_jax.lexicon.protocol import Lexicon
from refit_jax.lexicon.user_entries import Entry
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import ragged
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import leakage
from refit_jax.tasks import word_in_context
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.occurrence import Pair

# A sense's variants are refitted once for each block, so blocks are large.
_BLOCK_SIZE = 32768
_MIN_FEW_SHOT_COUNT = 10
# Ranking each resample again would take most of a large grid's time.
_MAX_RERANKED_ITEMS = 50

type Mask = Bool[np.ndarray, " items"]
type Values = Float[np.ndarray, "points items"]


class Run(NamedTuple):
  """The points of a grid that one pass over a data set computes."""

  sweep: sweeps.Sweep
  measures: Sequence[sweeps.Function]  # one for each point
  same_classifier: word_in_context.Classifier | None
  example_count: int
  seed: int


@dataclasses.dataclass(eq=False, kw_only=True)
class Dataset(abc.ABC):
  name: str  # of its cache files
  clusters: statistics.Values  # the unit of resampling, for each item
  stamp: object = None  # changes with the files that it was read from
  entries: Sequence[Entry] = ()  # a user's senses

  uses_semcor = False
  is_sampled = False  # whether it reads `Run.example_count` and `Run.seed`

  @property
  @abc.abstractmethod
  def task(self) -> str:
    """Its name in `grid.list_effective_options`."""

  @abc.abstractmethod
  def compute_values(self, run: Run) -> Values: ...

  def find_excluded(self, model: api.Model) -> Mask:
    """Marks the items that may not score `model`, such as its training text."""
    return np.zeros(len(self.clusters), bool)

  def create_statistic(self, values: Any, mask: Mask) -> statistics.Statistic:
    return statistics.create_mean_statistic(values[mask])


@dataclasses.dataclass(eq=False, kw_only=True)
class GradedPairs(Dataset):
  """Spearman's correlation. A pair with an unknown word gets the median."""

  pairs: Sequence[Pair]
  ratings: Float[np.ndarray, " items"]

  task = "similarity"

  def compute_values(self, run: Run) -> Values:
    return sweeps.compute_similarities(run.sweep, run.measures, self.pairs)

  def create_statistic(self, values: Any, mask: Mask) -> statistics.Statistic:
    scored = outcomes.SimilarityOutcomes.from_values(self.ratings, values)
    scored = scored.take(np.flatnonzero(mask))
    # Only the bootstrap is approximate: the value and the paired test are exact.
    linearized = statistics.create_spearman_statistic(
      scored.similarities, scored.ratings, _MAX_RERANKED_ITEMS
    )
    return dataclasses.replace(
      scored.statistic, resample=linearized.compute_samples
    )


def _mark_training_text(
  inventory: Inventory, targets: list[Occurrence]
) -> Mask:
  sources, unchecked = leakage.find_overlap(inventory, targets)
  if unchecked:
    warnings.warn(
      f"The items were not compared with {', '.join(unchecked)}, which the model"
      " was built from. See `refit download`.",
      stacklevel=1,
    )
  return np.array(list(map(bool, sources)))


@dataclasses.dataclass(eq=False, kw_only=True)
class Occurrences(Dataset):
  """The accuracy of disambiguation."""

  labeled: Sequence[LabeledOccurrence]
  wordnet: WordNet
  is_key_file: bool = True  # as in `labels.GoldLabels`

  @property
  def task(self) -> str:
    return "user_senses" if self.entries else "disambiguation"

  def _mark_gold_candidates(
    self, lexicon: Lexicon, ids: ragged.Ragged, block: list[LabeledOccurrence]
  ) -> Bool[np.ndarray, " candidates+1"]:
    """The last entry is for the index -1, of an occurrence with no prediction."""
    if not len(ids.values):
      return np.array([False])
    senses = [block[row].senses for row in ids.segment_ids.tolist()]
    keys = map(functools.cache(lexicon.get_key), ids.values.tolist())
    gold = labels.GoldLabels(senses, lexicon, self.is_key_file)
    return np.append(gold.match_answers([*zip(keys)]).is_correct.values, False)

  def _score_inventory(self, run: Run, entries: Sequence[Entry]) -> Values:
    disambiguator, parts = Disambiguator(run.sweep, self.wordnet, entries), []
    for block in batches.split_blocks(self.labeled, _BLOCK_SIZE):
      batch = OccurrenceBatch(item.occurrence for item in block)
      by_point = disambiguator.predict_senses(batch, run.sweep.encode(batch))
      is_gold = self._mark_gold_candidates(
        disambiguator.inventory.lexicon, by_point[0].candidates, block
      )
      parts.append(np.stack([is_gold[p.best_indices] for p in by_point]))
    return np.hstack(parts)

  def compute_values(self, run: Run) -> Values:
    return self._score_inventory(run, self.entries)


@dataclasses.dataclass(eq=False, kw_only=True)
class UserOccurrences(Occurrences):
  gold_set: gold_data.GoldSet

  def find_excluded(self, model: api.Model) -> Mask:
    """Also rejects a model whose lexicon has none of the labels."""
    inventory = sweep_disambiguation.open_inventory(
      model.sense_model, self.wordnet, self.entries
    )
    gold_data.check_labels(self.gold_set, inventory.generator)
    targets = [item.occurrence for item in self.labeled]
    return _mark_training_text(inventory, targets)


class HeldOutSemCor(Occurrences):
  uses_semcor = True

  def find_excluded(self, model: api.Model) -> Mask:
    """A contextual build ignores names, whose labels are not their senses."""
    is_name = np.array(list(map(semcor.is_name, self.labeled)))
    return is_name & (model.sense_model.inventory is not None)


class FewShot(Occurrences):
  """Held-out SemCor, against senses refitted from a sample of the other documents.

  The senses are those with `_MIN_FEW_SHOT_COUNT` occurrences, of lemmas that have
  two or more such senses. The prior is uniform.
  """

  uses_semcor = is_sampled = True
  task = "few_shot"

  def __init__(self, data: Sources):
    groups = measures.group_by_sense(
      semcor.split_documents(data.load_semcor())[0]
    )
    self._groups = {
      key: [item.occurrence for item in group]
      for key, group in sorted(groups.items())
      if len(group) >= _MIN_FEW_SHOT_COUNT
    }
    lexemes = {k: (g[0].lemma, g[0].pos) for k, g in self._groups.items()}
    sense_counts = collections.Counter(lexemes.values())
    self._lexemes = {k: x for k, x in lexemes.items() if sense_counts[x] > 1}
    labeled = [
      item
      for item in data.held_out
      if item.senses[0] in self._lexemes and not semcor.is_name(item)
    ]
    super().__init__(
      name="few_shot",
      clusters=wsd.get_lemmas(labeled),
      labeled=labeled,
      wordnet=data.wordnet,
    )

  def compute_values(self, run: Run) -> Values:
    rng, entries = np.random.default_rng(run.seed), []
    # In random order, so that a tie does not favor the most frequent sense.
    for key in rng.permutation(list(self._groups)).tolist():
      indices = rng.permutation(len(self._groups[key]))[: run.example_count]
      if key in self._lexemes:
        examples = tuple(self._groups[key][i] for i in indices)
        entries.append(Entry(key, *self._lexemes[key], examples=examples))
    return self._score_inventory(run, entries)


@dataclasses.dataclass(eq=False, kw_only=True)
class LabeledPairs(Dataset):
  """The accuracy of `Model.same`, whose classifier is not fitted again."""

  pairs: Sequence[Pair]
  is_same: Mask
  wordnet: WordNet

  @property
  def task(self) -> str:
    return "user_senses" if self.entries else "same"

  def find_excluded(self, model: api.Model) -> Mask:
    sense_model = model.sense_model.with_options(wordnet_examples=False)
    inventory = sweep_disambiguation.open_inventory(
      sense_model, self.wordnet, self.entries
    )
    is_seen = _mark_training_text(inventory, [*itertools.chain(*self.pairs)])
    return is_seen[::2] | is_seen[1::2]

  def compute_values(self, run: Run) -> Values:
    sweep, parts = run.sweep.with_options(wordnet_examples=False), []
    disambiguator = Disambiguator(sweep, self.wordnet, self.entries)
    classifier = None if self.entries else run.same_classifier

    def predict_same(*sides: word_in_context.Side) -> Mask:
      comparison = word_in_context.compare_sides(
        disambiguator.inventory, *sides
      )
      return word_in_context.predict_same(comparison, classifier)[0]

    for block in batches.split_blocks(self.pairs):
      sides = map(OccurrenceBatch, zip(*block, strict=True))
      by_point = zip(*map(disambiguator.encode_sides, sides), strict=True)
      parts.append([predict_same(*pair) for pair in by_point])
    return np.hstack(parts) == self.is_same


@dataclasses.dataclass(eq=False, kw_only=True)
class Induction(Dataset):
  """An item is a word: the adjusted Rand index of its most probable senses."""

  groups: Sequence[Sequence[LabeledOccurrence]]

  task = "induction"

  def compute_values(self, run: Run) -> Values:
    sweep, labeled = run.sweep, list(itertools.chain(*self.groups))
    batch = OccurrenceBatch(item.occurrence for item in labeled)
    candidates = sweep.find_candidates(batch)
    posteriors = sweep.compute_own_posteriors(sweep.encode(batch), candidates)
    sense_ids = np.append(candidates.ids.values, -1)
    predicted = sense_ids[sweeps.find_maxima(posteriors)]
    gold = np.unique([item.senses[0] for item in labeled], return_inverse=True)[
      1
    ]
    offsets = itertools.accumulate(map(len, self.groups), initial=0)
    values = [
      [
        statistics.compute_adjusted_rand_index(gold[start:end].tolist(), column)
        for column in predicted[start:end].T.tolist()
      ]
      for start, end in itertools.pairwise(offsets)
    ]
    return np.array(values).T[sweep.variant_ids]
