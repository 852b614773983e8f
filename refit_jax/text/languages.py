"""Language codes, and each language's lemmas, stems and stop words."""

from collections.abc import Sequence
import functools
import importlib.util

lazy import langcodes
lazy import py3langid
lazy import simplemma
lazy from simplemma.strategies.dictionaries import dictionary_factory
lazy import Stemmer
lazy import stopwordsiso

from refit_jax.runtime.errors import RefitError

_EXTRA_MODULES = ("icu4py", "py3langid", "simplemma", "Stemmer", "stopwordsiso")
MISSING_EXTRA_MESSAGE = (
  "Inflections and word boundaries in languages other than English need more"
  " libraries: pip install 'refit-jax[languages]'."
)
# The codes under which a library may list a language, besides its own.
_ALTERNATIVE_CODES = {
  **dict.fromkeys(("bs", "hr", "sr"), ("hbs", "sr", "hr")),
  **dict.fromkeys(("nb", "nn", "no"), ("nb", "no")),
  "fil": ("tl",),
}
# Languages within this log-probability of the best are told apart by their words.
_DETECTION_MARGIN, _MAX_DETECTED_COUNT = 15, 3
_DETECTION_WORD_COUNT = 300


@functools.cache
def has_libraries() -> bool:
  return all(map(importlib.util.find_spec, _EXTRA_MODULES))


def require_libraries() -> None:
  if not has_libraries():
    raise RefitError(MISSING_EXTRA_MESSAGE)


def normalize_language(code: str) -> str:
  """Returns the shortest ISO 639 code: "it" for "ita", "zh" for "cmn-Hans"."""
  try:
    language = langcodes.Language.get(code.strip()).prefer_macrolanguage()
  except ValueError as error:
    raise RefitError(
      f"The language {code!r} is not an ISO 639 code, such as ita."
    ) from error
  return language.language or "und"


def _list_codes(language: str) -> tuple[str, ...]:
  return (language, *_ALTERNATIVE_CODES.get(language, ()))


@functools.cache
def _find_dictionary(language: str) -> str | None:
  require_libraries()
  supported = dictionary_factory.SUPPORTED_LANGUAGES
  return next((c for c in _list_codes(language) if c in supported), None)


def is_known(language: str, word: str) -> bool:
  """Whether the lemmatizer's dictionary lists the form `word`."""
  code = _find_dictionary(language)
  return bool(code and simplemma.is_known(word, code, low_memory=True))


@functools.lru_cache(1 << 16)
def list_lemmas(language: str, word: str) -> tuple[str, ...]:
  """Returns the lemmas of `word` in any letter case; none without a lemmatizer.

  A lemma's own lemma follows, as a participle's is a verb.
  """
  if not (code := _find_dictionary(language)):
    return ()
  spellings = dict.fromkeys((word, word.lower(), word.capitalize()))
  lemmatize = functools.partial(simplemma.lemmatize, lang=code, low_memory=True)
  lemmas = dict.fromkeys(map(lemmatize, spellings))
  return tuple(lemmas | dict.fromkeys(map(lemmatize, lemmas)))


def stem_words(language: str, words: Sequence[str]) -> list[str]:
  """Takes lower-case words. Without a stemmer, returns them unchanged."""
  require_libraries()
  for code in _list_codes(language):
    try:  # a stemmer is cheap to create, and is not thread-safe
      return Stemmer.Stemmer(code, 0).stemWords(words)
    except KeyError:
      continue
  return list(words)


@functools.cache
def load_stop_words(language: str) -> frozenset[str]:
  require_libraries()
  return frozenset(stopwordsiso.stopwords(_list_codes(language)))


def detect_language(words: Sequence[str]) -> str:
  """Returns the code of the language of a text's `words`."""
  require_libraries()
  words = words[:_DETECTION_WORD_COUNT]
  ranked = py3langid.rank(" ".join(words))[:_MAX_DETECTED_COUNT]
  codes = [c for c, score in ranked if score > ranked[0][1] - _DETECTION_MARGIN]
  if len(codes) == 1 or not _find_dictionary(codes[0]):
    return codes[0]
  return max(codes, key=lambda code: sum(is_known(code, w) for w in words))
