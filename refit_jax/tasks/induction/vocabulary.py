"""Finds words and their lemmas in text of any language, with no lexicon."""

import collections
from collections.abc import Callable, Collection, Iterable, Iterator
import functools
import itertools

import regex

from refit_jax.lexicon.candidates import exclusions
from refit_jax.lexicon.candidates import morphology
from refit_jax.runtime.errors import RefitError
from refit_jax.text import languages
from refit_jax.text import segmentation
from refit_jax.text import tokens

_BACKGROUND_WORD_COUNT = 200_000
_CACHE_SIZE = 1 << 18

type Match = tuple[str, int, int]  # a lemma, and its offsets


def normalize_word(word: str) -> str:
  return tokens.normalize_spelling(" ".join(word.replace("_", " ").split()))


def _detect_language(words: list[str]) -> str | None:
  """Returns None for a language other than English, without the extra."""
  if not words or morphology.score_english(words[:2000]) >= 0:
    return "en"
  return languages.detect_language(words) if languages.has_libraries() else None


class Vocabulary:
  """The tokenizer, lemmatizer and stop words of a corpus's language."""

  def __init__(
    self,
    texts: Iterable[str],
    language: str | None = None,
    inflections: bool = True,
  ):
    """Reads the start of `texts`. `language` is an ISO 639 code, or is detected."""
    has_segmenter = languages.has_libraries()
    self._tokenizer = (
      segmentation.SegmentingTokenizer if has_segmenter else tokens.Tokenizer
    )()
    stream = itertools.chain.from_iterable(
      map(self._tokenizer.find_words, texts)
    )
    words = list(itertools.islice(stream, _BACKGROUND_WORD_COUNT))
    self.language = (
      languages.normalize_language(language)
      if language
      else _detect_language(words)
    )
    self._inflections = inflections
    self.background = collections.Counter(words)
    self.get_lemma = functools.lru_cache(_CACHE_SIZE)(self._find_lemma)

  @functools.cached_property
  def _stop_words(self) -> frozenset[str]:
    if self.language == "en":
      return morphology.FUNCTION_WORDS
    if self.language is None:
      return frozenset()
    return languages.load_stop_words(self.language)

  def _find_lemma(self, word: str) -> str:
    form = normalize_word(word)
    if not self._inflections or self.language is None:
      return form
    if self.language != "en":
      lemmas = languages.list_lemmas(self.language, word)
      return normalize_word(lemmas[0]) if lemmas else form
    if form in morphology.FUNCTION_WORDS:
      return form
    return normalize_word(morphology.list_lemmas(form)[0])

  def is_content_word(self, form: str) -> bool:
    is_letter = len(form) == 1 and not segmentation.is_unspaced(form)
    return not (is_letter or form in self._stop_words)

  def list_content_words(self, text: str) -> list[str]:
    return list(filter(self.is_content_word, self._tokenizer.find_words(text)))

  def _iterate_tokens(self, text: str) -> Iterator[regex.Match[str]]:
    """Omits the words inside addresses and contractions."""
    blocked = exclusions.find_blocked_offsets(text, self.language == "en")
    matches = self._tokenizer.find_matches(text)
    if not blocked:
      return matches
    return (match for match in matches if blocked.isdisjoint(match.span()))

  def count_lemmas(self, texts: Iterable[str]) -> collections.Counter[str]:
    """Counts the content words of `texts`, by lemma."""
    if 2 * sum(map(segmentation.is_unspaced, self.background)) > len(
      self.background
    ):
      languages.require_libraries()
    forms: collections.Counter[str] = collections.Counter()
    for text in texts:
      forms.update(match[0] for match in self._iterate_tokens(text))
    counts: collections.Counter[str] = collections.Counter()
    for form, count in forms.items():
      if self.is_content_word(normalize_word(form)):
        counts[self.get_lemma(form)] += count
    return counts

  def create_finder(
    self, lemmas: Collection[str]
  ) -> Callable[[str], Iterator[Match]]:
    """Returns a function that finds the normalized `lemmas`, and their inflections.

    A lemma that is not one token, such as "new york" or "c++", is found literally.
    """
    if not all(lemmas):
      raise RefitError("A word is blank.")
    words = {w for w in lemmas if self._tokenizer.find_words(w) == [w]}
    if not languages.has_libraries():
      words = set(itertools.filterfalse(segmentation.is_unspaced, words))
    patterns = {w: _compile_phrase(w) for w in lemmas if w not in words}

    @functools.lru_cache(_CACHE_SIZE)
    def match_form(form: str) -> tuple[str, ...]:
      return tuple({normalize_word(form), self.get_lemma(form)} & words)

    def find_lemmas(text: str) -> Iterator[Match]:
      # Most passages have no match, and `split` is faster than offsets are.
      if segmentation.is_unspaced(text) or any(
        map(match_form, self._tokenizer.split(text)[1::2])
      ):
        for match in self._iterate_tokens(text):
          for lemma in match_form(match[0]):
            yield lemma, match.start(), match.end()
      for lemma, pattern in patterns.items():
        for match in pattern.finditer(text):
          yield lemma, match.start(), match.end()

    return find_lemmas


def _compile_phrase(phrase: str) -> regex.Pattern[str]:
  body = r"[\s_]+".join(map(regex.escape, phrase.split())).replace("'", "['’]")
  if not segmentation.is_unspaced(phrase):
    body = rf"(?<!\w){body}(?!\w)"
  return regex.compile(body, regex.IGNORECASE)
