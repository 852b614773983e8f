import json
import pathlib
import shutil

import pytest
from safetensors import numpy as safetensors


@pytest.fixture
def directory(toy, tmp_path):
  """A copy of the generated BERT, which a test can modify."""
  return pathlib.Path(
    shutil.copytree(toy.resolve_encoder(""), tmp_path / "encoder")
  )


@pytest.fixture
def sharded_directory(directory):
  tensors = safetensors.load_file(directory / "model.safetensors")
  (directory / "model.safetensors").unlink()
  weight_map = {
    name: f"model-{index % 2}.safetensors" for index, name in enumerate(tensors)
  }
  for file in set(weight_map.values()):
    shard = {name: t for name, t in tensors.items() if weight_map[name] == file}
    safetensors.save_file(shard, directory / file)
  (directory / "model.safetensors.index.json").write_text(
    json.dumps({"weight_map": weight_map})
  )
  return directory
