import numpy as np
import pytest

from refit_jax import RefitError
from refit_jax.text.occurrence import Occurrence

ROWS = [
  {"id": "shore", "lemma": "bank", "gloss": "river mud"},
  {"id": "firm", "lemma": "bank", "example": "loan banques cash"},
  {"id": "shore", "example": "water [bank] reed", "pos": "n"},
  {"id": "firm", "example": ["money [bank]", "debt bank"], "forms": "banques"},
  {"id": "firm", "example": "money [bank]", "count": 4},
]


def index_probabilities(row):
  return {
    sense["sense"]: sense["probability"] for sense in (row, *row["others"])
  }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("with_wordnet", [False, True])
@pytest.mark.usefixtures("wordnet_glosses")
def test_adding_rows_equals_loading_them(any_model, with_wordnet):
  loaded = any_model.inventory(ROWS, with_wordnet=with_wordnet)
  added = any_model.inventory(with_wordnet=with_wordnet)
  for row in ROWS:
    added.add(**row)
  senses = np.arange(len(loaded) - 2, len(loaded))
  np.testing.assert_allclose(
    added.get_vectors(senses), loaded.get_vectors(senses), atol=1e-4
  )
  assert added.lexicon.describe_senses(
    senses
  ) == loaded.lexicon.describe_senses(senses)
  text = "mud banks , loan banques cash"
  expected_rows, actual_rows = (
    any_model.disambiguate(text, inventory, top=99)
    for inventory in (loaded, added)
  )
  assert {"banks", "banques"} <= {row["word"] for row in expected_rows}
  for actual, expected in zip(actual_rows, expected_rows, strict=True):
    assert index_probabilities(actual) == pytest.approx(
      index_probabilities(expected), abs=2e-3
    )
  query = [Occurrence("banks", 0, 5)]
  assert added.generator.generate_groups(
    query
  ) == loaded.generator.generate_groups(query)


def test_add_rejects_a_wordnet_key(bundled):
  inventory = bundled.inventory(with_wordnet=True)
  with pytest.raises(RefitError, match="WordNet 3.0 has the key"):
    inventory.add("bank%1:17:01::", "bank", "river [bank]")


def test_joined_acronym_is_no_candidate_for_lowercase_word(bundled):
  row = {"id": "memory", "lemma": "RAM", "example": "computer [RAM] chips"}
  inventory = bundled.inventory([row], with_wordnet=True)
  sense = inventory.lexicon.find_sense("memory")
  lower, upper = (
    [s for group in groups for s in group.sense_ids]
    for groups in inventory.generator.generate_groups(
      [Occurrence("ram", 0, 3), Occurrence("RAM", 0, 3)]
    )
  )
  assert sense in upper and sense not in lower


def test_interrupted_query_leaves_inventory_usable(skipgram, monkeypatch):
  inventory = skipgram.inventory(ROWS[:1])
  inventory.add("firm", "bank", "loan [bank]")

  def interrupt(*_):
    monkeypatch.undo()
    raise KeyboardInterrupt

  monkeypatch.setattr(type(skipgram.sense_model), "refit", interrupt)
  with pytest.raises(KeyboardInterrupt):
    skipgram.disambiguate("loan [bank]", inventory)
  assert skipgram.disambiguate("loan [bank]", inventory)["sense"] == "firm"


def test_each_example_is_encoded_once_on_first_use(skipgram, monkeypatch):
  encoded, encode = [], type(skipgram.sense_model).encode

  def record_encode(sense_model, examples):
    encoded.extend(examples)
    return encode(sense_model, examples)

  monkeypatch.setattr(type(skipgram.sense_model), "encode", record_encode)
  inventory = skipgram.inventory()
  inventory.add("unused", "bass", "guitar [bass]")
  for index in range(10):
    inventory.add("shore", "bank", f"river [bank] {index}")
    inventory.vector("shore")
  inventory.replace_entries(inventory.lexicon.entries[1:]).vector("shore")
  assert [x.text for x in encoded] == [f"river bank {n}" for n in range(10)]
