"""The files of a checkpoint directory, in the layout of transformers."""

import contextlib
import hashlib
import json
import pathlib
import time
from typing import Any

lazy import tokenizers

from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic

CONFIG, TOKENIZER = "config.json", "tokenizer.json"
WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
# A smaller file is hashed in a few milliseconds.
_MIN_MEMOIZED_BYTES = 1 << 22
# A second write within one tick of the file system's clock keeps the timestamps.
_TIMESTAMP_RESOLUTION_NS = 2 * 10**9


def create_corrupt_error(path: pathlib.Path, reason: Any) -> RefitError:
  # The hub's cache would link a deleted name to the same blob again.
  return RefitError(
    f"{path.name} is corrupt ({reason}). Delete it at {path.resolve()}, and get"
    " it again."
  )


def create_missing_error(name: str, missing_files: list[str]) -> RefitError:
  return RefitError(
    f"The encoder {name} needs {CONFIG}, {TOKENIZER} and {WEIGHTS}, as"
    " transformers' save_pretrained writes them. It lacks"
    f" {', '.join(missing_files)}."
  )


def read_json(path: pathlib.Path) -> dict[str, Any]:
  try:
    contents = json.loads(path.read_bytes())
  except ValueError as error:
    raise create_corrupt_error(path, error) from error
  if not isinstance(contents, dict):
    raise create_corrupt_error(path, "expected a JSON object")
  return contents


def list_weight_files(directory: pathlib.Path) -> list[str]:
  index = directory / SHARD_INDEX
  if (directory / WEIGHTS).exists() or not index.exists():
    return [WEIGHTS]
  weight_map = read_json(index).get("weight_map")
  if not isinstance(weight_map, dict):
    raise create_corrupt_error(index, "it has no weight_map")
  return sorted(set(map(str, weight_map.values())))


def list_missing_files(directory: pathlib.Path) -> list[str]:
  required = [CONFIG, TOKENIZER, *list_weight_files(directory)]
  return [file for file in required if not (directory / file).is_file()]


def check_token_id(name: str, max_token_id: int, vocabulary_size: int) -> None:
  """JAX would clip an index that is out of range, with no error."""
  if max_token_id >= vocabulary_size:
    raise RefitError(
      f"The encoder {name} has more tokens than embeddings: its {TOKENIZER} has"
      f" the token id {max_token_id}, and its vocab_size is {vocabulary_size}."
      " Use the tokenizer that was saved with these weights."
    )


def parse_tokenizer(
  name: str, path: pathlib.Path, contents: bytes, vocabulary_size: int
) -> tokenizers.Tokenizer:
  """Parses the `contents` of `path`, the tokenizer of the encoder `name`."""
  try:
    tokenizer = tokenizers.Tokenizer.from_buffer(contents)
  except ValueError as error:
    raise create_corrupt_error(path, error) from error
  tokenizer.no_truncation()
  tokenizer.no_padding()
  if (special_count := len(tokenizer.encode("").ids)) != 2:
    raise RefitError(
      f"{path} adds {special_count} special tokens; expected one before and"
      " after a text, as BERT's [CLS] and [SEP]. Use the file that"
      " transformers' save_pretrained writes."
    )
  last_id = tokenizer.get_vocab_size(with_added_tokens=False) - 1
  max_token_id = max([last_id, *tokenizer.get_added_tokens_decoder()])
  check_token_id(name, max_token_id, vocabulary_size)
  # "[SEP]" in a user's text is text.
  tokenizer.encode_special_tokens = True
  return tokenizer


def compute_file_digest(path: pathlib.Path) -> str:
  """Computes the SHA-256 of `path`, memoized on disk by the file's identity."""
  status = path.stat()
  identity = (
    f"{status.st_dev}-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
    f"-{status.st_ctime_ns}"
  )
  memo_path = paths.get_cache_directory() / "digests" / identity
  with contextlib.suppress(OSError, ValueError):
    if len(digest := memo_path.read_text()) == 64:
      return digest
  is_stable = time.time_ns() - status.st_ctime_ns > _TIMESTAMP_RESOLUTION_NS
  with path.open("rb") as stream:
    digest = hashlib.file_digest(stream, "sha256").hexdigest()
  if is_stable and status.st_size >= _MIN_MEMOIZED_BYTES:
    with contextlib.suppress(RefitError):  # the cache can be read-only
      atomic.write_text(memo_path, digest)
  return digest
