"""Agirre et al.'s (2006) weighted mapping from induced senses to WordNet's."""

import collections
from collections.abc import Iterator, Sequence

from jaxtyping import Float
import numpy as np

from refit_jax.evaluation import wsd
from refit_jax.lexicon.candidates import morphology
from refit_jax.sense_model import protocol
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import batches
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.occurrence import create_lemma_batch

type Lexeme = tuple[str, str | None]  # a lemma and its part of speech
# For each lexeme and sense key: P(key | induced sense).
type SenseMapping = dict[Lexeme, dict[str, Float[np.ndarray, " induced"]]]


def _get_lexeme(item: LabeledOccurrence) -> Lexeme:
  target = item.occurrence
  return morphology.normalize_lemma(target.lemma or target.word), target.pos


def _iterate_posteriors(
  model: SenseModel, labeled: Sequence[LabeledOccurrence]
) -> Iterator[Float[np.ndarray, " induced"]]:
  for block in batches.split_blocks(labeled):
    lemmas = create_lemma_batch(_get_lexeme(item)[0] for item in block)
    contexts = model.encode(OccurrenceBatch(item.occurrence for item in block))
    posterior = protocol.compute_own_posterior(
      model, contexts, model.find_candidates(lemmas)
    )
    yield from (posterior[row] for row in range(len(block)))


def fit_mapping(
  model: SenseModel, labeled: Sequence[LabeledOccurrence]
) -> SenseMapping:
  """Estimates P(key | induced sense) from the posteriors of `labeled`."""
  mapping: SenseMapping = collections.defaultdict(dict)
  posteriors = _iterate_posteriors(model, labeled)
  for item, posterior in zip(labeled, posteriors, strict=True):
    for key in item.senses if len(posterior) else ():
      weights = mapping[_get_lexeme(item)]
      weights[key] = weights.get(key, 0) + posterior.astype(float)
  for weights in mapping.values():
    total = sum(weights.values()) + 1e-300
    for row in weights.values():
      row /= total
  return dict(mapping)


def predict_keys(
  model: SenseModel,
  mapping: SenseMapping,
  labeled: Sequence[LabeledOccurrence],
  fallback: wsd.KeyPredictions,
) -> wsd.KeyPredictions:
  """A lexeme that `model` or `mapping` lacks backs off to `fallback`."""
  predictions = wsd.KeyPredictions([], [])
  for item, posterior, default in zip(
    labeled, _iterate_posteriors(model, labeled), fallback.keys, strict=True
  ):
    weights = mapping.get(_get_lexeme(item), {})
    scores = {key: row @ posterior for key, row in weights.items()}
    predictions.keys.append(
      max(scores, key=scores.__getitem__, default=default)
    )
    predictions.backed_off.append(not scores and default is not None)
  return predictions
