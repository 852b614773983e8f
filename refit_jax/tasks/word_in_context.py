"""Whether two occurrences have the same sense (Loureiro and Jorge's WiC method)."""

import collections
from collections.abc import Mapping, Sequence
import itertools
from typing import Any, NamedTuple
import warnings

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float
import numpy as np

from refit_jax.core import similarity
from refit_jax.formats import targets as target_parsing
from refit_jax.lexicon.candidates import multilingual
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.inventory import TrainingText
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import leakage
from refit_jax.tasks import results
from refit_jax.text import records
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.occurrence import Pair
lazy from refit_jax.core import lbfgs

FEATURES = ("use-use", "sense-sense", "use-sense 1", "use-sense 2")
# Bounds the weight of a feature that is nearly constant in training.
_MIN_STD = 0.01
# Weights and then a bias: for `Comparison.features`, and for the first two.
type Classifier = dict[str, list[float]]


class Comparison(NamedTuple):
  cosines: Float[np.ndarray, "pairs features"]
  has_vectors: Bool[np.ndarray, "pairs 2"]  # of the occurrences
  has_sense_vectors: Bool[np.ndarray, " pairs"]
  senses: np.ndarray  # [pairs, 2]; -1 for none
  backed_off: Bool[np.ndarray, " pairs"]
  same_concept: Bool[np.ndarray, " pairs"]
  overlap: Float[np.ndarray, " pairs"]  # P(both have one concept)

  @property
  def is_comparable(self) -> Bool[np.ndarray, " pairs"]:
    return self.has_vectors[:, 0] & self.has_vectors[:, 1]

  @property
  def features(self) -> Float[np.ndarray, "pairs features+2"]:
    """The paper's four cosines, and two more. The first two need no sense.

    `closeness` grows fast as occurrences become identical, unlike a cosine.
    `overlap` accounts for the senses that are not predicted.
    """
    closeness = -np.log(1.001 - np.minimum(self.cosines[:, 0], 1))
    return np.column_stack([closeness, self.cosines, self.overlap])


class Side(NamedTuple):
  context_vectors: np.ndarray
  sense_vectors: np.ndarray
  predictions: disambiguation.Predictions


def _encode_side(
  inventory: Inventory, occurrences: Sequence[Occurrence]
) -> Side:
  model = inventory.sense_model
  contexts = model.encode(batch := OccurrenceBatch(occurrences))
  vectors = protocol.embed_contexts(model, contexts, batch)
  if model.is_multilingual:
    batch = multilingual.mask_foreign(inventory.generator, batch)
  predictions = disambiguation.predict_senses(
    inventory, batch, contexts=contexts
  )
  senses = np.zeros_like(vectors)
  if (has_sense := predictions.sense_ids >= 0).any():
    senses[has_sense] = inventory.get_vectors(predictions.sense_ids[has_sense])
  return Side(vectors, senses, predictions)


def _get_concept(inventory: Inventory, sense_id: int) -> int | str:
  """Returns an id that is comparable between wordnets."""
  if isinstance(lexicon := inventory.lexicon, WordNet):
    return lexicon.get_shared_id(sense_id)
  return f"{lexicon.name} {lexicon.get_concept_id(sense_id)}"


def _sum_by_concept(
  inventory: Inventory, side: Side, row: int
) -> dict[int | str, float]:
  totals: dict[int | str, float] = collections.defaultdict(float)
  senses, probabilities = (
    side.predictions.candidates,
    side.predictions.probabilities,
  )
  for sense_id, p in zip(senses[row], probabilities[row].tolist(), strict=True):
    totals[_get_concept(inventory, sense_id)] += p
  return totals


def compare_sides(
  inventory: Inventory, a: Side, b: Side, *, second: Inventory | None = None
) -> Comparison:
  """`second` has the senses of `b`, if `inventory` does not."""
  second = inventory if second is None else second
  operands = (
    (a.context_vectors, b.context_vectors),
    (a.sense_vectors, b.sense_vectors),
    a[:2],
    b[:2],
  )
  senses = np.stack([a.predictions.sense_ids, b.predictions.sense_ids], 1)
  overlaps = []
  for row in range(len(senses)):
    p, q = (
      _sum_by_concept(inventory, a, row),
      _sum_by_concept(second, b, row),
    )
    overlaps.append(min(sum(p[c] * q[c] for c in p.keys() & q.keys()), 1.0))
  return Comparison(
    np.stack([ragged.map_rows(similarity.cosine, *x) for x in operands], 1),
    np.stack(
      [
        batch_ops.compute_nonzero_mask(a.context_vectors),
        batch_ops.compute_nonzero_mask(b.context_vectors),
      ],
      1,
    ),
    batch_ops.compute_nonzero_mask(a.sense_vectors)
    & batch_ops.compute_nonzero_mask(b.sense_vectors),
    senses,
    a.predictions.backed_off | b.predictions.backed_off,
    np.array(
      [
        min(s, t) >= 0 and _get_concept(inventory, s) == _get_concept(second, t)
        for s, t in senses
      ]
    ),
    np.array(overlaps, float),
  )


def compare_pairs(
  inventory: Inventory, pairs: Sequence[Pair], second: Inventory | None = None
) -> Comparison:
  inventories, parts = (inventory, inventory if second is None else second), []
  for block in batches.split_blocks(pairs):
    a, b = map(_encode_side, inventories, zip(*block, strict=True), strict=True)
    parts.append(compare_sides(inventory, a, b, second=second))
  return Comparison(*map(np.concatenate, zip(*parts, strict=True)))


def fit_logistic(
  features: Float[np.ndarray, "n k"], labels: np.ndarray
) -> list[float]:
  """Returns weights and a bias. Standardized weights have a unit normal prior."""
  if len(set(labels.tolist())) < 2:
    raise RefitError(
      "Learning needs known pairs of both kinds, same and not;"
      f" {labels.sum():,} of {len(labels):,} are labeled same."
    )
  mean, std = features.mean(0), np.maximum(features.std(0), _MIN_STD)
  design = np.column_stack([(features - mean) / std, np.ones(len(labels))])
  start, signs = jnp.zeros(design.shape[1]), jnp.where(labels, 1.0, -1.0)
  # A path's likelihood is a logistic regression's, with the nodes as its rows.
  fitted = jax.jit(lbfgs.lbfgs_refit)(start, design, signs, 200, 1.0)
  *weights, bias = fitted.tolist()
  scaled = np.array(weights) / std
  return [*scaled.tolist(), float(bias - scaled @ mean)]


def apply_logistic(
  weights: Sequence[float], features: np.ndarray
) -> np.ndarray:
  return (
    1 + np.tanh((features @ np.array(weights[:-1]) + weights[-1]) / 2)
  ) / 2


class ScoredPair(tuple[Occurrence, Occurrence]):
  """A pair that came with a label, so that its prediction is part of a score."""


def parse_pair(
  row: Any, generator: CandidateGenerator | None = None, has_label: bool = False
) -> Pair:
  """As `targets.parse_pair`, and records whether the row has a `label`.

  Pass `has_label` if the label is in another file.
  """
  pair = target_parsing.parse_pair(row, generator)
  label = (
    records.normalize_record(row).get("label")
    if isinstance(row, Mapping)
    else None
  )
  # SuperGLUE's test set marks its hidden labels with -1.
  has_label |= label is not None and str(label).strip() not in ("", "-1")
  return ScoredPair(pair) if has_label else pair


def find_training_sources(
  inventory: Inventory, pairs: Sequence[Pair], quick: bool = False
) -> list[str | None]:
  """Returns the training text that each pair has a sentence of, if any."""
  targets = [target for pair in pairs for target in pair]
  sources = leakage.find_overlap(inventory, targets, quick).sources
  return [a or b for a, b in itertools.batched(sources, 2, strict=True)]


def check_unseen(
  inventory: Inventory, pairs: Sequence[Pair]
) -> Bool[np.ndarray, " pairs"]:
  """Returns the mask of the pairs that may fit a classifier or give a score.

  A sentence of SemCor, which no build can omit, is masked out with a warning.
  An example that the model was built from is an error.
  """
  sources = find_training_sources(inventory, pairs)
  counts = collections.Counter(filter(None, sources))
  for source, count in counts.items():
    subject = f"{count:,} of {len(pairs):,} pairs"
    if source != TrainingText.SEMCOR or count == len(pairs):
      raise RefitError(
        f"{subject} (first, pair {sources.index(source) + 1}) have a sentence"
        f" {leakage.describe_source(source)}"
      )
    warnings.warn(
      f"{subject} are left out: they overlap {source}.", stacklevel=3
    )
  return np.array([source is None for source in sources], bool)


def fit_classifier(
  comparison: Comparison, labels: Bool[np.ndarray, " pairs"]
) -> Classifier:
  is_comparable, features = comparison.is_comparable, comparison.features
  has_senses = is_comparable & comparison.has_sense_vectors
  classifier = {
    "uses": fit_logistic(features[is_comparable, :2], labels[is_comparable])
  }
  # A model of another language has no senses to compare.
  if len(set(labels[has_senses].tolist())) == 2:
    classifier["all"] = fit_logistic(features[has_senses], labels[has_senses])
  return classifier


def predict_same(
  comparison: Comparison, classifier: Classifier | None
) -> tuple[Bool[np.ndarray, " pairs"], Float[np.ndarray, " pairs"], np.ndarray]:
  """Returns each prediction, its probability, and whether `classifier` made it.

  Otherwise the rule applies: the two best senses have one concept id.
  """
  is_classified = comparison.is_comparable & bool(classifier)
  if not classifier:
    return comparison.same_concept, comparison.overlap, is_classified
  probabilities = apply_logistic(classifier["uses"], comparison.features[:, :2])
  if "all" in classifier:
    with_senses = apply_logistic(classifier["all"], comparison.features)
    probabilities = np.where(
      comparison.has_sense_vectors, with_senses, probabilities
    )
  return (
    np.where(is_classified, probabilities >= 0.5, comparison.same_concept),
    np.where(is_classified, probabilities, comparison.overlap),
    is_classified,
  )


def classify_pairs(
  inventory: Inventory,
  classifier: Classifier | None,
  pairs: Sequence[Pair],
  second: Inventory | None = None,
) -> list[results.Result[results.SameSense]]:
  """Answers each pair, unless it has a label and the senses were built from it.

  `second` has the senses of each pair's second occurrence, if `inventory` does not.
  """
  inventories = (inventory, inventory if second is None else second)
  is_labeled = [isinstance(pair, ScoredPair) for pair in pairs]
  sources = find_training_sources(inventory, pairs, not any(is_labeled))
  comparison = compare_pairs(inventory, pairs, second)
  is_same, probabilities, is_classified = predict_same(comparison, classifier)
  rows: list[results.Result[results.SameSense]] = []
  for row, (pair, senses) in enumerate(
    zip(pairs, comparison.senses.tolist(), strict=True)
  ):
    if is_labeled[row] and (source := sources[row]):
      rows.append(
        RefitError(
          "A labeled pair would give an inflated score, as it has a sentence"
          f" {leakage.describe_source(source)} For an answer alone, remove"
          " the label."
        )
      )
      continue
    if not is_classified[row] and -1 in senses:
      side = senses.index(-1)
      rows.append(
        disambiguation.create_no_sense_error(inventories[side], pair[side])
      )
      continue
    keys = [
      x.lexicon.get_key(s) if s >= 0 else None
      for x, s in zip(inventories, senses, strict=True)
    ]
    rows.append(
      {
        "word1": pair[0].word,
        "word2": pair[1].word,
        "same": bool(is_same[row]),
        "probability": float(probabilities[row]),
        "sense1": keys[0],
        "sense2": keys[1],
        "method": "classifier" if is_classified[row] else "rule",
        "backed_off": bool(
          comparison.backed_off[row] and not is_classified[row]
        ),
        "has_training_example": sources[row]
        in (TrainingText.ENTRIES, TrainingText.WORDNET),
      }
    )
  return rows
