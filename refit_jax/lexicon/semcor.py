"""SemCor's sense-tagged text, from NLTK's copy."""

from collections.abc import Callable, Iterator
import functools
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
lazy from nltk.corpus.reader.util import find_corpus_fileids

from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import princeton
from refit_jax.text import tagged_documents
from refit_jax.text.occurrence import LabeledOccurrence

HELD_OUT_STRIDE = 10
# SemCor tags a name with its entity type, which is not a sense of its words.
_NAME_KEYS = ("person%1:03", "group%1:03", "location%1:03")


class Document(NamedTuple):
  name: str
  all_words: bool  # else only its verbs are tagged
  labeled: list[LabeledOccurrence]
  dropped_count: int = 0  # tagged words with no key in WordNet 3.0


def _parse_document(
  name: str, root: Element, find_sense: Callable[[str], int | None]
) -> Document:
  wordnet, sentences, dropped_count = princeton.load_wordnet(), [], 0
  for sentence_index, sentence in enumerate(root.iter("s")):
    tokens = []
    for token_index, word in enumerate(sentence):
      text = (word.text or "").replace("_", " ")
      suffixes = word.get("lexsn", "").split(";")
      matches = [
        find_sense(f"{word.get('lemma')}%{suffix}") for suffix in suffixes
      ]
      if senses := [sense for sense in matches if sense is not None]:
        lemma, pos = wordnet.get_lemma(senses[0]), wordnet.get_pos(senses[0])
        keys = tuple(map(wordnet.get_key, senses))
        tokens.append(
          tagged_documents.Token(
            text, f"{name}.{sentence_index}.{token_index}", lemma, pos, keys
          )
        )
      else:
        dropped_count += "lexsn" in word.attrib
        tokens.append(tagged_documents.Token(text))
    sentences.append(tokens)
  all_words = not name.startswith("brownv")
  return Document(
    name, all_words, tagged_documents.list_targets(sentences), dropped_count
  )


def iterate_trees(all_words: bool = False) -> Iterator[tuple[str, Element]]:
  """Yields each document's name and XML. `all_words` omits those of verbs alone."""
  # NLTK's own SemCor reader misparses tokens that have two keys.
  root, parts = nltk_data.find_corpus("semcor"), "[12]" if all_words else "."
  for file in find_corpus_fileids(root, rf"brown{parts}/tagfiles/br-.*\.xml"):
    name = file.replace("/tagfiles/", ".").removesuffix(".xml")
    yield name, ElementTree.fromstring(nltk_data.read_file(root, file))


@functools.cache
def load_documents() -> list[Document]:
  find_sense = functools.cache(princeton.load_wordnet().find_sense)
  return [_parse_document(*tree, find_sense) for tree in iterate_trees()]


def split_documents(
  documents: list[Document],
) -> tuple[list[Document], list[Document]]:
  """Returns the training documents, and every tenth all-words one as held out."""
  held_out = [d for d in documents if d.all_words][::HELD_OUT_STRIDE]
  names = {document.name for document in held_out}
  return [d for d in documents if d.name not in names], held_out


def list_held_out(documents: list[Document]) -> list[LabeledOccurrence]:
  return list_occurrences(split_documents(documents)[1])


def is_name(item: LabeledOccurrence) -> bool:
  return (
    item.senses[0].startswith(_NAME_KEYS) and item.occurrence.word[0].isupper()
  )


def list_occurrences(documents: list[Document]) -> list[LabeledOccurrence]:
  return [item for document in documents for item in document.labeled]
