"""Senses and raw vectors as the inputs of queries."""

import functools
import json

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import distance

import refit_jax
from refit_jax.lexicon import princeton

RIVER, SHORE_KEY = "river shore mud [bank] water", "shore%1:17:00::"


def test_every_listed_sense_has_its_vector_by_id(any_model):
  keys = [sense["id"] for sense in any_model.senses(RIVER)["senses"]]
  expected = any_model.compute_core_inputs(RIVER).vectors
  np.testing.assert_allclose(any_model.get_sense_vectors(keys), expected)
  np.testing.assert_allclose(any_model.embed(keys[0]), expected[0])


def test_synset_vector_is_the_mean_of_its_senses(bundled):
  keys = ["aardvark", "ant_bear", "anteater", "orycteropus_afer"]
  senses = princeton.load_wordnet().collect_sense_ids(keys).tolist()
  rows = princeton.load_wordnet().describe_senses(senses)
  keys = [row["sense"] for row in rows if row["synset"] == "aardvark.n.01"]
  with pytest.warns(UserWarning, match="of 4 rows are NaN"):
    expected = np.nanmean(bundled.get_sense_vectors(keys), 0)
  actual = bundled.get_sense_vectors(["aardvark.n.01", "orycteropus_afer.n.01"])
  assert np.isfinite(expected).all()
  np.testing.assert_allclose(actual, [expected] * 2, atol=1e-6)


def test_inventory_ids_and_rows_name_senses(bundled):
  inventory = bundled.inventory(
    [{"id": 7, "lemma": "bank", "example": RIVER}], with_wordnet=True
  )
  row = bundled.disambiguate("a [loan] of money")
  actual = bundled.get_sense_vectors([7, "7", row], inventory)
  expected = [*[bundled.embed(RIVER)] * 2, bundled.embed(row["sense"])]
  np.testing.assert_allclose(actual, expected, atol=1e-6)
  with pytest.raises(refit_jax.UnknownWordError, match="no sense 'bank#99'"):
    bundled.get_sense_vectors("bank#99")


def test_neighbors_take_vectors_and_senses(bundled):
  vector = bundled.embed(RIVER)
  expected = bundled.neighbors(RIVER, 3)["neighbors"]
  for single in (
    vector,
    vector.tolist(),
    jnp.array(vector),
    {"vector": vector},
  ):
    neighbors = bundled.neighbors(single, 4)["neighbors"]
    assert [n for n in neighbors if n["word"] != "bank"][:3] == expected
  rows = bundled.neighbors([vector, "bank#1", RIVER, SHORE_KEY, vector[:5]], 3)
  assert [row["word"] for row in rows] == [
    None,
    "bank#1",
    "bank",
    SHORE_KEY,
    None,
  ]
  assert "5 values; expected 100" in rows[4]["error"]
  own_words = bundled.senses(RIVER, top=3)["senses"][0]["neighbors"]
  assert [n["word"] for n in rows[1]["neighbors"]] == own_words
  assert "shore" not in [n["word"] for n in rows[3]["neighbors"]]
  valid, invalid = bundled.neighbors(np.stack([vector, vector * np.nan]))
  assert valid["neighbors"] and "finite" in invalid["error"]


def test_similarity_takes_any_two_operands(bundled):
  vector, sense_vector = bundled.embed([RIVER, SHORE_KEY])
  expected = 1 - distance.cosine(vector, sense_vector)
  pairs = [
    (RIVER, SHORE_KEY),
    (vector, {"sense": SHORE_KEY}),
    {"sentence1": RIVER, "sense2": SHORE_KEY},
    {"vector1": vector, "sentence2": SHORE_KEY},
  ]
  np.testing.assert_allclose(bundled.similarity(pairs), expected, rtol=1e-5)
  assert bundled.similarity(vector, SHORE_KEY) == pytest.approx(expected, 1e-5)
  assert bundled.similarity([vector, vector]) == pytest.approx(1)
  senses = bundled.compute_core_inputs(RIVER).vectors
  highest = 1 - distance.cdist(senses, [sense_vector], "cosine").min()
  np.testing.assert_allclose(
    bundled.similarity(pairs[:2], measure="maxsim"), [highest, expected], 1e-5
  )


def test_commands_take_senses_and_vectors(
  cli, skipgram, skipgram_path, tmp_path
):
  cli = functools.partial(
    cli, "neighbors", f"--model={skipgram_path}", "--json"
  )
  key = skipgram.senses(RIVER)["senses"][0]["id"]
  nearest_id = skipgram.neighbors(key)["neighbors"][0]["id"]
  assert cli(key, key).rows[1]["neighbors"][0]["id"] == nearest_id
  vector = json.dumps(skipgram.embed(key).tolist())
  for name, text in (
    ("keys.txt", key),
    ("keys.csv", f"id,sense\n1,{key} "),
    ("vectors.tsv", f"id\tvector\n1\t{vector}"),
  ):
    (tmp_path / name).write_text(text + "\n")
    (row,) = cli(f"--input={tmp_path / name}").rows
    assert nearest_id in [neighbor["id"] for neighbor in row["neighbors"]]
  assert "Nor is 'bank.n.99' a known sense" in cli("bank.n.99").error


def test_similarity_command_takes_senses(cli):
  (row,) = cli("similarity", SHORE_KEY, "shore.n.01", "--json").rows
  assert row["similarity"] == pytest.approx(1)


def test_bfloat16_array_is_one_vector_and_extreme_norms_are_rejected(bundled):
  vector = bundled.embed("a river [bank]")
  actual = bundled.similarity(vector.astype(jnp.bfloat16), vector)
  assert actual == pytest.approx(1, abs=1e-3)
  for scale in (1e-25, 1e25):
    with pytest.raises(refit_jax.RefitError, match="its norm is"):
      bundled.similarity(scale * vector, vector)
