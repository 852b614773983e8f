"""Finds word boundaries, with ICU, in scripts that have no spaces."""

from collections.abc import Iterator
import dataclasses
import itertools

import regex
lazy from icu4py import breakers

from refit_jax.text import languages
from refit_jax.text import tokens

# Chinese and Japanese; and Thai, Lao, Khmer and Myanmar.
UNSPACED = (
  r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=Complex_Context}]"
)
_UNSPACED_CHARACTER = regex.compile(rf"(?=\w){UNSPACED}")


def is_unspaced(text: str) -> bool:
  """Whether `text` has a letter of a script that has no spaces."""
  return not text.isascii() and bool(_UNSPACED_CHARACTER.search(text))


def _split_words(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
  languages.require_libraries()
  # ICU's own offsets count UTF-16 code units.
  lengths = map(len, breakers.WordBreaker(text[start:end], "und"))
  return itertools.pairwise(itertools.accumulate(lengths, initial=start))


@dataclasses.dataclass(frozen=True)
class SegmentingTokenizer(tokens.Tokenizer):
  """Splits each match of `pattern` further, if it is in an unspaced script."""

  def find_matches(self, text: str) -> Iterator[regex.Match[str]]:
    for match in super().find_matches(text):
      if is_unspaced(match[0]):
        for span in _split_words(text, *match.span()):
          yield from match.re.finditer(text, *span)
      else:
        yield match

  def find_words(self, text: str) -> list[str]:
    return [match[0] for match in self.find_matches(self.normalize(text))]
