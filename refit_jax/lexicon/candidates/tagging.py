"""Predicts an English word's part of speech from the words around it.

It is a logistic regression on hashed features, trained on SemCor.
"""

from collections.abc import Sequence
import dataclasses
import functools
import json
import zlib

from jaxtyping import Float, Int
import numpy as np
import regex

from refit_jax.lexicon import wordnet
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.lexicon.candidates.generation import PosGroup
from refit_jax.runtime import paths
from refit_jax.text.occurrence import Occurrence

TABLE = paths.PACKAGE_DATA / "tagger.npz"
# The last class is that of function words, auxiliaries and people's names.
CLASSES = (*wordnet.POS, None)
HASH_BITS = 16
_HASH_FACTOR = np.uint32(2654435761)  # Knuth's multiplicative hash

_TOKEN = regex.compile(
  r"(?i)\w+?(?=n['’]t\b)|n['’]t\b|(?<=\w ?)['’](?:s|d|m|re|ve|ll)\b"
  r"|\w+(?:[-\u00ad]\w+)*|``|''|\S"
)
_QUOTES = frozenset(["``", "''", "“", "”"])
_AUXILIARIES = frozenset(
  ["was", "were", "are", "been", "has", "have", "had", "can", "may", "will"]
)
_CONTEXT_RADIUS = 60  # characters, enough for two words
_WORD, _SUFFIX3, _SUFFIX2, _SHAPE, _CLASS = range(5)
# A feature hashes some (offset from the target, attribute) pairs.
_FEATURES = (
  *(((0, attribute),) for attribute in range(5)),
  *(((side, t),) for side in (-1, 1) for t in (_WORD, _SUFFIX2, _CLASS)),
  *(((side, t),) for side in (-2, 2) for t in (_WORD, _CLASS)),
  *(((0, _CLASS), (side, _CLASS)) for side in (-1, 1)),
  *(((0, _WORD), (side, _CLASS)) for side in (-1, 1)),
  ((0, _SHAPE), (-1, _SHAPE), (1, _SHAPE)),
  ((0, _SUFFIX2), (-1, _WORD)),
  ((-2, _CLASS), (-1, _CLASS)),
  ((-1, _CLASS), (1, _CLASS)),
)


def split_tokens(text: str) -> list[Offsets]:
  """Returns words, clitics and punctuation, tokenized as in SemCor."""
  return [match.span() for match in _TOKEN.finditer(text)]


def _get_ambiguity_class(form: str) -> str:
  """Returns the two most frequent parts of speech of `form` in WordNet."""
  table = morphology.load_word_list()
  counts = {
    pos: table.counts[senses].sum()
    for pos in wordnet.POS
    if (
      senses := [
        sense
        for lemma in morphology.list_base_forms(form, pos)
        for sense in table.get_sense_ids(lemma, pos)
      ]
    )
  }
  return "".join(sorted(counts, key=lambda pos: -counts[pos])[:2])


@functools.lru_cache(1 << 16)
def _hash_attributes(word: str) -> tuple[int, ...]:
  form = '"' if word in _QUOTES else morphology.normalize_lemma(word)
  first = word[:1]
  shape = "A" if first.isupper() else "a" if first.isalpha() else "0"
  shape = shape + "_" * ("_" in form) if first.isalnum() else form or "."
  # A function word is its own class, whatever WordNet lists for it.
  word_class = (
    form
    if len(form) < 3 or form in _AUXILIARIES
    else _get_ambiguity_class(form)
  )
  word_class = word_class or (form if len(form) < 6 else "?")
  attributes = (form, form[-3:], form[-2:], shape, word_class)
  return tuple(
    zlib.crc32(attribute.encode(errors="replace")) for attribute in attributes
  )


def _extract_window(target: Occurrence) -> list[str]:
  left, right = target.sentence or (0, len(target.text))
  before = _TOKEN.findall(
    target.text[max(target.start - _CONTEXT_RADIUS, left) : target.start]
  )
  after = _TOKEN.findall(
    target.text, target.end, min(target.end + _CONTEXT_RADIUS, right)
  )
  window = [*["", "", *before][-2:], target.word, *[*after, "", ""][:2]]
  # In title case or upper case, a capital does not indicate a name.
  if target.word[:1].isupper():
    capitals = [w[0].isupper() for w in (*before, *after) if w[0].isalpha()]
    if len(capitals) > 1 and sum(capitals) >= 0.7 * len(capitals):
      return [word.lower() for word in window]
  return window


def compute_features(
  occurrences: Sequence[Occurrence],
) -> Int[np.ndarray, "occurrences features"]:
  windows = [
    list(map(_hash_attributes, _extract_window(target)))
    for target in occurrences
  ]
  attributes = np.array(windows, np.uint32).reshape(len(occurrences), 5, 5)
  columns = []
  for feature_index, parts in enumerate(_FEATURES):
    hashes = np.full(len(occurrences), feature_index, np.uint32)
    for offset, attribute in parts:
      hashes = (hashes + attributes[:, offset + 2, attribute]) * _HASH_FACTOR
    columns.append(hashes >> (32 - HASH_BITS))
  return np.stack(columns, 1).astype(np.int32)


@dataclasses.dataclass(frozen=True, eq=False)
class Tagger:
  weights: Float[np.ndarray, "buckets classes"]
  # Whether SemCor mostly tags each multiword lemma as one phrase.
  phrases: dict[str, bool]
  function_words: frozenset[str]  # those that SemCor often leaves untagged

  def predict_probabilities(
    self, occurrences: Sequence[Occurrence]
  ) -> Float[np.ndarray, "occurrences classes"]:
    logits = self.weights[compute_features(occurrences)].sum(1, dtype=float)
    scores = np.exp(logits - logits.max(1, keepdims=True))
    return scores / scores.sum(1, keepdims=True)

  def find_content_mask(self, occurrences: Sequence[Occurrence]) -> list[bool]:
    """Classifies function words and capitalized words; all others are content."""
    content_mask = [True] * len(occurrences)
    ambiguous_rows = [
      row
      for row, target in enumerate(occurrences)
      if (word := target.word.lower()) in self.function_words
      or (target.word.istitle() and word.isalpha())
    ]
    ambiguous = [occurrences[row] for row in ambiguous_rows]
    is_content = (self.predict_probabilities(ambiguous)[:, -1] < 0.5).tolist()
    for row, value in zip(ambiguous_rows, is_content, strict=True):
      content_mask[row] = value
    return content_mask


@functools.cache
def load_tagger() -> Tagger:
  with np.load(TABLE) as table:
    weights = table["weights"] * table["scale"]
    phrases, words = (
      json.loads(table[n].tobytes()) for n in ("phrases", "function_words")
    )
    return Tagger(weights, phrases, frozenset(words))


def weight_groups(
  occurrences: Sequence[Occurrence],
  by_pos: Sequence[dict[str, PosGroup]],
) -> list[list[PosGroup]]:
  """Sets the probability of each occurrence's groups, and sorts them by it."""
  weighted = [list(groups.values()) for groups in by_pos]
  ambiguous_rows = [row for row, groups in enumerate(by_pos) if len(groups) > 1]
  if not ambiguous_rows:
    return weighted
  ambiguous = [occurrences[row] for row in ambiguous_rows]
  tags = load_tagger().predict_probabilities(ambiguous).tolist()
  for row, scores in zip(ambiguous_rows, tags, strict=True):
    masses = [scores[CLASSES.index(pos)] + 1e-6 for pos in by_pos[row]]
    weighted[row] = [
      group._replace(probability=mass / sum(masses))
      for group, mass in zip(weighted[row], masses, strict=True)
    ]
    weighted[row].sort(key=lambda group: -group.probability)
  return weighted
