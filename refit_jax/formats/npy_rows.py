"""Writes a NumPy matrix whose row count is known only at the end."""

from collections.abc import Iterable

from jaxtyping import Float
import numpy as np

from refit_jax.storage import atomic


def write_rows(
  path: str, blocks: Iterable[Float[np.ndarray, "_ dim"]], dim: int
) -> int:
  """Streams `blocks` to a float32 .npy file, atomically. Returns the row count."""
  header, row_count = {"descr": "<f4", "fortran_order": False}, 0
  with (
    atomic.stage_output(path) as temporary_path,
    temporary_path.open("wb") as file,
  ):
    # NumPy pads a header, so that its length does not depend on the row count.
    np.lib.format.write_array_header_1_0(file, header | {"shape": (0, dim)})
    for block in blocks:
      file.write(block.astype("<f4").tobytes())
      row_count += len(block)
    file.seek(0)
    shape = (row_count, dim)
    np.lib.format.write_array_header_1_0(file, header | {"shape": shape})
  return row_count
