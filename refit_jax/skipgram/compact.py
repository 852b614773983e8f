"""Shrinks a trained model to a size in bytes."""

import dataclasses

import numpy as np

from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.storage.quantization import QuantizedTable


def compute_size(model: SkipGramModel) -> int:
  return sum(array.nbytes for array in model.serialize().arrays.values())


def _narrow_dtype(counts: np.ndarray) -> np.ndarray:
  return counts.astype(np.min_scalar_type(counts.max()))


def compact_model(model: SkipGramModel, max_bytes: int) -> SkipGramModel:
  """Keeps every word, and as many 4-bit sense vectors as fit in `max_bytes`.

  Dropping senses costs more accuracy than quantizing them. A word's most probable
  sense always stays. Others are dropped in ascending order of count times prior.
  """
  original = model.weights
  prior = ragged.Ragged(original.prior, original.offsets)
  importance = (
    original.prior * original.prior * original.frequencies[prior.segment_ids]
  )
  importance[prior.argmax()] = np.inf
  nodes, senses = (
    QuantizedTable(table.values, table.scales.astype(np.float16))
    for table in (original.nodes.quantize(), original.senses.quantize(bits=4))
  )
  quantized = dataclasses.replace(
    original,
    nodes=nodes,
    senses=senses,
    frequencies=_narrow_dtype(original.frequencies),
    slots=_narrow_dtype(original.slots),
  )
  excess = (
    compute_size(dataclasses.replace(model, weights=quantized)) - max_bytes
  )
  bytes_per_sense = sum(
    array[0].nbytes for array in (*senses, quantized.slots, original.prior)
  )
  count = len(importance) - max(-(-excess // bytes_per_sense), 0)
  if count < len(original.words):
    raise RefitError(f"{max_bytes:,} bytes can't hold one sense of each word.")
  kept_ids = np.sort(np.argsort(-importance, kind="stable")[:count])
  kept_prior = ragged.Ragged.from_lengths(
    original.prior[kept_ids], np.bincount(prior.segment_ids[kept_ids])
  )
  weights = dataclasses.replace(
    quantized,
    senses=QuantizedTable(senses.values[kept_ids], senses.scales[kept_ids]),
    offsets=kept_prior.offsets.astype(np.int32),
    slots=quantized.slots[kept_ids],
    prior=(
      kept_prior.values / kept_prior.sum_rows()[kept_prior.segment_ids]
    ).astype(np.float32),
  )
  return dataclasses.replace(model, weights=weights)
