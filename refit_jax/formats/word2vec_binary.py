"""Parses word2vec's binary rows: a key, a space, floats, and maybe a newline."""

from collections.abc import Iterator
import re
from typing import IO

import numpy as np

_CHUNK_SIZE = 1 << 20
_MAX_KEY_SIZE = 1 << 12
_KEY = re.compile(rb"[\r\n]*([^ \n]*) ")
# Printable ASCII or UTF-8 sequences, and a space.
_NEXT_WORD = re.compile(rb"(?:[!-~]|[\xc2-\xf4][\x80-\xbf]*)*+ ")
_USUAL_MAGNITUDES = (1e-9, 1e4)


def _find_vector_start(data: bytes, start: int, dtype: str, dim: int) -> int:
  """Returns the offset of the vector whose key has its first space at `start - 1`.

  The format has no escape for a space in a key, and a vector's bytes may include
  spaces too. Text or misaligned bytes give floats of extreme magnitude, so the
  offset that gives the fewest of those wins, and the first on a tie.
  """
  starts, size = [start], np.dtype(dtype).itemsize * dim
  while (word := _NEXT_WORD.match(data, starts[-1])) and (
    word.end() <= min(len(data) - size, start + _MAX_KEY_SIZE)
  ):
    starts.append(word.end())

  def count_usual_values(offset: int) -> int:
    values = np.abs(np.frombuffer(data, dtype, dim, offset))
    low, high = _USUAL_MAGNITUDES
    usual_count = np.count_nonzero(
      (values == 0) | (low < values) & (values < high)
    )
    return int(usual_count) + data.startswith(b"\n", offset + size)

  return max(starts, key=count_usual_values)


def read_rows(
  stream: IO[bytes], dtype: str = "<f4"
) -> Iterator[tuple[bytes, np.ndarray]]:
  """Raises ValueError unless `stream` matches its header exactly."""
  row_count, dim = map(int, stream.readline().split())
  value_type = np.dtype(dtype)
  size = value_type.itemsize * dim
  data, offset = b"", 0
  for index in range(row_count):
    while len(data) - offset < size + 2 * _MAX_KEY_SIZE and (
      chunk := stream.read(_CHUNK_SIZE)
    ):
      data, offset = data[offset:] + chunk, 0
    key = _KEY.match(data, offset)
    if not key or (start := key.end()) + size > len(data):
      raise ValueError(f"row {index + 1:,} of {row_count:,} is incomplete")
    if _NEXT_WORD.match(data, start):
      start = _find_vector_start(data, start, dtype, dim)
    offset = start + size
    yield (
      data[key.start(1) : start - 1],
      np.frombuffer(data[start:offset], value_type),
    )
  if (data[offset:] + stream.read(_CHUNK_SIZE)).strip():
    raise ValueError(
      f"data follows the {row_count:,} rows that its header states"
    )
