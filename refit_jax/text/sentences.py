"""Finds sentences with NLTK's Punkt, which needs no download when untrained."""

import bisect
from collections.abc import Callable
import functools
import re
from typing import Any

lazy from nltk.tokenize import punkt

_POSSIBLE_BOUNDARY = re.compile(r"[.!?]\S*\s+\S")
_ABBREVIATIONS = (
  "mr mrs ms dr prof st jr sr vs etc e.g i.e cf fig no vol inc corp co ltd gen"
  " gov sen rep u.s u.k a.m p.m jan feb aug sept oct nov dec"
)


@functools.cache
def _create_splitter() -> Any:
  parameters = punkt.PunktParameters()
  parameters.abbrev_types.update(_ABBREVIATIONS.split())
  return punkt.PunktSentenceTokenizer(parameters)


def split_sentences(text: str) -> list[tuple[int, int]]:
  if not _POSSIBLE_BOUNDARY.search(text):
    return [(0, len(text))]
  return list(_create_splitter().span_tokenize(text))


def create_sentence_finder(text: str) -> Callable[[int], tuple[int, int]]:
  """Returns a function from an offset in `text` to its sentence's span."""
  spans = split_sentences(text)
  ends = [end for _, end in spans[:-1]]
  return lambda offset: spans[bisect.bisect_right(ends, offset)]
