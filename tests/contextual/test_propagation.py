import collections

import numpy as np
import pytest

from refit_jax.contextual import propagation
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from tests import conftest


def test_propagation_matches_reference_loop():
  table, rng = princeton.load_wordnet(), np.random.default_rng(0)
  labeled_ids = np.sort(rng.choice(len(table), 20_000, replace=False))
  means = rng.normal(size=(len(labeled_ids), 3)).astype(np.float32)
  own_vectors, members, files = (
    dict(zip(labeled_ids, means, strict=True)),
    collections.defaultdict(list),
    collections.defaultdict(list),
  )
  for sense, vector in own_vectors.items():
    members[table.synset_ids[sense]].append(vector)
  synsets = {synset: np.mean(vectors, 0) for synset, vectors in members.items()}
  for synset, vector in synsets.items():
    files[table.lexfile_ids[synset]].append(vector)

  propagator, senses = (
    propagation.Propagation(table, labeled_ids),
    np.arange(0, len(table), 211),
  )
  for sense, actual in zip(
    senses, propagator.propagate_means(means, senses), strict=True
  ):
    synset = table.synset_ids[sense]
    stages = (
      [own_vectors[sense]] if sense in own_vectors else [],
      members.get(synset, []),
      [synsets[h] for h in table.hypernyms[synset] if h in synsets],
      files[table.lexfile_ids[synset]],
    )
    stage = next(i for i, vectors in enumerate(stages) if vectors)
    assert propagator.stages[sense] == stage
    np.testing.assert_allclose(actual, np.mean(stages[stage], 0), atol=1e-5)
  assert set(propagator.stages[senses]) == {0, 1, 2, 3}


def test_semcor_propagates_to_all_of_wordnet():
  conftest.require_nltk("semcor")
  table = princeton.load_wordnet()
  labeled = semcor.list_occurrences(semcor.load_documents())
  labeled_ids = np.unique(propagation.find_gold_senses(table, labeled).values)
  stage = propagation.Propagation(table, labeled_ids).stages
  covered = [100 * (stage <= last).mean() for last in range(4)]
  assert covered == pytest.approx([16.12, 26.96, 53.59, 100], abs=0.01)
  assert stage.max() == 3
