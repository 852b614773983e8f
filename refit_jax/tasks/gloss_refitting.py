"""Gives a model with induced senses a wordnet's, by refitting their glosses."""

from typing import Any

from jaxtyping import Float, Int
import numpy as np

from refit_jax.formats.registry import WordNetTable
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.candidates import multilingual
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import progress
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.inventory import TrainingSources
from refit_jax.sense_model.inventory import TrainingText
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.text import occurrence

_BLOCK_SIZE = 8192
# The options that a gloss's vector depends on.
_REFIT_OPTIONS = ("smoothing", "temperature", "prior", "refit")


def _get_refit_options(model: SenseModel) -> dict[str, Any]:
  return {name: getattr(model.options, name) for name in _REFIT_OPTIONS}


def _find_lemma_candidates(
  model: SenseModel, wordnet: WordNet, sense_ids: np.ndarray
) -> protocol.Candidates:
  lemmas = map(wordnet.get_lemma, sense_ids.tolist())
  return model.find_candidates(occurrence.create_lemma_batch(lemmas))


def _encode_glosses(
  model: SenseModel, wordnet: WordNet, sense_ids: np.ndarray
) -> protocol.Contexts:
  texts = map(wordnet.load_glosses(), wordnet.synset_ids[sense_ids].tolist())
  if not model.options.wordnet_examples:
    texts = map(wordnets.extract_definition, texts)
  glosses = map(occurrence.Occurrence, texts)
  return model.encode(occurrence.OccurrenceBatch(glosses))


def build_table(
  model: SenseModel, wordnet: WordNet, show_progress: bool = False
) -> WordNetTable:
  """Refits every sense, without its examples and with them."""
  if model.inventory is not None:
    raise RefitError(
      "This model already has the senses of a lexicon"
      f" ({model.inventory.lexicon.name}), so use it as it is."
    )
  if (method := model.options.refit) != "posterior":
    raise RefitError(
      f"A table holds mixtures of senses, which --refit={method} does not give."
      " Use --refit=posterior."
    )
  size, lengths, weights = len(wordnet), [], []
  variants = [model.with_options(wordnet_examples=on) for on in (False, True)]
  with progress.track_progress("Refitting", size, show_progress) as update:
    for start in range(0, size, _BLOCK_SIZE):
      ids = np.arange(start, min(start + _BLOCK_SIZE, size))
      candidates = _find_lemma_candidates(model, wordnet, ids)
      lengths.append(candidates.ids.lengths)
      weights.append(
        [
          protocol.compute_own_posterior(
            variant, _encode_glosses(variant, wordnet, ids), candidates
          ).values
          for variant in variants
        ]
      )
      update(start + len(ids), "")
  counts = np.concatenate(lengths)
  if not counts.any():
    raise RefitError(
      f"The model knows none of the words of {wordnet.name}. Use --inventory."
    )
  return WordNetTable(
    wordnet.version,
    _get_refit_options(model),
    counts.astype(np.min_scalar_type(counts.max())),
    # Square roots, so that one byte keeps small weights too.
    np.rint(255 * np.sqrt(np.concatenate(weights, 1))).astype(np.uint8),
  )


class GlossInventory(Inventory):
  """Computes each vector on first use, from `table` if that applies."""

  def __init__(
    self, model: SenseModel, wordnet: WordNet, table: WordNetTable | None
  ):
    super().__init__(model, multilingual.create_generator(wordnet))
    self._wordnet, self._weights = wordnet, None
    self._vectors: dict[int, np.ndarray] = {}
    settings = (wordnet.version, _get_refit_options(model))
    if table and (table.version, table.options) == settings:
      weights = table.weights[int(model.options.wordnet_examples)]
      self._weights = ragged.Ragged.from_lengths(weights, table.lengths)

  def list_training_text(self) -> TrainingSources:
    uses_examples = self.sense_model.options.wordnet_examples
    return [(TrainingText.WORDNET, self.generator)] * uses_examples

  def _compute_vectors(
    self, sense_ids: Int[np.ndarray, " n"]
  ) -> Float[np.ndarray, "n dim"]:
    model, wordnet = self.sense_model, self._wordnet
    candidates = _find_lemma_candidates(model, wordnet, sense_ids)
    if self._weights is None:
      contexts = _encode_glosses(model, wordnet, sense_ids)
      return model.with_options(guess_unknown=False).refit(contexts, candidates)
    roots = self._weights.take(sense_ids)
    if not np.array_equal(candidates.ids.lengths, roots.lengths):
      raise RefitError(
        f"The model's table of {wordnet.name} has other sense counts than the"
        " model. Make it again with `refit wordnet`."
      )
    weights = np.square(roots.values, dtype=float)
    weights /= roots.with_values(weights).sum_rows()[roots.segment_ids]
    return batch_ops.mix_vectors(candidates.vectors, roots.with_values(weights))

  def get_vectors(self, sense_ids: np.ndarray) -> Float[np.ndarray, "n dim"]:
    ids, cache = sense_ids.tolist(), self._vectors
    if missing := [sense_id for sense_id in set(ids) if sense_id not in cache]:
      vectors = self._compute_vectors(np.array(missing))
      cache.update(zip(missing, vectors, strict=True))
    return np.array([cache[sense_id] for sense_id in ids])


def open_inventory(
  model: SenseModel, wordnet: WordNet, table: WordNetTable | None = None
) -> Inventory:
  """Returns the model's default inventory: its own, or else `wordnet`."""
  if model.inventory is not None:
    return model.inventory
  return GlossInventory(model, wordnet, table)
