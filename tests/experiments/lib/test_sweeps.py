"""The oracle is the library's own task, run at one point at a time."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.lib import sweep_disambiguation
from experiments.lib import sweeps
from refit_jax import RefitError
from refit_jax import core
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime import ragged
from refit_jax.tasks import disambiguation
from refit_jax.tasks import word_in_context
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch


def smooth_by_power(
  log_likelihood, log_prior, mask, length, temperature, power
):
  return log_likelihood / (20 * temperature * length**power) + log_prior


def compute_scaled_similarity(a, p, b, q):
  return 50 * core.refitted_sim(a, p, b, q)


POINTS = [
  {},
  {"temperature": 30, "prior": False, "sense_counts": False},
  {"temperature": 9, "smoothing": "likelihood", "sense_weight": 0.2},
  {"decision_temperature": 40, "example_temperature": 3, "prior": True},
  *(
    {"smoothing": jax.tree_util.Partial(smooth_by_power, power=power)}
    for power in (0.0, 1.0)
  ),
]
# Untagged, so that a word has several parts of speech; and an unknown word.
EXTRA_TARGETS = [
  Occurrence("river mud bank", 10, 14),
  Occurrence("leaf soil plant", 10, 15),
  Occurrence("river mud zzz", 10, 13),
  Occurrence("river mud quickly", 10, 17),
]


@pytest.fixture(scope="module")
def targets(toy):
  return [item.occurrence for item in toy.load_task7()[:8]] + EXTRA_TARGETS


def create_sweep(model, points):
  views = [model.with_options(**point) for point in points]
  options = [view.sense_model.options for view in views]
  return sweeps.Sweep.create(model.sense_model, options), views


@pytest.mark.filterwarnings("ignore:.*rows")
@pytest.mark.parametrize(
  ("name", "options"),
  [("skipgram", {}), ("skipgram", {"guess_unknown": True}), ("contextual", {})],
)
def test_similarities_equal_the_models(request, targets, name, options):
  model = request.getfixturevalue(name).with_options(**options)
  measures = ["refitted", compute_scaled_similarity, "avgsim"]
  points, measures = zip(*itertools.product(POINTS, measures), strict=True)
  sweep, views = create_sweep(model, points)
  pairs = list(itertools.pairwise(targets))
  expected = [
    view.similarity(pairs, measure=measure)
    for view, measure in zip(views, measures, strict=True)
  ]
  actual = sweeps.compute_similarities(sweep, measures, pairs)
  np.testing.assert_allclose(actual, expected, atol=1e-4)
  assert np.nanmax(actual) > 1 and np.nanmax(np.ptp(actual[::3], 0)) > 1e-3


@pytest.mark.parametrize("has_entries", [False, True])
@pytest.mark.parametrize("name", ["skipgram", "refit"])
def test_predictions_equal_the_models(request, toy, targets, name, has_entries):
  entries = [
    Entry(item.id, item.occurrence.lemma, examples=(item.occurrence,), count=i)
    for i, item in enumerate(toy.load_wsi()[:7] if has_entries else ())
  ]
  sweep, views = create_sweep(request.getfixturevalue(name), POINTS)
  disambiguator = sweep_disambiguation.Disambiguator(
    sweep, toy.wordnet, entries
  )
  sides = disambiguator.encode_sides(OccurrenceBatch(targets))
  for side, view in zip(sides, views, strict=True):
    inventory = sweep_disambiguation.open_inventory(
      view.sense_model, toy.wordnet, entries
    )
    actual = side.predictions
    expected = disambiguation.predict_senses(inventory, targets)
    np.testing.assert_allclose(
      actual.probabilities.values, expected.probabilities.values, atol=1e-4
    )
    np.testing.assert_allclose(
      actual.confidences, expected.confidences, atol=1e-4
    )
    np.testing.assert_array_equal(actual.backed_off, expected.backed_off)
    pairs = list(zip(targets, targets, strict=True))
    np.testing.assert_allclose(
      word_in_context.compare_sides(inventory, side, side).cosines,
      word_in_context.compare_pairs(inventory, pairs).cosines,
      atol=1e-4,
    )


def test_find_maxima_equals_argmax_of_each_column():
  values = np.random.default_rng(0).integers(3, size=(12, 5))
  rows = ragged.Ragged.from_lengths(values, [0, 4, 0, 1, 7, 0])
  expected = [rows.with_values(column).argmax() for column in values.T]
  np.testing.assert_array_equal(sweeps.find_maxima(rows).T, expected)


@pytest.mark.parametrize(
  ("point", "measure"),
  [
    ({"smoothing": lambda scores, *_: scores * jnp.nan}, "refitted"),
    ({}, lambda *_: jnp.nan),
  ],
)
def test_function_that_returns_nan_is_rejected(
  skipgram, targets, point, measure
):
  sweep, _ = create_sweep(skipgram, [point])
  with pytest.raises(RefitError, match="NaN"):
    sweeps.compute_similarities(sweep, [measure], [targets[:2]])
