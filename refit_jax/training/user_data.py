"""`--labeled_data`: adapts a contextual model to a user's labeled occurrences.

A labeled sense's vector moves toward the mean of its occurrences, and its prior
weight changes with their count. All other senses, the head and the encoder stay as
they are. The three strengths are fitted with each occurrence's own document left
out of the means and counts. They suit the user's domain alone, so each count is
then shrunk by the evidence that the model has for the competing senses.
"""

import collections
from collections.abc import Sequence
import dataclasses
import itertools
import numbers
from typing import Any, NamedTuple
import warnings

from jaxtyping import Bool, Float, Int
import numpy as np
from scipy import optimize
from scipy import sparse

from refit_jax.contextual import scoring
from refit_jax.contextual.model import ContextualModel
from refit_jax.evaluation import gold as gold_data
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import protocol
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import leakage
from refit_jax.text import spans
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import OccurrenceBatch

# Chosen on five genres of MASC, to lose about a point on held-out SemCor.
DEFAULT_BASE_WEIGHT = 0.1
_HELD_OUT_STRIDE = 5
_MAX_FIT_COUNT = 4000
_MAX_NAMED_LABELS = 10


class Strengths(NamedTuple):
  """The defaults are the center of an L2 penalty, which matters for few rows."""

  mean_weight: Any = 0.3
  count_power: Any = 0.5
  # Offsets the similarity of a labeled sense to all occurrences of its lemma.
  discount: Any = 1.0

  def compute_mean_weights(self, counts: np.ndarray) -> np.ndarray:
    return self.mean_weight * counts / (counts + 1)

  def compute_log_factors(self, counts: np.ndarray) -> np.ndarray:
    """Returns the change in the log prior weight; 0 for a count of 0."""
    discounts = self.discount * counts / (counts + 1)
    return self.count_power * np.log1p(counts) - discounts


class _Dataset(NamedTuple):
  labeled: Sequence[LabeledOccurrence]
  document_ids: Int[np.ndarray, " n"]
  contexts: Float[np.ndarray, "n dim"]  # each block has unit length
  # Each row sums to 1: the model's posterior among the gold senses.
  assignments: sparse.csr_array  # [n, rows of the sense table]

  def select_rows(self, mask: Bool[np.ndarray, " n"]) -> _Dataset:
    labeled = list(itertools.compress(self.labeled, mask))
    return _Dataset(labeled, *(part[mask] for part in self[1:]))

  @property
  def batch(self) -> OccurrenceBatch:
    return OccurrenceBatch(item.occurrence for item in self.labeled)


def _compute_softmax(logits: ragged.Ragged) -> np.ndarray:
  peaks = logits.values[logits.argmax()][logits.segment_ids]
  masses = logits.with_values(np.exp(logits.values - peaks, dtype=float))
  return masses.values / masses.sum_rows()[logits.segment_ids]


def _compute_block_dots(
  model: ContextualModel, first: np.ndarray, second: np.ndarray
) -> Float[np.ndarray, "n blocks"]:
  starts = np.cumsum((0, *model.table.widths[:-1]))
  return np.add.reduceat(first * second, starts, axis=1)


def _find_table_rows(
  model: ContextualModel, labeled: Sequence[LabeledOccurrence]
) -> dict[str, int]:
  """Maps each label that the model has a vector for to its row."""
  labels = {label for item in labeled for label in item.senses}
  sense_ids = {x: model.generator.lexicon.find_sense(x) for x in labels}
  sense_ids = {x: s for x, s in sense_ids.items() if s is not None}
  rows = model.table.find_rows(np.array(list(sense_ids.values()))).tolist()
  return {x: row for x, row in zip(sense_ids, rows, strict=True) if row >= 0}


def _encode_dataset(
  model: ContextualModel,
  labeled: Sequence[LabeledOccurrence],
  document_ids: np.ndarray,
  table_rows: dict[str, int],
) -> _Dataset:
  contexts = np.concatenate(
    [
      np.asarray(model.encode(OccurrenceBatch(block)).features)
      for block in batches.split_blocks([x.occurrence for x in labeled])
    ]
  )
  gold = ragged.Ragged.from_lists(
    [{table_rows[x] for x in i.senses if x in table_rows} for i in labeled]
  )
  vectors = gold.with_values(model.table.take_rows(gold.values))
  logits = protocol.compute_scores(model, protocol.Contexts(contexts), vectors)
  if model.inventory.uses_prior:
    sense_ids = model.table.sense_ids[gold.values]
    logits = logits + np.log(model.inventory.get_weights(sense_ids))
  assignments = sparse.csr_array(
    (_compute_softmax(gold.with_values(logits)), gold.values, gold.offsets),
    (len(labeled), model.senses.count),
  )
  return _Dataset(labeled, document_ids, contexts, assignments)


def _collect_other_documents(
  data: _Dataset, document_ids: np.ndarray, table_rows: np.ndarray
) -> tuple[Float[np.ndarray, " n"], Float[np.ndarray, "n dim"]]:
  """Returns the count and the sum of each sense's contexts outside its document."""
  entries = data.assignments.tocoo()
  values = np.column_stack([np.ones(len(data.contexts)), data.contexts])

  def sum_by_key(entry_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    unique, inverse = np.unique(np.concat([entry_keys, keys]), False, True)
    matrix = sparse.csr_array(
      (entries.data, (inverse[: entries.nnz], entries.row)),
      (len(unique), len(values)),
    )
    return (matrix @ values)[inverse[entries.nnz :]]

  size = entries.shape[1]
  sums = sum_by_key(entries.col, table_rows) - sum_by_key(
    data.document_ids[entries.row] * size + entries.col,
    document_ids * size + table_rows,
  )
  return sums[:, 0].clip(0), sums[:, 1:]


def _fit_strengths(model: ContextualModel, data: _Dataset) -> Strengths:
  stride = -(-len(data.labeled) // _MAX_FIT_COUNT)
  sample = data.select_rows(np.arange(len(data.labeled)) % stride == 0)
  ids, vectors, prior = model.find_candidates(sample.batch)
  if not len(ids.values):
    return Strengths()
  rows, uses_prior = ids.segment_ids, model.inventory.uses_prior
  is_gold = sample.assignments[rows, ids.values] > 0
  counts, sums = _collect_other_documents(
    data, sample.document_ids[rows], ids.values
  )
  means = scoring.normalize_blocks(sums, model.table.widths)
  contexts = sample.contexts[rows]
  sense_cosines, mean_cosines, overlaps = (
    _compute_block_dots(model, *pair)
    for pair in ((contexts, vectors), (contexts, means), (vectors, means))
  )
  initial = np.log(Strengths())

  def compute_loss(log_params: np.ndarray) -> float:
    strengths = Strengths(*np.exp(log_params))
    weights = strengths.compute_mean_weights(counts)[:, None]
    norms = np.sqrt(1 + 2 * weights * overlaps + weights**2)
    cosines = ((sense_cosines + weights * mean_cosines) / norms).mean(1)
    logits = cosines / model.cosine_temperature
    if uses_prior:
      logits += np.log(prior + 1e-30) + strengths.compute_log_factors(counts)
    posterior = _compute_softmax(ids.with_values(logits))
    gold_mass = ids.with_values(posterior * is_gold).sum_rows()
    penalty = np.square(log_params - initial).sum()
    return penalty - np.log(gold_mass + 1e-9).sum()

  solution = optimize.minimize(compute_loss, initial, method="Nelder-Mead").x
  return Strengths(*np.exp(solution).tolist())


def _count_competing_occurrences(
  model: ContextualModel, sense_ids: Int[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
  """Sums the corpus counts of the other senses of each lemma and part of speech.

  An inventory's counts give zeros, as no vector was built from that many contexts.
  """
  if not isinstance(wordnet := model.generator.lexicon, WordNet):
    return np.zeros(len(sense_ids))
  group_ids = wordnet.by_lemma_and_pos.segment_ids
  totals = np.bincount(group_ids, wordnet.counts)
  return totals.take(group_ids.take(sense_ids)) - wordnet.get_counts(sense_ids)


def _update_senses(
  model: ContextualModel, data: _Dataset, base_weight: float
) -> ContextualModel:
  strengths, table = _fit_strengths(model, data), model.table
  rows = np.unique(data.assignments.indices)
  assignments = data.assignments[:, rows].T
  competing_counts = _count_competing_occurrences(model, table.sense_ids[rows])
  # Fitting the strengths on these counts would cancel the shrinkage.
  counts = assignments.sum(1) / (1 + base_weight * competing_counts)
  means = scoring.normalize_blocks(assignments @ data.contexts, table.widths)
  shifts = strengths.compute_mean_weights(counts)[:, None] * means
  vectors = scoring.normalize_blocks(
    table.take_rows(rows) + shifts, table.widths
  )
  weights = model.sense_weights
  if model.inventory.uses_prior:
    weights = model.inventory.get_weights(np.arange(len(model.inventory)))
    weights[table.sense_ids[rows]] *= np.exp(
      strengths.compute_log_factors(counts)
    )
    weights = weights.astype(np.float32)
  return dataclasses.replace(
    model, table=table.replace_rows(rows, vectors), sense_weights=weights
  )


def _score_held_out(
  model: ContextualModel, data: _Dataset, base_weight: float
) -> dict[str, Any]:
  """Scores every fifth document, before and after adapting to the others.

  Sentences that `model` was already built from are not scored.
  """
  is_held_out = data.document_ids % _HELD_OUT_STRIDE == _HELD_OUT_STRIDE - 1
  held_out = data.select_rows(is_held_out)
  sources = leakage.find_overlap(model.inventory, held_out.batch).sources
  held_out = held_out.select_rows(np.array([not s for s in sources], bool))
  if not held_out.labeled:
    return {}

  def compute_correct_mask(model: ContextualModel) -> np.ndarray:
    contexts = protocol.Contexts(held_out.contexts)
    sense_ids = disambiguation.predict_senses(
      model.inventory, held_out.batch, contexts=contexts
    ).sense_ids
    rows = model.table.find_rows(sense_ids)
    return (held_out.assignments[np.arange(len(rows)), rows] > 0) & (rows >= 0)

  adapted = _update_senses(model, data.select_rows(~is_held_out), base_weight)
  before, after = map(compute_correct_mask, (model, adapted))
  lemmas = wsd.get_lemmas(held_out.labeled)
  is_enough = statistics.has_enough_clusters(lemmas)
  clusters = lemmas if is_enough else held_out.document_ids
  scores = {
    "before": statistics.estimate_accuracy(before, clusters),
    "after": statistics.estimate_accuracy(after, clusters),
    "gain": statistics.estimate_gain(after, before, clusters),
  }
  return {
    "heldout_uses": len(before),
    **{name: list(map(float, score)) for name, score in scores.items()},
  }


def _index_documents(
  labeled: Sequence[LabeledOccurrence], names: Sequence[Any]
) -> Int[np.ndarray, " n"]:
  """With too few documents to hold one out, each sentence counts as one."""
  if len(set(names)) < _HELD_OUT_STRIDE:
    names = [spans.get_sentence_span(item.occurrence).text for item in labeled]
  return np.array(gold_data.index_documents(names))


def _report_omissions(record: dict[str, Any]) -> None:
  if unknown := record["unknown_senses"]:
    names = itertools.islice(unknown.items(), _MAX_NAMED_LABELS)
    warnings.warn(
      f"The model has no vector for {len(unknown):,} senses of the labeled data:"
      f" {', '.join(f'{name} ({count:,})' for name, count in names)}. Its"
      " manifest lists all of them, under unknown_senses.",
      stacklevel=4,
    )
  if omitted := record["omitted"]:
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in omitted.items())
    warnings.warn(
      f"Labeled records that are not used: {reasons}.", stacklevel=4
    )


def resolve_base_weight(base_weight: float | None) -> float:
  if base_weight is None:
    return DEFAULT_BASE_WEIGHT
  if not isinstance(base_weight, numbers.Real) or not 0 <= base_weight < np.inf:
    raise RefitError(
      f"base_weight is {base_weight!r}; expected a finite number, 0 or more."
    )
  return float(base_weight)


def adapt_model(
  model: ContextualModel,
  gold_sets: Sequence[gold_data.GoldSet],
  base_weight: float = DEFAULT_BASE_WEIGHT,
) -> ContextualModel:
  """Appends its counts and scores to `labeled_data` in the `training` record.

  A sense's n occurrences count as n / (1 + `base_weight` * m), where its competing
  senses have m in the wordnet's corpus. So 0 optimizes for `gold_sets` alone.
  """
  labeled, names = [], []
  for index, gold_set in enumerate(gold_sets):
    labeled += gold_set.labeled
    names += [(index, document_id) for document_id in gold_set.document_ids]
  table_rows = _find_table_rows(model, labeled)
  unknown = collections.Counter(
    x for item in labeled for x in item.senses if x not in table_rows
  )
  is_known = np.array([any(x in table_rows for x in i.senses) for i in labeled])
  is_reserved = leakage.match_reserved(item.occurrence for item in labeled)
  omitted = {
    "with no known sense": int((~is_known).sum()),
    f"in {leakage.RESERVED_NAME}": int((is_known & is_reserved).sum()),
    "with no key": sum(s.instances_without_key for s in gold_sets),
    "with no instance": sum(s.keys_without_instance for s in gold_sets),
    "invalid": sum(len(s.invalid_instances) for s in gold_sets),
  }
  mask = is_known & ~is_reserved
  record: dict[str, Any] = {
    "uses": int(mask.sum()),
    "base_weight": base_weight,
    "unknown_senses": dict(unknown.most_common()),
    "omitted": {reason: count for reason, count in omitted.items() if count},
  }
  _report_omissions(record)
  if not mask.any():
    raise RefitError(
      f"None of the {len(labeled):,} labeled occurrences is usable. Use a model"
      " that has their senses, such as one built without --corpus."
    )
  labeled = list(itertools.compress(labeled, mask))
  document_ids = _index_documents(
    labeled, list(itertools.compress(names, mask))
  )
  data = _encode_dataset(model, labeled, document_ids, table_rows)
  record |= _score_held_out(model, data, base_weight)
  history = [*model.training.get("labeled_data", ()), record]
  return dataclasses.replace(
    _update_senses(model, data, base_weight),
    training=model.training | {"labeled_data": history},
    training_digests=np.union1d(
      model.training_digests, leakage.hash_targets(data.batch)
    ),
  )
