"""Simulates equally good systems, and counts how often the test separates them.

Run `python -m tests.evaluation.null_simulation` for the table in the manual.
"""

import itertools

import numpy as np

from refit_jax.evaluation import labels
from refit_jax.evaluation import outcomes
from refit_jax.evaluation import resampling
from refit_jax.evaluation import statistics

METRICS = ("f1", "accuracy", "spearman")


def draw_lemma_ids(rng, size):
  """Zipf's distribution, over a third as many lemmas as items and at least 12."""
  weights = 1 / np.arange(1, max(size // 3, 12) + 1)
  ids = rng.choice(len(weights), size, p=weights / weights.sum())
  return statistics.encode_labels(ids)


def draw_systems(rng, metric, lemma_ids, system_count):
  """Each system has its own skill on each lemma, from one distribution."""
  size, lemma_count = len(lemma_ids), lemma_ids.max() + 1
  ratings = rng.normal(size=lemma_count)[lemma_ids] + rng.normal(size=size)
  gold, missing = labels.GoldLabels([("a",)] * size), np.full(size, np.nan)
  for _ in range(system_count):
    skill = rng.beta(1.4, 0.6, lemma_count)[lemma_ids]
    is_correct = rng.random(size) < skill
    is_answered = (rng.random(lemma_count) < 0.9)[lemma_ids]
    if metric == "f1":
      choices = [None, None, ("b",), ("a",)]
      answers = [choices[n] for n in (2 * is_answered + is_correct).tolist()]
      yield outcomes.SenseOutcomes(
        gold.match_answers(answers), missing, lemma_ids
      )
    elif metric == "accuracy":
      answers = np.where(is_answered, (ratings > 0) == is_correct, np.nan)
      yield outcomes.SameOutcomes.from_labels(ratings > 0, answers, missing)
    else:
      noise = rng.normal(size=lemma_count)[lemma_ids] + rng.normal(size=size)
      yield outcomes.SimilarityOutcomes.from_values(
        ratings, skill * ratings + noise
      )


def estimate_rejection_rate(
  metric, size, system_count, trial_count, resample="lemma"
):
  """Returns the proportion of trials in which any adjusted p is at most 0.05."""
  rng, rejection_count = np.random.default_rng([size, system_count]), 0
  for _ in range(trial_count):
    lemma_ids = draw_lemma_ids(rng, size)
    first, *others = draw_systems(rng, metric, lemma_ids, system_count)
    cluster_ids = lemma_ids if resample == "lemma" else np.arange(size)
    p_values = [
      resampling.PairedClusters(
        s.statistic, first.statistic, cluster_ids
      ).compute_p_value(len(others))
      for s in others
    ]
    rejection_count += min(statistics.adjust_p_values(p_values)) <= 0.05
  return rejection_count / trial_count


if __name__ == "__main__":
  for metric, system_count in itertools.product(METRICS, (2, 4)):
    rates = (
      estimate_rejection_rate(
        metric, size, system_count, 2000 if size < 5000 else 1000
      )
      for size in (5, 20, 100, 500, 5000)
    )
    print(
      metric, system_count, *(f"{100 * rate:.1f}" for rate in rates), flush=True
    )
