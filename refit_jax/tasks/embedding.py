"""Tasks on a model's own senses: their posterior, and the refitted vector."""

from collections.abc import Sequence

from jaxtyping import Float
import numpy as np

from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import batches
from refit_jax.tasks import operands
from refit_jax.tasks import results
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch


def require_vectors(
  model: SenseModel, occurrences: Sequence[Occurrence]
) -> Float[np.ndarray, "n dim"]:
  """Returns refitted vectors, or raises for the first occurrence that has none."""
  vectors = protocol.refit_occurrences(model, occurrences)
  if not (has_vector := batch_ops.compute_nonzero_mask(vectors)).all():
    raise batches.create_unknown_error(occurrences[int(has_vector.argmin())])
  return vectors


def compute_vectors(
  model: SenseModel, items: Sequence[operands.Operand]
) -> Float[np.ndarray, "n dim"]:
  """Refits the occurrences among `items`. An item with no vector gives zeros."""
  vectors = operands.look_up_vectors(model, items)
  if occurrences := operands.select_occurrences(items):
    refitted = protocol.refit_occurrences(model, occurrences.values())
    vectors[list(occurrences)] = refitted
  return vectors


def embed_occurrences(
  model: SenseModel, items: Sequence[operands.Operand]
) -> list[results.Result[results.Embedding]]:
  vectors = compute_vectors(model, items)
  mask = batch_ops.compute_nonzero_mask(vectors).tolist()
  return [
    {**operands.describe_operand(item), "vector": vector}
    if has_vector
    else operands.create_no_vector_error(item)
    for item, vector, has_vector in zip(items, vectors, mask, strict=True)
  ]


def list_senses(
  model: SenseModel, occurrences: Sequence[Occurrence]
) -> list[results.Result[results.SenseList]]:
  """Lists each target's senses in the model's order, with prior and posterior."""
  batch = OccurrenceBatch(occurrences)
  candidates = model.find_candidates(batch)
  posterior = protocol.compute_own_posterior(
    model, model.encode(batch), candidates
  )
  ids, priors = candidates.ids, protocol.get_own_prior(model, candidates)
  keys = {s: model.senses.get_name(s).key for s in set(ids.values.tolist())}
  columns = (
    column.tolist() for column in (ids.values, priors, posterior.values)
  )
  senses = ids.with_values(
    [
      results.ModelSense(
        id=keys[sense_id], prior=prior, probability=probability
      )
      for sense_id, prior, probability in zip(*columns, strict=True)
    ]
  )
  return [
    {**batches.describe_target(target), "senses": senses[row]}
    if senses[row]
    else batches.create_unknown_error(target)
    for row, target in enumerate(batch)
  ]
