"""Gives the functions of `core` a model's real inputs, as padded arrays."""

from collections.abc import Sequence

import numpy as np

from refit_jax.core.smoothing import SenseInputs
from refit_jax.sense_model import protocol
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import batches
from refit_jax.tasks import results
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch


def _list_inputs(
  model: SenseModel, occurrences: Sequence[Occurrence]
) -> list[SenseInputs | None]:
  """Returns unpadded inputs, or None for an occurrence that has no senses."""
  batch = OccurrenceBatch(occurrences)
  contexts, candidates = model.encode(batch), model.find_candidates(batch)
  scores = protocol.compute_scores(model, contexts, candidates.senses)
  log_prior = np.log(protocol.get_own_prior(model, candidates))
  mask = np.ones(len(scores), bool)
  columns = [
    candidates.ids.with_values(values)
    for values in (candidates.vectors, scores, log_prior, mask)
  ]
  lengths = np.full(len(batch), contexts.temperature)
  return [
    SenseInputs._make([*(column[row] for column in columns), lengths[row]])
    if sense_count
    else None
    for row, sense_count in enumerate(candidates.ids.lengths)
  ]


def list_input_rows(
  model: SenseModel, occurrences: Sequence[Occurrence]
) -> list[results.Result[batches.Row]]:
  return [
    {"inputs": inputs} if inputs else batches.create_unknown_error(target)
    for target, inputs in zip(
      occurrences, _list_inputs(model, occurrences), strict=True
    )
  ]


def pad_inputs(rows: Sequence[SenseInputs | None], dim: int) -> SenseInputs:
  """Pads to the highest sense count. A row of None has an all-False mask."""
  sense_counts = np.array([np.size(row.mask) if row else 0 for row in rows])
  mask = np.arange(sense_counts.max(initial=1)) < sense_counts[:, None]
  vectors = np.zeros((*mask.shape, dim), np.float32)
  log_likelihood, log_prior = np.zeros((2, *mask.shape), np.float32)
  lengths = np.ones(len(rows), np.float32)
  for index, row in enumerate(rows):
    if row:
      senses = index, slice(sense_counts[index])
      vectors[senses], lengths[index] = row.vectors, row.length
      log_likelihood[senses] = row.log_likelihood
      log_prior[senses] = row.log_prior
  return SenseInputs(vectors, log_likelihood, log_prior, mask, lengths)


def compute_inputs(
  model: SenseModel, occurrences: Sequence[Occurrence]
) -> SenseInputs:
  """Returns a row for each of `occurrences`, with no warning for unknown words."""
  blocks = batches.split_blocks(occurrences)
  rows = [row for block in blocks for row in _list_inputs(model, block)]
  return pad_inputs(rows, model.senses.dim)
