"""Finds the candidate senses of text in a wordnet that is not English."""

from collections.abc import Iterator, Sequence
import dataclasses
import functools

import regex

from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import exclusions
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates import inflection
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.lexicon.candidates.generation import PosGroup
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import pickling
from refit_jax.text import languages
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

# Lists of stop words have frequent content words too. One that is a lemma with a
# sense of this count is a target.
_MIN_STOP_WORD_COUNT = 20
_IDEOGRAPHS = regex.compile(r"\p{Han}+")
_LETTER = regex.compile(r"\p{L}")


@dataclasses.dataclass(frozen=True, eq=False)
class MultilingualCandidates(pickling.OmitsCachedProperties):
  """Implements `CandidateGenerator`. With no tagger, it has one group at most."""

  lexicon: WordNet

  @functools.cached_property
  def _matcher(self) -> inflection.LemmaMatcher:
    lexicon = self.lexicon
    pairs = [(lemma, lemma) for lemma in lexicon.lemmas]
    for forms in lexicon.exceptions.values():
      pairs += [(form, x) for form, lemmas in forms.items() for x in lemmas]
    return inflection.LemmaMatcher(lexicon.language, pairs)

  def list_lemmas(self, form: str) -> Sequence[str]:
    return self._matcher.match_lemmas(form)

  def _list_senses(self, lemmas: Sequence[str], pos: str | None) -> list[int]:
    return [s for x in lemmas for s in self.lexicon.get_sense_ids(x, pos)]

  def group_by_pos(self, target: Occurrence) -> dict[str, PosGroup]:
    """A given lemma that is listed needs no lemmatizer. The key is ""."""
    lexicon, matcher = self.lexicon, self._matcher
    lemmas = matcher.match_spelling(target.lemma) if target.lemma else []
    if not (sense_ids := self._list_senses(lemmas, target.pos)):
      lemmas = matcher.match_spelling(target.word)
      sense_ids = self._list_senses(
        self.list_lemmas(target.word), target.pos
      ) or self._list_senses(matcher.match_stem(target.word), target.pos)
    weights = {
      s: 1.0 if lexicon.get_lemma(s) in lemmas else english.INFLECTED_WEIGHT
      for s in sense_ids
    }
    # Two lemmas of one synset would divide its probability.
    by_synset: dict[int, int] = {}
    for s in sorted(
      weights, key=lambda s: -weights[s] * (lexicon.counts[s] + 1)
    ):
      by_synset.setdefault(lexicon.get_concept_id(s), s)
    ranked = list(by_synset.values())
    return (
      {"": PosGroup(ranked, [weights[s] for s in ranked])} if ranked else {}
    )

  def has_candidates(self, token: Occurrence) -> bool:
    return bool(self.group_by_pos(token))

  def generate_groups(
    self, occurrences: Sequence[Occurrence]
  ) -> list[list[PosGroup]]:
    return [list(self.group_by_pos(x).values()) for x in occurrences]

  def _is_function_word(self, word: str) -> bool:
    if len(word) == 1 and word.lower() != word.upper():
      return True
    if word.lower() not in languages.load_stop_words(self.lexicon.language):
      return False
    sense_ids = self._list_senses(self._matcher.match_spelling(word), None)
    return self.lexicon.counts[sense_ids].max(initial=0) < _MIN_STOP_WORD_COUNT

  def _split_tokens(self, text: str) -> Iterator[Offsets]:
    """An ideograph is a token of its own if the wordnet lacks its word."""
    for start, end in inflection.TOKENIZER.find_spans(text):
      word = text[start:end]
      if _IDEOGRAPHS.fullmatch(word) and not self.list_lemmas(word):
        yield from ((index, index + 1) for index in range(start, end))
      else:
        yield start, end

  def find_spans(self, text: str) -> Iterator[Offsets]:
    """Yields the longest words and phrases that have senses."""
    blocked = exclusions.find_blocked_offsets(text, is_english=False)

    def is_match(start: int, end: int) -> bool:
      word = text[start:end]
      return bool(
        _LETTER.search(word)
        and blocked.isdisjoint((start, end))
        and not english.PARAGRAPH_BREAK.search(word)
        and self.list_lemmas(word)
      )

    offsets = list(self._split_tokens(text))
    return inflection.find_spans(
      text, offsets, self._matcher.is_prefix, is_match
    )

  def find_targets(self, text: str) -> list[Occurrence]:
    targets = (Occurrence(text, *span) for span in self.find_spans(text))
    return [x for x in targets if not self._is_function_word(x.word)]


type WordNetCandidates = english.EnglishCandidates | MultilingualCandidates


def create_generator(wordnet: WordNet) -> WordNetCandidates:
  if wordnet.language == "en":
    return english.EnglishCandidates(wordnet)
  return MultilingualCandidates(wordnet)


def mask_foreign(
  generator: generation.CandidateGenerator, batch: OccurrenceBatch
) -> OccurrenceBatch:
  """Blanks the occurrences in other languages, if `generator` reads English.

  So French "pain" gets none of the senses of the English word.
  """
  if not isinstance(generator, english.EnglishCandidates):
    return batch
  return OccurrenceBatch(
    Occurrence("")
    if x.has_target and morphology.is_foreign(spans.get_sentence_span(x).text)
    else x
    for x in batch
  )


def locate_examples(
  generator: WordNetCandidates, synset_id: int
) -> Iterator[tuple[int, Occurrence]]:
  """Yields each example that has a word of the synset, with that word's sense."""
  wordnet = generator.lexicon
  members = wordnet.by_synset[synset_id].tolist()
  for example in wordnet.get_examples(members[0]):
    matches = (
      (sense_id, target)
      for target in generator.find_targets(example.text)
      for group in generator.group_by_pos(target).values()
      for sense_id in group.sense_ids
      if sense_id in members
    )
    if match := next(matches, None):
      yield match
