"""Turns chunks of word ids into training steps, and the state into a model."""

import dataclasses
import math
import types
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
import numpy as np
import psutil

from refit_jax.runtime import devices
from refit_jax.runtime import distributed
from refit_jax.runtime.errors import RefitError
from refit_jax.skipgram import huffman
from refit_jax.skipgram import model
from refit_jax.skipgram import sparse_sgd
from refit_jax.skipgram import step
from refit_jax.skipgram import stick_breaking
from refit_jax.skipgram import tiles
from refit_jax.skipgram.stream import Vocabulary

_SHARED_NODE_COUNT = 64
_STEPS_PER_CALL = 32
_SLICE_ROWS = 16384
# A slot with a lower count is inactive. Only the first such slot is scored: each
# later one is exp(1 / alpha) times less likely, and equally untrained.
_MIN_ACTIVE_COUNT = 0.05
_TYPICAL_ACTIVE_SLOTS = 3.6  # slots that AdaGram scores for a token


def check_memory(word_count: int, slot_count: int, dim: int) -> None:
  """Raises RefitError if the tables would not fit in the device's memory."""
  required_bytes = 4 * word_count * (slot_count * (dim + 2) + dim)
  memory_stats = jax.local_devices()[0].memory_stats() or {}
  available_bytes = (
    memory_stats.get("bytes_limit") or psutil.virtual_memory().total
  )
  if required_bytes > available_bytes or word_count * slot_count >= 2**31:
    raise RefitError(
      f"{word_count:,} words x {slot_count} senses x {dim} dimensions need"
      f" {required_bytes / 1e9:,.1f} GB, and the device has"
      f" {available_bytes / 1e9:,.1f} GB. Raise --config.min_count, or lower"
      " --config.senses or --config.dim."
    )


_write_rows = jax.jit(jax.lax.dynamic_update_slice, donate_argnums=0)


def _sample_uniform(
  rng: np.random.Generator, rows: int, dim: int, bound: float
) -> Array:
  """Fills in slices, to bound memory. `jax.random` is slow to compile."""
  table, slice_rows = jnp.zeros((rows, dim)), min(rows, _SLICE_ROWS)
  for start in range(0, rows, slice_rows):
    values = (2 * rng.random((slice_rows, dim), np.float32) - 1) * bound
    table = _write_rows(table, values, (min(start, rows - slice_rows), 0))
  return table


@jax.jit
def _count_active_slots(
  counts: Float[Array, " words*slots"], frequencies: Array
) -> Array:
  """Counts each word's slots up to its last active one, plus one."""
  active_mask = counts.reshape(len(frequencies), -1) > _MIN_ACTIVE_COUNT
  slot_count = active_mask.shape[1]
  last_active = jnp.max(
    active_mask * jnp.arange(1, slot_count + 1), 1, initial=1
  )
  return jnp.minimum(last_active + 1, slot_count)


@dataclasses.dataclass(eq=False)
class ChunkRunner:
  """The constants of a training run. Its methods take and return the state."""

  method: str
  settings: dict[str, Any]
  vocabulary: Vocabulary

  def __post_init__(self) -> None:
    self.config = config = types.SimpleNamespace(**self.settings)
    frequencies = self.vocabulary.frequencies
    check_memory(len(frequencies), config.senses, config.dim)
    self.is_greedy = self.method == "greedy"
    self.tree = huffman.build_tree(frequencies)
    self.keep_probabilities = np.ones(len(frequencies))
    if config.subsample:
      ratio = config.subsample * frequencies.sum() / frequencies
      self.keep_probabilities = np.minimum(np.sqrt(ratio), 1)
    self.sampled_frequencies = frequencies * self.keep_probabilities
    self.paths = tiles.build_path_table(
      self.tree, self.sampled_frequencies, _SHARED_NODE_COUNT
    )
    self.fixed_slot_counts = np.where(
      frequencies >= config.polysemy_count, config.senses, 1
    )
    mean_slot_count = min(config.senses, _TYPICAL_ACTIVE_SLOTS)
    if self.is_greedy:
      mean_slot_count = np.average(
        self.fixed_slot_counts, weights=self.sampled_frequencies
      )
    self.shape = tiles.choose_shape(
      self.paths,
      self.sampled_frequencies,
      config.senses,
      mean_slot_count,
      config.window,
    )
    constants = step.Constants(
      jnp.asarray(frequencies, jnp.float32),
      jnp.asarray(self.paths.shared_nodes),
      jnp.asarray(self.paths.shared_routes, jnp.float32),
      jnp.float32(config.alpha),
      jnp.float32(config.sense_threshold),
      step.Tables(
        *map(jnp.float32, (config.sense_damping, config.node_damping))
      ),
    )
    self.constants = devices.replicate_tree(constants, all_hosts=True)
    # This process's part of a step, with equally many tiles on each device.
    tiles_per_device = math.ceil(config.tiles_per_step / jax.device_count())
    self.tiles_per_step = tiles_per_device * devices.count_devices()

  def initialize_tables(self) -> tuple[step.Tables, np.ndarray]:
    """Returns random vectors, and the initial sense counts."""
    config, frequencies = self.config, self.vocabulary.frequencies
    word_count = len(frequencies)
    rng = np.random.default_rng([config.seed, 3])
    default_bound = 0.5 / config.dim
    # With small vectors, greedy would assign every occurrence to one sense.
    bound = 1.0 if self.is_greedy else default_bound
    tables = step.Tables(
      _sample_uniform(rng, word_count * config.senses, config.dim, bound),
      _sample_uniform(rng, word_count - 1, config.dim, default_bound),
    )
    counts = np.zeros((word_count, config.senses), np.float32)
    counts[:, 0] = config.init_count or frequencies
    return tables, counts.ravel()

  def create_state(self, tables: step.Tables, counts: np.ndarray) -> step.State:
    tables = jax.tree.map(jnp.asarray, tables)
    optimizer = jax.tree.map(
      lambda damping, table: sparse_sgd.create_damped_sgd(damping).init(table),
      self.constants.damping,
      tables,
    )
    state = step.State(tables, jnp.array(counts), optimizer, jnp.array(True))
    return devices.replicate_tree(state, all_hosts=True)

  def subsample_words(
    self, words: np.ndarray, rng: np.random.Generator
  ) -> np.ndarray:
    if not self.config.subsample:
      return words
    return words[rng.random(len(words)) < self.keep_probabilities[words]]

  def _get_slot_counts(self, state: step.State) -> Int[np.ndarray, " words"]:
    if self.is_greedy or self.config.senses == 1:
      return self.fixed_slot_counts
    return np.asarray(
      _count_active_slots(state.counts, self.constants.frequencies)
    )

  def train_chunk(
    self,
    state: step.State,
    words: Int[np.ndarray, " tokens"],
    rng: np.random.Generator,
    progress_range: tuple[float, float],
  ) -> step.State:
    """Trains on subsampled `words`.

    `progress_range` has the fractions of the run that are complete before and
    after this chunk. It sets the linear decay of the rates.
    """
    config = self.config
    min_radius = config.min_window if config.shrink_windows else config.window
    radii = rng.integers(min_radius, config.window + 1, len(words), np.int32)
    if len(words) < 2:  # an empty tile, as other processes may have steps
      words = radii = np.zeros(2, np.int32)
    packed = tiles.pack_tiles(
      words, radii, self._get_slot_counts(state), self.paths, self.shape
    )
    step_count = max(
      distributed.gather_values(
        math.ceil(len(packed.routes) / self.tiles_per_step)
      )
    )
    call_count = math.ceil(step_count / _STEPS_PER_CALL)
    # Tiles keep the text's order: adjacent occurrences activate a new slot.
    batch_shape = (call_count, _STEPS_PER_CALL, self.tiles_per_step)
    padding_count = math.prod(batch_shape) - len(packed.routes)
    batches = [
      np.pad(x, ((0, padding_count), (0, 0))).reshape(*batch_shape, -1)
      for x in packed
    ]
    remaining_fraction = 1 - np.interp(
      np.arange(math.prod(batch_shape[:2])), (0, step_count), progress_range
    )
    decayed_rates = np.outer(
      remaining_fraction, (config.learning_rate, config.count_rate)
    )
    rates = decayed_rates.astype(np.float32).reshape(*batch_shape[:2], 2)
    for call in range(call_count):
      state = step.run_steps(
        self.is_greedy,
        state,
        self.constants,
        devices.shard_tree(
          tiles.Tile(*(x[call] for x in batches)), 1, all_hosts=True
        ),
        rates[call],
        min(_STEPS_PER_CALL, step_count - call * _STEPS_PER_CALL),
      )
    return state

  def extract_weights(self, state: step.State) -> model.Weights:
    """Copies the senses whose prior and count reach the thresholds."""
    slot_count = self.config.senses
    if self.is_greedy:
      prior = (np.arange(slot_count) < self.fixed_slot_counts[:, None]).astype(
        float
      )
    else:
      counts = np.asarray(state.counts).reshape(-1, slot_count)
      prior = stick_breaking.compute_expected_prior(counts, self.config.alpha)
      expected_counts = prior * self.vocabulary.frequencies[:, None]
      keep_mask = (prior >= stick_breaking.MIN_PRIOR) & (
        expected_counts >= self.config.min_sense_count
      )
      prior *= keep_mask | (prior == prior.max(1, keepdims=True))
    return model.select_senses(
      self.vocabulary.words,
      self.vocabulary.frequencies,
      self.tree,
      np.array(state.tables.nodes),
      prior,
      np.asarray(state.tables.senses)[np.flatnonzero(prior)],
    )
