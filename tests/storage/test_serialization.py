import errno
import os
import pathlib
import re

import numpy as np
import psutil
import pytest

from refit_jax import RefitError
from refit_jax.storage import serialization

ARRAYS = {
  "matrix": np.arange(6.0).reshape(2, 3),
  "fortran": np.asfortranarray(np.arange(6).reshape(2, 3)),
  "empty": np.zeros((0, 4), np.float16),
}


@pytest.fixture
def directory(tmp_path):
  serialization.write_artifact(
    tmp_path / "output", "sample", serialization.Artifact({}, ARRAYS)
  )
  return tmp_path / "output"


def test_arrays_are_mapped_without_file_descriptors(directory):
  descriptor_count = psutil.Process().num_fds()
  arrays = serialization.read_artifact(directory, "sample").arrays
  assert psutil.Process().num_fds() <= descriptor_count
  np.testing.assert_equal(arrays, ARRAYS)


@pytest.mark.parametrize("code", [errno.EMFILE, errno.EACCES, errno.EIO])
@pytest.mark.parametrize("method", ["open", "stat"])
@pytest.mark.parametrize("name", ["manifest.json", "matrix.npy"])
def test_os_error_is_not_reported_as_corruption(
  directory, monkeypatch, code, method, name
):
  original = getattr(pathlib.Path, method)

  def raise_os_error(path, *args, **kwargs):
    if path.name == name or method == "stat":
      raise OSError(code, os.strerror(code))
    return original(path, *args, **kwargs)

  with monkeypatch.context() as patch:
    patch.setattr(pathlib.Path, method, raise_os_error)
    with pytest.raises(RefitError, match=os.strerror(code)) as raised:
      serialization.read_artifact(directory, "sample")
  assert str(raised.value).startswith("Cannot read")


@pytest.mark.parametrize(
  ("array", "reason"),
  [
    (np.zeros((2, 3)), "its checksum is"),
    (
      np.zeros((3, 3)),
      "[3, 3]}; expected {'dtype': 'float64', 'shape': [2, 3]",
    ),
    (ARRAYS["matrix"].view(">f8"), "dtype >f8 is not in native byte order"),
  ],
)
def test_modified_array_is_reported_with_its_values(directory, array, reason):
  np.save(directory / "matrix.npy", array)
  with pytest.raises(serialization.CorruptError, match=re.escape(reason)):
    serialization.read_artifact(directory, "sample")
