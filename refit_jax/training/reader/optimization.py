"""Minimizes the reader's loss on fixed features."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float
import numpy as np
import optax

from refit_jax.contextual import head as heads
from refit_jax.contextual import reader as readers
from refit_jax.contextual import reader_features
from refit_jax.runtime import devices
from refit_jax.runtime import progress

_HIDDEN_DIM, _CHOICE_HIDDEN_DIM, _TOKEN_DIM, _EMBEDDING_DIM = 256, 48, 32, 12
_BATCH_SIZE, _EPOCHS, _MIN_STEPS = 512, 4, 100
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.15
_ID_DROPOUT, _VECTOR_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.15, 0.1


def _init_reader(
  features: reader_features.Features, rng: np.random.Generator
) -> readers.Reader:
  def init_array(*shape: int, fan_in: int) -> np.ndarray:
    return rng.normal(0, 0.5 / fan_in**0.5, shape).astype(np.float32)

  width, token_count = (
    features.vectors.shape[1],
    features.vector_rows.shape[1] - 1,
  )
  context_dim = (
    token_count * _TOKEN_DIM + features.span_ids.shape[1] * _EMBEDDING_DIM
  )
  choice_dim = (
    features.choice_values.shape[1]
    + features.choice_ids.shape[1] * _EMBEDDING_DIM
  )
  rows = features.vector_rows[:, 0]
  sample = rng.choice(rows, min(len(rows), 20_000), replace=False)
  return readers.Reader(
    *heads.fit_scaler(features.vectors[sample]),
    init_array(width, _HIDDEN_DIM, fan_in=width),
    init_array(token_count, width, _TOKEN_DIM, fan_in=width),
    np.zeros((1 << reader_features.HASH_BITS, _EMBEDDING_DIM), np.float32),
    init_array(context_dim, _HIDDEN_DIM, fan_in=context_dim),
    np.zeros((reader_features.CLASS_COUNT, _HIDDEN_DIM), np.float32),
    init_array(_HIDDEN_DIM, _CHOICE_HIDDEN_DIM, fan_in=_HIDDEN_DIM),
    init_array(choice_dim, _CHOICE_HIDDEN_DIM, fan_in=choice_dim),
    init_array(_CHOICE_HIDDEN_DIM, fan_in=_CHOICE_HIDDEN_DIM),
  )


def compute_loss(
  reader: readers.Reader,
  inputs: readers.Inputs,
  is_gold: Bool[Array, " choices"],
  dropout: readers.Dropout | None = None,
) -> Float[Array, ""]:
  """Returns the negative log-probability of the set of correct choices."""
  log_probabilities = readers.compute_log_probabilities(reader, inputs, dropout)
  return -jax.nn.logsumexp(log_probabilities, where=is_gold)


class _DropoutSampler:
  """Takes slices of fixed masks, as new ones would cost more than the step."""

  def __init__(self, inputs: readers.Inputs, rng: np.random.Generator):
    def sample_factors(rate: float, *shape: int) -> np.ndarray:
      keep_mask = rng.random((16 * _BATCH_SIZE, *shape), np.float32) >= rate
      return keep_mask / np.float32(1 - rate)

    self._rng = rng
    self._factors = readers.Dropout(
      sample_factors(_ID_DROPOUT, inputs.span_ids.shape[-1], 1),
      sample_factors(_ID_DROPOUT, inputs.choice_ids.shape[-1], 1),
      sample_factors(_VECTOR_DROPOUT, inputs.vectors.shape[-1]),
      sample_factors(_HIDDEN_DROPOUT, _HIDDEN_DIM),
    )

  def sample_dropout(self, size: int) -> readers.Dropout:
    start = self._rng.integers(len(self._factors.hidden) - size)
    return readers.Dropout(*(x[start : start + size] for x in self._factors))


@functools.cache  # so that equal schedules share a compiled `_train_step`
def _create_optimizer(step_count: int) -> optax.GradientTransformation:
  schedule = optax.warmup_cosine_decay_schedule(
    0, _LEARNING_RATE, step_count // 20, step_count
  )
  return optax.adamw(schedule, b2=0.99, weight_decay=_WEIGHT_DECAY)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _train_step(
  optimizer: optax.GradientTransformation,
  state: tuple[readers.Reader, Any],
  batch: tuple[readers.Inputs, Array, readers.Dropout],
) -> tuple[Any, Any]:
  reader, optimizer_state = state
  scaler = {"mean": reader.mean, "std": reader.std}

  def compute_mean_loss(params: readers.Reader) -> Array:
    loss = functools.partial(compute_loss, params._replace(**scaler))
    return jnp.mean(jax.vmap(loss)(*batch))

  gradient = jax.grad(compute_mean_loss)(reader)
  updates, optimizer_state = optimizer.update(gradient, optimizer_state, reader)
  updated: Any = optax.apply_updates(reader, updates)
  return updated._replace(**scaler), optimizer_state


def fit_reader(
  features: reader_features.Features,
  is_gold: Bool[np.ndarray, "spans choices"],
  weights: Float[np.ndarray, " spans"],
  rng: np.random.Generator,
  show_progress: bool = False,
) -> readers.Reader:
  """An epoch has each span `weights` times, on average."""
  batch_size = _BATCH_SIZE + -_BATCH_SIZE % devices.count_devices()
  step_count = max(round(_EPOCHS * weights.sum() / batch_size), _MIN_STEPS)
  epoch_count = -(-step_count * batch_size // max(int(weights.sum()), 1))
  epochs = [
    np.repeat(
      np.arange(len(weights)), (weights + rng.random(len(weights))).astype(int)
    )
    for _ in range(epoch_count)
  ]
  order = np.concat(list(map(rng.permutation, epochs)))
  reader, optimizer = _init_reader(features, rng), _create_optimizer(step_count)
  sampler = _DropoutSampler(features.take_inputs(order[:1]), rng)
  state = devices.replicate_tree((reader, optimizer.init(reader)))
  with progress.track_progress("Learning", step_count, show_progress) as update:
    for index, spans in enumerate(np.resize(order, (step_count, batch_size))):
      dropout = sampler.sample_dropout(batch_size)
      batch = (features.take_inputs(spans), is_gold[spans], dropout)
      jax.block_until_ready(state)  # bounds the batches queued in memory
      state = _train_step(optimizer, state, devices.shard_tree(batch))
      update(index + 1, "")
  reader = jax.device_get(state[0])
  return reader._replace(embeddings=reader.embeddings.astype(np.float16))
