import numpy as np
import pytest

from experiments.lib.timings import baselines
from experiments.lib.timings import training
from refit_jax import RefitError
from refit_jax.skipgram.config import TrainConfig


@pytest.fixture(scope="module")
def call_worker():
  try:
    baselines.find_python()
  except RefitError:
    pytest.skip("needs `make baselines`")
  with baselines.start_worker() as call:
    yield call


@pytest.mark.filterwarnings("ignore:.*apart")
@pytest.mark.parametrize("name", ["a.txt", "a.bin", "a.bin.gz"])
def test_gensim_loads_an_export(call_worker, bundled, tmp_path, name):
  keys = ("a b", "a\u00a0b", "берег")
  inventory = bundled.inventory(
    [{"id": key, "lemma": "bank", "gloss": "river"} for key in keys]
  )
  bundled.export(tmp_path / name, inventory=inventory)
  actual_keys, vectors = call_worker(
    "load_gensim_vectors", str(tmp_path / name), "bin" in name
  )
  assert actual_keys == [r"a\x20b", "a\u00a0b", "берег"]
  np.testing.assert_allclose(vectors[2], inventory.vector("берег"), rtol=1e-5)


def test_missing_environment_names_the_make_target(monkeypatch, tmp_path):
  monkeypatch.setenv("REFIT_BASELINE_PYTHON", str(tmp_path / "python"))
  with pytest.raises(RefitError, match="make baselines"):
    baselines.find_python()


@pytest.mark.parametrize(
  ("max_tokens", "train_count"), [(50, 50), (98, 95), (500, 95), (0, 95)]
)
def test_one_file_is_scored_after_its_training_text(
  tmp_path, max_tokens, train_count
):
  tokens = [a + b for a in "abcdefghij" for b in "abcdefghij"]
  (tmp_path / "a.txt").write_text(" ".join(tokens))
  settings, heldout = training.split_corpus(
    [tmp_path / "a.txt"], TrainConfig(max_tokens=max_tokens), 5
  )
  assert settings.max_tokens == train_count
  assert heldout == tokens[train_count : train_count + 5]
