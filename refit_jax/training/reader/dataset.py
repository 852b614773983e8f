"""Encodes labeled documents as a reader's training examples."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxtyping import Bool, Float
import numpy as np

from refit_jax.contextual import reader_features
from refit_jax.contextual.reader_features import Features
from refit_jax.lexicon.candidates import lattice as lattices
from refit_jax.training.reader import corpora
from refit_jax.training.reader import labels
from refit_jax.training.reader.augmentation import Passage

# A name with a common word's sense is a worse error than a word with no sense.
_NAME_WEIGHT = 3.0
_PHRASE_WEIGHT, _SEMCOR_WORD_WEIGHT = 1.5, 0.7
_MAX_VALUE = float(np.finfo(np.float16).max)


class Dataset(NamedTuple):
  features: Features
  is_gold: Bool[np.ndarray, "spans choices"]  # all False for no label
  is_name: Bool[np.ndarray, " spans"]
  is_web_text: Bool[np.ndarray, " spans"]
  is_phrase: Bool[np.ndarray, " spans"]
  is_split: Bool[np.ndarray, " spans"]

  @property
  def labeled_mask(self) -> Bool[np.ndarray, " spans"]:
    """Omits the spans whose label allows every choice."""
    gold_counts = self.is_gold.sum(1)
    return (gold_counts > 0) & (gold_counts < self.features.choice_counts)

  def compute_weights(self) -> Float[np.ndarray, " spans"]:
    """Undersamples frequent words, and oversamples phrases, web text and names."""
    form_ids = self.features.span_ids[:, reader_features.FORM_FEATURE]
    counts = np.bincount(form_ids)[form_ids]
    weights = np.minimum(np.sqrt(300 / counts), 1)
    weights[self.is_phrase] = _PHRASE_WEIGHT
    weights[self.is_name & self.is_web_text] *= _NAME_WEIGHT
    weights[~self.is_web_text & ~self.is_phrase] *= _SEMCOR_WORD_WEIGHT
    return weights * self.labeled_mask


def encode_document(
  builder: lattices.LatticeBuilder,
  extractor: reader_features.FeatureExtractor,
  document: corpora.Document,
  passages: Sequence[Passage],
) -> Dataset | None:
  """Encodes `passages` of `document`, with counts that omit its own labels."""
  texts, wordnet = list(map(labels.join_words, passages)), extractor.wordnet
  if not len((lattice := builder.build_lattice(texts)).firsts):
    return None
  sense_ids = [word.sense_id for words in document.sentences for word in words]
  own_counts = np.bincount(
    np.array([s for s in sense_ids if s is not None], int),
    minlength=len(wordnet),
  )
  features, _ = extractor.extract_features(
    texts, lattice, np.maximum(wordnet.counts - own_counts, 0)
  )
  vectors = features.vectors.clip(-_MAX_VALUE, _MAX_VALUE).astype(np.float16)
  return Dataset(
    features._replace(vectors=vectors),
    *labels.label_lattice(wordnet, passages, lattice, document.marks_phrases),
    np.full(len(lattice.firsts), not document.marks_phrases),
    lattice.lasts > lattice.firsts,
    lattice.is_split,
  )


def concatenate_datasets(datasets: Iterable[Dataset]) -> Dataset:
  parts, columns, vector_count, choice_count = [], [], 0, 0
  for features, *others in datasets:
    assert isinstance(features, Features)
    parts.append(
      features._replace(
        vector_rows=features.vector_rows + vector_count,
        choice_starts=features.choice_starts + choice_count,
      )
    )
    columns.append(others)
    vector_count += len(features.vectors)
    choice_count += len(features.class_ids)
  return Dataset(
    Features(*map(np.concat, zip(*parts, strict=True))),
    *map(np.concat, zip(*columns, strict=True)),
  )
