"""Minimizes an objective over its head and the encoder together.

Every step has the same shapes, so one program is compiled. A step's batch and
dropout depend only on the seed and its index, so a resumed run repeats them.
On several hosts, each creates every batch, and computes its own rows.
"""

from collections.abc import Callable, Iterator, Sequence
import dataclasses
import functools
import itertools
import math
import time
from typing import Any, NamedTuple, Protocol

import jax
from jaxtyping import Array
import numpy as np
import optax

from refit_jax.contextual import head_training
from refit_jax.contextual.config import BuildConfig
from refit_jax.contextual.objective import Losses
from refit_jax.encoders import adaptation
from refit_jax.encoders import forward
from refit_jax.encoders import packing
from refit_jax.encoders.architectures import base
from refit_jax.encoders.batch import Batch
from refit_jax.encoders.encoder import Encoder
from refit_jax.encoders.windows import Windows
from refit_jax.runtime import distributed
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import checkpoints
from refit_jax.storage import serialization
from refit_jax.text.spans import Span

_WARMUP_FRACTION = 0.08
_EVALUATIONS_PER_EPOCH = 2
# Keys of the random generators.
_INIT_KEY, _SHUFFLE_KEY, _STEP_KEY, _VALIDATION_KEY = range(4)
# AdamW, before the learning rates.
_OPTIMIZER = optax.chain(
  optax.clip_by_global_norm(1),
  optax.scale_by_adam(b2=0.98),
  optax.add_decayed_weights(0.02, head_training.compute_decay_mask),
)

type Curve = list[dict[str, float]]


class Objective(Protocol):
  """A pytree of constants."""

  def compute_losses(
    self, head: Any, vectors: Array, targets: Any, dropout_key: Array | None
  ) -> Losses: ...


class Dataset(NamedTuple):
  spans: Sequence[Span]
  weights: np.ndarray  # [spans]
  # From a batch's span indices, to the `targets` of the objective.
  create_targets: Callable[[np.ndarray, np.random.Generator], Any]
  tokens_per_span: int  # sets the most spans in a batch
  label_arrays: Sequence[np.ndarray]  # a resumed run must have the same


class Params(NamedTuple):
  head: Any  # the objective's
  layers: Any  # `adaptation.Difference`
  shared: Any  # the changes in the embeddings; empty if they are not trained


class _Constants(NamedTuple):
  pretrained: base.Params[Array]
  objective: Objective


class _LabeledBatch(NamedTuple):
  inputs: Batch
  targets: Any
  weights: Any  # [spans]; 0 for padding


def apply_changes(
  pretrained: base.Params[Array], params: Params
) -> base.Params[Array]:
  shared = {k: pretrained.shared[k] + x for k, x in params.shared.items()}
  changed = pretrained._replace(shared=pretrained.shared | shared)
  return adaptation.apply_difference(changed, params.layers)


def _compute_losses(
  network: forward.Network,
  params: Params,
  constants: _Constants,
  batch: _LabeledBatch,
  dropout_key: Array | None = None,
) -> Losses:
  keys = (None, None) if dropout_key is None else jax.random.split(dropout_key)
  vectors = forward.encode_spans(
    network,
    apply_changes(constants.pretrained, params),
    batch.inputs,
    keys[0],
    frozen_count=len(constants.pretrained.layers) - len(params.layers),
  )
  return constants.objective.compute_losses(
    params.head, vectors, batch.targets, keys[1]
  )


_evaluate_batch = jax.jit(_compute_losses, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_step(
  network: forward.Network,
  state: tuple[Params, Any],
  constants: _Constants,
  batch: _LabeledBatch,
  learning_rates: Params,
  seed: Array,
) -> tuple[tuple[Any, Any], Array]:
  """Returns the new parameters and optimizer state, and the loss before them."""

  def compute_loss(params: Params) -> Array:
    key = jax.random.key(seed)
    losses = _compute_losses(network, params, constants, batch, key)
    return (batch.weights * losses.total).sum() / batch.weights.sum()

  params, optimizer_state = state
  loss, gradient = jax.value_and_grad(compute_loss)(params)
  updates, optimizer_state = _OPTIMIZER.update(
    gradient, optimizer_state, params
  )
  updates = jax.tree.map(
    lambda rate, part: optax.tree.scale(-rate, part), learning_rates, updates
  )
  return (optax.apply_updates(params, updates), optimizer_state), loss


def compute_schedule(fraction: float) -> float:
  """Returns the factor of the learning rates: a linear warm-up, then decay to 0."""
  return min(
    fraction / _WARMUP_FRACTION, (1 - fraction) / (1 - _WARMUP_FRACTION)
  )


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
  """Trains the layers of `encoder` that `config` names."""

  encoder: Encoder
  config: BuildConfig
  objective: Objective
  training: Dataset
  validation: Dataset | None = None
  checkpointing: checkpoints.Checkpointing | None = None
  show_progress: bool = False
  trains_embeddings: bool = False

  @functools.cached_property
  def _network(self) -> forward.Network:
    rate = self.config.dropout
    return dataclasses.replace(self.encoder, dropout_rate=rate).network

  @functools.cached_property
  def trained_layers(self) -> list[dict[str, base.TensorSpec]]:
    layers = self._network.architecture.describe_tensors().layers
    if not (used_layers := layers[: max(self._network.layer_indices)]):
      raise RefitError(
        f"config.layers is {self.config.layers}, the embeddings alone, which"
        " are not trained. Add a layer."
      )
    return used_layers[-(self.config.trained_layers or len(used_layers)) :]

  @functools.cached_property
  def _constants(self) -> _Constants:
    pretrained = self.encoder.load_trainable_params()
    return distributed.broadcast_tree(_Constants(pretrained, self.objective))

  @functools.cached_property
  def _row_count(self) -> int:
    """At least 2, as a span can need two windows; and a multiple of the devices."""
    count = max((self.config.batch_tokens or 0) // self.encoder.max_tokens, 2)
    return count + -count % jax.device_count()

  @functools.cached_property
  def _windows(self) -> Windows:
    return self.encoder.create_windows(self.training.spans)

  @functools.cached_property
  def _run_identity(self) -> dict[str, Any]:
    arrays = (self._windows.token_ids.values, *self.training.label_arrays)
    return {
      **dataclasses.asdict(self.config),
      "encoder": self.encoder.checkpoint.digest,
      "row_count": self._row_count,
      "corpus": list(map(serialization.compute_checksum, arrays)),
    }

  def _create_rng(self, *keys: int) -> np.random.Generator:
    return np.random.default_rng([self.config.seed, *keys])

  def _pack_batches(
    self, windows: Windows, rng: np.random.Generator | None = None
  ) -> Iterator[Batch]:
    width = self.encoder.max_tokens
    max_spans = self._row_count * width // self.training.tokens_per_span
    return packing.create_training_batches(
      windows, self._row_count, width, max_spans, rng
    )

  def _label_batch(
    self, inputs: Batch, dataset: Dataset, rng: np.random.Generator
  ) -> _LabeledBatch:
    mask = inputs.span_ids >= 0
    rows = np.where(mask, inputs.span_ids, inputs.span_ids[0])
    return _LabeledBatch(
      inputs._replace(tokens=distributed.shard_global_tree(inputs.tokens)),
      dataset.create_targets(rows, rng),
      (dataset.weights[rows] * mask).astype(np.float32),
    )

  @functools.cached_property
  def _validation_batches(self) -> list[_LabeledBatch]:
    if not self.validation:
      return []
    rng = self._create_rng(_VALIDATION_KEY)
    windows = self.encoder.create_windows(self.validation.spans)
    return [
      self._label_batch(inputs, self.validation, rng)
      for inputs in self._pack_batches(windows)
    ]

  def _evaluate(self, params: Params, epoch: float) -> Curve:
    """Returns a point of the validation curve; or none, with no validation set."""
    if not (batches := self._validation_batches):
      return []
    outputs = [
      _evaluate_batch(self._network, params, self._constants, batch)
      for batch in batches
    ]
    mask = np.concatenate([batch.weights > 0 for batch in batches])
    losses = jax.tree.map(
      lambda *xs: np.concatenate(xs)[mask], *distributed.fetch_tree(outputs)
    )
    point = {
      "epoch": round(epoch, 2),
      "loss": float(losses.among_candidates.mean()),
      "accuracy": 100 * float(losses.is_correct.mean()),
    }
    progress.print_status(
      "Epoch {epoch}: held-out loss {loss:.4f}, and accuracy"
      " {accuracy:.2f}%.".format(**point),
      self.show_progress,
    )
    return [point]

  def _iterate_steps(self) -> Iterator[tuple[Batch, float, float]]:
    """Yields each batch, with the epochs completed before it and after it."""
    span_count = len(np.unique(self._windows.pooling.span_indices))
    offset = 0
    for epoch in range(self.config.tuning_epochs or 0):
      rng = self._create_rng(_SHUFFLE_KEY, epoch)
      for batch in self._pack_batches(self._windows, rng):
        start, offset = offset, offset + int((batch.span_ids >= 0).sum())
        yield batch, start / span_count, offset / span_count

  def _save_state(self, state: Any, position: int, curve: Curve) -> None:
    leaves = distributed.fetch_tree(jax.tree.leaves(state))
    if self.checkpointing and distributed.is_primary_process():
      arrays = {str(i): x for i, x in enumerate(leaves)}
      fields = {"position": position, "curve": curve}
      checkpoints.write_checkpoint(
        self.checkpointing.path, self._run_identity, fields, arrays
      )

  def _restore_state(self, head: Any) -> tuple[Any, int, Curve]:
    """Returns the state, the next step's index and the validation curve."""
    difference = adaptation.init_difference(
      self.trained_layers, self.config.rank or 0, self._create_rng(_INIT_KEY)
    )
    shared = self._constants.pretrained.shared if self.trains_embeddings else {}
    # A copy, as `train_step` donates its state.
    params = Params(
      jax.tree.map(np.array, head),
      difference,
      jax.tree.map(np.zeros_like, shared),
    )
    state = distributed.broadcast_tree((params, _OPTIMIZER.init(params)))
    saved = self.checkpointing and checkpoints.read_checkpoint(
      self.checkpointing.path, self._run_identity
    )
    distributed.check_agreement(
      saved and saved.manifest["position"], "the checkpoint"
    )
    if not saved:
      return state, 0, self._evaluate(state[0], 0)
    manifest, arrays = saved
    state = jax.tree.unflatten(
      jax.tree.structure(state), map(np.array, arrays.values())
    )
    position = manifest["position"]
    progress.print_status(f"Resuming at step {position:,}.", self.show_progress)
    return distributed.broadcast_tree(state), position, manifest["curve"]

  def _check_loss(self, loss: Any) -> float:
    if not math.isfinite(loss := float(loss)):
      raise RefitError(
        f"Training diverged: the loss is {loss}. Choose a"
        f" config.learning_rate below {self.config.learning_rate}."
      )
    return loss

  def train(self, head: Any) -> tuple[Params, Curve]:
    config, epoch_count = self.config, self.config.tuning_epochs or 0
    distributed.check_agreement(self._run_identity, "the config or the data")
    state, position, curve = self._restore_state(head)
    steps = itertools.islice(self._iterate_steps(), position, None)
    _, interval = self.checkpointing or (None, math.inf)
    loss, save_time = 0.0, time.monotonic()
    with progress.track_progress(
      "Training", epoch_count, self.show_progress
    ) as update:
      for inputs, start, end in steps:
        rng = self._create_rng(_STEP_KEY, position)
        batch = self._label_batch(inputs, self.training, rng)
        factor = compute_schedule((start + end) / 2 / epoch_count)
        rate = factor * (config.learning_rate or 0)
        rates = Params(factor * (config.head_learning_rate or 0), rate, rate)
        # Waits for the previous step, which ran while the host built this batch.
        update(start, f"step {position:,}, loss {self._check_loss(loss):.3f}")
        state, loss = train_step(
          self._network,
          state,
          self._constants,
          batch,
          rates,
          rng.integers(2**31),
        )
        position += 1
        if int(end * _EVALUATIONS_PER_EPOCH) > start * _EVALUATIONS_PER_EPOCH:
          curve += self._evaluate(state[0], end)
        is_due = time.monotonic() - save_time >= interval
        if end == epoch_count or any(distributed.gather_values(is_due)):
          self._check_loss(loss)
          self._save_state(state, position, curve)
          save_time = time.monotonic()
    return distributed.fetch_tree(state[0]), curve
