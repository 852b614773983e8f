import hashlib
import io
import zipfile

import nltk
import pytest

from refit_jax.lexicon import nltk_data
from refit_jax.runtime.errors import RefitError
from tests.storage import servers

CORPUS = {"a.xml": b"<first/>", "b.xml": b"<second/>"}


@pytest.fixture
def file_server(monkeypatch):
  with servers.start_server(servers.FileHandler, monkeypatch) as server:
    yield server


@pytest.fixture
def corpora_directory(file_server, tmp_path, monkeypatch):
  """The directory into which NLTK downloads a small SemCor from `file_server`."""
  with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
    for file, text in CORPUS.items():
      archive.writestr(f"semcor/{file}", text)
  zip_bytes = file_server.files["semcor.zip"] = stream.getvalue()
  file_server.files["index.xml"] = f"""<nltk_data><packages><package
    id="semcor" subdir="corpora" url="{file_server.url}/semcor.zip" unzip="0"
    size="{len(zip_bytes)}" unzipped_size="{sum(map(len, CORPUS.values()))}"
    sha256_checksum="{hashlib.sha256(zip_bytes).hexdigest()}"
    /></packages></nltk_data>""".encode()
  # NLTK connects only to public addresses. This allows only the test's server.
  monkeypatch.setattr(
    "nltk.pathsec._ip_is_forbidden", lambda ip: str(ip) != "127.0.0.1"
  )
  monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
  client = nltk.downloader.Downloader(
    f"{file_server.url}/index.xml", str(tmp_path)
  )
  monkeypatch.setattr("nltk.download", client.download)
  (tmp_path / "corpora").mkdir(0o755)
  return tmp_path / "corpora"


def read_semcor_files():
  root = nltk_data.find_corpus("semcor")
  return {file: nltk_data.read_file(root, file) for file in CORPUS}


@pytest.mark.parametrize(
  ("zip_bytes", "message"),
  [(None, "is missing"), (b"PK\3\4 truncated", "Delete it")],
)
def test_missing_or_partial_nltk_data_names_its_command(
  cli, tmp_path, monkeypatch, zip_bytes, message
):
  monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
  (tmp_path / "corpora").mkdir()
  if zip_bytes:
    (tmp_path / "corpora/wordnet.zip").write_bytes(zip_bytes)
  error = cli("build", f"--output={tmp_path}/m").error
  assert message in error and "refit download wordnet" in error


def test_nltk_data_is_downloaded_once(cli, file_server, corpora_directory):
  result = cli("download", "semcor")
  assert not result.error and str(corpora_directory) in result.out
  assert read_semcor_files() == CORPUS
  file_server.request_count = 0
  assert not cli("download", "semcor").error and not file_server.request_count


@pytest.mark.parametrize(
  ("file", "fault", "reason"),
  [
    ("semcor.zip", "truncated", "size mismatch"),
    ("semcor.zip", "error", "500"),
    ("index.xml", "error", "500"),
    ("index.xml", "truncated", "Cannot download"),
    ("index.xml", "page", "Cannot download"),
  ],
)
def test_failed_download_names_cause_and_can_be_retried(
  cli, file_server, corpora_directory, file, fault, reason
):
  file_server.faults = {file: fault}
  result = cli("download", "semcor")
  assert reason in result.error and "$NLTK_DATA/corpora" in result.error
  assert not result.err and not list(corpora_directory.iterdir())
  file_server.faults = {}
  assert not cli("download", "semcor").error and read_semcor_files() == CORPUS


def test_truncated_archive_is_replaced(cli, file_server, corpora_directory):
  (corpora_directory / "semcor.zip").write_bytes(
    file_server.files["semcor.zip"][:-30]
  )
  assert not cli("download", "semcor").error and read_semcor_files() == CORPUS


def test_corrupt_archive_member_is_reported(file_server, corpora_directory):
  corrupt_bytes = file_server.files["semcor.zip"].replace(b"second", b"secund")
  (corpora_directory / "semcor.zip").write_bytes(corrupt_bytes)
  (corpora_directory / "semcor.zip").chmod(0o644)
  with pytest.raises(RefitError, match="semcor.zip is .*Delete it"):
    read_semcor_files()


def test_partly_extracted_corpus_is_read_from_archive(corpora_directory):
  nltk.download("semcor", quiet=True, extract=True)
  (corpora_directory / "semcor/b.xml").unlink()
  assert read_semcor_files() == CORPUS


def test_extracted_corpus_precedes_archive_in_later_directory(
  corpora_directory, tmp_path
):
  first_directory = tmp_path / "first"
  for data_directory in (tmp_path, first_directory):
    nltk.download("semcor", str(data_directory), quiet=True, extract=True)
  (first_directory / "corpora/semcor.zip").unlink()
  nltk.data.path.insert(0, str(first_directory))
  assert str(nltk_data.find_corpus("semcor")) == str(
    first_directory / "corpora/semcor"
  )


def test_group_writable_directory_is_reported(cli, corpora_directory):
  corpora_directory.chmod(0o775)
  assert "chmod go-w" in cli("download", "semcor").error
