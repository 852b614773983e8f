"""Combines a sense's definition with its labeled occurrences, and sets its prior.

The six parameters are fitted on documents that the head was not trained on, so
that the probabilities are calibrated.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
import numpy as np
from scipy import optimize

from refit_jax.core import similarity
from refit_jax.runtime import ragged


class Evidence(NamedTuple):
  """The inputs of the blend, with a row for each sense."""

  definitions: Float[np.ndarray, "senses dim"]  # unit vectors
  means: Float[np.ndarray, "senses dim"]  # of occurrences; unit, or zeros
  occurrence_counts: Float[np.ndarray, " senses"]  # in the labeled data
  counts: Float[np.ndarray, " senses"]  # the wordnet's corpus counts
  ranks: Float[np.ndarray, " senses"]  # from 1


class Blend(NamedTuple):
  """The defaults come from a full build, and apply if too little is held out."""

  tagged_weight: Any = 0.75
  half_trust: Any = 0.7  # the occurrence count that gets half of that weight
  scale: Any = 16.0  # of cosines
  count_power: Any = 0.6
  first_count: Any = 2.0  # divided by the rank, and added to the count
  # Offsets the similarity of a labeled sense to all occurrences of its lemma.
  discount: Any = 3.8

  def serialize(self) -> dict[str, float]:
    return {
      "tagged_weight": self.tagged_weight,
      "half_trust": self.half_trust,
      "scale": self.scale,
      "count_power": self.count_power,
      "first_count": self.first_count,
      "discount": self.discount,
    }

  def compute_confidence(self, occurrence_counts: Any) -> Any:
    return occurrence_counts / (occurrence_counts + self.half_trust)

  def blend_vectors(self, evidence: Evidence) -> Float[Array, "senses dim"]:
    confidence = self.compute_confidence(evidence.occurrence_counts)
    weight = self.tagged_weight * confidence
    return similarity.normalize_vectors(
      evidence.definitions + weight[:, None] * evidence.means
    )

  def compute_log_prior(self, evidence: Evidence) -> Float[Array, " senses"]:
    counts = evidence.counts + self.first_count / evidence.ranks
    confidence = self.compute_confidence(evidence.occurrence_counts)
    return self.count_power * jnp.log(counts) - self.discount * confidence


class _Problem(NamedTuple):
  """A sense lies in the plane of its definition and mean: 2D vectors suffice."""

  plane: Evidence
  coordinates: Float[np.ndarray, "candidates 2"]  # of the context
  ids: Int[np.ndarray, " candidates"]  # rows of `plane`
  segment_ids: Int[np.ndarray, " candidates"]
  is_gold: Bool[np.ndarray, " candidates"]


def _compute_loss(
  log_params: Array, problem: _Problem, weights: Float[Array, " occurrences"]
) -> tuple[Array, Array]:
  """Also returns the logits."""
  plane, coordinates, ids, segment_ids, is_gold = problem
  blend, size = Blend(*jnp.exp(log_params)), len(weights)
  cosines = jnp.sum(coordinates * blend.blend_vectors(plane)[ids], 1)
  logits = blend.scale * cosines + blend.compute_log_prior(plane)[ids]
  exponentials = jnp.exp(
    logits - jax.ops.segment_max(logits, segment_ids, size)[segment_ids]
  )
  gold_mass, total_mass = (
    jax.ops.segment_sum(exponentials * m, segment_ids, size)
    for m in (is_gold, 1)
  )
  log_likelihood = jnp.sum(weights * jnp.log(gold_mass / total_mass + 1e-9))
  # The L2 penalty toward the defaults matters only for a small held-out set.
  penalty = jnp.square(log_params - np.log(Blend())).sum()
  return (penalty - log_likelihood) / jnp.maximum(weights.sum(), 1), logits


_differentiate_loss = jax.jit(jax.value_and_grad(_compute_loss, has_aux=True))


def _minimize_loss(problem: _Problem, weights: np.ndarray) -> np.ndarray:
  def evaluate_loss(log_params: np.ndarray) -> tuple[float, np.ndarray]:
    (loss, _), gradient = _differentiate_loss(log_params, problem, weights)
    return float(loss), np.asarray(gradient, float)

  initial = np.log(Blend())
  return optimize.minimize(
    evaluate_loss, initial, jac=True, method="L-BFGS-B"
  ).x


def fit_blend(
  contexts: Float[np.ndarray, "occurrences dim"],
  candidates: ragged.Ragged,
  is_gold: Bool[np.ndarray, " candidates"],
  evidence: Evidence,
  rare_weight: float,
  fold_ids: Int[np.ndarray, " occurrences"],
) -> tuple[Blend, Float[np.ndarray, " candidates"]]:
  """Returns the maximum-likelihood blend, and cross-validated logits.

  `candidates` holds row indices of `evidence`. An occurrence whose gold sense is
  not its lemma's first has the weight `rare_weight`. Each fold's logits come from
  a blend that was fitted on the other folds.
  """
  ids, segment_ids = candidates.values, candidates.segment_ids
  overlap = np.einsum("sd,sd->s", evidence.definitions, evidence.means)
  residual = evidence.means - overlap[:, None] * evidence.definitions
  residual_norm = np.linalg.norm(residual, axis=1)
  axes = evidence.definitions, residual / (residual_norm[:, None] + 1e-12)
  coordinates = np.stack(
    [np.einsum("cd,cd->c", contexts[segment_ids], a[ids]) for a in axes], 1
  )
  plane = evidence._replace(
    definitions=np.array([[1.0, 0.0]]),
    means=np.stack([overlap, residual_norm], 1),
  )
  problem = _Problem(plane, coordinates, ids, segment_ids, is_gold)
  is_first = (
    candidates.with_values(is_gold & (evidence.ranks[ids] == 1)).sum_rows() > 0
  )
  weights = np.where(is_first, 1, rare_weight)
  logits = np.empty(len(ids), np.float32)
  for fold_id in np.unique(fold_ids):
    solution = _minimize_loss(problem, weights * (fold_ids != fold_id))
    (_, fold_logits), _ = _differentiate_loss(solution, problem, weights)
    np.copyto(logits, fold_logits, where=fold_ids[segment_ids] == fold_id)
  return Blend(*np.exp(_minimize_loss(problem, weights)).tolist()), logits
