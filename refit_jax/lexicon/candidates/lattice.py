"""Lists every span of English text that may have a sense, and its analyses.

Spans overlap. A reader scores them, and `select_spans` keeps a consistent set.
"""

from collections.abc import Callable, Iterator, Sequence
import functools
import re
from typing import NamedTuple

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import exclusions
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates import tagging
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.lexicon.candidates.generation import PosGroup
from refit_jax.text.occurrence import Occurrence

PARTICLES = frozenset(
  """about along apart around aside away back down forth forward in off on out
  over through together up""".split()  # noqa: SIM905
)
MAX_ANALYSIS_COUNT = 7
_MAX_GAP_LENGTH = 5  # tokens between a verb and its particle
_CACHE_SIZE = 1 << 16
_COMPOUND_PART = re.compile(r"[^-]+|-")
_GAP_TOKEN = re.compile(r"\w|['’]s$|[-$]$")


class Analysis(NamedTuple):
  """The senses of one lemma and part of speech: its names, or else the others."""

  lemma: str
  pos: str
  is_proper: bool
  matches_case: bool  # whether a sense is spelled exactly as the text is
  sense_ids: list[int]
  form_weights: list[float]


type Entry = tuple[Analysis, ...]


class Lattice(NamedTuple):
  """The tokens and spans of a batch. An empty token surrounds each text."""

  words: list[str]  # by token
  text_ids: Int[np.ndarray, " tokens"]
  offsets: Int[np.ndarray, "tokens 2"]
  # By span, the indices of its first and last token.
  firsts: Int[np.ndarray, " spans"]
  lasts: Int[np.ndarray, " spans"]
  is_split: Bool[np.ndarray, " spans"]  # it omits the tokens between the two
  is_required: Bool[np.ndarray, " spans"]  # a rule says that it has a sense
  entry_ids: Int[np.ndarray, " spans"]
  entries: list[Entry]


class _Span(NamedTuple):
  first: int
  last: int
  entry: Entry
  is_split: bool = False
  is_required: bool = False


class LatticeBuilder:
  """Caches each lookup, so that a token costs a few dictionary accesses."""

  def __init__(self, generator: english.EnglishCandidates):
    self._generator, self._lexicon = generator, generator.lexicon
    cache: Callable = functools.lru_cache(_CACHE_SIZE)
    self._look_up_word = cache(self._analyze_word)
    self._look_up_phrase = cache(self._analyze_phrase)
    self._look_up_prefixes = cache(self._extend_prefixes)

  def _create_entry(self, word: str, groups: dict[str, PosGroup]) -> Entry:
    analyses: dict[tuple[str, str, bool], Analysis] = {}
    for pos, group in groups.items():
      for sense_id, weight in zip(*group[:2], strict=True):
        lemma = self._lexicon.get_lemma(sense_id)
        spellings = self._lexicon.get_synonyms(sense_id)
        key = (lemma, pos, lemma.replace("_", " ") not in spellings)
        analysis = analyses.get(key) or Analysis(*key, False, [], [])
        analysis.sense_ids.append(sense_id)
        analysis.form_weights.append(weight)
        analyses[key] = analysis._replace(
          matches_case=analysis.matches_case or word in spellings
        )
    return tuple(analyses.values())[:MAX_ANALYSIS_COUNT]

  def _analyze_word(self, word: str) -> Entry:
    if not word[:1].isalnum():
      return ()
    groups = self._generator.group_by_pos(Occurrence(word, 0, len(word)))
    entry = self._create_entry(word, groups)
    if word.isupper():  # `group_by_pos` may have taken it for an acronym
      form = morphology.normalize_lemma(word)
      groups = self._generator.match_form(form, None) or groups
      entry = self._create_entry(word, groups)
    # WordNet has no suffix rule for adverbs, which compare as adjectives do.
    listed = {a.lemma for a in entry if a.pos == "r"}
    for lemma in dict.fromkeys(a.lemma for a in entry if a.pos == "a"):
      if lemma not in listed:
        entry += self._create_entry(
          word, self._generator.match_form(lemma, "r", is_lemma=True)
        )
    return entry[:MAX_ANALYSIS_COUNT]

  def _analyze_phrase(self, phrase: str, pos: str | None) -> Entry:
    form = morphology.normalize_lemma(phrase)
    return self._create_entry(phrase, self._generator.match_form(form, pos))

  def _extend_prefixes(
    self, prefixes: tuple[str, ...], separator: str, word: str
  ) -> tuple[str, ...]:
    """Returns the extensions of `prefixes` by `word` that start a lemma."""
    forms = english.list_phrase_forms(word)
    extended = (p + separator + form for p in prefixes for form in forms)
    return tuple(filter(self._lexicon.is_lemma_prefix, extended))

  def _split_tokens(self, text: str) -> list[Offsets]:
    """A compound that the lexicon lacks is split into its parts."""
    tokens = tagging.split_tokens(text)
    if "-" not in text:
      return tokens
    parts = []
    for start, end in tokens:
      if "-" in (word := text[start:end]) and not self._look_up_word(word):
        parts += [m.span() for m in _COMPOUND_PART.finditer(text, start, end)]
      else:
        parts.append((start, end))
    return parts

  def _iterate_phrases(
    self, text: str, tokens: list[Offsets], words: list[str], first: int
  ) -> Iterator[_Span]:
    prefixes = english.list_phrase_forms(words[first])
    for last in range(first + 1, len(tokens)):
      separator = "_" * (tokens[last - 1][1] < tokens[last][0])
      prefixes = self._look_up_prefixes(prefixes, separator, words[last])
      if not prefixes:
        return
      # "U.S." includes its period, but "no." is a word that ends a sentence.
      is_abbreviation = words[last] == "." and "." in words[first:last]
      phrase = text[tokens[first][0] : tokens[last][1]]
      if (
        (is_abbreviation or words[last][0].isalnum())
        and (entry := self._look_up_phrase(phrase, None))
        and not english.PARAGRAPH_BREAK.search(phrase)
      ):
        yield _Span(first, last, entry, is_required=is_abbreviation)

  def _iterate_split_verbs(
    self, text: str, tokens: list[Offsets], words: list[str], last: int
  ) -> Iterator[_Span]:
    for first in range(last - 2, max(last - 2 - _MAX_GAP_LENGTH, -1), -1):
      if not _GAP_TOKEN.match(words[first + 1]):
        return
      entry = self._look_up_phrase(f"{words[first]} {words[last]}", "v")
      if (
        entry
        and not entry[0].lemma.startswith("be_")  # it has no object to move
        and not english.PARAGRAPH_BREAK.search(
          text, tokens[first][1], tokens[last][0]
        )
      ):
        yield _Span(first, last, entry, is_split=True)

  def _iterate_spans(
    self, text: str, tokens: list[Offsets], words: list[str]
  ) -> Iterator[_Span]:
    generator = self._generator
    for index, word in enumerate(words):
      if not word[0].isalnum():
        continue
      form, entry, is_required = word.lower(), self._look_up_word(word), False
      if form in english.MERIDIEMS or word.isupper():
        target = Occurrence(text, *tokens[index])
        groups = generator.group_by_pos(target)
        is_time = form in english.MERIDIEMS and list(groups) == ["r"]
        if is_required := is_time or generator.is_acronym(target):
          entry = self._create_entry(word, groups)
      if entry:
        yield _Span(index, index, entry, is_required=is_required)
      for span in self._iterate_phrases(text, tokens, words, index):
        if span.is_required:  # an abbreviation, such as "p.m." after an hour
          target = Occurrence(text, tokens[index][0], tokens[span.last][1])
          entry = self._create_entry(
            target.word, generator.group_by_pos(target)
          )
          span = span._replace(entry=entry)
        yield span
      if form in PARTICLES:
        yield from self._iterate_split_verbs(text, tokens, words, index)

  def build_lattice(self, texts: Sequence[str]) -> Lattice:
    all_words, all_tokens, text_ids = [""], [(0, 0)], [0]
    rows = []
    entries: list[Entry] = []
    entry_ids: dict[int, int] = {}  # by the identity of a cached entry
    for text_id, text in enumerate(texts):
      tokens, shift = self._split_tokens(text), len(all_words)
      words = [text[start:end] for start, end in tokens]
      blocked = exclusions.find_blocked_offsets(text)
      for first, last, entry, *flags in self._iterate_spans(
        text, tokens, words
      ):
        if blocked and (
          tokens[first][0] in blocked or tokens[last][1] in blocked
        ):
          continue
        if (entry_id := entry_ids.get(id(entry))) is None:
          entry_id = entry_ids[id(entry)] = len(entries)
          entries.append(entry)
        rows.append((shift + first, shift + last, *flags, entry_id))
      all_words += [*words, ""]
      all_tokens += [*tokens, (len(text), len(text))]
      text_ids += [text_id] * (len(tokens) + 1)
    columns = np.array(rows, np.int64).reshape(-1, 5).T
    return Lattice(
      all_words,
      np.array(text_ids),
      np.array(all_tokens),
      columns[0],
      columns[1],
      columns[2] > 0,
      columns[3] > 0,
      columns[4],
      entries,
    )


def select_spans(
  lattice: Lattice, probabilities: Float[np.ndarray, " spans"]
) -> Int[np.ndarray, " selected"]:
  """Returns disjoint spans in text order, given P(each span has a sense).

  Of the spans above one half, the longer and then the more probable has priority.
  """
  firsts, lasts = lattice.firsts, lattice.lasts
  lengths = np.where(lattice.is_split, 2, lasts - firsts + 1)
  is_selected = probabilities > 0.5
  phrases = np.flatnonzero(is_selected & (lengths > 1))
  order = np.lexsort((-probabilities[phrases], -lengths[phrases]))
  is_covered = np.zeros(len(lattice.words), bool)
  for span in phrases[order].tolist():
    first, last = firsts[span], lasts[span]
    step = last - first if lattice.is_split[span] else 1
    covered = is_covered[first : last + 1 : step]
    is_selected[span] = not covered.any()
    covered |= is_selected[span]
  selected = np.flatnonzero(is_selected & ((lengths > 1) | ~is_covered[firsts]))
  return selected[np.argsort(firsts[selected])]
