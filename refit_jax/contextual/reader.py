"""The reader: a small network that chooses among the analyses of a span.

Choice 0 is "no sense": a function word, a name that the lexicon lacks, or words
that do not form the phrase. Each other choice is a lemma and a part of speech.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
import numpy as np

from refit_jax.core.likelihood import EXACT

_PREFIX = "reader."
_KEYS = (
  *("mean", "std", "span_matrix", "token_matrices", "embeddings"),
  *("context_matrix", "class_vectors", "query_matrix", "choice_matrix"),
  "output_vector",
)


class Inputs(NamedTuple):
  """One span, or a batch with a leading axis."""

  # Of the span, its last token, the token before it, and the two after it.
  vectors: Float[Any, "5 width"]
  span_ids: Int[Any, " span_features"]  # rows of `Reader.embeddings`
  choice_ids: Int[Any, "choices choice_features"]  # likewise
  choice_values: Float[Any, "choices values"]
  class_ids: Int[Any, " choices"]
  mask: Bool[Any, " choices"]


class Reader(NamedTuple):
  mean: Float[Any, " width"]  # of the encoder's vectors; not trained
  std: Float[Any, " width"]  # likewise
  span_matrix: Float[Any, "width hidden"]
  token_matrices: Float[Any, "4 width token_dim"]
  embeddings: Float[Any, "buckets embedding_dim"]
  context_matrix: Float[Any, "context_dim hidden"]
  class_vectors: Float[Any, "classes hidden"]
  query_matrix: Float[Any, "hidden choice_hidden"]
  choice_matrix: Float[Any, "choice_dim choice_hidden"]
  output_vector: Float[Any, " choice_hidden"]


class Dropout(NamedTuple):
  """Factors for one span, which are 1 at inference."""

  span_ids: Any = 1.0
  choice_ids: Any = 1.0
  vectors: Any = 1.0
  hidden: Any = 1.0


def compute_log_probabilities(
  reader: Reader, inputs: Inputs, dropout: Dropout | None = None
) -> Float[Array, " choices"]:
  """Returns log P(choice | span), with -inf outside `inputs.mask`."""

  def multiply(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision=EXACT)

  def embed_ids(ids: Array, factors: Any) -> Array:
    rows = reader.embeddings[ids].astype(jnp.float32)
    return (rows * factors).reshape(*ids.shape[:-1], -1)

  dropout = dropout or Dropout()
  # Punctuation has a vector of zeros.
  has_vector = jnp.any(inputs.vectors != 0, 1, keepdims=True)
  vectors = (inputs.vectors - reader.mean) / reader.std
  vectors *= has_vector * dropout.vectors
  tokens = jnp.einsum(
    "tw,twd->td", vectors[1:], reader.token_matrices, precision=EXACT
  )
  context = jnp.concat(
    [tokens.ravel(), embed_ids(inputs.span_ids, dropout.span_ids)]
  )
  hidden = dropout.hidden * jax.nn.relu(
    multiply(vectors[0], reader.span_matrix)
    + multiply(context, reader.context_matrix)
  )
  choices = jnp.concat(
    [inputs.choice_values, embed_ids(inputs.choice_ids, dropout.choice_ids)],
    axis=1,
  )
  choice_hidden = jax.nn.relu(
    multiply(hidden, reader.query_matrix)
    + multiply(choices, reader.choice_matrix)
  )
  logits = multiply(reader.class_vectors, hidden)[inputs.class_ids]
  logits += multiply(choice_hidden, reader.output_vector)
  return jax.nn.log_softmax(logits, where=inputs.mask)


def serialize_reader(reader: Reader) -> dict[str, np.ndarray]:
  return {
    _PREFIX + key: np.asarray(array)
    for key, array in zip(_KEYS, reader, strict=True)
  }


def deserialize_reader(arrays: Mapping[str, Any]) -> Reader | None:
  if not any(key.startswith(_PREFIX) for key in arrays):
    return None
  return Reader(*(arrays[_PREFIX + key] for key in _KEYS))
