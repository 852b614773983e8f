import dataclasses

import numpy as np

from refit_jax.contextual import gloss_features
from refit_jax.lexicon import princeton
from tests.contextual.helpers import normalize_vectors


def test_features_average_related_definitions():
  raw = np.random.default_rng(0).normal(size=(4, 6))
  relations = {"other": np.array([[0, 1], [0, 2], [3, 0], [9, 8]])}
  table = dataclasses.replace(
    princeton.load_wordnet(),
    load_glosses=lambda: str,
    load_relations=lambda: relations,
  )
  own_vectors, related_vectors = (
    gloss_features.compute_features(
      lambda batch: raw, table, np.arange(4), True
    )
    .reshape(4, 2, 6)
    .swapaxes(0, 1)
  )
  np.testing.assert_allclose(
    related_vectors[0],
    6**0.5 * normalize_vectors(own_vectors[1:3].astype(float).sum(0)),
    atol=5e-3,
  )
  assert not related_vectors[1].any() and np.allclose(
    related_vectors[3], own_vectors[0], atol=5e-3
  )
