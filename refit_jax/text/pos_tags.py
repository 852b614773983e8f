"""Converts Universal and Penn Treebank tags to WordNet's parts of speech."""

import re

_UNIVERSAL_POS: dict[str, str | None] = {
  **{"NOUN": "n", "PROPN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"},
  **dict.fromkeys(
    ("ADP", "AUX", "CCONJ", "CONJ", "DET", "INTJ", "NUM", "PART", "PRON")
  ),
  **dict.fromkeys(("PRT", "PUNCT", "SCONJ", "SYM", "X")),
}
_PENN_CONTENT_TAG = re.compile(r"NNP?S?|VB[DGNPZ]?|JJ[RS]?|RB[RS]?")
_PENN_POS = {"N": "n", "V": "v", "J": "a", "R": "r"}
_PENN_FUNCTION_TAG = re.compile(
  r"CC|CD|DT|EX|FW|IN|LS|MD|PDT|POS|PRP\$?|RP|TO|UH|WDT|WP\$?|WRB|ADD|HYPH|NFP"
  r"|-[LR]RB-|[^\w]+"
)
# Penn's tag set has no tag for auxiliary verbs, and counts negation as an adverb.
_AUXILIARY_RELATIONS = ("aux", "auxpass", "cop")
_NEGATIONS = ("not", "n't", "n’t", "nt")


def convert_tags(
  form: str, lemma: str, universal_tag: str, penn_tag: str, relation: str
) -> tuple[str | None, bool]:
  """Returns a word's part of speech, and whether its tags determine it.

  The part of speech is None for a function word. A missing value is "" or "_".
  """
  if universal_tag in _UNIVERSAL_POS:
    return _UNIVERSAL_POS[universal_tag], True
  relation = relation.partition(":")[0]
  for tag in filter(None, (universal_tag, penn_tag)):
    if _PENN_CONTENT_TAG.fullmatch(tag):
      if relation in _AUXILIARY_RELATIONS or form.lower() in _NEGATIONS:
        return None, True
      may_be_auxiliary = relation in ("", "_") and tag[0] == "V"
      if may_be_auxiliary and lemma in ("be", "have", "do"):
        return None, False
      return _PENN_POS[tag[0]], True
    if _PENN_FUNCTION_TAG.fullmatch(tag):
      return None, True
  return None, False
