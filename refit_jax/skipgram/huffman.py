"""The binary tree of the hierarchical softmax."""

from typing import NamedTuple

from jaxtyping import Int
import numpy as np


class Tree(NamedTuple):
  """Parent links of V words, then of V - 1 inner nodes.

  `parents` holds inner node ids, and -1 at the root. `signs` is +1 where the
  step from the parent has probability sigmoid(x), and -1 for sigmoid(-x).
  """

  parents: Int[np.ndarray, " items"]
  signs: Int[np.ndarray, " items"]

  def compute_paths(
    self, words: Int[np.ndarray, " n"]
  ) -> tuple[Int[np.ndarray, "n depth"], Int[np.ndarray, "n depth"]]:
    """Returns the nodes and signs of `words`, leaf first. Padding has sign 0."""
    first_node = (len(self.parents) + 1) // 2
    items = np.asarray(words, np.intp)
    nodes, signs = [], []
    while True:
      parents = self.parents[items]
      has_parent = parents >= 0
      nodes.append(parents * has_parent)
      signs.append(self.signs[items] * has_parent)
      if not has_parent.any():
        return np.array(nodes).T, np.array(signs).T
      items = np.where(has_parent, parents + first_node, items)


def build_tree(frequencies: Int[np.ndarray, " words"]) -> Tree:
  """Builds the Huffman tree with two queues. The root is the last node."""
  word_count = len(frequencies)
  leaves = np.argsort(-frequencies, kind="stable").tolist()
  weights = frequencies.tolist()
  parents = [-1] * (2 * word_count - 1)
  signs = [0] * (2 * word_count - 1)
  next_inner_node = word_count
  for node in range(word_count - 1):
    total_weight = 0
    for sign in (1, -1):
      if leaves and (
        next_inner_node == len(weights)
        or weights[leaves[-1]] < weights[next_inner_node]
      ):
        child = leaves.pop()
      else:
        child, next_inner_node = next_inner_node, next_inner_node + 1
      parents[child], signs[child] = node, sign
      total_weight += weights[child]
    weights.append(total_weight)
  return Tree(np.array(parents, np.int32), np.array(signs, np.int8))
