import os
import stat

import numpy as np
import pytest

from refit_jax.storage import atomic
from refit_jax.storage import serialization

CONTENTS = serialization.Artifact({}, {"a": np.ones(3)})


def get_mode(path):
  return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def set_permissive_umask():
  previous = os.umask(0o022)
  yield
  os.umask(previous)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o664])
def test_replaced_file_keeps_mode_and_temporary_file_is_private(tmp_path, mode):
  (path := tmp_path / "output.txt").touch()
  path.chmod(mode)
  with atomic.stage_output(path) as temporary_path:
    temporary_path.write_text("new")
    assert get_mode(temporary_path) == 0o600
  assert (get_mode(path), path.read_text()) == (mode, "new")
  assert list(tmp_path.iterdir()) == [path]


def test_filled_directory_keeps_mode_and_is_staged_privately(tmp_path):
  (path := tmp_path / "output").mkdir(0o700)
  with atomic.stage_output(path) as temporary_path:
    temporary_path.mkdir()
    assert get_mode(temporary_path.parent) == 0o700
  assert get_mode(path) == 0o700


def test_replaced_directory_keeps_modes_of_its_files(tmp_path):
  serialization.write_artifact(path := tmp_path / "output", "sample", CONTENTS)
  assert (get_mode(path), get_mode(path / "a.npy")) == (0o755, 0o644)
  path.chmod(0o750)
  (path / "a.npy").chmod(0o600)
  serialization.write_artifact(path, "sample", CONTENTS, overwrite=True)
  assert (get_mode(path), get_mode(path / "a.npy")) == (0o750, 0o600)


def test_new_directory_has_the_requested_mode(tmp_path):
  serialization.write_artifact(
    tmp_path / "output", "sample", CONTENTS, mode=0o700
  )
  assert get_mode(tmp_path / "output") == 0o700
