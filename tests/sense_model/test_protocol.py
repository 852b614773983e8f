"""A model pickles, and its `scorer` is a pure function for `jit` and `grad`."""

import pickle

import jax
import numpy as np
import optax

from refit_jax.contextual import head as heads
from refit_jax.encoders import checkpoints
from refit_jax.encoders.encoder import Encoder
from refit_jax.runtime import ragged
from refit_jax.text import occurrence
from refit_jax.text import spans
from tests import oracles


def parse_batch(*texts):
  return occurrence.OccurrenceBatch(map(occurrence.parse_target, texts))


def test_optax_steps_train_encoder_head_and_sense_vectors(toy, refit):
  model = refit.sense_model
  occurrences = parse_batch("river mud [bank] reed", "loan cash [bank] debt")
  sense_ids = model.find_candidates(occurrences).ids[0][:2]
  encoder = Encoder(
    checkpoints.open_checkpoint(toy.resolve_encoder("")),
    ((1,),),
    "float32",
    window=32,
  )
  (batch,) = encoder.create_training_batches(
    list(map(spans.get_passage_span, occurrences)), row_count=1, max_spans=2
  )
  score_batch = jax.vmap(model.scorer.function, (None, 0, None))
  optimizer = optax.adam(1e-3)

  def compute_loss(params):
    vectors = encoder.encode_spans(params["encoder"], batch)
    head = model.head._replace(matrix=params["head"])
    features = jax.vmap(heads.apply_head, (None, 0))(head, vectors)
    logits = score_batch(model.scorer.params, features, params["senses"])
    # Each occurrence is labeled with the other's sense, which must be learned.
    labels = 1 - batch.span_ids
    return optax.softmax_cross_entropy_with_integer_labels(
      logits, labels
    ).mean()

  @jax.jit
  def apply_step(params, state):
    loss, gradients = jax.value_and_grad(compute_loss)(params)
    updates, state = optimizer.update(gradients, state)
    return optax.apply_updates(params, updates), state, loss, gradients

  params = {
    "encoder": encoder.load_trainable_params(),
    "head": model.head.matrix,
    "senses": model.senses.get_vectors(sense_ids),
  }
  params = jax.tree.map(np.asarray, params)
  state, losses = optimizer.init(params), []
  for step in range(20):
    params, state, loss, gradients = jax.device_get(apply_step(params, state))
    losses.append(float(loss))
    if not step:
      assert all(
        np.isfinite(g).all() and g.any() for g in jax.tree.leaves(gradients)
      )
  assert losses[-1] < 0.1 < np.log(2) < losses[0]


def test_skipgram_scorer_gradient_matches_finite_differences(skipgram):
  model, batch = skipgram.sense_model, parse_batch("river mud [bank] cash")
  vectors = model.find_candidates(batch).vectors
  values = model.encode(batch).features.values
  path = ragged.Padded(values, np.ones(len(values[0]), bool))
  function, params = model.scorer
  actual = jax.jit(jax.grad(lambda v: function(params, path, v).sum()))(vectors)

  def compute_scores(offset):
    return oracles.scores(
      model.weights, vectors + offset, ["river", "mud", "cash"]
    )

  offsets = 1e-5 * np.eye(vectors.shape[1])
  expected = [(compute_scores(o) - compute_scores(-o)) / 2e-5 for o in offsets]
  np.testing.assert_allclose(actual, np.transpose(expected), atol=1e-4)
  assert np.abs(expected).max() > 0.1


def test_model_pickles_after_its_caches_are_filled(any_model):
  expected = any_model.neighbors("river mud [bank]")
  assert (
    any_model.sense_model.index_encoding.sense_model.senses.dim == any_model.dim
  )
  restored = pickle.loads(pickle.dumps(any_model))
  assert not {"senses", "index_encoding"} & vars(restored.sense_model).keys()
  assert restored.neighbors("river mud [bank]") == expected
