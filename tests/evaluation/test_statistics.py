from hypothesis import given
from hypothesis import strategies as st
import numpy as np
import pytest
from scipy import stats

from refit_jax.evaluation import resampling
from refit_jax.evaluation import statistics

LABEL_PAIRS = st.lists(
  st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=2, max_size=30
)


def compute_p_value(differences, clusters=None):
  columns = (differences, np.zeros(len(differences)))
  return statistics.compare_paired(
    *map(statistics.create_mean_statistic, columns), clusters
  ).p_value


@given(LABEL_PAIRS)
def test_spearman_matches_scipy(pairs):
  a, b = np.array([*pairs, (8, 9), (9, 8)]).T
  actual = statistics.create_spearman_statistic(a, b).value
  assert actual == pytest.approx(stats.spearmanr(a, b)[0])


@given(LABEL_PAIRS)
def test_rand_index_and_roc_match_scikit_learn(pairs):
  metrics = pytest.importorskip("sklearn.metrics")
  a, b = np.array([*pairs, (0, 1), (1, 1)]).T
  rand_index = statistics.compute_adjusted_rand_index(a, b)
  assert rand_index == pytest.approx(metrics.adjusted_rand_score(a, b))
  false_rates, true_rates = statistics.compute_roc_curve(b, a > 0)
  area = np.trapezoid(true_rates, false_rates)
  assert area == pytest.approx(metrics.roc_auc_score(a > 0, b))


@pytest.mark.parametrize(
  ("correct_count", "size"), [(1400, 2000), (1, 1), (0, 5), (3, 4)]
)
def test_independent_items_get_wilsons_interval(correct_count, size):
  expected = stats.binomtest(correct_count, size).proportion_ci(method="wilson")
  assert statistics.estimate_accuracy(
    np.arange(size) < correct_count
  ) == pytest.approx(
    (100 * correct_count / size, 100 * expected.low, 100 * expected.high)
  )


def test_repeating_each_item_in_its_cluster_adds_no_evidence():
  values, clusters = np.arange(200) % 4 > 0, np.arange(200).repeat(10)
  assert statistics.estimate_accuracy(
    values.repeat(10), clusters
  ) == pytest.approx(statistics.estimate_accuracy(values), abs=0.4)


def test_mean_interval_matches_students():
  values = np.random.default_rng(0).normal(0.3, 0.1, 12)
  expected = stats.ttest_1samp(100 * values, 0).confidence_interval()
  assert statistics.estimate_accuracy(values)[1:] == pytest.approx(
    expected, abs=0.4
  )


@pytest.mark.parametrize("size", [3, 7253])
def test_bootstrap_draws_exactly_1000_resamples(size):
  calls = []
  statistics.estimate_score(
    statistics.Statistic(lambda i: calls.append(i) or 0, size)
  )
  assert len(calls) == 1 + 1000


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (5, 0), (9, 3), (40, 25)])
def test_p_value_matches_the_sign_test(wins, losses):
  differences = [1] * wins + [-1] * losses + [0] * 3
  assert compute_p_value(differences) == pytest.approx(
    stats.binomtest(wins, wins + losses).pvalue, abs=0.02 * (wins > 14) + 1e-12
  )


def test_one_cluster_is_never_significant():
  better, worse = (
    statistics.create_mean_statistic([1] * 50),
    statistics.create_mean_statistic([0] * 50),
  )
  gain, p_value = statistics.compare_paired(better, worse, ["bank"] * 50)
  assert (gain.value, p_value) == (100, 1) and gain.low < 0


def test_no_items_give_no_score():
  assert (
    str(statistics.estimate_gain([], []))
    == str(statistics.estimate_accuracy([]))
    == "-"
  )


def test_spearman_of_a_resample_matches_scipy():
  first, second, indices = np.random.default_rng(0).integers(30, size=(3, 30))
  assert statistics.create_spearman_statistic(first, second)(
    indices
  ) == pytest.approx(stats.spearmanr(first[indices], second[indices])[0])


@pytest.mark.parametrize("cluster_count", [2, 5, 15, 60])
def test_level_and_coverage_with_correlated_lemmas(cluster_count, monkeypatch):
  monkeypatch.setattr(resampling, "RESAMPLES", 60)
  rng, outcomes = np.random.default_rng(cluster_count), []
  for _ in range(200):
    lemmas = np.arange(cluster_count).repeat(rng.geometric(0.1, cluster_count))
    # Each lemma has its own accuracy: 70% on average, or 50% for `worse`.
    system, equal, worse = (
      rng.random(len(lemmas)) < rng.beta(*shape, cluster_count)[lemmas]
      for shape in ((1.4, 0.6), (1.4, 0.6), (1, 1))
    )
    score = statistics.estimate_accuracy(system, lemmas)
    gain = statistics.estimate_gain(system, worse, lemmas)
    p_value = compute_p_value(1.0 * system - equal, lemmas)
    outcomes.append(
      (
        score.low <= 70 <= score.high,
        gain.low <= 20 <= gain.high,
        p_value > 0.05,
      )
    )
  assert np.mean(outcomes, 0).min() >= 0.91
