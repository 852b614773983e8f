import numpy as np

from refit_jax.tasks import gloss_refitting
from tests import conftest


def test_stored_table_matches_refitted_glosses(bundled):
  conftest.require_nltk("wordnet")
  sense_ids = np.arange(0, len(bundled.wordnet), 97)
  vectors = []
  for inventory in (bundled.default_inventory, bundled.pair_inventory):
    refitted = gloss_refitting.open_inventory(
      inventory.sense_model, bundled.wordnet
    )
    vectors.append(refitted.get_vectors(sense_ids))
    np.testing.assert_allclose(
      inventory.get_vectors(sense_ids), vectors[-1], atol=0.01
    )
  with_examples, without_examples = vectors
  assert np.abs(without_examples - with_examples).max() > 0.05
  # The table applies only with the options that it was built with.
  unsmoothed = bundled.with_options(smoothing="none").default_inventory
  assert np.abs(unsmoothed.get_vectors(sense_ids) - with_examples).max() > 0.1
