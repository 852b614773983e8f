import numpy as np
import pytest
from scipy import special

import refit_jax
from refit_jax.evaluation import benchmarks
from refit_jax.evaluation import wsd
from refit_jax.lexicon import princeton
from refit_jax.lexicon.candidates import english
from tests import conftest
from tests import oracles


@pytest.mark.parametrize(
  ("text", "lemma", "pos"),
  [
    ("The [Banks] closed.", "bank", "n"),
    ("He [gutted] the fish.", "gut", "v"),
    ("wild [geese]", "goose", "n"),
    ("in [New York]", "new_york", "n"),
    ("She [gave up].", "give_up", "v"),
    ("The [bear] could not bear it", "bear", "n"),
    ("The bear could not [bear] it", "bear", "v"),
    ("a small [cafe\u0301]", "cafe", "n"),
    ("the [river’s] mouth", "river", "n"),
  ],
)
def test_inflected_forms_map_to_lemma_and_pos(bundled, text, lemma, pos):
  row = bundled.disambiguate(text)
  assert (row["lemma"], row["pos"]) == (lemma, pos)


def test_plain_text_gives_content_words_and_phrases_with_offsets(bundled):
  text = "She has  given up on the banks of New York, and it is a shame."
  rows = bundled.disambiguate(text)
  words = [text[row["start"] : row["end"]] for row in rows]
  assert words == [row["word"] for row in rows]
  assert {"given up", "banks", "New York", "shame"} <= set(words)
  assert not {"She", "has", "the", "a", "it", "on"} & set(words)
  assert bundled.disambiguate("...") == []
  (row,) = bundled.disambiguate("the Presidents of the United States")
  assert row["lemma"] == "president_of_the_united_states"


def test_adjective_candidates_include_heads_and_satellites(bundled):
  row = bundled.disambiguate({"text": "an [able] man", "pos": "a"}, top=9)
  senses = [row, *row["others"]]
  assert {sense["sense"][:6] for sense in senses} == {"able%3", "able%5"}
  assert sum(sense["probability"] for sense in senses) == pytest.approx(
    1, abs=1e-5
  )


def test_out_of_vocabulary_word_backs_off_to_first_sense(bundled):
  row = bundled.disambiguate("he [gazumped] them")
  assert row["backed_off"] and row["synset"] == "overcharge.v.01"
  assert not bundled.disambiguate("the river [bank]")["backed_off"]
  with pytest.raises(refit_jax.UnknownWordError, match="zzqx"):
    bundled.disambiguate("a [zzqx]")


def test_disambiguation_matches_equation_7(toy, skipgram):
  table, weights = princeton.load_wordnet(), skipgram.sense_model.weights
  senses = table.get_sense_ids("bank", "n")
  texts = [
    toy.wordnet.load_glosses()(table.synset_ids[s])
    .replace(";", "")
    .replace('"', "")
    for s in senses
  ]
  vectors = [oracles.refit(weights, "bank", text.split()) for text in texts]
  fit = oracles.scores(weights, vectors, ["loan", "mud", "cash"])
  expected = special.softmax(fit + np.log(table.counts[senses] + 1))
  item = {"text": "loan mud [bank] cash", "pos": "n"}
  row = refit_jax.Model(skipgram.saved, toy.wordnet).disambiguate(item, top=99)
  actual = {s["sense"]: s["probability"] for s in (row, *row["others"])}
  assert actual == pytest.approx(
    dict(zip(map(table.get_key, senses), expected, strict=True)), abs=1e-4
  )


@pytest.mark.parametrize(
  ("name", "load_labeled", "published"),
  [
    ("semeval2007_task7", benchmarks.load_task7, 79.37),
    ("raganato", benchmarks.load_raganato, 65.19),
  ],
)
def test_bundled_model_exceeds_first_sense_baseline(
  bundled, name, load_labeled, published
):
  conftest.require_data(name)
  occurrences = load_labeled()
  first = (
    wsd.predict_first_sense(
      english.EnglishCandidates(princeton.load_wordnet()), occurrences
    )
    .compute_correct_mask(occurrences)
    .mean()
  )
  assert round(100 * first, 2) == published
  assert (
    wsd.predict_keys(bundled.default_inventory, occurrences)
    .compute_correct_mask(occurrences)
    .mean()
    > first
  )


@pytest.mark.parametrize(
  ("text", "words"),
  [
    ("The U.S. economy grew.", ["U.S.", "economy", "grew"]),
    ("THE RIVER WAS MUDDY", ["RIVER", "MUDDY"]),
    ("Police Charge Man After Robbery", ["Police", "Charge", "Man", "Robbery"]),
    ("the cafe\u0301 closed", ["cafe\u0301", "closed"]),
  ],
)
def test_content_words_are_found_despite_capitals_and_accents(
  bundled, text, words
):
  assert [
    row["word"] for row in bundled.disambiguate(text) if row["lemma"] != "be"
  ] == words
