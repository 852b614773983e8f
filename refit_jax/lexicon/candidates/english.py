"""Finds the candidate senses of English text in a wordnet."""

from collections.abc import Callable, Iterator, Sequence
import dataclasses
import functools

import regex

from refit_jax.lexicon.candidates import exclusions
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates import tagging
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.lexicon.candidates.generation import PosGroup
from refit_jax.lexicon.wordnet import POS
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import pickling
from refit_jax.text.occurrence import Occurrence

# The approximate proportion of a lemma's occurrences in one inflected form.
INFLECTED_WEIGHT = 0.25
PARAGRAPH_BREAK = regex.compile(r"\n\s*\n")
MERIDIEMS = {"am": "a.m.", "a.m.": "a.m.", "pm": "p.m.", "p.m.": "p.m."}
_AFTER_HOUR = regex.compile(r"(?<=\b(?:0?\d|1[0-2])(?:[:.]?[0-5]\d){0,2}\s?)")
# Other function words in capitals are mostly emphasis: "this OR that".
_PRONOUN_ACRONYMS = frozenset(["US", "IT", "WHO"])


@functools.lru_cache(1 << 16)
def list_phrase_forms(word: str) -> tuple[str, ...]:
  """Returns the forms that `word` may have inside a multiword lemma."""
  form = morphology.normalize_lemma(word)
  return (*{b for pos in "nv" for b in morphology.list_base_forms(form, pos)},)


def _split_compound(compound: Occurrence) -> list[Occurrence]:
  text = compound.text
  parts = regex.finditer(
    r"[^-]+", text, pos=compound.start, endpos=compound.end
  )
  return [Occurrence(text, *match.span()) for match in parts]


@dataclasses.dataclass(frozen=True, eq=False)
class EnglishCandidates(pickling.OmitsCachedProperties):
  """Implements `CandidateGenerator`, with English morphology and tagging."""

  lexicon: WordNet

  def _create_group(self, form: str, pos: str, is_lemma: bool) -> PosGroup:
    """Lists the senses of the most frequent lemma first."""
    lexicon = self.lexicon
    lemmas = [form]
    if not is_lemma:
      lemmas += morphology.list_base_forms(form, pos, True)
      lemmas += lexicon.exceptions.get(pos, {}).get(form, ())
    matches = [
      (sense_ids, 1.0 if lemma == form else INFLECTED_WEIGHT)
      for lemma in dict.fromkeys(lemmas)
      if (sense_ids := lexicon.get_sense_ids(lemma, pos))
    ]
    if len(matches) > 1:
      matches.sort(key=lambda m: -m[1] * (lexicon.counts[m[0]] + 1).sum())
    return PosGroup(
      [sense_id for sense_ids, _ in matches for sense_id in sense_ids],
      [weight for sense_ids, weight in matches for _ in sense_ids],
    )

  def match_form(
    self, form: str, pos: str | None, is_lemma: bool = False
  ) -> dict[str, PosGroup]:
    groups = {p: self._create_group(form, p, is_lemma) for p in pos or POS}
    return {p: group for p, group in groups.items() if group.sense_ids}

  def _match_word(
    self, word: str, lemma: str, pos: str | None
  ) -> dict[str, PosGroup]:
    """Tries `lemma` as a lemma, and then `lemma` and `word` as forms."""
    lemma = morphology.normalize_lemma(lemma)
    if lemma and (groups := self.match_form(lemma, pos, is_lemma=True)):
      return groups
    for form in filter(None, (lemma, morphology.normalize_lemma(word))):
      if groups := self.match_form(form, pos):
        return groups
      for variant in morphology.list_spelling_variants(form):
        if groups := self.match_form(variant, pos):
          return groups
    return {}

  @functools.cached_property
  def _match_cached(self) -> Callable[..., dict[str, PosGroup]]:
    return functools.lru_cache(1 << 16)(self._match_word)

  def is_acronym(self, target: Occurrence) -> bool:
    """Whether capitals distinguish the word from a pronoun or a plural (AIDS)."""
    word = target.word
    if not word.isupper() or not (
      word in _PRONOUN_ACRONYMS or word[1:].endswith("S")
    ):
      return False
    sense_ids = self.lexicon.get_sense_ids(word.lower(), "n")
    is_listed = any(word in self.lexicon.get_synonyms(s) for s in sense_ids)
    return is_listed and not morphology.has_uppercase_context(
      target.text, target.start, target.end
    )

  def group_by_pos(self, target: Occurrence) -> dict[str, PosGroup]:
    word = target.word
    if not target.lemma:
      meridiem = MERIDIEMS.get(word.lower())
      if meridiem and _AFTER_HOUR.match(target.text, target.start):
        return self._match_cached(word, meridiem, "r")
      if not target.pos and self.is_acronym(target):
        return self._match_cached(word, word, "n")
    return self._match_cached(word, target.lemma or "", target.pos)

  def has_candidates(self, token: Occurrence) -> bool:
    return bool(self.group_by_pos(token))

  def generate_groups(
    self, occurrences: Sequence[Occurrence]
  ) -> list[list[PosGroup]]:
    groups = list(map(self.group_by_pos, occurrences))
    return tagging.weight_groups(occurrences, groups)

  def list_lemmas(self, form: str) -> Sequence[str]:
    return morphology.list_lemmas(form)

  def _get_max_phrase_length(
    self, tokens: list[Offsets], words: list[str], first: int
  ) -> int:
    """Returns the most tokens from index `first` that could form one lemma."""
    prefixes, length = list_phrase_forms(words[first]), 1
    for last in range(first + 1, len(tokens)):
      separator = "_" * (tokens[last - 1][1] < tokens[last][0])
      forms = list_phrase_forms(words[last])
      extended = (p + separator + form for p in prefixes for form in forms)
      if not (prefixes := (*filter(self.lexicon.is_lemma_prefix, extended),)):
        break
      if any(prefix in self.lexicon.lemma_ids for prefix in prefixes):
        length = last - first + 1
    return length

  def find_spans(
    self, text: str, is_phrase: Callable[[Occurrence, str], bool]
  ) -> Iterator[Offsets]:
    """Yields each word, or the longest phrase with `is_phrase(target, lemma)`."""
    tokens = tagging.split_tokens(text)
    words = [text[start:end] for start, end in tokens]

    def is_match(first: int, last: int) -> bool:
      # "U.S." includes its period, but "no." is a word that ends a sentence.
      is_abbreviation = words[last] == "." and "." in words[first:last]
      has_valid_end = is_abbreviation or words[last][0].isalnum()
      if not (words[first][0].isalnum() and has_valid_end):
        return False
      if first == last:
        return True
      phrase = Occurrence(text, tokens[first][0], tokens[last][1])
      groups = self.match_form(morphology.normalize_lemma(phrase.word), None)
      return not PARAGRAPH_BREAK.search(phrase.word) and any(
        is_phrase(phrase, self.lexicon.get_lemma(group.sense_ids[0]))
        for group in groups.values()
      )

    get_length = functools.partial(self._get_max_phrase_length, tokens, words)
    return generation.find_longest_matches(tokens, get_length, is_match)

  def find_targets(self, text: str) -> list[Occurrence]:
    blocked = exclusions.find_blocked_offsets(text)

    def is_allowed(target: Occurrence) -> bool:
      return target.start not in blocked and target.end not in blocked

    def is_phrase(target: Occurrence, lemma: str) -> bool:
      return is_allowed(target) and _is_lexicalized(target, lemma)

    targets: list[Occurrence] = []
    for start, end in self.find_spans(text, is_phrase):
      parts = [Occurrence(text, start, end)]
      # A compound that the lexicon lacks is read part by part.
      if not self.group_by_pos(parts[0]):
        parts = list(filter(self.group_by_pos, _split_compound(parts[0])))
      targets += filter(is_allowed, parts)
    content_mask = tagging.load_tagger().find_content_mask(targets)
    return [
      target
      for target, is_content in zip(targets, content_mask, strict=True)
      if is_content or self.is_acronym(target)
    ]


def _is_lexicalized(phrase: Occurrence, lemma: str) -> bool:
  """Whether `phrase` usually means the multiword `lemma`, not its parts."""
  first_word, *other_words = phrase.word.split()
  if not other_words:  # such as "U.S."
    return True
  tagger = tagging.load_tagger()
  if (is_tagged_as_phrase := tagger.phrases.get(lemma)) is not None:
    return is_tagged_as_phrase
  # An unseen phrase that starts with a function word ("at it") is mostly literal.
  first = Occurrence(phrase.text, phrase.start, phrase.start + len(first_word))
  return phrase.word.istitle() or tagger.find_content_mask([first])[0]


def locate_lemma(text: str, lemma: str, pos: str) -> Offsets | None:
  """Returns the offsets of the first form of `lemma` in `text`."""
  tokens = tagging.split_tokens(text)
  length = len(tagging.split_tokens(lemma.replace("_", " ")))

  def is_match(first: int, last: int) -> bool:
    form = morphology.normalize_lemma(text[tokens[first][0] : tokens[last][1]])
    return lemma in morphology.list_base_forms(form, pos)

  matches = generation.find_longest_matches(tokens, lambda _: length, is_match)
  return next(matches, None)
