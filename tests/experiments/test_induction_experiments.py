import numpy as np
import pytest

from experiments import induce
from experiments.lib import dwug
from tests import conftest


def test_induce_recovers_generated_senses(run_smoke):
  scores, outcomes = run_smoke("induce")
  # The first set's contexts run on into sentences of other topics.
  assert [row["ARI x 100"]["value"] > 90 for row in scores[1:]] == [True] * 3
  assert [row["Correct, %"]["value"] for row in outcomes] == [100, 100]


def test_detect_change_ranks_generated_changes(run_smoke):
  (graded,), (halves,), (planted,) = run_smoke("detect_change")
  assert graded["Spearman x 100"]["value"] == pytest.approx(100)
  assert halves["Splits with a significant word"] == 0
  assert planted["Planted, in as many top ranks"] == planted["Planted"] == 2


def test_metrics_match_scikit_learn():
  metrics = pytest.importorskip("sklearn.metrics")
  labels = np.random.default_rng(0).integers(0, [[3], [5]], (2, 40))
  assert induce.compute_v_measure(labels) == pytest.approx(
    metrics.v_measure_score(*labels)
  )
  (_, extra), (missed, both) = metrics.pair_confusion_matrix(*labels)
  assert induce.compute_paired_f(labels) == pytest.approx(
    2 * both / (2 * both + extra + missed)
  )


def test_dwug_has_its_published_size():
  conftest.require_data("dwug_en")
  rows, ratings = dwug.load_dataset("")
  assert len(ratings) == 46 and 9000 < len(rows) <= 9200
  assert rows[0]["text"][rows[0]["start"] : rows[0]["end"]].startswith("after")
