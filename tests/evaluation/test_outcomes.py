"""Compares the metrics with oracles that share no code with the package."""

from hypothesis import given
from hypothesis import strategies as st
import numpy as np
import pytest
from scipy import stats

import refit_jax
from refit_jax.evaluation import labels
from refit_jax.evaluation import outcomes
from tests import conftest

KEYS = st.lists(st.sampled_from("abcde"), min_size=1, max_size=3)
# An item's gold keys, and its predicted keys or None.
ITEMS = st.lists(st.tuples(KEYS, st.none() | KEYS), min_size=1, max_size=12)
# WordNet's keys. The first two are synonyms.
SENSE_KEYS = {
  "a": "car%1:06:00::",
  "b": "auto%1:06:00::",
  "c": "car%1:06:01::",
  "d": "x%1:99:00::",
  "e": "km/h%1:28:00::",
}


def score_officially(gold_text, system_text):
  """Returns precision, recall and F1 as Raganato et al.'s scorer defines them."""
  gold, system = {}, {}
  for text, keys in ((gold_text, gold), (system_text, system)):
    for instance, *senses in map(str.split, text.splitlines()):
      if senses:
        keys.setdefault(instance, set()).update(senses)
  credits = [len(v & gold[k]) / len(v) for k, v in system.items() if k in gold]
  if not sum(credits):
    return 0, 0, 0
  precision, recall = sum(credits) / len(credits), sum(credits) / len(gold)
  return (
    100 * precision,
    100 * recall,
    200 * precision * recall / (precision + recall),
  )


def score_answers(gold, answers, confidences=None, lemma_ids=None):
  size = len(gold)
  return outcomes.SenseOutcomes(
    labels.GoldLabels(gold).match_answers(answers),
    np.array(confidences or [None] * size, float),
    np.array(lemma_ids or [0] * size),
  ).compute_metrics()


@pytest.mark.filterwarnings("ignore:.* answers none of the items")
@given(ITEMS)
def test_key_files_get_the_official_scores(tmp_path_factory, items):
  directory, texts = tmp_path_factory.mktemp("keys"), []
  for column, name in enumerate(("gold.key", "system.key")):
    lines = [
      f"d0.t{n} {' '.join(map(SENSE_KEYS.get, item[column]))}\n"
      for n, item in enumerate(items)
      if item[column]
    ]
    texts.append("".join(reversed(lines) if column else lines))
    (directory / name).write_text(texts[-1])
  (report,) = refit_jax.compare_systems(
    directory / "gold.key", [directory / "system.key"]
  ).reports
  actual = [report[name] for name in ("precision", "recall", "f1")]
  assert actual == pytest.approx(score_officially(*texts))
  assert report["score"]["value"] == pytest.approx(report["f1"])


def test_task7_baseline_gets_its_published_score():
  directory = conftest.require_data("semeval2007_task7")
  (report,) = refit_jax.compare_systems(
    directory / "dataset21.test.key", directory / "fs_baseline.key"
  ).reports
  assert (report["uses"], round(report["f1"], 2)) == (2269, 78.89)


@given(
  st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from([*"abcd", None])),
    min_size=1,
  )
)
def test_macro_averages_are_means_over_the_gold_senses(items):
  expected = []
  for sense in {gold for gold, _ in items}:
    correct_count = items.count((sense, sense))
    gold_count, predicted_count = (
      c.count(sense) for c in zip(*items, strict=True)
    )
    precision, recall = (
      correct_count / max(predicted_count, 1),
      correct_count / gold_count,
    )
    expected.append(
      (precision, recall, 2 * precision * recall / (precision + recall or 1))
    )
  metrics = score_answers(
    [(g,) for g, _ in items], [p and (p,) for _, p in items]
  )
  actual = [metrics[f"macro_{n}"] for n in ("precision", "recall", "f1")]
  assert actual == pytest.approx(100 * np.mean(expected, 0))


def test_metrics_match_hand_computed_values():
  metrics = score_answers(
    [("a", "b"), ("a", "b"), ("c",), ("c",)],
    [("a",), ("x",), ("c/3", "a/1"), None],
    [0.9, 0.9, 0.5, 0.1],
    [0, 0, 0, 1],
  )
  assert metrics == pytest.approx(
    {
      "precision": 175 / 3,
      "recall": 175 / 4,
      "f1": 50,
      "lemma_macro_f1": 175 / 6,
      # Correct, predicted and gold counts:
      # a 1, 1.25, 1.5; b 0, 0, 0.5; c 0.75, 0.75, 2.
      "macro_precision": (80 + 100) / 3,
      "macro_recall": (200 / 3 + 37.5) / 3,
      "macro_f1": (200 + 150) / 2.75 / 3,
      "calibration_error": (80 + 25) / 3,
      "brier_score": (1 + 81 + 6.25) / 3,
    }
  )


def test_a_slash_is_no_weight_if_gold_labels_have_one():
  assert (
    score_answers([("bank/1",)] * 2, [("bank/1",), ("bank/2",)])["f1"] == 50
  )


def test_labeled_pair_metrics_match_hand_computed_values():
  scored = outcomes.SameOutcomes.from_labels(
    np.array([True, True, True, False, False]),
    np.array([1, 0, np.nan, 1, 0]),
    np.array([0.9, 0.3, np.nan, 0.5, 0.1]),
  )
  metrics = scored.compute_metrics()
  assert scored.statistic.value == 0.4
  actual = [
    metrics[n] for n in ("precision", "recall", "f1", "macro_f1", "brier_score")
  ]
  assert actual == pytest.approx([50, 100 / 3, 40, 45, (1 + 49 + 25 + 1) / 4])


def test_correlations_match_scipy_with_the_median_for_a_missing_value():
  ratings, values = [1, 5, 2, 2, 9], [0.1, None, 0.7, 0.2, 0.9]
  filled = [0.45 if value is None else value for value in values]
  assert outcomes.SimilarityOutcomes.from_values(
    ratings, values
  ).compute_metrics() == pytest.approx(
    {
      "spearman": 100 * stats.spearmanr(ratings, filled)[0],
      "pearson": 100 * stats.pearsonr(ratings, filled)[0],
    }
  )
