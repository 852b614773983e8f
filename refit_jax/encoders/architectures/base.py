"""What an architecture defines: its config, its tensors, and three functions."""

import abc
from collections.abc import Mapping
import dataclasses
from typing import Any, ClassVar, NamedTuple, Self

from jaxtyping import Array, Int

from refit_jax.encoders import layers
from refit_jax.encoders.batch import Tokens
from refit_jax.encoders.layers import DropoutKey
from refit_jax.encoders.layers import States
from refit_jax.encoders.layers import Weights

type Config = Mapping[str, Any]  # the contents of config.json

# A key of a distilled encoder's config. See `Architecture.marks_capitals`.
MARKS_CAPITALS = "refit_marks_capitals"


class Params[Leaf](NamedTuple):
  """An encoder's parameters by role, each one tensor of its checkpoint."""

  shared: dict[str, Leaf]  # embeddings, and all else outside the layers
  layers: list[dict[str, Leaf]]


@dataclasses.dataclass(frozen=True)
class TensorSpec:
  name: str  # in the checkpoint, without the base model's prefix
  shape: tuple[int, ...]  # in the checkpoint
  is_dense: bool = False  # if so, `Params` holds its transpose


def describe_module(
  role: str, name: str, shape: tuple[int, ...], has_bias: bool = True
) -> dict[str, TensorSpec]:
  """Describes a dense layer of `shape` (outputs, inputs), or a layer norm."""
  specs = {
    f"{role}.weight": TensorSpec(f"{name}.weight", shape, len(shape) == 2)
  }
  if has_bias:
    specs[f"{role}.bias"] = TensorSpec(f"{name}.bias", shape[:1])
  return specs


def get_size(config: Config, key: str, default: int | None = None) -> int:
  value = config.get(key, default)
  if not isinstance(value, int) or value < 1:
    raise ValueError(f"{key} is {value!r}; expected a positive integer")
  return value


def require_value(config: Config, key: str, expected: Any) -> None:
  """Rejects a variant that is not implemented. An absent `key` is accepted."""
  if (actual := config.get(key)) not in (None, expected):
    raise ValueError(f"{key} is {actual!r}; only {expected!r} is supported")


class DropoutRates(NamedTuple):
  embedding: float
  attention: float
  attention_output: float
  mlp: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture(abc.ABC):
  """An encoder without its parameters. Hashable, so a static argument of `jit`."""

  tensor_prefix: ClassVar[str]  # of the base model, in a checkpoint with a head

  vocabulary_size: int
  dim: int
  mlp_dim: int
  layer_count: int
  head_count: int
  max_tokens: int
  epsilon: float
  dropout: DropoutRates
  compute_dtype: str = "float32"
  # If set, a token that starts with a capital has `vocabulary_size` added to its
  # id, and has token type 1. This gives an uncased encoder the letter case.
  marks_capitals: bool = False

  def __post_init__(self) -> None:
    if self.dim % self.head_count:
      raise ValueError(
        f"the hidden size {self.dim} is not a multiple of the number of"
        f" attention heads, {self.head_count}"
      )

  @classmethod
  @abc.abstractmethod
  def from_config(cls, config: Config) -> Self:
    """Raises ValueError for a `config` that is invalid or not supported."""

  @abc.abstractmethod
  def describe_tensors(self) -> Params[TensorSpec]:
    """Maps each parameter to its tensor in a checkpoint."""

  @abc.abstractmethod
  def embed_tokens(
    self, shared: Weights, tokens: Tokens, key: DropoutKey
  ) -> States:
    """Computes hidden state 0."""

  def get_layer_inputs(self, params: Params[Array], index: int) -> Weights:
    """Returns the `weights` of `apply_layer`: one structure for every `index`.

    Layers differ only in these values, so they share one compiled program.
    """
    return params.layers[index]

  @abc.abstractmethod
  def apply_layer(
    self,
    weights: Weights,
    states: States,
    segment_ids: Int[Array, "rows width"],
    key: DropoutKey,
  ) -> States:
    """Computes the next hidden state."""

  def finalize_states(self, shared: Weights, states: States) -> States:
    """Maps the top layer's output to the last hidden state, token by token."""
    return states

  def apply_dense(self, weights: Weights, role: str, states: States) -> States:
    return layers.apply_dense(weights, role, states, self.compute_dtype)

  def apply_norm(self, weights: Weights, role: str, states: States) -> States:
    return layers.apply_layer_norm(weights, role, states, self.epsilon)


def parse_sizes(config: Config) -> dict[str, Any]:
  """Reads the `Architecture` fields that most configs name alike."""
  keys = {
    "vocabulary_size": "vocab_size",
    "dim": "hidden_size",
    "mlp_dim": "intermediate_size",
    "layer_count": "num_hidden_layers",
    "head_count": "num_attention_heads",
    "max_tokens": "max_position_embeddings",
  }
  return {field: get_size(config, key) for field, key in keys.items()}
