"""LMMS's sense vector files: `key v1 ... vD` lines, or an .npz."""

import collections
from collections.abc import Sequence
import os
import pathlib
import re
from typing import Any, NamedTuple
import zipfile
import zlib

import numpy as np
import xopen

from refit_jax.contextual import config
from refit_jax.contextual import model
from refit_jax.contextual import scoring
from refit_jax.encoders import checkpoints
from refit_jax.encoders import encoder as encoders
from refit_jax.formats import vector_blocks
from refit_jax.formats import word2vec
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.candidates import english
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.text import files

_SENSE_KEY = re.compile(r".+%\d:\d\d:\d\d:.*:\d*")
_FASTTEXT_WIDTH = 300
_BLOCK_SIZE = 4096
_METADATA = {"encoder": str, "layers": int, "layer_weights": float}


class _VectorFile(NamedTuple):
  keys: list[str]
  vectors: Any
  # Only an .npz from `write_vectors` has these.
  encoder: Sequence[str] = ()  # its name and fingerprint
  layers: Sequence[int] | None = None
  layer_weights: Sequence[float] | None = None


def is_npz(path: files.PathLike) -> bool:
  return str(path).lower().endswith(".npz")


def _read_npz(path: files.PathLike) -> _VectorFile:
  try:
    with np.load(path, allow_pickle=False) as file:
      labels, vectors = file["labels"], file["vectors"]
      metadata = {
        name: np.ravel(file[name]).astype(dtype).tolist()
        for name, dtype in _METADATA.items()
        if name in file
      }
      keys = labels.astype(str).tolist()
  except OSError as error:
    reason = error.strerror or error
    raise RefitError(f"Cannot read {path}: {reason}.") from error
  except (
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
  ) as error:
    raise RefitError(
      f"{path} is not an .npz with plain arrays `labels` and `vectors`;"
      " pickled objects are never read."
    ) from error
  if (
    vectors.ndim != 2
    or vectors.dtype.kind != "f"
    or labels.shape != vectors.shape[:1]
  ):
    raise RefitError(
      f"{path} has `labels` of shape {labels.shape} and {vectors.dtype} `vectors`"
      f" of shape {vectors.shape}; expected a row of floats for each label."
    )
  return _VectorFile(keys, vectors, **metadata)


def _read_file(path: files.PathLike, encoding: str) -> _VectorFile:
  if is_npz(path):
    return _read_npz(path)
  rows = list(word2vec.read_rows(path, encoding))
  return _VectorFile([key for key, _ in rows], [vector for _, vector in rows])


def _parse_weights(
  source: Sequence[float] | files.PathLike, encoding: str
) -> list[float]:
  """Takes numbers, text that lists them, or the path of such a text file."""
  values: Any = source
  if isinstance(source, str | os.PathLike):
    text = os.path.expanduser(source)
    if not re.fullmatch(r"[-+.,\de\s()\[\]]+", text):
      with files.open_text(text, encoding) as stream:
        text = stream.read(1 << 16)
    values = re.findall(r"[^,\s()\[\]]+", text)
  try:
    weights = np.array(values, float)
  except ValueError, TypeError:
    weights = np.zeros(0)
  if weights.ndim != 1 or not weights.any() or not np.isfinite(weights).all():
    raise RefitError(
      f"layer_weights is {source!r}; expected finite numbers that are not all 0,"
      " such as 0.2,0.8, or a file of them."
    )
  return weights.tolist()


def _create_encoder(
  checkpoint: checkpoints.Checkpoint,
  layers: Sequence[int] | None,
  weights: Sequence[float] | None,
) -> encoders.Encoder:
  if layers is None:
    layers = range(checkpoint.depth + 1) if weights else config.LMMS_LAYERS
  if not all(isinstance(layer, int | np.integer) for layer in layers):
    raise RefitError(
      f"layers is {layers!r}; expected integers, as in [-1, -2]."
    )
  if weights and len(weights) != len(layers):
    raise RefitError(
      f"layer_weights has {len(weights)} values; expected {len(layers)}, for the"
      f" layers {list(layers)}. Name their layers with --config.layers."
    )
  return encoders.Encoder(
    checkpoint,
    (tuple(map(int, layers)),),
    layer_weights=(weights,) if weights else None,
  )


def describe_layers(record: dict[str, Any]) -> str:
  """Formats the layers and weights of an encoder's `record`."""
  layers = ", ".join(map(str, record["layers"][0]))
  if "layer_weights" not in record:
    return f"the sum of layers {layers}"
  weights = ", ".join(f"{weight:g}" for weight in record["layer_weights"][0])
  return f"layers {layers} with weights {weights}"


def _open_encoder(
  path: files.PathLike,
  file: _VectorFile,
  name: str,
  layers: Sequence[int] | None,
  weights: Sequence[float] | None,
) -> tuple[encoders.Encoder, str]:
  """Returns the encoder, and its layers' source: user, file or default."""
  checkpoint = checkpoints.open_checkpoint(name)
  if file.encoder and file.encoder[1:] != [checkpoint.fingerprint]:
    raise RefitError(
      f"{path} was made with {file.encoder[0]}, not with"
      f" {checkpoint.name}. Name that with --encoder."
    )
  is_named = layers is not None or weights is not None
  if not file.layers:
    encoder = _create_encoder(checkpoint, layers, weights)
    return encoder, "user" if is_named else "default"
  encoder = _create_encoder(checkpoint, file.layers, file.layer_weights)
  if (
    is_named
    and _create_encoder(checkpoint, layers, weights).layer_groups
    != encoder.layer_groups
  ):
    raise RefitError(
      f"{path} was made with {describe_layers(encoder.record)}. Omit"
      " --config.layers and --config.layer_weights to use those."
    )
  return encoder, "file"


def _infer_blocks(
  path: files.PathLike,
  width: int,
  encoder: encoders.Encoder,
  static: int | None,
) -> dict[str, int]:
  dim = encoder.dim
  if static is None:
    static = _FASTTEXT_WIDTH if width == 2 * dim + _FASTTEXT_WIDTH else 0
  if static < 0 or width - static not in (dim, 2 * dim):
    raise RefitError(
      f"{path} has {width} numbers a sense, and {encoder.checkpoint.name}"
      f" makes {dim}, or {2 * dim} with glosses. Name the file's own encoder"
      " with --encoder, or its static block's width with --static_dim."
    )
  widths = {
    model.STATIC: static,
    model.GLOSS: width - static - dim,
    model.TAGGED: dim,
  }
  return {name: size for name, size in widths.items() if size}


def _find_sense_ids(
  wordnet: wordnets.WordNet, path: files.PathLike, keys: list[str]
) -> np.ndarray:
  """Returns each key's sense id, or `len(wordnet)` if it is not a sense key."""
  index = {wordnet.get_key(sense): sense for sense in range(len(wordnet))}
  present = set(keys)
  if len(present) != len(keys):
    ((key, count),) = collections.Counter(keys).most_common(1)
    raise RefitError(
      f"{path} has the key {key!r} {count} times. Keep one row for each key."
    )
  index |= {a: index[k] for a, k in wordnet.aliases.items() if k not in present}
  for key in keys:
    if (
      key not in index
      and key not in wordnet.aliases
      and _SENSE_KEY.fullmatch(key)
    ):
      raise RefitError(
        f"{path} is for another WordNet: its key {key} is not in WordNet"
        f" {wordnet.version}, which refit-jax has."
      )
  return np.array([index.get(key, len(wordnet)) for key in keys], np.int32)


def read_model(
  path: files.PathLike,
  wordnet: wordnets.WordNet,
  encoder_name: str,
  layers: Sequence[int] | None = None,
  layer_weights: Sequence[float] | files.PathLike | None = None,
  static_dim: int | None = None,
  encoding: str = "utf-8",
) -> model.ContextualModel:
  """Reads vectors whose blocks are in LMMS's order: static, gloss, annotations.

  Queries sum `layers`, each times its entry of `layer_weights`. Weights alone
  cover every layer, the embeddings first. With neither, the layers are those that
  the file records, or else the last four.
  """
  weights = None
  if layer_weights is not None:
    weights = _parse_weights(layer_weights, encoding)
  # Before the encoder, which may be a long download.
  file = _read_file(path, encoding)
  keys, vectors = file.keys, file.vectors
  if not keys:
    raise RefitError(f"{path} has no vectors.")
  encoder, layer_source = _open_encoder(
    path, file, encoder_name, layers, weights
  )
  blocks = _infer_blocks(path, len(vectors[0]), encoder, static_dim)
  sense_ids = _find_sense_ids(wordnet, path, keys)
  order = np.argsort(sense_ids, kind="stable")
  table = np.empty((len(keys), sum(blocks.values())), np.float16)
  for start in range(0, len(keys), _BLOCK_SIZE):
    part = np.stack(
      [vectors[row] for row in order[start : start + _BLOCK_SIZE]]
    )
    if not (is_finite := np.isfinite(part).all(1)).all():
      key = keys[order[start + is_finite.argmin()]]
      raise RefitError(f"{path} has values that are not finite, for {key!r}.")
    table[start : start + _BLOCK_SIZE] = scoring.normalize_blocks(
      part, list(blocks.values())
    )
  listed_count = int((sense_ids < len(wordnet)).sum())
  other_keys = [keys[row] for row in order[listed_count:]]
  senses = model.SenseVectors(
    table, blocks, sense_ids[order[:listed_count]], other_keys
  )
  record = {
    "method": "lmms",
    "imported": pathlib.Path(path).name,
    "layer_source": layer_source,
  }
  return model.ContextualModel(
    senses,
    english.EnglishCandidates(wordnet),
    encoder.record,
    encoder.encode,
    record,
  )


def write_vectors(
  path: files.PathLike,
  keys: Sequence[str],
  vectors: vector_blocks.Vectors,
  encoder: dict[str, Any] | None = None,
) -> int:
  """Omits the senses that have no vector. Returns the number of rows written."""
  row_blocks = vector_blocks.iterate_blocks(keys, vectors)
  with atomic.stage_output(path) as temporary_path:
    if is_npz(path):
      names, blocks = zip(*row_blocks, strict=True)
      labels = np.array([key for part in names for key in part], str)
      arrays: Any = {"labels": labels, "vectors": np.concatenate(blocks)}
      if encoder:
        arrays["encoder"] = [encoder["name"], encoder["fingerprint"]]
        for name in ("layers", "layer_weights"):
          if len(groups := encoder.get(name, ())) == 1:
            arrays[name] = groups[0]
      with temporary_path.open("wb") as file:
        np.savez(file, **arrays)
      return len(labels)
    for key in keys:
      if "\n" in key or "\r" in key or word2vec.ends_with_decimal(key):
        raise RefitError(
          f"The key {key!r} has a line break or ends in a decimal number, which"
          " only an .npz can hold."
        )
    with xopen.xopen(temporary_path, "wb", threads=0) as stream:
      return vector_blocks.write_lines(stream, row_blocks)
