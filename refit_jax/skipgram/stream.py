"""A corpus as word ids on disk, so that its text is tokenized only once."""

import collections
from collections.abc import Callable, Iterable
import dataclasses
import hashlib
import itertools
from typing import IO

from jaxtyping import Int
import numpy as np

from refit_jax.runtime import distributed
from refit_jax.text.tokens import Tokenizer

# Above this many distinct words, the rarest are pruned to bound memory.
MAX_TYPES = 8_000_000


@dataclasses.dataclass(frozen=True)
class Stream:
  """Every token as an index into `types`, ordered by first occurrence."""

  file: IO[bytes]
  types: dict[str, int]
  counts: Int[np.ndarray, " ids"]
  digest: str

  @property
  def size(self) -> int:
    return int(self.counts.sum())

  def read_type_ids(self, start: int, stop: int) -> Int[np.ndarray, " tokens"]:
    self.file.seek(4 * start)
    return np.frombuffer(self.file.read(4 * (stop - start)), np.int32)


@dataclasses.dataclass(frozen=True)
class Vocabulary:
  words: list[str]  # most frequent first
  frequencies: Int[np.ndarray, " words"]
  word_ids_by_type: Int[np.ndarray, " ids"]  # -1 for a type below min_count

  def get_word_ids(self, type_ids: np.ndarray) -> Int[np.ndarray, " known"]:
    """Drops the types that are not in the vocabulary."""
    words = self.word_ids_by_type[type_ids]
    return words[words >= 0]


def _prune_rare_types(types: dict[str, int], counts: np.ndarray) -> None:
  median_count = np.median(counts[np.fromiter(types.values(), np.int64)])
  rare_mask = counts <= median_count
  for word in [word for word, index in types.items() if rare_mask[index]]:
    del types[word]


def scan_corpus(
  blocks: Iterable[str],
  tokenizer: Tokenizer,
  file: IO[bytes],
  max_tokens: int = 0,
  report_progress: Callable[[int], None] = lambda token_count: None,
) -> Stream:
  """Writes the tokens to `file` and counts them. `max_tokens=0` reads all."""
  types: dict[str, int] = collections.defaultdict(itertools.count().__next__)
  counts = np.zeros(0, np.int64)
  digest, token_count = hashlib.sha256(), 0
  for block in blocks:
    words = tokenizer.find_words(block)
    if max_tokens:
      del words[max_tokens - token_count :]
    ids = np.fromiter(map(types.__getitem__, words), np.int32, len(words))
    if (type_count := int(ids.max(initial=-1)) + 1) > len(counts):
      counts = np.pad(counts, (0, 2 * type_count - len(counts)))
    np.add.at(counts, ids, 1)
    file.write(ids.data)
    digest.update(ids.data)
    token_count += len(ids)
    report_progress(token_count)
    if len(types) > MAX_TYPES:
      _prune_rare_types(types, counts)
    if token_count == max_tokens > 0:
      break
  digest.update("\n".join(types).encode())
  return Stream(file, types, counts, digest.hexdigest())


def gather_totals(stream: Stream) -> tuple[int, str]:
  """Returns the corpus's token count and digest, over all processes."""
  sizes, digests = zip(
    *distributed.gather_values((stream.size, stream.digest)), strict=True
  )
  return sum(sizes), "+".join(digests)


def build_vocabulary(stream: Stream, min_count: int) -> Vocabulary:
  """Keeps the words with `min_count` or more tokens, over all processes."""
  local_counts = stream.counts.tolist()
  counts: collections.Counter[str] = collections.Counter()
  for process_counts in distributed.gather_values(
    {word: local_counts[type_id] for word, type_id in stream.types.items()}
  ):
    counts.update(process_counts)
  words = sorted(word for word, count in counts.items() if count >= min_count)
  words.sort(key=counts.__getitem__, reverse=True)
  # The extra last entry receives the words that this process did not read.
  word_ids_by_type = np.full(len(local_counts) + 1, -1, np.int32)
  word_ids_by_type[[stream.types.get(word, -1) for word in words]] = np.arange(
    len(words)
  )
  frequencies = np.array([counts[word] for word in words], np.int64)
  return Vocabulary(words, frequencies, word_ids_by_type[:-1])
