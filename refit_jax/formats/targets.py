"""Parses users' occurrences and pairs, whose target may be given by lemma."""

from collections.abc import Mapping, Sequence
import dataclasses
import functools
import re
import reprlib
from typing import Any

import regex

from refit_jax.lexicon import wordnet
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates import morphology
from refit_jax.runtime.errors import RefitError
from refit_jax.text import occurrence
from refit_jax.text import records
from refit_jax.text.occurrence import Occurrence

# Scripts without spaces have no word boundaries: each character is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}"
_TOKEN = regex.compile(
  rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}\u00ad]--[{_UNSPACED}]]+|[^\s_]"
)
_MARKING_ADVICE = "Put the target in brackets, or give start and end."


def _normalize_spelling(text: str) -> str:
  return re.sub("_*[-_]_*", "_", morphology.normalize_lemma(text))


@functools.lru_cache(1 << 12)
def _get_inflecting_pos(lemma: str) -> tuple[str, ...]:
  """Only the lemma's own rules apply: "banker" is no comparative of "bank"."""
  listed = (
    pos
    for pos in wordnet.POS
    if morphology.load_word_list().get_sense_ids(lemma, pos)
  )
  return tuple(listed) or ("n", "v")


def _get_listed_forms(
  generator: generation.CandidateGenerator, query: Occurrence
) -> set[str]:
  (groups,) = generator.generate_groups(
    [Occurrence("", lemma=query.lemma, pos=query.pos)]
  )
  sense_ids = (sense_id for group in groups for sense_id in group.sense_ids)
  return {
    _normalize_spelling(f)
    for sense_id in sense_ids
    for f in generator.lexicon.get_forms(sense_id)
  }


def _find_lemma_spans(
  query: Occurrence, generator: generation.CandidateGenerator | None
) -> list[tuple[int, int]]:
  lemma = _normalize_spelling(query.lemma or "")
  forms = {lemma} | (
    _get_listed_forms(generator, query) if generator else set()
  )
  pos_tags = (query.pos,) if query.pos else _get_inflecting_pos(lemma)
  tokens = [match.span() for match in _TOKEN.finditer(query.text)]
  # A hyphen is a token, where the normalized form has a separator.
  max_length = max(len(_TOKEN.findall(f)) + f.count("_") for f in forms)

  def is_form(first: int, last: int) -> bool:
    form = _normalize_spelling(query.text[tokens[first][0] : tokens[last][1]])
    return form in forms or any(
      lemma in morphology.list_base_forms(form, pos) for pos in pos_tags
    )

  return list(
    generation.find_longest_matches(tokens, lambda _: max_length, is_form)
  )


def locate_lemma(
  query: Occurrence, generator: generation.CandidateGenerator | None = None
) -> Occurrence:
  """Targets the only form of `query.lemma` in its text, unless it has a target.

  Forms are English inflections, and those that `generator` lists.
  """
  if query.has_target or not query.lemma:
    return query
  spans = _find_lemma_spans(query, generator)
  if generator and query.lemma.isupper() and generator.has_candidates(query):
    # "it" is no form of a listed acronym "IT".
    spans = [
      (start, end)
      for start, end in spans
      if generator.has_candidates(
        dataclasses.replace(query, start=start, end=end)
      )
    ]
  if not spans:
    raise RefitError(
      f"The text has no form of the lemma {query.lemma!r}. {_MARKING_ADVICE}"
    )
  if len(spans) > 1:
    raise RefitError(
      f"The lemma {query.lemma!r} occurs {len(spans)} times in the text, first"
      f" at offsets {spans[0][0]} and {spans[1][0]}. {_MARKING_ADVICE}"
    )
  return dataclasses.replace(query, start=spans[0][0], end=spans[0][1])


def _check_editorial_note(parsed: Occurrence, source_text: str) -> None:
  if parsed.word == "sic" != parsed.lemma and parsed.text != source_text:
    raise RefitError(
      "[sic] looks like an editor's note, not a target."
      f" {occurrence.ESCAPE_ADVICE}"
    )


def _parse_record(
  record: Mapping[str, Any],
  field_names: tuple[str, str],
  markup: bool,
  generator: generation.CandidateGenerator | None,
) -> Occurrence:
  """`field_names` are the text field's stem, and the suffix of a pair's side."""
  parsed = occurrence.parse_row(record, *field_names, markup)
  _check_editorial_note(parsed, record["".join(field_names)])
  return locate_lemma(parsed, generator)


def parse_occurrence(
  value: Any,
  markup: bool = True,
  generator: generation.CandidateGenerator | None = None,
) -> Occurrence:
  """Parses text or a record. The result has no target if neither names one."""
  if isinstance(value, str):
    parsed = (
      occurrence.parse_marked(value)
      if markup
      else occurrence.parse_row({"text": value}, markup=False)
    )
    _check_editorial_note(parsed, value)
    return parsed
  if isinstance(value, Mapping):
    return _parse_record(value, ("text", ""), markup, generator)
  return occurrence.parse_occurrence(value)


def parse_target(
  value: Any, generator: generation.CandidateGenerator | None = None
) -> Occurrence:
  """As `parse_occurrence`, for a value that must name its target."""
  return occurrence.parse_target(parse_occurrence(value, generator=generator))


def parse_pair_side(
  record: Mapping[str, Any],
  suffix: str,
  generator: generation.CandidateGenerator | None = None,
) -> Occurrence:
  """Parses side "1" or "2" of a SuperGLUE record, whose `word` is the lemma."""
  record = {"lemma": record["word"], **record} if "word" in record else record
  parsed = _parse_record(record, ("sentence", suffix), True, generator)
  return occurrence.parse_target(parsed)


def check_pair(pair: Any) -> Sequence[Any]:
  if not isinstance(pair, list | tuple) or len(pair) != 2:
    raise RefitError(
      "Expected two occurrences, or a row with sentence1 and sentence2; got"
      f" {reprlib.repr(pair)}."
    )
  return pair


def parse_pair(
  pair: Any, generator: generation.CandidateGenerator | None = None
) -> occurrence.Pair:
  """Parses two occurrences, or a SuperGLUE record."""
  if isinstance(pair, Mapping):
    first, second = (parse_pair_side(pair, n, generator) for n in "12")
  else:
    sides = map(records.normalize_item, check_pair(pair))
    first, second = (parse_target(side, generator) for side in sides)
  return first, second
