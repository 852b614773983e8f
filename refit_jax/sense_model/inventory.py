"""An inventory: a lexicon's senses, with a model's vectors and prior for them."""

from collections.abc import Sequence
import enum
from typing import NamedTuple

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.lexicon.candidates.generation import CandidateBatch
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.lexicon.protocol import Lexicon
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.text import occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_EXCLUDED_SCORE = np.float32(-1e20)


class Posterior(NamedTuple):
  # Given that a listed sense is meant.
  probabilities: Float[np.ndarray, " candidates"]
  is_unscored: Bool[np.ndarray, " candidates"]  # and so ranked by its prior
  match_probabilities: Float[
    np.ndarray, " rows"
  ]  # that a listed sense is meant


class TrainingText(enum.StrEnum):
  """Text that sense vectors are built from, which evaluation must exclude."""

  ENTRIES = "the inventory's examples"
  WORDNET = "WordNet's examples"
  SEMCOR = "SemCor's sentences"
  LABELED = "the model's other labeled sentences"


# Each source of an inventory's vectors, with the generator of its lexicon.
type TrainingSources = list[tuple[TrainingText, CandidateGenerator]]


def select_headword(model: protocol.SenseModel, forms: Sequence[str]) -> str:
  """Returns the first of `forms` that the model has senses for, or the first."""
  if len(forms) == 1:
    return forms[0]
  candidates = model.find_candidates(occurrence.create_lemma_batch(forms))
  return forms[int(np.argmax(candidates.ids.lengths > 0))]


class Inventory:
  """A subclass supplies the vectors, and may replace the prior."""

  # The prior probability that an occurrence of a listed word has a listed sense.
  match_rate = 0.95

  def __init__(
    self, sense_model: protocol.SenseModel, generator: CandidateGenerator
  ):
    self.sense_model, self._generator = sense_model, generator

  def __len__(self) -> int:
    return len(self.lexicon)

  @property
  def generator(self) -> CandidateGenerator:
    return self._generator

  @property
  def lexicon(self) -> Lexicon:
    return self.generator.lexicon

  @property
  def temperature(self) -> float:
    return self.sense_model.options.decision_temperature

  @property
  def uses_prior(self) -> bool:
    """If False, the prior only chooses among senses that have no vectors."""
    return self.sense_model.options.sense_counts

  def list_training_text(self) -> TrainingSources:
    raise NotImplementedError

  def get_vectors(
    self, sense_ids: Int[np.ndarray, " n"]
  ) -> Float[np.ndarray, "n dim"]:
    """Returns zeros for a sense that the model cannot represent."""
    raise NotImplementedError

  def get_weights(
    self, sense_ids: Int[np.ndarray, " n"]
  ) -> Float[np.ndarray, " n"]:
    """Returns unnormalized prior weights."""
    return np.nan_to_num(self.lexicon.get_counts(sense_ids)) + 1

  def convert_counts(
    self, counts: Float[np.ndarray, " n"]
  ) -> Float[np.ndarray, " n"]:
    """Returns the weights of added senses, on the scale of `get_weights`."""
    return counts + 1

  def compute_prior(
    self, candidates: CandidateBatch
  ) -> Float[np.ndarray, " candidates"]:
    """Returns probabilities that sum to 1 within each part of speech."""
    weights = self.get_weights(candidates.sense_ids.values)
    return candidates.normalize_groups(weights * candidates.form_weights)

  def get_match_odds(self, sense_counts: np.ndarray) -> np.ndarray:
    """Returns the prior odds that a word with that many senses has one of them."""
    return np.full(len(sense_counts), self.match_rate / (1 - self.match_rate))

  def estimate_match(
    self, log_ratios: np.ndarray, sense_counts: np.ndarray
  ) -> Float[np.ndarray, " rows"]:
    log_odds = np.log(self.get_match_odds(np.maximum(sense_counts, 1)))
    return batch_ops.apply_sigmoid(log_ratios + log_odds)

  def compute_posterior(
    self,
    batch: OccurrenceBatch,
    candidates: CandidateBatch,
    prior: Float[np.ndarray, " candidates"],
    contexts: protocol.Contexts | None = None,
  ) -> Posterior:
    """`candidates` is not empty. `contexts` may have the encoded `batch`."""
    unique_ids, inverse = np.unique(candidates.sense_ids.values, False, True)
    vectors = self.get_vectors(unique_ids)[inverse]
    return self._score_vectors(batch, candidates, prior, contexts, vectors)

  def _score_vectors(
    self,
    batch: OccurrenceBatch,
    candidates: CandidateBatch,
    prior: Float[np.ndarray, " candidates"],
    contexts: protocol.Contexts | None,
    vectors: Float[np.ndarray, "candidates dim"],
  ) -> Posterior:
    model, ids, groups = (
      self.sense_model,
      candidates.sense_ids,
      candidates.groups,
    )
    contexts = contexts or model.encode(batch)
    has_vector = batch_ops.compute_nonzero_mask(vectors)
    # A part of speech with no vector at all is ranked by its prior.
    is_unscored = groups.with_values(has_vector).sum_rows() == 0
    is_unscored = is_unscored[groups.segment_ids]
    scores = protocol.compute_scores(model, contexts, ids.with_values(vectors))
    scores = np.where(has_vector, scores, _EXCLUDED_SCORE)
    is_scored = ids.with_values(has_vector).sum_rows() > 0
    best_scores = batch_ops.compute_maxima(ids.with_values(scores)) * is_scored
    log_ratios = model.compute_match_log_ratios(batch, contexts, best_scores)
    probabilities = model.compute_posterior(
      np.where(is_unscored, 0, scores),
      np.where(is_unscored | self.uses_prior, prior, 1),
      candidates,
      self.temperature,
    )
    matches = self.estimate_match(log_ratios * is_scored, ids.lengths)
    return Posterior(probabilities, is_unscored, matches)

  def find_source_candidates(
    self, batch: OccurrenceBatch, sense_ids: Int[np.ndarray, " rows"]
  ) -> protocol.Candidates:
    """Returns the model's senses that each of `sense_ids` was refitted from.

    An occurrence that is refitted from the same ones is comparable with it:
    "banks" must mix the senses of "bank".
    """
    model, ids = self.sense_model, sense_ids.tolist()
    headwords = {
      s: select_headword(model, self.lexicon.get_forms(s)) for s in set(ids)
    }
    lemmas = occurrence.create_lemma_batch(map(headwords.get, ids))
    return model.find_candidates(lemmas)
