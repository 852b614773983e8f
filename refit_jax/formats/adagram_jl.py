"""Reads a model that AdaGram.jl saved."""

import os
import re
from typing import BinaryIO

import numpy as np

from refit_jax.runtime.errors import RefitError
from refit_jax.skipgram import huffman
from refit_jax.skipgram import model
from refit_jax.skipgram import stick_breaking
from refit_jax.text.tokens import Tokenizer


def _read_line(file: BinaryIO) -> str:
  line = file.readline(1 << 16)
  if not line.endswith(b"\n"):
    raise ValueError("a line of text is missing")
  return line.rstrip(b"\r\n").decode()


def _read_array(file: BinaryIO, dtype: type, *shape: int) -> np.ndarray:
  byte_count = np.dtype(dtype).itemsize * np.prod(shape, dtype=object)
  if not 0 <= byte_count <= os.fstat(file.fileno()).st_size - file.tell():
    raise ValueError("it is shorter than its header says")
  return np.frombuffer(file.read(byte_count), dtype).reshape(shape)


def _build_tree(
  bits: np.ndarray, nodes: np.ndarray
) -> tuple[huffman.Tree, np.ndarray]:
  """Returns the tree of the leaf-first paths, and each node's row in the file."""
  vocabulary_size = len(bits)
  path_mask = bits >= 0
  depths = path_mask.sum(1)[:, None] - np.arange(bits.shape[1])
  node_ids, first_indices = np.unique(nodes[path_mask], return_index=True)
  if (
    len(node_ids) != vocabulary_size - 1
    or node_ids[0] < 1
    or node_ids[-1] > vocabulary_size
  ):
    raise ValueError("its paths are not a tree")
  # Deepest first, so that parents follow their children.
  order = node_ids[np.argsort(-depths[path_mask][first_indices], kind="stable")]
  node_indices = np.zeros(vocabulary_size + 1, np.int32)
  node_indices[order] = np.arange(vocabulary_size - 1)
  paths = node_indices[nodes * path_mask]
  children = np.column_stack(
    [np.arange(vocabulary_size), vocabulary_size + paths[:, :-1]]
  )[path_mask]
  parents = np.full(2 * vocabulary_size - 1, -1, np.int32)
  signs = np.zeros(2 * vocabulary_size - 1, np.int8)
  parents[children], signs[children] = paths[path_mask], 1 - 2 * bits[path_mask]
  if (parents[children] != paths[path_mask]).any():
    raise ValueError("its paths are not a tree")
  return huffman.Tree(parents, signs), order - 1


def _parse_model(file: BinaryIO) -> model.SkipGramModel:
  if not (
    header := re.fullmatch(r"(\d+) (\d+) (\d+)", _read_line(file).strip())
  ):
    raise ValueError("its first line is not three sizes")
  vocabulary_size, dim, max_senses = map(int, header.groups())
  alpha, discount = map(float, _read_line(file).split())
  depth = int(_read_line(file))
  frequencies = _read_array(file, np.int64, vocabulary_size)
  tree, node_order = _build_tree(
    _read_array(file, np.int8, vocabulary_size, depth),
    _read_array(file, np.int32, vocabulary_size, depth),
  )
  counts = _read_array(file, np.float32, vocabulary_size, max_senses)
  nodes = _read_array(file, np.float32, vocabulary_size, dim)[node_order]
  expected_prior = stick_breaking.compute_expected_prior(
    counts, alpha, discount
  )
  prior = np.zeros_like(expected_prior)
  words, vectors = [], {}
  for word_id in range(vocabulary_size):
    words.append(_read_line(file))
    for _ in range(int(_read_line(file))):
      sense_index = range(max_senses).index(int(_read_line(file)) - 1)
      vector = _read_array(file, np.float32, dim)
      _read_line(file)
      if expected_prior[word_id, sense_index] >= stick_breaking.MIN_PRIOR:
        prior[word_id, sense_index], vectors[word_id, sense_index] = (
          expected_prior[word_id, sense_index],
          vector,
        )
  sense_vectors = np.array([vectors[key] for key in sorted(vectors)])
  if not (np.isfinite(sense_vectors).all() and np.isfinite(nodes).all()):
    raise ValueError("its vectors are not finite")
  weights = model.select_senses(
    words, frequencies, tree, nodes, prior, sense_vectors
  )
  model.check_weights(weights)
  # The file does not record case folding, so it is inferred from `words`.
  lowercase = all(word == word.lower() for word in words)
  config = {
    "dim": dim,
    "senses": max_senses,
    "alpha": alpha,
    "discount": discount,
  }
  provenance = {"method": "adagram", "imported": "AdaGram.jl", "config": config}
  return model.SkipGramModel(
    weights, Tokenizer(lowercase=lowercase), provenance
  )


def read_model(path: str | os.PathLike[str]) -> model.SkipGramModel:
  try:
    with open(path, "rb") as file:
      return _parse_model(file)
  except OSError as error:
    raise RefitError(f"Cannot read {path}: {error.strerror}.") from error
  except (ValueError, IndexError) as error:
    raise RefitError(
      f"{path} is not a valid AdaGram.jl model ({str(error)[:80]}). Expected"
      " the file that its save_model writes."
    ) from error
