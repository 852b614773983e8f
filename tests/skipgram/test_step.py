import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from refit_jax.skipgram import config as configs
from refit_jax.skipgram import step
from refit_jax.skipgram import tiles
from refit_jax.skipgram.chunk_runner import ChunkRunner
from refit_jax.skipgram.stream import Vocabulary
from tests import oracles

WORD_COUNT, SLOT_COUNT, DIM, WINDOW = 150, 3, 6, 4

propose_updates = jax.jit(step.propose_updates, static_argnums=0)


def create_batch(method):
  rng = np.random.default_rng(0)
  config = configs.TrainConfig(
    dim=DIM, senses=SLOT_COUNT, window=WINDOW, subsample=0
  )
  frequencies = 3000 // np.arange(1, WORD_COUNT + 1)
  vocabulary = Vocabulary(
    list(map(str, range(WORD_COUNT))), frequencies, np.arange(WORD_COUNT)
  )
  runner = ChunkRunner(
    method, configs.resolve_config(config, method, 10_000), vocabulary
  )
  tables = step.Tables(
    *(
      rng.normal(0, 0.3, (n, DIM)).astype("f")
      for n in (WORD_COUNT * SLOT_COUNT, WORD_COUNT - 1)
    )
  )
  state = runner.create_state(
    tables, rng.uniform(0, 9, WORD_COUNT * SLOT_COUNT).astype("f")
  )
  words = rng.integers(0, WORD_COUNT, 70).astype(np.int32)
  radii = rng.integers(1, WINDOW + 1, 70).astype(np.int32)
  packed = tiles.pack_tiles(
    words, radii, np.full(WORD_COUNT, SLOT_COUNT), runner.paths, runner.shape
  )
  return runner, state, words, radii, packed


@pytest.mark.parametrize("method", configs.METHODS)
def test_tiled_gradient_matches_loop_over_pairs(method):
  runner, state, words, radii, packed = create_batch(method)
  senses, nodes = (np.asarray(table, float) for table in state.tables)
  expected = step.Tables(np.zeros_like(senses), np.zeros_like(nodes))
  for position, (word, radius) in enumerate(zip(words, radii, strict=True)):
    context = [
      *words[max(position - radius, 0) : position],
      *words[position + 1 : position + 1 + radius],
    ]
    rows = word * SLOT_COUNT + np.arange(SLOT_COUNT)
    log_likelihood = np.array(
      [
        oracles.log_likelihood(senses[row], nodes, runner.tree, context)
        for row in rows
      ]
    )
    log_prior = oracles.expected_log_sticks(
      np.asarray(state.counts, float)[rows], 0.25
    )
    assignments = (
      1.0 * (log_likelihood == log_likelihood.max())
      if method == "greedy"
      else special.softmax(log_likelihood + log_prior)
    )
    for row, assignment in zip(rows, assignments, strict=True):
      for node, sign in (
        edge for other in context for edge in oracles.path(runner.tree, other)
      ):
        error = (
          -assignment * sign * special.expit(-sign * senses[row] @ nodes[node])
        )
        expected.senses[row] += error * nodes[node]
        expected.nodes[node] += error * senses[row]

  proposal = propose_updates(
    runner.is_greedy,
    state,
    runner.constants,
    packed,
  )
  assert len(packed.routes) > 1
  for expected_gradient, updates in zip(
    expected, ([proposal.senses], proposal.nodes), strict=True
  ):
    actual_gradient = np.zeros_like(expected_gradient)
    for rows, gradients, _ in updates:
      np.add.at(actual_gradient, rows, gradients)
    np.testing.assert_allclose(actual_gradient, expected_gradient, atol=2e-3)


@pytest.mark.parametrize("slots", [1, SLOT_COUNT])
def test_step_copies_no_table(slots):
  runner, state, _, _, packed = create_batch("adagram")
  word_count = 2**20
  tables = step.Tables(
    jnp.zeros((word_count * slots, DIM)), jnp.zeros((word_count, DIM))
  )
  state = runner.create_state(tables, np.zeros(word_count * slots, "f"))
  constants = runner.constants._replace(frequencies=jnp.ones(word_count))
  steps = jax.tree.map(lambda x: x[None], packed)
  program = step.run_steps.lower(
    False, state, constants, steps, jnp.ones((1, 2)), 1
  )
  assert program.compile().memory_analysis().temp_size_in_bytes < 4 * word_count


def test_counts_grow_beyond_int32_range():
  runner, state, words, _, packed = create_batch("adagram")
  constants = runner.constants._replace(
    frequencies=jnp.full(WORD_COUNT, 2.0**33)
  )
  state = state._replace(counts=jnp.full(WORD_COUNT * SLOT_COUNT, 2.0**31))
  proposal = propose_updates(False, state, constants, packed)
  counts = jax.jit(step.apply_updates)(
    state, constants, proposal, jnp.array([0.025, 0.025])
  ).counts
  assert (
    counts.reshape(WORD_COUNT, SLOT_COUNT)[words].sum(1) > 3.01 * 2.0**31
  ).all()
