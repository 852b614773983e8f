"""Samples terms that mimic a glossary's from sense-tagged documents.

A real term's senses have different supersenses. A pseudo-word replaces several
unrelated nouns with one acronym, or with one of those nouns.
"""

import collections
from collections.abc import Container, Iterator, Sequence
import itertools
import re
import string
from typing import NamedTuple

import numpy as np

from refit_jax.lexicon import semcor
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence

_MAX_SENSE_COUNT = 4  # of a term
_MIN_DOCUMENT_COUNT = 3  # of a sense
# A technical term occurs in few documents, and several times in each.
_MAX_TOPICAL_DOCUMENTS, _MIN_TOPICAL_RATE = 20, 1.4


class Sense(NamedTuple):
  sense_id: int  # in the wordnet
  definition: str
  synonyms: tuple[str, ...]  # other than the term; possibly none
  occurrences: list[Occurrence]  # single sentences, of different documents
  query_count: int  # that many first occurrences may be scored


class Term(NamedTuple):
  lemma: str
  senses: list[Sense]
  is_pseudo_word: bool


# By sense id and document name.
type Index = dict[int, dict[str, list[Occurrence]]]


def index_occurrences(
  wordnet: WordNet, documents: Sequence[semcor.Document]
) -> Index:
  index: Index = collections.defaultdict(dict)
  for document in documents:
    for item in document.labeled:
      sense_id = wordnet.find_sense(item.senses[0])
      if sense_id is None or len(item.senses) > 1 or semcor.is_name(item):
        continue
      index[sense_id].setdefault(document.name, []).append(item.occurrence)
  return {s: x for s, x in index.items() if len(x) >= _MIN_DOCUMENT_COUNT}


def _replace_target(target: Occurrence, lemma: str) -> Occurrence:
  """Also replaces the word's other occurrences, which would reveal the sense."""
  pattern = re.compile(rf"(?i)\b{re.escape(target.word)}\b")
  left, right = (
    pattern.sub(lambda _: lemma, part)
    for part in (target.text[: target.start], target.text[target.end :])
  )
  return Occurrence(left + lemma + right, len(left), len(left + lemma), lemma)


class Sampler(NamedTuple):
  wordnet: WordNet
  occurrences: Index
  rng: np.random.Generator
  occurrence_count: int = 6  # the most of each sense

  def _create_sense(
    self, sense_id: int, lemma: str, query_documents: Container[str] | None
  ) -> Sense:
    wordnet, by_document = self.wordnet, self.occurrences[sense_id]
    names = self.rng.permutation(list(by_document)).tolist()
    queries = names
    if query_documents is not None:
      queries = [name for name in names if name in query_documents]
      del queries[self.occurrence_count // 2 :]
    names = [*dict.fromkeys(queries + names)][: self.occurrence_count]
    targets = [
      Occurrence(*spans.get_sentence_span(x), x.lemma, x.pos)
      for x in (
        by_document[n][self.rng.integers(len(by_document[n]))] for n in names
      )
    ]
    gloss = wordnet.load_glosses()(wordnet.get_concept_id(sense_id))
    synonyms = wordnet.describe_senses([sense_id])[0]["synonyms"]
    return Sense(
      sense_id,
      wordnets.extract_definition(gloss),
      tuple(x for x in synonyms if x.lower() != lemma.lower()),
      targets,
      min(len(queries), len(targets)),
    )

  def iterate_real_terms(
    self, query_documents: Container[str] | None = None
  ) -> Iterator[Term]:
    """Has the most frequent sense of each supersense. Nouns come first."""
    wordnet, occurrences = self.wordnet, self.occurrences
    groups: dict[tuple[str, str], dict[int, int]] = {}
    for sense_id in sorted(occurrences, key=lambda s: -len(occurrences[s])):
      lexeme = wordnet.get_lemma(sense_id), wordnet.get_pos(sense_id)
      lexfile_id = wordnet.lexfile_ids[wordnet.get_concept_id(sense_id)]
      groups.setdefault(lexeme, {}).setdefault(lexfile_id, sense_id)
    lexemes = [x for x in groups if len(groups[x]) > 1]
    self.rng.shuffle(lexemes)
    for lexeme in sorted(lexemes, key=lambda x: x[1] != "n"):
      lemma = lexeme[0].replace("_", " ")
      senses = [
        self._create_sense(sense_id, lemma, query_documents)
        for sense_id in [*groups[lexeme].values()][:_MAX_SENSE_COUNT]
      ]
      if any(sense.query_count for sense in senses):
        yield Term(lemma, senses, False)

  def _is_topical(self, sense_id: int) -> bool:
    counts = list(map(len, self.occurrences[sense_id].values()))
    return (
      self.wordnet.get_pos(sense_id) == "n"
      and len(counts) <= _MAX_TOPICAL_DOCUMENTS
      and sum(counts) >= _MIN_TOPICAL_RATE * len(counts)
    )

  def iterate_pseudo_words(self) -> Iterator[Term]:
    """Every third is named after its first sense; the others are acronyms."""
    sense_ids = list(filter(self._is_topical, self.occurrences))
    self.rng.shuffle(sense_ids)
    del sense_ids[: len(sense_ids) % _MAX_SENSE_COUNT]
    groups = itertools.batched(sense_ids, _MAX_SENSE_COUNT, strict=True)
    for index, group in enumerate(groups):
      letters = self.rng.choice([*string.ascii_uppercase], 1 + index % 3)
      lemma = self.wordnet.get_lemma(group[0]).replace("_", " ")
      lemma = "".join(letters) if index % 3 else lemma
      senses = [self._create_sense(s, lemma, None) for s in group]
      for sense in senses:
        sense.occurrences[:] = [
          _replace_target(x, lemma) for x in sense.occurrences
        ]
      yield Term(lemma, senses, True)
