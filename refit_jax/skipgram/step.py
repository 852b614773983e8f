"""The training step of AdaGram and of the greedy model.

Both weight the skip-gram gradient by a distribution over the center's senses.
They differ only in that distribution.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from refit_jax.runtime import devices
from refit_jax.skipgram import blocks
from refit_jax.skipgram import sparse_sgd
from refit_jax.skipgram import stick_breaking
from refit_jax.skipgram.tiles import Tile


class Tables(NamedTuple):
  """One value for each table: its vectors, its damping or its optimizer state."""

  senses: Any  # row = word * slots + slot
  nodes: Any


class State(NamedTuple):
  tables: Tables
  counts: Float[Array, " words*slots"]
  optimizer: Tables
  is_finite: Bool[Array, ""]


class Constants(NamedTuple):
  frequencies: Float[Array, " words"]
  shared_nodes: Int[Array, " shared"]
  shared_routes: Float[Array, "routes shared"]
  alpha: Any
  sense_threshold: Any
  damping: Tables


class Proposal(NamedTuple):
  """The sparse updates of one step."""

  senses: blocks.Update
  nodes: list[blocks.Update]  # no two have a row in common
  row_mask: Float[Array, " rows"]  # 1, or 0 for padding
  assignment: Float[Array, " rows"]


def _assign_senses(
  is_greedy: bool,
  slot_count: int,
  alpha: Array,
  log_likelihood: Array,
  counts: Array,
  tile: Tile,
) -> Float[Array, " rows"]:
  """Computes each row's probability among its center word's rows, in one tile."""
  row_mask = tile.row_radius > 0
  center_ids = jnp.where(row_mask, tile.row_position, len(tile.routes))

  def reduce_by_center(segment_reduce: Any, values: Array) -> Array:
    return segment_reduce(values, center_ids, len(tile.routes) + 1)[center_ids]

  if is_greedy:
    is_best = log_likelihood == reduce_by_center(
      jax.ops.segment_max, log_likelihood
    )
    first_best_slot = reduce_by_center(
      jax.ops.segment_min, jnp.where(is_best, tile.row_slot, slot_count)
    )
    return (row_mask & (tile.row_slot == first_best_slot)).astype(jnp.float32)
  # A center's slots are in consecutive rows.
  row_distances = jnp.arange(len(row_mask)) - jnp.arange(len(row_mask))[:, None]
  precedes = jnp.where(
    (row_distances > 0) & (row_distances <= tile.row_slot), 1.0, 0.0
  )
  logits = log_likelihood + stick_breaking.compute_expected_log_prior(
    counts, precedes, tile.row_slot == slot_count - 1, alpha
  )
  unnormalized = jnp.exp(logits - reduce_by_center(jax.ops.segment_max, logits))
  return (
    row_mask
    * unnormalized
    / reduce_by_center(jax.ops.segment_sum, unnormalized)
  )


def propose_updates(
  is_greedy: bool, state: State, constants: Constants, tiles: Tile
) -> Proposal:
  """Computes the gradients and sense assignments of a batch of tiles."""
  slot_count = len(state.counts) // len(constants.frequencies)
  rows = (tiles.row_word * slot_count + tiles.row_slot).ravel()
  senses = blocks.take_rows(state.tables.senses, rows)
  scored = [
    blocks.score_block(block, senses, state.tables.nodes)
    for block in blocks.create_blocks(
      tiles, constants.shared_nodes, constants.shared_routes
    )
  ]
  assignment = row_mask = (tiles.row_radius > 0).astype(jnp.float32).ravel()
  if slot_count > 1:
    log_likelihood = jnp.add(*map(blocks.compute_log_likelihood, scored))
    log_likelihood, counts = (
      x.reshape(tiles.row_slot.shape)
      for x in (log_likelihood, state.counts[rows])
    )
    assign_senses = functools.partial(
      _assign_senses, is_greedy, slot_count, constants.alpha
    )
    assignment = jax.vmap(assign_senses)(log_likelihood, counts, tiles).ravel()
  weights = jnp.where(assignment > constants.sense_threshold, assignment, 0)
  (shared_senses, shared_nodes), (tile_senses, tile_nodes) = (
    blocks.compute_updates(block, rows, weights) for block in scored
  )
  sense_update = blocks.Update(
    rows,
    shared_senses.gradients + tile_senses.gradients,
    shared_senses.curvature + tile_senses.curvature,
  )
  return Proposal(
    sense_update, [shared_nodes, tile_nodes], row_mask, assignment
  )


def _update_counts(
  state: State, constants: Constants, proposal: Proposal, rate: Array
) -> tuple[Array, Array]:
  """n += rate * (f z - n), where m occurrences compose to 1 - (1 - rate)^m."""
  rows, scratch = proposal.senses.rows, state.optimizer.senses
  occurrence_counts, scratch = sparse_sgd.sum_by_row(
    scratch, rows, proposal.row_mask
  )
  occurrence_counts = jnp.maximum(occurrence_counts, 1)
  row_rates = (
    -jnp.expm1(occurrence_counts * jnp.log1p(-rate))
    / occurrence_counts
    * proposal.row_mask
  )
  slot_count = len(state.counts) // len(constants.frequencies)
  target = constants.frequencies[rows // slot_count] * proposal.assignment
  counts = state.counts.at[rows].add(row_rates * (target - state.counts[rows]))
  return counts, scratch


def apply_updates(
  state: State,
  constants: Constants,
  proposal: Proposal,
  rates: Float[Array, " 2"],
) -> State:
  """Applies `proposal`. `rates` has the rate of the vectors, then of the counts."""
  # The curvature depends on every vector that the step read.
  is_finite = jnp.isfinite(proposal.senses.curvature.sum())
  # This dependency orders all writes after all reads, so XLA copies no table.
  rate = rates[0] * is_finite

  def apply_sgd(
    table: Array, scratch: Any, damping: Array, update: blocks.Update
  ) -> tuple[Array, Any]:
    rows, gradients, curvature = update
    updates, scratch = sparse_sgd.create_damped_sgd(damping).update(
      gradients, scratch, rows=rows, curvature=curvature, rate=rate
    )
    return table.at[rows].add(updates, mode="promise_in_bounds"), scratch

  counts, scratch = _update_counts(state, constants, proposal, rates[1])
  senses = apply_sgd(
    state.tables.senses, scratch, constants.damping.senses, proposal.senses
  )
  nodes = state.tables.nodes, state.optimizer.nodes
  for update in proposal.nodes:
    nodes = apply_sgd(*nodes, constants.damping.nodes, update)
  tables, optimizer = map(Tables, senses, nodes, strict=False)
  return State(tables, counts, optimizer, state.is_finite & is_finite)


@functools.partial(
  jax.jit,
  static_argnums=0,
  donate_argnums=1,
  compiler_options=devices.WIDE_VECTORS,
)
def run_steps(
  is_greedy: bool,
  state: State,
  constants: Constants,
  tiles: Tile,
  rates: Float[Array, "steps 2"],
  step_count: Int[Array, ""],
) -> State:
  """Runs the first `step_count` steps of `tiles`, with axes (steps, tiles, ...).

  The state is replicated, and each step's tiles are sharded. The devices gather
  their proposals, which hold only the updated rows, and each applies them all.
  """

  def run_on_device(
    state: State,
    constants: Constants,
    tiles: Tile,
    rates: Array,
    step_count: Array,
  ) -> State:
    def run_step(index: Array, state: State) -> State:
      batch = jax.tree.map(lambda x: x[index], tiles)
      proposal = propose_updates(is_greedy, state, constants, batch)
      if jax.lax.axis_size(devices.AXIS) > 1:  # on one device, it only copies
        proposal = jax.lax.all_gather(proposal, devices.AXIS, tiled=True)
      return apply_updates(state, constants, proposal, rates[index])

    return jax.lax.fori_loop(0, step_count, run_step, state)

  replicated, by_tile = jax.P(), jax.P(None, devices.AXIS)
  return jax.shard_map(
    run_on_device,
    mesh=devices.get_mesh(all_hosts=True),
    in_specs=(replicated, replicated, by_tile, replicated, replicated),
    out_specs=replicated,
    check_vma=False,
  )(state, constants, tiles, rates, step_count)
