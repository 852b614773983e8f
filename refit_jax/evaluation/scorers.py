"""What each task adds to a comparison: its outcomes, groups and report fields."""

import collections
from collections.abc import Callable, Sequence
import functools
from typing import Any, Protocol, TypedDict

import numpy as np
lazy from scipy import stats

from refit_jax.evaluation import comparison
from refit_jax.evaluation import labels
from refit_jax.evaluation import outcomes
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.evaluation.comparison import Estimate
from refit_jax.evaluation.datasets import Dataset
from refit_jax.evaluation.datasets import Task
from refit_jax.evaluation.predictions import Predictions
from refit_jax.evaluation.statistics import Indices
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.tasks.labeled_examples import NO_SENSE
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence

# Two similarities disagree if their ranks differ by this proportion of the pairs.
_MIN_RANK_GAP = 0.25

type Fields = dict[str, Any]


class Gain(Estimate):
  p_value: float  # two-sided


class Confusion(TypedDict):
  gold: str
  predicted: str | None
  count: int


class WordSummary(TypedDict):
  word: str
  uses: int  # occurrences
  right: float  # the total credit: an integer unless an answer has several keys
  first_sense_right: float
  confusions: list[Confusion]  # most frequent first


class Scorer(Protocol):
  @property
  def lemmas(self) -> list[str]: ...

  def list_derived_columns(self) -> dict[str, Callable[[], list[str]]]:
    """Returns the functions that compute the task's own columns for grouping."""

  def score_predictions(self, predictions: Predictions) -> Any:
    """Returns `outcomes.Outcomes`."""

  def describe_system(
    self, predictions: Predictions, scored: Any, cluster_ids: Indices
  ) -> Fields:
    """Returns the report's fields that only this task has."""

  def find_disagreements(self, systems: Sequence[Predictions]) -> Indices: ...

  def describe_item(self, index: int) -> Fields:
    """Returns an input row with the item's text and gold label."""


def _describe_occurrence(
  target: Occurrence, text_field: str, suffix: str
) -> Fields:
  """The text is the target's sentence, as a document can be long."""
  span = spans.get_sentence_span(target) if target.sentence else target
  fields = {
    text_field: span.text or None,
    "start": span.start if target.has_target else None,
    "end": span.end if target.has_target else None,
    "word": target.word,
    "lemma": target.lemma,
    "pos": target.pos,
  }
  return {name + suffix: value for name, value in fields.items()}


def _find_unequal_rows(columns: Sequence[Sequence[Any]]) -> Indices:
  return np.flatnonzero(
    [len(set(row)) > 1 for row in zip(*columns, strict=True)]
  )


def _normalize_lemmas(lemmas: list[str]) -> list[str]:
  return list(map(functools.cache(morphology.normalize_lemma), lemmas))


def _estimate_proportion(
  statistic: statistics.Statistic, cluster_ids: Indices
) -> Estimate:
  return comparison.serialize_score(
    statistics.estimate_score(statistic, cluster_ids)
  )


class SenseScorer:
  """Implements `Scorer` for occurrences."""

  def __init__(
    self,
    dataset: Dataset,
    generator: CandidateGenerator,
    training: Dataset | None,
  ):
    """`training` has the seen senses. By default, the lexicon determines them."""
    self._dataset, self._training = dataset, training
    self._lexicon = lexicon = generator.lexicon
    self._gold = gold = labels.GoldLabels(
      dataset.labels, lexicon, dataset.gold_set.key_path is not None
    )
    self._first_gold_ids = gold.key_ids.values[gold.key_ids.offsets[:-1]]
    is_listed = np.array(gold.sense_ids)[gold.key_ids.values] >= 0
    self._is_listed = gold.key_ids.with_values(is_listed).sum_rows() > 0
    # A lexicon that has none of the labels gives no baseline.
    self._first_sense_ids = (
      wsd.find_first_senses(generator, dataset.inputs)
      if is_listed.any()
      else [-1] * len(dataset.inputs)
    )

  def _describe_senses(self, sense_ids: Sequence[int], field: str) -> list[str]:
    """Returns a field of each sense's description, or "" for the id -1."""
    distinct = list(set(sense_ids) - {-1})
    descriptions: list[Any] = self._lexicon.describe_senses(distinct)
    values = {
      s: d[field] or "" for s, d in zip(distinct, descriptions, strict=True)
    }
    return [values.get(sense_id, "") for sense_id in sense_ids]

  def _describe_gold(self, field: str) -> list[str]:
    sense_ids = np.array(self._gold.sense_ids)[self._first_gold_ids]
    return self._describe_senses(sense_ids.tolist(), field)

  @functools.cached_property
  def _headwords(self) -> list[str]:
    """The lemma in the lexicon, or else the word, or else the gold label."""
    listed = self._describe_senses(self._first_sense_ids, "lemma")
    words = [
      lemma or target.lemma or target.word
      for lemma, target in zip(listed, self._dataset.inputs, strict=True)
    ]
    if all(words):
      return words
    columns = (words, self._describe_gold("lemma"), self._dataset.labels)
    return [a or b or senses[0] for a, b, senses in zip(*columns, strict=True)]

  @functools.cached_property
  def lemmas(self) -> list[str]:
    return _normalize_lemmas(self._headwords)

  @functools.cached_property
  def _lemma_ids(self) -> Indices:
    return statistics.encode_labels(self.lemmas)

  def _list_pos(self) -> list[str]:
    pairs = zip(self._dataset.inputs, self._describe_gold("pos"), strict=True)
    return [target.pos or gold_pos for target, gold_pos in pairs]

  def _is_seen_in_lexicon(self, sense_id: int) -> bool:
    """Whether it has a nonzero count or, if it has no count, an example."""
    if sense_id < 0:
      return False
    if not np.isnan(count := self._lexicon.get_counts(np.array([sense_id]))[0]):
      return bool(count)
    gloss = self._lexicon.describe_senses([sense_id])[0]["gloss"] or ""
    # A definition, which ends with the gloss, stands in for missing examples.
    texts = [x.text for x in self._lexicon.get_examples(sense_id)]
    return any(not (gloss and text.endswith(gloss)) for text in texts)

  def _list_seen(self) -> list[str]:
    gold = self._gold
    if self._training is None:
      is_seen = np.array(list(map(self._is_seen_in_lexicon, gold.sense_ids)))
    else:
      keys = set(labels.GoldLabels(self._training.labels, self._lexicon).keys)
      is_seen = np.array([key in keys for key in gold.keys])
    counts = gold.key_ids.with_values(is_seen[gold.key_ids.values]).sum_rows()
    return ["seen" if count else "unseen" for count in counts.tolist()]

  def list_derived_columns(self) -> dict[str, Callable[[], list[str]]]:
    return {"pos": self._list_pos, "seen": self._list_seen}

  def score_predictions(
    self, predictions: Predictions
  ) -> outcomes.SenseOutcomes:
    matches = self._gold.match_answers(predictions.answers)
    return outcomes.SenseOutcomes(
      matches, predictions.probabilities, self._lemma_ids
    )

  @functools.cached_property
  def _first_sense(self) -> outcomes.SenseOutcomes:
    answers = {
      s: (self._lexicon.get_key(s),) for s in set(self._first_sense_ids) - {-1}
    }
    matches = self._gold.match_answers(
      list(map(answers.get, self._first_sense_ids))
    )
    confidences = np.full(len(self._lemma_ids), np.nan)
    return outcomes.SenseOutcomes(matches, confidences, self._lemma_ids)

  def _summarize_words(
    self, scored: outcomes.SenseOutcomes
  ) -> list[WordSummary]:
    indices = {word: n for n, word in enumerate(dict.fromkeys(self._headwords))}
    word_ids = np.array(list(map(indices.__getitem__, self._headwords)))
    uses, credits, first_credits = (
      [
        int(x) if x.is_integer() else x
        for x in np.bincount(word_ids, column).tolist()
      ]
      for column in (None, scored.credits, self._first_sense.credits)
    )
    summaries: list[WordSummary] = [
      {
        "word": word,
        "uses": int(uses[index]),
        "right": credits[index],
        "first_sense_right": first_credits[index],
        "confusions": [],
      }
      for word, index in indices.items()
    ]
    predicted = scored.matches.predicted
    first_ids = np.append(predicted.values, -1)[predicted.offsets[:-1]]
    columns = (
      word_ids,
      self._first_gold_ids,
      np.where(scored.is_answered, first_ids, -1),
    )
    errors = zip(
      *(c[scored.credits == 0].tolist() for c in columns), strict=True
    )
    keys = self._gold.keys
    for (word_id, gold, answer), count in collections.Counter(
      errors
    ).most_common():
      summaries[word_id]["confusions"].append(
        {
          "gold": keys[gold],
          "predicted": keys[answer] if answer >= 0 else None,
          "count": count,
        }
      )
    return sorted(summaries, key=lambda word: word["right"] - word["uses"])

  def _compare_with_first_sense(
    self, scored: outcomes.SenseOutcomes, cluster_ids: Indices
  ) -> Fields:
    if not self._first_sense.is_answered.any():
      return {"first_sense": None, "gain": None}
    baseline = self._first_sense.recall
    score, p_value = statistics.compare_paired(
      scored.recall, baseline, cluster_ids
    )
    gain: Gain = {**comparison.serialize_score(score), "p_value": p_value}
    return {
      "first_sense": _estimate_proportion(baseline, cluster_ids),
      "gain": gain,
    }

  def _describe_unlisted(self, scored: outcomes.SenseOutcomes) -> Fields:
    is_unlisted = self._gold.find_unlisted(scored.matches)
    ids = np.unique(scored.matches.predicted.values[is_unlisted.values])
    gold_ids = self._first_gold_ids[~self._is_listed & self._is_listed.any()]
    keys = self._gold.keys
    return {
      "unlisted_labels": sorted(
        {keys[i] for i in np.unique(gold_ids)} - {NO_SENSE}
      ),
      "unlisted_answers": int(np.count_nonzero(is_unlisted.sum_rows())),
      "first_unlisted_answer": keys[ids[0]] if len(ids) else None,
    }

  def _describe_detection(
    self, predictions: Predictions, cluster_ids: Indices
  ) -> Fields:
    """Scores the label `NO_SENSE`, if the gold has it."""
    is_gold, is_predicted = (
      np.array([NO_SENSE in (labels or ()) for labels in column])
      for column in (self._dataset.labels, predictions.answers)
    )
    if not is_gold.any():
      return {}
    matches, area = predictions.match_probabilities, None
    if matches is not None and not (np.isnan(matches).any() or is_gold.all()):
      statistic = statistics.create_roc_area_statistic(matches, ~is_gold)
      score = statistics.estimate_score(statistic, cluster_ids)
      area = comparison.serialize_score(score._replace(low=max(score.low, 0)))
    correct_count = int((is_gold & is_predicted).sum())
    detection = {
      "uses": int(is_gold.sum()),
      "precision": 100 * correct_count / max(int(is_predicted.sum()), 1),
      "recall": 100 * correct_count / int(is_gold.sum()),
      "auc": area,
    }
    return {"none": detection}

  def describe_system(
    self,
    predictions: Predictions,
    scored: outcomes.SenseOutcomes,
    cluster_ids: Indices,
  ) -> Fields:
    is_covered = scored.is_answered & ~np.array(predictions.backed_off)
    return {
      "accuracy": _estimate_proportion(scored.recall, cluster_ids),
      **self._compare_with_first_sense(scored, cluster_ids),
      "coverage": _estimate_proportion(
        statistics.create_mean_statistic(is_covered), cluster_ids
      ),
      "backed_off": sum(predictions.backed_off),
      "no_sense": int((~scored.is_answered).sum()),
      **self._describe_unlisted(scored),
      **self._describe_detection(predictions, cluster_ids),
      "words": self._summarize_words(scored),
    }

  def find_disagreements(self, systems: Sequence[Predictions]) -> Indices:
    identify_answer = functools.cache(self._gold.identify_answer)
    return _find_unequal_rows(
      [list(map(identify_answer, s.answers)) for s in systems]
    )

  def describe_item(self, index: int) -> Fields:
    fields = _describe_occurrence(self._dataset.inputs[index], "text", "")
    return fields | {"sense": list(self._dataset.labels[index])}


class PairScorer:
  """Implements `Scorer` for labeled and graded pairs."""

  def __init__(self, dataset: Dataset):
    self._dataset, self._is_graded = dataset, dataset.task == Task.SIMILARITY

  @functools.cached_property
  def lemmas(self) -> list[str]:
    """Those of the first occurrences."""
    return _normalize_lemmas(
      [a.lemma or a.word for a, _ in self._dataset.inputs]
    )

  def _list_pos(self) -> list[str]:
    tags = ({a.pos, b.pos} - {None} for a, b in self._dataset.inputs)
    return ["-".join(sorted(pair)) for pair in tags]

  def list_derived_columns(self) -> dict[str, Callable[[], list[str]]]:
    return {"pos": self._list_pos}

  def score_predictions(
    self, predictions: Predictions
  ) -> outcomes.SameOutcomes | outcomes.SimilarityOutcomes:
    gold, answers = (
      np.array(self._dataset.labels),
      np.array(predictions.answers, float),
    )
    if self._is_graded:
      return outcomes.SimilarityOutcomes.from_values(gold, answers)
    return outcomes.SameOutcomes.from_labels(
      gold, answers, predictions.probabilities
    )

  def describe_system(
    self,
    predictions: Predictions,
    scored: outcomes.Outcomes,
    cluster_ids: Indices,
  ) -> Fields:
    if self._is_graded:
      return {}
    return {"accuracy": _estimate_proportion(scored.statistic, cluster_ids)}

  def find_disagreements(self, systems: Sequence[Predictions]) -> Indices:
    if not self._is_graded:
      return _find_unequal_rows([system.answers for system in systems])
    scored: list[Any] = list(map(self.score_predictions, systems))
    ranks = stats.rankdata([s.similarities for s in scored], axis=1)
    has_gap = np.ptp(ranks, axis=0) >= _MIN_RANK_GAP * ranks.shape[1]
    is_answered = np.array([s.is_answered for s in scored])
    return np.flatnonzero(
      np.where(is_answered.all(0), has_gap, is_answered.any(0))
    )

  def describe_item(self, index: int) -> Fields:
    first, second = self._dataset.inputs[index]
    return {
      **_describe_occurrence(first, "sentence", "1"),
      **_describe_occurrence(second, "sentence", "2"),
      "score" if self._is_graded else "label": self._dataset.labels[index],
    }
