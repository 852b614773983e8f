"""Chooses among an inventory's senses (White et al., Equation 7)."""

from collections.abc import Sequence
import functools
import itertools
import numbers
from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import neighbors
from refit_jax.tasks import results
from refit_jax.text import sentences
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

# Beyond this many nearest senses, probabilities are negligible.
_UNINFORMED_SENSE_COUNT = 32
# A table shows "no match" below this, and `evaluate` predicts "none".
DEFAULT_MIN_MATCH_PROBABILITY = 0.5
_SENSE_FIELDS = results.RankedSense.__annotations__.keys() - {"lemma", "pos"}


class Predictions(NamedTuple):
  candidates: ragged.Ragged  # each occurrence's sense ids
  probabilities: ragged.Ragged
  best_indices: Int[np.ndarray, " rows"]  # into `candidates.values`, or -1
  backed_off: Bool[np.ndarray, " rows"]
  # That any candidate is meant, or 0 with no candidate. `predict_senses` sets it.
  match_probabilities: Float[np.ndarray, " rows"] = np.zeros(0)

  @property
  def sense_ids(self) -> Int[np.ndarray, " rows"]:
    """-1 for an occurrence that has no candidate."""
    return select_values(self.candidates, self.best_indices, -1)

  @property
  def confidences(self) -> Float[np.ndarray, " rows"]:
    return select_values(self.probabilities, self.best_indices, 0)


def select_values(
  rows: ragged.Ragged, indices: np.ndarray, default: int
) -> np.ndarray:
  """Returns `rows.values[indices]`, with `default` for an index of -1."""
  return np.pad(rows.values, (0, 1), constant_values=default)[indices]


def _find_nearest_candidates(
  inventory: Inventory, contexts: protocol.Contexts, batch: OccurrenceBatch
) -> generation.CandidateBatch:
  vectors = protocol.embed_contexts(inventory.sense_model, contexts, batch)
  _, ids = neighbors.find_nearest_senses(
    neighbors.get_inventory_space(inventory), vectors, _UNINFORMED_SENSE_COUNT
  )
  mask = batch_ops.compute_nonzero_mask(vectors)
  senses = ragged.Ragged.from_lengths(ids[mask].ravel(), mask * ids.shape[1])
  ones = np.ones(len(senses.values))
  return generation.CandidateBatch(senses, senses, ones, ones)


def predict_senses(
  inventory: Inventory,
  occurrences: Sequence[Occurrence],
  uninformed: bool = False,
  contexts: protocol.Contexts | None = None,
) -> Predictions:
  """Computes each posterior over the senses in all parts of speech.

  Args:
    inventory: the senses to choose from.
    occurrences: their targets must be marked.
    uninformed: whether to match among all senses, whatever the word.
    contexts: the encoded `occurrences`, if the caller has them.
  """
  model, batch = inventory.sense_model, OccurrenceBatch(occurrences)
  if uninformed:
    contexts = contexts or model.encode(batch)
    candidates = _find_nearest_candidates(inventory, contexts, batch)
    prior = candidates.form_weights
  else:
    candidates = generation.generate_candidates(inventory.generator, batch)
    prior = inventory.compute_prior(candidates)
  ids, groups = candidates.sense_ids, candidates.groups
  if not len(ids.values):
    zeros = np.zeros(len(batch))
    return Predictions(ids, ids, np.full(len(batch), -1), zeros > 0, zeros)

  posterior = inventory.compute_posterior(batch, candidates, prior, contexts)
  probabilities = ids.with_values(posterior.probabilities)
  best = probabilities.argmax()
  backed_off = (best >= 0) & posterior.is_unscored[best]
  first_in_group = groups.offsets[groups.segment_ids[best]]
  best = np.where(backed_off, first_in_group, best)
  matches = posterior.match_probabilities * (best >= 0)
  return Predictions(ids, probabilities, best, backed_off, matches)


def create_no_sense_error(
  inventory: Inventory, target: Occurrence
) -> UnknownWordError:
  tag = f" as part of speech {target.pos}" if target.pos else ""
  advice = "Check the spelling, or list its senses and forms in an inventory."
  is_english, lexicon = (
    inventory.sense_model.language.is_english,
    inventory.lexicon,
  )
  if (
    is_english is False
    and isinstance(lexicon, WordNet)
    and lexicon.language == "en"
  ):
    advice = (
      "The model's text isn't English, so give it senses with --inventory or"
      " --lexicon."
    )
  return UnknownWordError(
    f"{inventory.lexicon.name} has no sense for {target.word!r}{tag}. {advice}",
    dict(batches.describe_target(target)),
  )


def list_fields(inventory: Inventory, top: int) -> tuple[str, ...]:
  """Returns the fields of a `Disambiguation`, besides its target's."""
  lexicon = inventory.lexicon
  others = ("others",) * (batches.check_top(top) > 1)
  fields = (
    lexicon.describe_senses([0])[0] if len(lexicon) else ("sense", "gloss")
  )
  spans = ("spans",) * generation.has_reader(inventory.generator)
  probabilities = ("probability", "match_probability")
  return (*fields, *probabilities, "backed_off", *spans, *others)


def list_spans(target: Occurrence) -> list[list[int]] | None:
  """Returns the offsets of the parts of a split phrase; else None."""
  if isinstance(target, generation.Detection) and target.particle:
    return [[target.start, target.end], list(target.particle)]
  return None


def _rank_candidates(predictions: Predictions, top: int) -> list[list[int]]:
  """Returns each row's `top` indices into the candidates; the prediction first."""
  best_indices = predictions.best_indices.tolist()
  if top == 1:
    return [[best] if best >= 0 else [] for best in best_indices]
  rows = predictions.probabilities
  order = rows.with_values(np.lexsort((-rows.values, rows.segment_ids)))
  return [
    sorted(order[row].tolist(), key=best.__ne__)[:top]
    for row, best in enumerate(best_indices)
  ]


def disambiguate_targets(
  inventory: Inventory,
  occurrences: Sequence[Occurrence],
  top: int = 1,
  uninformed: bool = False,
) -> list[results.Result[results.Disambiguation]]:
  """Returns each best sense. A `top` over 1 adds the next ones as `others`."""
  top = batches.check_top(top)
  predictions = predict_senses(inventory, occurrences, uninformed)
  return describe_predictions(inventory, occurrences, predictions, top)


def describe_predictions(
  inventory: Inventory,
  occurrences: Sequence[Occurrence],
  predictions: Predictions,
  top: int = 1,
) -> list[results.Result[results.Disambiguation]]:
  rankings = _rank_candidates(predictions, top)
  sense_ids = predictions.candidates.values.tolist()
  probabilities = np.minimum(predictions.probabilities.values, 1).tolist()
  unique_ids = list({sense_ids[i] for ranking in rankings for i in ranking})
  descriptions = dict(
    zip(unique_ids, inventory.lexicon.describe_senses(unique_ids), strict=True)
  )

  def describe_candidate(index: int) -> results.RankedSense:
    return {
      **descriptions[sense_ids[index]],
      "probability": probabilities[index],
    }

  rows: list[results.Result[results.Disambiguation]] = []
  has_spans = generation.has_reader(inventory.generator)
  for target, ranking, match_probability, backed_off in zip(
    occurrences,
    rankings,
    predictions.match_probabilities.tolist(),
    predictions.backed_off.tolist(),
    strict=True,
  ):
    if not ranking:
      rows.append(create_no_sense_error(inventory, target))
      continue
    row: results.Disambiguation = {
      **batches.describe_target(target),
      **describe_candidate(ranking[0]),
      "match_probability": match_probability,
      "backed_off": backed_off,
    }
    if has_spans:
      row["spans"] = list_spans(target)
    if top > 1:
      row["others"] = list(map(describe_candidate, ranking[1:]))
    rows.append(row)
  return rows


def check_min_match_probability(value: Any) -> float:
  if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
    raise RefitError(
      f"min_match_probability must be a number from 0 to 1, not {value!r}."
    )
  return float(value)


def clear_unmatched[T](row: T, min_match_probability: float) -> T:
  """Sets a row's sense to None, in place, if it has a lower `match_probability`."""
  fields: Any = row
  if fields["match_probability"] < min_match_probability:
    best = {name: fields[name] for name in ("lemma", "pos")}
    for name in _SENSE_FIELDS & fields.keys():
      best[name], fields[name] = fields[name], None
    if "others" in fields:
      fields["others"].insert(0, best)
  return row


def _add_sentences(
  text: str, targets: Sequence[Occurrence]
) -> list[Occurrence]:
  if all(target.sentence for target in targets):
    return list(targets)
  find_sentence = sentences.create_sentence_finder(text)
  return [
    target
    if target.sentence
    else Occurrence(
      text,
      target.start,
      target.end,
      sentence=(
        find_sentence(target.start)[0],
        find_sentence(target.end - 1)[1],
      ),
    )
    for target in targets
  ]


def find_all_targets(
  generator: generation.CandidateGenerator, texts: Sequence[str]
) -> list[list[Occurrence]]:
  """Returns the targets of each text, each with its sentence's bounds."""
  targets = generation.detect_targets(generator, texts)
  return list(map(_add_sentences, texts, targets, strict=True))


def find_targets(
  generator: generation.CandidateGenerator, text: str
) -> list[Occurrence]:
  return find_all_targets(generator, [text])[0]


def disambiguate_texts(
  inventory: Inventory,
  occurrences: Sequence[Occurrence],
  top: int = 1,
  uninformed: bool = False,
) -> list[
  results.Result[results.Disambiguation] | list[results.Disambiguation]
]:
  """As `disambiguate_targets`. A text with no target gives a list of its words."""
  texts = [item.text for item in occurrences if not item.word]
  targets = iter(find_all_targets(inventory.generator, texts))
  groups = [[item] if item.word else next(targets) for item in occurrences]
  task = functools.partial(
    disambiguate_targets, inventory, top=top, uninformed=uninformed
  )
  flat = batches.run_task(task, lambda x: x, itertools.chain(*groups))
  nested = [list(itertools.islice(flat, len(group))) for group in groups]
  return [
    rows[0] if item.word else [r for r in rows if not isinstance(r, RefitError)]
    for item, rows in zip(occurrences, nested, strict=True)
  ]
