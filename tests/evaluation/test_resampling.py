import dataclasses

import numpy as np
import pytest
from scipy import stats

from refit_jax.evaluation import comparison
from refit_jax.evaluation import outcomes
from refit_jax.evaluation import resampling
from refit_jax.evaluation import statistics
from tests.evaluation import null_simulation


@pytest.mark.parametrize("seed", range(3))
def test_f1_p_value_matches_scipys_exact_permutation_test(seed):
  rng, lemma_ids = np.random.default_rng(seed), np.arange(40) % 8
  systems = list(null_simulation.draw_systems(rng, "f1", lemma_ids, 2))
  credits = np.array([s.credits for s in systems])
  is_answered = np.array([s.is_answered for s in systems])

  def compute_f1(system_by_lemma):
    cells = system_by_lemma.astype(int)[lemma_ids], np.arange(40)
    return stats.hmean(
      [credits[cells].mean(), credits[cells].sum() / is_answered[cells].sum()]
    )

  expected = stats.permutation_test(
    (np.ones(8), np.zeros(8)),
    lambda a, b: compute_f1(a) - compute_f1(b),
    permutation_type="samples",
  )
  ((first, second),) = comparison.compare_subsets(systems, lemma_ids)
  assert first["p_value"] is None
  assert (second["difference"]["value"], second["p_value"]) == pytest.approx(
    (100 * expected.statistic, expected.pvalue)
  )


def test_holms_adjustment_matches_hand_computed_values():
  assert statistics.adjust_p_values(
    [0.04, 0.01, 0.6, 0.03, 0.9]
  ) == pytest.approx([0.12, 0.05, 1, 0.12, 1])


def test_more_systems_raise_p_values_and_widen_intervals():
  lemma_ids, gold = np.arange(12), np.ones(12, bool)
  first, second = (
    outcomes.SameOutcomes.from_labels(gold, answers, answers)
    for answers in (1.0 * (lemma_ids < 3), 1.0 * (lemma_ids < 7))
  )
  pair, triple = (
    comparison.compare_subsets(systems, lemma_ids)[0][1]
    for systems in ([first, second], [first, second, first])
  )
  assert pair["p_value"] == triple["unadjusted_p_value"] == 2 / 2**4
  assert triple["p_value"] == 2 * pair["p_value"]
  assert triple["difference"]["low"] < pair["difference"]["low"]
  assert triple["difference"]["high"] > pair["difference"]["high"]


def test_fast_bootstraps_equal_recomputing_each_sample(monkeypatch):
  monkeypatch.setattr(resampling, "RESAMPLES", 20)
  rng = np.random.default_rng(0)
  (x, y), cluster_ids = rng.integers(9, size=(2, 50)), np.arange(50) % 7
  for fast in (
    statistics.create_spearman_statistic(x, y),
    statistics.create_calibration_statistic(x / 9, y > 3),
    statistics.average_runs(
      [statistics.create_spearman_statistic(x, z) for z in (y, x + y)]
    ),
  ):
    slow = dataclasses.replace(fast, sums=None, resample=None)
    assert resampling.bootstrap_statistic(fast, cluster_ids) == pytest.approx(
      resampling.bootstrap_statistic(slow, cluster_ids)
    )


def test_linearized_spearman_has_the_bootstraps_interval():
  x, noise = np.random.default_rng(0).integers(6, size=(2, 400))
  exact, linear = (
    statistics.estimate_score(
      statistics.create_spearman_statistic(x, x + noise, n)
    )
    for n in (400, 399)
  )
  assert linear == pytest.approx(exact, abs=0.15)


def test_merging_clusters_keeps_the_interval_and_the_p_value():
  wins, losses = 3075, 2925
  first = np.arange(wins + losses) < wins
  gain, p_value = statistics.compare_paired(
    *map(statistics.create_mean_statistic, (first, ~first))
  )
  expected = stats.ttest_rel(100.0 * first, 100.0 * ~first)
  assert gain.high == pytest.approx(
    expected.confidence_interval().high, abs=0.2
  )
  assert p_value == pytest.approx(expected.pvalue, abs=0.02)


@pytest.mark.parametrize(
  ("metric", "size", "system_count", "trial_count"),
  [
    ("f1", 5, 2, 50),
    ("f1", 100, 4, 200),
    ("f1", 5000, 2, 40),
    ("accuracy", 20, 2, 200),
    ("spearman", 500, 2, 200),
  ],
)
def test_equal_systems_are_rejected_at_most_at_the_level(
  metric, size, system_count, trial_count, monkeypatch
):
  monkeypatch.setattr(resampling, "RESAMPLES", 99)
  rate = null_simulation.estimate_rejection_rate(
    metric, size, system_count, trial_count
  )
  assert rate <= stats.binom.ppf(0.99, trial_count, 0.05) / trial_count


def test_the_simulation_detects_a_test_that_ignores_lemmas(monkeypatch):
  monkeypatch.setattr(resampling, "RESAMPLES", 99)
  assert null_simulation.estimate_rejection_rate("f1", 500, 2, 40, "row") > 0.3
