"""A checkpoint with its settings: for inference on text, and for training."""

from collections.abc import Iterator, Sequence
import dataclasses
import functools
import itertools
import math
from typing import Any

from jaxtyping import Array, Float
import numpy as np

from refit_jax.encoders import checkpoints
from refit_jax.encoders import files
from refit_jax.encoders import forward
from refit_jax.encoders import packing
from refit_jax.encoders import records
from refit_jax.encoders import windows
from refit_jax.encoders.architectures.base import DropoutRates
from refit_jax.encoders.architectures.base import Params
from refit_jax.encoders.batch import Batch
from refit_jax.encoders.layers import DropoutKey
from refit_jax.runtime import devices
from refit_jax.runtime.errors import RefitError
from refit_jax.text.spans import Span

PRECISIONS = ("auto", "float32", "bfloat16")


def _prefetch_one[T](items: Iterator[T]) -> Iterator[T]:
  """Starts the next item before yielding one, so that the device never waits."""
  pairs: Any = itertools.pairwise(itertools.chain(items, [None]))
  return (item for item, _ in pairs)


@dataclasses.dataclass(frozen=True, eq=False)
class Encoder:
  """Maps a span to the concatenated sums of each group of layers.

  Layer 0 is the embeddings, and -1 is the top. Weights load on first use.

  To train it:

    params = encoder.load_trainable_params()
    for batch in encoder.create_training_batches(spans, row_count=8):
      ...  # differentiate encoder.encode_spans(params, batch, dropout_key)
    encoder = encoder.replace_params(params)
  """

  checkpoint: checkpoints.Checkpoint
  groups: Sequence[Sequence[int]] = ((-1, -2, -3, -4),)
  precision: str = "auto"
  window: int = 512  # the most tokens in one pass
  # RoBERTa tokenizes a text's first word like any other only after a space.
  prefix: str = ""
  # One weight for each entry of `groups`. By default, all are 1.
  layer_weights: Sequence[Sequence[float]] | None = None
  # Replaces the checkpoint's rates. Dropout also needs a `dropout_key`.
  dropout_rate: float | None = None

  def __post_init__(self) -> None:
    depth = self.checkpoint.depth
    if self.precision not in PRECISIONS:
      raise RefitError(
        f"Unknown precision {self.precision!r}: choose {', '.join(PRECISIONS)}."
      )
    for group in self.groups:
      if not group or not all(-depth - 1 <= index <= depth for index in group):
        raise RefitError(
          f"The layers {tuple(group)} are not among the encoder's: 0 to"
          f" {depth}, or -1 for the top."
        )
    if (weights := self.layer_weights) is not None and (
      list(map(len, weights)) != list(map(len, self.groups))
      or not all(map(math.isfinite, itertools.chain(*weights)))
    ):
      raise RefitError(
        f"layer_weights is {weights}; expected one finite number for each of"
        f" the layers {self.groups}."
      )
    if self.max_tokens < 3:
      raise RefitError(
        f"window is {self.window}, and the encoder has"
        f" {self.checkpoint.architecture.max_tokens} positions; expected 3 or"
        " more of each, for one token between two special tokens."
      )
    if not 0 <= (self.dropout_rate or 0) < 1:
      raise RefitError(
        f"dropout_rate is {self.dropout_rate}; expected 0 or more, and below 1."
      )

  def __reduce__(self) -> tuple[Any, ...]:
    return records.open_record, (self.record, self.precision, self.dropout_rate)

  @property
  def dim(self) -> int:
    return self.checkpoint.dim * len(self.groups)

  @property
  def max_tokens(self) -> int:
    return min(self.checkpoint.architecture.max_tokens, self.window)

  @functools.cached_property
  def dtype(self) -> str:
    """The type of the operands of dense layers."""
    if self.precision != "auto":
      return self.precision
    return "bfloat16" if devices.has_bfloat16() else "float32"

  @functools.cached_property
  def layer_groups(self) -> tuple[tuple[tuple[int, float], ...], ...]:
    """Each group as (layer index, weight) pairs, with ascending indices from 0."""
    count = self.checkpoint.depth + 1
    weights = self.layer_weights or [[1] * len(group) for group in self.groups]
    return tuple(
      tuple(
        sorted((int(i) % count, float(w)) for i, w in zip(*pair, strict=True))
      )
      for pair in zip(self.groups, weights, strict=True)
    )

  @property
  def layers(self) -> list[list[int]]:
    return [[index for index, _ in group] for group in self.layer_groups]

  @functools.cached_property
  def network(self) -> forward.Network:
    changes: dict[str, Any] = {"compute_dtype": self.dtype}
    if self.dropout_rate is not None:
      changes["dropout"] = DropoutRates(*[self.dropout_rate] * 4)
    architecture = dataclasses.replace(self.checkpoint.architecture, **changes)
    return forward.Network(architecture, self.layer_groups)

  @property
  def record(self) -> records.Record:
    return records.create_record(self)

  @property
  def tokenizer(self) -> Any:
    return self.checkpoint.get_tokenizer()

  def _load_params(self, dense_dtype: str) -> Params[Array]:
    layer_count = max(self.network.layer_indices)
    return devices.replicate_tree(
      self.checkpoint.load_params(layer_count, dense_dtype)
    )

  @functools.cached_property
  def _inference_params(self) -> Params[Array]:
    return self._load_params(self.dtype)

  def load_trainable_params(self) -> Params[Array]:
    """Loads float32 parameters, up to the highest layer in `groups`."""
    return self._load_params("float32")

  def replace_params(
    self, params: Params[Array], storage_dtype: str = "float32"
  ) -> Encoder:
    """Returns an encoder with `params`. A model that uses it stores its weights."""
    checkpoint = self.checkpoint.replace_params(params, storage_dtype)
    return dataclasses.replace(self, checkpoint=checkpoint)

  def create_windows(self, spans: Sequence[Span]) -> windows.Windows:
    architecture = self.checkpoint.architecture
    capital_offset = architecture.vocabulary_size * architecture.marks_capitals
    result = windows.create_windows(
      self.tokenizer, spans, self.max_tokens, self.prefix, capital_offset
    )
    # A vocabulary with gaps has ids beyond its size.
    files.check_token_id(
      self.checkpoint.name,
      result.token_ids.values.max(initial=0),
      architecture.vocabulary_size + capital_offset,
    )
    return result

  def create_training_batches(
    self,
    spans: Sequence[Span],
    row_count: int,
    max_spans: int | None = None,
    rng: np.random.Generator | None = None,
  ) -> Iterator[Batch]:
    """See `packing.create_training_batches`. A row has `max_tokens` tokens."""
    return packing.create_training_batches(
      self.create_windows(spans), row_count, self.max_tokens, max_spans, rng
    )

  def encode_spans(
    self,
    params: Params[Array],
    batch: Batch,
    dropout_key: DropoutKey = None,
    rematerialize: bool = False,
  ) -> Float[Array, "spans dim"]:
    """`forward.encode_spans` for this encoder's network: a pure function."""
    return forward.encode_spans(
      self.network, params, batch, dropout_key, rematerialize
    )

  def _run_batches(
    self, batches: list[Batch]
  ) -> list[tuple[np.ndarray, Array]]:
    network, params = self.network, self._inference_params
    states = forward.compute_hidden_states(
      network, params, devices.shard_tree(batches[0].tokens)
    )
    return [
      (
        ids,
        forward.pool_spans(network, len(ids), params.shared, states, pooling),
      )
      for _, pooling, ids in batches
    ]

  def encode(self, spans: Sequence[Span]) -> Float[np.ndarray, "spans dim"]:
    """A span with no tokens, such as a control character, gives zeros."""
    batches = packing.create_inference_batches(
      self.create_windows(spans), self.max_tokens
    )
    vectors = np.zeros((len(spans), self.dim), np.float32)
    for outputs in _prefetch_one(map(self._run_batches, batches)):
      for span_ids, output in outputs:
        count = np.count_nonzero(span_ids >= 0)
        vectors[span_ids[:count]] += np.asarray(output)[:count]
    return vectors
