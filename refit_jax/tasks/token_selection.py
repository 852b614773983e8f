"""Selects targets among the tokens of another tool, such as spaCy or CoNLL-U."""

import bisect
from collections.abc import Iterator, Sequence
import dataclasses
from typing import NamedTuple

from refit_jax.lexicon.candidates import exclusions
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.lexicon.candidates.generation import Detection
from refit_jax.text.occurrence import Occurrence


class Token(NamedTuple):
  occurrence: Occurrence  # with the tool's lemma, and a content word's `pos`
  is_tagged: bool


def _copy_encoding(word: Occurrence, match: Occurrence) -> Occurrence:
  """Gives `word` what a reader computed for the same span, if one did."""
  if not isinstance(match, Detection) or match.particle:
    return word
  if (match.start, match.end) != (word.start, word.end):
    return word
  return dataclasses.replace(
    match,
    lemma=word.lemma,
    pos=word.pos,
    sentence=word.sentence,
    groups=() if word.lemma or word.pos else match.groups,
  )


def select_targets(
  generator: CandidateGenerator,
  tokens: Sequence[Token],
  matches: Sequence[Occurrence],
) -> Iterator[tuple[int, Occurrence]]:
  """Yields the index and target of each content token, or phrase of whole tokens.

  The tokens share one text. Where they have no tags, and for phrases, `matches`
  decide, which are the generator's targets in that text.
  """
  if not tokens:
    return
  text = tokens[0].occurrence.text
  starts = [match.start for match in matches]
  index_by_end = {token.occurrence.end: i for i, token in enumerate(tokens)}
  blocked = exclusions.find_blocked_offsets(text, is_english=False)
  next_index, particle_indices = 0, set()
  for index, (word, is_tagged) in enumerate(tokens):
    if index < next_index or word.start in blocked or word.end in blocked:
      continue
    if index in particle_indices:
      continue
    position = bisect.bisect_left(starts, word.start)
    inside = [m for m in matches[position : position + 1] if m.start < word.end]
    match = inside[0] if inside else word
    if (
      isinstance(match, Detection)
      and match.particle
      and (match.start, match.end) == (word.start, word.end)
      and match.particle[1] in index_by_end
      and (word.pos == "v" or not is_tagged)
    ):
      particle_indices.add(index_by_end[match.particle[1]])
      yield index, match
      continue
    if (
      match.start == word.start
      and match.end > word.end
      and (last := index_by_end.get(match.end))
    ):
      # "The police state facts" has no noun phrase, if "state" is a verb.
      has_verb = any(t.occurrence.pos == "v" for t in tokens[index : last + 1])
      phrase = dataclasses.replace(match, sentence=word.sentence)
      if has_verb:
        verb = Occurrence(
          text, match.start, match.end, None, "v", word.sentence
        )
        phrase = _copy_encoding(verb, match)
      if generator.has_candidates(phrase):
        next_index = last + 1
        yield index, phrase
        continue
    is_content = word.pos or (
      not is_tagged
      and (inside or (word.lemma and generator.find_targets(word.lemma)))
    )
    if is_content and generator.has_candidates(word):
      yield index, _copy_encoding(word, match)
