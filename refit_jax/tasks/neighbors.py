"""Finds the senses nearest to a vector."""

from collections.abc import Callable, Sequence
import functools
from typing import NamedTuple
import weakref

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
import numpy as np

from refit_jax.core import likelihood
from refit_jax.core import similarity
from refit_jax.runtime import devices
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.sense_model.sense_table import Neighborhood
from refit_jax.sense_model.sense_table import VectorLookup
from refit_jax.tasks import batches
from refit_jax.tasks import embedding
from refit_jax.tasks import operands
from refit_jax.tasks import results
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_BLOCK_SIZE = 4096


class SearchSpace(NamedTuple):
  neighborhood: Neighborhood
  unit_vectors: Float[Array, "senses dim"]  # projected, and on the device


# By model or inventory, with the lexicon that an inventory had.
_SPACES: weakref.WeakKeyDictionary[object, tuple[object, SearchSpace]] = (
  weakref.WeakKeyDictionary()
)


def _build_space(
  get_vectors: VectorLookup, neighborhood: Neighborhood
) -> SearchSpace:
  """Omits the senses that have no vector."""
  ids, project = neighborhood
  units = np.empty((len(ids), get_vectors(ids[:1]).shape[1]), np.float32)
  kept_ids: list[int] = []
  for start in range(0, len(ids), _BLOCK_SIZE):
    vectors = get_vectors(block_ids := ids[start : start + _BLOCK_SIZE])
    has_vector = batch_ops.compute_nonzero_mask(vectors)
    vectors = project(vectors[has_vector])
    output = units[len(kept_ids) :][: len(vectors)]
    np.divide(vectors, batch_ops.compute_norms(vectors)[:, None], out=output)
    kept_ids += block_ids[has_vector].tolist()
  if not kept_ids:
    raise RefitError(
      f"The model has a vector for none of the {len(ids):,} senses to search."
    )
  return SearchSpace(
    Neighborhood(np.array(kept_ids), project),
    devices.replicate_tree(units[: len(kept_ids)]),
  )


def get_model_space(model: SenseModel) -> SearchSpace:
  if model not in _SPACES:
    senses = model.senses
    _SPACES[model] = None, _build_space(senses.get_vectors, senses.neighborhood)
  return _SPACES[model][1]


def get_inventory_space(inventory: Inventory) -> SearchSpace:
  """Builds the space again after `add`, which replaces the lexicon."""
  lexicon, cached = inventory.lexicon, _SPACES.get(inventory)
  if cached is None or cached[0] is not lexicon:
    neighborhood = Neighborhood(np.arange(len(lexicon)))
    cached = lexicon, _build_space(inventory.get_vectors, neighborhood)
    _SPACES[inventory] = cached
  return cached[1]


@functools.cache
def _create_search(count: int) -> Callable[[Array, Array], tuple[Array, Array]]:
  def search_units(units: Array, vector: Array) -> tuple[Array, Array]:
    query = similarity.normalize_vectors(vector)
    cosines = jnp.inner(query, units, precision=likelihood.EXACT)
    return jax.lax.top_k(cosines, count)

  return search_units


def find_nearest_senses(
  space: SearchSpace, vectors: Float[np.ndarray, "n dim"], count: int
) -> tuple[Float[np.ndarray, "n count"], Int[np.ndarray, "n count"]]:
  """Returns the `count` highest cosines of each vector, and their sense ids."""
  ids, project = space.neighborhood
  cosines, rows = ragged.map_rows(
    _create_search(min(count, len(ids))),
    project(vectors),
    shared=(space.unit_vectors,),
  )
  return np.clip(cosines, -1, 1), ids[rows]


def find_nearest_words(
  model: SenseModel,
  vectors: Float[np.ndarray, "n dim"],
  excluded_words: Sequence[set[str]],
  top: int,
) -> list[list[results.Neighbor]]:
  """Returns the nearest sense of each of `top` words, for each vector."""
  top, space = batches.check_top(top), get_model_space(model)
  get_name = functools.cache(model.senses.get_name)
  matches: list[dict[str, results.Neighbor]] = [{} for _ in vectors]
  pending = np.flatnonzero(batch_ops.compute_nonzero_mask(vectors)).tolist()
  count = max(64, 2 << top.bit_length())
  while pending:
    columns = find_nearest_senses(space, vectors[pending], count)
    for row, cosines, sense_ids in zip(pending, *columns, strict=True):
      for cosine, sense_id in zip(
        cosines.tolist(), sense_ids.tolist(), strict=True
      ):
        word, key = get_name(sense_id)
        if word not in excluded_words[row] and word not in matches[row]:
          matches[row][word] = {"word": word, "id": key, "similarity": cosine}
        if len(matches[row]) == top:
          break
    if count >= len(space.unit_vectors):
      break
    # A few words with many senses can fill the list, so search further.
    pending, count = [r for r in pending if len(matches[r]) < top], 4 * count
  return [list(words.values()) for words in matches]


def _refit_with_words(
  model: SenseModel, batch: OccurrenceBatch
) -> tuple[Float[np.ndarray, "rows dim"], list[set[str]]]:
  """Returns each refitted vector, and the words of the senses that it mixes."""
  candidates = model.find_candidates(batch)
  vectors, ids = model.refit(model.encode(batch), candidates), candidates.ids
  words = {s: model.senses.get_name(s).word for s in set(ids.values.tolist())}
  return vectors, [
    {words[s] for s in ids[row].tolist()} for row in range(len(ids))
  ]


def list_neighbors(
  model: SenseModel, top: int, items: Sequence[operands.Operand]
) -> list[results.Result[results.NeighborList]]:
  """Lists the words that are nearest to each vector, other than its own."""
  vectors = operands.look_up_vectors(model, items)
  excluded = [
    operands.list_sense_words(model, item)
    if isinstance(item, operands.Sense)
    else set()
    for item in items
  ]
  if occurrences := operands.select_occurrences(items):
    batch = OccurrenceBatch(occurrences.values())
    vectors[list(occurrences)], word_sets = _refit_with_words(model, batch)
    for row, words in zip(occurrences, word_sets, strict=True):
      excluded[row] = words
  neighbor_lists = find_nearest_words(model, vectors, excluded, top)
  mask = batch_ops.compute_nonzero_mask(vectors).tolist()
  return [
    {**operands.describe_operand(item), "neighbors": neighbors}
    if has_vector
    else operands.create_no_vector_error(item)
    for item, neighbors, has_vector in zip(
      items, neighbor_lists, mask, strict=True
    )
  ]


def list_senses_with_neighbors(
  model: SenseModel, top: int, occurrences: Sequence[Occurrence]
) -> list[results.Result[results.SenseList]]:
  """As `embedding.list_senses`, with the `top` nearest words to each sense."""
  rows = embedding.list_senses(model, occurrences)
  ids = model.find_candidates(OccurrenceBatch(occurrences)).ids
  unique_ids = np.unique(ids.values)
  excluded = [{model.senses.get_name(s).word} for s in unique_ids]
  vectors = model.senses.get_vectors(unique_ids)
  neighbor_lists = find_nearest_words(model, vectors, excluded, top)
  by_id = dict(zip(unique_ids.tolist(), neighbor_lists, strict=True))
  for index, row in enumerate(rows):
    if not isinstance(row, RefitError):
      for sense, sense_id in zip(
        row["senses"], ids[index].tolist(), strict=True
      ):
        sense["neighbors"] = [neighbor["word"] for neighbor in by_id[sense_id]]
  return rows
