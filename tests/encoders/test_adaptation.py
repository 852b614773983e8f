import dataclasses
import pickle

import jax
import numpy as np
import pytest

from refit_jax.encoders import adaptation
from refit_jax.encoders import checkpoints
from refit_jax.encoders import forward
from refit_jax.encoders.encoder import Encoder
from refit_jax.text.spans import Span

SPANS = [Span("river shore bank mud", 12, 16), Span("money bank", 6, 10)]
TENSOR = "encoder.layer.1.intermediate.dense.weight"


@pytest.fixture(scope="module")
def encoder(toy):
  checkpoint = checkpoints.open_checkpoint(toy.resolve_encoder(""))
  return Encoder(checkpoint, ((2,),), "float32")


def create_tuned(encoder, rank):
  """Returns a random difference of layer 1, and the encoder that stores it."""
  rng = np.random.default_rng(0)
  layers = encoder.checkpoint.architecture.describe_tensors().layers[1:2]
  difference = jax.tree.map(
    lambda x: rng.normal(0, 0.1, x.shape).astype(np.float32),
    adaptation.init_difference(layers, rank, rng),
  )
  arrays = adaptation.compress_difference(layers, difference)
  checkpoint = encoder.checkpoint.add_difference(arrays)
  return difference, dataclasses.replace(encoder, checkpoint=checkpoint)


def test_merged_weights_match_reference_and_unmerged_forward_pass(encoder):
  difference, tuned = create_tuned(encoder, rank=3)
  down, up = (difference[0][f"mlp_input.{name}"] for name in ("down", "up"))
  np.testing.assert_allclose(
    tuned.checkpoint.read_tensor(TENSOR),
    encoder.checkpoint.read_tensor(TENSOR) + np.einsum("ir,ro->oi", down, up),
    atol=1e-4,
  )
  params = encoder.load_trainable_params()
  (batch,) = encoder.create_training_batches(SPANS, 1, 2)
  expected = jax.jit(forward.encode_spans, static_argnums=(0, 3, 4, 5))(
    encoder.network,
    adaptation.apply_difference(params, difference),
    batch,
    None,
    False,
    1,
  )
  np.testing.assert_allclose(tuned.encode(SPANS), expected, atol=2e-3)
  assert abs(encoder.encode(SPANS) - expected).max() > 0.1
  copy = pickle.loads(pickle.dumps(tuned))
  np.testing.assert_array_equal(copy.encode(SPANS), tuned.encode(SPANS))
  assert copy.checkpoint.digest == tuned.checkpoint.digest
  assert tuned.checkpoint.digest != encoder.checkpoint.digest


@pytest.mark.parametrize(("limit", "max_error"), [(10**6, 0.01), (0, 0.12)])
def test_full_rank_difference_is_quantized(
  encoder, monkeypatch, limit, max_error
):
  monkeypatch.setattr(adaptation, "_MAX_8_BIT_VALUES", limit)
  difference, tuned = create_tuned(encoder, rank=0)
  expected = difference[0]["mlp_input.weight"].T
  before, after = (e.checkpoint.read_tensor(TENSOR) for e in (encoder, tuned))
  error = np.linalg.norm(after - before - expected) / np.linalg.norm(expected)
  assert error < max_error
  stored = tuned.checkpoint.difference[f"{TENSOR}_vectors"]
  assert stored.nbytes == expected.size // (1 if limit else 2)
