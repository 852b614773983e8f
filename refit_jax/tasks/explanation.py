"""Measures each context word's effect on a prediction, by deleting it."""

import dataclasses

import numpy as np

from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import disambiguation
from refit_jax.tasks import results
from refit_jax.text.occurrence import Occurrence

_WORDS_PER_SIDE = 20


def _delete_span(target: Occurrence, start: int, end: int) -> Occurrence:
  shift = (end - start) * (end <= target.start)
  return dataclasses.replace(
    target,
    text=target.text[:start] + target.text[end:],
    start=target.start - shift,
    end=target.end - shift,
    sentence=None,
  )


def explain_prediction(
  inventory: Inventory, target: Occurrence
) -> results.Explanation:
  """A word's `effect` is the log-odds that the prediction loses without it."""
  words = inventory.sense_model.language.tokenizer.find_spans(target.text)
  context = [span for span in words if span[1] <= target.start][
    -_WORDS_PER_SIDE:
  ]
  context += [span for span in words if span[0] >= target.end][:_WORDS_PER_SIDE]
  variants = [target, *(_delete_span(target, *span) for span in context)]
  predictions = disambiguation.predict_senses(inventory, variants)
  result, *_ = disambiguation.describe_predictions(
    inventory, variants, predictions
  )
  if isinstance(result, RefitError):
    raise result
  ids = predictions.candidates
  is_predicted = ids.values == predictions.sense_ids[0]
  totals = ids.with_values(predictions.probabilities.values * is_predicted)
  probabilities = np.clip(totals.sum_rows(), 1e-6, 1 - 1e-6)
  log_odds = np.log(probabilities / (1 - probabilities))
  effects = (log_odds[0] - log_odds[1:]).tolist()
  return {
    **result,
    "context": [
      {"word": target.text[start:end], "start": start, "end": end, "effect": e}
      for (start, end), e in zip(context, effects, strict=True)
    ],
  }
