"""Finds the headwords of a user's lexicon in text of any language."""

from collections.abc import Callable, Iterator, Sequence
import dataclasses
import functools
import re
import warnings

from refit_jax.lexicon import user
from refit_jax.lexicon.candidates import exclusions
from refit_jax.lexicon.candidates import inflection
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates import tagging
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.lexicon.candidates.generation import PosGroup
from refit_jax.lexicon.user_entries import HEADWORD_TOKENIZER
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime import pickling
from refit_jax.text import languages
from refit_jax.text import segmentation
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.tokens import Tokenizer

_LANGUAGE_SAMPLE_ROWS = 2000


def _list_context_words(row: Entry, lemma: str) -> list[str]:
  """Returns the words of the examples, or else the gloss, except `lemma`."""
  texts = [f"{e.text[: e.start]} {e.text[e.end :]}" for e in row.examples]
  words = Tokenizer().find_words(" ".join(texts) or row.gloss or "")
  return [word for word in words if word != lemma.lower()]


class HeadwordCandidates(pickling.OmitsCachedProperties):
  """Implements `CandidateGenerator`. `add_entries` returns another generator.

  It matches listed forms and their inflections, in the language of the entries.
  """

  def __init__(self, tokenizer: Tokenizer, is_english: bool | None):
    """If `is_english` is None, the text of the first rows decides."""
    self.lexicon, self.is_english = user.UserLexicon(tokenizer), is_english
    self._rows_to_sample = _LANGUAGE_SAMPLE_ROWS if is_english is None else 0
    self._english_score = 0
    self._lemmas_by_form: dict[str, list[str]] = {}
    # By form and sense id, and by form and lemma.
    self._is_acronym: dict[tuple[str, int | str], bool] = {}
    self._prefixes: set[str] = set()  # of the forms that have several tokens
    self._has_unspaced_form = False

  def add_entries(
    self, rows: Sequence[Entry]
  ) -> tuple[HeadwordCandidates, list[int]]:
    """Returns the extended generator, and the ids of new or changed senses."""
    extended = user.copy_with_containers(self)
    extended.lexicon, changed_ids = self.lexicon.add_entries(rows)
    lemmas = {
      entry.id: entry.lemma or ""
      for entry in map(extended.lexicon.entries.__getitem__, changed_ids)
    }
    for row in rows[: self._rows_to_sample]:
      words = _list_context_words(row, lemmas[row.id])
      extended._english_score += morphology.score_english(words)
      extended.is_english = extended._english_score >= 0
      extended._rows_to_sample -= 1
    for sense_id in changed_ids:
      extended._index_forms(sense_id)
    return extended, changed_ids

  def _index_forms(self, sense_id: int) -> None:
    lemma, normalize = self.lexicon.get_lemma(sense_id), self._normalize
    for written in self.lexicon.get_forms(sense_id):
      form = normalize(written)
      if lemma not in (lemmas := self._lemmas_by_form.get(form, [])):
        self._lemmas_by_form[form] = [*lemmas, lemma]
      is_acronym = len(written) > 1 and written.isupper()
      for key in ((form, sense_id), (form, lemma)):
        self._is_acronym[key] = is_acronym and self._is_acronym.get(key, True)
      self._prefixes.update(
        normalize(written[:end]).rstrip("_")
        for _, end in HEADWORD_TOKENIZER.find_spans(written)[:-1]
      )
      self._has_unspaced_form |= segmentation.is_unspaced(written)

  @functools.cached_property
  def _matcher(self) -> inflection.LemmaMatcher | None:
    """None for English, which has its own rules."""
    if not self.lexicon or (self.is_english and not self._has_unspaced_form):
      return None
    if not languages.has_libraries():
      warnings.warn(languages.MISSING_EXTRA_MESSAGE, stacklevel=2)
      return None
    # A gloss may be a translation, so it counts only without examples.
    entries = self.lexicon.entries[:_LANGUAGE_SAMPLE_ROWS]
    texts = [x.text for entry in entries for x in entry.examples] or [
      f"{entry.lemma} {entry.gloss}" for entry in entries
    ]
    return inflection.LemmaMatcher(
      languages.detect_language(Tokenizer().find_words(" ".join(texts))),
      (
        (form, self.lexicon.get_lemma(sense_id))
        for sense_id in range(len(self.lexicon))
        for form in self.lexicon.get_forms(sense_id)
      ),
    )

  def _normalize(self, text: str) -> str:
    return self.lexicon.normalize_form(text)

  def list_lemmas(self, form: str) -> Sequence[str]:
    lemmas = self._lemmas_by_form.get(self._normalize(form), [])
    if lemmas or not self._matcher:
      return lemmas
    return self._matcher.match_lemmas(form)

  def _list_bases(self, form: str) -> list[tuple[str, str]]:
    """Returns the (lemma, part of speech) pairs that `form` may inflect."""
    return [
      (base, pos)
      for pos in ("nvar" if self.is_english else "")
      for base in morphology.list_base_forms(form.removesuffix("'s"), pos, True)
    ]

  def _is_collision(self, word: str, form: str, sense_id: int) -> bool:
    """Whether `form` is an acronym of the sense, and `word` a common word."""
    if (is_acronym := self._is_acronym.get((form, sense_id))) is None:
      is_acronym = self._is_acronym[form, self.lexicon.get_lemma(sense_id)]
    if not is_acronym:
      return False
    singular = re.sub(r"['’][sS]$|s$", "", word)
    is_exact = singular.isupper() and self._normalize(singular) == form
    return not is_exact and morphology.is_common_word(word)

  def _match_form(self, word: str, match_case: bool) -> list[int]:
    """Returns the senses that `word` may have.

    A common word ("it") matches an acronym ("IT") only if `match_case` is False
    and it matches nothing else. Its inflections ("its") never do.
    """
    form, lexicon = self._normalize(word), self.lexicon
    matches = [
      (form, sense_id)
      for lemma in self._lemmas_by_form.get(form, ())
      for sense_id in lexicon.get_sense_ids(lemma)
    ]
    for base, pos in self._list_bases(form):
      # With no part of speech, "banker" is no comparative of "bank".
      matches += [
        (base, sense_id)
        for sense_id in lexicon.get_sense_ids(base, pos)
        if pos in "nv" or lexicon.entries[sense_id].pos
      ]
    for lemma in self._matcher.match_lemmas(word) if self._matcher else ():
      matches += [(lemma, s) for s in lexicon.get_sense_ids(lemma)]
    sense_ids = [s for b, s in matches if not self._is_collision(word, b, s)]
    if not sense_ids and not match_case:
      sense_ids = [sense_id for base, sense_id in matches if base == form]
    return list(dict.fromkeys(sense_ids))

  def _create_group(self, sense_ids: list[int]) -> PosGroup:
    entries = self.lexicon.entries
    ranked = sorted(sense_ids, key=lambda s: (-(entries[s].count or 0), s))
    return PosGroup(ranked, [1.0] * len(ranked))

  def group_by_pos(
    self, target: Occurrence, match_case: bool = False
  ) -> dict[str, PosGroup]:
    """The key is "" if parts of speech do not separate the senses."""
    word, lemma = target.word, self._normalize(target.lemma or "")
    listed = self.lexicon.get_sense_ids(lemma)
    sense_ids = (
      [s for s in listed if not self._is_collision(word, lemma, s)]
      or ([] if match_case else listed)
      or self._match_form(word, match_case)
    )
    tags = {s: self.lexicon.entries[s].pos or "" for s in sense_ids}
    if target.pos:
      sense_ids = [s for s in sense_ids if tags[s] in (target.pos, "")]
    elif self.is_english and all(tags.values()):
      return {
        pos: self._create_group([s for s in sense_ids if tags[s] == pos])
        for pos in dict.fromkeys(tags.values())
      }
    return {"": self._create_group(sense_ids)} if sense_ids else {}

  def has_candidates(self, token: Occurrence) -> bool:
    return bool(self.group_by_pos(token, match_case=True))

  def generate_groups(
    self, occurrences: Sequence[Occurrence]
  ) -> list[list[PosGroup]]:
    groups = list(map(self.group_by_pos, occurrences))
    return tagging.weight_groups(occurrences, groups)

  def _is_prefix(self, text: str) -> bool:
    if self._matcher and self._matcher.is_prefix(text):
      return True
    if not self._prefixes:
      return False
    form = self._normalize(text).rstrip("_")
    return form in self._prefixes or any(
      base in self._prefixes for base, _ in self._list_bases(form)
    )

  def _find_spans(
    self, text: str, has_sense: Callable[[int, int], bool]
  ) -> Iterator[Offsets]:
    """Yields the longest spans for which `has_sense(start, end)` holds."""
    tokenizer = inflection.TOKENIZER if self._matcher else HEADWORD_TOKENIZER
    blocked = None

    def is_match(start: int, end: int) -> bool:
      nonlocal blocked
      if not has_sense(start, end):
        return False
      if blocked is None:  # most texts have no match, and skip this scan
        blocked = exclusions.find_blocked_offsets(text, bool(self.is_english))
      return start not in blocked and end not in blocked

    return inflection.find_spans(
      text, tokenizer.find_spans(text), self._is_prefix, is_match
    )

  def find_targets(self, text: str) -> list[Occurrence]:
    def has_sense(start: int, end: int) -> bool:
      word = text[start:end]
      if not (sense_ids := self._match_form(word, True)):
        return False
      # Among other capitals, those of "IT" do not indicate an acronym.
      return not (
        word.lower() in morphology.FUNCTION_WORDS
        and morphology.has_uppercase_context(text, start, end)
        and sense_ids != self._match_form(word.lower(), True)
      )

    return [Occurrence(text, *s) for s in self._find_spans(text, has_sense)]

  def _locate_target(self, example: Occurrence, sense_id: int) -> Occurrence:
    """Marks the first form of the sense, preferring an acronym's own case."""
    text = example.text

    def has_sense(match_case: bool, start: int, end: int) -> bool:
      return sense_id in self._match_form(text[start:end], match_case)

    for match_case in (True, False):
      spans = self._find_spans(text, functools.partial(has_sense, match_case))
      if span := next(spans, None):
        return Occurrence(text, *span)
    return example

  def locate_examples(self, sense_id: int, start: int = 0) -> list[Occurrence]:
    """Returns the examples from index `start`, with targets; or the gloss."""
    entry, located = self.lexicon.entries[sense_id], []
    for example in self.lexicon.get_examples(sense_id)[start:]:
      if entry.examples and not example.has_target:
        example = self._locate_target(example, sense_id)
      located.append(
        dataclasses.replace(example, lemma=entry.lemma, pos=entry.pos)
      )
    return located
