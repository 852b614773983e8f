"""The forward pass, as pure functions of the parameters and a packed batch."""

from collections.abc import Mapping
import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from refit_jax.encoders import layers
from refit_jax.encoders.architectures.base import Architecture
from refit_jax.encoders.architectures.base import Params
from refit_jax.encoders.batch import Batch
from refit_jax.encoders.batch import Pooling
from refit_jax.encoders.batch import Tokens
from refit_jax.encoders.layers import DropoutKey
from refit_jax.encoders.layers import States
from refit_jax.encoders.layers import Weights
from refit_jax.runtime import devices


@dataclasses.dataclass(frozen=True)
class Network:
  """An architecture, and the hidden states that form its output.

  The output joins a weighted sum for each group of (layer index, weight) pairs.
  Index 0 is the embeddings.
  """

  architecture: Architecture
  layer_groups: tuple[tuple[tuple[int, float], ...], ...]

  @property
  def layer_indices(self) -> set[int]:
    return {index for group in self.layer_groups for index, _ in group}


@functools.partial(jax.jit, static_argnums=0)
def _embed_tokens(
  architecture: Architecture, shared: Weights, tokens: Tokens, key: DropoutKey
) -> States:
  return architecture.embed_tokens(shared, tokens, key)


@functools.partial(
  jax.jit, static_argnums=0, compiler_options=devices.WIDE_VECTORS
)
def _apply_layer(
  architecture: Architecture,
  weights: Weights,
  states: States,
  segment_ids: Array,
) -> States:
  return architecture.apply_layer(weights, states, segment_ids, None)


def compute_hidden_states(
  network: Network, params: Params[Array], tokens: Tokens
) -> dict[int, States]:
  """Computes the states of `network.layer_indices`, before `finalize_states`.

  All layers run one small program, which compiles faster than the whole stack.
  It is for inference: only an outermost `jit` takes compiler options.
  """
  architecture, indices = network.architecture, network.layer_indices
  states = _embed_tokens(architecture, params.shared, tokens, None)
  outputs = {}
  for index in range(max(indices) + 1):
    if index:
      weights = architecture.get_layer_inputs(params, index - 1)
      states = _apply_layer(architecture, weights, states, tokens.segment_ids)
    if index in indices:
      outputs[index] = states
  return outputs


def _scan_layers(
  architecture: Architecture,
  layer_inputs: list[Weights],
  states: States,
  segment_ids: Array,
  key: DropoutKey,
  rematerialize: bool,
) -> list[States]:
  """Returns each layer's output. Compilation time is independent of depth."""

  def apply_layer(states: States, inputs: Any) -> tuple[States, States]:
    states = architecture.apply_layer(inputs[0], states, segment_ids, inputs[1])
    return states, states

  if not layer_inputs:
    return []
  stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *layer_inputs)
  keys = None if key is None else jax.random.split(key, len(layer_inputs))
  body = jax.checkpoint(apply_layer) if rematerialize else apply_layer
  return list(jax.lax.scan(body, states, (stacked, keys))[1])


@functools.partial(jax.jit, static_argnums=(0, 1))
def pool_spans(
  network: Network,
  span_count: int,
  shared: Weights,
  hidden_states: Mapping[int, States],
  pooling: Pooling,
) -> Float[Array, "spans dim"]:
  """Sums the layers of each group, and the weighted tokens of each span."""

  def gather_states(index: int) -> States:
    states = hidden_states[index][pooling.token_indices]
    if index < network.architecture.layer_count:
      return states
    return network.architecture.finalize_states(shared, states)

  group_sums = [
    sum(weight * gather_states(index) for index, weight in group)
    for group in network.layer_groups
  ]
  entries = jnp.concatenate(group_sums, -1) * pooling.weights[:, None]
  return jax.ops.segment_sum(entries, pooling.span_indices, span_count)


def encode_spans(
  network: Network,
  params: Params[Array],
  batch: Batch,
  dropout_key: DropoutKey = None,
  rematerialize: bool = False,
  frozen_count: int = 0,
) -> Float[Array, "spans dim"]:
  """Computes a vector for each of `batch.span_ids`; zeros for padding.

  Args:
    network: static under `jit`.
    params: float32. Dense weights are cast to the architecture's compute dtype.
    batch: from `packing.create_training_batches`.
    dropout_key: enables dropout, at the architecture's rates.
    rematerialize: recompute each layer in the backward pass, and store only its
      input. Static under `jit`.
    frozen_count: this many bottom layers have no dropout, and no backward pass
      unless their parameters are differentiated. Static under `jit`.
  """
  architecture, indices = network.architecture, network.layer_indices
  embedding_key, layer_key = layers.split_key(dropout_key, 2)
  embedding_key = None if frozen_count else embedding_key
  states = [
    _embed_tokens(architecture, params.shared, batch.tokens, embedding_key)
  ]
  inputs = [
    architecture.get_layer_inputs(params, i) for i in range(max(indices))
  ]
  segment_ids = batch.tokens.segment_ids
  for part, key in (
    (inputs[:frozen_count], None),
    (inputs[frozen_count:], layer_key),
  ):
    states += _scan_layers(
      architecture, part, states[-1], segment_ids, key, rematerialize
    )
  outputs = {index: states[index] for index in indices}
  return pool_spans(
    network, len(batch.span_ids), params.shared, outputs, batch.pooling
  )
