"""Finds files and checkpoints in the Hugging Face cache, or downloads them."""

import pathlib
import re
from typing import NamedTuple

lazy import huggingface_hub
lazy from huggingface_hub import errors as hub_errors

from refit_jax.encoders import architectures
from refit_jax.encoders import files
from refit_jax.runtime.errors import RefitError

_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@.+)?", re.ASCII)
_SHA256 = re.compile(r"[0-9a-f]{64}")


def is_repository_name(name: str) -> bool:
  """Whether `name` has the form [OWNER/]REPOSITORY[@REVISION]."""
  return bool(_REPOSITORY.fullmatch(name))


def get_blob_digest(path: pathlib.Path) -> str | None:
  """The cache links a large file to a blob that is named by its SHA-256."""
  blob_name = path.readlink().name if path.is_symlink() else ""
  return blob_name if _SHA256.fullmatch(blob_name) else None


def find_cached_file(name: str, file: str) -> pathlib.Path | None:
  """Looks up `file` of REPOSITORY[@REVISION] in the cache. Sends no request."""
  repository_id, _, revision = name.partition("@")
  try:
    path = huggingface_hub.try_to_load_from_cache(
      repository_id, file, revision=revision or None
    )
  except hub_errors.HFValidationError:
    return None
  return pathlib.Path(path) if isinstance(path, str) else None


def find_snapshot(name: str) -> pathlib.Path | None:
  """Returns the cached directory of the encoder `name` if it is complete."""
  path = find_cached_file(name, files.CONFIG)
  return (
    path.parent if path and not files.list_missing_files(path.parent) else None
  )


class Repository(NamedTuple):
  name: str  # REPOSITORY[@REVISION]
  subject: str  # starts an error message
  download_command: str

  def _describe_failure(self, error: Exception) -> str:
    repository_id, _, revision = self.name.partition("@")
    match error:
      case hub_errors.GatedRepoError():
        return (
          f"{self.subject} is gated. Request access on its page,"
          f" {huggingface_hub.constants.ENDPOINT}/{repository_id}, and then run"
          " `hf auth login` or set HF_TOKEN."
        )
      case (
        hub_errors.RepositoryNotFoundError() | hub_errors.HFValidationError()
      ):
        return (
          f"{self.subject} is not on disk, and the hub has no such public"
          " repository. Check its name. For a private one, run `hf auth login`"
          " or set HF_TOKEN."
        )
      case hub_errors.RevisionNotFoundError():
        return (
          f"The hub has no revision {revision or 'main'} of {repository_id}."
        )
      case OSError(errno=int()):
        return (
          f"{self.subject} cannot be saved ({error}). HF_HUB_CACHE sets the"
          " directory."
        )
    cause = error.__cause__ or error
    reason = " ".join(f"{type(cause).__name__}: {cause}".split()).rstrip(".")
    return (
      f"{self.subject} is not on disk, and cannot be downloaded ({reason})."
      f" Check its name, or get it with `{self.download_command}` where there is"
      " a network."
    )

  def download_file(
    self, file: str, commit: str | None = None
  ) -> pathlib.Path | None:
    """Returns None if there is no such `file`. `commit` overrides the revision."""
    repository_id, _, named_revision = self.name.partition("@")
    revision = commit or named_revision or None
    try:
      # With no network this fails at once; the download would retry for 23 s.
      huggingface_hub.get_hf_file_metadata(
        huggingface_hub.hf_hub_url(repository_id, file, revision=revision),
        timeout=huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT,
      )
      return pathlib.Path(
        huggingface_hub.hf_hub_download(repository_id, file, revision=revision)
      )
    except hub_errors.RemoteEntryNotFoundError:
      return None
    except Exception as error:  # the HTTP client has its own exception types
      raise RefitError(self._describe_failure(error)) from error


def download_snapshot(name: str) -> pathlib.Path:
  """Downloads one commit: the weights last, once the other files are valid."""
  repository = Repository(
    name, f"The encoder {name}", f"refit download --encoder={name}"
  )

  def require_file(file: str, commit: str | None = None) -> pathlib.Path:
    if path := repository.download_file(file, commit):
      return path
    raise files.create_missing_error(name, [file])

  path = require_file(files.CONFIG)
  directory, commit = path.parent, path.parent.name
  architecture = architectures.parse_architecture(name, files.read_json(path))
  path = require_file(files.TOKENIZER, commit)
  files.parse_tokenizer(
    name, path, path.read_bytes(), architecture.vocabulary_size
  )
  if not repository.download_file(files.WEIGHTS, commit):
    repository.download_file(files.SHARD_INDEX, commit)
    for file in files.list_weight_files(directory):
      require_file(file, commit)
  return directory
