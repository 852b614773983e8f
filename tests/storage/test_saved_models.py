"""Serialization of complete models, through the public API."""

import shutil

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from tests import conftest

QUERY = "river shore [bank] mud"


@pytest.fixture
def model_copy(skipgram_path, tmp_path):
  return shutil.copytree(skipgram_path, tmp_path / "model")


def test_saved_model_gives_same_vectors(any_model, tmp_path):
  changed = any_model.with_options(temperature=0.5)
  changed.save(tmp_path / "m")
  np.testing.assert_array_equal(
    refit_jax.load(tmp_path / "m").embed(QUERY), changed.embed(QUERY)
  )


def test_truncated_file_is_reported_as_corrupt(model_copy):
  for file in model_copy.iterdir():
    content = file.read_bytes()
    for size in (0, len(content) // 2, len(content) - 3):
      file.write_bytes(content[:size])
      with pytest.raises(RefitError, match="corrupt"):
        refit_jax.load(model_copy)
    file.write_bytes(content)


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"format_version": 99}, "version 99.*Upgrade"),
    ({"format": "refit-jax checkpoint"}, "expected a refit-jax model"),
    ({"family": "other"}, "type 'other'"),
    ({"options": {"window": -1}}, "window must be"),
    ({"options": {"no_such": 1}}, "corrupt"),
  ],
)
def test_unsupported_manifest_is_rejected_with_its_cause(
  model_copy, changes, message
):
  conftest.edit_manifest(model_copy, **changes)
  with pytest.raises(RefitError, match=message):
    refit_jax.load(model_copy)


def test_save_never_replaces_other_files(skipgram, model_copy, tmp_path):
  with pytest.raises(RefitError, match="--overwrite"):
    skipgram.save(model_copy)
  (model_copy / "notes.txt").write_text("mine")
  for directory in (model_copy, tmp_path):
    with pytest.raises(RefitError):
      skipgram.save(directory, overwrite=True)
  assert (model_copy / "notes.txt").read_text() == "mine"


def test_full_disk_keeps_previous_model(skipgram, model_copy, monkeypatch):
  def raise_disk_full(*args, **kwargs):
    raise OSError(28, "No space left on device")

  monkeypatch.setattr(np, "save", raise_disk_full)
  with pytest.raises(RefitError, match="No space"):
    skipgram.with_options(window=1).save(model_copy, overwrite=True)
  assert refit_jax.load(model_copy).sense_model.options.window == 5
  assert list(model_copy.parent.iterdir()) == [model_copy]
