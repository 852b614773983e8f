import numpy as np

from refit_jax.skipgram import huffman


def test_huffman_code_has_minimal_length():
  frequencies = np.array([45, 16, 13, 12, 9, 5])
  _, signs = huffman.build_tree(frequencies).compute_paths(np.arange(6))
  assert (signs != 0).sum(1) @ frequencies == 224
