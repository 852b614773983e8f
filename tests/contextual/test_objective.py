import jax
import numpy as np
import pytest

from refit_jax.contextual import head
from refit_jax.contextual import objective
from refit_jax.runtime.ragged import Ragged
from tests.contextual.helpers import normalize_vectors

COUNTS, SYNSET_ROWS = np.array([5, 9, 1, 3, 0]), np.array([4, 3, 0, 1, 6])
# Senses 0 to 2 are one word's, and 3 and 4 another's.
GOLD = [[1], [1], [0], [2, 0], [1], [3, 1], [1]]
DOCUMENT_IDS = np.array([0, 0, 0, 1, 2, 0, -1])
IS_COUNTED = np.array([1, 1, 1, 1, 0, 1, 0], bool)
# Each row's candidates, with their counts outside its document.
EXPECTED_COUNTS = [
  *[{0: 4, 1: 6, 2: 1}] * 3,
  {0: 4, 1: 9, 2: 0},
  {0: 5, 1: 9, 2: 1},
  {3: 2, 4: 0},
  {0: 0, 1: 0, 2: 0},
]


def create_targets(candidate_count=4, max_columns=7):
  groups = Ragged.from_lengths(np.arange(5), [3, 2])
  gold = Ragged.from_lists(GOLD)
  labels = objective.Labels(
    gold, DOCUMENT_IDS, IS_COUNTED, groups, COUNTS, SYNSET_ROWS, 7
  )
  return labels.create_targets(
    np.arange(len(GOLD)), candidate_count, max_columns, np.random.default_rng(0)
  )


def test_losses_match_reference_with_gold_sets_and_own_document_left_out():
  rng, targets = np.random.default_rng(1), create_targets()
  shapes = ((7, 6), (7, 5), (6, 3), (5, 3), (2, 3), (6,))
  vectors, features, *matrices, mean = (rng.normal(size=s) for s in shapes)
  synsets = objective.Synsets(features, np.arange(7) % 2)
  losses = jax.jit(objective.compute_losses)(
    objective.Params(*matrices, np.log(4)),
    head.Scaler(mean, np.full(6, 2.0)),
    vectors,
    synsets.take(targets.synset_rows),
    targets,
    0.3,
  )
  contexts = normalize_vectors((vectors - mean) @ matrices[0])
  table = normalize_vectors(features @ matrices[1] + matrices[2][synsets.files])
  for row, counts in enumerate(EXPECTED_COUNTS):
    likelihoods = np.exp(4 * table @ contexts[row])
    masses = {
      sense: likelihoods[SYNSET_ROWS[sense]] * (1 + count) ** 0.7
      for sense, count in counts.items()
    }
    gold = [sense for sense in GOLD[row] if sense in counts]
    loss = -np.log(sum(masses[sense] for sense in gold) / sum(masses.values()))
    column_mass = likelihoods[SYNSET_ROWS[gold]].sum() / likelihoods.sum()
    expected = (
      loss - 0.3 * np.log(column_mass),
      loss,
      max(masses, key=masses.get) in gold,
    )
    actual = [float(column[row]) for column in losses]
    assert actual == pytest.approx(list(map(float, expected)), abs=1e-4)


def test_truncated_candidates_and_columns_keep_a_gold_sense():
  targets = create_targets(candidate_count=2, max_columns=4)
  assert targets.is_gold[:, 0].all()
  for row, column in enumerate(targets.columns[:, 0]):
    assert targets.synset_rows[column] in SYNSET_ROWS[GOLD[row]]
