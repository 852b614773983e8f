"""Model names: directories, the packaged model, and a hub on loopback."""

import json
import pathlib
import shutil

from huggingface_hub import constants
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.formats import locations
from refit_jax.formats import registry
from tests.encoders import mock_hub

HUB_NAME = f"hf://{mock_hub.NAME}"
VECTORS = "sense_vectors.npy"
REPOSITORY_FILES = {
  "README.md": b"---\nlicense: mit\n---\n",
  ".gitattributes": b"*.npy filter=lfs diff=lfs merge=lfs -text\n",
}


def compute_fingerprint(name):
  return registry.compute_fingerprint(refit_jax.load(name).sense_model)


@pytest.fixture
def hub(refit_path, tmp_path, monkeypatch):
  with mock_hub.start_hub(refit_path, tmp_path / "hub", monkeypatch) as server:
    server.files |= REPOSITORY_FILES
    yield server


def test_hub_model_equals_the_original_and_opens_offline(
  cli, hub, refit_path, monkeypatch
):
  command = ("disambiguate", "--json", "river mud [bank]")
  expected = cli(*command, f"--model={refit_path}").rows
  assert expected and cli(*command, f"--model={HUB_NAME}").rows == expected
  assert not any("README" in path for path in hub.paths)
  hub.paths.clear()
  monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
  for name in (HUB_NAME, f"{HUB_NAME}@{mock_hub.FIRST_COMMIT}"):
    assert compute_fingerprint(name) == compute_fingerprint(refit_path)
  with pytest.raises(
    RefitError, match="`hf download owner/tiny --revision=v2`"
  ):
    refit_jax.load(f"{HUB_NAME}@v2")
  assert not hub.paths


def test_revision_selects_a_commit(hub, refit_path, skipgram_path):
  hub.commits[mock_hub.SECOND_COMMIT] = {
    path.name: path.read_bytes() for path in skipgram_path.iterdir()
  }
  assert compute_fingerprint(HUB_NAME) == compute_fingerprint(skipgram_path)
  pinned_name = f"{HUB_NAME}@{mock_hub.FIRST_COMMIT}"
  assert compute_fingerprint(pinned_name) == compute_fingerprint(refit_path)


def test_partial_download_resumes(hub, refit_path):
  vectors = hub.files.pop(VECTORS)
  with pytest.raises(RefitError, match=f"{HUB_NAME} lacks {VECTORS}"):
    refit_jax.load(HUB_NAME)
  hub.files[VECTORS] = vectors
  assert compute_fingerprint(HUB_NAME) == compute_fingerprint(refit_path)


@pytest.mark.parametrize(
  ("name", "message"),
  [
    ("hf://", "expected hf://OWNER/NAME"),
    ("hf://tiny", "expected hf://OWNER/NAME"),
    (f"{HUB_NAME}/directory", "expected hf://OWNER/NAME"),
    (f"{HUB_NAME}@", "expected hf://OWNER/NAME"),
    (f"{HUB_NAME}@v9", "no revision v9"),
    ("hf://owner/gated", "hf://owner/gated is gated"),
    ("hf://owner/other", "no such public repository"),
    ("hf://owner/unavailable", "503"),
  ],
)
def test_invalid_hub_name_is_explained(hub, name, message):
  with pytest.raises(RefitError, match=message):
    refit_jax.load(name)


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    (None, "lacks manifest.json"),
    ({"format": "refit-jax index"}, "expected a refit-jax model"),
    ({"format_version": 99}, "Upgrade"),
    ({"arrays": {"../outside": {}}}, "not a file name"),
  ],
)
def test_invalid_manifest_is_rejected_before_arrays_download(
  hub, changes, message
):
  manifest = json.loads(hub.files.pop("manifest.json"))
  if changes:
    hub.files["manifest.json"] = json.dumps(manifest | changes).encode()
  with pytest.raises(RefitError, match=message):
    refit_jax.load(HUB_NAME)
  assert not any(".npy" in path for path in hub.paths)


def test_corrupt_cache_names_the_repair_command(hub):
  (locations.resolve_directory(HUB_NAME) / VECTORS).write_bytes(b"truncated")
  with pytest.raises(RefitError, match="owner/tiny --force-download"):
    refit_jax.load(HUB_NAME)


def test_hub_name_is_rejected_as_an_output(skipgram, tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  with pytest.raises(RefitError, match="hf upload"):
    skipgram.save(HUB_NAME)
  assert not any(tmp_path.iterdir())


def test_git_checkout_opens_and_is_never_overwritten(refit_path, tmp_path):
  checkout = shutil.copytree(refit_path, tmp_path / "checkout")
  (checkout / ".git").mkdir()
  for name, content in REPOSITORY_FILES.items():
    (checkout / name).write_bytes(content)
  manifest = checkout / "manifest.json"
  manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
  assert compute_fingerprint(checkout) == compute_fingerprint(refit_path)
  with pytest.raises(RefitError, match=r"also holds \.git"):
    refit_jax.load(checkout).save(checkout, overwrite=True)
  (checkout / VECTORS).write_text(
    "version https://git-lfs.github.com/spec/v1\n"
  )
  with pytest.raises(RefitError, match="git lfs pull"):
    refit_jax.load(checkout)


def test_skipgram_is_the_packaged_model_unless_a_directory_has_that_name(
  skipgram_path, tmp_path, monkeypatch
):
  monkeypatch.chdir(tmp_path)
  assert refit_jax.load("skipgram").dim == 100
  assert locations.normalize_name("skipgram") == str(registry.BUNDLED)
  with pytest.raises(RefitError, match="no model at skipgram"):
    refit_jax.load(pathlib.Path("skipgram"))
  shutil.copytree(skipgram_path, "skipgram")
  assert compute_fingerprint("skipgram") == compute_fingerprint(skipgram_path)
  assert locations.normalize_name("skipgram") == str(tmp_path / "skipgram")
