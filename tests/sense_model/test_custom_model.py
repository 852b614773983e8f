"""A model that defines only the abstract members supports every task."""

import numpy as np
import pytest

from examples import custom_model
import refit_jax
from refit_jax.formats import registry
from tests import conftest

RIVER, MONEY = "a muddy river [bank]", "money in the [bank]"


@pytest.fixture(scope="module")
def model():
  cue_model = custom_model.CueModel(
    words=["bank", "bank", "shore"],
    cues=["river", "muddy", "money", "interest"],
    vectors=np.float32([[2, 2, 0, 0], [0, 0, 2, 2], [2, 1, 0, 0]]),
  )
  return refit_jax.Model(registry.SavedModel(cue_model))


def test_queries_use_default_posterior_and_refit(model):
  probability = 1 / (1 + np.exp(-4))  # the scores are 4 and 0
  expected = 2 * np.repeat([probability, 1 - probability], 2)
  np.testing.assert_allclose(model.embed(RIVER), expected, atol=1e-5)
  assert model.neighbors(RIVER)["neighbors"][0]["word"] == "shore"
  inventory = model.inventory(conftest.ROOT / "examples/bank.tsv")
  assert model.disambiguate(MONEY, inventory)["sense"] == "money"
  assert not model.same(RIVER, MONEY, inventory)["same"]


def test_saved_model_loads_and_builds_an_index(model, tmp_path):
  model.save(tmp_path / "model")
  (tmp_path / "a.txt").write_text(
    "The bank lent money.\n\nThe river bank fell.\n"
  )
  index = refit_jax.make_index(
    tmp_path / "a.txt", tmp_path / "index", tmp_path / "model"
  )
  assert [index.search(query, 1)[0]["line"] for query in (MONEY, RIVER)] == [
    1,
    3,
  ]
