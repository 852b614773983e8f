"""Encoder outputs on disk, so that builds resume and experiments share them."""

from collections.abc import Iterator, Sequence
import contextlib
import functools
import hashlib
import itertools
import sqlite3
import struct

from jaxtyping import Float
import numpy as np

from refit_jax.encoders.encoder import Encoder
from refit_jax.runtime import devices
from refit_jax.runtime import paths
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.text.spans import Span

# Spans in a transaction, on a CPU: the most work that a killed process loses.
_BLOCK_SIZE = 2048
# On a few tokens, ModernBERT has one activation that can overflow float16.
_MAX_VALUE = float(np.finfo(np.float16).max)


def compute_cache_key(encoder: Encoder) -> str:
  """Identifies everything that determines the outputs of `encoder`."""
  settings = (encoder.layer_groups, encoder.max_tokens, encoder.prefix)
  settings_digest = hashlib.sha256(repr(settings).encode()).hexdigest()
  return (
    f"{encoder.checkpoint.digest[:32]}-{settings_digest[:8]}-{encoder.dtype}"
  )


def _compute_span_keys(spans: Sequence[Span]) -> list[bytes]:
  """Many spans share a long text, which is hashed once."""
  hash_text = functools.cache(
    lambda text: hashlib.blake2b(text.encode(), digest_size=16).digest()
  )
  return [hash_text(s.text) + struct.pack("<ii", s.start, s.end) for s in spans]


@contextlib.contextmanager
def _open_database(encoder: Encoder) -> Iterator[sqlite3.Connection]:
  path = (
    paths.get_cache_directory()
    / "encoded"
    / f"{compute_cache_key(encoder)}.sqlite"
  )
  path.parent.mkdir(parents=True, exist_ok=True)
  try:
    with contextlib.closing(sqlite3.connect(path, timeout=600)) as database:
      database.execute("PRAGMA page_size = 32768")
      database.execute(
        "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)"
      )
      yield database
  except sqlite3.Error as error:
    raise RefitError(
      f"Cannot use the cache {path}: {error}. Free some space, delete that"
      " file, or set REFIT_CACHE to another directory."
    ) from error


def _find_uncached(
  database: sqlite3.Connection, spans: Sequence[Span]
) -> list[Span]:
  query = "SELECT 1 FROM vectors WHERE key = ?"
  return [
    span
    for span, key in zip(spans, _compute_span_keys(spans), strict=True)
    if not database.execute(query, (key,)).fetchone()
  ]


def _encode_blocks(
  encoder: Encoder, spans: Sequence[Span], show_progress: bool
) -> Iterator[tuple[slice, np.ndarray]]:
  """Yields each block of `spans`, with its vectors in float16."""
  # The cost is proportional to the length of each distinct text.
  texts = itertools.pairwise([None, *(span.text for span in spans)])
  costs = np.cumsum([len(text or "") * (text != last) for last, text in texts])
  block_size = _BLOCK_SIZE * devices.get_batch_scale()
  with progress.track_progress(
    "Encoding", int(costs[-1]), show_progress
  ) as update:
    for start in range(0, len(spans), block_size):
      block = slice(start, end := min(start + block_size, len(spans)))
      vectors = encoder.encode(spans[block]).clip(-_MAX_VALUE, _MAX_VALUE)
      yield block, vectors.astype(np.float16)
      update(costs[end - 1], f"{end:,} of {len(spans):,} vectors")


def fill_cache(
  encoder: Encoder, spans: Sequence[Span], show_progress: bool = False
) -> None:
  """Encodes the spans that are not in the cache."""
  with _open_database(encoder) as database:
    if not (pending := _find_uncached(database, spans)):
      return
    for block, vectors in _encode_blocks(encoder, pending, show_progress):
      keys = _compute_span_keys(pending[block])
      with database:
        database.executemany(
          "INSERT OR IGNORE INTO vectors VALUES (?, ?)",
          zip(keys, map(bytes, vectors), strict=True),
        )


def encode_uncached(
  encoder: Encoder, spans: Sequence[Span], show_progress: bool = False
) -> Float[np.ndarray, "spans dim"]:
  """As `encode_cached`, for an encoder whose outputs no other build can use."""
  vectors = np.empty((len(spans), encoder.dim), np.float16)
  for block, block_vectors in _encode_blocks(encoder, spans, show_progress):
    vectors[block] = block_vectors
  return vectors


def encode_cached(
  encoder: Encoder, spans: Sequence[Span], show_progress: bool = False
) -> Float[np.ndarray, "spans dim"]:
  """Returns `encoder.encode(spans)` in float16, through the cache."""
  fill_cache(encoder, spans, show_progress)
  vectors = np.empty((len(spans), encoder.dim), np.float16)
  with _open_database(encoder) as database:
    query = "SELECT vector FROM vectors WHERE key = ?"
    for index, key in enumerate(_compute_span_keys(spans)):
      (stored,) = database.execute(query, (key,)).fetchone()
      vectors[index] = np.frombuffer(stored, np.float16)
  return vectors
