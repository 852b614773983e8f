"""Matches predicted sense labels with gold ones, in any of their spellings."""

from collections.abc import Iterable, Sequence
import itertools
import math
import re
from typing import NamedTuple

from jaxtyping import Bool, Int
import numpy as np

from refit_jax.evaluation import gold as gold_data
from refit_jax.lexicon.linked import LinkedWordNet
from refit_jax.lexicon.protocol import Lexicon
from refit_jax.runtime.ragged import Ragged

# Senseval's answer format: `label/weight`.
_WEIGHTED_LABEL = re.compile(r"(.+)/(\d+\.?\d*(?:[eE]-\d+)?|\.\d+)")
_OFFSET = re.compile(r"[0-9]{8}-[nvars]")
_FLOAT_ID = re.compile(r"(\d+)\.0")

type Answer = tuple[str, ...] | None
type Ids = Int[np.ndarray, " labels"]


class Matches(NamedTuple):
  """The class ids of gold and predicted labels, with a row for each item."""

  gold: Ragged
  predicted: Ragged  # a correct label has the id of the gold label it matches
  weights: Ragged  # of `predicted`; each nonempty row sums to 1
  is_correct: Ragged  # of `predicted`

  def take(self, rows: Int[np.ndarray, " n"]) -> Matches:
    return Matches(*(column.take(rows) for column in self))


class _Label(NamedTuple):
  key_id: int
  concept_id: int
  is_sense_key: bool
  weight: float


def _find_in_rows(gold: Ragged, predicted: Ragged) -> Ids:
  """Returns each prediction's index in `gold.values`, or -1 if its row lacks it."""
  gold_codes, codes = (
    r.segment_ids << 32 | r.values for r in (gold, predicted)
  )
  order = np.argsort(gold_codes, kind="stable")
  indices = order[np.searchsorted(gold_codes[order], codes) % len(order)]
  return np.where(gold_codes[indices] == codes, indices, -1)


def _detect_offset_prefix(
  lexicon: Lexicon | None, gold: Sequence[tuple[str, ...]]
) -> str:
  """Returns "wn:" if the offsets in `gold` are WordNet 3.0's, and not `lexicon`'s.

  A few offsets name different synsets in two versions, so the majority decides.
  """
  if not isinstance(lexicon, LinkedWordNet):
    return ""
  offsets = set(filter(_OFFSET.fullmatch, itertools.chain(*gold)))
  return min(
    ("", "wn:"),
    key=lambda prefix: sum(
      (lexicon.find_sense if prefix else lexicon.find_synset)(prefix + x)
      is None
      for x in offsets
    ),
  )


class GoldLabels:
  """Each item's correct labels, and the ids of all labels that were encoded."""

  def __init__(
    self,
    gold: Sequence[tuple[str, ...]],
    lexicon: Lexicon | None = None,
    is_key_file: bool = False,
  ):
    """Encodes `gold`.

    Args:
      gold: each item's labels.
      lexicon: makes all names of one synset equal. Without it, labels are strings.
      is_key_file: whether a sense key differs from its synonyms' keys, as it
        does for the official scorers.
    """
    self._lexicon = lexicon
    self.keys: list[str] = []  # by key id
    self.sense_ids: list[int] = []  # by key id; -1 if `lexicon` lacks it
    self._key_ids: dict[str, int] = {}
    self._concept_ids: dict[int | str, int] = {}
    self._labels: dict[str, _Label] = {}
    self._reads_weights = False
    self._offset_prefix = _detect_offset_prefix(lexicon, gold)
    self._gold_key_count: float = math.inf  # until `gold` is encoded
    self.key_ids, self._concepts, is_sense_key, _ = self._encode_rows(gold)
    self._gold_key_count = len(self.keys)
    self._has_exact_keys = is_key_file and is_sense_key.values.all()
    self._reads_weights = not any(map(_WEIGHTED_LABEL.fullmatch, self._labels))

  def _parse_label(self, label: str) -> _Label:
    weight = 1.0
    if self._reads_weights and (match := _WEIGHTED_LABEL.fullmatch(label)):
      label, weight = match[1], float(match[2])
    key, sense_id = label, None
    concept: int | str = label
    if (lexicon := self._lexicon) is not None:
      if self._offset_prefix and _OFFSET.fullmatch(label):
        sense_id = lexicon.find_sense(self._offset_prefix + label)
      if sense_id is None:
        sense_id = gold_data.find_sense(lexicon, label)
      if sense_id is not None:
        key, concept = (
          lexicon.get_key(sense_id),
          lexicon.get_concept_id(sense_id),
        )
      elif match := _FLOAT_ID.fullmatch(label):
        key = concept = match[1]
      elif "%" in label:  # a key of another version of WordNet
        key = concept = label.lower()
    if key not in self._key_ids:
      self._key_ids[key] = len(self.keys)
      self.keys.append(key)
      self.sense_ids.append(-1 if sense_id is None else sense_id)
    concept_id = self._concept_ids.setdefault(concept, len(self._concept_ids))
    return _Label(self._key_ids[key], concept_id, "%" in label, weight)

  def _get_label(self, label: str) -> _Label:
    if label not in self._labels:
      self._labels[label] = self._parse_label(label)
    return self._labels[label]

  def _list_labels(self, answer: Answer) -> list[_Label]:
    """Omits repeats, and a missing value such as NA unless it is a known label."""
    labels = {text: self._get_label(text) for text in answer or ()}
    return [
      label
      for text, label in labels.items()
      if label.key_id < self._gold_key_count
      or self.sense_ids[label.key_id] >= 0
      or text.lower() not in gold_data.MISSING_VALUES
    ]

  def _encode_rows(self, rows: Sequence[Answer]) -> Iterable[Ragged]:
    """Returns a column for each field of `_Label`."""
    indices = {row: index for index, row in enumerate(dict.fromkeys(rows))}
    distinct = list(map(self._list_labels, indices))
    labels = list(itertools.chain.from_iterable(distinct))
    columns = tuple(
      np.array([label[field] for label in labels], dtype)
      for field, dtype in enumerate((np.int64, np.int64, bool, float))
    )
    encoded = Ragged.from_lengths(columns, list(map(len, distinct))).take(
      np.fromiter(map(indices.__getitem__, rows), np.int64, len(rows))
    )
    return map(encoded.with_values, encoded.values)

  def match_answers(self, answers: Sequence[Answer]) -> Matches:
    """`answers` has each item's predicted labels, or None."""
    keys, concepts, is_sense_key, weights = self._encode_rows(answers)
    indices = _find_in_rows(self.key_ids, keys)
    needs_exact_key = is_sense_key.values & self._has_exact_keys
    indices = np.where(
      (indices >= 0) | needs_exact_key,
      indices,
      _find_in_rows(self._concepts, concepts),
    )
    is_correct: Bool[np.ndarray, " labels"] = indices >= 0
    class_ids = np.where(is_correct, self.key_ids.values[indices], keys.values)
    totals = np.maximum(weights.sum_rows(), 1e-300)[weights.segment_ids]
    columns = (class_ids, weights.values / totals, is_correct)
    return Matches(self.key_ids, *map(keys.with_values, columns))

  def find_unlisted(self, matches: Matches) -> Ragged:
    """Marks the predicted labels that neither the lexicon nor any item has."""
    ids = matches.predicted.values
    is_unlisted = np.array(self.sense_ids)[ids] < 0
    return matches.predicted.with_values(
      is_unlisted & (ids >= self._gold_key_count)
    )

  def identify_answer(self, answer: Answer) -> frozenset[int]:
    """Returns a value that is equal for two spellings of one answer."""
    return frozenset(
      label.key_id if self._has_exact_keys else label.concept_id
      for label in self._list_labels(answer)
    )
