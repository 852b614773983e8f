"""Runs one model at many settings of the options that only change arithmetic.

Each context is encoded once, and the settings are an axis of `vmap`. The results
equal those of the library's tasks at each setting, up to float32 rounding.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
import dataclasses
import functools
import itertools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
import numpy as np

from refit_jax import core
from refit_jax.contextual.model import ContextualModel
from refit_jax.core import similarity
from refit_jax.runtime import ragged
from refit_jax.runtime.options import Options
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model import sense_table
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.storage import serialization
from refit_jax.tasks import batches
from refit_jax.tasks import similarity as similarity_task
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.occurrence import Pair

_REFIT_OPTIONS = ("smoothing", "temperature", "prior", "sense_weight")
ARITHMETIC_OPTIONS = (
  *_REFIT_OPTIONS,
  *("sense_counts", "decision_temperature", "example_temperature"),
)

type Function = (
  str | Callable[..., Any]
)  # a built-in one's name, or the function


class BayesRule(NamedTuple):
  score_column: int
  uses_prior: bool
  temperature: float
  smoothing: Function = "likelihood"


def deduplicate[T: Hashable](
  items: Iterable[T],
) -> tuple[list[T], Int[np.ndarray, " items"]]:
  """Returns the distinct `items`, and each item's index among them."""
  indices: dict[T, int] = {}
  inverse = [indices.setdefault(item, len(indices)) for item in items]
  return list(indices), np.array(inverse)


def _stack_functions(
  functions: Iterable[Callable[..., Any]],
) -> Iterator[tuple[np.ndarray, jax.tree_util.Partial]]:
  """Yields the indices that can share a `vmap`, and their function as a pytree.

  `Partial`s of one function share one, with their bound arguments stacked.
  """
  trees = list(map(batch_ops.wrap_function, functions))
  layouts, layout_ids = deduplicate(
    (jax.tree.structure(tree), *map(np.shape, jax.tree.leaves(tree)))
    for tree in trees
  )
  for layout_id in range(len(layouts)):
    indices = np.flatnonzero(layout_ids == layout_id)
    group = [trees[index] for index in indices]
    yield indices, jax.tree.map(lambda *leaves: np.stack(leaves), *group)


def _apply_rules_to_row(
  rules: BayesRule, senses: ragged.Padded, length: Array
) -> Float[Array, "senses rules"]:
  scores, log_priors = senses.values

  def apply_rule(rule: Any) -> Array:
    inputs = core.SenseInputs(
      np.zeros((len(scores), 0)),
      scores[:, rule.score_column],
      jnp.where(rule.uses_prior, log_priors[:, 1], log_priors[:, 0]),
      senses.mask,
      length,
    )
    return core.compute_smoothed_posterior(
      inputs, rule.smoothing, rule.temperature
    )

  return jax.vmap(apply_rule, out_axes=1)(rules)


def apply_bayes_rules(
  scores: ragged.Ragged,
  priors: Float[np.ndarray, "senses 2"],
  rules: Sequence[BayesRule],
  lengths: batch_ops.Temperature = 1.0,
) -> Float[np.ndarray, "senses rules"]:
  """As `batch_ops.apply_bayes_rule`, for each of `rules`.

  `scores.values` has a column for each `score_column`, and `priors` one for each
  value of `uses_prior`, False first.
  """
  senses = scores.with_values(
    (scores.values, np.log(priors).astype(np.float32))
  )
  row_lengths = np.full(len(scores), lengths, np.float32)
  columns, uses_prior, temperatures, smoothings = zip(*rules, strict=True)
  arrays = np.array(columns), np.array(uses_prior), np.float32(temperatures)
  result = np.empty((len(priors), len(rules)), np.float32)
  for indices, function in _stack_functions(
    f if callable(f) else core.SMOOTHINGS[f] for f in smoothings
  ):
    stacked = BayesRule._make([*(array[indices] for array in arrays), function])
    result[:, indices] = ragged.map_rows(
      _apply_rules_to_row, senses, row_lengths, shared=(stacked,), like=scores
    )
  for smoothing, probabilities in zip(smoothings, result.T, strict=True):
    batch_ops.check_posterior(smoothing, probabilities)
  return result


def find_maxima(rows: ragged.Ragged) -> Int[np.ndarray, "rows columns"]:
  """As `Ragged.argmax`, for each column of `rows.values`."""
  values, is_nonempty = rows.values, rows.lengths > 0
  indices = np.full((len(rows), values.shape[1]), -1, np.int32)
  if len(starts := rows.offsets[:-1][is_nonempty]):
    maxima = np.maximum.reduceat(values, starts)
    is_maximum = values == maxima.repeat(rows.lengths[is_nonempty], 0)
    positions = np.arange(len(values), dtype=np.int32)[:, None]
    positions = np.where(is_maximum, positions, len(values))
    indices[is_nonempty] = np.minimum.reduceat(positions, starts)
  return indices


def _mix_senses(senses: ragged.Padded) -> Float[Array, "variants dim"]:
  vectors, posteriors = senses.values
  return jax.vmap(core.refit, (None, 1))(
    vectors, posteriors * senses.mask[:, None]
  )


@functools.cache
def _bind_contextual_refit(widths: tuple[int, ...]) -> Callable[..., Array]:
  def refit_row(weights: Array, senses: ragged.Padded, context: Array) -> Array:
    vectors = weights[:, None] * _mix_senses(senses) + context
    blocks = jnp.split(vectors, list(itertools.accumulate(widths[:-1])), 1)
    return jnp.hstack(list(map(similarity.normalize_vectors, blocks)))

  return refit_row


@dataclasses.dataclass(frozen=True, eq=False)
class Sweep(protocol.SenseModel):
  """`model` at each of `points`, which differ only in `ARITHMETIC_OPTIONS`.

  Points that refit alike are one variant. A refitted vector concatenates those
  of all variants, so any inventory's means of such vectors serve all points.
  """

  model: protocol.SenseModel
  points: tuple[Options, ...]
  options: Options = dataclasses.field(init=False)

  def __post_init__(self) -> None:
    object.__setattr__(self, "options", self.model.options)

  @classmethod
  def create(
    cls, model: protocol.SenseModel, points: Sequence[Options]
  ) -> Self:
    return cls(model.with_options(**vars(points[0])), tuple(points))

  @property
  def senses(self) -> sense_table.SenseTable:
    return self.model.senses

  @property
  def scorer(self) -> protocol.Scorer:
    return self.model.scorer

  @property
  def language(self) -> protocol.Language:
    return self.model.language

  @property
  def inventory(self) -> Any:
    return self.model.inventory

  def encode(self, batch: OccurrenceBatch) -> protocol.Contexts:
    return self.model.encode(batch)

  def find_candidates(self, batch: OccurrenceBatch) -> protocol.Candidates:
    return self.model.find_candidates(batch)

  def serialize(self) -> serialization.Artifact:
    raise NotImplementedError("A Sweep exists only in memory.")

  def with_options(self, **changes: Any) -> Self:
    points = [point.replace(**changes) for point in self.points]
    return self.create(self.model, points)

  @functools.cached_property
  def variant_ids(self) -> Int[np.ndarray, " points"]:
    return deduplicate(
      tuple(getattr(point, name) for name in _REFIT_OPTIONS)
      for point in self.points
    )[1]

  @functools.cached_property
  def _variants(self) -> list[Options]:
    first_indices = np.unique(self.variant_ids, return_index=True)[1]
    return [self.points[index] for index in first_indices]

  def split_variants(
    self, vectors: np.ndarray
  ) -> Float[np.ndarray, "rows variants dim"]:
    return vectors.reshape(len(vectors), -1, self.senses.dim)

  def compute_own_posteriors(
    self, contexts: protocol.Contexts, candidates: protocol.Candidates
  ) -> ragged.Ragged:
    """As `protocol.compute_own_posterior`, with a column for each variant."""
    ids = candidates.ids
    scores = protocol.compute_scores(self.model, contexts, candidates.senses)
    priors = np.stack([1 / ids.lengths[ids.segment_ids], candidates.prior], 1)
    rules = [
      BayesRule(0, variant.prior, variant.temperature, variant.smoothing)
      for variant in self._variants
    ]
    rows = ids.with_values(scores[:, None])
    return ids.with_values(
      apply_bayes_rules(rows, priors, rules, contexts.temperature)
    )

  def refit(
    self, contexts: protocol.Contexts, candidates: protocol.Candidates
  ) -> Float[np.ndarray, "rows variants*dim"]:
    model = self.model
    is_mixture = type(model) is SkipGramModel and self.options.refit != "lbfgs"
    if not (is_mixture or type(model) is ContextualModel):
      return np.hstack(
        [
          model.with_options(**vars(variant)).refit(contexts, candidates)
          for variant in self._variants
        ]
      )
    posteriors = self.compute_own_posteriors(contexts, candidates)
    senses = posteriors.with_values((candidates.vectors, posteriors.values))
    if isinstance(model, ContextualModel):
      weights = np.float32([variant.sense_weight for variant in self._variants])
      function = _bind_contextual_refit(model.table.widths)
      vectors = ragged.map_rows(
        function, senses, contexts.features, shared=(weights,)
      )
    else:
      vectors = ragged.map_rows(_mix_senses, senses)
      if self.options.guess_unknown:  # no arithmetic option changes a guess
        is_unknown = candidates.ids.lengths == 0
        guesses = model.refit(contexts, candidates)[is_unknown]
        vectors[is_unknown] = guesses[:, None]
    return vectors.reshape(len(vectors), -1)


def _measure_row(
  groups: list[tuple[jax.tree_util.Partial, Array]], pair: ragged.Padded
) -> Float[Array, " points"]:
  """Each of `groups` has stacked measures, and the variant id of each."""
  (a, p), (b, q) = (
    [values * (pair.mask & is_sense)[:, None] for values in side]
    for *side, is_sense in pair.values
  )
  apply_measures = jax.vmap(lambda f, i: f(a, p[:, i], b, q[:, i]))
  return jnp.concat([apply_measures(*group) for group in groups])


def _align_rows(*sides: ragged.Ragged) -> ragged.Ragged:
  """Pads the rows of `sides` to equal lengths, so that fewer shapes compile.

  Each side's values gain a mask, which is False for that padding.
  """
  lengths = np.max([side.lengths for side in sides], 0)
  rows, values = ragged.Ragged.from_lengths(None, lengths), []
  positions = np.arange(lengths.sum()) - rows.offsets[rows.segment_ids]
  for side in sides:
    mask = positions < side.lengths[rows.segment_ids]
    arrays = [np.zeros((len(mask), x.shape[1]), x.dtype) for x in side.values]
    for array, source in zip(arrays, side.values, strict=True):
      array[mask] = source
    values.append((*arrays, mask))
  return rows.with_values(values)


def _compare_block(
  sweep: Sweep, measures: Sequence[Function], pairs: Sequence[Pair]
) -> Float[np.ndarray, "pairs points"]:
  sides = [
    (sweep.encode(batch), sweep.find_candidates(batch))
    for batch in map(OccurrenceBatch, zip(*pairs, strict=True))
  ]
  result = np.empty((len(pairs), len(measures)), np.float32)
  is_refitted = np.array([measure == "refitted" for measure in measures])
  if is_refitted.any():
    a, b = (sweep.split_variants(sweep.refit(*side)) for side in sides)
    cosines = ragged.map_rows(_compute_cosines, a, b)
    cosines[~(a[:, 0].any(1) & b[:, 0].any(1))] = np.nan
    result[:, is_refitted] = cosines[:, sweep.variant_ids[is_refitted]]
  if len(columns := np.flatnonzero(~is_refitted)):
    first, second = (
      candidates.ids.with_values(
        (
          candidates.vectors,
          sweep.compute_own_posteriors(contexts, candidates).values,
        )
      )
      for contexts, candidates in sides
    )
    is_known = (first.lengths > 0) & (second.lengths > 0)
    functions = [measures[column] for column in columns.tolist()]
    stacks = list(
      _stack_functions(
        f if callable(f) else core.MEASURES[f] for f in functions
      )
    )
    groups = [(f, sweep.variant_ids[columns[indices]]) for indices, f in stacks]
    columns = columns[np.concat([indices for indices, _ in stacks])]
    values = ragged.map_rows(
      _measure_row, _align_rows(first, second), shared=(groups,)
    )
    for column, scores in zip(
      columns.tolist(), values[is_known].T, strict=True
    ):
      similarity_task.check_scores(measures[column], scores)
    result[:, columns] = np.where(is_known[:, None], values, np.nan)
  return np.where(list(map(callable, measures)), result, result.clip(-1, 1))


def _compute_cosines(a: Array, b: Array) -> Float[Array, " variants"]:
  return jax.vmap(core.cosine)(a, b)


def compute_similarities(
  sweep: Sweep, measures: Sequence[Function], pairs: Sequence[Pair]
) -> Float[np.ndarray, "points pairs"]:
  """Each point has one of `measures`. A pair with an unknown word gives NaN."""
  blocks = batches.split_blocks(pairs)
  return np.concat([_compare_block(sweep, measures, b) for b in blocks]).T
