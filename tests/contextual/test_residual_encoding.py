import dataclasses

import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax.formats import registry
from refit_jax.storage import serialization
from refit_jax.storage.quantization import QuantizedTable
from refit_jax.tasks.search import store


def decode_vectors(model, arrays):
  """Follows the format's documentation."""
  packed = arrays["residuals"].astype(int)
  levels = np.hstack([packed // 16, packed % 16]) - 7.5
  senses = model.sense_model.senses.get_vectors(arrays["sense_ids"])
  return (
    arrays["sense_weights"][:, None] * senses
    + arrays["residual_scales"][:, None] * levels
  )


@pytest.fixture(scope="module", params=["float16", "quantized"])
def index(request, refit, tmp_path_factory):
  model, directory = refit.sense_model, tmp_path_factory.mktemp("residual")
  if request.param == "quantized":
    model = dataclasses.replace(model, table=model.table.quantize())
  (directory / "a.txt").write_text(
    generated.generate_corpus(60)
    + "\nShe opened two bank accounts.\nHe passed\taway.\nThey pass the bank.\n"
  )
  return refit_jax.make_index(
    directory / "a.txt",
    directory / "index",
    refit_jax.Model(registry.SavedModel(model)),
    show_progress=False,
  )


def test_cosines_and_bounds_agree_with_decoded_vectors(index):
  _, encoding, (segment,), _ = store.read_index(index.path)
  vectors = decode_vectors(index.model, segment.arrays)
  np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)
  word_ids, rng = np.arange(len(segment.occurrences)), np.random.default_rng(0)
  pruned_count = 0
  for noise in (0, 0.05, 1) * 20:
    query = rng.choice(vectors) + noise * rng.standard_normal(16)
    query = (query / np.linalg.norm(query)).astype(np.float32)
    prepared = encoding.prepare_query(query)
    cosines = encoding.compute_cosines(segment.encoded, prepared, word_ids)
    np.testing.assert_allclose(cosines, vectors @ query, atol=1e-5)
    bounds = encoding.compute_upper_bounds(segment.encoded, prepared)
    assert (cosines <= bounds[segment.occurrences.segment_ids]).all()
    pruned_count += (bounds < cosines.max()).sum()
  assert pruned_count


def test_phrases_are_indexed_and_overlap_no_other_hit(index):
  hits = index.search("a [bank account]", 10_000, lemmas="same")
  (hit,) = [hit for hit in hits if "two" in hit["text"]][:1]
  same_line = [x["word"] for x in hits if x["line"] == hit["line"]]
  assert sorted(same_line) in (["bank accounts"], ["accounts", "bank"])
  assert index.senses("pass away")["uses"] == 1
  assert index.senses("bank_account")["uses"] == 1


def test_earlier_releases_reject_the_index(index):
  manifest = serialization.read_artifact(index.path, "index").manifest
  assert manifest["format_version"] == 2


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("dim", [5, 16])
def test_multiply_rows_equals_a_matrix_product(bits, dim):
  rng = np.random.default_rng(dim)
  table = QuantizedTable.from_floats(rng.normal(size=(50, dim))).quantize(bits)
  rows, vector = rng.integers(50, size=1200), rng.normal(size=dim)
  np.testing.assert_allclose(
    table.multiply_rows(rows, vector), table.take(rows) @ vector, atol=1e-5
  )
