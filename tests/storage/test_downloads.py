import hashlib
import io
import lzma
import tarfile

import pooch  # noqa: F401 (its logger keeps the stderr of its first import)
import pytest

from refit_jax.storage import downloads
from tests.storage import servers


@pytest.fixture
def file_server(monkeypatch):
  with servers.start_server(servers.FileHandler, monkeypatch) as server:
    yield server


@pytest.fixture
def benchmark_path(file_server, tmp_path, monkeypatch):
  file_server.files["key.txt"] = b"one two three"
  digest = hashlib.sha256(file_server.files["key.txt"]).hexdigest()
  sources = {
    "tiny": {"url": f"{file_server.url}/", "sha256": {"key.txt": digest}}
  }
  monkeypatch.setattr(downloads, "load_registry", lambda: sources)
  monkeypatch.setenv("REFIT_DATA", str(tmp_path / "data"))
  return tmp_path / "data/tiny/key.txt"


@pytest.mark.parametrize(
  ("fault", "reason"),
  [
    ("truncated", "Cannot download"),
    ("error", "500"),
    ("page", "checksum is wrong"),
  ],
)
def test_failed_download_leaves_no_file(
  cli, file_server, benchmark_path, fault, reason
):
  file_server.faults = {"key.txt": fault}
  assert reason in cli("download", "tiny").error
  assert not list(benchmark_path.parent.iterdir())


def test_downloaded_file_has_content_and_default_mode(
  cli, benchmark_path, tmp_path
):
  assert cli("download", "tiny").error is None
  assert benchmark_path.read_bytes() == b"one two three"
  (tmp_path / "new").touch()
  assert benchmark_path.stat().st_mode == (tmp_path / "new").stat().st_mode


def test_unwritable_data_directory_is_reported(cli, benchmark_path, tmp_path):
  (tmp_path / "data").touch()
  assert "REFIT_DATA" in cli("download", "tiny").error


def test_data_directory_expands_tilde(benchmark_path, tmp_path, monkeypatch):
  monkeypatch.setenv("HOME", str(tmp_path))
  monkeypatch.setenv("REFIT_DATA", "~/data")
  downloads.fetch_dataset("tiny")
  assert downloads.locate_dataset("tiny", "key.txt") == benchmark_path


def test_modified_file_is_reported_and_kept(cli, benchmark_path):
  benchmark_path.parent.mkdir(parents=True)
  benchmark_path.write_bytes(b"modified")
  digest = hashlib.sha256(b"modified").hexdigest()
  assert f"SHA-256 is {digest[:12]}; expected" in cli("download", "tiny").error
  assert benchmark_path.read_bytes() == b"modified"


def create_archive(files):
  with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
    for name, content in files.items():
      (member := tarfile.TarInfo(f"repository-1/{name}")).size = len(content)
      archive.addfile(member, io.BytesIO(content))
  return buffer.getvalue()


def test_archive_is_checked_by_its_members(
  cli, file_server, tmp_path, monkeypatch
):
  files = {"a.txt": b"one"}
  spec = {
    "members": r"\w+\.txt$",
    "sha256": downloads.compute_archive_digest(files),
  }
  registry = {"tiny": {"url": f"{file_server.url}/1.tar.gz", "archive": spec}}
  monkeypatch.setattr(downloads, "load_registry", lambda: registry)
  monkeypatch.setenv("REFIT_DATA", str(tmp_path))
  for content in (create_archive({"a.txt": b"two"}), b"<html>"):
    file_server.files["1.tar.gz"] = content
    assert "checksum is wrong" in cli("download", "tiny").error
    assert not list((tmp_path / "tiny").iterdir())
  file_server.files["1.tar.gz"] = create_archive(files | {"unread.md": b""})
  assert cli("download", "tiny").error is None
  assert downloads.read_archive("tiny") == files
  (tmp_path / "tiny/tiny.tar.gz").write_bytes(create_archive(files)[:40])
  assert "not a complete archive" in cli("download", "tiny").error


def test_a_compressed_copy_is_checked_and_used(cli, benchmark_path):
  benchmark_path.parent.mkdir(parents=True)
  path = benchmark_path.with_name("key.txt.xz")
  path.write_bytes(lzma.compress(b"one two three"))
  assert cli("download", "tiny").error is None and not benchmark_path.exists()
  assert downloads.locate_dataset("tiny", "key.txt") == path
  path.write_bytes(lzma.compress(b"one two"))
  assert "not the published file" in cli("download", "tiny").error
  path.write_bytes(b"text")
  assert "corrupt" in cli("download", "tiny").error


def test_a_file_with_no_digest_is_downloaded(cli, benchmark_path):
  downloads.load_registry()["tiny"]["sha256"]["key.txt"] = None
  assert [cli("download", "tiny").error for _ in range(2)] == [None, None]
  assert benchmark_path.read_bytes() == b"one two three"
