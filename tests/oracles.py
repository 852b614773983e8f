"""The papers' equations as plain float64 loops, which share no product code."""

import numpy as np
from scipy import special


def path(tree, word):
  """(node, sign) from the word's leaf up to the root."""
  word_count, steps, item = (len(tree.parents) + 1) // 2, [], word
  while tree.parents[item] >= 0:
    steps.append((tree.parents[item], int(tree.signs[item])))
    item = word_count + tree.parents[item]
  return steps


def log_likelihood(sense, nodes, tree, context):
  return sum(
    special.log_expit(sign * np.dot(sense, nodes[node].astype(float)))
    for word in context
    for node, sign in path(tree, word)
  )


def senses(weights, word):
  rows = np.arange(*weights.offsets[weights.words.index(word) :][:2])
  return weights.senses.take(rows).astype(float), weights.prior[rows].astype(
    float
  )


def scores(weights, vectors, context):
  ids = [weights.words.index(word) for word in context]
  nodes = weights.nodes.take(slice(None))
  return np.array(
    [log_likelihood(vector, nodes, weights.tree, ids) for vector in vectors]
  )


def posterior(weights, word, context, smoothing="geometric"):
  vectors, prior = senses(weights, word)
  log_likelihoods, temperature = (
    scores(weights, vectors, context),
    max(len(context), 1),
  )
  return special.softmax(
    {
      "geometric": (log_likelihoods + np.log(prior)) / temperature,
      "likelihood": log_likelihoods / temperature + np.log(prior),
      "none": log_likelihoods + np.log(prior),
    }[smoothing]
  )


def refit(weights, word, context):
  return posterior(weights, word, context) @ senses(weights, word)[0]


def cosine(a, b):
  return np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def expected_log_sticks(counts, alpha):
  log_priors, log_remainder = [], 0.0
  for slot, count in enumerate(counts):
    a, b = 1 + count, alpha + counts[slot + 1 :].sum()
    is_last = slot == len(counts) - 1
    log_priors.append(
      log_remainder
      + (0 if is_last else special.digamma(a) - special.digamma(a + b))
    )
    log_remainder += special.digamma(b) - special.digamma(a + b)
  return np.array(log_priors)
