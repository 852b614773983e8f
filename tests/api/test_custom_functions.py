"""`measure=` and `smoothing=` as functions, and the inputs of `core`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import refit_jax
from refit_jax import core

RIVER, MONEY = "river shore mud [bank] water", "money loan [plant] cash"


def smooth_by_root(log_likelihood, log_prior, mask, length, temperature):
  return (log_likelihood + log_prior) / (temperature * jnp.sqrt(length))


def list_probabilities(model, text):
  return [sense["probability"] for sense in model.senses(text)["senses"]]


def test_core_inputs_reproduce_the_models_posterior(any_model):
  with pytest.warns(UserWarning, match="2 of 4 rows are padding"):
    inputs = any_model.compute_core_inputs([RIVER, "[qqq]", "no mark", MONEY])
  posteriors = jax.jit(jax.vmap(core.compute_smoothed_posterior))(inputs)
  assert not inputs.mask[1:3].any() and not posteriors[1:3].any()
  assert not inputs.vectors[~inputs.mask].any()
  for row, text in ((0, RIVER), (3, MONEY)):
    expected = list_probabilities(any_model, text)
    actual = np.asarray(posteriors)[row, inputs.mask[row]]
    np.testing.assert_allclose(actual, expected, atol=1e-4)
  single = any_model.compute_core_inputs(RIVER)
  np.testing.assert_array_equal(
    single.vectors, inputs.vectors[0, inputs.mask[0]]
  )
  assert any_model.compute_core_inputs([]).mask.shape == (0, 1)


def test_smoothing_function_sets_the_posterior_and_the_vector(bundled):
  model = bundled.with_options(smoothing=smooth_by_root, temperature=2)
  inputs = bundled.compute_core_inputs(RIVER)
  assert inputs.length == 4
  expected = special.softmax((inputs.log_likelihood + inputs.log_prior) / 4)
  model = model.with_options(window=5)
  np.testing.assert_allclose(
    list_probabilities(model, RIVER), expected, atol=1e-5
  )
  np.testing.assert_allclose(
    model.embed(RIVER), expected @ inputs.vectors, atol=1e-5
  )


def test_measure_function_gets_zero_padding_and_is_not_clipped(bundled):
  def compute_total(scale, a, p, b, q):
    return scale * (jnp.abs(a).sum() + (q > 0).sum())

  first, second = map(bundled.compute_core_inputs, (RIVER, MONEY))
  expected = -3 * (np.abs(first.vectors).sum() + len(second.mask))
  model = bundled.with_options(temperature=1e-4)
  for bind in (functools.partial, jax.tree_util.Partial):
    actual = model.similarity(RIVER, MONEY, bind(compute_total, -3.0))
    assert actual == pytest.approx(expected)


def test_invalid_function_results_are_reported(skipgram):
  with pytest.raises(ValueError, match=r"measure returned shape \(\d+,\)"):
    skipgram.similarity(RIVER, MONEY, lambda a, p, b, q: p)
  with pytest.raises(ValueError, match="measure returned NoneType"):
    skipgram.similarity(RIVER, MONEY, lambda *args: None)
  with pytest.raises(refit_jax.RefitError, match=r"measure=.* returned NaN"):
    skipgram.similarity(RIVER, MONEY, lambda *args: jnp.nan)
  with pytest.raises(ValueError, match=r"smoothing returned shape \(\)"):
    skipgram.with_options(smoothing=lambda *args: 1.0).embed(RIVER)
  with pytest.raises(refit_jax.RefitError, match="returned NaN"):
    skipgram.with_options(smoothing=lambda x, *_: x * jnp.nan).embed(RIVER)


def test_smoothing_function_is_rejected_before_writing(skipgram, tmp_path):
  model = skipgram.with_options(smoothing=smooth_by_root)
  (corpus := tmp_path / "corpus.txt").write_text("river bank\n")
  with pytest.raises(refit_jax.RefitError, match="cannot store"):
    model.save(tmp_path / "model")
  with pytest.raises(refit_jax.RefitError, match="cannot store"):
    refit_jax.make_index(corpus, tmp_path / "index", model)
  assert list(tmp_path.iterdir()) == [corpus]
