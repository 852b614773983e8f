"""What a model stores of its encoder, and how it opens that encoder again.

A record names a checkpoint on disk or on the hub. For an in-memory checkpoint, it
holds the checkpoint itself, under "arrays". For a fine-tuned one, it describes the
pretrained checkpoint, and holds the "difference". All other fields are JSON.
"""

from collections.abc import Mapping, Sequence
import dataclasses
import functools
import json
import os
import pathlib
from typing import Any

import numpy as np

from refit_jax.runtime.errors import RefitError
from refit_jax.text.spans import Span
lazy from refit_jax.encoders import checkpoints
lazy from refit_jax.encoders import encoder as encoders
lazy from refit_jax.encoders import files
lazy from refit_jax.encoders import hub

type Record = dict[str, Any]

# The prefix of each field's arrays, in a model's directory.
_ARRAY_PREFIXES = {"arrays": "encoder.", "difference": "difference."}


def create_record(encoder: encoders.Encoder) -> Record:
  checkpoint = encoder.checkpoint.pretrained or encoder.checkpoint
  record: Record = {
    "name": checkpoint.name,
    "fingerprint": checkpoint.fingerprint,
    "digest": checkpoint.digest,
    "layers": encoder.layers,
    "window": encoder.window,
    "prefix": encoder.prefix,
    "vocabulary_size": checkpoint.config.get("vocab_size", 0),
  }
  if checkpoint.revision:
    record["revision"] = checkpoint.revision
  if encoder.layer_weights is not None:
    record["layer_weights"] = [
      [weight for _, weight in group] for group in encoder.layer_groups
    ]
  if checkpoint.directory is None:
    config_json = json.dumps(checkpoint.config).encode()
    record["arrays"] = {
      files.CONFIG: np.frombuffer(config_json, np.uint8),
      files.TOKENIZER: np.frombuffer(checkpoint.tokenizer_json, np.uint8),
      **checkpoint.read_tensors(),
    }
  if encoder.checkpoint.difference:
    record["difference"] = encoder.checkpoint.difference
  return record


def split_record(record: Record) -> tuple[Record, dict[str, np.ndarray]]:
  """Returns the fields for a model's manifest, and the arrays for its directory."""
  fields = dict(record)
  arrays = {
    prefix + name: array
    for field, prefix in _ARRAY_PREFIXES.items()
    for name, array in fields.pop(field, {}).items()
  }
  return fields, arrays


def join_record(
  fields: Record, model_arrays: Mapping[str, np.ndarray]
) -> Record:
  """Inverts `split_record`. `model_arrays` can have other arrays too."""
  record = dict(fields)
  for name, array in model_arrays.items():
    for field, prefix in _ARRAY_PREFIXES.items():
      if name.startswith(prefix):
        record.setdefault(field, {})[name.removeprefix(prefix)] = array
  return record


def _open_stored_checkpoint(record: Record) -> checkpoints.Checkpoint:
  tensors = dict(record["arrays"])
  config = json.loads(tensors.pop(files.CONFIG).tobytes())
  tokenizer_json = tensors.pop(files.TOKENIZER).tobytes()
  return checkpoints.create_checkpoint(
    record["name"], config, tokenizer_json, tensors, record["digest"]
  )


def _locate_checkpoint(record: Record) -> checkpoints.Checkpoint:
  if override := os.environ.get("REFIT_ENCODER"):
    return checkpoints.open_checkpoint(override)
  name = record["name"]
  if pathlib.Path(name).is_absolute() and not pathlib.Path(name).is_dir():
    raise RefitError(
      f"The model's encoder, the directory {name}, was moved or deleted. Set"
      " REFIT_ENCODER to its new location."
    )
  if "revision" not in record:
    return checkpoints.open_checkpoint(name)
  pinned_name = f"{name}@{record['revision']}"
  # Another commit in the cache often has the same files, and saves a download.
  if not hub.find_snapshot(pinned_name) and hub.find_snapshot(name):
    checkpoint = checkpoints.open_checkpoint(name)
    if checkpoint.digest == record["digest"]:
      return checkpoint
  return checkpoints.open_checkpoint(pinned_name)


def _open_named_checkpoint(record: Record) -> checkpoints.Checkpoint:
  checkpoint = _locate_checkpoint(record)
  key = "digest" if "digest" in record else "fingerprint"
  if (actual := getattr(checkpoint, key)) != record[key]:
    raise RefitError(
      f"The model was built with {record['name']} ({key} {record[key][:16]}),"
      f" and {checkpoint.name} has other weights, config or tokenizer ({key}"
      f" {actual[:16]}). Set REFIT_ENCODER to the original encoder, or build the"
      " model again."
    )
  return checkpoint


def open_record(
  record: Record, precision: str = "auto", dropout_rate: float | None = None
) -> encoders.Encoder:
  """Opens the encoder of `record`. REFIT_ENCODER relocates a named checkpoint."""
  is_stored = "arrays" in record
  opener = _open_stored_checkpoint if is_stored else _open_named_checkpoint
  checkpoint = opener(record)
  if "difference" in record:
    checkpoint = checkpoint.add_difference(record["difference"])
  return encoders.Encoder(
    checkpoint,
    record["layers"],
    precision,
    record["window"],
    record["prefix"],
    record.get("layer_weights"),
    dropout_rate,
  )


@dataclasses.dataclass(frozen=True, eq=False)
class LazyEncoder:
  """Opens `record` at the first call of `encode`, as an export needs no encoder."""

  record: Record

  def __reduce__(self) -> tuple[Any, ...]:
    return LazyEncoder, (self.record,)

  @functools.cached_property
  def encoder(self) -> encoders.Encoder:
    return open_record(self.record)

  def encode(self, spans: Sequence[Span]) -> np.ndarray:
    return self.encoder.encode(spans)
