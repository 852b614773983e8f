"""Scores the annotation of raw web text against a treebank's lemmas and tags."""

import collections
from collections.abc import Iterator, Sequence
import itertools
from typing import Any

from refit_jax.lexicon import treebanks
from refit_jax.lexicon.candidates import lattice
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import disambiguation
from refit_jax.text.occurrence import Occurrence

CONTENT = "Content words: lemma and part of speech"
NAMES = "Names given a common word's sense"
FUNCTION = "Function words given a sense"
SPLIT = "Split phrasal verbs found"
MEASURES = (CONTENT, NAMES, FUNCTION, SPLIT)
_POS = {"NOUN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}
_FUNCTION_TAGS = ("ADP", "AUX", "CCONJ", "DET", "PRON", "SCONJ")

type Row = Any  # a `Disambiguation`, or None
# For each measure, a lemma and an outcome for each token that it applies to.
type Outcomes = dict[str, list[tuple[str, bool]]]


def join_document(document: treebanks.Document) -> str:
  tokens = itertools.chain(*document.sentences)
  return "".join(token.form + token.separator for token in tokens)


def _score_sentence(
  wordnet: WordNet, tokens: treebanks.Sentence, rows: Sequence[Row]
) -> Iterator[tuple[str, int, bool | None]]:
  """Yields measures, token indices and outcomes. `rows` has each token's row.

  The outcome is None for a content word that is inside a predicted phrase.
  """
  particles = {
    t.head: i for i, t in enumerate(tokens) if t.relation == "compound:prt"
  }
  for index, (token, row) in enumerate(zip(tokens, rows, strict=True)):
    lemma, pos = morphology.normalize_lemma(token.lemma), _POS.get(token.tag)
    is_exact = bool(row) and row["word"] == token.form and not row.get("spans")
    if token.tag == "PROPN":
      is_common = row and row["lemma"].replace("_", " ") in row["synonyms"]
      yield NAMES, index, bool(is_common)
    elif token.tag in _FUNCTION_TAGS:
      if token.relation not in ("cop", "compound:prt"):
        yield FUNCTION, index, is_exact
    elif (particle := particles.get(index)) is not None:
      form = tokens[particle].form.lower()
      if (
        particle > index + 1
        and form in lattice.PARTICLES
        and wordnet.get_sense_ids(phrase := f"{lemma}_{form}", "v")
      ):
        yield SPLIT, index, bool(row) and row["lemma"] == phrase
    elif pos and not token.phrase_id and wordnet.get_sense_ids(lemma, pos):
      is_correct = is_exact and (row["lemma"], row["pos"]) == (lemma, pos)
      yield CONTENT, index, is_correct if is_exact or not row else None


def score_documents(
  inventory: Inventory,
  wordnet: WordNet,
  documents: Sequence[treebanks.Document],
) -> Outcomes:
  """Annotates each document as one text.

  A content word counts if the wordnet has its lemma in its part of speech, and
  it is outside the corpus's phrases. If the corpus marks phrases, a word inside
  any other is wrong; if it marks none, that word is omitted.
  """
  texts = [Occurrence(join_document(document)) for document in documents]
  results: list[Any] = disambiguation.disambiguate_texts(inventory, texts)
  marks_phrases = any(
    t.phrase_id for d in documents for tokens in d.sentences for t in tokens
  )
  outcomes = collections.defaultdict(list)
  for document, rows in zip(documents, results, strict=True):
    by_offset = {
      i: row for row in rows for i in range(row["start"], row["end"])
    }
    offset = 0
    for tokens in document.sentences:
      lengths = (len(token.form + token.separator) for token in tokens)
      *starts, offset = itertools.accumulate(lengths, initial=offset)
      token_rows = list(map(by_offset.get, starts))
      for measure, index, outcome in _score_sentence(
        wordnet, tokens, token_rows
      ):
        if outcome is not None or marks_phrases:
          outcomes[measure].append((tokens[index].lemma.lower(), bool(outcome)))
  return dict(outcomes)
