from hypothesis import strategies as st
import numpy as np

SEEDS = st.integers(0, 2**31)


def sample_normal(seed, *shape):
  return np.random.default_rng(seed).normal(size=shape).astype(np.float32)
