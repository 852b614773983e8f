"""Compares a corpus's occurrences and induced senses with a lexicon."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import disambiguation
from refit_jax.tasks import labeled_examples
from refit_jax.tasks.induction import results
from refit_jax.tasks.induction import senses
from refit_jax.tasks.induction.sampling import Sample
from refit_jax.tasks.induction.sampling import Source
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_MAX_CLUSTER_SAMPLE = 30
_MIN_PROBABILITY = disambiguation.DEFAULT_MIN_MATCH_PROBABILITY


def name_senses(
  inventory: Inventory, row: results.WordSenses, sources: Sequence[Source]
) -> None:
  """Sets each sense's lexicon fields, in place. `sources` has each line's."""
  for sense in row["senses"]:
    targets = [
      source.target
      for source, line in zip(sources, row["occurrences"], strict=True)
      if line["cluster_id"] == sense["cluster_id"]
    ]
    predictions = disambiguation.predict_senses(
      inventory, targets[:: -(-len(targets) // _MAX_CLUSTER_SAMPLE)]
    )
    probability = float(predictions.match_probabilities.mean())
    sense["match_probability"] = probability
    sense["is_in_lexicon"] = probability >= _MIN_PROBABILITY
    if len(sense_ids := predictions.candidates.values):
      best = np.bincount(sense_ids, predictions.probabilities.values).argmax()
      (sense["nearest_sense"],) = inventory.lexicon.describe_senses([int(best)])


def format_example(left: str, word: str, right: str) -> str:
  left += " " * left.endswith("\\")  # which would escape the target's bracket
  target = Occurrence(left + word + right, len(left), len(left + word))
  return labeled_examples.format_marked(target).strip()


def estimate_misses(
  inventory: Inventory, samples: Mapping[str, Sample], show_progress: bool
) -> Iterator[results.MissedWord]:
  """Estimates how many occurrences of each word have no sense in `inventory`."""

  def match_targets(batch: OccurrenceBatch) -> list[np.ndarray]:
    return [disambiguation.predict_senses(inventory, batch).match_probabilities]

  samples = {lemma: s for lemma, s in samples.items() if s.sources}
  matches = senses.map_samples(
    match_targets, [s.sources for s in samples.values()], show_progress
  )
  for (lemma, (count, sources)), (probabilities,) in zip(
    samples.items(), matches, strict=True
  ):
    proportion = float(np.mean(probabilities < _MIN_PROBABILITY))
    worst = sources[probabilities.argmin()].target
    left, right = senses.split_context(worst)
    yield {
      "lemma": lemma,
      "occurrence_count": count,
      "sample_size": len(sources),
      "missed_count": round(proportion * count),
      "missed_proportion": round(proportion, 2),
      "match_probability": float(probabilities.mean()),
      "is_listed": bool(probabilities.any()),
      "example": format_example(left, worst.word, right),
    }
