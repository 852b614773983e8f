"""Selects the spans that a student learns from, and their candidates."""

import collections
from collections.abc import Iterable, Iterator, Sequence
import itertools
from typing import NamedTuple

from jaxtyping import Float, Int
import numpy as np

from refit_jax.contextual import propagation
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.candidates import morphology
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks import leakage
from refit_jax.text import corpus as corpora
from refit_jax.text import files
from refit_jax.text import sentences
from refit_jax.text import tokens
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.spans import Span

_CANDIDATE_COUNT = 48
# A word of a higher relative frequency is subsampled, as in word2vec.
_FREQUENCY_THRESHOLD = 1e-4
_SPLIT_STRIDE = 3  # every nth passage is split into sentences
_MAX_TOPIC_LENGTH = 300  # characters
_TOPIC_STRIDE = 3
# The student reads these proportions of the texts in another letter case.
_CASE_CHANGES = {str.lower: 0.08, str.title: 0.02, str.upper: 0.01}
_TOKENIZER = tokens.Tokenizer()


class Selection(NamedTuple):
  spans: list[Span]
  forms: list[str]  # whose senses are each span's candidates; blank for none
  gold: ragged.Ragged  # each span's sense ids; possibly none


def join_selections(parts: Sequence[Selection]) -> Selection:
  return Selection(
    [*part.spans for part in parts],
    [*part.forms for part in parts],
    ragged.concatenate([part.gold for part in parts]),
  )


def _create_unlabeled(spans: list[Span], forms: list[str]) -> Selection:
  lengths = np.zeros(len(spans), int)
  return Selection(
    spans, forms, ragged.Ragged.from_lengths(lengths[:0], lengths)
  )


def _iterate_passages(
  corpus: files.PathLike, options: corpora.ReaderOptions, max_words: int
) -> Iterator[str]:
  for path in corpora.list_files(corpus, options=options):
    for passage in corpora.read_passages(path, options):
      if word_count := len(passage.text.split()):
        yield passage.text
      if (max_words := max_words - word_count) <= 0:
        return


def read_texts(
  corpus: files.PathLike, options: corpora.ReaderOptions, max_words: int
) -> list[str]:
  """Returns the distinct passages of the first `max_words` words of `corpus`.

  Some are split, as users also give single sentences.
  """
  texts = []
  for index, text in enumerate(_iterate_passages(corpus, options, max_words)):
    if index % _SPLIT_STRIDE:
      texts.append(text)
    else:
      texts += (text[a:b] for a, b in sentences.split_sentences(text))
  texts = list(dict.fromkeys(texts))
  is_reserved = leakage.match_reserved(map(Occurrence, texts))
  if not (texts := list(itertools.compress(texts, ~is_reserved))):
    raise RefitError(f"--unlabeled_corpus={corpus} has no text to learn from.")
  return texts


def select_labeled(
  wordnet: wordnets.WordNet, labeled: Sequence[LabeledOccurrence]
) -> Selection:
  targets = [item.occurrence for item in labeled]
  return Selection(
    [Span(x.text, x.start, x.end) for x in targets],
    [x.word for x in targets],
    propagation.find_gold_senses(wordnet, labeled),
  )


def select_definitions(
  wordnet: wordnets.WordNet,
  sense_ids: Int[np.ndarray, " n"],
  rng: np.random.Generator,
) -> Selection:
  """Returns "lemma: definition" for a random sense of each synset."""
  shuffled = rng.permutation(sense_ids)
  synset_ids, rows = np.unique(wordnet.synset_ids[shuffled], return_index=True)
  glosses, chosen_ids = wordnet.load_glosses(), shuffled[rows].tolist()
  forms = [wordnet.get_forms(sense_id)[0] for sense_id in chosen_ids]
  texts = (
    f"{form}: {wordnets.extract_definition(glosses(synset_id))}"
    for form, synset_id in zip(forms, synset_ids.tolist(), strict=True)
  )
  return Selection(
    [Span(text, 0, len(text)) for text in texts],
    forms,
    ragged.Ragged.from_lists([[sense_id] for sense_id in chosen_ids]),
  )


def select_topics(texts: Iterable[str]) -> Selection:
  short_texts = [text for text in texts if len(text) <= _MAX_TOPIC_LENGTH]
  spans = [Span(text, 0, len(text)) for text in short_texts[::_TOPIC_STRIDE]]
  return _create_unlabeled(spans, [""] * len(spans))


def sample_words(texts: Sequence[str], rng: np.random.Generator) -> Selection:
  """Keeps every rare word, whether or not it has senses, and some frequent ones."""
  counts: collections.Counter[str] = collections.Counter()
  for text in texts:
    counts.update(_TOKENIZER.split(text)[1::2])
  threshold = _FREQUENCY_THRESHOLD * counts.total()
  rates = {word: (threshold / count) ** 0.5 for word, count in counts.items()}
  spans, forms = [], []
  for text in texts:
    parts = _TOKENIZER.split(text)
    starts = list(itertools.accumulate(map(len, parts)))[:-1:2]
    draws = rng.random(len(starts)).tolist()
    for word, start, draw in zip(parts[1::2], starts, draws, strict=True):
      if draw < rates[word]:
        spans.append(Span(text, start, start + len(word)))
        forms.append(word)
  return _create_unlabeled(spans, forms)


def list_candidates(
  wordnet: wordnets.WordNet,
  forms: Sequence[str],
  prior: Float[np.ndarray, " senses"],
) -> tuple[Int[np.ndarray, " forms"], Int[np.ndarray, "distinct candidates"]]:
  """Returns each form's row, in a matrix of the most probable sense ids.

  Candidates have any part of speech and a positive `prior`. Padding is -1.
  """
  rows = {form: row for row, form in enumerate(dict.fromkeys(forms))}
  matrix = np.full((len(rows), _CANDIDATE_COUNT), -1, np.int32)
  weights = prior.tolist()
  for form, row in rows.items():
    lemma = morphology.normalize_lemma(form).removesuffix("'s")
    sense_ids = [
      sense_id
      for pos in wordnets.POS
      for base in morphology.list_base_forms(lemma, pos)
      for sense_id in wordnet.get_sense_ids(base, pos)
      if weights[sense_id]
    ]
    sense_ids.sort(key=weights.__getitem__, reverse=True)
    matrix[row, : len(sense_ids)] = sense_ids[:_CANDIDATE_COUNT]
  return np.fromiter(map(rows.__getitem__, forms), np.int32), matrix


def vary_case(spans: Sequence[Span], rng: np.random.Generator) -> list[Span]:
  """Changes the letter case of a few whole texts, where offsets stay valid."""
  texts = list(dict.fromkeys(span.text for span in spans))
  changes, bounds = list(_CASE_CHANGES), np.cumsum([*_CASE_CHANGES.values()])
  indices = bounds.searchsorted(rng.random(len(texts))).tolist()
  changed = {
    text: changes[index](text)
    for text, index in zip(texts, indices, strict=True)
    if index < len(changes) and text.isascii()
  }
  return [
    Span(changed[x.text], x.start, x.end) if x.text in changed else x
    for x in spans
  ]
