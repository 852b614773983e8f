"""Finds the listed lemmas that a word or phrase may inflect, in any language."""

import bisect
import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
import functools
import itertools
import unicodedata

import regex

from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.lexicon.user_entries import HEADWORD_TOKENIZER
from refit_jax.text import languages
from refit_jax.text import segmentation
from refit_jax.text import tokens

TOKENIZER = segmentation.SegmentingTokenizer(HEADWORD_TOKENIZER.pattern)
# Dictionaries write these, and most text omits them: Arabic's and Hebrew's vowels,
# the tatweel, and an accent that composes with no letter, such as Russian stress.
_OPTIONAL_MARK = regex.compile(
  r"[\u0640\u0301\u0307]|(?=\p{Mn})[\p{scx=Arabic}\p{scx=Hebrew}]"
)
_INNER_SEPARATOR = regex.compile(
  rf"(?<={segmentation.UNSPACED})[ _+]+(?={segmentation.UNSPACED})"
)
_SEPARATOR = regex.compile(r"(?:[^\S\0]|[_-])+")
# A lemma may end with an optional suffix, after a plus sign.
_OPTIONAL_SUFFIX = regex.compile(r"(?<=\w)\+\w+$")
_WORD = regex.compile(r"((?:[^\W_])+)")
_MAX_WORDS = 8
_CACHE_SIZE = 1 << 16


def _remove_marks(text: str) -> str:
  return _OPTIONAL_MARK.sub("", unicodedata.normalize("NFC", text))


def fold_spelling(text: str) -> str:
  """Returns the spelling in which forms are compared."""
  text = _remove_marks(tokens.normalize_spelling(text)).replace("ё", "е")
  return _SEPARATOR.sub(" ", _INNER_SEPARATOR.sub("", text))


class _KeyIndex:
  def __init__(self, keys: Iterable[str], lemmas: Iterable[str]):
    self.lemmas: dict[str, list[str]] = collections.defaultdict(list)
    for key, lemma in zip(keys, lemmas, strict=True):
      self.lemmas[key].append(lemma)
    self._sorted_keys = sorted(self.lemmas)

  def find_lemmas(self, keys: Iterable[str]) -> list[str]:
    return [lemma for key in keys for lemma in self.lemmas.get(key, ())]

  def has_longer_key(self, prefix: str) -> bool:
    index = bisect.bisect_right(keys := self._sorted_keys, prefix)
    return index < len(keys) and keys[index].startswith(prefix)


class LemmaMatcher:
  """Matches by spelling and by the lemmatizer's lemmas, or else by stems."""

  def __init__(self, language: str, forms: Iterable[tuple[str, str]]):
    """`forms` has (listed form, its lemma) pairs."""
    pairs = list(forms)
    pairs += [
      (_OPTIONAL_SUFFIX.sub("", form), lemma)
      for form, lemma in pairs
      if "+" in form
    ]
    self._language, self._lemmas = language, [lemma for _, lemma in pairs]
    # One call for all the forms is ten times faster than one for each.
    joined = "\0".join(form.replace("\0", "") for form, _ in pairs)
    self._keys = fold_spelling(joined)
    self._spellings = self._create_index(self._keys)
    cache: Callable = functools.lru_cache(_CACHE_SIZE)
    self.match_lemmas = cache(self._match_lemmas)
    self.is_prefix = cache(self._is_prefix)

  def _create_index(self, joined_keys: str) -> _KeyIndex:
    keys = joined_keys.split("\0") if self._lemmas else []
    return _KeyIndex(keys, self._lemmas)

  def _stem_text(self, folded: str) -> str:
    parts = _WORD.split(folded)
    parts[1::2] = languages.stem_words(self._language, parts[1::2])
    return "".join(parts)

  @functools.cached_property
  def _stems(self) -> _KeyIndex:
    return self._create_index(self._stem_text(self._keys))

  def _list_keys(self, text: str) -> Iterator[str]:
    """Yields `text`, and then with each word as it is or as one of its lemmas."""
    parts = _WORD.split(_remove_marks(text))
    choices = [
      dict.fromkeys((part, *languages.list_lemmas(self._language, part)))
      if index % 2 and index < 2 * _MAX_WORDS
      else (part,)
      for index, part in enumerate(parts)
    ]
    return map(fold_spelling, map("".join, itertools.product(*choices)))

  def match_spelling(self, text: str) -> list[str]:
    return self._spellings.find_lemmas([fold_spelling(text)])

  def match_stem(self, text: str) -> list[str]:
    return self._stems.find_lemmas([self._stem_text(fold_spelling(text))])

  def _match_lemmas(self, text: str) -> Sequence[str]:
    """Returns the lemmas that list `text` itself first."""
    lemmas = self._spellings.find_lemmas(self._list_keys(text))
    # A word that the lemmatizer knows is seldom a form of another with its stem.
    if not lemmas and not languages.is_known(self._language, text):
      lemmas = self.match_stem(text)
    return list(dict.fromkeys(lemmas))

  def _is_prefix(self, text: str) -> bool:
    return any(
      map(self._spellings.has_longer_key, self._list_keys(text))
    ) or self._stems.has_longer_key(self._stem_text(fold_spelling(text)))


def find_spans(
  text: str,
  offsets: Sequence[Offsets],
  is_prefix: Callable[[str], bool],
  is_match: Callable[[int, int], bool],
) -> Iterator[Offsets]:
  """Yields the longest runs of the tokens at `offsets` with `is_match(start, end)`.

  `is_prefix` tells whether a longer text than its argument may match.
  """

  def count_tokens(first: int) -> int:
    last, start = first, offsets[first][0]
    while last + 1 < len(offsets) and is_prefix(text[start : offsets[last][1]]):
      last += 1
    return last - first + 1

  return generation.find_longest_matches(
    offsets,
    count_tokens,
    lambda first, last: is_match(offsets[first][0], offsets[last][1]),
  )
