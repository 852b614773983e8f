"""Trains a reader for a built contextual model, whose encoder stays frozen.

1. Convert SemCor and EWT to labeled words, and add rewritten copies.
2. Encode them, and label each span that may have a sense.
3. Fit the reader without the held-out documents, and score it on those.
"""

from collections.abc import Sequence
import dataclasses
import itertools
from typing import Any

import numpy as np

from refit_jax.contextual import reader as readers
from refit_jax.contextual import reader_features
from refit_jax.contextual import reading
from refit_jax.contextual.model import ContextualModel
from refit_jax.lexicon import semcor
from refit_jax.lexicon import treebanks
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import lattice as lattices
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.training.reader import augmentation
from refit_jax.training.reader import corpora
from refit_jax.training.reader import dataset as datasets
from refit_jax.training.reader import optimization

# The proportions of SemCor and of EWT that are copied in another style.
_SEMCOR_RATE, _EWT_RATE = 0.08, 0.35
_EWT_BATCH_SENTENCES = 200


def _get_generator(model: ContextualModel) -> english.EnglishCandidates:
  if not supports_reader(model):
    raise RefitError(
      "A reader needs a model that has a head and a wordnet's senses. Build one"
      " with --method=refit, and without --inventory."
    )
  assert isinstance(model.generator, english.EnglishCandidates)
  return model.generator


def supports_reader(model: ContextualModel) -> bool:
  is_english = isinstance(model.generator, english.EnglishCandidates)
  return is_english and model.head is not None


def encode_documents(
  model: ContextualModel,
  documents: Sequence[corpora.Document],
  augment: bool,
  rng: np.random.Generator,
  show_progress: bool = False,
) -> datasets.Dataset:
  generator, parts = _get_generator(model), []
  builder = lattices.LatticeBuilder(generator)
  extractor = reader_features.FeatureExtractor(
    generator.lexicon, model.encoding
  )
  with progress.track_progress(
    "Encoding", len(documents), show_progress
  ) as update:
    for index, document in enumerate(documents):
      sentences, (document_rng,) = document.sentences, rng.spawn(1)
      passages = list(augmentation.split_passages(sentences, document_rng))
      if augment:
        rate = _SEMCOR_RATE if document.marks_phrases else _EWT_RATE
        passages += augmentation.augment_document(sentences, rate, document_rng)
      parts.append(
        datasets.encode_document(builder, extractor, document, passages)
      )
      update(index + 1, "")
  return datasets.concatenate_datasets(filter(None, parts))


def score_reader(
  reader: readers.Reader, dataset: datasets.Dataset
) -> dict[str, Any]:
  """Returns the accuracy on words, phrases and split phrases, in percent."""
  spans = np.flatnonzero(dataset.labeled_mask)
  inputs = dataset.features.take_inputs(spans)
  choices = reading.predict_choices(reader, inputs).argmax(1)
  is_correct = dataset.is_gold[spans, choices]
  is_phrase, is_split = dataset.is_phrase[spans], dataset.is_split[spans]
  masks = {
    "words": ~is_phrase,
    "phrases": is_phrase & ~is_split,
    "split_phrases": is_split,
  }
  return {
    name: {
      "count": int(mask.sum()),
      "accuracy": 100 * float(is_correct[mask].mean()),
    }
    for name, mask in masks.items()
    if mask.any()
  }


def train_reader(
  model: ContextualModel,
  documents: Sequence[corpora.Document],
  held_out: Sequence[corpora.Document] = (),
  show_progress: bool = False,
  seed: int = 0,
) -> ContextualModel:
  """Returns `model` with a reader, whose scores are in its `training` record."""
  rng, record = np.random.default_rng(seed), {}
  with progress.time_stage("Encoding the reader's text", show_progress):
    dataset = encode_documents(model, documents, True, rng, show_progress)
  with progress.time_stage("Training the reader", show_progress):
    reader = optimization.fit_reader(
      dataset.features,
      dataset.is_gold,
      dataset.compute_weights(),
      rng,
      show_progress,
    )
  if held_out:
    record = score_reader(reader, encode_documents(model, held_out, False, rng))
    scores = (
      f"{name.replace('_', ' ')} {x['accuracy']:.1f} of {x['count']:,}"
      for name, x in record.items()
    )
    progress.print_status(
      f"The reader's held-out accuracy: {'; '.join(scores)}.", show_progress
    )
  has_ewt = not all(document.marks_phrases for document in documents)
  summary = {"corpora": ["semcor", *["ud_ewt"] * has_ewt], "heldout": record}
  return dataclasses.replace(
    model, reader=reader, training=model.training | {"reader": summary}
  )


def load_ewt(split: str) -> list[corpora.Document]:
  """Joins EWT's short documents, so that each fills the encoder's batches."""
  documents = map(corpora.convert_treebank, treebanks.load_ewt(split))
  sentences = (s for document in documents for s in document.sentences)
  batches = itertools.batched(sentences, _EWT_BATCH_SENTENCES, strict=False)
  return [corpora.Document(list(batch), False) for batch in batches]


def add_reader(
  model: ContextualModel, show_progress: bool = False
) -> ContextualModel:
  """Trains on SemCor, and on EWT if it is installed. Replaces any earlier reader.

  Call it after the last change to the encoder or the head.
  """
  documents = corpora.load_semcor(_get_generator(model).lexicon)
  held_out = documents[:: semcor.HELD_OUT_STRIDE]
  del documents[:: semcor.HELD_OUT_STRIDE]
  if treebanks.has_ewt():
    documents += load_ewt("train")
  else:
    progress.print_status(
      "The reader trains on SemCor alone. For better results on names and web"
      " text, run `refit download ud_ewt`, and build again.",
      show_progress,
    )
  return train_reader(model, documents, held_out, show_progress)
