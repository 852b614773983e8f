"""Disambiguates at all the points of a `Sweep` at once."""

from collections.abc import Callable, Iterator, Sequence
import copy
import functools
from typing import Any

from jaxtyping import Array, Bool, Float
import numpy as np

from experiments.lib import sweeps
from refit_jax.contextual.model import ContextualModel
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.user_entries import Entry
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import devices
from refit_jax.runtime import ragged
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import disambiguation
from refit_jax.tasks import gloss_refitting
from refit_jax.tasks import inventories
from refit_jax.tasks import word_in_context
from refit_jax.text.occurrence import OccurrenceBatch

_TABLE_SIZE = 2048  # senses whose variants are on the device at once
_EXCLUDED_SCORE = np.float32(-1e20)
# With more variants than this, one padded row for each candidate is cheaper.
_MAX_LOOPED_VARIANTS = 2


def open_inventory(
  model: protocol.SenseModel, wordnet: WordNet, entries: Sequence[Entry]
) -> Inventory:
  """Returns the senses of `entries`; or with none, the model's default ones."""
  if entries:
    return inventories.UserInventory(model, entries)
  return gloss_refitting.open_inventory(model, wordnet)


@functools.cache
def _bind_scorer(function: Callable[..., Array]) -> Callable[..., Array]:
  def score_variants(
    params: Any, table: Array, features: Any, row: Array
  ) -> Float[Array, " variants"]:
    return function(params, features, table[row])

  return score_variants


class Disambiguator:
  """As `disambiguation.predict_senses`, with the inventory of `open_inventory`."""

  def __init__(
    self, sweep: sweeps.Sweep, wordnet: WordNet, entries: Sequence[Entry] = ()
  ):
    self._sweep, self._wordnet = sweep, wordnet
    self.inventory = open_inventory(sweep, wordnet, entries)
    is_constant = self.inventory is sweep.inventory
    self._variant_ids = sweep.variant_ids * (not is_constant)

  def _get_vectors(
    self, sense_ids: np.ndarray
  ) -> Float[np.ndarray, "senses variants dim"]:
    inventory = self.inventory
    if isinstance(inventory, gloss_refitting.GlossInventory):
      # A new one, as each keeps all the vectors that it has computed.
      inventory = gloss_refitting.open_inventory(self._sweep, self._wordnet)
    return self._sweep.split_variants(inventory.get_vectors(sense_ids))

  def _compute_scores(
    self, contexts: protocol.Contexts, ids: ragged.Ragged
  ) -> tuple[Float[np.ndarray, "n variants"], Bool[np.ndarray, " n"]]:
    """Returns each candidate's scores, and whether it has a vector."""
    unique_ids, inverse = np.unique(ids.values, return_inverse=True)
    if (variant_count := self._variant_ids.max() + 1) <= _MAX_LOOPED_VARIANTS:
      vectors = self._get_vectors(unique_ids)[inverse].swapaxes(0, 1)
      columns = [
        protocol.compute_scores(self._sweep, contexts, ids.with_values(variant))
        for variant in vectors
      ]
      return np.stack(columns, 1), batch_ops.compute_nonzero_mask(vectors[0])
    function, params = self._sweep.scorer
    scores = np.empty((len(inverse), variant_count), np.float32)
    has_vector = np.empty(len(unique_ids), bool)
    table_size = min(_TABLE_SIZE, 1 << len(unique_ids).bit_length())
    for start in range(0, len(unique_ids), table_size):
      vectors = self._get_vectors(unique_ids[start : start + table_size])
      has_vector[start : start + table_size] = vectors[:, 0].any(1)
      table = np.resize(vectors, (table_size, *vectors.shape[1:]))
      indices = np.flatnonzero(inverse // table_size == start // table_size)
      rows, features = ids.segment_ids[indices], contexts.features
      is_ragged = isinstance(features, ragged.Ragged)
      scores[indices] = ragged.map_rows(
        _bind_scorer(function),
        features.take(rows) if is_ragged else np.asarray(features)[rows],
        inverse[indices] - start,
        shared=(params, devices.replicate_tree(table)),
      )
    return scores, has_vector[inverse]

  def _iterate_rules(self) -> Iterator[sweeps.BayesRule]:
    view = copy.copy(self.inventory)
    for point, column in zip(
      self._sweep.points, self._variant_ids, strict=True
    ):
      view.sense_model = self._sweep.model.with_options(**vars(point))
      yield sweeps.BayesRule(column, view.uses_prior, view.temperature)

  def _compute_posteriors(
    self,
    scores: Float[np.ndarray, "n variants"],
    priors: Float[np.ndarray, "2 n"],
    candidates: generation.CandidateBatch,
    rules: Sequence[sweeps.BayesRule],
  ) -> Float[np.ndarray, "n rules"]:
    """As the model's `compute_posterior`, for each of `rules`."""
    model, pos_probabilities = self._sweep.model, candidates.pos_probabilities
    method = type(model).compute_posterior
    if method is protocol.SenseModel.compute_posterior:
      groups = candidates.groups.with_values(scores)
      within_pos = sweeps.apply_bayes_rules(groups, priors.T, rules)
      return within_pos * pos_probabilities[:, None]
    if method is ContextualModel.compute_posterior:
      priors = np.stack(list(map(candidates.normalize_groups, priors)))
      rows = candidates.sense_ids.with_values(scores)
      return sweeps.apply_bayes_rules(
        rows, (priors * pos_probabilities).T, rules
      )
    columns = [
      model.compute_posterior(
        scores[:, column], priors[int(uses_prior)], candidates, temperature
      )
      for column, uses_prior, temperature, _ in rules
    ]
    return np.stack(columns, 1)

  def predict_senses(
    self, batch: OccurrenceBatch, contexts: protocol.Contexts
  ) -> list[disambiguation.Predictions]:
    """Returns each point's predictions. All have the same `candidates`."""
    inventory, point_count = self.inventory, len(self._sweep.points)
    candidates = generation.generate_candidates(inventory.generator, batch)
    ids, groups = candidates.sense_ids, candidates.groups
    if not len(ids.values):
      empty = disambiguation.predict_senses(inventory, batch, contexts=contexts)
      return [empty] * point_count
    scores, has_vector = self._compute_scores(contexts, ids)
    # A part of speech with no vector at all is ranked by its prior.
    is_unscored = groups.with_values(has_vector).sum_rows() == 0
    is_unscored = is_unscored[groups.segment_ids]
    scores[~has_vector] = _EXCLUDED_SCORE
    scores[is_unscored] = 0
    prior = inventory.compute_prior(candidates)
    priors = np.stack([np.where(is_unscored, prior, 1), prior])
    rules, rule_ids = sweeps.deduplicate(self._iterate_rules())
    posteriors = self._compute_posteriors(scores, priors, candidates, rules)
    best = sweeps.find_maxima(ids.with_values(posteriors))
    backed_off = (best >= 0) & is_unscored[best]
    first_in_group = groups.offsets[groups.segment_ids]
    best = np.where(backed_off, first_in_group[best], best)
    return [
      disambiguation.Predictions(
        ids, ids.with_values(posteriors[:, i]), best[:, i], backed_off[:, i]
      )
      for i in rule_ids
    ]

  def encode_sides(
    self, batch: OccurrenceBatch
  ) -> Iterator[word_in_context.Side]:
    """Yields each point's evidence on one side of a batch of pairs."""
    contexts = self._sweep.encode(batch)
    unweighted = self._sweep.with_options(sense_weight=0)
    context_vectors = unweighted.split_variants(
      protocol.embed_contexts(unweighted, contexts, batch)
    )
    by_point = self.predict_senses(batch, contexts)
    sense_ids = np.stack([predictions.sense_ids for predictions in by_point])
    # Row 0 is for the id -1, of an occurrence that has no sense.
    unique_ids = np.union1d(sense_ids, [-1])
    shape = (
      len(unique_ids),
      self._variant_ids.max() + 1,
      self._sweep.senses.dim,
    )
    table = np.zeros(shape, np.float32)
    if len(unique_ids) > 1:
      table[1:] = self._get_vectors(unique_ids[1:])
    for index, rows in enumerate(unique_ids.searchsorted(sense_ids)):
      yield word_in_context.Side(
        context_vectors[:, unweighted.variant_ids[index]],
        table[rows, self._variant_ids[index]],
        by_point[index],
      )
