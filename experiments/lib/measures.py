"""Measurements that several experiments make."""

import collections
from collections.abc import Callable, Iterator, Sequence
import dataclasses
from typing import Any, NamedTuple

from jaxtyping import Bool
from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib.sources import Sources
from refit_jax import api
from refit_jax.evaluation import benchmarks
from refit_jax.evaluation import comparison
from refit_jax.evaluation import outcomes
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.evaluation.benchmarks import RatedPair
from refit_jax.lexicon import semcor
from refit_jax.runtime.options import Options
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import similarity
from refit_jax.text.occurrence import LabeledOccurrence

_METHOD_TITLES = {
  "adagram": "AdaGram",
  "greedy": "Greedy",
  "lmms": "LMMS",
  "refit": "Refitting",
}

type Mask = Bool[np.ndarray, " n"]
type Similarities = list[float | None]  # None for a pair with an unknown word
type System = Callable[[list[LabeledOccurrence]], wsd.KeyPredictions]


class Outcomes(NamedTuple):
  """A score for each test item, and the cluster that it is resampled in."""

  values: list[float]
  clusters: list[Any]


class NamedModel(NamedTuple):
  name: str
  model: api.Model
  cache_key: object


def load_named_models(
  config: ConfigDict, data: Sources
) -> Iterator[NamedModel]:
  """Yields `config.model`, and `config.greedy_model` if it is set."""
  seen = set()
  for path in [config.model, *filter(None, [config.greedy_model])]:
    model = data.load_model(path)
    name = _METHOD_TITLES.get(
      model.sense_model.training.get("method", ""), "Model"
    )
    yield NamedModel(
      f"{name} 2" if name in seen else name, model, data.compute_model_key(path)
    )
    seen.add(name)


def apply_paper_options(model: api.Model, **overrides: Any) -> api.Model:
  """Replaces all the model's stored options with those of White et al."""
  return model.with_options(**dataclasses.asdict(Options(**overrides)))


def compute_similarities(
  model: api.Model, pairs: Sequence[RatedPair], measure: str = "refitted"
) -> Similarities:
  rows = similarity.compute_similarity(
    model.sense_model, [pair.occurrences for pair in pairs], measure
  )
  return [row["similarity"] if isinstance(row, dict) else None for row in rows]


def compute_known_mask(values: Similarities) -> Mask:
  return np.array([value is not None for value in values])


def create_correlation_statistic(
  values: Similarities, pairs: Sequence[RatedPair], mask: Mask
) -> statistics.Statistic:
  """Spearman's, over the pairs in `mask`. A missing value becomes the median."""
  scored = outcomes.SimilarityOutcomes.from_values(
    [pair.rating for pair in pairs], values
  )
  return scored.take(np.flatnonzero(mask)).statistic


def get_pair_clusters(pairs: Sequence[RatedPair], mask: Mask) -> np.ndarray:
  """Returns the first word of each pair in `mask`, as SCWS repeats these."""
  return np.array([pair.occurrences[0].word.lower() for pair in pairs])[mask]


def score_scws(
  values: Similarities, pairs: Sequence[RatedPair], mask: Mask | None = None
) -> statistics.Score:
  """`mask` defaults to the pairs whose words are known."""
  if mask is None:
    mask = compute_known_mask(values)
  return statistics.estimate_score(
    create_correlation_statistic(values, pairs, mask),
    get_pair_clusters(pairs, mask),
  )


def compute_outcomes(
  inventory: Inventory, labeled: Sequence[LabeledOccurrence]
) -> Outcomes:
  """Disambiguates `labeled`, and clusters the outcomes by lemma."""
  is_correct = wsd.predict_keys(inventory, labeled).compute_correct_mask(
    labeled
  )
  return Outcomes(is_correct.tolist(), wsd.get_lemmas(labeled))


def score_with_confidence(
  inventory: Inventory, labeled: Sequence[LabeledOccurrence]
) -> tuple[Mask, np.ndarray]:
  """Returns whether each prediction is correct, and its confidence."""
  predictions, confidences = wsd.predict_with_confidence(inventory, labeled)
  return predictions.compute_correct_mask(labeled), confidences


def compute_group_accuracies(
  is_correct: Mask, groups: Sequence[str | None], titles: dict[str, str]
) -> dict[str, float]:
  """Returns a percentage for each of `titles` that occurs in `groups`."""
  indices = comparison.split_groups([group or "" for group in groups])
  return {
    title: round(100 * is_correct[indices[group]].mean(), 1)
    for group, title in titles.items()
    if group in indices
  }


def compute_set_accuracies(
  is_correct: Mask, labeled: Sequence[LabeledOccurrence]
) -> dict[str, float]:
  """Returns a percentage for each of the five sets of ALL."""
  set_names = [item.id.partition(".")[0] for item in labeled]
  titles = {name: name for name in benchmarks.RAGANATO_SETS}
  return compute_group_accuracies(is_correct, set_names, titles)


def group_by_sense(
  documents: list[semcor.Document],
) -> dict[str, list[LabeledOccurrence]]:
  """Omits proper names, whose labels are not senses of their words."""
  groups = collections.defaultdict(list)
  for item in semcor.list_occurrences(documents):
    if not semcor.is_name(item):
      groups[item.senses[0]].append(item)
  return groups
