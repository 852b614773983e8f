"""MASC with crowd-sourced senses (Yuan et al., 2016), mapped to WordNet's keys.

Its senses are another dictionary's, so a label is often a set of keys.
"""

from collections.abc import Mapping
import itertools
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from refit_jax.lexicon import semcor
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.storage import downloads
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

_MAP_FILE = "manual_map.txt"
# Any other break ends a sentence.
_SEPARATORS = {"NO_BREAK": "", "SPACE_BREAK": " ", "LINE_BREAK": " "}


def _parse_map(wordnet: WordNet, text: str) -> dict[str, list[int]]:
  rows = (line.split("\t") for line in text.splitlines())
  return {
    name: [s for s in map(wordnet.find_sense, keys.split(",")) if s is not None]
    for name, keys in rows
  }


def _parse_document(
  name: str, root: Element, wordnet: WordNet, senses: Mapping[str, list[int]]
) -> semcor.Document:
  """Drops a label that maps to no sense of its word's lemma."""
  parts: list[str] = []
  targets, position, sentence_starts = [], 0, [0]
  for word in root:
    separator = _SEPARATORS.get(word.get("break_level", ""), "\n") * bool(parts)
    start = position + len(separator)
    if separator == "\n":
      sentence_starts.append(start)
    parts += [separator, word.get("text", "")]
    position = start + len(parts[-1])
    if "sense" in word.attrib:
      targets.append((word, start, position, len(sentence_starts) - 1))
  sentences = [
    (start, end - 1)
    for start, end in itertools.pairwise([*sentence_starts, position + 1])
  ]
  text, labeled = "".join(parts), []
  for word, start, end, sentence_index in targets:
    lemma = word.get("lemma", "").lower().replace(" ", "_")
    mapped_ids = senses.get(word.attrib["sense"], ())
    if sense_ids := [s for s in mapped_ids if wordnet.get_lemma(s) == lemma]:
      pos, sentence = wordnet.get_pos(sense_ids[0]), sentences[sentence_index]
      target = Occurrence(text, start, end, lemma, pos, sentence)
      keys = tuple(dict.fromkeys(map(wordnet.get_key, sense_ids)))
      labeled.append(LabeledOccurrence(f"{name}.{start}", target, keys))
  return semcor.Document(name, True, labeled, len(targets) - len(labeled))


def load_documents(wordnet: WordNet) -> list[semcor.Document]:
  files = downloads.read_archive("masc")
  senses = _parse_map(wordnet, files.pop(_MAP_FILE).decode())
  return [
    _parse_document(name, ElementTree.fromstring(content), wordnet, senses)
    for name, content in files.items()
  ]
