"""Joins labeled sentences into passages, and rewrites them in other styles."""

from collections.abc import Callable, Iterator
import re

import numpy as np

from refit_jax.lexicon.candidates import morphology
from refit_jax.training.reader.corpora import Sentence
from refit_jax.training.reader.corpora import Tag
from refit_jax.training.reader.corpora import Word

type Passage = list[Word]

_MAX_PASSAGE_SENTENCES = 8
_MAX_HEADLINE_LENGTH = 14  # words
_NOUN_TAGS = ("n", Tag.NAME, Tag.PRIVATE_NAME)
_ARTICLES = frozenset(["a", "an", "the"])
_DETERMINERS = _ARTICLES | {"my", "your", "his", "her", "its", "our", "their"}
_HEADLINE_OMISSIONS = _ARTICLES | {"is", "are", "was", "were", "been", "."}
_CLAUSE_BREAKS = frozenset([",", ";", ":", "-", "(", "that", "which", "who"])
_CLITIC = re.compile(r"(?i)n['’]t|['’](?:s|d|m|re|ve|ll)")
_MONOSYLLABLE = re.compile(r"(?:qu|[^aeiou\W])+[aeiou]+[^aeiou\W]+e?")
_UNGRADABLE_ADVERBS = frozenset(
  """back best down first here home just last left more most much nearby next
  real right some still then there through well worse worst wrong""".split()  # noqa: SIM905
)
_SIBILANT = re.compile(r".*(?:[sxzo]|[cs]h)")


def _map_forms(words: Passage, change: Callable[[str], str]) -> Passage:
  return [word._replace(form=change(word.form)) for word in words]


def convert_to_upper(words: Passage) -> Passage:
  return _map_forms(words, str.upper)


def convert_to_title(words: Passage) -> Passage:
  def capitalize(match: re.Match[str]) -> str:
    is_minor = match[0] in morphology.FUNCTION_WORDS or match[0] == "n't"
    return match[0] if is_minor else match[0][0].upper() + match[0][1:]

  return _map_forms(words, lambda form: re.sub(r"\S+", capitalize, form))


def convert_to_lower(words: Passage) -> Passage:
  return _map_forms(words, str.lower)


def remove_apostrophes(words: Passage) -> Passage:
  """Joins each clitic to its host. "wont" and "its" then have no sense."""
  joined: Passage = []
  for word in words:
    if joined and not joined[-1].separator and _CLITIC.fullmatch(word.form):
      host = joined.pop()
      form = host.form + re.sub("['’]", "", word.form)
      is_noun = host.tag in _NOUN_TAGS
      word = host._replace(
        form=form,
        separator=word.separator,
        tag=host.tag if is_noun else Tag.FUNCTION,
      )
    joined.append(word)
  return joined


def _inflect_present(lemma: str, is_plural: bool) -> str:
  if is_plural:
    return lemma
  if re.fullmatch(r".*[^aeiou]y", lemma):
    return f"{lemma[:-1]}ies"
  return lemma + ("es" if _SIBILANT.fullmatch(lemma) else "s")


def create_headline(sentence: Sentence) -> Passage:
  """Returns the first clause in the present tense, without articles or "be".

  Returns [] unless a noun precedes the clause's first verb.
  """
  words: Passage = []
  has_present_verb = False
  for previous, word in zip([None, *sentence], sentence, strict=False):
    form = word.form.lower()
    if form in _CLAUSE_BREAKS and len(words) > 3:
      break
    has_verb = any(w.tag == "v" for w in words)
    if (
      (word.tag, has_verb) == ("v", False)
      and previous
      and previous.tag in _NOUN_TAGS
      and word.lemmas
      and word.lemmas[0].isalpha()
      and word.lemmas[0] not in ("be", "have")
      and not form.endswith("ing")
    ):
      is_plural = previous.tag == "n" and previous.form.endswith("s")
      word = word._replace(form=_inflect_present(word.lemmas[0], is_plural))
      has_present_verb = True
    if form not in _HEADLINE_OMISSIONS:
      words.append(word)
    elif words and word.separator:
      words[-1] = words[-1]._replace(separator=" ")
  if not has_present_verb or not 3 <= len(words) <= _MAX_HEADLINE_LENGTH:
    return []
  first = words[0].form
  return [words[0]._replace(form=first[0].upper() + first[1:]), *words[1:]]


def move_particle(sentence: Sentence) -> Sentence:
  """Turns "look up the word" into "look the word up". Returns [] if it cannot."""
  for index, particle in enumerate(sentence[1:-2], 1):
    if (
      particle.link_id <= 0
      or sentence[index - 1].link_id != particle.link_id
      or particle.form.lower() in ("about", "in", "on", "through")
    ):
      continue
    end = index + 1 + (sentence[index + 1].form.lower() in _DETERMINERS)
    while end < len(sentence) and sentence[end].tag in ("a", *_NOUN_TAGS):
      end += 1
    last, following = sentence[end - 1], sentence[end : end + 1]
    if (
      last.tag in _NOUN_TAGS
      and end - index <= 5
      and not any(w.form in ("of", "'s", "-", "that") for w in following)
    ):
      return [
        *sentence[:index],
        *sentence[index + 1 : end - 1],
        last._replace(separator=" "),
        particle._replace(separator=last.separator),
        *sentence[end:],
      ]
  return []


def convert_to_comparative(sentence: Sentence) -> Sentence:
  """Turns "drive slowly" into "drive slower". Returns [] if it cannot."""
  table = morphology.load_word_list()
  for index, word in enumerate(sentence[1:-1], 1):
    stem = word.form.removesuffix("ly")
    form = f"{stem.removesuffix('e')}er"
    if (
      (sentence[index - 1].tag, word.tag) == ("v", "r")
      and sentence[index - 1].lemmas != ("be",)
      and sentence[index + 1].tag not in ("v", "a", "r")
      and _MONOSYLLABLE.fullmatch(stem)
      and stem in morphology.list_base_forms(form, "a", strict=True)
      and all(table.get_sense_ids(stem, pos) for pos in "ar")
      and stem not in _UNGRADABLE_ADVERBS
    ):
      comparative = Word(form, word.separator, "r", (stem,))
      return [*sentence[:index], comparative, *sentence[index + 1 :]]
  return []


def split_passages(
  sentences: list[Sentence], rng: np.random.Generator
) -> Iterator[Passage]:
  """Users give single sentences as well as paragraphs."""
  start = 0
  while start < len(sentences):
    end = start + min(rng.geometric(0.3), _MAX_PASSAGE_SENTENCES)
    # A title or a list item often has a line of its own.
    separator = "\n" if start % 2 else " "
    yield [
      word._replace(separator=separator)
      if index == len(sentence) and word.form[-1].isalnum()
      else word
      for sentence in sentences[start:end]
      for index, word in enumerate(sentence, 1)
    ]
    start = end


def _restyle_passage(words: Passage, rng: np.random.Generator) -> Passage:
  if (sample := rng.random()) < 0.25:
    return convert_to_upper(words)
  if sample < 0.35:
    return convert_to_title(words)
  return remove_apostrophes(convert_to_lower(words) if sample < 0.9 else words)


def augment_document(
  sentences: list[Sentence], rate: float, rng: np.random.Generator
) -> Iterator[Passage]:
  """Yields rewritten copies: `rate` of the text restyled, and rare syntax."""
  for words in split_passages(sentences, rng):
    if rng.random() < rate:
      yield _restyle_passage(words, rng)
  for sentence in sentences:
    for rewrite in (move_particle, convert_to_comparative):
      if rewritten := rewrite(sentence):
        yield rewritten
    if headline := create_headline(sentence):
      style = rng.choice(3, p=(0.6, 0.3, 0.1))
      yield (list, convert_to_title, convert_to_upper)[style](headline)
