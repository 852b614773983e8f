import shutil

import pytest

from experiments.lib import sources
import refit_jax


@pytest.mark.parametrize("store_encoder", [False, True])
def test_model_key_covers_only_the_encoder_that_is_read(
  toy, tmp_path, store_encoder
):
  encoder = shutil.copytree(toy.resolve_encoder(""), tmp_path / "encoder")
  path, data = str(tmp_path / "model"), sources.Sources()
  entries = [{"id": "a", "lemma": "bank", "example": "river [bank]"}]
  refit_jax.build(
    path, inventory=entries, encoder=encoder, store_encoder=store_encoder
  )
  key = data.compute_model_key(path)
  assert data.compute_model_key(path) == key
  (encoder / "tokenizer.json").touch()
  assert (data.compute_model_key(path) == key) == store_encoder
  if store_encoder:
    shutil.rmtree(encoder)
    assert data.compute_model_key(path) == key
    assert data.load_model(path).embed("river [bank]").any()
