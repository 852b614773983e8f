"""Skip-gram training, from a corpus to a saved model.

`train_model` tokenizes the corpus once (`read_corpus`), trains on shuffled chunks
of it (`train_stream`), and writes the model. The update step is in
`refit_jax.skipgram.step`.
"""

from collections.abc import Callable, Iterator, Sequence
import contextlib
import dataclasses
import math
import pathlib
import tempfile
import time
from typing import Any
import warnings

import jax
import numpy as np

from refit_jax.formats import registry
from refit_jax.runtime import distributed
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.skipgram import checkpoint
from refit_jax.skipgram import config as configs
from refit_jax.skipgram import heldout
from refit_jax.skipgram import step
from refit_jax.skipgram import stream as streams
from refit_jax.skipgram.chunk_runner import ChunkRunner
from refit_jax.skipgram.config import TrainConfig
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.storage import atomic
from refit_jax.storage import checkpoints
from refit_jax.text import corpus as corpora
from refit_jax.text import files

# A word gains at most one active slot per chunk, so a short run needs many chunks.
_MAX_CHUNK_TOKENS = 32768
_MIN_CHUNK_TOKENS = 256
_MIN_CHUNK_COUNT = 64
# In chunks. A check blocks the host, which otherwise packs ahead of the device.
_FINITE_CHECK_INTERVAL = 8
_HELDOUT_SEGMENT_LENGTH = 256
_MAX_HELDOUT_TOKENS = 100_000
_MAX_HELDOUT_WINDOWS = 8192
_EVALUATION_COUNT = 5
# Text with spaces between words has far higher coverage, even in a small corpus.
_MIN_VOCABULARY_COVERAGE = 0.5
# Keys of the random generators. `ChunkRunner.initialize_tables` uses 3.
_SHUFFLE_KEY, _CHUNK_KEY, _HELDOUT_KEY = range(3)


def _warn_caller(message: str) -> None:
  warnings.warn(message, stacklevel=4)


def train_model(
  corpus: files.PathLike,
  output: files.PathLike | None,
  method: str,
  config: TrainConfig,
  *,
  encoding: str = "utf-8",
  text_field: str | None = None,
  overwrite: bool = False,
  checkpoint_seconds: float = 120,
  show_progress: bool = True,
  warn: Callable[[str], None] = _warn_caller,
) -> SkipGramModel:
  """Trains on `corpus`, and resumes an interrupted run with the same `output`.

  If `output` is None, neither the model nor a checkpoint is written. `warn`
  receives a message if the corpus is too small.
  """
  is_primary = distributed.is_primary_process()
  show_progress = show_progress and is_primary
  checkpoint_path, temporary_directory, output_paths = None, None, []
  if output is not None:
    registry.check_output(output, overwrite)
    checkpoint_path = checkpoints.get_checkpoint_path(output)
    output_paths = [pathlib.Path(output), checkpoint_path]
    # The system's temporary directory can be in memory.
    temporary_directory = checkpoint_path.parent
    temporary_directory.mkdir(parents=True, exist_ok=True)

  options = corpora.ReaderOptions(encoding, text_field)
  with read_corpus(
    corpus, config, options, temporary_directory, output_paths, show_progress
  ) as stream:
    model = train_stream(
      stream, method, config, checkpoint_path, checkpoint_seconds, show_progress
    )

  if is_primary:
    if output is not None and checkpoint_path:
      registry.write_model(output, registry.SavedModel(model), overwrite)
      atomic.discard_output(checkpoint_path)
    for message in diagnose_fit(model):
      warn(message)
  return model


@contextlib.contextmanager
def read_corpus(
  corpus: files.PathLike,
  config: TrainConfig,
  options: corpora.ReaderOptions = corpora.DEFAULT_OPTIONS,
  temporary_directory: pathlib.Path | None = None,
  excluded_paths: Sequence[pathlib.Path] = (),
  show_progress: bool = False,
) -> Iterator[streams.Stream]:
  """Tokenizes this process's files into a temporary file, at 4 bytes per token."""
  paths = corpora.list_files(corpus, excluded_paths, options)
  blocks = corpora.read_text_blocks(
    distributed.select_local_files(paths), options
  )
  with tempfile.TemporaryFile(dir=temporary_directory) as file:
    with progress.track_progress("Reading", None, show_progress) as update:
      stream = streams.scan_corpus(
        blocks,
        config.tokenizer,
        file,
        math.ceil(config.max_tokens / jax.process_count()),
        lambda token_count: update(token_count, f"{token_count:,} tokens"),
      )
    if not streams.gather_totals(stream)[0]:
      raise RefitError(f"The corpus {corpus} has no words.")
    yield stream


def train_stream(
  stream: streams.Stream,
  method: str,
  config: TrainConfig,
  checkpoint_path: pathlib.Path | None = None,
  checkpoint_seconds: float = 120,
  show_progress: bool = False,
) -> SkipGramModel:
  """Trains, from `checkpoint_path` if it exists. The caller removes that path."""
  token_count, digest = streams.gather_totals(stream)
  runner = _create_runner(stream, token_count, method, config)
  schedule = _create_schedule(stream, runner)
  heldout_windows = schedule.read_heldout_windows()
  run_identity = _describe_run(runner, digest)
  first_chunk, state = _restore_state(runner, checkpoint_path, run_identity)
  save_path = checkpoint_path if distributed.is_primary_process() else None

  def create_model(state: step.State) -> SkipGramModel:
    _check_finite(runner, state, scan_tables=True)
    record: dict[str, Any] = {
      "method": method,
      "config": runner.settings,
      "tokens": token_count,
      "corpus_sha256": digest,
    }
    model = SkipGramModel(
      runner.extract_weights(state), config.tokenizer, record
    )
    if len(heldout_windows):
      score = heldout.compute_likelihood(
        model, heldout_windows, runner.sampled_frequencies
      )
      record["heldout"] = {
        "model": score.model,
        "unigram": score.unigram,
        "windows": score.window_count,
      }
    return model

  status = "resumed" if first_chunk else ""
  last_save_time = time.monotonic()
  chunk_count = schedule.chunk_count
  evaluation_interval = math.ceil(chunk_count / _EVALUATION_COUNT)
  reports_heldout = show_progress and len(heldout_windows) > 0
  with progress.track_progress(
    "Training", chunk_count, show_progress
  ) as update:
    for chunk in range(first_chunk, chunk_count):
      rng = schedule.create_rng(_CHUNK_KEY, chunk, jax.process_index())
      word_ids = schedule.read_chunk(chunk, rng)
      if not chunk % _FINITE_CHECK_INTERVAL:
        _check_finite(runner, state, scan_tables=False)
      completed_count = chunk + 1
      progress_range = (chunk / chunk_count, completed_count / chunk_count)
      state = runner.train_chunk(state, word_ids, rng, progress_range)
      if completed_count == chunk_count:
        break
      if save_path and time.monotonic() - last_save_time >= checkpoint_seconds:
        _check_finite(runner, state, scan_tables=True)
        checkpoint.save_checkpoint(
          save_path, run_identity, completed_count, state
        )
        last_save_time = time.monotonic()
      if reports_heldout and not completed_count % evaluation_interval:
        status = describe_heldout(create_model(state))
      update(completed_count, status)
    model = create_model(state)
    update(chunk_count, describe_heldout(model))
  return model


def _create_runner(
  stream: streams.Stream, token_count: int, method: str, config: TrainConfig
) -> ChunkRunner:
  if method not in configs.METHODS:
    raise RefitError(f"Unknown method {method!r}: choose adagram or greedy.")
  settings = configs.resolve_config(config, method, token_count)
  vocabulary = streams.build_vocabulary(stream, settings["min_count"])
  if len(vocabulary.words) < 2:
    raise RefitError(
      f"Fewer than two words occur {settings['min_count']} times or more in"
      f" the corpus's {token_count:,} tokens. Lower --config.min_count, or"
      " use more text."
    )
  return ChunkRunner(method, settings, vocabulary)


@dataclasses.dataclass(frozen=True)
class _Schedule:
  """Maps a chunk index to its tokens, so that a resumed run reads the same."""

  stream: streams.Stream
  runner: ChunkRunner
  chunks_per_epoch: int
  heldout_stride: int  # the last segment of each stride is held out

  @property
  def chunk_count(self) -> int:
    return self.chunks_per_epoch * self.runner.config.epochs

  def create_rng(self, *key: int) -> np.random.Generator:
    return np.random.default_rng([self.runner.config.seed, *key])

  def _sample_word_ids(
    self, type_ids: np.ndarray, rng: np.random.Generator
  ) -> np.ndarray:
    return self.runner.subsample_words(
      self.runner.vocabulary.get_word_ids(type_ids), rng
    )

  def read_chunk(self, chunk: int, rng: np.random.Generator) -> np.ndarray:
    epoch, index = divmod(chunk, self.chunks_per_epoch)
    # Corpora are often sorted by topic or date.
    order = self.create_rng(_SHUFFLE_KEY, epoch).permutation(
      self.chunks_per_epoch
    )
    start, stop = (
      self.stream.size * (int(order[index]) + side) // self.chunks_per_epoch
      for side in (0, 1)
    )
    offsets = np.arange(start, stop) % self.heldout_stride
    training_mask = offsets < self.heldout_stride - _HELDOUT_SEGMENT_LENGTH
    type_ids = self.stream.read_type_ids(start, stop)
    return self._sample_word_ids(type_ids[training_mask], rng)

  def read_heldout_windows(self) -> np.ndarray:
    rng, stride = self.create_rng(_HELDOUT_KEY), self.heldout_stride
    windows = [heldout.extract_windows(np.zeros(0, np.int32))]
    for stop in range(stride, self.stream.size + 1, stride):
      type_ids = self.stream.read_type_ids(stop - _HELDOUT_SEGMENT_LENGTH, stop)
      word_ids = self._sample_word_ids(type_ids, rng)
      windows.append(heldout.extract_windows(word_ids))
    return rng.permutation(np.concatenate(windows))[:_MAX_HELDOUT_WINDOWS]


def _create_schedule(stream: streams.Stream, runner: ChunkRunner) -> _Schedule:
  config, token_count = runner.config, stream.size
  sampled_count = runner.sampled_frequencies.sum()
  min_chunks_per_epoch = min(
    math.ceil(_MIN_CHUNK_COUNT / config.epochs),
    int(sampled_count // _MIN_CHUNK_TOKENS),
  )
  chunks_per_epoch = max(
    math.ceil(sampled_count / _MAX_CHUNK_TOKENS), min_chunks_per_epoch
  )
  heldout_count = min(config.holdout * token_count, _MAX_HELDOUT_TOKENS)
  if segment_count := int(heldout_count // _HELDOUT_SEGMENT_LENGTH):
    stride = token_count // segment_count
  else:
    stride = token_count + _HELDOUT_SEGMENT_LENGTH + 1
  return _Schedule(stream, runner, chunks_per_epoch, stride)


def _describe_run(runner: ChunkRunner, corpus_digest: str) -> dict[str, Any]:
  """Returns the values that a checkpoint must match, in order of comparison."""
  # These also change `corpus_digest`, and give a more specific error message.
  tokenizer_settings = {
    name: runner.settings[name]
    for name in ("token_pattern", "lowercase", "max_tokens")
  }
  return {
    "method": runner.method,
    **tokenizer_settings,
    "processes": jax.process_count(),
    "corpus": corpus_digest,
  } | runner.settings


def _restore_state(
  runner: ChunkRunner,
  checkpoint_path: pathlib.Path | None,
  run_identity: dict[str, Any],
) -> tuple[int, step.State]:
  """Returns the next chunk's index and the state: the initial one by default."""
  saved = None
  if checkpoint_path:
    saved = checkpoint.load_checkpoint(checkpoint_path, run_identity)
  first_chunk, tables, counts = saved or (0, *runner.initialize_tables())
  if len(set(positions := distributed.gather_values(first_chunk))) > 1:
    raise RefitError(
      f"The processes see different checkpoints at {checkpoint_path}, at chunks"
      f" {positions}. Copy that of process 0 to the others, or put --output on"
      " a shared disk."
    )
  return first_chunk, runner.create_state(tables, counts)


def _check_finite(
  runner: ChunkRunner, state: step.State, scan_tables: bool
) -> None:
  """Reads the step's flag, and every stored value if `scan_tables` is set."""
  is_finite = bool(state.is_finite)
  if is_finite and scan_tables:
    arrays = (*state.tables, state.counts)
    is_finite = all(np.isfinite(np.asarray(array).sum()) for array in arrays)
  if not is_finite:
    config = runner.config
    raise RefitError(
      "Training diverged with"
      f" --config.learning_rate={config.learning_rate},"
      f" --config.sense_damping={config.sense_damping} and"
      f" --config.node_damping={config.node_damping}. Lower the rate, or raise"
      " the damping. Any checkpoint is from before the divergence."
    )


def diagnose_fit(model: SkipGramModel) -> list[str]:
  """Returns a message for each sign that the corpus was too small."""
  messages, token_count = [], model.training["tokens"]
  score = model.training.get("heldout")
  if score and score["model"] <= score["unigram"]:
    messages.append(
      f"The corpus is too small ({token_count:,} tokens): the model predicts"
      " held-out text no better than word counts do (log-likelihood"
      f" {score['model']:.3f}, unigram {score['unigram']:.3f}), so its senses"
      " are unreliable. Use more text, or the bundled model."
    )
  elif not score and model.training["config"]["holdout"]:
    messages.append(
      f"The corpus is too small ({token_count:,} tokens) to score the model on"
      " held-out text, and its senses are unreliable. Use more text, or the"
      " bundled model."
    )
  coverage = model.weights.frequencies.sum() / token_count
  if coverage < _MIN_VOCABULARY_COVERAGE:
    messages.append(
      f"Only {coverage:.0%} of the tokens are in the vocabulary. Use more text"
      " or a lower --config.min_count; a script without spaces needs"
      " segmenting first."
    )
  return messages


def describe_heldout(model: SkipGramModel) -> str:
  if not (score := model.training.get("heldout")):
    return ""
  return f"held-out {score['model']:.3f} (unigram {score['unigram']:.3f})"
