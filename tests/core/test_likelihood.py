from hypothesis import given
import numpy as np
import pytest

from refit_jax import core
from refit_jax.skipgram import huffman
from tests import oracles
from tests.core.helpers import SEEDS
from tests.core.helpers import sample_normal


@given(SEEDS)
def test_word_probabilities_sum_to_one(seed):
  tree = huffman.build_tree(np.random.default_rng(seed).integers(1, 50, 9))
  nodes, sense = sample_normal(seed, 8, 4), sample_normal(seed + 1, 4)
  log_probabilities = [
    core.context_log_likelihood(sense, nodes[ids], signs.astype(np.float32))
    for ids, signs in zip(*tree.compute_paths(np.arange(9)), strict=True)
  ]
  assert np.exp(log_probabilities).sum() == pytest.approx(1, abs=1e-5)
  assert log_probabilities[3] == pytest.approx(
    oracles.log_likelihood(sense, nodes, tree, [3]), abs=1e-5
  )
