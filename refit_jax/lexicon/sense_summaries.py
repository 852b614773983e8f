"""Describes a wordnet's senses by their relations, which needs no gloss text."""

import functools

import numpy as np

from refit_jax.lexicon.wordnet import WordNet

# For a synset with no hypernym, in order of preference.
RELATIONS = ("an instance of", "opposite of", "similar to", "related to")
_MAX_NAMES = 3


class SenseSummarizer:
  def __init__(self, wordnet: WordNet):
    self._wordnet = wordnet

  @functools.cached_property
  def _relations(self) -> tuple[np.ndarray, np.ndarray] | None:
    table = self._wordnet.table
    if "relation_of" not in table:
      return None
    return table["relation_of"], table["related_of"]

  def _format_names(self, synset_id: int, excluded_lemma: str) -> str:
    """Omits `excluded_lemma`, unless the synset has no other."""
    names = self._wordnet.synset_lemmas[synset_id].split()
    others = [name for name in names if name.lower() != excluded_lemma]
    return ", ".join((others or names)[:_MAX_NAMES]).replace("_", " ")

  def _describe_relation(self, sense_id: int) -> str:
    wordnet = self._wordnet
    synset_id = wordnet.get_concept_id(sense_id)
    if len(hypernyms := wordnet.hypernyms[synset_id]):
      is_verb = wordnet.get_pos(sense_id) == "v"
      relation, target = "a way to" if is_verb else "a kind of", hypernyms[0]
    elif self._relations and self._relations[0][synset_id] >= 0:
      relation_id, target = (column[synset_id] for column in self._relations)
      relation = RELATIONS[relation_id]
    else:
      return ""
    names = self._format_names(target, wordnet.get_lemma(sense_id))
    return f"{relation} {names}"

  def summarize_sense(self, key: str) -> str:
    """Returns text such as "a kind of slope, incline, side (noun.object)"."""
    if (sense_id := self._wordnet.find_sense(key)) is None:
      return ""
    supersense = self._wordnet.get_supersense(sense_id)
    parts = self._describe_relation(sense_id), supersense and f"({supersense})"
    return " ".join(filter(None, parts))
