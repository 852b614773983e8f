"""A checkpoint's config, tokenizer and tensors, and their map to parameters."""

from collections.abc import Callable, Iterable, Mapping
import dataclasses
import functools
import hashlib
import json
import os
import pathlib
from typing import Any

import jax
from jaxtyping import Array
import numpy as np
lazy import safetensors
lazy from safetensors import numpy as safetensors_numpy

from refit_jax.encoders import adaptation
from refit_jax.encoders import architectures
from refit_jax.encoders import files
from refit_jax.encoders import hub
from refit_jax.encoders.architectures.base import MARKS_CAPITALS
from refit_jax.encoders.architectures.base import Architecture
from refit_jax.encoders.architectures.base import Params
from refit_jax.encoders.architectures.base import TensorSpec
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic

_FLOAT_DTYPES = ("F16", "BF16", "F32", "F64")
_FINGERPRINTED_TYPES = ("bert", "roberta", "xlm-roberta")

type TensorReaders = Mapping[str, Callable[[], np.ndarray]]


@functools.partial(jax.jit, static_argnums=1)
def _transpose_weight(weight: Array, dtype: str) -> Array:
  return weight.T.astype(dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class Checkpoint:
  """Tensors are read on demand, from `directory` or else from memory."""

  name: str
  config: dict[str, Any]
  tokenizer_json: bytes = dataclasses.field(repr=False)
  tensor_readers: TensorReaders = dataclasses.field(repr=False)
  compute_digest: Callable[[], str]
  directory: pathlib.Path | None = None
  revision: str | None = None  # the hub's commit
  # Both are set in the result of `add_difference`.
  pretrained: Checkpoint | None = None
  difference: Mapping[str, np.ndarray] | None = dataclasses.field(
    default=None, repr=False
  )

  @functools.cached_property
  def architecture(self) -> Architecture:
    return architectures.parse_architecture(self.name, self.config)

  @property
  def depth(self) -> int:
    return self.architecture.layer_count

  @property
  def dim(self) -> int:
    return self.architecture.dim

  @functools.cached_property
  def digest(self) -> str:
    """A SHA-256 of the config, the tokenizer and all weights."""
    return self.compute_digest()

  @functools.cached_property
  def fingerprint(self) -> str:
    """A hash of a few tensors: all that older models and .npz files record."""
    if self.config["model_type"] not in _FINGERPRINTED_TYPES:
      return self.digest[:16]
    layers = self.architecture.describe_tensors().layers
    roles = ("attention_output.bias", "mlp_output.bias")
    specs = [layer[role] for layer in layers for role in roles]
    digest = hashlib.sha256()
    for spec in (*specs, layers[0]["key.weight"]):
      digest.update(self.read_tensor(spec.name).data)
    return digest.hexdigest()[:16]

  @functools.cached_property
  def _tokenizer(self) -> Any:
    return files.parse_tokenizer(
      self.name,
      pathlib.Path(self.directory or "", files.TOKENIZER),
      self.tokenizer_json,
      self.architecture.vocabulary_size,
    )

  def get_tokenizer(self) -> Any:
    return self._tokenizer

  def read_tensor(self, name: str) -> np.ndarray:
    return self.tensor_readers[name]().astype(np.float32, copy=False)

  def load_params(
    self, layer_count: int | None = None, dense_dtype: str = "float32"
  ) -> Params[Array]:
    """Loads the first `layer_count` layers, or all, onto the default device."""

    def load_tensor(spec: TensorSpec) -> Array:
      tensor = self.read_tensor(spec.name)
      if spec.is_dense:
        return _transpose_weight(tensor, dense_dtype)
      return jax.device_put(tensor)

    shared, layers = self.architecture.describe_tensors()
    return jax.tree.map(load_tensor, Params(shared, layers[:layer_count]))

  def replace_params(
    self, params: Params[Array], storage_dtype: str = "float32"
  ) -> Checkpoint:
    """Returns an in-memory checkpoint. Layers above `params` keep their weights."""
    shared, layers = self.architecture.describe_tensors()
    tensors: dict[str, np.ndarray] = {}

    def store_tensor(spec: TensorSpec, value: Array) -> None:
      tensor = np.asarray(value).T if spec.is_dense else np.asarray(value)
      _check_shape(self.name, spec, tensor.shape)
      tensors[spec.name] = np.array(tensor, storage_dtype, order="C")

    specs = Params(shared, layers[: len(params.layers)])
    jax.tree.map(store_tensor, specs, params)
    for name in self.tensor_readers.keys() - tensors.keys():
      tensors[name] = self.read_tensor(name).astype(storage_dtype, copy=False)
    return create_checkpoint(
      self.name, self.config, self.tokenizer_json, tensors
    )

  def add_difference(self, arrays: Mapping[str, np.ndarray]) -> Checkpoint:
    """Returns this encoder plus the `arrays` of `adaptation.compress_difference`.

    A model that uses the result stores only `arrays`.
    """

    def read_sum(name: str) -> np.ndarray:
      tensor = self.read_tensor(name)
      if (change := adaptation.expand_difference(arrays, name)) is None:
        return tensor
      _check_shape(self.name, TensorSpec(name, tensor.shape), change.shape)
      return tensor + change

    def compute_digest() -> str:
      weight_digests = (self.digest, *_hash_tensors(arrays))
      return _combine_digests(self.config, self.tokenizer_json, weight_digests)

    return Checkpoint(
      self.name,
      self.config,
      self.tokenizer_json,
      {name: functools.partial(read_sum, name) for name in self.tensor_readers},
      compute_digest,
      pretrained=self,
      difference=arrays,
    )

  def mark_capitals(self) -> Checkpoint:
    """Gives an uncased BERT an input for letter case, which starts with no effect.

    Returns any other encoder unchanged. See `Architecture.marks_capitals`.
    """
    shared = self.architecture.describe_tensors().shared
    spec, encode = shared.get("token_type_embeddings"), self._tokenizer.encode
    is_cased = (
      self.architecture.marks_capitals or encode("A").ids != encode("a").ids
    )
    if is_cased or not spec or spec.shape[0] < 2:
      return self
    tensors = self.read_tensors()
    tensors[spec.name] = tensors[spec.name][[0] * spec.shape[0]]
    config = self.config | {MARKS_CAPITALS: True}
    return create_checkpoint(self.name, config, self.tokenizer_json, tensors)

  def read_tensors(self) -> dict[str, np.ndarray]:
    """Reads every tensor: as float16 if it is stored so, and else as float32."""
    tensors = {name: read() for name, read in self.tensor_readers.items()}
    return {
      name: t if t.dtype == np.float16 else t.astype(np.float32, copy=False)
      for name, t in tensors.items()
    }

  def copy_to_memory(self) -> Checkpoint:
    """Returns the same encoder, independent of `directory`."""
    return create_checkpoint(
      self.name,
      self.config,
      self.tokenizer_json,
      self.read_tensors(),
      self.digest,
    )

  def save(self, output_directory: str | os.PathLike[str]) -> None:
    """Writes the base model, for `open_checkpoint` and transformers' AutoModel."""
    path = pathlib.Path(output_directory).expanduser()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
      raise RefitError(f"{path} exists. Choose another output_directory.")
    stale_keys = ("architectures", "dtype", "torch_dtype")
    config = {k: v for k, v in self.config.items() if k not in stale_keys}
    tokenizer_config = {
      # An architecture's own class would replace parts of tokenizer.json.
      "tokenizer_class": "PreTrainedTokenizerFast",
      "pad_token": self._tokenizer.id_to_token(config.get("pad_token_id") or 0),
      "model_max_length": self.architecture.max_tokens,
    }
    with atomic.stage_output(path) as temporary_path:
      temporary_path.mkdir()
      (temporary_path / files.CONFIG).write_text(json.dumps(config, indent=2))
      (temporary_path / files.TOKENIZER).write_bytes(self.tokenizer_json)
      (temporary_path / "tokenizer_config.json").write_text(
        json.dumps(tokenizer_config, indent=2)
      )
      safetensors_numpy.save_file(
        self.read_tensors(), temporary_path / files.WEIGHTS, {"format": "pt"}
      )


def _check_shape(name: str, spec: TensorSpec, shape: Iterable[int]) -> None:
  if tuple(shape) != spec.shape:
    raise RefitError(
      f"The encoder {name} has a tensor {spec.name} of shape {tuple(shape)};"
      f" its {files.CONFIG} implies {spec.shape}."
    )


def _hash_tensors(tensors: Mapping[str, np.ndarray]) -> Iterable[Any]:
  for key, tensor in sorted(tensors.items()):
    yield key, tensor.dtype.name, hashlib.sha256(tensor.data).hexdigest()


def _combine_digests(
  config: dict[str, Any], tokenizer_json: bytes, weight_digests: Iterable[Any]
) -> str:
  parts = [config, hashlib.sha256(tokenizer_json).hexdigest(), *weight_digests]
  return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def create_checkpoint(
  name: str,
  config: dict[str, Any],
  tokenizer_json: bytes,
  tensors: Mapping[str, np.ndarray],
  digest: str | None = None,
) -> Checkpoint:
  """Creates an in-memory checkpoint. A known `digest` saves hashing `tensors`."""

  def compute_digest() -> str:
    weight_digests = _hash_tensors(tensors)
    return digest or _combine_digests(config, tokenizer_json, weight_digests)

  readers = {key: tensor.view for key, tensor in tensors.items()}
  return Checkpoint(name, config, tokenizer_json, readers, compute_digest)


def _open_tensors(
  name: str, paths: list[pathlib.Path], architecture: Architecture
) -> TensorReaders:
  """Checks the dtype and shape of each required tensor, from the headers alone."""
  locations = {}
  for path in paths:
    try:
      handle = safetensors.safe_open(path, "numpy")
    except safetensors.SafetensorError as error:
      raise files.create_corrupt_error(path, error) from error
    for key in handle.keys():  # noqa: SIM118
      base_key = key.removeprefix(architecture.tensor_prefix)
      base_key = base_key.replace(".gamma", ".weight").replace(".beta", ".bias")
      locations[base_key] = handle, key
  readers = {}
  for spec in jax.tree.leaves(architecture.describe_tensors()):
    if spec.name not in locations:
      raise RefitError(f"The encoder {name} has no tensor {spec.name}.")
    handle, key = locations[spec.name]
    header = handle.get_slice(key)
    if header.get_dtype() not in _FLOAT_DTYPES:
      raise RefitError(
        f"The encoder {name} has quantized weights: {key} has dtype"
        f" {header.get_dtype()}; expected one of {', '.join(_FLOAT_DTYPES)}."
        " Use the checkpoint that it was quantized from."
      )
    _check_shape(name, spec, header.get_shape())
    readers[spec.name] = functools.partial(handle.get_tensor, key)
  return readers


def open_checkpoint(name: str) -> Checkpoint:
  """Opens and validates a directory, or the hub's [OWNER/]REPOSITORY[@REVISION]."""
  directory, revision = pathlib.Path(name).expanduser(), None
  if name and directory.is_dir():
    name = str(directory.resolve())
  elif hub.is_repository_name(name) and not directory.is_file():
    directory = hub.find_snapshot(name) or hub.download_snapshot(name)
    name, revision = name.partition("@")[0], directory.name
  else:
    problem = "is a file" if directory.is_file() else "does not exist"
    raise RefitError(
      f"The encoder {name!r} {problem}; expected a checkpoint's directory, or"
      " OWNER/NAME on the Hugging Face hub."
    )
  if missing_files := files.list_missing_files(directory):
    raise files.create_missing_error(name, missing_files)
  config = files.read_json(directory / files.CONFIG)
  architecture = architectures.parse_architecture(name, config)
  tokenizer_json = (directory / files.TOKENIZER).read_bytes()
  paths = [directory / file for file in files.list_weight_files(directory)]

  def compute_digest() -> str:
    weight_digests = (
      (revision and hub.get_blob_digest(path))
      or files.compute_file_digest(path)
      for path in paths
    )
    return _combine_digests(config, tokenizer_json, weight_digests)

  readers = _open_tensors(name, paths, architecture)
  checkpoint = Checkpoint(
    name, config, tokenizer_json, readers, compute_digest, directory, revision
  )
  checkpoint.get_tokenizer()
  return checkpoint
