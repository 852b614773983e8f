"""Princeton's sense-tagged glosses, for WordNet 3.0's verbs and adverbs."""

from collections.abc import Callable, Iterator
import functools
import gzip
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from refit_jax.lexicon import semcor
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.storage import downloads
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

_FILES = ("verb.xml.gz", "adv.xml.gz")


def _parse_sentence(
  sentence: Element,
  own_keys: set[str | None],
  wordnet: WordNet,
  find_sense: Callable[[str], int | None],
) -> Iterator[LabeledOccurrence | None]:
  """Yields each tagged word; or None for a phrase, or a word with no valid key.

  The `own_keys` of the synset are not read: WordNet's examples supply those.
  """
  text, targets = "", []
  for word in sentence.iter():
    if word.tag in ("wf", "cf"):
      token = "".join(word.itertext()).strip()
      keys = [tag.get("sk", "") for tag in word.iter("id")]
      if keys and own_keys.isdisjoint(keys):
        targets.append((word, keys, len(text), len(text) + len(token)))
      text += token + word.get("sep", " ")
  for word, keys, start, end in targets:
    sense_ids = [s for s in map(find_sense, keys) if s is not None]
    if word.tag == "cf" or start == end or not sense_ids:
      yield None
      continue
    lemma, pos = wordnet.get_lemma(sense_ids[0]), wordnet.get_pos(sense_ids[0])
    yield LabeledOccurrence(
      word.attrib["id"],
      Occurrence(text.rstrip(), start, end, lemma, pos),
      tuple(map(wordnet.get_key, sense_ids)),
    )


def _read_document(file: str, wordnet: WordNet) -> semcor.Document:
  find_sense = functools.cache(wordnet.find_sense)
  items: list[LabeledOccurrence | None] = []
  with gzip.open(downloads.locate_dataset("glosstag", file)) as stream:
    for _, element in ElementTree.iterparse(stream):
      if element.tag == "synset":
        own_keys = {key.text for key in element.iter("sk")}
        for sentence in (*element.iter("def"), *element.iter("ex")):
          items += _parse_sentence(sentence, own_keys, wordnet, find_sense)
        element.clear()
  labeled = list(filter(None, items))
  return semcor.Document(file, True, labeled, len(items) - len(labeled))


def load_documents(wordnet: WordNet) -> list[semcor.Document]:
  """Returns a document for each file. Each occurrence's text is one sentence."""
  return [_read_document(file, wordnet) for file in _FILES]
