"""A trained skip-gram sense model."""

import dataclasses
import functools
import itertools
import re
from typing import Any, NamedTuple

from jaxtyping import Array, Float, Int
import numpy as np

from refit_jax.core import likelihood
from refit_jax.runtime import devices
from refit_jax.runtime import pickling
from refit_jax.runtime import ragged
from refit_jax.runtime.options import Options
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import index_encodings
from refit_jax.sense_model import protocol
from refit_jax.sense_model import sense_table
from refit_jax.sense_model import usage
from refit_jax.skipgram import huffman
from refit_jax.skipgram import mixture_encoding
from refit_jax.skipgram import neighborhood
from refit_jax.skipgram import windows
from refit_jax.storage import serialization
from refit_jax.storage.quantization import QuantizedTable
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.tokens import Tokenizer
lazy from refit_jax.core import lbfgs

MODEL_TYPE = "skipgram"
_WORD_CACHE_SIZE = 1 << 18
_HALF_WEIGHT_FREQUENCY = 1e-4
_USAGE_WINDOW = 25
_PHRASE_PART = re.compile(r"[^\s_-]+")
_SIGNIFICANT_CHARACTER = re.compile(r"[\w+#&@$%]")


@dataclasses.dataclass(frozen=True, eq=False)
class Weights(pickling.OmitsCachedProperties):
  """Word w's senses are rows `offsets[w]` up to `offsets[w + 1]`."""

  words: list[str]
  frequencies: Int[np.ndarray, " words"]
  tree: huffman.Tree
  nodes: QuantizedTable
  senses: QuantizedTable
  offsets: Int[np.ndarray, " words+1"]
  slots: Int[np.ndarray, " senses"]  # from 1, as in training
  prior: Float[np.ndarray, " senses"]

  @functools.cached_property
  def index(self) -> dict[str, int]:
    return dict(zip(self.words, itertools.count()))

  @functools.cached_property
  def device_nodes(self) -> QuantizedTable:
    return devices.replicate_tree(self.nodes)

  @functools.cached_property
  def whitening(self) -> sense_table.Neighborhood:
    prior = ragged.Ragged(self.prior, self.offsets)
    return neighborhood.fit_whitening(self.senses, prior, self.frequencies)

  def get_sense_name(self, sense_id: int) -> sense_table.SenseName:
    # A key of another type would make NumPy convert the whole array.
    key = self.offsets.dtype.type(sense_id)
    word = self.words[self.offsets.searchsorted(key, "right") - 1]
    return sense_table.SenseName(word, f"{word}#{self.slots[sense_id]}")

  def find_sense(self, key: str) -> int | None:
    word, _, slot = key.rpartition("#")
    if (word_id := self.index.get(word)) is None:
      return None
    sense_ids = range(*self.offsets[word_id : word_id + 2])
    return next((s for s in sense_ids if str(self.slots[s]) == slot), None)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WindowContexts(protocol.Contexts):
  """`features` has the (node, sign) of each tree step to each context word."""

  features: ragged.Ragged
  word_ids: ragged.Ragged


class _Path(NamedTuple):
  nodes: Float[Array, "steps dim"]
  signs: Float[Array, " steps"]  # 0 for padding


def _gather_path(nodes: QuantizedTable, path: ragged.Padded) -> _Path:
  ids, signs = path.values
  return _Path(nodes.take(ids), (signs * path.mask).astype(np.float32))


def score_senses(
  nodes: QuantizedTable, path: ragged.Padded, senses: Float[Array, "senses dim"]
) -> Float[Array, " senses"]:
  return likelihood.context_log_likelihood(senses, *_gather_path(nodes, path))


def _optimize_vector(
  nodes: QuantizedTable,
  step_count: int,
  penalty: float,
  path: ragged.Padded,
  start: Float[Array, " dim"],
) -> Float[Array, " dim"]:
  path_vectors = _gather_path(nodes, path)
  return lbfgs.lbfgs_refit(start, *path_vectors, step_count, penalty)


@dataclasses.dataclass(frozen=True, eq=False)
class SkipGramModel(protocol.SenseModel):
  weights: Weights
  tokenizer: Tokenizer
  training: dict[str, Any] = dataclasses.field(default_factory=dict)
  options: Options = Options()

  @functools.cached_property
  def language(self) -> protocol.Language:
    frequencies, index = self.weights.frequencies, self.weights.index
    markers = [index[w] for w in ("the", "of", "and", "to") if w in index]
    is_english = frequencies[markers].sum() > 0.02 * frequencies.sum()
    return protocol.Language(self.tokenizer, bool(is_english))

  @functools.cached_property
  def senses(self) -> sense_table.SenseTable:
    weights = self.weights
    return sense_table.SenseTable(
      len(weights.prior),
      weights.senses.take,
      weights.get_sense_name,
      (lambda: weights.whitening) if self.options.whiten else None,
      weights.find_sense,
    )

  @property
  def scorer(self) -> protocol.Scorer:
    return protocol.Scorer(score_senses, self.weights.device_nodes)

  @functools.cached_property
  def index_encoding(self) -> index_encodings.IndexEncoding:
    if self.options.refit == "posterior":
      return mixture_encoding.MixtureEncoding(self)
    return index_encodings.DenseEncoding(self)

  @functools.cached_property
  def usage_space(self) -> usage.UsageSpace:
    """The context's mean separates senses far better than a refitted vector."""
    model, weights = self.with_options(window=_USAGE_WINDOW), (1, 0.15)

    def encode_blocks(batch: OccurrenceBatch) -> usage.Blocks:
      contexts = model.encode(batch)
      refitted = model.refit(contexts, model.find_candidates(batch))
      means = model._average_context(contexts.word_ids)
      return means, model.index_encoding.project_vectors(refitted)

    return usage.UsageSpace(encode_blocks, weights, weights, (1, 1))

  @functools.cached_property
  def _get_word_id(self) -> windows.WordIdLookup:
    index, normalize = self.weights.index, self.tokenizer.normalize

    @functools.lru_cache(_WORD_CACHE_SIZE)
    def get_word_id(word: str) -> int:
      # An older vocabulary may have a word only with its ligatures.
      spelling = word.lower() if self.tokenizer.lowercase else word
      return index.get(normalize(word), index.get(spelling, -1))

    return get_word_id

  def _list_word_ids(self, text: str) -> list[int]:
    ids = map(self.weights.index.get, self.tokenizer.find_words(text))
    return [word_id for word_id in ids if word_id is not None]

  def encode(self, batch: OccurrenceBatch) -> WindowContexts:
    """All the text of an occurrence with no target, such as a gloss, is context."""
    list_ids, mask = functools.cache(self._list_word_ids), batch.target_mask
    word_ids = ragged.Ragged.from_lists(
      [
        [] if has_target else list_ids(text)
        for text, has_target in zip(batch.texts, mask.tolist(), strict=True)
      ]
    )
    if len(rows := np.flatnonzero(mask)):
      marked = batch if len(rows) == len(batch) else batch.take(rows)
      window_ids = windows.extract_windows(
        self.tokenizer, self._get_word_id, marked, self.options.window
      )
      word_ids = word_ids.replace_rows(rows, window_ids)
    return self.encode_words(word_ids)

  def encode_words(self, word_ids: ragged.Ragged) -> WindowContexts:
    unique_ids, inverse = np.unique(word_ids.values, return_inverse=True)
    nodes, signs = self.weights.tree.compute_paths(unique_ids)
    mask = signs != 0
    paths = ragged.Ragged.from_lengths((nodes[mask], signs[mask]), mask.sum(1))
    return WindowContexts(
      features=paths.take(inverse).merge_rows(word_ids),
      temperature=np.maximum(word_ids.lengths, 1),
      word_ids=word_ids,
    )

  def _look_up_phrase(self, phrase: str) -> list[int]:
    """Returns the phrase's own id, or else its words', with -1 for unknown."""
    if (word_id := self._get_word_id(phrase)) >= 0:
      return [word_id]
    ids: list[int] = []
    for part in _PHRASE_PART.findall(self.tokenizer.normalize(phrase)):
      words = self.tokenizer.find_words(part)
      # "C++" is not "c", nor "B-52" "b"; but a comma may be attached to a word.
      before, after = map(
        _SIGNIFICANT_CHARACTER.findall, (part, "".join(words))
      )
      ids += (
        map(self._get_word_id, words) if len(before) == len(after) else [-1]
      )
    return ids

  def _look_up_target(self, target: str, lemma: str | None) -> list[int]:
    """Returns the target's word ids if all are known, or the lemma's known ones."""
    ids = self._look_up_phrase(target)
    if not ids or -1 in ids:
      ids = self._look_up_phrase(lemma or "")
    return [word_id for word_id in dict.fromkeys(ids) if word_id >= 0]

  def find_candidates(self, batch: OccurrenceBatch) -> protocol.Candidates:
    look_up = functools.cache(self._look_up_target)
    word_ids = list(map(look_up, batch.targets, batch.lemmas, strict=True))
    return self.find_word_candidates(ragged.Ragged.from_lists(word_ids))

  def find_word_candidates(
    self, word_ids: ragged.Ragged
  ) -> protocol.Candidates:
    """A row of several words, a phrase, pools their senses."""
    weights = self.weights
    by_word = ragged.expand_ranges(weights.offsets, word_ids.values)
    ids = by_word.merge_rows(word_ids)
    prior = weights.prior[ids.values] / word_ids.lengths[ids.segment_ids]
    unique_ids, inverse = np.unique(ids.values, return_inverse=True)
    vectors = weights.senses.take(unique_ids)[inverse]
    return protocol.Candidates(ids, vectors, prior)

  def _average_context(
    self, word_ids: ragged.Ragged
  ) -> Float[np.ndarray, "rows dim"]:
    """Returns the unit mean of the words' vectors; frequent words weigh less."""
    # One more id keeps the batch nonempty.
    padded_ids = np.pad(word_ids.values, (0, 1))
    unique_ids, inverse = np.unique(padded_ids, return_inverse=True)
    ids, vectors, prior = self.find_word_candidates(
      ragged.Ragged(unique_ids, np.arange(len(unique_ids) + 1))
    )
    means = batch_ops.mix_vectors(vectors, ids.with_values(prior))
    means = batch_ops.normalize_rows(means)[inverse[:-1]]
    counts = self.weights.frequencies
    frequencies = counts[word_ids.values] / int(counts.sum())
    weights = _HALF_WEIGHT_FREQUENCY / (_HALF_WEIGHT_FREQUENCY + frequencies)
    totals = batch_ops.mix_vectors(means, word_ids.with_values(weights))
    return batch_ops.normalize_rows(totals)

  def refit(
    self, contexts: protocol.Contexts, candidates: protocol.Candidates
  ) -> Float[np.ndarray, "rows dim"]:
    assert isinstance(contexts, WindowContexts)
    vectors, options = super().refit(contexts, candidates), self.options
    if options.refit == "lbfgs":
      nodes, penalty = self.weights.device_nodes, float(options.lbfgs_penalty)
      if len(rows := np.flatnonzero(batch_ops.compute_nonzero_mask(vectors))):
        vectors[rows] = ragged.map_rows(
          _optimize_vector,
          contexts.features.take(rows),
          vectors[rows],
          shared=(nodes, options.lbfgs_steps, penalty),
        )
    elif options.guess_unknown:
      is_unknown = candidates.ids.lengths == 0
      vectors[is_unknown] = self._average_context(contexts.word_ids)[is_unknown]
    return vectors

  def serialize(self) -> serialization.Artifact:
    weights = self.weights
    manifest = {
      "family": MODEL_TYPE,
      "tokenizer": {
        "pattern": self.tokenizer.pattern,
        "lowercase": self.tokenizer.lowercase,
      },
      "options": dataclasses.asdict(self.options),
      "training": self.training,
    }
    arrays = {
      "words": serialization.pack_strings(weights.words),
      "frequencies": weights.frequencies,
      "tree_parents": weights.tree.parents,
      "tree_signs": weights.tree.signs,
      **weights.nodes.to_arrays("node"),
      **weights.senses.to_arrays("sense"),
      "sense_offsets": weights.offsets,
      "sense_slots": weights.slots,
      "sense_prior": weights.prior,
    }
    return serialization.Artifact(manifest, arrays)


def select_senses(
  words: list[str],
  frequencies: Int[np.ndarray, " words"],
  tree: huffman.Tree,
  nodes: Float[np.ndarray, "nodes dim"],
  prior: Float[np.ndarray, "words slots"],
  kept_vectors: Float[np.ndarray, "senses dim"],
) -> Weights:
  """Returns ragged weights with the slots whose `prior` is not 0."""
  keep_mask = prior > 0
  prior = prior / prior.sum(1, keepdims=True)
  return Weights(
    words,
    frequencies,
    tree,
    QuantizedTable.from_floats(nodes),
    QuantizedTable.from_floats(kept_vectors),
    ragged.Ragged.from_lengths(None, keep_mask.sum(1)).offsets.astype(np.int32),
    (np.nonzero(keep_mask)[1] + 1).astype(np.int16),
    prior[keep_mask].astype(np.float32),
  )


def check_weights(weights: Weights) -> None:
  """Raises ValueError unless the arrays are consistent."""
  word_count, sense_count = len(weights.words), len(weights.prior)
  parents, offsets = weights.tree.parents, weights.offsets
  dim = weights.nodes.shape[1]
  for name, actual, expected in (
    ("frequencies", weights.frequencies.shape, (word_count,)),
    ("tree_parents", parents.shape, (2 * word_count - 1,)),
    ("tree_signs", weights.tree.signs.shape, (2 * word_count - 1,)),
    ("node_vectors", weights.nodes.shape, (word_count - 1, dim)),
    ("sense_vectors", weights.senses.shape, (sense_count, dim)),
    ("sense_offsets", offsets.shape, (word_count + 1,)),
  ):
    if actual != expected:
      raise ValueError(f"{name} has shape {actual}; expected {expected}")
  if offsets[0] or offsets[-1] != sense_count or (np.diff(offsets) < 1).any():
    raise ValueError(f"sense_offsets must increase from 0 to {sense_count}")
  # Parents follow their children, so that every path reaches the root.
  children = np.maximum(np.arange(-word_count, word_count - 2), -1)
  is_ordered = (children < parents[:-1]) & (parents[:-1] < word_count - 1)
  if parents[-1] != -1 or not is_ordered.all():
    raise ValueError("tree_parents has a path that does not reach the root")
  if not (weights.prior > 0).all():
    raise ValueError(f"sense_prior has {weights.prior.min()}; expected over 0")


def deserialize_model(artifact: serialization.Artifact) -> SkipGramModel:
  manifest, arrays = artifact
  weights = Weights(
    serialization.unpack_strings(arrays["words"]),
    arrays["frequencies"],
    huffman.Tree(arrays["tree_parents"], arrays["tree_signs"]),
    QuantizedTable.from_arrays(arrays, "node"),
    QuantizedTable.from_arrays(arrays, "sense"),
    arrays["sense_offsets"],
    arrays["sense_slots"],
    arrays["sense_prior"],
  )
  check_weights(weights)
  return SkipGramModel(
    weights,
    Tokenizer(
      manifest["tokenizer"]["pattern"], manifest["tokenizer"]["lowercase"]
    ),
    manifest["training"],
    Options(**manifest["options"]),
  )
