import itertools

from hypothesis import given
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from refit_jax.core.similarity import MEASURES
from tests import oracles
from tests.core.helpers import SEEDS
from tests.core.helpers import sample_normal


@given(SEEDS)
def test_measures_match_their_definitions(seed):
  a, b = sample_normal(seed, 3, 5), sample_normal(seed + 1, 4, 5)
  p, q = (
    special.softmax(sample_normal(seed + 2, 3)),
    np.pad(special.softmax(sample_normal(seed + 3, 3)), (0, 1)),
  )
  pairs = list(itertools.product(range(3), range(3)))
  cosines = [oracles.cosine(a[i], b[j]) for i, j in pairs]
  expected_cosine = np.dot(cosines, [p[i] * q[j] for i, j in pairs])
  expected = {
    "refitted": oracles.cosine(p @ a, q @ b),
    "avgsimc": expected_cosine,
    "avgsimc_paper": expected_cosine / 9,
    "avgsim": np.mean(cosines),
    "maxsim": max(cosines),
    "maxsimc": oracles.cosine(a[p.argmax()], b[q.argmax()]),
  }
  for name, measure in MEASURES.items():
    assert measure(a, p, b, q) == pytest.approx(expected[name], abs=1e-5), name


@pytest.mark.parametrize("name", MEASURES)
def test_measures_have_finite_gradients_on_padding(name):
  a, p = jnp.zeros((2, 3, 4)).at[0, 0].set(1), jnp.zeros((2, 3)).at[0, 0].set(1)
  batched = jax.jit(jax.vmap(jax.value_and_grad(MEASURES[name])))
  values, gradients = batched(a, p, a, p)
  assert values[0] == pytest.approx(1)
  assert np.isfinite(values).all() and np.isfinite(gradients).all()
