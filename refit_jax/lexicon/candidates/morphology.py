"""The lemmas that an English word or phrase might be a form of."""

import functools
import re
import unicodedata

from refit_jax.lexicon import princeton
from refit_jax.lexicon import wordnet
from refit_jax.text import tokens

_WHITESPACE = re.compile(r"[\s_]+")
_SEPARATOR = re.compile(r"([_-])")
_POSSESSIVE = re.compile(r"'s?$")
_DOUBLED = re.compile(r"(.+[aeiou]([bdgkmnprtvz]))\2(?:ed|ing)")
_SHORT_SYLLABLE = re.compile(r"(?:qu|[^aeiou])*[aeiou][bdgklmnprtv]")
_TAKES_ES = ("s", "x", "z", "ch", "sh", "o", "i", "y")
# A noun with this corpus count is no plural of a lemma that was never tagged.
_MIN_LEXICALIZED_COUNT = 3
_CASE_CONTEXT_LENGTH = 24  # characters
_ENGLISH_MARKERS = frozenset(
  """the of and to is it he she for with that this from they their which when
  into would""".split()  # noqa: SIM905
)
_MAX_WORDS = 9
# Closed classes, less those with a meaning of their own: can, will, mine, like.
FUNCTION_WORDS = frozenset(
  """a about above across after against along also although am among an and any
  are around as at be because been before being below beside between both
  but by could did do does during each for from had has have he her him his
  how i if in into is it its me my near no nor not of on onto or our over
  she should since so some such than that the their them then there these
  they this those through to toward towards under until upon us via was we
  were what when where whether which while who whom whose why with within
  without would you your""".split()  # noqa: SIM905
)


def load_word_list() -> wordnet.WordNet:
  """Returns the English lemmas, inflections and counts that the rules consult.

  This is language data. The rules apply to any English lexicon.
  """
  return princeton.load_wordnet()


def normalize_lemma(text: str) -> str:
  """Returns `text` as WordNet spells it: in lower case, with _ between words."""
  return _WHITESPACE.sub("_", tokens.normalize_spelling(text.strip()))


def list_spelling_variants(lemma: str) -> list[str]:
  """Returns other spellings to look up if `lemma` is not listed."""
  plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", lemma))
  variants = (
    lemma.replace("-", "_"),
    lemma.replace("_", "-"),
    _POSSESSIVE.sub("", lemma),
    plain,
    _SEPARATOR.sub("", lemma),
  )
  return [variant for variant in dict.fromkeys(variants) if variant != lemma]


def _count_tags(lemma: str, pos: str) -> int:
  table = load_word_list()
  return int(table.counts[table.get_sense_ids(lemma, pos)].sum())


def _is_false_plural(word: str, stem: str) -> bool:
  table = load_word_list()
  if stem in FUNCTION_WORDS or (word in FUNCTION_WORDS and len(stem) < 3):
    return True  # uses, its, was
  if word.endswith("ves") and stem.endswith("f"):
    return bool(table.get_sense_ids(word[:-1], "n"))  # serves, graves
  if not table.get_sense_ids(word, "n") or _count_tags(stem, "n"):
    return False
  count = _count_tags(word, "n")
  return word.endswith("men") or count >= _MIN_LEXICALIZED_COUNT  # omen, gas


def _is_false_inflection(word: str, stem: str, pos: str) -> bool:
  """Whether a suffix rule gave a `stem` that does not inflect to `word`."""
  if pos == "n":
    return _is_false_plural(word, stem)
  suffix = word.removeprefix(stem)
  if suffix == "es":
    return not stem.endswith(_TAKES_ES)  # hopes
  if suffix in ("ed", "ing", "er", "est") and _SHORT_SYLLABLE.fullmatch(stem):
    return True  # the consonant would double: hoping, cuter
  if pos != "a":
    return False
  # A gradable adjective has a noun in -ness: cooler, but not broker.
  table = load_word_list()
  is_gradable = f"{stem}ness" in table.lemma_ids
  return len(stem) < 3 or (
    bool(table.get_sense_ids(word, "n")) and not is_gradable
  )


def _list_stems(word: str, pos: str, strict: bool) -> list[str]:
  table = load_word_list()
  if irregular := table.exceptions[pos].get(word):
    return irregular
  # "as" is no plural of "a", nor "boss" of "bos".
  if len(word) < 3 or word.endswith("ss"):
    return []
  stems = [
    word.removesuffix(ending) + plain
    for ending, plain in table.endings[pos]
    if word.endswith(ending)
  ]
  if pos == "n" and word.endswith("sful"):
    stems += [f"{stem}ful" for stem in _list_stems(word[:-3], pos, strict)]
  if strict:
    stems = [s for s in stems if not _is_false_inflection(word, s, pos)]
  # WordNet lists most of these as irregular, but not "gutted" or new words.
  if pos == "v" and (doubled := _DOUBLED.fullmatch(word)):
    stems.append(doubled[1])
  if pos == "v" and word.endswith("ied"):
    stems.append(word.removesuffix("ied") + "y")
  return stems


@functools.lru_cache(1 << 16)
def list_base_forms(
  form: str, pos: str, strict: bool = False
) -> tuple[str, ...]:
  """Returns `form`, then possible base forms, which a lexicon may not list.

  `strict` omits false inflections, such as "hop" for "hoping". The tagger's
  features and the keys of saved indexes are computed without it.
  """
  forms = [form, *_list_stems(form, pos, strict)]
  # One word of a phrase inflects: "gave up", "attorneys general".
  if 1 < len(parts := _SEPARATOR.split(form)) < 2 * _MAX_WORDS:
    for i in range(0, len(parts), 2):
      forms += [
        "".join([*parts[:i], stem, *parts[i + 1 :]])
        for stem in _list_stems(parts[i], pos, strict)
      ]
  return tuple(dict.fromkeys(forms))


@functools.lru_cache(1 << 16)
def list_lemmas(word: str) -> tuple[str, ...]:
  """Returns WordNet's lemmas of `word`, most frequent first; or else `word`."""
  table, form = load_word_list(), normalize_lemma(word).removesuffix("'s")
  counts: dict[str, int] = {}
  for pos in wordnet.POS:
    for lemma in list_base_forms(form, pos):
      if sense_ids := table.get_sense_ids(lemma, pos):
        counts[lemma] = counts.get(lemma, 0) + int(
          table.counts[sense_ids].sum()
        )
  return tuple(sorted(counts, key=lambda lemma: -counts[lemma])) or (form,)


@functools.lru_cache(1 << 16)
def _is_english(word: str) -> bool:
  forms = (form for pos in "nv" for form in list_base_forms(word, pos))
  # WordNet lists most short strings, as abbreviations.
  is_listed = len(word) > 3 and any(
    form in load_word_list().lemma_ids for form in forms
  )
  return is_listed or word in _ENGLISH_MARKERS


def score_english(words: list[str]) -> int:
  """Returns a sum over `words` that is at least 0 if two thirds are English."""
  informative = [
    word for word in words if len(word) > 3 or word in _ENGLISH_MARKERS
  ]
  return 3 * sum(map(_is_english, informative)) - 2 * len(informative)


@functools.lru_cache(1 << 8)
def is_foreign(sentence: str) -> bool:
  """Whether `sentence` has no English marker, and many non-English words."""
  words = tokens.Tokenizer().find_words(sentence)
  return _ENGLISH_MARKERS.isdisjoint(words) and score_english(words) < 0


@functools.lru_cache(1 << 16)
def is_common_word(word: str) -> bool:
  """Whether `word` is a function word, or a form of a lower-case lemma."""
  table, form = load_word_list(), normalize_lemma(word).removesuffix("'s")
  return form in FUNCTION_WORDS or any(
    lemma in table.get_synonyms(sense_id)
    for pos in wordnet.POS
    for lemma in list_base_forms(form, pos, True)
    for sense_id in table.get_sense_ids(lemma, pos)
  )


def has_uppercase_context(text: str, start: int, end: int) -> bool:
  """Whether the words on either side of `text[start:end]` are in capitals."""
  left = text[max(start - _CASE_CONTEXT_LENGTH, 0) : start].split()[-2:]
  right = text[end : end + _CASE_CONTEXT_LENGTH].split()[:2]
  words = [word for word in left + right if word.lower() != word.upper()]
  return 2 * sum(len(w) > 1 and w.isupper() for w in words) > len(words) > 1
