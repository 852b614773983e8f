"""A matrix of vectors, in float32, or quantized to 8 or 4 bits per value."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxtyping import Float, Int
import numpy as np

_BLOCK_SIZE = 512  # rows whose float32 copy fits the CPU's cache


class QuantizedTable(NamedTuple):
  """Row i is `values[i] * scales[i]`. It works on the host and under `jit`.

  Unsigned bytes hold two values each, from -7.5 to 7.5: the high four bits form
  the first half of a row, and the low four the second.
  """

  values: Any
  scales: Any

  @classmethod
  def from_floats(
    cls, vectors: Float[np.ndarray, "rows dim"]
  ) -> QuantizedTable:
    vectors = np.asarray(vectors, np.float32)
    return cls(vectors, np.ones(len(vectors), np.float32))

  @classmethod
  def from_arrays(
    cls, arrays: Mapping[str, np.ndarray], name: str
  ) -> QuantizedTable:
    return cls(arrays[f"{name}_vectors"], arrays[f"{name}_scales"])

  def to_arrays(self, name: str) -> dict[str, np.ndarray]:
    return {f"{name}_vectors": self.values, f"{name}_scales": self.scales}

  @property
  def shape(self) -> tuple[int, int]:
    rows, width = self.values.shape
    return rows, width * (2 if self.values.dtype == np.uint8 else 1)

  def take(self, rows: Any) -> Any:
    values = self.values[rows]
    if values.dtype == np.uint8:
      halves = (values >> 4, values & 15)
      values = values.__array_namespace__().concat(
        halves, axis=-1
      ) - np.float32(7.5)
    return values.astype(np.float32) * self.scales[rows][..., None]

  def multiply_rows(
    self, rows: Int[np.ndarray, " n"], vector: Float[np.ndarray, " dim"]
  ) -> Float[np.ndarray, " n"]:
    """Computes `take(rows) @ vector` on the host, without that matrix."""
    products = np.empty(len(rows), np.float32)
    is_packed = self.values.dtype == np.uint8
    high, low = np.array_split(vector, 2)
    for start in range(0, len(rows), _BLOCK_SIZE):
      block = self.values.take(rows[start : start + _BLOCK_SIZE], 0)
      products[start : start + _BLOCK_SIZE] = (
        (block >> 4).astype(np.float32) @ high
        + (block & 15).astype(np.float32) @ low
        if is_packed
        else block.astype(np.float32) @ vector
      )
    return (products - is_packed * 7.5 * vector.sum()) * self.scales[rows]

  def quantize(self, bits: int = 8) -> QuantizedTable:
    vectors = self.take(slice(None))
    scales = np.maximum(np.abs(vectors).max(1) / 127, np.float32(1e-30))
    if bits == 8 or vectors.shape[1] % 2:
      return QuantizedTable(
        np.rint(vectors / scales[:, None]).astype(np.int8), scales
      )
    # The step with the least squared error for 16 levels of a Gaussian.
    scales = np.maximum(
      0.335 * np.sqrt(np.square(vectors).mean(1)), np.float32(1e-30)
    )
    levels = np.clip(np.rint(vectors / scales[:, None] + 7.5), 0, 15)
    high, low = np.split(levels.astype(np.uint8), 2, axis=1)
    return QuantizedTable(high << 4 | low, scales)
