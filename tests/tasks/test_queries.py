import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax import UnknownWordError
from tests import oracles
from tests.contextual.helpers import normalize_vectors

RIVER = "river shore mud [bank] water reed"


MONEY = "money loan credit [bank] cash debt"


def get_probabilities(model, item):
  return [sense["probability"] for sense in model.senses(item)["senses"]]


@pytest.mark.parametrize("smoothing", ["geometric", "likelihood", "none"])
def test_posterior_matches_the_equations(bundled, smoothing):
  actual = get_probabilities(
    bundled.with_options(smoothing=smoothing),
    "The river zzqx [Bank] was muddy!",
  )
  context = ["the", "river", "was", "muddy"]
  expected = oracles.posterior(
    bundled.sense_model.weights, "bank", context, smoothing
  )
  np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_window_counts_only_in_vocabulary_words(skipgram):
  text = (
    "money bank "
    + "loan " * 20_000
    + "river zz shore [bank] "
    + "zz " * 99
    + "mud reed cash"
  )
  expected = oracles.refit(
    skipgram.sense_model.weights, "bank", ["river", "shore", "mud", "reed"]
  )
  np.testing.assert_allclose(
    skipgram.with_options(window=2).embed(text), expected, atol=1e-5
  )


@pytest.mark.parametrize("text", ["[bank]", "zzqx [bank] qqq"])
def test_posterior_equals_prior_without_context(skipgram, text):
  senses = skipgram.senses(text)["senses"]
  np.testing.assert_allclose(
    *zip(*((s["prior"], s["probability"]) for s in senses), strict=True),
    atol=1e-6,
  )


def test_posterior_is_finite_for_long_context(skipgram):
  model = skipgram.with_options(window=20_000, smoothing="none")
  assert sum(
    get_probabilities(model, "[bank] " + "river " * 20_000)
  ) == pytest.approx(1)


def test_similarity_is_the_cosine_of_the_vectors(any_model):
  expected = oracles.cosine(*any_model.embed([RIVER, MONEY]))
  assert any_model.similarity(RIVER, MONEY) == pytest.approx(expected, abs=1e-5)
  assert (
    any_model.similarity(RIVER, "stream flood canoe [bank] mud river")
    > expected
  )


def test_avgsimc_matches_the_equation(skipgram):
  weights = skipgram.sense_model.weights
  vectors, _ = oracles.senses(weights, "bank")
  p, q = (
    oracles.posterior(weights, "bank", [word]) for word in ("river", "loan")
  )
  cosines = np.array([[oracles.cosine(a, b) for b in vectors] for a in vectors])
  actual = skipgram.similarity("river [bank]", "loan [bank]", "avgsimc")
  assert actual == pytest.approx(p @ cosines @ q, abs=1e-5)


def test_batch_results_equal_single_results(any_model):
  occurrences = [RIVER, MONEY, "[bass]", "leaf " * 300 + "[plant]"] * 6
  alone = np.stack([any_model.embed(item) for item in occurrences[:4]])
  np.testing.assert_allclose(
    any_model.embed(occurrences)[-4:], alone, atol=5e-3
  )
  assert any_model.embed([]).shape == (0, any_model.dim)
  assert (
    any_model.senses([])
    == any_model.disambiguate([])
    == any_model.same([])
    == []
  )


def test_an_unknown_word_raises_alone_and_is_null_in_a_batch(skipgram):
  with pytest.raises(UnknownWordError, match="zzqx"):
    skipgram.embed("a [zzqx]")
  with pytest.warns(match="2 of 3 rows"):
    vectors = skipgram.embed(["a [zzqx]", RIVER, "unmarked"])
  assert np.isnan(vectors).all(1).tolist() == [True, False, True]
  np.testing.assert_allclose(vectors[1], skipgram.embed(RIVER), atol=1e-6)
  (row,) = skipgram.neighbors(["a [zzqx]"])
  assert row["neighbors"] is None and "zzqx" in row["error"]


def test_unwhitened_neighbors_match_exhaustive_search(skipgram):
  weights, vector = skipgram.sense_model.weights, skipgram.embed(RIVER)
  best = {
    word: max(
      oracles.cosine(vector, v) for v in oracles.senses(weights, word)[0]
    )
    for word in weights.words
    if word != "bank"
  }
  actual = skipgram.with_options(whiten=False).neighbors(RIVER, 999)[
    "neighbors"
  ]
  assert {n["word"]: n["similarity"] for n in actual} == pytest.approx(
    best, abs=1e-5
  )
  assert actual == sorted(actual, key=lambda n: -n["similarity"])


def test_bundled_neighbors_differ_between_senses_of_bank(bundled):
  rows = bundled.neighbors(
    ["the river [bank] was muddy", "the [bank] raised its interest rates"]
  )
  river, money = ({n["word"] for n in row["neighbors"]} for row in rows)
  assert "confluence" in river - money
  assert {"lending", "banking"} <= money - river


def test_lbfgs_increases_likelihood_and_penalty_limits_it(skipgram):
  def compute_likelihood(**options):
    vector = skipgram.with_options(**options).embed(RIVER)
    context = RIVER.replace("[bank]", "").split()
    return oracles.scores(skipgram.sense_model.weights, [vector], context)[0]

  assert (
    compute_likelihood(refit="lbfgs")
    > compute_likelihood(refit="lbfgs", lbfgs_penalty=10)
    > compute_likelihood()
  )
  assert compute_likelihood(refit="lbfgs", lbfgs_steps=0) == pytest.approx(
    compute_likelihood()
  )


def test_invalid_option_error_names_the_option(skipgram, contextual):
  for model, options in (
    (skipgram, {"smoothing": "lots"}),
    (skipgram, {"temperature": 0}),
    (skipgram, {"windw": 3}),
    (skipgram, {"window": 2.5}),
    (contextual, {"refit": "lbfgs"}),
  ):
    with pytest.raises(RefitError, match=next(iter(options))):
      model.with_options(**options)


def test_symbols_and_digits_are_part_of_a_target(bundled):
  for word in ("C++", "C#", "B-52", "401(k)"):
    with pytest.raises(UnknownWordError):
      bundled.embed(f"the [{word}] thing")
  np.testing.assert_array_equal(
    bundled.embed("a [bank,] too"), bundled.embed("a [bank], too")
  )


def test_list_of_two_occurrences_is_one_pair(skipgram):
  assert skipgram.similarity([RIVER, {"text": MONEY}]) == skipgram.similarity(
    RIVER, MONEY
  )


def test_guess_unknown_returns_weighted_context_mean(skipgram):
  words, weights = (
    ["river", "shore", "mud", "water", "reed"],
    skipgram.sense_model.weights,
  )
  counts = weights.frequencies[[weights.index[w] for w in words]]
  word_weights = 1 / (1e-4 + counts / weights.frequencies.sum())
  context = normalize_vectors(
    word_weights @ normalize_vectors(skipgram.embed([f"[{w}]" for w in words]))
  )
  model = skipgram.with_options(guess_unknown=True)
  np.testing.assert_allclose(
    model.embed([RIVER.replace("bank", "zzqx"), RIVER]),
    [context, skipgram.embed(RIVER)],
    atol=1e-5,
  )
  with pytest.raises(refit_jax.UnknownWordError):
    model.embed("[zzqx]")
