"""The loss that makes a student encoder imitate a teacher model.

A word's vector approaches the teacher's, before and after the teacher's head, and
so does its posterior. A definition's vector approaches its sense's. For any whole
text, the top layer keeps the pretrained student's vector, which encodes a topic.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
import numpy as np
import optax

from refit_jax.contextual import head as heads
from refit_jax.contextual import objective
from refit_jax.core import similarity

_SENSE_WEIGHT, _FEATURE_WEIGHT, _TOPIC_WEIGHT, _GOLD_WEIGHT = 4, 2, 4, 0.5
_POSTERIOR_TEMPERATURE = 1.5


class Params(NamedTuple):
  head_matrix: Float[Array, "width dim"]
  feature_matrix: Float[Array, "width teacher_width"]  # only for training


class Targets(NamedTuple):
  # For a word, the teacher's encoder's; for a text, the pretrained student's top
  # layer's. The narrower kind is padded.
  vectors: Any  # [spans, any width]
  is_text: Any  # [spans]
  sense_rows: Any  # [spans, candidates]: of the teacher's table; -1 for padding
  is_gold: Any  # [spans, candidates]; all False with no label


def select_layers(depth: int) -> list[tuple[int]]:
  """Returns a student's layer groups: the middle layer, then the top two."""
  return [(depth // 2,), (-2,), (-1,)]


def init_params(
  width: int, teacher: heads.Head, rng: np.random.Generator
) -> Params:
  teacher_width, dim = np.shape(np.asarray(teacher.matrix))
  return Params(
    objective.init_matrix(width, dim, rng),
    objective.init_matrix(width, teacher_width, rng),
  )


def _compute_distances(left: Array, right: Array) -> Array:
  left, right = map(similarity.normalize_vectors, (left, right))
  return 1 - jnp.sum(left * right, 1)


class Objective(NamedTuple):
  """The student's output is the concatenation of `select_layers`."""

  scaler: heads.Scaler  # the student's
  teacher_head: heads.Head
  table: Any  # [senses, dim]: the teacher's unit vectors
  log_prior: Any  # [senses]
  scale: float  # of cosines

  def compute_losses(
    self,
    head: Params,
    vectors: Float[Array, "spans width"],
    targets: Targets,
    dropout_key: Array | None,
  ) -> objective.Losses:
    """`among_candidates` is the KL divergence; `is_correct`, agreement."""
    del dropout_key
    expected, is_text = targets.vectors.astype(jnp.float32), targets.is_text
    units, teacher_scaler = self.scaler(vectors), self.teacher_head.scaler
    teacher_units = teacher_scaler(expected[:, : len(teacher_scaler.mean)])
    queries = similarity.normalize_vectors(units @ head.head_matrix)
    teacher_queries = similarity.normalize_vectors(
      teacher_units @ jnp.asarray(self.teacher_head.matrix)
    )
    senses = self.table[targets.sense_rows].astype(jnp.float32)
    logits, teacher_logits = (
      jnp.where(
        targets.sense_rows >= 0,
        self.scale * jnp.sum(senses * query[:, None], 2)
        + self.log_prior[targets.sense_rows],
        objective.MASKED_LOGIT,
      )
      for query in (queries, teacher_queries)
    )
    divergence = optax.losses.kl_divergence_with_log_targets(
      jax.nn.log_softmax(logits / _POSTERIOR_TEMPERATURE),
      jax.nn.log_softmax(teacher_logits / _POSTERIOR_TEMPERATURE),
    )
    word_losses = (
      _SENSE_WEIGHT * _compute_distances(queries, teacher_queries)
      + _FEATURE_WEIGHT
      * _compute_distances(units @ head.feature_matrix, teacher_units)
      + divergence
    )
    has_gold = targets.is_gold.any(1)
    gold_vectors = jnp.sum(senses * targets.is_gold[..., None], 1)
    top_width = vectors.shape[1] // len(select_layers(0))
    text_losses = _TOPIC_WEIGHT * _compute_distances(
      vectors[:, -top_width:], expected[:, :top_width]
    ) + has_gold * _SENSE_WEIGHT * _compute_distances(queries, gold_vectors)
    gold_losses = -objective.sum_gold(
      jax.nn.log_softmax(logits), targets.is_gold
    )
    return objective.Losses(
      jnp.where(is_text, text_losses, word_losses)
      + has_gold * _GOLD_WEIGHT * gold_losses,
      divergence,
      logits.argmax(1) == teacher_logits.argmax(1),
    )
