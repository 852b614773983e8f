"""Clusters one word's occurrences, and chooses the number of clusters.

Ward's method first makes more clusters than a word has senses, so that a rare
sense gets its own. Then the two least separated clusters merge, until every pair
is separated by `min_separation`. A word with one sense ends with one cluster.
"""

import collections
from collections.abc import Iterator
import itertools

from jaxtyping import Float, Int
import numpy as np
lazy from scipy.cluster import hierarchy

from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import usage

MIN_SEPARATION = 0.045
_MIN_DOCUMENT_COUNT = 4  # of a cluster
MIN_ROW_COUNT = 2 * _MIN_DOCUMENT_COUNT
_INITIAL_CLUSTER_COUNT = 14
_ROWS_PER_DOCUMENT, _MIN_FITTED_ROWS = 2, 50
_MAX_FITTED_ROWS = 1500  # Ward's method takes quadratic time and memory.
_REFINEMENT_STEPS = 4

type Vectors = Float[np.ndarray, "rows dim"]
type Labels = Int[np.ndarray, " rows"]


def _renumber_labels(labels: Labels) -> Labels:
  """Numbers the clusters from 0, largest first."""
  _, inverse, sizes = np.unique(labels, return_inverse=True, return_counts=True)
  return np.argsort(np.argsort(-sizes, kind="stable"))[inverse]


def _sum_clusters(vectors: Vectors, labels: Labels) -> Vectors:
  return np.eye(labels.max() + 1, dtype=vectors.dtype)[labels].T @ vectors


def compute_centroids(vectors: Vectors, labels: Labels) -> Vectors:
  """Returns the unit mean of each cluster."""
  return batch_ops.normalize_rows(_sum_clusters(vectors, labels))


def _refine_labels(vectors: Vectors, labels: Labels) -> Labels:
  """Runs steps of spherical k-means."""
  for _ in range(_REFINEMENT_STEPS):
    cosines = vectors @ compute_centroids(vectors, labels).T
    labels = _renumber_labels(cosines.argmax(1))
  return labels


def compute_separations(
  gram: Float[np.ndarray, "rows rows"], labels: Labels, documents: Labels
) -> Float[np.ndarray, "clusters clusters"]:
  """Returns the mean cosine within two clusters, less that between them.

  Rows of one document are never paired, as they share a topic. Clustering
  separates even pure noise, and small clusters most, so the variance of the
  difference between the two clusters' means is subtracted too.
  """
  mask = (documents[:, None] != documents).astype(gram.dtype)
  totals, pair_counts = (
    _sum_clusters(_sum_clusters(values, labels).T, labels)
    for values in (gram * mask, mask)
  )
  cosines = totals / np.maximum(pair_counts, 1)
  within = cosines.diagonal()
  variance = 1 - np.average(within, weights=np.bincount(labels))
  margins = within / 2 - variance / _count_documents(labels, documents)
  return np.add.outer(margins, margins) - cosines


def _count_documents(labels: Labels, documents: Labels) -> Labels:
  count = labels.max() + 1
  return np.bincount(np.unique(documents * count + labels) % count)


def _merge_clusters(
  vectors: Vectors, labels: Labels, documents: Labels, min_separation: float
) -> Labels:
  gram = vectors @ vectors.T
  while labels.any():
    separations = compute_separations(gram, labels, documents)
    np.fill_diagonal(separations, np.inf)
    sizes = _count_documents(labels, documents)
    if sizes.min() < _MIN_DOCUMENT_COUNT:
      centroids, first = compute_centroids(vectors, labels), sizes.argmin()
      cosines = centroids @ centroids[first]
      cosines[first] = -np.inf
      second = cosines.argmax()
    elif separations.min() < min_separation:
      first, second = divmod(separations.argmin(), len(separations))
    else:
      break
    labels = _renumber_labels(np.where(labels == first, second, labels))
  return labels


def _select_rows(vectors: Vectors, documents: Labels) -> Labels:
  """Samples distinct rows, and only a few of each document if there are many."""
  _, indices = np.unique(vectors.view(f"V{4 * vectors.shape[1]}"), True)
  indices = np.random.default_rng(0).permutation(indices)
  counters = collections.defaultdict[int, Iterator[int]](itertools.count)
  ranks = np.array([next(counters[d]) for d in documents[indices].tolist()])
  count = max(np.count_nonzero(ranks < _ROWS_PER_DOCUMENT), _MIN_FITTED_ROWS)
  return indices[np.argsort(ranks, stable=True)[: min(count, _MAX_FITTED_ROWS)]]


def cluster_vectors(
  vectors: Vectors,
  min_separation: float = MIN_SEPARATION,
  separation_vectors: Vectors | None = None,
  documents: Labels | None = None,
) -> Labels:
  """Returns a cluster for each of the nonzero `vectors`: from 0, largest first.

  Equal rows count once, and the clusters do not depend on the order of the rows.

  Args:
    vectors: of any length.
    min_separation: as in `compute_separations`.
    separation_vectors: unit vectors to measure that on, in place of `vectors`.
    documents: the id of each row's. They are ignored if there are very few.
  """
  vectors = batch_ops.normalize_rows(np.ascontiguousarray(vectors, np.float32))
  if documents is None or len(np.unique(documents)) < MIN_ROW_COUNT:
    documents = np.arange(len(vectors))
  if len(indices := _select_rows(vectors, documents)) < MIN_ROW_COUNT:
    return np.zeros(len(vectors), int)
  rows = vectors[indices]
  distances = np.sqrt(np.maximum(1 - rows @ rows.T, 0))
  tree = hierarchy.ward(distances[np.triu_indices(len(rows), 1)])
  count = min(_INITIAL_CLUSTER_COUNT, len(rows) // _MIN_DOCUMENT_COUNT)
  labels = _merge_clusters(
    rows if separation_vectors is None else separation_vectors[indices],
    _refine_labels(rows, hierarchy.fcluster(tree, count, "maxclust")),
    documents[indices],
    min_separation,
  )
  centroids = compute_centroids(rows, _refine_labels(rows, labels))
  return _renumber_labels((vectors @ centroids.T).argmax(1))


def cluster_usages(
  space: usage.UsageSpace, blocks: usage.Blocks, documents: Labels | None = None
) -> Labels:
  """As `cluster_vectors`, for the output of `space.encode`."""
  return cluster_vectors(
    usage.join_blocks(blocks, space.assignment_weights),
    space.min_separation,
    usage.join_blocks(blocks, space.separation_weights),
    documents,
  )
