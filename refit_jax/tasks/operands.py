"""Senses and raw vectors, which a query on vectors takes like an occurrence."""

from collections.abc import Sequence
import dataclasses
from typing import NamedTuple

from jaxtyping import Float
import numpy as np

from refit_jax.lexicon.protocol import Lexicon
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.sense_model.sense_table import VectorLookup
from refit_jax.tasks import batches
from refit_jax.tasks import results
from refit_jax.text.occurrence import Occurrence


class Sense(NamedTuple):
  key: str  # as the user gave it
  sense_ids: list[int]  # several for a synset
  inventory: Inventory | None  # None for ids in the model's `SenseTable`


@dataclasses.dataclass(frozen=True, eq=False)
class Vector:
  values: Float[np.ndarray, " dim"]


type Operand = Occurrence | Sense | Vector


def _list_synset_senses(lexicon: Lexicon, sense_id: int) -> list[int]:
  (description,) = lexicon.describe_senses([sense_id])
  synonyms = description.get("synonyms") or []
  concept_id = lexicon.get_concept_id(sense_id)
  members = {
    member
    for synonym in synonyms
    for member in lexicon.get_sense_ids(synonym.lower().replace(" ", "_"))
    if lexicon.get_concept_id(member) == concept_id
  }
  return sorted(members | {sense_id})


def find_sense(inventory: Inventory, key: str) -> Sense | None:
  """Looks for `key` in `inventory`, and then among its model's own senses."""
  if (sense_id := inventory.lexicon.find_sense(key)) is not None:
    if "%" in key:
      return Sense(key, [sense_id], inventory)
    sense_ids = _list_synset_senses(inventory.lexicon, sense_id)
    return Sense(key, sense_ids, inventory)
  if (sense_id := inventory.sense_model.senses.find_sense(key)) is not None:
    return Sense(key, [sense_id], None)
  return None


def _average_senses(
  get_vectors: VectorLookup, senses: list[Sense]
) -> Float[np.ndarray, "n dim"]:
  """Returns the mean of each row's nonzero vectors."""
  ids = ragged.Ragged.from_lists([sense.sense_ids for sense in senses])
  vectors = get_vectors(ids.values)
  counts = ids.with_values(batch_ops.compute_nonzero_mask(vectors)).sum_rows()
  totals = np.add.reduceat(vectors, ids.offsets[:-1])
  return totals / np.maximum(counts, 1)[:, None]


def look_up_vectors(
  model: SenseModel, operands: Sequence[Operand]
) -> Float[np.ndarray, "n dim"]:
  """Returns zeros for an occurrence, and for a sense that has no vector."""
  vectors = np.zeros((len(operands), model.senses.dim), np.float32)
  groups: dict[Inventory | None, dict[int, Sense]] = {}
  for row, operand in enumerate(operands):
    if isinstance(operand, Sense):
      groups.setdefault(operand.inventory, {})[row] = operand
    elif isinstance(operand, Vector):
      vectors[row] = operand.values
  for inventory, senses in groups.items():
    source = model.senses if inventory is None else inventory
    vectors[list(senses)] = _average_senses(
      source.get_vectors, list(senses.values())
    )
  return vectors


def select_occurrences(operands: Sequence[Operand]) -> dict[int, Occurrence]:
  """Returns the occurrences among `operands`, by index."""
  return {i: x for i, x in enumerate(operands) if isinstance(x, Occurrence)}


def list_sense_words(model: SenseModel, sense: Sense) -> set[str]:
  if sense.inventory is None:
    return {model.senses.get_name(s).word for s in sense.sense_ids}
  get_forms = sense.inventory.lexicon.get_forms
  forms = {form for s in sense.sense_ids for form in get_forms(s)}
  return forms | set(map(model.language.tokenizer.normalize, forms))


def get_word(operand: Operand) -> str | None:
  """Returns an occurrence's word, a sense's key, or None for a vector."""
  if isinstance(operand, Occurrence):
    return operand.word
  return operand.key if isinstance(operand, Sense) else None


def describe_operand(operand: Operand) -> results.Operand:
  if isinstance(operand, Occurrence):
    return {"word": operand.word, "start": operand.start, "end": operand.end}
  return {"word": get_word(operand), "start": None, "end": None}


def create_no_vector_error(operand: Operand) -> UnknownWordError:
  if isinstance(operand, Occurrence):
    return batches.create_unknown_error(operand)
  return UnknownWordError(
    f"The model has no vector for {get_word(operand)!r}.",
    dict(describe_operand(operand)),
  )
