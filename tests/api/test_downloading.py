import pytest

import refit_jax
from refit_jax.storage import downloads


def test_download_checks_every_name_before_fetching(cli, monkeypatch, tmp_path):
  fetched = []
  monkeypatch.setattr(
    downloads, "fetch_dataset", lambda n: fetched.append(n) or tmp_path / n
  )
  with pytest.raises(refit_jax.RefitError, match="Unknown data set 'scw'"):
    refit_jax.download("wic", "scw")
  assert not fetched
  assert refit_jax.download("wic") == {"wic": str(tmp_path / "wic")}
  assert cli("download", "wic").out == f"wic: {tmp_path / 'wic'}\n"


def test_download_returns_the_directory_of_an_encoder(toy):
  name = toy.resolve_encoder("")
  assert refit_jax.download(encoder=name) == {name: name}
