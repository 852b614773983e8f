import numpy as np


def normalize_vectors(vectors):
  return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
