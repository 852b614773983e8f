"""The `Lexicon` contract, checked on every implementation."""

import numpy as np
import pytest

from refit_jax.lexicon import joined
from refit_jax.lexicon import user
from refit_jax.lexicon import user_entries
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.tokens import Tokenizer
from tests.lexicon import helpers

ROWS = [
  {
    "id": "tilt",
    "lemma": "bank",
    "pos": "v",
    "example": "jets [bank]",
    "count": 3,
  },
  {"id": "zzqx", "lemma": "zzqx", "pos": "n", "gloss": "a thing"},
  {"id": "row", "lemma": "bank", "pos": "n", "example": "a [bank] of switches"},
]


@pytest.fixture(scope="module", params=["wordnet", "tiny", "user", "joined"])
def lexicon(request, toy):
  entries = user_entries.parse_entries(ROWS)
  added, _ = user.UserLexicon(Tokenizer()).add_entries(entries)
  return {
    "wordnet": toy.wordnet,
    "tiny": helpers.create_tiny_wordnet(),
    "user": added,
    "joined": joined.JoinedLexicon(toy.wordnet, added),
  }[request.param]


@pytest.fixture
def sense_ids(lexicon):
  """The last id, the first id and the senses of "bank", in no sorted order."""
  return [*dict.fromkeys([len(lexicon) - 1, 0, *lexicon.get_sense_ids("bank")])]


def test_find_sense_inverts_get_key(lexicon, sense_ids):
  assert [
    lexicon.find_sense(lexicon.get_key(s)) for s in sense_ids
  ] == sense_ids
  assert lexicon.find_sense("bank%1:99:00::") is None


def test_parts_of_speech_partition_senses_of_a_lemma(lexicon):
  all_ids, partition = lexicon.get_sense_ids("bank"), []
  for pos in "nvar":
    partition += (ids := lexicon.get_sense_ids("bank", pos))
    assert all(row["pos"] == pos for row in lexicon.describe_senses(ids))
  assert len(all_ids) > 1 and sorted(partition) == sorted(all_ids)
  assert {lexicon.get_forms(s)[0] for s in all_ids} == {"bank"}
  assert lexicon.get_sense_ids("qqzx") == []


def test_descriptions_follow_input_order_and_share_fields(lexicon, sense_ids):
  rows = lexicon.describe_senses(sense_ids)
  assert [row["sense"] for row in rows] == list(map(lexicon.get_key, sense_ids))
  assert all(row.keys() == rows[0].keys() for row in rows)
  assert rows[0].keys() >= {"sense", "lemma", "pos", "gloss"}
  assert lexicon.describe_senses([]) == []


def test_counts_follow_input_order(lexicon, sense_ids):
  counts = lexicon.get_counts(np.array(sense_ids))
  expected = [lexicon.get_counts(np.array([s]))[0] for s in sense_ids]
  np.testing.assert_array_equal(counts, expected)
  assert counts.dtype == float and np.nanmin(counts) >= 0
  assert lexicon.get_counts(np.zeros(0, int)).shape == (0,)


def test_senses_of_one_lemma_have_distinct_concept_ids(lexicon):
  sense_ids = lexicon.get_sense_ids("bank")
  concept_ids = set(map(lexicon.get_concept_id, sense_ids))
  assert len(concept_ids) == len(sense_ids)
  assert concept_ids <= set(range(len(lexicon)))


def test_examples_are_occurrences_that_contain_the_lemma(lexicon):
  examples = [
    e for s in lexicon.get_sense_ids("bank") for e in lexicon.get_examples(s)
  ]
  assert len(examples) > 1
  assert all(isinstance(e, Occurrence) and "bank" in e.text for e in examples)
