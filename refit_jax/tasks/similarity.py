"""The similarity of two words in their contexts, of senses, or of vectors."""

from collections.abc import Sequence
from typing import Any

from jaxtyping import Array, Bool
import numpy as np

from refit_jax.core import similarity as core
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import embedding
from refit_jax.tasks import operands
from refit_jax.tasks import results
from refit_jax.text.occurrence import OccurrenceBatch


def _apply_measure(
  measure: core.Measure, first: ragged.Padded, second: ragged.Padded
) -> Array:
  (a, p), (b, q) = first.values, second.values
  score = measure(
    a * first.mask[:, None],
    p * first.mask,
    b * second.mask[:, None],
    q * second.mask,
  )
  if score is None or isinstance(score, tuple | list):
    raise ValueError(
      f"measure returned {type(score).__name__}; expected a scalar"
    )
  if actual_shape := np.shape(score):
    raise ValueError(f"measure returned shape {actual_shape}; expected ()")
  return score


def _list_weighted_senses(
  model: SenseModel, items: Sequence[operands.Operand]
) -> ragged.Ragged:
  """Returns each row's (vectors, posterior). A sense or vector is its only one."""
  fixed = operands.look_up_vectors(model, items)
  has_vector = batch_ops.compute_nonzero_mask(fixed)
  vectors = ragged.Ragged.from_lengths(fixed[has_vector], has_vector)
  weights = vectors.with_values(np.ones(has_vector.sum(), np.float32))
  if occurrences := operands.select_occurrences(items):
    batch, rows = (
      OccurrenceBatch(occurrences.values()),
      np.array([*occurrences]),
    )
    candidates = model.find_candidates(batch)
    posterior = protocol.compute_own_posterior(
      model, model.encode(batch), candidates
    )
    vectors = vectors.replace_rows(rows, candidates.senses)
    weights = weights.replace_rows(rows, posterior)
  return vectors.with_values((vectors.values, weights.values))


def _represent_batch(
  model: SenseModel,
  items: Sequence[operands.Operand],
  measure: str | core.Measure,
) -> tuple[Any, Bool[np.ndarray, " rows"]]:
  """Returns the arguments of `measure`, and which rows have them."""
  if measure == "refitted":  # the model's refit may not be a mixture of senses
    vectors = embedding.compute_vectors(model, items)
    return vectors, batch_ops.compute_nonzero_mask(vectors)
  senses = _list_weighted_senses(model, items)
  return senses, senses.lengths > 0


def check_scores(measure: str | core.Measure, scores: np.ndarray) -> None:
  """Rejects NaN from a function, as it would be read as an unknown word."""
  if callable(measure) and np.isnan(scores).any():
    raise RefitError(
      f"measure={measure!r} returned NaN; expected a number. Padding has zero"
      " vectors and probability 0."
    )


def compute_similarity(
  model: SenseModel,
  pairs: Sequence[tuple[operands.Operand, operands.Operand]],
  measure: str | core.Measure = "refitted",
  second: Inventory | None = None,
) -> list[results.Result[results.Similarity]]:
  """A named `measure` is clipped to [-1, 1], and a function is not.

  The model of `second` reads each pair's second operand, if `model` does not.
  """
  if not (callable(measure) or measure in tuple(core.MEASURES)):
    raise RefitError(
      f"Unknown measure {measure!r}: choose {', '.join(core.MEASURES)}."
    )
  models = (model, model if second is None else second.sense_model)
  (operand1, mask1), (operand2, mask2) = map(
    _represent_batch,
    models,
    zip(*pairs, strict=True),
    (measure, measure),
    strict=True,
  )
  if measure == "refitted":
    scores = ragged.map_rows(core.cosine, operand1, operand2)
  else:
    function = measure if callable(measure) else core.MEASURES[measure]
    shared = (batch_ops.wrap_function(function),)
    scores = ragged.map_rows(_apply_measure, operand1, operand2, shared=shared)
  check_scores(measure, scores[mask1 & mask2])
  values = (scores if callable(measure) else np.clip(scores, -1, 1)).tolist()
  return [
    {
      "word1": operands.get_word(a),
      "word2": operands.get_word(b),
      "similarity": values[row],
    }
    if mask1[row] and mask2[row]
    else operands.create_no_vector_error(b if mask1[row] else a)
    for row, (a, b) in enumerate(pairs)
  ]
