"""Minimizes the loss of `objective` on the vectors of a frozen encoder."""

from collections.abc import Iterator
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
import numpy as np
import optax

from refit_jax.contextual import head as heads
from refit_jax.contextual import objective
from refit_jax.contextual.config import BuildConfig
from refit_jax.runtime import devices
from refit_jax.runtime import progress

_BATCH_SIZE = 512
_MAX_BATCH_SYNSETS = 2048
_CANDIDATE_COUNT = 12  # the gold senses, and a sample of the others
_MIN_STEPS = 150
_LEARNING_RATE = 2e-3


def _sample_batch_rows(
  probabilities: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
  queue = np.zeros(0, np.int64)
  while True:
    while len(queue) < size:
      mask = rng.random(len(probabilities)) < probabilities
      queue = np.concatenate([queue, rng.permutation(np.flatnonzero(mask))])
    yield queue[:size]
    queue = queue[size:]


def _init_params(
  width: int, synsets: objective.Synsets, dim: int, rng: np.random.Generator
) -> objective.Params:
  return objective.Params(
    objective.init_matrix(width, dim, rng),
    objective.init_matrix(synsets.features.shape[1], dim, rng),
    jnp.zeros((int(synsets.files.max()) + 1, dim)),
    jnp.log(np.float32(16)),
  )


def compute_decay_mask(params: Any) -> Any:
  """Weight decay applies to every parameter but the scale of the logits."""
  return jax.tree.map(lambda leaf: leaf.ndim > 0, params)


@functools.cache  # so that equal schedules share a compiled `train_step`
def _create_optimizer(step_count: int) -> optax.GradientTransformation:
  schedule = optax.warmup_cosine_decay_schedule(
    0, _LEARNING_RATE, step_count // 20, step_count
  )
  return optax.adamw(
    schedule, b2=0.98, weight_decay=0.05, mask=compute_decay_mask
  )


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_step(
  optimizer: optax.GradientTransformation,
  state: tuple[objective.Params, Any],
  scaler: heads.Scaler,
  batch: tuple[Array, objective.Synsets, objective.Targets],
  other_words_weight: float,
  seed: Array,
) -> tuple[Any, Any]:
  def compute_loss(params: objective.Params) -> Array:
    key = jax.random.key(seed)
    return objective.compute_losses(
      params, scaler, *batch, other_words_weight, key
    ).total.mean()

  params, optimizer_state = state
  gradient = jax.grad(compute_loss)(params)
  updates, optimizer_state = optimizer.update(gradient, optimizer_state, params)
  return optax.apply_updates(params, updates), optimizer_state


def train_head(
  vectors: Float[np.ndarray, "occurrences width"],
  labels: objective.Labels,
  synsets: objective.Synsets,
  config: BuildConfig,
  show_progress: bool = False,
) -> tuple[heads.Scaler, objective.Params]:
  """An epoch samples each occurrence with the probability of its weight."""
  rng = np.random.default_rng(config.seed)
  # The device count must divide `batch_size`, so a tiny batch repeats rows.
  batch_size = min(_BATCH_SIZE, len(vectors))
  batch_size += -batch_size % devices.count_devices()
  step_count = max(
    round(config.epochs * labels.weights.sum() / batch_size), _MIN_STEPS
  )
  params = _init_params(vectors.shape[1], synsets, config.dim, rng)
  optimizer = _create_optimizer(step_count)
  scaler = heads.fit_scaler(vectors)
  state = devices.replicate_tree((params, optimizer.init(params)))
  with progress.track_progress("Learning", step_count, show_progress) as update:
    for step_index, rows in zip(
      range(step_count),
      _sample_batch_rows(labels.weights, batch_size, rng),
      strict=False,
    ):
      targets = labels.create_targets(
        rows, _CANDIDATE_COUNT, _MAX_BATCH_SYNSETS, rng
      )
      batch = (
        devices.shard_tree(vectors[rows]),
        synsets.take(targets.synset_rows),
        targets,
      )
      jax.block_until_ready(state)  # bounds the batches queued in memory
      state = train_step(
        optimizer, state, scaler, batch, config.other_words, rng.integers(2**31)
      )
      update(step_index + 1, "")
  return scaler, state[0]
