"""A word's profile in a corpus: each sense's proportion, and the outliers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxtyping import Float, Int
import numpy as np

from refit_jax.lexicon.candidates import generation
from refit_jax.sense_model import protocol
from refit_jax.sense_model.index_encodings import IndexEncoding
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import neighbors
from refit_jax.tasks import results
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_NEIGHBOR_COUNT = 6


class _Assignments(NamedTuple):
  sense_ids: Int[np.ndarray, " rows"]  # -1 for none
  probabilities: Float[np.ndarray, " rows"]
  fits: Float[np.ndarray, " rows"]  # the highest cosine with any candidate


def _assign_block(
  encoding: IndexEncoding, inventory: Inventory | None, batch: OccurrenceBatch
) -> _Assignments:
  """Assigns the inventory's senses, or else the model's own."""
  model = encoding.sense_model
  contexts = model.encode(batch)
  if inventory is None:
    candidates = model.find_candidates(batch)
    posterior = protocol.compute_own_posterior(model, contexts, candidates)
    predictions = disambiguation.Predictions(
      candidates.ids, posterior, posterior.argmax(), np.zeros(len(batch), bool)
    )
  else:
    predictions = disambiguation.predict_senses(
      inventory, batch, False, contexts
    )
    sense_ids = np.maximum(predictions.sense_ids, 0)
    candidates = inventory.find_source_candidates(batch, sense_ids)
  fits, ids = np.full(len(batch), -1.0), predictions.candidates
  if len(ids.values):
    unique_ids, inverse = np.unique(ids.values, return_inverse=True)
    senses = model.senses if inventory is None else inventory
    cosines = np.inner(
      encoding.project_vectors(model.refit(contexts, candidates)),
      encoding.project_vectors(senses.get_vectors(unique_ids)),
    )
    np.maximum.at(fits, ids.segment_ids, cosines[ids.segment_ids, inverse])
  return _Assignments(predictions.sense_ids, predictions.confidences, fits)


def _describe_senses(
  model: protocol.SenseModel,
  inventory: Inventory | None,
  sense_ids: list[int],
  excluded_words: set[str],
) -> list[results.SenseUsage]:
  """Returns rows with no occurrences yet."""
  if not sense_ids:
    return []
  senses = model.senses if inventory is None else inventory
  vectors = senses.get_vectors(np.array(sense_ids))
  excluded = [excluded_words] * len(sense_ids)
  nearest = neighbors.find_nearest_words(
    model, vectors, excluded, _NEIGHBOR_COUNT
  )
  names: list = (
    [{"id": model.senses.get_name(s).key} for s in sense_ids]
    if inventory is None
    else [
      {"id": d["sense"], "gloss": d["gloss"]}
      for d in inventory.lexicon.describe_senses(sense_ids)
    ]
  )
  return [
    name
    | {
      "neighbors": [n["word"] for n in words],
      "count": 0,
      "share": 0.0,
      "lines": [],
    }
    for name, words in zip(names, nearest, strict=True)
  ]


def compute_profile(
  encoding: IndexEncoding,
  inventory: Inventory | None,
  word: str,
  occurrences: Sequence[Occurrence],
  get_line: Callable[[int], results.ConcordanceLine],
  top: int,
) -> results.Profile:
  """Counts the senses of `occurrences`, which are all of `word`.

  Args:
    encoding: the index's.
    inventory: None for the model's own senses.
    word: its senses are listed even if no occurrence has them.
    occurrences: all of them, or a sample.
    get_line: takes an index into `occurrences`.
    top: the number of lines for each sense.
  """
  model = encoding.source_model
  parts = [
    _assign_block(encoding, inventory, OccurrenceBatch(block))
    for block in batches.split_blocks(occurrences)
  ]
  sense_ids, probabilities, fits = map(np.concatenate, zip(*parts, strict=True))
  query = OccurrenceBatch([Occurrence(word, 0, len(word))])
  listed = (
    model.find_candidates(query).ids
    if inventory is None
    else generation.generate_candidates(inventory.generator, query).sense_ids
  )
  unique_ids = dict.fromkeys([*listed.values.tolist(), *sense_ids.tolist()])
  unique_ids.pop(-1, None)

  def list_lines(rows: np.ndarray) -> list[results.ProfileLine]:
    return [
      {
        **get_line(r),
        "probability": float(probabilities[r]),
        "fit": float(fits[r]),
      }
      for r in rows.tolist()
    ]

  forms = {word, *(target.word.lower() for target in occurrences)}
  senses = _describe_senses(model, inventory, list(unique_ids), forms)
  # Many occurrences are nearly certain, so the most typical ones come first.
  order = np.lexsort((-fits, -probabilities.round(2)))
  for sense_id, sense in zip(unique_ids, senses, strict=True):
    rows = order[sense_ids[order] == sense_id]
    sense["count"], sense["share"] = len(rows), len(rows) / len(occurrences)
    sense["lines"] = list_lines(rows[:top])
  profile: results.Profile = {
    "word": word,
    "uses": len(occurrences),
    "read": len(occurrences),
    "senses": sorted(senses, key=lambda sense: -sense["count"]),
  }
  if inventory is not None:
    profile["misfits"] = list_lines(np.argsort(fits, kind="stable")[: 3 * top])
  return profile
