"""Converts SemCor and EWT to one form of labels, with SemCor's conventions."""

from collections.abc import Iterable, Iterator
import enum
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from refit_jax.lexicon import semcor
from refit_jax.lexicon import treebanks
from refit_jax.lexicon.candidates import lattice
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.wordnet import WordNet

_NO_SPACE_BEFORE = re.compile(r"[,.;:!?%)\]]|''|n't$|'(?:s|d|m|re|ve|ll)?$")
_NO_SPACE_AFTER = ("(", "[", "$", "``")
_KEY_POS = dict(zip("12345", "nvara", strict=True))
_UNIVERSAL_POS = {"NOUN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}
_NOUN_PHRASE_TAGS = ("DT", "PR", "NN", "JJ", "CD")
# SemCor gives these a sense in some contexts, and EWT does not say in which.
_UNDETERMINED = re.compile(
  r"n[o'’]?t|.+(?:thing|one|body)|one|no|all|some|any|each|both|another|none"
)


class Tag(enum.StrEnum):
  """A label other than a part of speech."""

  UNKNOWN = "unknown"
  FUNCTION = "function"  # has no sense
  PREPOSITION = "preposition"  # has no sense, and is no verb's particle
  PRIVATE_NAME = "private_name"  # has no sense, even if a lemma is spelled so
  NAME = "name"  # has a name's sense or none


class Word(NamedTuple):
  """A token, or in SemCor a phrase."""

  form: str
  separator: str
  tag: str  # a `Tag`, or a part of speech
  lemmas: tuple[str, ...] = ()  # any of them is correct
  sense_id: int | None = None
  # A phrasal verb and its particle share an id, which is unique in the sentence.
  # It is negative if the two may or may not be a phrase.
  link_id: int = 0


type Sentence = list[Word]


class Document(NamedTuple):
  sentences: list[Sentence]
  # SemCor marks every contiguous phrase. EWT marks every particle instead.
  marks_phrases: bool


def _convert_semcor_word(
  element: Element, following: Element | None, wordnet: WordNet
) -> Word:
  form, get = (element.text or "").replace("_", " "), element.attrib.get
  next_form = "" if following is None else following.text or ""
  is_attached = form in _NO_SPACE_AFTER or _NO_SPACE_BEFORE.match(next_form)
  form = re.sub(r" (?=[,']|$)", "", '"' if form in ("``", "''") else form)
  if next_form == "n't" and form.lower() in ("can", "won", "ain", "shan"):
    form = form[:-1]
  word = Word(form, "" if is_attached else " ", Tag.UNKNOWN)
  if name_type := get("pn"):
    is_word = " " not in form and not form.isupper()
    is_private = name_type == "person" or (name_type == "group" and is_word)
    return word._replace(tag=Tag.PRIVATE_NAME if is_private else Tag.NAME)
  if (suffix := get("lexsn", "").partition(";")[0])[:1] in _KEY_POS:
    lemma = get("lemma", "")
    return word._replace(
      tag=_KEY_POS[suffix[0]],
      lemmas=(lemma,),
      sense_id=wordnet.find_sense(f"{lemma}%{suffix}"),
    )
  if get("dc"):  # a later part of a split phrase
    return word
  if get("cmd") == "ignore":
    next_tag = "" if following is None else following.get("pos", "")
    has_object = get("pos") == "IN" and next_tag.startswith(_NOUN_PHRASE_TAGS)
    return word._replace(tag=Tag.PREPOSITION if has_object else Tag.FUNCTION)
  is_function = (
    form.lower() in morphology.FUNCTION_WORDS
    or get("ot") == "complexprep"
    or (get("ot") == "notag" and get("pos", "").startswith(("VB", "MD")))
  )
  return word._replace(tag=Tag.FUNCTION) if is_function else word


def _unlabel_titles(words: list[Word], wordnet: WordNet) -> Iterator[Word]:
  """SemCor gives "the Committee" a common word's sense, and EWT calls it a name."""
  for index, word in enumerate(words):
    is_initial = not index or words[index - 1].form in ('"', ":", "(")
    is_title = (
      word.sense_id is not None
      and word.form[0].isupper()
      and not is_initial
      and word.lemmas[0].replace("_", " ")
      in wordnet.get_synonyms(word.sense_id)
    )
    yield word._replace(tag=Tag.UNKNOWN) if is_title else word


def _link_particles(words: Iterable[Word]) -> Iterator[Word]:
  """Splits each phrasal verb into two linked words."""
  for link_id, word in enumerate(words, 1):
    verb, _, particle = word.form.partition(" ")
    if word.tag == "v" and particle in lattice.PARTICLES:
      yield Word(verb, " ", "v", (), word.sense_id, link_id)
      yield Word(particle, word.separator, Tag.UNKNOWN, link_id=link_id)
    else:
      yield word


def convert_semcor(root: Element, wordnet: WordNet) -> Document:
  sentences = []
  for sentence in filter(len, root.iter("s")):
    words = [
      _convert_semcor_word(element, following, wordnet)
      for element, following in zip(
        sentence, [*sentence[1:], None], strict=True
      )
    ]
    sentences.append(
      list(
        _link_particles(_unlabel_titles([w for w in words if w.form], wordnet))
      )
    )
  return Document(sentences, True)


def load_semcor(wordnet: WordNet) -> list[Document]:
  trees = semcor.iterate_trees(all_words=True)
  return [convert_semcor(root, wordnet) for _, root in trees]


def _convert_treebank_token(token: treebanks.Token) -> Word:
  form, lemma = map(morphology.normalize_lemma, (token.form, token.lemma))
  word = Word(token.form, token.separator, Tag.FUNCTION)
  if pos := _UNIVERSAL_POS.get(token.tag):
    # WordNet has lemmas that are plurals, such as "glasses".
    return word._replace(tag=pos, lemmas=(lemma, form)[: 1 + (pos == "n")])
  if token.relation == "cop":
    return word._replace(tag="v", lemmas=(lemma,))
  if token.tag == "PROPN":
    return word._replace(tag=Tag.NAME)
  if (
    token.tag in ("NUM", "X")
    or token.relation in ("compound:prt", "fixed")
    or _UNDETERMINED.fullmatch(form)
  ):
    return word._replace(tag=Tag.UNKNOWN)
  is_preposition = token.relation == "case"
  return word._replace(tag=Tag.PREPOSITION) if is_preposition else word


def convert_treebank(document: treebanks.Document) -> Document:
  sentences = []
  for tokens in document.sentences:
    words = list(map(_convert_treebank_token, tokens))
    for relation, sign in (("compound:prt", 1), ("advmod", -1)):
      for index, token in enumerate(tokens):
        if (
          token.relation == relation
          and token.form.lower() in lattice.PARTICLES
          and not words[token.head].link_id
        ):
          for member in (index, token.head):
            words[member] = words[member]._replace(link_id=sign * (index + 1))
    sentences.append(words)
  return Document(sentences, False)
