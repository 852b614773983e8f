"""Windows, pooling, the cache and training, on the generated BERT."""

import dataclasses

import jax
import numpy as np
import optax
import pytest
import tokenizers

from refit_jax.encoders import cache
from refit_jax.encoders import windows
from refit_jax.encoders.encoder import Encoder
from refit_jax.runtime.errors import RefitError
from tests import oracles
from tests.encoders.helpers import open_encoder
from tests.encoders.helpers import parse_span

SPANS = [parse_span("river {bank} mud"), parse_span("loan {bank} cash")]


@pytest.fixture(scope="module")
def encoder(toy):
  return open_encoder(toy.resolve_encoder(""), ((1, 2),))


def test_training_rejects_span_larger_than_batch(encoder):
  span = parse_span("{" + "mud " * 200 + "}")
  with pytest.raises(RefitError, match="Span 0 needs .* row_count=2"):
    list(encoder.create_training_batches([span], row_count=2))


def test_window_without_room_for_a_token_is_rejected(encoder):
  with pytest.raises(RefitError, match="window is 2, .* expected 3 or more"):
    dataclasses.replace(encoder, window=2)


def test_span_is_mean_of_words_and_word_is_mean_of_tokens(encoder):
  texts = (
    *("mud {river} banks", "mud river {bank}s", "mud river bank{s}"),
    "mud {river banks}",
  )
  river, bank, plural, phrase = encoder.encode(list(map(parse_span, texts)))
  expected = (river + (bank + plural) / 2) / 2
  np.testing.assert_allclose(phrase, expected, atol=1e-5)


@pytest.mark.parametrize("trim_offsets", [False, True])
@pytest.mark.parametrize(
  "separator", ["\n", "\r\n", "\t", "   ", " \n ", "\xa0"]
)
def test_whitespace_tokens_have_no_weight(separator, trim_offsets):
  tokenizer = tokenizers.ByteLevelBPETokenizer()
  tokenizer.train_from_iterator(["York New York"] * 2, show_progress=False)
  tokenizer.post_processor = tokenizers.processors.RobertaProcessing(
    ("</s>", 1), ("<s>", 0), trim_offsets, add_prefix_space=False
  )
  span = parse_span("{New" + separator + "York}")
  token_ids, pooling = windows.create_windows(tokenizer, [span], 64, " ")
  ids = token_ids.values[pooling.token_indices]
  assert [tokenizer.decode([i]).strip() for i in ids] == ["New", "York"]
  assert pooling.weights.tolist() == [0.5, 0.5]


def test_span_without_tokens_gives_zeros(encoder):
  spans = [parse_span("{\x01}"), SPANS[0]]
  assert encoder.encode(spans).any(1).tolist() == [False, True]
  assert not encoder.encode(spans[:1]).any()
  assert encoder.encode([]).shape == (0, encoder.dim)


def test_distant_target_gets_surrounding_window(encoder):
  context = "river " * 70 + "{bank} " + "mud " * 70
  texts = ["loan " * 620 + context + "cash " * 20_000, "leaf " * 620 + context]
  first, second = encoder.encode(list(map(parse_span, texts)))
  np.testing.assert_allclose(first, second, atol=1e-5)
  assert first.any()


def test_special_tokens_in_text_are_text(encoder):
  token_ids, _ = encoder.create_windows([parse_span("{bank} [SEP] mud")])
  separator_id = encoder.tokenizer.token_to_id("[SEP]")
  assert token_ids.values.tolist().count(separator_id) == 1


def test_layer_weights_follow_order_of_group(encoder):
  separate = dataclasses.replace(encoder, groups=((-1,), (1,)))
  top, first = np.split(separate.encode(SPANS), 2, 1)
  weighted = Encoder(
    encoder.checkpoint, ((-1, 1),), "float32", layer_weights=((2, 0.5),)
  )
  np.testing.assert_allclose(
    weighted.encode(SPANS), 2 * top + first / 2, atol=1e-5
  )
  assert weighted.record["layer_weights"] == [[0.5, 2]]
  assert "layer_weights" not in encoder.record
  with pytest.raises(RefitError, match="one finite number for each"):
    dataclasses.replace(weighted, layer_weights=((1,),))


def test_cache_encodes_each_span_once(encoder, monkeypatch):
  spans = [parse_span("{river} reed flood"), parse_span("river reed {flood}")]
  expected, requested, encode = encoder.encode(spans), [], Encoder.encode
  monkeypatch.setattr(
    Encoder,
    "encode",
    lambda self, batch: requested.extend(batch) or encode(self, batch),
  )
  cache.encode_cached(encoder, spans[:1])
  actual = cache.encode_cached(encoder, spans)
  np.testing.assert_allclose(actual, expected, atol=1e-2)
  assert requested == spans


def test_cache_clips_values_beyond_float16(encoder):
  scaled = dataclasses.replace(encoder, layer_weights=((1e5, 1e5),))
  assert abs(cache.encode_cached(scaled, SPANS)).max() == 65504


def compute_gradient(encoder, dropout_key=None, rematerialize=False):
  (batch,) = encoder.create_training_batches(SPANS, row_count=1)

  def compute_loss(params):
    vectors = encoder.encode_spans(params, batch, dropout_key, rematerialize)
    return vectors[0] @ vectors[1]

  gradients = jax.jit(jax.grad(compute_loss))(encoder.load_trainable_params())
  assert {leaf.dtype.name for leaf in jax.tree.leaves(gradients)} == {"float32"}
  return np.concatenate(
    [np.ravel(np.asarray(leaf)) for leaf in jax.tree.leaves(gradients)]
  )


def test_rematerialization_keeps_gradient_under_dropout(encoder):
  key = jax.random.key(0)
  np.testing.assert_allclose(
    compute_gradient(encoder, key, rematerialize=True),
    compute_gradient(encoder, key),
    atol=1e-3,
  )


def test_dropout_depends_on_key_and_rate(encoder):
  (batch,) = encoder.create_training_batches(SPANS, row_count=1, max_spans=2)
  params, expected = encoder.load_trainable_params(), encoder.encode(SPANS)
  first, repeated, second = (
    encoder.encode_spans(params, batch, jax.random.key(seed))
    for seed in (0, 0, 1)
  )
  assert (first == repeated).all() and (first != second).any()
  disabled = dataclasses.replace(encoder, dropout_rate=0)
  actual = disabled.encode_spans(params, batch, jax.random.key(0))
  np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_bfloat16_is_close_to_float32(encoder):
  mixed = dataclasses.replace(encoder, precision="bfloat16")
  for compute in (compute_gradient, lambda e: e.encode(SPANS).ravel()):
    actual, expected = compute(mixed), compute(encoder)
    assert (
      oracles.cosine(actual, expected) > 0.999 and (actual != expected).any()
    )


def test_optax_steps_reduce_loss(encoder):
  (batch,) = encoder.create_training_batches(SPANS, row_count=1, max_spans=2)
  optimizer = optax.sgd(0.05)

  def compute_loss(vectors):
    return optax.cosine_similarity(*vectors)

  @jax.jit
  def apply_step(params, state):
    gradients = jax.grad(
      lambda p: compute_loss(encoder.encode_spans(p, batch))
    )(params)
    updates, state = optimizer.update(gradients, state)
    return optax.apply_updates(params, updates), state

  params = encoder.load_trainable_params()
  state = optimizer.init(params)
  for _ in range(10):
    params, state = apply_step(params, state)
  before, after = (
    oracles.cosine(*e.encode(SPANS))
    for e in (encoder, encoder.replace_params(params))
  )
  assert after < before - 0.5
