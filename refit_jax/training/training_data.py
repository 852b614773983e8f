"""Selects the senses and the labeled occurrences that a build uses."""

import collections
from collections.abc import Iterator, Sequence
import itertools

from jaxtyping import Int
import numpy as np

from refit_jax.contextual import propagation
from refit_jax.lexicon import glosstag
from refit_jax.lexicon import masc
from refit_jax.lexicon import semcor
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.lexicon.wordnet import extract_examples
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks import leakage
from refit_jax.text import corpus as corpora
from refit_jax.text import files
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

_SENSES_PER_LEXFILE = 10
_CORPUS_READERS = {
  "masc": masc.load_documents,
  "glosstag": glosstag.load_documents,
}


def load_corpora(
  wordnet: WordNet, names: Sequence[str], show_progress: bool = False
) -> list[semcor.Document]:
  """Returns the documents of the corpora that `config.corpora` names."""
  all_documents = []
  for name in names:
    all_documents += (documents := _CORPUS_READERS[name](wordnet))
    progress.print_status(
      f"{name} has {sum(len(d.labeled) for d in documents):,} labeled"
      f" occurrences, and {sum(d.dropped_count for d in documents):,} tags that"
      f" give no single word a sense of {wordnet.name}.",
      show_progress,
    )
  return all_documents


def select_senses(
  wordnet: WordNet, occurrences: Sequence[Occurrence]
) -> Int[np.ndarray, " n"]:
  """Returns all the senses of every lemma that `occurrences` may have."""
  generator = english.EnglishCandidates(wordnet)
  candidates = generation.generate_candidates(generator, occurrences)
  sense_ids = np.unique(candidates.sense_ids.values).tolist()
  return wordnet.collect_sense_ids(map(wordnet.get_lemma, sense_ids))


def select_corpus_senses(
  wordnet: WordNet, corpus: files.PathLike, options: corpora.ReaderOptions
) -> Int[np.ndarray, " n"]:
  """Returns the senses of every word and every possible phrase in `corpus`."""
  generator, forms = english.EnglishCandidates(wordnet), set()

  def record_phrase(phrase: Occurrence, lemma: str) -> bool:
    forms.add(phrase.word)
    return False  # so that its words are yielded too

  paths = corpora.list_files(corpus, options=options)
  for text in corpora.read_text_blocks(paths, options):
    forms.update(
      text[a:b] for a, b in generator.find_spans(text, record_phrase)
    )
  forms.update([part for form in forms for part in form.split("-") if part])
  occurrences = [Occurrence(form, 0, len(form)) for form in forms]
  if not len(sense_ids := select_senses(wordnet, occurrences)):
    raise RefitError(f"The corpus {corpus} has no word of {wordnet.name}.")
  return sense_ids


def iterate_examples(wordnet: WordNet) -> Iterator[LabeledOccurrence]:
  """Yields each example sentence, labeled with each sense that it has a form of."""
  glosses = wordnet.load_glosses()
  for sense_id in np.argsort(wordnet.synset_ids, kind="stable").tolist():
    lemma, pos = wordnet.get_lemma(sense_id), wordnet.get_pos(sense_id)
    for text in extract_examples(glosses(wordnet.get_concept_id(sense_id))):
      if span := english.locate_lemma(text, lemma, pos):
        key = wordnet.get_key(sense_id)
        target = Occurrence(text, *span, lemma, pos)
        yield LabeledOccurrence(key, target, (key,))


def list_labeled(
  wordnet: WordNet,
  documents: list[semcor.Document],
  other_documents: list[semcor.Document],
  with_examples: bool,
) -> list[LabeledOccurrence]:
  """Omits the names in SemCor's `documents`, and WiC's dev and test sentences."""
  labeled = [
    x for x in semcor.list_occurrences(documents) if not semcor.is_name(x)
  ]
  labeled += semcor.list_occurrences(other_documents)
  if with_examples:
    labeled += iterate_examples(wordnet)
  is_reserved = leakage.match_reserved([x.occurrence for x in labeled])
  return list(itertools.compress(labeled, ~is_reserved))


def sample_occurrences(
  wordnet: WordNet,
  labeled: Sequence[LabeledOccurrence],
  sense_ids: Int[np.ndarray, " n"],
  max_count: int,
) -> list[LabeledOccurrence]:
  """Keeps `max_count` of each labeled sense that propagates to `sense_ids`.

  A `max_count` of 0 keeps every occurrence.
  """
  if not max_count:
    return list(labeled)
  gold = propagation.find_gold_senses(wordnet, labeled)
  labeled_ids = np.unique(gold.values)
  propagator = propagation.Propagation(wordnet, labeled_ids)
  required = set(labeled_ids[propagator.find_sources(sense_ids)].tolist())
  # The last stage averages a lexicographer file, so a sample of it suffices.
  lexfile_ids = wordnet.lexfile_ids[wordnet.synset_ids]
  is_last_stage = propagator.stages[sense_ids] == len(propagation.STAGES) - 1
  for lexfile_id in np.unique(lexfile_ids[sense_ids[is_last_stage]]):
    members = labeled_ids[lexfile_ids[labeled_ids] == lexfile_id]
    required.update(
      members[:: max(len(members) // _SENSES_PER_LEXFILE, 1)].tolist()
    )
  counts: collections.Counter[int] = collections.Counter()
  rows = []
  # In random order, as a sense's first occurrences share a document.
  for row in np.random.default_rng(0).permutation(len(labeled)).tolist():
    gold_ids = gold[row].tolist()
    if any(s in required and counts[s] < max_count for s in gold_ids):
      rows.append(row)
      counts.update(gold_ids)
  return [labeled[row] for row in sorted(rows)]
