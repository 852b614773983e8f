"""What a task needs from a sense model. No task asks which model it has."""

import abc
from collections.abc import Callable, Iterable, Mapping
import dataclasses
import functools
from typing import Any, NamedTuple, Self

from jaxtyping import Array, Float
import numpy as np

from refit_jax.lexicon.candidates.generation import CandidateBatch
from refit_jax.runtime import pickling
from refit_jax.runtime import ragged
from refit_jax.runtime.options import Options
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.sense_table import SenseTable
from refit_jax.sense_model.usage import UsageSpace
from refit_jax.storage import serialization
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.tokens import Tokenizer
lazy from refit_jax.sense_model import index_encodings
lazy from refit_jax.sense_model import inventory as inventories
lazy from refit_jax.sense_model import matching

# Scales the gain in log-likelihood for each context word. Fitted on SemCor and
# MASC, for the bundled skip-gram model.
_MATCH_SLOPE = 3.0


class Language(NamedTuple):
  tokenizer: Tokenizer = Tokenizer()
  is_english: bool | None = None  # None if the model reads several languages


@dataclasses.dataclass(frozen=True)
class Contexts:
  """A batch of encoded occurrences."""

  features: np.ndarray | ragged.Ragged  # a row for each; see `Scorer`
  # The `length` that smoothing receives: each row's context words, at least 1.
  temperature: batch_ops.Temperature = 1.0


class Candidates(NamedTuple):
  """Each occurrence's possible senses in the `SenseTable`; possibly none."""

  ids: ragged.Ragged
  vectors: Float[np.ndarray, "candidates dim"]
  prior: Float[np.ndarray, " candidates"]

  @property
  def senses(self) -> ragged.Ragged:
    return self.ids.with_values(self.vectors)


class Scorer(NamedTuple):
  """A pure scoring function of one example, for `jit`, `vmap` and `grad`.

  `function(params, features, sense_vectors)` returns one log-likelihood, up to a
  constant, for each sense. Ragged `features` arrive as a `ragged.Padded`.
  """

  function: Callable[[Any, Any, Float[Array, "senses dim"]], Array]
  params: Any = None


class SenseModel(pickling.OmitsCachedProperties, abc.ABC):
  """The base of a frozen dataclass, with `eq=False`, that has the field `options`.

  A model defines the five abstract members, and overrides any of the others.
  """

  options: Options
  training: Mapping[str, Any] = frozendict()  # its build or training record
  # `leakage.hash_targets` of its labeled text other than SemCor and examples.
  training_digests: np.ndarray = np.zeros(0, np.uint64)

  @property
  @abc.abstractmethod
  def senses(self) -> SenseTable: ...

  @property
  @abc.abstractmethod
  def scorer(self) -> Scorer: ...

  @abc.abstractmethod
  def encode(self, batch: OccurrenceBatch) -> Contexts: ...

  @abc.abstractmethod
  def find_candidates(self, batch: OccurrenceBatch) -> Candidates: ...

  @abc.abstractmethod
  def serialize(self) -> serialization.Artifact: ...

  @property
  def language(self) -> Language:
    return Language()

  @property
  def is_multilingual(self) -> bool:
    """Whether its vectors are comparable between languages."""
    return False

  @property
  def inventory(self) -> inventories.Inventory | None:
    """The model's senses as those of a lexicon. None if they are induced."""
    return None

  @property
  def entry_matcher(self) -> matching.EntryMatcher | None:
    """Scores a user's entries. If None, they are refitted and use `scorer`."""
    return None

  @functools.cached_property
  def index_encoding(self) -> index_encodings.IndexEncoding:
    return index_encodings.DenseEncoding(self)

  @functools.cached_property
  def usage_space(self) -> UsageSpace:
    """For sense induction and change. By default, it has the refitted vectors."""
    project = self.index_encoding.project_vectors
    return UsageSpace(lambda batch: [project(refit_occurrences(self, batch))])

  def compute_posterior(
    self,
    scores: Float[np.ndarray, " candidates"],
    prior: Float[np.ndarray, " candidates"],
    candidates: CandidateBatch,
    temperature: float,
  ) -> Float[np.ndarray, " candidates"]:
    """Returns P(sense | context) for the `candidates` of an inventory.

    By default, the scores choose only within a part of speech.
    """
    grouped = candidates.groups.with_values(scores)
    within_pos = batch_ops.apply_bayes_rule(grouped, prior, temperature)
    return within_pos.values * candidates.pos_probabilities

  def compute_match_log_ratios(
    self,
    batch: OccurrenceBatch,
    contexts: Contexts,
    best_scores: Float[np.ndarray, " rows"],
  ) -> Float[np.ndarray, " rows"]:
    """Returns the evidence that the best candidate is meant, not an unlisted sense.

    By default, it is how much better that candidate fits than the word's mean does.
    """
    ids, vectors, prior = self.find_candidates(batch)
    means = batch_ops.mix_vectors(vectors, ids.with_values(prior))
    rows = ragged.Ragged(means, np.arange(len(batch) + 1))
    gains = best_scores - compute_scores(self, contexts, rows)
    return _MATCH_SLOPE * (ids.lengths > 0) * gains / contexts.temperature

  def refit(
    self, contexts: Contexts, candidates: Candidates
  ) -> Float[np.ndarray, "rows dim"]:
    """Returns a new sense for each context, or zeros where there is none."""
    posterior = compute_own_posterior(self, contexts, candidates)
    return batch_ops.mix_vectors(candidates.vectors, posterior)

  def with_options(self, **changes: Any) -> Self:
    options = self.options.replace(**changes)
    return dataclasses.replace(self, options=options)  # type: ignore[type-var]


@functools.cache
def _accept_padding(function: Callable[..., Array]) -> Callable[..., Array]:
  def score(params: Any, features: Any, senses: ragged.Padded) -> Array:
    return function(params, features, senses.values)

  return score


def compute_scores(
  model: SenseModel, contexts: Contexts, vectors: ragged.Ragged
) -> Float[np.ndarray, " senses"]:
  """Scores each row of `vectors`, from any source, against its context."""
  function, params = model.scorer
  return ragged.map_rows(
    _accept_padding(function),
    contexts.features,
    vectors,
    shared=(params,),
    like=vectors,
  )


def get_own_prior(
  model: SenseModel, candidates: Candidates
) -> Float[np.ndarray, " candidates"]:
  """Returns a uniform prior if the option `prior` is False."""
  ids = candidates.ids
  if model.options.prior:
    return candidates.prior
  return 1 / ids.lengths[ids.segment_ids]


def compute_own_posterior(
  model: SenseModel, contexts: Contexts, candidates: Candidates
) -> ragged.Ragged:
  """Returns P(sense | context) for the model's own senses, with smoothing."""
  scores = compute_scores(model, contexts, candidates.senses)
  return batch_ops.apply_bayes_rule(
    candidates.ids.with_values(scores),
    get_own_prior(model, candidates),
    model.options.temperature,
    model.options.smoothing,
    contexts.temperature,
  )


def refit_occurrences(
  model: SenseModel, occurrences: Iterable[Occurrence]
) -> Float[np.ndarray, "rows dim"]:
  batch = OccurrenceBatch(occurrences)
  return model.refit(model.encode(batch), model.find_candidates(batch))


def embed_contexts(
  model: SenseModel, contexts: Contexts, batch: OccurrenceBatch
) -> Float[np.ndarray, "rows dim"]:
  """Returns vectors in the senses' space that depend least on those senses."""
  unweighted = model.with_options(sense_weight=0)
  return unweighted.refit(contexts, model.find_candidates(batch))
