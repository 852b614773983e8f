import importlib
import json

import pytest

from experiments.lib import harness
from refit_jax.evaluation import resampling


@pytest.fixture
def run_smoke(request, tmp_path, monkeypatch):
  """Runs an experiment's smoke config in `tmp_path`, and returns its tables.

  A keyword overrides a config field, with `__` for each dot in its name.
  """
  monkeypatch.setattr(resampling, "RESAMPLES", 40)

  def run_experiment(name, **overrides):
    config = harness.load_config(name, "smoke")
    if "model" in config and "model" not in overrides:
      config.model = str(request.getfixturevalue("skipgram_path"))
    config.update_from_flattened_dict(
      {field.replace("__", "."): value for field, value in overrides.items()}
    )
    module = importlib.import_module(f"experiments.{name}")
    harness.run_in_directory(module.run_experiment, config, tmp_path)
    assert (tmp_path / "results.md").read_text().startswith("**A smoke run")
    results = json.loads((tmp_path / "results.json").read_text())
    return results if name == "train" else list(results.values())

  return run_experiment
