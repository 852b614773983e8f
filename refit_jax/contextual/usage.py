"""A contextual model's `UsageSpace`, from one encoder pass.

Its blocks are the word's vector; that vector without the direction that its form
has in isolation; the passage's topic, likewise; and the expected sense.
"""

from collections.abc import Callable
import functools

import numpy as np

from refit_jax.contextual import matcher
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model import usage
from refit_jax.text.occurrence import OccurrenceBatch

# Chosen on MASC and pseudo-words, with models of about this `cosine_temperature`.
_REFERENCE_TEMPERATURE = 0.055
_MIN_SEPARATION = 0.045


def _encode_blocks(
  model: protocol.SenseModel,
  encoder: matcher.TopicEncoder,
  apply_head: Callable[[np.ndarray], np.ndarray] | None,
  batch: OccurrenceBatch,
) -> usage.Blocks:
  vectors = encoder.encode([*matcher.list_spans(x) for x in batch], False)
  width = encoder.lazy_encoder.encoder.checkpoint.dim
  words, isolated_words = (
    (apply_head or batch_ops.normalize_rows)(vectors[start::3, :-width])
    for start in (0, 2)
  )
  topics, isolated_topics = (
    batch_ops.normalize_rows(vectors[start::3, -width:]) for start in (1, 2)
  )
  senses = (
    matcher.compute_expected_senses(model, batch.targets, words)
    if apply_head
    else words[:, :0]
  )
  return (
    words,
    batch_ops.normalize_rows(matcher.remove_direction(words, isolated_words)),
    batch_ops.normalize_rows(matcher.remove_direction(topics, isolated_topics)),
    senses,
  )


def create_space(
  model: protocol.SenseModel,
  encoder: matcher.TopicEncoder,
  apply_head: Callable[[np.ndarray], np.ndarray] | None,
  cosine_temperature: float,
) -> usage.UsageSpace:
  """Measures the word's cosines in units of the model's `cosine_temperature`."""
  weights = (0.5 * _REFERENCE_TEMPERATURE / cosine_temperature, 0, 0.3, 0.2)
  return usage.UsageSpace(
    functools.partial(_encode_blocks, model, encoder, apply_head),
    assignment_weights=(0, 1, 1, 0.3),
    separation_weights=weights,
    change_weights=(1, 0, 0, 0),
    min_separation=_MIN_SEPARATION / sum(weights),
  )
