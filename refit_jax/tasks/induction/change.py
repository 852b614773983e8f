"""Compares a word's samples from several corpora."""

from collections.abc import Iterator, Mapping
import itertools
import math
from typing import NamedTuple

import numpy as np

from refit_jax.runtime import progress
from refit_jax.sense_model import usage
from refit_jax.tasks.induction import change_statistics
from refit_jax.tasks.induction import results
from refit_jax.tasks.induction import senses
from refit_jax.tasks.induction.sampling import Sample
from refit_jax.tasks.induction.sampling import Source
from refit_jax.tasks.induction.vocabulary import Vocabulary

MIN_COUNT = 5  # distinct occurrences in a corpus
_MIN_DOCUMENT_COUNT = 3
_MIN_PERMUTATION_COUNT = 9999

type Samples = Mapping[str, Sample]  # by corpus id, in order


class _Comparison(NamedTuple):
  space: usage.UsageSpace
  vocabulary: Vocabulary
  example_count: int
  max_permutations: int
  seed: int


def _pool_sources(samples: Samples) -> list[Source]:
  return [
    Source(target, (corpus_id, document), fields | {"corpus_id": corpus_id})
    for corpus_id, sample in samples.items()
    for target, document, fields in sample.sources
  ]


def _describe_rare_word(row: results.WordChange) -> str:
  counts = ", ".join(
    f"{count:,} in {corpus_id} ({row['document_counts'][corpus_id]:,} documents)"
    for corpus_id, count in row["occurrence_counts"].items()
  )
  return (
    f"{row['lemma']!r} has too few occurrences to judge: {counts}. Two corpora"
    f" need {MIN_COUNT} distinct ones each, in {_MIN_DOCUMENT_COUNT} documents."
  )


def _compare_word(
  comparison: _Comparison,
  lemma: str,
  samples: Samples,
  sources: list[Source],
  blocks: usage.Blocks,
) -> results.WordChange:
  space, vocabulary, example_count, max_permutations, seed = comparison
  rows = {
    corpus_id: [
      i for i, s in enumerate(sources) if s.fields["corpus_id"] == corpus_id
    ]
    for corpus_id in samples
  }
  documents = {c: [sources[i].document for i in r] for c, r in rows.items()}
  judged_ids = [
    corpus_id
    for corpus_id, ids in documents.items()
    if len(ids) >= MIN_COUNT and len(set(ids)) >= _MIN_DOCUMENT_COUNT
  ]
  counts = {c: sample.occurrence_count for c, sample in samples.items()}
  is_judged = len(judged_ids) > 1
  row: results.WordChange = {
    **senses.induce_word_senses(
      space,
      vocabulary,
      lemma,
      sum(counts.values()),
      sources * is_judged,
      blocks,
      example_count,
    ),
    "change_score": None,
    "change_interval": None,
    "p_value": None,
    "raw_p_value": None,
    "is_significant": False,
    "step_scores": [None] * (len(samples) - 1),
    "occurrence_counts": counts,
    "document_counts": {c: len(set(ids)) for c, ids in documents.items()},
    "sense_distribution": dict.fromkeys(samples),
  }
  if row["error"]:
    row["error"] = _describe_rare_word(row)
    return row
  vectors = usage.join_blocks(blocks, space.change_weights)
  change = change_statistics.measure_change(
    [
      change_statistics.average_documents(vectors[rows[c]], documents[c])
      for c in judged_ids
    ],
    max_permutations,
    seed,
  )
  row["change_score"], row["raw_p_value"] = change.score, change.p_value
  row["change_interval"] = list(change.interval)
  row["step_scores"] = [
    float(change.pair_scores[*map(judged_ids.index, pair)])
    if {*pair} <= {*judged_ids}
    else None
    for pair in itertools.pairwise(samples)
  ]
  labels = np.array([line["cluster_id"] for line in row["occurrences"]])
  for corpus_id in judged_ids:
    sizes = np.bincount(labels[rows[corpus_id]], minlength=len(row["senses"]))
    row["sense_distribution"][corpus_id] = (sizes / sizes.sum()).tolist()
  return row


def compare_words(
  space: usage.UsageSpace,
  vocabulary: Vocabulary,
  samples: Mapping[str, Samples],
  example_count: int,
  significance_level: float,
  seed: int,
  show_progress: bool,
) -> Iterator[results.WordChange]:
  """Yields a row for each lemma of `samples`, with no corrected `p_value` yet."""
  # With this many permutations, a p-value can survive the correction.
  permutation_count = max(
    math.ceil(2 * len(samples) / significance_level), _MIN_PERMUTATION_COUNT
  )
  comparison = _Comparison(
    space, vocabulary, example_count, permutation_count, seed
  )
  pooled = list(map(_pool_sources, samples.values()))
  encoded = senses.encode_samples(space, pooled, show_progress)
  with progress.track_progress("Testing", len(pooled), show_progress) as update:
    for index, (lemma, (sources, blocks)) in enumerate(
      zip(samples, encoded, strict=True)
    ):
      yield _compare_word(comparison, lemma, samples[lemma], sources, blocks)
      update(index + 1, "")
