"""Downloads of encoders, from a hub on loopback."""

import json
import pathlib
import shutil

from huggingface_hub import constants
import pytest

from refit_jax.encoders import checkpoints
from tests.encoders import helpers
from tests.encoders.mock_hub import FIRST_COMMIT
from tests.encoders.mock_hub import NAME
from tests.encoders.mock_hub import SECOND_COMMIT
from tests.encoders.mock_hub import start_hub

pytestmark = pytest.mark.filterwarnings(
  "error::DeprecationWarning", "error::FutureWarning"
)

SHARD = "model-1.safetensors"


@pytest.fixture
def hub(sharded_directory, tmp_path, monkeypatch):
  with start_hub(sharded_directory, tmp_path / "hub", monkeypatch) as server:
    yield server


def download_encoder(cli, name=NAME):
  """Returns the snapshot's directory, or else the error message."""
  result = cli("download", f"--encoder={name}")
  return result.error or pathlib.Path(result.out.partition(": ")[2].strip())


def edit_config(files, **changes):
  config = json.loads(files["config.json"]) | changes
  return files | {"config.json": json.dumps(config).encode()}


def test_partial_download_resumes_and_complete_one_sends_no_request(cli, hub):
  hub.truncated_file = SHARD
  assert f"refit download --encoder={NAME}" in download_encoder(cli)
  hub.truncated_file = None
  directory = download_encoder(cli)
  assert {p.name: p.read_bytes() for p in directory.iterdir()} == hub.files
  hub.paths.clear()
  assert download_encoder(cli) == directory and not hub.paths


@pytest.mark.parametrize(
  ("name", "changes", "message"),
  [
    (NAME, {"model_type": "t5"}, "model_type is 't5'"),
    (NAME, {"is_decoder": True}, "is_decoder"),
    (NAME, {"quantization_config": {"bits": 8}}, "quantized"),
    (NAME, {"vocab_size": 9}, "more tokens than embeddings"),
    ("owner/gated", {}, "is gated. Request access"),
    ("owner/other", {}, "no such public repository"),
    (f"{NAME}@v9", {}, "no revision v9"),
  ],
)
def test_encoder_is_rejected_before_weights_download(
  cli, hub, name, changes, message
):
  hub.files |= edit_config(hub.files, **changes)
  assert message in download_encoder(cli, name)
  assert hub.paths and not any("safetensors" in path for path in hub.paths)


@pytest.mark.parametrize(
  ("file", "expected"),
  [
    ("tokenizer.json", "tokenizer.json"),
    ("model.safetensors.index.json", "model.safetensors"),
  ],
)
def test_missing_file_is_named(cli, hub, file, expected):
  del hub.files[file]
  assert f"It lacks {expected}." in download_encoder(cli)
  assert not any(SHARD in path for path in hub.paths)


def test_renamed_repository_is_followed(cli, hub):
  assert (
    download_encoder(cli, "owner/renamed") / SHARD
  ).read_bytes() == hub.files[SHARD]


def test_digest_uses_blob_names_and_equals_that_of_a_copy(
  hub, sharded_directory, monkeypatch
):
  expected = checkpoints.open_checkpoint(str(sharded_directory)).digest
  checkpoint = checkpoints.open_checkpoint(NAME)
  monkeypatch.setattr("hashlib.file_digest", None)
  assert checkpoint.digest == expected


def test_model_reuses_recorded_revision(cli, hub, tmp_path):
  model = helpers.build_inventory_model(cli, NAME, tmp_path)
  record = json.loads((model / "manifest.json").read_text())["encoder"]
  assert (record["name"], record["revision"]) == (NAME, FIRST_COMMIT)
  hub.commits[SECOND_COMMIT] = edit_config(hub.files, layer_norm_eps=0.1)
  shutil.rmtree(tmp_path / "hub")
  assert download_encoder(cli).name == SECOND_COMMIT
  hub.paths.clear()
  assert helpers.predict_sense(cli, model) == "lender"
  assert hub.paths and all(FIRST_COMMIT in path for path in hub.paths)


def test_model_accepts_cached_commit_with_equal_files(cli, hub, tmp_path):
  model = helpers.build_inventory_model(cli, NAME, tmp_path)
  hub.commits = {SECOND_COMMIT: hub.files}
  shutil.rmtree(tmp_path / "hub")
  download_encoder(cli)
  hub.paths.clear()
  assert helpers.predict_sense(cli, model) == "lender" and not hub.paths


def test_offline_mode_names_download_command(cli, hub, monkeypatch):
  monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
  assert "where there is a network" in download_encoder(cli) and not hub.paths


def test_unavailable_hub_is_reported_without_retries(cli, hub):
  error = download_encoder(cli, "owner/unavailable")
  assert "503" in error and len(hub.paths) == 1


def test_unwritable_cache_is_named(cli, hub, tmp_path):
  (tmp_path / "hub").touch()  # unlike a mode, this stops root too
  error = download_encoder(cli)
  assert str(tmp_path / "hub") in error and "HF_HUB_CACHE" in error


def test_deleting_named_corrupt_blob_repairs_cache(cli, hub):
  shard = download_encoder(cli) / SHARD
  shard.write_bytes(b"truncated")
  assert f"Delete it at {shard.resolve()}," in download_encoder(cli)
  shard.resolve().unlink()
  assert (download_encoder(cli) / SHARD).read_bytes() == hub.files[SHARD]
