"""Ranking functions for search by example, and their average precision."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from experiments.lib import measures
from experiments.lib.sources import Sources
from refit_jax.contextual import scoring
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.text import spans
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.tokens import Tokenizer

_BM25_K1, _BM25_B = 1.2, 0.75


class Factors(NamedTuple):
  """Dense or sparse matrices. `queries[i] @ documents[j]` scores hit j for i."""

  queries: Any
  documents: Any


type Ranker = Callable[[OccurrenceBatch], Factors]


def _list_sentences(batch: OccurrenceBatch) -> list[str]:
  return [spans.get_sentence_span(target).text for target in batch]


def compute_keyword_factors(batch: OccurrenceBatch) -> Factors:
  """All occurrences of the query's lemma tie, as do all others."""
  zeros = np.zeros((len(batch), 1))
  return Factors(zeros, zeros)


def compute_bm25_factors(batch: OccurrenceBatch) -> Factors:
  sentences, inverse = np.unique(_list_sentences(batch), return_inverse=True)
  words = list(map(Tokenizer().find_words, sentences))
  lengths = np.array(list(map(len, words)))
  rows = np.repeat(np.arange(len(sentences)), lengths)
  columns = np.unique(np.concatenate(words), return_inverse=True)[1]
  counts = sparse.coo_array((np.ones(len(columns)), (rows, columns)))
  counts.sum_duplicates()
  document_counts = np.bincount(counts.col)[counts.col]
  idf = np.log1p(
    (len(sentences) - document_counts + 0.5) / (document_counts + 0.5)
  )
  damping = _BM25_K1 * (
    1 - _BM25_B + _BM25_B * lengths[counts.row] / lengths.mean()
  )
  weights = counts.copy()
  weights.data = idf * counts.data * (_BM25_K1 + 1) / (counts.data + damping)
  return Factors(counts.tocsr()[inverse], weights.tocsr()[inverse])


def _project_for_index(model: SenseModel, vectors: np.ndarray) -> Factors:
  mask = batch_ops.compute_nonzero_mask(vectors)
  projected = model.index_encoding.project_vectors(vectors) * mask[:, None]
  return Factors(projected, projected)


def compute_word_factors(model: SenseModel, batch: OccurrenceBatch) -> Factors:
  """Averages each word's senses under their prior, ignoring the context."""
  ids, vectors, prior = model.find_candidates(batch)
  return _project_for_index(
    model, batch_ops.mix_vectors(vectors, ids.with_values(prior))
  )


def compute_avg_sim_c_factors(
  model: SenseModel, batch: OccurrenceBatch
) -> Factors:
  """An expected cosine is the dot product of two expected unit vectors."""
  candidates = model.find_candidates(batch)
  posterior = protocol.compute_own_posterior(
    model, model.encode(batch), candidates
  )
  unit_vectors = scoring.normalize_blocks(
    candidates.vectors, [model.senses.dim]
  )
  means = batch_ops.mix_vectors(unit_vectors, posterior)
  return Factors(means, means)


def compute_refitted_factors(
  model: SenseModel, batch: OccurrenceBatch
) -> Factors:
  """Returns the vectors that `refit search` compares."""
  vectors = protocol.refit_occurrences(model.index_encoding.sense_model, batch)
  return _project_for_index(model, vectors)


def compute_average_precisions(
  ranker: Ranker, data: Sources
) -> dict[str, measures.Outcomes]:
  """Scores each query of ALL that has both relevant and irrelevant hits.

  Queries are clustered by the hits that they share: by lemma for the same word,
  and by synset for synonyms.
  """
  wordnet, labeled = data.wordnet, data.load_raganato()
  batch = OccurrenceBatch(item.occurrence for item in labeled)
  queries, documents = ranker(batch)
  synset_ids = wordnet.synset_ids[
    [wordnet.find_sense(item.senses[0]) for item in labeled]
  ]
  lemma_ids, sentence_ids = (
    np.unique(labels, return_inverse=True)[1]
    for labels in (list(map(str, batch.lemmas)), _list_sentences(batch))
  )
  tie_order = np.random.default_rng(0).permutation(len(batch))
  outcomes = {
    task: measures.Outcomes([], []) for task in ("Same word", "Synonyms")
  }
  for row in range(len(batch)):
    query = (
      queries[[row]].toarray()[0] if sparse.issparse(queries) else queries[row]
    )
    is_same_lemma = lemma_ids == lemma_ids[row]
    is_other_sentence = sentence_ids != sentence_ids[row]
    for task, mask, clusters in (
      ("Same word", is_same_lemma, lemma_ids),
      ("Synonyms", ~is_same_lemma, synset_ids),
    ):
      hits = tie_order[(mask & is_other_sentence)[tie_order]]
      is_relevant = synset_ids[hits] == synset_ids[row]
      if is_relevant.any() and not is_relevant.all():
        order = np.argsort(-(documents @ query)[hits], kind="stable")
        ranks = 1 + np.flatnonzero(is_relevant[order])
        precisions = np.arange(1, len(ranks) + 1) / ranks
        outcomes[task].values.append(float(precisions.mean()))
        outcomes[task].clusters.append(int(clusters[row]))
  return outcomes
