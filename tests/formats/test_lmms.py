import dataclasses

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.formats import lmms

QUERY = {"text": "river shore mud [bank] water reed", "pos": "n"}


@pytest.mark.parametrize("name", ["a.txt", "a.npz", "a.txt.gz"])
def test_export_and_import_preserve_keys_and_predictions(
  cli, toy, contextual, tmp_path, name
):
  old = contextual.sense_model.table
  other_keys = ["new york 2", "no\u00a0break"]
  senses = dataclasses.replace(
    old,
    vectors=np.vstack([old.vectors, old.vectors[-2:]]),
    other_keys=other_keys,
  )
  sense_model = dataclasses.replace(contextual.sense_model, table=senses)
  refit_jax.Model(contextual.saved._replace(sense_model=sense_model)).save(
    tmp_path / "old"
  )
  assert (
    cli(
      "export",
      "--format=lmms",
      f"--model={tmp_path}/old",
      f"--output={tmp_path / name}",
    ).error
    is None
  )
  result = cli(
    "import",
    "--format=lmms",
    f"--input={tmp_path / name}",
    f"--encoder={toy.resolve_encoder('')}",
    f"--output={tmp_path}/new",
  )
  assert result.error is None
  new = refit_jax.load(tmp_path / "new")
  assert (new.sense_model.table.other_keys, new.sense_model.table.blocks) == (
    other_keys,
    old.blocks,
  )
  np.testing.assert_allclose(
    new.sense_model.table.vectors, senses.vectors, atol=1e-3
  )
  assert (
    new.disambiguate(QUERY)["sense"] == contextual.disambiguate(QUERY)["sense"]
  )


@pytest.mark.parametrize(
  ("arrays", "message"),
  [
    ({"labels": np.array([{}], object)}, "pickled"),
    ({"vectors": np.ones((1, 1024))}, "1024 numbers.*encoder makes 32"),
    ({"labels": ["bank%1:99:00::"]}, "another WordNet"),
    ({"vectors": np.full((1, 32), np.nan)}, "not finite"),
    ({"labels": ["a", "a"], "vectors": np.ones((2, 32))}, "'a' 2 times"),
    ({"vectors": np.ones((2, 32))}, r"shape \(2, 32\)"),
    ({"encoder": ["bert", "0"]}, "made with bert, not with"),
  ],
)
def test_invalid_vector_files_are_rejected(toy, tmp_path, arrays, message):
  np.savez(
    tmp_path / "a.npz",
    **{"labels": ["bank%1:14:00::"], "vectors": np.ones((1, 32))} | arrays,
  )
  with pytest.raises(RefitError, match=message):
    lmms.read_model(tmp_path / "a.npz", toy.wordnet, toy.resolve_encoder(""))


def test_missing_file_and_negative_static_dim_are_rejected(toy, tmp_path):
  with pytest.raises(RefitError, match="Cannot read"):
    lmms.read_model(tmp_path / "a.npz", toy.wordnet, toy.resolve_encoder(""))
  np.savez(tmp_path / "a.npz", labels=["a"], vectors=np.ones((1, 32)))
  with pytest.raises(RefitError, match="--static_dim"):
    lmms.read_model(
      tmp_path / "a.npz", toy.wordnet, toy.resolve_encoder(""), static_dim=-32
    )
