import pytest

from refit_jax.evaluation import wsd
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

LABELED = [
  LabeledOccurrence(f"d1.t{n}", Occurrence(""), ("a", "b")) for n in range(4)
]
PREDICTIONS = wsd.KeyPredictions(
  ["a", "b", "c", None], [False, True, False, False]
)


def test_scores_match_hand_computed_values():
  scored = wsd.score_keys(PREDICTIONS, LABELED)
  metrics = scored.compute_metrics()
  assert (scored.is_answered.mean(), metrics["recall"]) == (0.75, 50)
  assert (
    metrics["precision"],
    metrics["f1"],
    scored.statistic.value,
  ) == pytest.approx((200 / 3, 400 / 7, 4 / 7))


def test_key_file_omits_missing_predictions():
  text = wsd.format_key_file(
    PREDICTIONS.drop_backed_off(), LABELED, with_document_ids=True
  )
  assert text == "d1 d1.t0 a\nd1 d1.t2 c\n"
