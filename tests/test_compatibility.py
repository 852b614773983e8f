"""Each format version's models and indexes open, with the same predictions.

`python -m tests.test_compatibility` writes the current version's fixture, if there
is none, with the models that need that version. Never replace an earlier one.
"""

import contextlib
import dataclasses
import json
import os
import pathlib
import shutil
import tempfile

import numpy as np
import pytest

from experiments.configs.common import SMOKE_BUILD
from experiments.lib import generated
import refit_jax
from refit_jax.contextual.config import BuildConfig
from refit_jax.formats import registry
from refit_jax.storage import serialization
from refit_jax.training import finetune
from refit_jax.training import refit

FIXTURES = pathlib.Path(__file__).parent / "fixtures"
OCCURRENCES = [
  "river shore mud [bank] water reed",
  "money loan [bank] cash debt",
]
# The models and the indexed models that each version's fixture adds.
MODELS = {
  1: ("skipgram", "lmms", "refit", "inventory"),
  2: ("low_rank", "full_rank"),
}
INDEXES = {1: ("skipgram", "refit"), 2: ("low_rank", "full_rank")}


def compute_outputs(root, version):
  outputs = {}
  for name in MODELS[version]:
    model = refit_jax.load(root / name)
    outputs[name] = [
      *model.embed(OCCURRENCES).ravel().tolist(),
      *(row["probability"] for row in model.disambiguate(OCCURRENCES)),
      model.same(*OCCURRENCES)["probability"],
    ]
  for name in INDEXES[version]:
    hits = refit_jax.open_index(root / f"{name}.index").search(
      OCCURRENCES[0], 3
    )
    outputs[f"{name}.index"] = [
      hit[k] for hit in hits for k in ("score", "line", "start")
    ]
  return outputs


@pytest.mark.parametrize("version", range(1, serialization.FORMAT_VERSION + 1))
def test_saved_models_and_indexes_open(tmp_path, monkeypatch, version):
  shutil.unpack_archive(FIXTURES / f"format{version}.zip", tmp_path)
  monkeypatch.setenv("REFIT_ENCODER", str(tmp_path / "encoder"))
  outputs = compute_outputs(tmp_path, version)
  for name, expected in json.loads(
    (tmp_path / "answers.json").read_text()
  ).items():
    # A processor with bfloat16 rounds the encoder's products.
    np.testing.assert_allclose(
      outputs[name], expected, atol=1e-4 if "skipgram" in name else 0.03
    )


def write_fixture(toy):
  directory = pathlib.Path()
  generated.write_encoder(directory / "encoder", layers=3, dim=16)
  os.environ["REFIT_ENCODER"] = "encoder"
  senses = toy.wordnet.collect_sense_ids(["bank"])
  for name, rank in (("low_rank", 2), ("full_rank", 0)):
    config = BuildConfig(
      (-1,), rank=rank, trained_layers=1, learning_rate=0.01, **SMOKE_BUILD
    ).resolve_defaults("finetune")
    encoder = refit.open_encoder("encoder", config)
    sense_model = finetune.build_model(
      encoder, config, toy.wordnet, toy.load_semcor(), senses
    )
    record = sense_model.encoder | {"name": "encoder"}
    registry.write_model(
      name,
      registry.SavedModel(dataclasses.replace(sense_model, encoder=record)),
    )
  (directory / "text").write_text(
    "river bank mud\nmoney bank loan\nguitar bass\n"
  )
  for name in INDEXES[serialization.FORMAT_VERSION]:
    root = directory / f"{name}.index"
    refit_jax.make_index("text", root, name)
    # A file's key is its absolute path, which must not be stored.
    manifest = serialization.read_artifact(root, "index").manifest
    serialization.write_manifest(
      root,
      "index",
      manifest | {"files": {"text": next(iter(manifest["files"].values()))}},
    )
  (directory / "answers.json").write_text(
    json.dumps(compute_outputs(directory, serialization.FORMAT_VERSION))
  )


if __name__ == "__main__":
  name = FIXTURES.resolve() / f"format{serialization.FORMAT_VERSION}"
  assert not name.with_suffix(".zip").exists()
  with (
    tempfile.TemporaryDirectory() as work,
    tempfile.TemporaryDirectory() as root,
    contextlib.chdir(root),
  ):
    write_fixture(generated.Generated(pathlib.Path(work)))
    shutil.make_archive(str(name), "zip")
