"""Induces a word's senses from a sample, and describes them."""

import collections
from collections.abc import Callable, Hashable, Iterator, Sequence
import itertools
import math
from typing import cast

from jaxtyping import Float
import numpy as np

from refit_jax.runtime import forking
from refit_jax.runtime import progress
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import usage
from refit_jax.tasks import batches
from refit_jax.tasks.induction import clustering
from refit_jax.tasks.induction import results
from refit_jax.tasks.induction.sampling import Source
from refit_jax.tasks.induction.vocabulary import Vocabulary
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_CONTEXT_LENGTH = 120  # characters on each side of a line's target
_KEYWORD_COUNT = 6
_MAX_PROJECTED_ROWS = 256  # that the principal components are fitted on


def map_samples(
  function: Callable[[OccurrenceBatch], Sequence[np.ndarray]],
  samples: Sequence[Sequence[Source]],
  show_progress: bool,
) -> list[list[np.ndarray]]:
  """Returns each sample's rows of the arrays that `function` computes.

  Targets are batched by their text, so a text that samples share is encoded once.
  """
  forking.check_jax_usable()
  targets = [source.target for sample in samples for source in sample]
  order = sorted(range(len(targets)), key=lambda row: targets[row].text)
  outputs: list[np.ndarray] = []
  with progress.track_progress("Encoding", len(order), show_progress) as update:
    for index, rows in enumerate(batches.split_blocks(order)):
      arrays = function(OccurrenceBatch(targets[row] for row in rows))
      outputs = outputs or [
        np.empty((len(order), *a.shape[1:]), a.dtype) for a in arrays
      ]
      for output, array in zip(outputs, arrays, strict=True):
        output[rows] = array
      count = index * batches.BLOCK_SIZE + len(rows)
      update(count, f"{count:,} of {len(order):,} occurrences")
  bounds = itertools.pairwise(
    itertools.accumulate(map(len, samples), initial=0)
  )
  return [[output[start:end] for output in outputs] for start, end in bounds]


def encode_samples(
  space: usage.UsageSpace,
  samples: Sequence[Sequence[Source]],
  show_progress: bool,
) -> Iterator[tuple[list[Source], usage.Blocks]]:
  """Returns each sample's sources that have a vector, and their blocks.

  A skip-gram model has no vector for a context of unknown words.
  """

  def encode_batch(batch: OccurrenceBatch) -> usage.Blocks:
    return [block.astype(np.float16) for block in space.encode(batch)]

  def select_rows(
    sample: Sequence[Source], blocks: usage.Blocks
  ) -> tuple[list[Source], usage.Blocks]:
    if not sample:
      return [], blocks
    mask = batch_ops.compute_nonzero_mask(blocks[0])
    return list(itertools.compress(sample, mask)), [b[mask] for b in blocks]

  encoded = map_samples(encode_batch, samples, show_progress)
  return map(select_rows, samples, encoded, strict=True)


def split_context(target: Occurrence) -> tuple[str, str]:
  """Returns whole words on the left and on the right of the target."""
  start = max(target.start - _CONTEXT_LENGTH, 0)
  end = target.end + _CONTEXT_LENGTH
  left, right = target.text[start : target.start], target.text[target.end : end]
  if start and " " in left[:30]:
    left = left.partition(" ")[2]
  if end < len(target.text) and " " in right[-30:]:
    right = right.rpartition(" ")[0]
  return left.replace("\n", " "), right.replace("\n", " ")


def _project_vectors(vectors: np.ndarray) -> Float[np.ndarray, "rows 2"]:
  centered = vectors - vectors.mean(0)
  rows = centered[:: math.ceil(len(vectors) / _MAX_PROJECTED_ROWS)]
  axes = np.linalg.eigh(rows @ rows.T).eigenvectors[:, :-3:-1].T @ rows
  return centered @ batch_ops.normalize_rows(axes).T


def _list_keywords(
  vocabulary: Vocabulary, lines: Sequence[results.Line], cluster_count: int
) -> list[list[str]]:
  """Ranks words by p log(p / q), for their rates p in a cluster and q elsewhere."""
  counts = [collections.Counter[str]() for _ in range(cluster_count)]
  texts = collections.defaultdict[tuple[int, int], list[str]](list)
  for line in lines:
    key = line["cluster_id"], line["document_index"]
    texts[key] += line["left"], line["right"]
  for (cluster_id, _), parts in texts.items():  # A document counts once.
    words = vocabulary.list_content_words(" ".join(parts))
    counts[cluster_id].update(dict.fromkeys(words, 1))
  forms = {line["word"].lower() for line in lines}
  totals, background = sum(counts, collections.Counter()), vocabulary.background
  total, background_total = totals.total(), background.total()

  def rank_words(cluster: collections.Counter[str]) -> list[str]:
    size, scores = cluster.total(), {}
    for word, count in cluster.items():
      if count > 1 and word not in forms:
        other_rate = max(
          (totals[word] - count) / max(total - size, 1),
          background[word] / max(background_total, 1),
        )
        scores[word] = count * math.log(count / (size * other_rate + 0.5))
    return sorted(scores, key=lambda word: -scores[word])[:_KEYWORD_COUNT]

  return list(map(rank_words, counts))


def _interleave_lines(
  lines: list[results.Line], field: str
) -> list[results.Line]:
  groups = collections.defaultdict(list)
  for line in lines:
    groups[line.get(field)].append(line)
  rounds = itertools.zip_longest(*groups.values())
  return list(filter(None, itertools.chain(*rounds)))


def select_examples(
  lines: Sequence[results.Line], cluster_id: int, count: int
) -> list[results.Line]:
  """Returns the most typical lines, from each corpus and document in turn."""
  members = {
    (line["left"], line["right"]): line
    for line in lines
    if line["cluster_id"] == cluster_id
  }
  ranked = sorted(members.values(), key=lambda line: -line["similarity"])
  return _interleave_lines(
    _interleave_lines(ranked, "document_index"), "corpus_id"
  )[:count]


def describe_rare_word(lemma: str, count: int, usable_count: int) -> str:
  if not count:
    return f"{lemma!r} has 0 occurrences. Check its spelling."
  usable = f", of which {usable_count:,} are distinct and have known context"
  return (
    f"{lemma!r} has {count:,} occurrence{'s' * (count > 1)}"
    f"{usable * (usable_count < count)}: too few to judge."
  )


def induce_word_senses(
  space: usage.UsageSpace,
  vocabulary: Vocabulary,
  lemma: str,
  occurrence_count: int,
  sources: Sequence[Source],
  blocks: usage.Blocks,
  example_count: int,
) -> results.WordSenses:
  """Clusters `sources`, which have the nonzero `blocks`. It consults no lexicon."""
  row: results.WordSenses = {
    "lemma": lemma,
    "occurrence_count": occurrence_count,
    "sample_size": len(sources),
    "senses": [],
    "occurrences": [],
    "error": None,
  }
  distinct_count = len({source.target for source in sources})
  if distinct_count < clustering.MIN_ROW_COUNT:
    row["error"] = describe_rare_word(lemma, occurrence_count, distinct_count)
    return row
  ids: dict[Hashable, int] = {}
  documents = [ids.setdefault(source.document, len(ids)) for source in sources]
  labels = clustering.cluster_usages(space, blocks, np.array(documents))
  vectors = usage.join_blocks(blocks, space.assignment_weights)
  centroids = clustering.compute_centroids(vectors, labels)
  values = np.column_stack(
    [np.vecdot(vectors, centroids[labels]), _project_vectors(vectors)]
  )
  lines = row["occurrences"]
  for source, label, (similarity, x, y) in zip(
    sources,
    labels.tolist(),
    values.astype(float).round(4).tolist(),
    strict=True,
  ):
    left, right = split_context(source.target)
    line: batches.Row = {
      "left": left,
      "word": source.target.word,
      "right": right,
    }
    line |= {"cluster_id": label, "similarity": similarity, "x": x, "y": y}
    line["document_index"] = ids[source.document]
    lines.append(cast(results.Line, line | source.fields))
  keywords = _list_keywords(vocabulary, lines, len(centroids))
  row["senses"] = [
    {
      "id": f"{lemma.replace(' ', '_')}.{cluster_id + 1}",
      "cluster_id": cluster_id,
      "count": count,
      "proportion": count / len(lines),
      "keywords": keywords[cluster_id],
      "examples": select_examples(lines, cluster_id, example_count),
      "nearest_sense": None,
      "match_probability": None,
      "is_in_lexicon": None,
    }
    for cluster_id, count in enumerate(np.bincount(labels).tolist())
  ]
  return row
