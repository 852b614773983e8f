"""One system's result on each item of a task, and the metrics of those results."""

import dataclasses
import functools
from typing import ClassVar, Protocol, Self

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.evaluation import resampling
from refit_jax.evaluation import statistics
from refit_jax.evaluation.labels import Matches
from refit_jax.evaluation.resampling import Statistic
from refit_jax.runtime.ragged import Ragged

type Rows = Int[np.ndarray, " n"]
type Column = Float[np.ndarray, " items"]
type Mask = Bool[np.ndarray, " items"]
type Metrics = dict[str, float | None]  # in percent


class Outcomes(Protocol):
  metric: ClassVar[str]  # the name of `statistic`

  @property
  def is_answered(self) -> Mask: ...

  @property
  def statistic(self) -> Statistic:
    """The task's official metric, on which systems are compared."""

  def compute_metrics(self) -> Metrics: ...

  def take(self, rows: Rows) -> Self: ...


def _compute_scores(
  correct: np.ndarray, answered: np.ndarray, gold: np.ndarray
) -> dict[str, np.ndarray]:
  """Returns precision, recall and F1 in percent, from counts. 0 / 0 is 0."""
  return {
    "precision": 100 * correct / np.maximum(answered, 1e-300),
    "recall": 100 * correct / np.maximum(gold, 1e-300),
    "f1": 200 * correct / np.maximum(answered + gold, 1e-300),
  }


@dataclasses.dataclass(frozen=True)
class _ClassOutcomes:
  matches: Matches
  confidences: Column  # that the answer is correct; NaN for none

  @functools.cached_property
  def is_answered(self) -> Mask:
    return self.matches.weights.sum_rows() > 0

  @functools.cached_property
  def credits(self) -> Column:
    """The weight of each answer's correct labels, from 0 to 1."""
    _, _, weights, is_correct = self.matches
    return weights.with_values(weights.values * is_correct.values).sum_rows()

  @functools.cached_property
  def recall(self) -> Statistic:
    ones = np.ones(len(self.credits))
    return resampling.create_ratio_statistic(self.credits, ones, True)

  @functools.cached_property
  def has_confidence(self) -> Mask:
    return self.is_answered & ~np.isnan(self.confidences)

  @functools.cached_property
  def calibration_error(self) -> Statistic:
    """Its items are those of `has_confidence`."""
    mask = self.has_confidence
    return statistics.create_calibration_statistic(
      self.confidences[mask], self.credits[mask]
    )

  def _count_by_class(self) -> Float[np.ndarray, "3 classes"]:
    """Returns each class's correct, predicted and gold counts, by ascending id.

    An item adds 1 to the gold counts: its credit to the labels that earned it,
    and the remainder equally to all of its gold labels.
    """
    gold, predicted, weights, is_correct = self.matches
    ids = statistics.encode_labels(np.append(gold.values, predicted.values))
    gold_ids, predicted_ids = np.split(ids, [len(gold.values)])
    count = functools.partial(np.bincount, minlength=ids.max() + 1)
    correct = count(predicted_ids, weights.values * is_correct.values)
    missed = count(
      gold_ids, ((1 - self.credits) / gold.lengths)[gold.segment_ids]
    )
    return np.array(
      [correct, count(predicted_ids, weights.values), correct + missed]
    )

  def _compute_shared_metrics(self) -> Metrics:
    counts = self._count_by_class()
    by_class = _compute_scores(*counts[:, counts[2] > 1e-9])
    metrics: Metrics = {
      f"macro_{n}": float(v.mean()) for n, v in by_class.items()
    }
    if not self.has_confidence.any():
      return metrics | {"calibration_error": None, "brier_score": None}
    gaps = (self.confidences - self.credits)[self.has_confidence]
    return metrics | {
      "calibration_error": 100 * self.calibration_error.value,
      "brier_score": 100 * float(np.square(gaps).mean()),
    }


@dataclasses.dataclass(frozen=True)
class SenseOutcomes(_ClassOutcomes):
  """Disambiguation, as the scorers of Senseval and Raganato et al. define it.

  Precision is the total credit over the answered items, and recall is that over
  all items.
  """

  metric: ClassVar[str] = "f1"
  lemma_ids: Int[np.ndarray, " items"]

  @functools.cached_property
  def statistic(self) -> Statistic:
    return resampling.create_ratio_statistic(
      2 * self.credits, 1.0 + self.is_answered, True
    )

  def compute_metrics(self) -> Metrics:
    lemma_ids = statistics.encode_labels(self.lemma_ids)
    columns = (self.credits, self.is_answered, None)
    counts = np.array([np.bincount(lemma_ids, column) for column in columns])
    return {
      **{n: float(v) for n, v in _compute_scores(*counts.sum(1)).items()},
      "lemma_macro_f1": float(_compute_scores(*counts)["f1"].mean()),
      **self._compute_shared_metrics(),
    }

  def take(self, rows: Rows) -> SenseOutcomes:
    return SenseOutcomes(
      self.matches.take(rows), self.confidences[rows], self.lemma_ids[rows]
    )


@dataclasses.dataclass(frozen=True)
class SameOutcomes(_ClassOutcomes):
  """Labeled pairs. Precision, recall and F1 are those of the label true."""

  metric: ClassVar[str] = "accuracy"

  @classmethod
  def from_labels(
    cls, gold: Mask, predicted: Column, probabilities: Column
  ) -> SameOutcomes:
    """`predicted` has 1, 0 or NaN, and `probabilities` are those of 1."""
    is_answered = ~np.isnan(predicted)
    answers = Ragged.from_lengths(
      predicted[is_answered].astype(int), is_answered
    )
    matches = Matches(
      Ragged.from_lengths(gold.astype(int), np.ones(len(gold), int)),
      answers,
      answers.with_values(np.ones(len(answers.values))),
      answers.with_values(answers.values == gold[is_answered]),
    )
    return cls(
      matches, np.where(predicted == 1, probabilities, 1 - probabilities)
    )

  @property
  def statistic(self) -> Statistic:
    return self.recall

  def compute_metrics(self) -> Metrics:
    gold, predicted = self.matches.gold.values, self.matches.predicted.values
    scores = _compute_scores(self.credits @ gold, predicted.sum(), gold.sum())
    return {
      n: float(v) for n, v in scores.items()
    } | self._compute_shared_metrics()

  def take(self, rows: Rows) -> SameOutcomes:
    return SameOutcomes(self.matches.take(rows), self.confidences[rows])


@dataclasses.dataclass(frozen=True)
class SimilarityOutcomes:
  """Graded pairs. An unanswered pair has the median of the system's answers."""

  metric: ClassVar[str] = "spearman"
  ratings: Column
  similarities: Column
  is_answered: Mask

  @classmethod
  def from_values(
    cls, ratings: statistics.Values, similarities: statistics.Values
  ) -> SimilarityOutcomes:
    """An unanswered pair's similarity is None or NaN."""
    values = np.array(similarities, float)
    is_answered = ~np.isnan(values)
    values[~is_answered] = (
      np.median(values[is_answered]) if is_answered.any() else 0
    )
    return cls(np.array(ratings, float), values, is_answered)

  @functools.cached_property
  def statistic(self) -> Statistic:
    return statistics.create_spearman_statistic(self.similarities, self.ratings)

  def compute_metrics(self) -> Metrics:
    """A correlation with a constant is 0, and Pearson's with an infinity None."""
    columns = (self.similarities, self.ratings)
    pearson = None
    if np.isfinite(self.similarities).all():
      is_defined = all(np.ptp(column) for column in columns)
      pearson = 100 * float(np.corrcoef(columns)[0, 1]) if is_defined else 0.0
    return {"spearman": 100 * self.statistic.value, "pearson": pearson}

  def take(self, rows: Rows) -> SimilarityOutcomes:
    return SimilarityOutcomes(
      self.ratings[rows], self.similarities[rows], self.is_answered[rows]
    )
