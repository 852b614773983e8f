"""The skip-gram likelihood of a batch of tiles, and its gradients, as matmuls.

Axes are t for tiles, r for rows (senses), c for columns (nodes) and d for
dimensions.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from refit_jax.core.likelihood import EXACT
from refit_jax.skipgram.tiles import Tile


class Block(NamedTuple):
  """Tree nodes, and how often each row's context paths visit each of them."""

  axes: str  # einsum axes of the per-row, per-column arrays; chosen for speed
  nodes: Int[Array, "t c"]
  visit_counts: Array
  signs: Array  # summed over the visits


class ScoredBlock(NamedTuple):
  block: Block
  senses: Float[Array, "t r d"]
  node_vectors: Float[Array, "t c d"]
  logits: Array
  tanh_values: Array  # tanh(logit / 2)


class Update(NamedTuple):
  """Gradients for `rows` of a table. A row index can repeat."""

  rows: Int[Array, " n"]
  gradients: Float[Array, "n d"]  # of the negative log-likelihood
  curvature: Float[Array, " n"]


def take_rows(table: Array, rows: Array) -> Array:
  return table.at[rows].get(mode="promise_in_bounds")


def create_blocks(
  tiles: Tile,
  shared_nodes: Int[Array, " c"],
  shared_routes: Float[Array, "routes c"],
) -> list[Block]:
  """Returns a block of `shared_nodes` for all rows, and one of per-tile nodes."""

  def compute_window_mask(positions: Array) -> Float[Array, "t positions r"]:
    distance = jnp.abs(tiles.row_position[:, None] - positions[..., None])
    mask = (distance > 0) & (distance <= tiles.row_radius[:, None])
    return mask.astype(jnp.float32)

  token_mask = compute_window_mask(jnp.arange(tiles.routes.shape[1])).swapaxes(
    1, 2
  )
  route_features = jnp.concatenate([jnp.abs(shared_routes), shared_routes], 1)
  shared_columns = jax.lax.collapse(
    token_mask @ take_rows(route_features, tiles.routes), 0, 2
  )[None]
  tile_signs = (
    compute_window_mask(tiles.column_position) * tiles.column_sign[..., None]
  )
  return [
    Block("trc", shared_nodes[None], *jnp.split(shared_columns, 2, -1)),
    Block("tcr", tiles.column_node, jnp.abs(tile_signs), tile_signs),
  ]


def score_block(
  block: Block, senses: Float[Array, "rows d"], nodes: Float[Array, "nodes d"]
) -> ScoredBlock:
  senses = senses.reshape(len(block.nodes), -1, senses.shape[1])
  node_vectors = take_rows(nodes, block.nodes)
  # These determine the posterior, so an accelerator must not round them.
  logits = jnp.einsum(
    f"trd,tcd->{block.axes}", senses, node_vectors, precision=EXACT
  )
  return ScoredBlock(block, senses, node_vectors, logits, jnp.tanh(logits / 2))


def compute_log_likelihood(scored: ScoredBlock) -> Float[Array, " rows"]:
  """Sums log sigmoid(sign * logit) over the visits."""
  block, _, _, logits, tanh_values = scored
  log_two_cosh = jnp.abs(logits) / 2 - jnp.log((1 + jnp.abs(tanh_values)) / 2)
  terms = block.signs * logits / 2 - block.visit_counts * log_two_cosh
  return terms.sum(block.axes.index("c")).ravel()


def compute_updates(
  scored: ScoredBlock, rows: Int[Array, " rows"], weights: Float[Array, " rows"]
) -> tuple[Update, Update]:
  """Returns the sense and node updates, with each row's loss times `weights`."""
  (axes, nodes, visit_counts, signs), senses, node_vectors, _, tanh_values = (
    scored
  )
  weights = weights.reshape(senses.shape[:2])
  errors = jnp.expand_dims(weights / 2, axes.index("c")) * (
    visit_counts * tanh_values - signs
  )
  # The second derivative of the logistic loss is at most 1/4 per visit.
  curvature_bounds = weights / 4
  node_squared_norms, sense_squared_norms = (
    jnp.square(x).sum(-1) for x in (node_vectors, senses)
  )
  sense_update = Update(
    rows,
    jax.lax.collapse(
      jnp.einsum(f"{axes},tcd->trd", errors, node_vectors), 0, 2
    ),
    (
      curvature_bounds
      * jnp.einsum(f"{axes},tc->tr", visit_counts, node_squared_norms)
    ).ravel(),
  )
  node_update = Update(
    nodes.ravel(),
    jax.lax.collapse(jnp.einsum(f"{axes},trd->tcd", errors, senses), 0, 2),
    jnp.einsum(
      f"{axes},tr->tc", visit_counts, curvature_bounds * sense_squared_norms
    ).ravel(),
  )
  return sense_update, node_update
