"""A user's senses, refitted by a model: alone, or among a wordnet's."""

from collections.abc import Iterable, Iterator
import copy
import dataclasses
import math
import threading
from typing import Any

from jaxtyping import Bool, Float
import numpy as np

from refit_jax.lexicon import user_entries
from refit_jax.lexicon import user_tables
from refit_jax.lexicon.candidates import combined
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import multilingual
from refit_jax.lexicon.candidates.generation import CandidateBatch
from refit_jax.lexicon.candidates.headwords import HeadwordCandidates
from refit_jax.lexicon.user import UserLexicon
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime import forking
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import inventory
from refit_jax.sense_model import protocol
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.inventory import Posterior
from refit_jax.sense_model.matching import EntryMatcher
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import entry_encoding
from refit_jax.tasks import labeled_examples
from refit_jax.text.files import PathLike
from refit_jax.text.occurrence import OccurrenceBatch

# For refitted vectors, and for `EntryMatcher.compare_descriptors`.
_CONFUSABLE_COSINE, _CONFUSABLE_SIMILARITY = 0.995, 0.7
_MAX_PAIRS_PER_LEMMA = 1000
# The prior odds of an added sense against all of a wordnet's senses of its word, if
# it is as frequent as the first of those. With it, they lose a point or two.
_ADDED_ODDS = 0.1
# Serializes `add`; queries take no lock. It is global, as a lock cannot pickle.
_ADD_LOCK = threading.Lock()


def _select_values(rows: ragged.Ragged, mask: np.ndarray) -> ragged.Ragged:
  lengths = rows.with_values(mask).sum_rows().astype(np.int64)
  return ragged.Ragged.from_lengths(rows.values[mask], lengths)


class ExtensibleInventory(Inventory):
  """An inventory that a user can add senses to."""

  def add(
    self, id: str, lemma: str | None = None, example: Any = None, **fields: Any
  ) -> None:
    """Adds a sense, or an example to one. Takes an inventory row's fields."""
    names = [*user_entries.FIELDS, *(*x for x in user_entries.ALIASES.values())]
    if unknown := sorted(fields.keys() - names):
      raise RefitError(
        f"Unknown field {unknown[0]!r}: choose from"
        f" {', '.join(user_entries.FIELDS)}."
      )
    row = {"id": id, "lemma": lemma, "example": example, **fields}
    row = {name: value for name, value in row.items() if value is not None}
    if not (entry := user_entries.parse_entry(row)).id:
      raise RefitError(f"`add` needs an id, not {id!r}.")
    self.add_entries([entry])

  def add_examples(
    self, source: PathLike | Iterable[Any], encoding: str = "utf-8"
  ) -> None:
    """Adds rows with marked `text` and its `sense`, as `refit validate` writes.

    The sense "none" lowers the `match_probability` of similar occurrences. A row
    with no sense is ignored, and an invalid one is skipped with a warning.
    """
    generator = self.user_inventory.generator
    labels = labeled_examples.load_labels(source, generator, encoding)
    user_tables.warn_about_rows(labels.problems)
    self.user_inventory.add_labels(labels)

  def add_entries(self, entries: Iterable[Entry]) -> None:
    raise NotImplementedError

  def vector(self, id: str) -> Float[np.ndarray, " dim"]:
    if (sense_id := self.lexicon.find_sense(id)) is None:
      raise RefitError(f"The inventory has no sense with the id {id!r}.")
    return self.get_vectors(np.array([sense_id]))[0]

  @property
  def user_inventory(self) -> UserInventory:
    raise NotImplementedError

  @property
  def unknown_lemmas(self) -> list[str]:
    """Headwords that the model lacks. Their occurrences get the first sense."""
    added = self.user_inventory
    if added.sense_model.entry_matcher or not len(added):
      return []
    has_vector = added.get_vectors(np.arange(len(added))).any(1)
    entries = zip(added.lexicon.entries, has_vector.tolist(), strict=True)
    return [*{e.lemma or "": 0 for e, is_known in entries if not is_known}]

  @property
  def confusable(self) -> list[tuple[str, str]]:
    """Pairs of one lemma's senses that the model represents nearly alike."""
    added, pairs = self.user_inventory, []
    lexicon = added.lexicon
    lemmas = dict.fromkeys(map(lexicon.get_lemma, range(len(lexicon))))
    groups = [g for g in map(lexicon.get_sense_ids, lemmas) if len(g) > 1]
    for block in batches.split_weighted_blocks(groups, len, batches.BLOCK_SIZE):
      for group, mask in zip(block, added.compare_groups(block), strict=True):
        for i, j in np.argwhere(np.triu(mask, 1))[:_MAX_PAIRS_PER_LEMMA]:
          first, second = lexicon.entries[group[i]], lexicon.entries[group[j]]
          if first.pos == second.pos or None in (first.pos, second.pos):
            pairs.append((first.id, second.id))
    return pairs

  def list_warnings(self, limit: int = 20) -> list[str]:
    """Describes the user's entries that will work poorly, `limit` of each type.

    The checks that encode every entry are omitted for a large inventory.
    """
    entries = self.user_inventory.lexicon.entries
    problems = {
      "Fields that are not read": sorted(
        {name for entry in entries for name in entry.ignored_fields}
      )
    }
    if len(entries) <= entry_encoding.MAX_SMALL_SIZE:
      problems |= {
        "Headwords that the model lacks, so their first sense is given": (
          self.unknown_lemmas
        ),
        "Senses that the model can't tell apart": [
          f"{first} = {second}" for first, second in self.confusable
        ],
      }
    return [
      f"{title}: {', '.join(items[:limit])}"
      + (f" and {len(items) - limit} more." if len(items) > limit else ".")
      for title, items in problems.items()
      if items
    ]


class UserInventory(ExtensibleInventory):
  """The model's `entry_matcher` scores the senses, or else their vectors do."""

  match_rate = 0.75  # for a word with two senses

  def __init__(self, model: protocol.SenseModel, entries: Iterable[Entry] = ()):
    generator, _ = HeadwordCandidates(*model.language).add_entries(
      list(entries)
    )
    super().__init__(model, generator)
    self._encoded = entry_encoding.EncodedEntries(model, generator)
    # Has an entry for each lemma with examples of no listed sense.
    self.unlisted: UserInventory | None = None

  @property
  def generator(self) -> HeadwordCandidates:
    return self._encoded.generator

  @property
  def lexicon(self) -> UserLexicon:
    return self.generator.lexicon

  @property
  def user_inventory(self) -> UserInventory:
    return self

  @property
  def temperature(self) -> float:
    return super().temperature * self.sense_model.options.example_temperature

  def list_training_text(self) -> inventory.TrainingSources:
    base = self.sense_model.inventory
    inherited = [] if base is None else base.list_training_text()
    sources = filter(None, (self, self.unlisted))
    own = [(inventory.TrainingText.ENTRIES, x.generator) for x in sources]
    return [*own, *inherited]

  def add_entries(self, entries: Iterable[Entry]) -> None:
    """Adds atomically: one assignment publishes the senses."""
    forking.check_jax_usable()
    with _ADD_LOCK:
      generator, _ = self.generator.add_entries(list(entries))
      self._encoded = dataclasses.replace(self._encoded, generator=generator)

  def add_labels(self, labels: labeled_examples.Labels) -> None:
    self.add_entries(labels.listed)
    if labels.unlisted:
      earlier = self.unlisted.lexicon.entries if self.unlisted else []
      self.unlisted = self.replace_entries([*earlier, *labels.unlisted])

  def copy(self) -> UserInventory:
    """An addition to the copy leaves this inventory unchanged."""
    return copy.copy(self)

  def replace_entries(self, entries: Iterable[Entry]) -> UserInventory:
    """Returns another inventory, which reuses this one's encoded text."""
    other = self.copy()
    other.unlisted = None
    language = self.sense_model.language
    empty = HeadwordCandidates(language.tokenizer, self.generator.is_english)
    other._encoded = dataclasses.replace(self._encoded, generator=empty)
    other.add_entries(entries)
    return other

  def get_vectors(self, sense_ids: np.ndarray) -> Float[np.ndarray, "n dim"]:
    return self._encoded.get_vectors(sense_ids)

  def compare_groups(
    self, groups: list[list[int]]
  ) -> Iterator[Bool[np.ndarray, "n n"]]:
    """Yields which of each group's senses are confusable."""
    matcher = self.sense_model.entry_matcher
    self._encoded.get_evidence(np.concatenate(groups), not matcher)  # one batch
    for ids in map(np.array, groups):
      if matcher:
        definitions, sums, _ = self._encoded.get_evidence(ids)
        similarities = matcher.compare_descriptors(definitions + sums)
        yield similarities > _CONFUSABLE_SIMILARITY
      else:
        units = batch_ops.normalize_rows(self.get_vectors(ids))
        yield units @ units.T > _CONFUSABLE_COSINE

  def score_entries(
    self, matcher: EntryMatcher, descriptors: np.ndarray, ids: ragged.Ragged
  ) -> ragged.Ragged:
    unique_ids, inverse = np.unique(ids.values, return_inverse=True)
    evidence = self._encoded.get_evidence(unique_ids)
    rows = ids.with_values(inverse)
    return ids.with_values(matcher.score_entries(descriptors, evidence, rows))

  def get_match_odds(self, sense_counts: np.ndarray) -> np.ndarray:
    """Each sense that a user lists makes an unlisted one less probable."""
    return super().get_match_odds(sense_counts) * sense_counts / 2

  def _discount_matches(
    self, batch: OccurrenceBatch, matches: np.ndarray
  ) -> None:
    """An unlisted sense is that of `unlisted` or another, at even odds."""
    if not (unlisted := self.unlisted):
      return
    rows = np.flatnonzero(list(map(unlisted.generator.has_candidates, batch)))
    if len(rows):
      predictions = disambiguation.predict_senses(unlisted, batch.take(rows))
      rivals = np.minimum(predictions.match_probabilities, 1 - 1e-6)
      ratios = rivals / (1 - rivals) / self.get_match_odds(np.ones(1))
      matches[rows] /= matches[rows] + (1 - matches[rows]) * (1 + ratios) / 2

  def compute_posterior(
    self,
    batch: OccurrenceBatch,
    candidates: CandidateBatch,
    prior: np.ndarray,
    contexts: protocol.Contexts | None = None,
  ) -> Posterior:
    if matcher := self.sense_model.entry_matcher:
      posterior = self._match_entries(matcher, batch, candidates, prior)
    else:
      posterior = super().compute_posterior(batch, candidates, prior, contexts)
    self._discount_matches(batch, posterior.match_probabilities)
    return posterior

  def _match_entries(
    self,
    matcher: EntryMatcher,
    batch: OccurrenceBatch,
    candidates: CandidateBatch,
    prior: np.ndarray,
  ) -> Posterior:
    descriptors = matcher.describe_occurrences(batch)
    scores = self.score_entries(matcher, descriptors, candidates.sense_ids)
    prior = candidates.normalize_groups(np.where(self.uses_prior, prior, 1))
    prior *= candidates.pos_probabilities
    pooled = batch_ops.pool_scores(scores, prior)
    return Posterior(
      batch_ops.apply_bayes_rule(scores, prior, self.temperature).values,
      np.zeros(len(prior), bool),
      self.estimate_match(
        matcher.compute_match_log_ratios(descriptors, pooled), scores.lengths
      ),
    )


class JoinedInventory(ExtensibleInventory):
  """A wordnet's senses, followed by a user's."""

  _generator: combined.CombinedCandidates

  def __init__(self, base: Inventory, entries: Iterable[Entry]):
    if not isinstance(
      base.generator,
      english.EnglishCandidates | multilingual.MultilingualCandidates,
    ):
      raise RefitError(
        "This model was built from an inventory, and has no WordNet to add to."
      )
    self.base = base
    # A new sense must not move toward those that it competes with.
    self._added = UserInventory(base.sense_model.with_options(sense_weight=0))
    generator = combined.CombinedCandidates(
      base.generator, self._added.generator
    )
    super().__init__(base.sense_model, generator)
    self.add_entries(entries)

  @property
  def generator(self) -> combined.CombinedCandidates:
    generator, added = self._generator, self._added.generator
    if generator.added is not added:
      generator = combined.CombinedCandidates(generator.base, added)
      self._generator = generator
    return generator

  @property
  def user_inventory(self) -> UserInventory:
    return self._added

  @property
  def uses_prior(self) -> bool:
    return self.base.uses_prior

  def list_training_text(self) -> inventory.TrainingSources:
    entries = (inventory.TrainingText.ENTRIES, self._added.generator)
    return [entries, *self.base.list_training_text()]

  def add_entries(self, entries: Iterable[Entry]) -> None:
    entries, lexicon = list(entries), self.base.lexicon
    for entry in entries:
      # A synset name is allowed, as results never use one as a key.
      if "%" in entry.id and lexicon.find_sense(entry.id) is not None:
        raise RefitError(
          f"{lexicon.name} has the key {entry.id!r}. Give yours another id."
        )
    self._added.add_entries(entries)

  def get_vectors(self, sense_ids: np.ndarray) -> Float[np.ndarray, "n dim"]:
    is_added = sense_ids >= len(self.base)
    vectors = self.base.get_vectors(np.where(is_added, 0, sense_ids))
    if is_added.any():
      added_ids = sense_ids[is_added] - len(self.base)
      vectors[is_added] = self._added.get_vectors(added_ids)
    return vectors

  def _count_occurrences(
    self, candidates: CandidateBatch
  ) -> tuple[np.ndarray, np.ndarray]:
    """Returns each candidate's count, and the highest of the wordnet's beside it.

    An added sense with no count takes the second.
    """
    ids, groups = candidates.sense_ids.values, candidates.groups
    counts = self.lexicon.get_counts(ids)
    base_counts = groups.with_values(np.where(ids >= len(self.base), 0, counts))
    highest = batch_ops.compute_maxima(base_counts)[groups.segment_ids]
    return np.where(np.isnan(counts), highest, counts), highest

  def compute_prior(
    self, candidates: CandidateBatch
  ) -> Float[np.ndarray, " candidates"]:
    ids = candidates.sense_ids.values
    is_added = ids >= len(self.base)
    weights = np.where(
      is_added,
      self.base.convert_counts(self._count_occurrences(candidates)[0]),
      self.base.get_weights(np.where(is_added, 0, ids)),
    )
    return candidates.normalize_groups(weights * candidates.form_weights)

  def compute_posterior(
    self,
    batch: OccurrenceBatch,
    candidates: CandidateBatch,
    prior: np.ndarray,
    contexts: protocol.Contexts | None = None,
  ) -> Posterior:
    """A matcher first divides the probability between the two lexicons."""
    matcher, ids = self.sense_model.entry_matcher, candidates.sense_ids
    is_added = ids.values >= len(self.base)
    if matcher is None or not is_added.any():
      return super().compute_posterior(batch, candidates, prior, contexts)
    vectors = self.base.get_vectors(np.where(is_added, 0, ids.values))
    vectors[is_added] = 0
    base = self._score_vectors(batch, candidates, prior, contexts, vectors)

    added_ids = _select_values(ids, is_added)
    rows = np.flatnonzero(added_ids.lengths)
    added_ids = added_ids.with_values(added_ids.values - len(self.base)).take(
      rows
    )
    descriptors = matcher.describe_occurrences(batch.take(rows))
    scores = self._added.score_entries(matcher, descriptors, added_ids)
    counts, highest = map(
      self.base.convert_counts, self._count_occurrences(candidates)
    )
    weights = (counts / highest * candidates.pos_probabilities)[is_added]
    pooled = batch_ops.pool_scores(scores, weights)
    competitors = _select_values(
      ids.with_values(vectors), batch_ops.compute_nonzero_mask(vectors)
    ).take(rows)
    logits = matcher.compute_added_log_ratios(descriptors, pooled, competitors)
    logits += math.log(_ADDED_ODDS) + np.log(
      scores.with_values(weights).sum_rows()
    )
    has_competitor = competitors.lengths > 0
    added_mass = np.zeros(len(batch))
    added_mass[rows] = np.where(
      has_competitor, batch_ops.apply_sigmoid(logits), 1
    )

    probabilities = base.probabilities * ~is_added
    totals = ids.with_values(probabilities).sum_rows() + 1e-300
    probabilities = probabilities * ((1 - added_mass) / totals)[ids.segment_ids]
    probabilities[is_added] = (
      added_mass[ids.segment_ids[is_added]]
      * batch_ops.apply_bayes_rule(scores, weights, self.temperature).values
    )
    added_matches = self._added.estimate_match(
      matcher.compute_match_log_ratios(descriptors, pooled), scores.lengths
    )
    matches = base.match_probabilities
    matches[rows] = np.maximum(added_matches, matches[rows] * has_competitor)
    return Posterior(probabilities, base.is_unscored & ~is_added, matches)

  def find_source_candidates(
    self, batch: OccurrenceBatch, sense_ids: np.ndarray
  ) -> protocol.Candidates:
    if (sense_ids < len(self.base)).all():
      return self.base.find_source_candidates(batch, sense_ids)
    return super().find_source_candidates(batch, sense_ids)
