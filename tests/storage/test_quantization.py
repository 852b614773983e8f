import numpy as np
import pytest

from refit_jax.storage.quantization import QuantizedTable
from tests import oracles


@pytest.mark.parametrize(("bits", "min_cosine"), [(8, 0.9999), (4, 0.98)])
def test_quantized_vectors_keep_their_direction(bits, min_cosine):
  vectors = np.random.default_rng(0).normal(size=(50, 100))
  table = QuantizedTable.from_floats(vectors).quantize(bits)
  assert (table.shape, table.values.nbytes) == ((50, 100), 5000 * bits // 8)
  assert (
    min(map(oracles.cosine, vectors, table.take(np.arange(50)), strict=True))
    > min_cosine
  )
