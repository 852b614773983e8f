import bz2
from compression import zstd
import functools
import gzip
import lzma

import numpy as np
import pytest

from refit_jax import RefitError
from refit_jax.text import files

COMPRESSORS = {
  "gz": gzip.compress,
  "bz2": bz2.compress,
  "xz": lzma.compress,
  "zst": functools.partial(
    zstd.compress, options={zstd.CompressionParameter.checksum_flag: 1}
  ),
}


def read_text(path, data):
  path.write_bytes(data)
  with files.open_text(path) as stream:
    return stream.read()


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_file_is_read_unless_corrupt(tmp_path, suffix):
  path, rng = tmp_path / f"text.{suffix}", np.random.default_rng(0)
  text = " ".join(map(str, rng.integers(999, size=20_000)))
  data = COMPRESSORS[suffix](text.encode())
  assert read_text(path, data) == text
  for corrupt_data in (data[:-100], data[:30] + rng.bytes(99) + data[129:]):
    with pytest.raises(RefitError, match=path.name):
      read_text(path, corrupt_data)


def test_decoding_error_names_the_line_and_the_flag(tmp_path):
  with pytest.raises(RefitError, match="line 2, is not utf-8.*--encoding"):
    read_text(tmp_path / "a", b"bank\ncaf\xe9\n")


def test_utf32_mark_is_not_taken_for_utf16(tmp_path):
  (path := tmp_path / "text").write_bytes("café".encode("utf-32"))
  with files.open_text(path, "UTF-32") as stream:
    assert stream.read() == "café"
