import numpy as np

from refit_jax.skipgram import compact


def test_compaction_meets_size_limit_and_keeps_every_word(skipgram):
  size = (
    compact.compute_size(compact.compact_model(skipgram.sense_model, 10**9))
    - 30
  )
  compacted = compact.compact_model(skipgram.sense_model, size)
  assert compact.compute_size(compacted) <= size
  assert compacted.senses.count < skipgram.sense_model.senses.count
  totals = np.add.reduceat(
    compacted.weights.prior, compacted.weights.offsets[:-1]
  )
  np.testing.assert_allclose(
    totals, np.ones(len(compacted.weights.words)), atol=1e-6
  )
