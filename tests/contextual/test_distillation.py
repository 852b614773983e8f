import jax
import numpy as np
from scipy import special
from scipy.spatial import distance

from refit_jax.contextual import distillation
from refit_jax.contextual import head

# A word with no label, one with two, one with no senses; a definition; a topic.
IS_TEXT = np.array([False, False, False, True, True])
CANDIDATES = [[0, 1, 2], [3, 1, 4], [], [2, 5], []]
GOLD = [[], [3, 4], [], [5], []]


def test_losses_match_reference_for_each_kind_of_span():
  rng = np.random.default_rng(0)
  shapes = ((5, 6), (5, 4), (6, 3), (6, 4), (4, 3), (6, 3), (6,), (6,), (4,))
  (
    vectors,
    targets,
    matrix,
    features,
    teacher_matrix,
    table,
    log_prior,
    *means,
  ) = (rng.normal(size=shape) for shape in shapes)
  table /= np.linalg.norm(table, axis=1, keepdims=True)
  rows = np.array([ids + [-1] * (3 - len(ids)) for ids in CANDIDATES])
  is_gold = np.array([np.isin(*pair) for pair in zip(rows, GOLD, strict=True)])
  objective = distillation.Objective(
    head.Scaler(means[0], np.ones(6)),
    head.Head(head.Scaler(means[1], np.ones(4)), teacher_matrix),
    table,
    log_prior,
    3.0,
  )
  losses = jax.jit(distillation.Objective.compute_losses)(
    objective,
    distillation.Params(matrix, features),
    vectors,
    distillation.Targets(targets, IS_TEXT, rows, is_gold),
    None,
  )

  def compute_posterior(query, ids, temperature):
    logits = 3 * table[ids] @ query / np.linalg.norm(query) + log_prior[ids]
    return special.softmax(logits / temperature)

  for row, (ids, gold) in enumerate(zip(CANDIDATES, GOLD, strict=True)):
    student, teacher = vectors[row] - means[0], targets[row] - means[1]
    query, teacher_query = student @ matrix, teacher @ teacher_matrix
    if IS_TEXT[row]:
      expected = 4 * distance.cosine(vectors[row, -2:], targets[row, :2])
      expected += sum(4 * distance.cosine(query, table[s]) for s in gold)
    else:
      expected = 4 * distance.cosine(query, teacher_query)
      expected += 2 * distance.cosine(student @ features, teacher)
      if ids:
        expected += special.rel_entr(
          compute_posterior(teacher_query, ids, 1.5),
          compute_posterior(query, ids, 1.5),
        ).sum()
    if gold:
      posterior = compute_posterior(query, ids, 1)
      expected -= 0.5 * np.log(posterior[np.isin(ids, gold)].sum())
    np.testing.assert_allclose(losses.total[row], expected, rtol=1e-4)
