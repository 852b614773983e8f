"""Opens and saves the directory of any model type."""

from collections.abc import Callable
import hashlib
import os
from typing import Any, NamedTuple

import numpy as np

from refit_jax.contextual import model as contextual
from refit_jax.formats import locations
from refit_jax.lexicon import linked
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.skipgram import model as skipgram
from refit_jax.storage import serialization

BUNDLED = locations.PACKAGED_MODELS["skipgram"]
MODEL_TYPES: dict[str, Callable[[serialization.Artifact], SenseModel]] = {
  skipgram.MODEL_TYPE: skipgram.deserialize_model,
  contextual.MODEL_TYPE: contextual.deserialize_model,
}

type Path = str | os.PathLike[str]


class WordNetTable(NamedTuple):
  """Each WordNet sense as weights over the model's senses of its lemma."""

  version: str  # the wordnet's
  options: dict[str, Any]  # that it was refitted with
  lengths: np.ndarray
  # From definitions alone, and with examples: 255 x the root of each weight.
  weights: np.ndarray


class SavedModel(NamedTuple):
  """A model, with the optional data of particular tasks."""

  sense_model: SenseModel
  wordnet_table: WordNetTable | None = None
  same_classifier: dict[str, list[float]] | None = None
  wordnet: WordNet | None = None  # that it stores, in place of WordNet 3.0


def _read_wordnet_table(
  artifact: serialization.Artifact,
) -> WordNetTable | None:
  if not (record := artifact.manifest.get("wordnet_table")):
    return None
  linked.deserialize_wordnet(record["wordnet"], artifact.arrays)
  lengths, weights = (
    artifact.arrays[f"wordnet_{n}"] for n in ("lengths", "weights")
  )
  if weights.shape != (expected := (2, int(lengths.sum()))):
    raise ValueError(
      f"wordnet_weights has shape {weights.shape}; expected {expected}"
    )
  return WordNetTable(record["wordnet"], record["options"], lengths, weights)


def _read_artifact(name: Path) -> serialization.Artifact:
  try:
    return serialization.read_artifact(
      locations.resolve_directory(name), locations.ARTIFACT_TYPE
    )
  except serialization.CorruptError as error:
    if not locations.is_hub_name(name):
      raise
    repair = locations.describe_repair(str(name))
    raise serialization.CorruptError(f"{error} {repair}") from error


def read_model(path: Path | None = None) -> SavedModel:
  """`path` is a directory, "skipgram" or "hf://OWNER/NAME[@REVISION]"."""
  path = BUNDLED if path is None else path
  artifact = _read_artifact(path)
  name = str(artifact.manifest.get("family"))
  if name not in MODEL_TYPES:
    raise RefitError(
      f"{path} is a model of the type {name!r}, and this refit-jax knows"
      f" {', '.join(MODEL_TYPES)}. Upgrade refit-jax."
    )
  with serialization.detect_corruption(path):
    try:
      classifier = artifact.manifest.get("same_classifier")
      version = artifact.manifest.get("lexicon")
      return SavedModel(
        MODEL_TYPES[name](artifact),
        _read_wordnet_table(artifact),
        classifier,
        linked.deserialize_wordnet(version, artifact.arrays)
        if version
        else None,
      )
    except RefitError as error:
      raise RefitError(f"{path}: {error}") from error


def compute_fingerprint(model: SenseModel) -> str:
  """Returns a digest of the model's arrays, which is independent of its path."""
  arrays = model.serialize().arrays
  checksums = [
    serialization.compute_checksum(arrays[name]) for name in sorted(arrays)
  ]
  return hashlib.sha256(repr(checksums).encode()).hexdigest()[:16]


def is_same_model(first: SenseModel, second: SenseModel) -> bool:
  """Whether the two give the same results, as after pickling."""
  return first is second or (
    first.options == second.options
    and compute_fingerprint(first) == compute_fingerprint(second)
  )


def check_output(path: Path, overwrite: bool) -> None:
  if locations.is_hub_name(path):
    raise RefitError(
      f"The output {path} is a hub repository; expected a directory. Publish"
      " that with `hf upload OWNER/NAME DIRECTORY`."
    )
  serialization.check_writable(path, locations.ARTIFACT_TYPE, overwrite)


def write_model(path: Path, saved: SavedModel, overwrite: bool = False) -> None:
  saved.sense_model.options.check_serializable()
  check_output(path, overwrite)
  manifest, arrays = saved.sense_model.serialize()
  if table := saved.wordnet_table:
    manifest["wordnet_table"] = {
      "wordnet": table.version,
      "options": table.options,
    }
    arrays = {
      **arrays,
      "wordnet_lengths": table.lengths,
      "wordnet_weights": table.weights,
    }
  if saved.wordnet:
    # A program that reads version 1 would use WordNet 3.0.
    manifest |= {"lexicon": saved.wordnet.version, "format_version": 2}
    arrays = {**arrays, **linked.serialize_wordnet(saved.wordnet)}
  if saved.same_classifier:
    manifest["same_classifier"] = saved.same_classifier
  serialization.write_artifact(
    path,
    locations.ARTIFACT_TYPE,
    serialization.Artifact(manifest, arrays),
    overwrite,
  )
