"""Trains the tagger's weights and phrases from SemCor."""

import collections
from collections.abc import Container, Sequence
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from refit_jax.lexicon import semcor
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates import tagging
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.storage import serialization
from refit_jax.text.occurrence import Occurrence

_EPOCHS, _BATCH_SIZE, _LEARNING_RATE = 4, 1024, 0.25


def _index_tags(document: semcor.Document) -> dict[Offsets, str | None]:
  return {
    (item.occurrence.start, item.occurrence.end): (
      None if semcor.is_name(item) else item.occurrence.pos
    )
    for item in document.labeled
  }


def _classify_phrases(documents: Sequence[semcor.Document]) -> dict[str, bool]:
  votes: dict[str, int] = collections.Counter()
  generator = english.EnglishCandidates(morphology.load_word_list())

  def record_vote(
    tags: Container[Offsets], item: Occurrence, lemma: str
  ) -> bool:
    votes[lemma] += 1 if (item.start, item.end) in tags else -1
    return False  # so that shorter phrases at this offset are visited too

  for document in documents:
    text = document.labeled[0].occurrence.text
    list(
      generator.find_spans(
        text, functools.partial(record_vote, _index_tags(document))
      )
    )
  return {lemma: balance >= 0 for lemma, balance in sorted(votes.items())}


def collect_examples(
  documents: Sequence[semcor.Document],
) -> tuple[list[Occurrence], np.ndarray]:
  """Returns each tagged word or phrase and each other word, with its class id."""
  occurrences, class_ids = [], []
  for document in documents:
    text, tags = document.labeled[0].occurrence.text, _index_tags(document)
    covered = np.zeros(len(text), bool)
    for (start, end), pos in tags.items():
      covered[start:end] = pos is not None
    words = [s for s in tagging.split_tokens(text) if text[s[0]].isalnum()]
    spans = {span: None for span in words if not covered[span[0]]}
    for span, pos in (spans | {s: p for s, p in tags.items() if p}).items():
      occurrences.append(Occurrence(text, *span))
      class_ids.append(tagging.CLASSES.index(pos))
  return occurrences, np.array(class_ids, np.int32)


def _find_function_words(
  occurrences: Sequence[Occurrence], class_ids: np.ndarray
) -> frozenset[str]:
  untagged = collections.defaultdict(list)
  for item, class_id in zip(occurrences, class_ids.tolist(), strict=True):
    if item.word.islower() or len(item.word) == 1:
      untagged[item.word.lower()].append(tagging.CLASSES[class_id] is None)
  return frozenset(
    word
    for word, flags in untagged.items()
    if sum(flags) >= max(25, len(flags) / 10)
  )


def train_tagger(documents: Sequence[semcor.Document]) -> tagging.Tagger:
  documents = [d for d in documents if d.all_words and d.labeled]
  occurrences, class_ids = collect_examples(documents)
  features = tagging.compute_features(occurrences)
  optimizer = optax.adagrad(_LEARNING_RATE)

  def compute_loss(weights: jax.Array, batch: Any) -> jax.Array:
    logits = weights[batch[0]].sum(1)
    return optax.softmax_cross_entropy_with_integer_labels(
      logits, batch[1]
    ).sum()

  def apply_step(carry: Any, batch: Any) -> tuple[Any, None]:
    weights, state = carry
    updates, state = optimizer.update(
      jax.grad(compute_loss)(weights, batch), state
    )
    return (optax.apply_updates(weights, updates), state), None

  rng, size = np.random.default_rng(0), min(_BATCH_SIZE, len(occurrences))
  order = np.concatenate(
    [rng.permutation(len(occurrences)) for _ in range(_EPOCHS)]
  )
  batches = order[: len(order) // size * size].reshape(-1, size)
  weights = jnp.zeros((1 << tagging.HASH_BITS, len(tagging.CLASSES)))
  (weights, _), _ = jax.lax.scan(
    apply_step,
    (weights, optimizer.init(weights)),
    (features[batches], class_ids[batches]),
  )
  return tagging.Tagger(
    np.asarray(weights),
    _classify_phrases(documents),
    _find_function_words(occurrences, class_ids),
  )


def serialize_tagger(tagger: tagging.Tagger) -> dict[str, np.ndarray]:
  scale = np.float32(np.abs(tagger.weights).max() / 127)
  return {
    "weights": np.rint(tagger.weights / scale).astype(np.int8),
    "scale": np.array(scale),
    "phrases": serialization.pack_strings(tagger.phrases),
    "function_words": serialization.pack_strings(sorted(tagger.function_words)),
  }
