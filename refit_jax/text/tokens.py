"""Tokenizes text into words, with a pattern that a model stores."""

from collections.abc import Iterator
import dataclasses
import functools
import re
from typing import Any
import unicodedata

import regex

from refit_jax.runtime.errors import RefitError

# A run of letters, marks and digits with at least one letter. Apostrophes and
# zero-width joiners stay inside a word; bare numbers are skipped.
WORD = (
  r"(?<!\p{N})\p{N}*+\p{L}[\p{L}\p{M}\p{N}]*+"
  r"(?:['’\u00ad\u200c\u200d]\p{L}[\p{L}\p{M}\p{N}]*+)*+"
)
# On ASCII, `re` finds the same words in half the time.
_ASCII_WORD = re.compile(
  f"({WORD})".replace(r"[\p{L}\p{M}\p{N}]", "[A-Za-z0-9]")
  .replace(r"\p{L}", "[A-Za-z]")
  .replace(r"\p{N}", "[0-9]")
)

# Ligatures, digraphs, the long s, and fullwidth and mathematical letters. Full
# NFKC would also respell ordinary words (µm, 1º, Thai's U+0E33), which saved
# vocabularies hold as they were written.
_COMPATIBILITY_LETTERS = re.compile(
  "[\u0132\u0133\u017f\u01c4-\u01cc\u01f1-\u01f3\u2102\u210a-\u2113\u2115"
  "\u2119-\u211d\u2124\u212c-\u2134\ufb00-\ufb06\uff21-\uff3a\uff41-\uff5a"
  "\U0001d400-\U0001d6a3]"
)


def normalize_letters(text: str) -> str:
  """Expands ligatures, removes soft hyphens and composes accents."""
  if text.isascii():
    return text
  text = _COMPATIBILITY_LETTERS.sub(
    lambda match: unicodedata.normalize("NFKC", match[0]), text
  )
  return unicodedata.normalize("NFC", text.replace("\u00ad", ""))


def normalize_spelling(text: str, lowercase: bool = True) -> str:
  """Maps typographic variants of `text` to one spelling, of any length."""
  if text.isascii():
    return text.lower() if lowercase else text
  text = normalize_letters(text).replace("’", "'")
  return unicodedata.normalize("NFC", text.lower() if lowercase else text)


@dataclasses.dataclass(frozen=True)
class Tokenizer:
  """Finds words with `pattern`, and normalizes them to vocabulary keys."""

  pattern: str = WORD
  lowercase: bool = True

  @functools.cached_property
  def _compiled_pattern(self) -> regex.Pattern[str]:
    try:
      compiled = regex.compile(self.pattern)
    except regex.error as error:
      raise RefitError(
        f"The token pattern {self.pattern!r} is not valid: {error}."
      ) from error
    if compiled.groups:
      raise RefitError(
        f"The token pattern {self.pattern!r} has a group; write (?:...)."
      )
    return compiled

  def normalize(self, text: str) -> str:
    return normalize_spelling(text, self.lowercase)

  def find_words(self, text: str) -> list[str]:
    return self._compiled_pattern.findall(self.normalize(text))

  @functools.cached_property
  def _unnormalized_pattern(self) -> regex.Pattern[str]:
    # The default pattern matches either case, and `regex.I` would slow it.
    ignores_case = self.lowercase and self.pattern != WORD
    return (
      regex.compile(self.pattern, regex.I)
      if ignores_case
      else self._compiled_pattern
    )

  def find_matches(self, text: str) -> Iterator[regex.Match[str]]:
    """Yields the match of each word, with offsets into the unnormalized `text`."""
    return self._unnormalized_pattern.finditer(text)

  def find_spans(self, text: str) -> list[tuple[int, int]]:
    return [match.span() for match in self.find_matches(text)]

  @functools.cached_property
  def _split_patterns(self) -> tuple[Any, Any]:
    """The capturing patterns for Unicode text and for ASCII text."""
    capturing_pattern = regex.compile(
      f"({self.pattern})", self._unnormalized_pattern.flags
    )
    return (
      capturing_pattern,
      _ASCII_WORD if self.pattern == WORD else capturing_pattern,
    )

  def split(self, text: str) -> list[str]:
    """Splits the unnormalized `text` into alternating separators and words."""
    return self._split_patterns[text.isascii()].split(text)
