"""Scores disambiguation against labeled occurrences."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxtyping import Bool, Float
import numpy as np

from refit_jax.evaluation import labels
from refit_jax.evaluation import outcomes
from refit_jax.evaluation import statistics
from refit_jax.lexicon import protocol
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence


class KeyPredictions(NamedTuple):
  keys: list[str | None]
  backed_off: list[bool]

  def drop_backed_off(self) -> KeyPredictions:
    keys = [
      None if backed_off else key for key, backed_off in zip(*self, strict=True)
    ]
    return KeyPredictions(keys, [False] * len(keys))

  def compute_correct_mask(
    self, labeled: Sequence[LabeledOccurrence]
  ) -> Bool[np.ndarray, " n"]:
    pairs = zip(self.keys, labeled, strict=True)
    return np.array([key in item.senses for key, item in pairs], bool)


def get_keys(
  lexicon: protocol.Lexicon, sense_ids: Iterable[int]
) -> list[str | None]:
  return [lexicon.get_key(s) if s >= 0 else None for s in sense_ids]


def predict_with_confidence(
  inventory: Inventory,
  labeled: Sequence[LabeledOccurrence],
  uninformed: bool = False,
) -> tuple[KeyPredictions, Float[np.ndarray, " n"]]:
  """`uninformed` matches among all senses, ignoring the target's lemma."""
  predictions, confidences = KeyPredictions([], []), []
  for block in batches.split_blocks(item.occurrence for item in labeled):
    result = disambiguation.predict_senses(inventory, block, uninformed)
    predictions.keys.extend(
      get_keys(inventory.lexicon, result.sense_ids.tolist())
    )
    predictions.backed_off.extend(result.backed_off.tolist())
    confidences += result.confidences.tolist()
  return predictions, np.array(confidences)


def predict_keys(
  inventory: Inventory,
  labeled: Sequence[LabeledOccurrence],
  uninformed: bool = False,
) -> KeyPredictions:
  return predict_with_confidence(inventory, labeled, uninformed)[0]


def find_first_senses(
  generator: CandidateGenerator, occurrences: Sequence[Occurrence]
) -> list[int]:
  """Returns each occurrence's first sense id, or -1 if it has no candidate."""
  # The context is not read if an occurrence has a lemma and a part of speech.
  keys = [
    (o.word, o.lemma, o.pos) if o.lemma and o.pos else o for o in occurrences
  ]
  distinct = dict(zip(keys, occurrences, strict=True))
  sense_ids = (
    groups[0].sense_ids[0] if groups else -1
    for block in batches.split_blocks(distinct.values())
    for groups in generator.generate_groups(block)
  )
  return list(
    map(dict(zip(distinct, sense_ids, strict=True)).__getitem__, keys)
  )


def predict_first_sense(
  generator: CandidateGenerator, labeled: Sequence[LabeledOccurrence]
) -> KeyPredictions:
  sense_ids = find_first_senses(generator, [x.occurrence for x in labeled])
  return KeyPredictions(
    get_keys(generator.lexicon, sense_ids), [False] * len(labeled)
  )


def get_lemmas(labeled: Iterable[LabeledOccurrence]) -> list[str]:
  """Returns the clusters to resample, as errors on one lemma are correlated."""
  targets = (item.occurrence for item in labeled)
  return [morphology.normalize_lemma(t.lemma or t.word) for t in targets]


def score_keys(
  predictions: KeyPredictions,
  labeled: Sequence[LabeledOccurrence],
  confidences: statistics.Values | None = None,
) -> outcomes.SenseOutcomes:
  """Compares keys as strings, as the official scorers do."""
  gold = labels.GoldLabels([item.senses for item in labeled])
  return outcomes.SenseOutcomes(
    gold.match_answers([(key,) if key else None for key in predictions.keys]),
    np.full(len(labeled), np.nan)
    if confidences is None
    else np.array(confidences),
    statistics.encode_labels(get_lemmas(labeled)),
  )


def format_key_file(
  predictions: KeyPredictions,
  labeled: Sequence[LabeledOccurrence],
  with_document_ids: bool = False,
) -> str:
  """Formats the official scorer's input. SemEval-2007's has document ids."""
  return "".join(
    f"{item.id.partition('.')[0]} " * with_document_ids + f"{item.id} {key}\n"
    for item, key in zip(labeled, predictions.keys, strict=True)
    if key
  )
