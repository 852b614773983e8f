"""Finds the occurrences that a model or an inventory was built from.

An occurrence matches if its sentence, apart from case, spacing and punctuation,
is training text for a sense of its target. No score may count such a match.
"""

import collections
from collections.abc import Iterable, Sequence
import contextlib
import functools
import hashlib
import re
from typing import NamedTuple
import unicodedata
lazy import difflib

from jaxtyping import Bool
import numpy as np

from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.inventory import TrainingText
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.storage import serialization
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence
lazy from refit_jax.lexicon import semcor

_REMEDIES: dict[str, str] = {
  TrainingText.WORDNET: (
    "Use other sentences, or a model without those: build a contextual one with"
    " --config.wordnet_examples=False, or give a skip-gram one"
    " --nowordnet_examples."
  ),
}
# `hash_sentences` of text that no head or encoder is trained on, and the key of a
# model's `training` record that says so.
RESERVED_PATH = paths.PACKAGE_DATA / "wic_digests.npy"
RESERVED_NAME, EXCLUSION_KEY = "WiC 1.0 dev and test", "excluded_sentences"
_SEMCOR_CACHE = "SemCor sentence digests"
# Shorter sentences ("Now I see.") recur in unrelated documents.
_MIN_DISTINCTIVE_WORDS = 10
# WiC's editors shortened some of WordNet's examples, and kept some attributions.
_MIN_VARIANT_SIMILARITY = 0.6

type Mask = Bool[np.ndarray, " occurrences"]


class Overlap(NamedTuple):
  sources: list[str | None]  # of each occurrence; None if it is unseen
  unchecked: list[str]  # sources whose text is not installed


def describe_source(source: str) -> str:
  """Completes an error message that has named some sentences."""
  remedy = _REMEDIES.get(source, "Use other sentences.")
  return f"among {source}, which the senses were built from. {remedy}"


def _normalize_text(text: str) -> str:
  return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def _normalize_sentences(occurrences: Iterable[Occurrence]) -> list[str]:
  normalize = functools.cache(_normalize_text)
  return [
    normalize(spans.get_sentence_span(o).text if o.has_target else o.text)
    for o in occurrences
  ]


def _match_examples(
  generator: generation.CandidateGenerator,
  occurrences: Sequence[Occurrence],
) -> Mask:
  """Compares each sentence with the examples of its target's senses."""
  get_sentences = functools.cache(
    lambda sense: set(
      _normalize_sentences(generator.lexicon.get_examples(sense))
    )
  )
  candidates = generation.generate_candidates(generator, occurrences).sense_ids
  return np.array(
    [
      any(sentence in get_sentences(s) for s in candidates[row].tolist())
      for row, sentence in enumerate(_normalize_sentences(occurrences))
    ],
    bool,
  )


def _drop_coincidences(
  matches: Mask, occurrences: Sequence[Occurrence]
) -> Mask:
  """Unmarks each short sentence of a document that is mostly unseen."""
  balance: collections.Counter[str] = collections.Counter()
  for is_match, target in zip(matches.tolist(), occurrences, strict=True):
    balance[target.text] += 1 if is_match else -1
  for row in np.flatnonzero(matches).tolist():
    target = occurrences[row]
    if target.sentence and balance[target.text] < 0:
      word_count = len(re.findall(r"\w+", spans.get_sentence_span(target).text))
      matches[row] = word_count >= _MIN_DISTINCTIVE_WORDS
  return matches


def _hash_texts(texts: Iterable[str]) -> np.ndarray:
  digests = (hashlib.blake2b(t.encode(), digest_size=8).digest() for t in texts)
  return np.frombuffer(b"".join(digests), "<u8")


def hash_sentences(occurrences: Iterable[Occurrence]) -> np.ndarray:
  """Returns a 64-bit digest of each occurrence's normalized sentence."""
  return _hash_texts(_normalize_sentences(occurrences))


def hash_with_variants(
  wordnet: WordNet, occurrences: Sequence[Occurrence]
) -> np.ndarray:
  """Hashes each sentence, and its lemma's examples that share most of its words."""

  def split_words(target: Occurrence) -> list[str]:
    return re.findall(r"\w+", target.text.lower())

  variants = [
    example
    for target in occurrences
    for sense_id in wordnet.get_sense_ids(target.lemma or "", target.pos)
    for example in wordnet.get_examples(sense_id)
    if difflib.SequenceMatcher(
      None, split_words(target), split_words(example)
    ).ratio()
    >= _MIN_VARIANT_SIMILARITY
  ]
  return np.unique(hash_sentences([*occurrences, *variants]))


def match_reserved(occurrences: Iterable[Occurrence]) -> Mask:
  """Marks the occurrences in a sentence of WiC's dev or test set, or a variant."""
  return np.isin(hash_sentences(occurrences), np.load(RESERVED_PATH))


def hash_targets(occurrences: Sequence[Occurrence]) -> np.ndarray:
  """Returns a 64-bit digest of each occurrence's sentence and target."""
  return _hash_texts(
    f"{sentence} {_normalize_text(target.word)}"
    for sentence, target in zip(
      _normalize_sentences(occurrences), occurrences, strict=True
    )
  )


def _load_semcor_digests() -> np.ndarray:
  """Cached on disk, as parsing SemCor takes seconds."""
  path = paths.get_cache_directory() / "semcor-digests-1"
  with contextlib.suppress(RefitError):
    return serialization.read_artifact(path, _SEMCOR_CACHE).arrays["digests"]
  digests = hash_targets(
    [x.occurrence for x in semcor.list_occurrences(semcor.load_documents())]
  )
  with contextlib.suppress(RefitError):  # an unwritable cache only costs time
    content = serialization.Artifact({}, {"digests": digests})
    serialization.write_artifact(path, _SEMCOR_CACHE, content, overwrite=True)
  return digests


def _match_text(
  model: SenseModel,
  source: TrainingText,
  generator: generation.CandidateGenerator,
  occurrences: Sequence[Occurrence],
) -> Mask:
  """Raises RefitError if the training text is not installed."""
  if source == TrainingText.SEMCOR:
    matches = np.isin(hash_targets(occurrences), _load_semcor_digests())
  elif source == TrainingText.LABELED:
    return np.isin(hash_targets(occurrences), model.training_digests)
  else:
    matches = _match_examples(generator, occurrences)
  if source == TrainingText.ENTRIES:
    return matches
  return _drop_coincidences(matches, occurrences)


def find_overlap(
  inventory: Inventory, occurrences: Sequence[Occurrence], quick: bool = False
) -> Overlap:
  """Finds the training text, if any, that each of `occurrences` is part of.

  `quick` skips SemCor and the import of NLTK, which take seconds.
  """
  overlap = Overlap([None] * len(occurrences), [])
  for source, generator in (
    inventory.list_training_text() if occurrences else ()
  ):
    lexicon = generator.lexicon
    is_slow = source == TrainingText.SEMCOR or (
      isinstance(lexicon, WordNet) and not lexicon.has_glosses()
    )
    matches = None
    if not (quick and is_slow):
      with contextlib.suppress(RefitError):
        matches = _match_text(
          inventory.sense_model, source, generator, occurrences
        )
    if matches is None:
      overlap.unchecked.append(source.value)
      continue
    excluded = inventory.sense_model.training.get(EXCLUSION_KEY)
    if source != TrainingText.ENTRIES and excluded == RESERVED_NAME:
      matches &= ~match_reserved(occurrences)
    for row in np.flatnonzero(matches).tolist():
      overlap.sources[row] = overlap.sources[row] or source.value
  return overlap
