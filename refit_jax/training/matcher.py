"""Fits the matcher of a built contextual model, whose encoder stays frozen.

1. Sample terms from SemCor, and encode their definitions and occurrences.
2. Draw episodes: small glossaries, whose entries have different parts.
3. Fit logistic regressions: which entry is meant, and whether any is.
"""

from collections.abc import Sequence
import dataclasses
import itertools
import math
import typing
from typing import NamedTuple

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.contextual import matcher as matchers
from refit_jax.contextual.head import Head
from refit_jax.contextual.model import ContextualModel
from refit_jax.contextual.model import SenseVectors
from refit_jax.lexicon import semcor
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import progress
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.matching import Evidence
from refit_jax.tasks import word_in_context
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.spans import Span
from refit_jax.training import episodes
from refit_jax.training.episodes import Term

_REAL_TERM_COUNT, _PSEUDO_WORD_COUNT = 140, 90
_MIN_REAL_TERM_COUNT = 20
# A sense's vector includes the very occurrences that are scored here, and the rare
# senses of real text have lower cosines. So the fitted log ratio is too extreme.
_LEXICON_SHRINKAGE = 0.35
# A real acronym's examples differ more in topic than a pseudo-word's, so their
# scores are scaled. Chosen on half of SciAD's acronyms.
_ACRONYM_SCALE = 1.3
_DRAW_COUNT = 12  # episodes of each term
_EXAMPLE_COUNTS = (0, 0, 0, 1, 1, 1, 2, 3, 5)


class _Dataset(NamedTuple):
  """The queries of all episodes. Their candidates are their term's senses."""

  occurrences: OccurrenceBatch
  descriptors: Float[np.ndarray, "rows width"]
  features: ragged.Ragged
  labels: Int[np.ndarray, " rows"]  # indices into the candidates of a row
  is_pseudo_word: Bool[np.ndarray, " rows"]


def _list_texts(term: Term) -> list[Occurrence]:
  """Returns two definitions for each sense, and then all the occurrences."""
  definitions = [
    Occurrence(text, lemma=term.lemma)
    for sense in term.senses
    for text in (sense.definition, (*sense.synonyms, sense.definition)[0])
  ]
  return [*definitions, *(*sense.occurrences for sense in term.senses)]


def _draw_episode(
  term: Term, descriptors: np.ndarray, rng: np.random.Generator
) -> tuple[Evidence, Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
  """Returns the entries, and the queries' rows of `descriptors` and senses."""
  definitions, sums, counts, rows, labels = [], [], [], [], []
  start, count = 2 * len(term.senses), rng.choice(_EXAMPLE_COUNTS)
  is_mixed, uses_synonyms = rng.random(2) < (0.5, 0.5 * term.is_pseudo_word)
  for index, sense in enumerate(term.senses):
    size = len(sense.occurrences)
    count = rng.choice(_EXAMPLE_COUNTS) if is_mixed else count
    # The occurrences that cannot be queries are the first to be examples.
    order = rng.permutation(size)
    order = order[np.argsort(order < sense.query_count, kind="stable")]
    examples, others = np.split(order, [min(count, size - 1)])
    has_definition = not len(examples) or (is_mixed and rng.random() < 0.6)
    definitions.append(descriptors[2 * index + uses_synonyms] * has_definition)
    sums.append(descriptors[start + examples].sum(0))
    counts.append(len(examples))
    queries = others[others < sense.query_count][:2]
    rows += (start + queries).tolist()
    labels += [index] * len(queries)
    start += size
  evidence = Evidence(*map(np.array, (definitions, sums, counts)))
  return evidence, np.array(rows), np.array(labels)


def _create_dataset(
  matcher: matchers.Matcher, terms: Sequence[Term], rng: np.random.Generator
) -> _Dataset:
  texts = OccurrenceBatch([*_list_texts(term) for term in terms])
  descriptors, start, parts = matcher.describe_occurrences(texts), 0, []
  for term in terms:
    for _ in range(_DRAW_COUNT):
      evidence, rows, labels = _draw_episode(term, descriptors[start:], rng)
      pairs = ragged.Ragged.from_lists([range(len(term.senses))] * len(rows))
      features = matcher.compute_entry_features(
        descriptors[start + rows], evidence, pairs
      )
      flags = np.full(len(rows), term.is_pseudo_word)
      parts.append((start + rows, features, pairs.lengths, labels, flags))
    start += len(_list_texts(term))
  rows, features, lengths, labels, flags = map(
    np.concatenate, zip(*parts, strict=True)
  )
  candidates = ragged.Ragged.from_lengths(features, lengths)
  return _Dataset(
    texts.take(rows), descriptors[rows], candidates, labels, flags
  )


def _fit_log_ratio(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
  """Returns a logistic regression's weights, less the labels' own log odds."""
  weights = np.array(word_in_context.fit_logistic(features, labels), np.float32)
  weights[-1] -= math.log(labels.mean() / (1 - labels.mean()))
  return weights


def _fit_entry_weights(data: _Dataset) -> np.ndarray:
  """Compares the gold entry with each other one, in an order that alternates."""
  features = data.features
  gold = (features.offsets[:-1] + data.labels)[features.segment_ids]
  differences = (features.values[gold] - features.values)[
    gold != np.arange(len(gold))
  ]
  labels = np.arange(len(differences)) % 2 == 0
  signed = np.where(labels[:, None], differences, -differences)
  weights = _fit_log_ratio(signed, labels)[:-1]
  base, _, acronym, _ = weights.reshape(4, -1)[:, -4:]  # views, for examples
  acronym += (_ACRONYM_SCALE - 1) * (base + acronym)
  return weights


def _fit_match_weights(
  matcher: matchers.Matcher, data: _Dataset, rng: np.random.Generator
) -> np.ndarray:
  """Each query has a glossary with its sense, and one of equal size without."""
  rows = data.features
  scores = rows.with_values(rows.values @ matcher.params.entry)
  gold = (rows.offsets[:-1] + data.labels)[rows.segment_ids]
  # The gold entry has the last rank, and the others have a random order.
  keys = rng.random(len(gold)) + (gold == np.arange(len(gold)))
  ranks = (
    np.lexsort((keys, rows.segment_ids)).argsort()
    - rows.offsets[rows.segment_ids]
  )
  sizes = rng.integers(1, rows.lengths)[rows.segment_ids]
  masks = (ranks >= rows.lengths[rows.segment_ids] - sizes, ranks < sizes)
  features = [
    matcher.compute_match_features(
      data.descriptors, batch_ops.pool_scores(scores, mask * 1.0)
    )
    for mask in masks
  ]
  return _fit_log_ratio(
    np.vstack(features), np.repeat([True, False], len(rows))
  )


def _remove_last_senses(
  model: ContextualModel, terms: Sequence[Term]
) -> ContextualModel:
  """Keeps only the vectors of the terms' lemmas."""
  wordnet = typing.cast(WordNet, model.generator.lexicon)
  lemmas = (wordnet.get_lemma(term.senses[0].sense_id) for term in terms)
  removed = [t.senses[-1].sense_id for t in terms if not t.is_pseudo_word]
  ids = np.setdiff1d(wordnet.collect_sense_ids(lemmas), removed)
  ids = np.intersect1d(ids, model.table.sense_ids)
  table = SenseVectors(model.table.get_vectors(ids), model.table.blocks, ids)
  return dataclasses.replace(model, table=table)


def _fit_lexicon_weights(
  matcher: matchers.Matcher, terms: Sequence[Term], rng: np.random.Generator
) -> dict[str, np.ndarray]:
  """Treats each term's last sense as one that the model's lexicon lacks."""
  terms = [term for term in terms if not term.lemma.isupper()]
  model = _remove_last_senses(
    typing.cast(ContextualModel, matcher.model), terms
  )
  matcher = dataclasses.replace(matcher, model=model)
  data = _create_dataset(matcher, terms, rng)
  ids, vectors, _ = model.find_candidates(data.occurrences)
  is_added = data.labels == data.features.lengths - 1
  # Of a pseudo-word's senses, the lexicon has the first.
  is_listed = ~is_added & (~data.is_pseudo_word | (data.labels == 0))
  mask = (is_added | is_listed) & (ids.lengths > 0)
  scores = (
    data.features.values[data.features.offsets[1:] - 1] @ matcher.params.entry
  )
  features = matcher.compute_added_features(
    data.descriptors, scores, ids.with_values(vectors)
  )
  contexts = np.asarray(model.encode(data.occurrences).features)
  cosines = np.vecdot(
    batch_ops.normalize_rows(vectors), contexts[ids.segment_ids]
  )
  best_cosines = batch_ops.compute_maxima(ids.with_values(cosines))
  return {
    "added": _fit_log_ratio(features[mask], is_added[mask]),
    "lexicon": _LEXICON_SHRINKAGE
    * _fit_log_ratio(best_cosines[mask, None], is_listed[mask]),
  }


def fit_matcher(
  model: ContextualModel, terms: Sequence[Term]
) -> ContextualModel:
  """`model` must have the senses of the real terms among `terms`."""
  rng, targets = (
    np.random.default_rng(0),
    [*_list_texts(term) for term in terms],
  )
  spans = list(dict.fromkeys([*matchers.list_spans(x) for x in targets]))
  encoder = matchers.TopicEncoder.from_record(model.encoder)
  vectors = dict(zip(spans, encoder.encode(spans, True), strict=True))
  width = len(typing.cast(Head, model.head).scaler.mean)

  def look_up_vectors(batch: Sequence[Span], _: bool = False) -> np.ndarray:
    return np.array([vectors[span] for span in batch])

  passages = [matchers.list_spans(x)[1] for x in targets if x.has_target]
  topics = batch_ops.normalize_rows(look_up_vectors(passages)[:, width:])
  params = matchers.Params(topics.mean(0), *np.zeros((4, 0)))
  cached_model = dataclasses.replace(
    model, embed=lambda batch: look_up_vectors(batch)[:, :width]
  )

  def create_matcher() -> matchers.Matcher:
    project = model.encoding.project
    return matchers.Matcher(params, look_up_vectors, cached_model, project)

  data = _create_dataset(create_matcher(), terms, rng)
  params = params._replace(entry=_fit_entry_weights(data))
  params = params._replace(
    match=_fit_match_weights(create_matcher(), data, rng),
    **_fit_lexicon_weights(create_matcher(), terms, rng),
  )
  record = {"terms": len(terms), "queries": len(data.labels)}
  return dataclasses.replace(
    model,
    matcher=matchers.State(params, encoder.encode),
    training=model.training | {"matcher": record},
    # The matcher's scores are calibrated already.
    options=model.options.replace(example_temperature=1.0),
  )


def sample_terms(
  wordnet: WordNet,
  documents: list[semcor.Document],
  sense_ids: Int[np.ndarray, " n"],
) -> list[Term]:
  """Returns no terms if too few real ones have all their senses in `sense_ids`.

  A real term's queries are in the documents that encoders do not train on.
  """
  occurrences = episodes.index_occurrences(wordnet, documents)
  sampler = episodes.Sampler(wordnet, occurrences, np.random.default_rng(0))
  held_out = {x.name for x in semcor.split_documents(documents)[1]}
  known_ids = set(sense_ids.tolist())
  real_terms = (
    term
    for term in sampler.iterate_real_terms(held_out)
    if all(sense.sense_id in known_ids for sense in term.senses)
  )
  terms = list(itertools.islice(real_terms, _REAL_TERM_COUNT))
  if len(terms) < _MIN_REAL_TERM_COUNT:
    return []
  return [
    *terms,
    *itertools.islice(sampler.iterate_pseudo_words(), _PSEUDO_WORD_COUNT),
  ]


def add_matcher(
  model: ContextualModel, show_progress: bool = False
) -> ContextualModel:
  """Fits on SemCor, and replaces any earlier matcher.

  Call it after the last change to the encoder or the head.
  """
  wordnet = model.generator.lexicon
  if not (isinstance(wordnet, WordNet) and model.head):
    raise RefitError(
      "A matcher needs a model that has a head and a wordnet's senses. Build one"
      " with --method=refit, and without --inventory."
    )
  terms = sample_terms(wordnet, semcor.load_documents(), model.table.sense_ids)
  if not terms:
    progress.print_status(
      f"No matcher is fitted: the model has fewer than {_MIN_REAL_TERM_COUNT}"
      " words with several frequent senses in SemCor.",
      show_progress,
    )
    return dataclasses.replace(model, matcher=None)
  with progress.time_stage("Fitting the matcher", show_progress):
    return fit_matcher(model, terms)
