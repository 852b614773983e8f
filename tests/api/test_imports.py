import re

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.contextual.config import BuildConfig
from refit_jax.text import spans
from refit_jax.training import lmms

SPANS = [spans.Span("river shore bank", 12, 16)]
WEIGHTS = [0.1, 0, 0.6, 0.3, 0]


@pytest.fixture(scope="module")
def layer_vectors(toy):
  configs = [BuildConfig(layers=(layer,)) for layer in range(5)]
  encoders = [lmms.open_encoder(toy.resolve_encoder(""), c) for c in configs]
  return np.concatenate([encoder.encode(SPANS) for encoder in encoders])


@pytest.fixture
def source(tmp_path):
  (tmp_path / "a.txt").write_text("bank%1:14:00::" + " 0.5" * 32 + "\n")
  return tmp_path / "a.txt"


@pytest.mark.parametrize(
  ("flags", "weights", "message"),
  [
    ([], [0, 1, 1, 1, 1], "sum of layers 1, 2, 3, 4 of .*: assumed"),
    (["layers=-2,0"], [1, 0, 0, 1, 0], "sum of layers 0, 3 of .*: as given"),
    (["layer_weights=.1,0,.6,.3,0"], WEIGHTS, "weights 0.1, 0, 0.6, 0.3, 0"),
    (["layer_weights=weights.txt"], WEIGHTS, "weights 0.1, 0, 0.6, 0.3, 0"),
    (
      ["layers=-1,1", "layer_weights=3,1"],
      [0, 1, 0, 0, 3],
      "1, 4 with weights 1, 3",
    ),
  ],
)
def test_queries_use_the_printed_layers(
  cli, toy, source, layer_vectors, monkeypatch, flags, weights, message
):
  monkeypatch.chdir(source.parent)
  source.with_name("weights.txt").write_text("\n".join(map(str, WEIGHTS)))
  result = cli(
    "import",
    "--format=lmms",
    f"--input={source}",
    f"--encoder={toy.resolve_encoder('')}",
    "--output=model",
    *(f"--config.{flag}" for flag in flags),
  )
  assert result.error is None and re.search(message, result.err)
  actual = refit_jax.load("model").sense_model.embed(SPANS)[0]
  np.testing.assert_allclose(actual, weights @ layer_vectors, atol=1e-4)


def test_npz_export_records_layers_and_weights(toy, source, tmp_path):
  options = {"format": "lmms", "encoder": toy.resolve_encoder("")}
  model = refit_jax.import_model(
    source, tmp_path / "model", layer_weights=np.array(WEIGHTS), **options
  )
  saved, path = refit_jax.load(tmp_path / "model"), tmp_path / "a.npz"
  assert saved.export(path, "lmms") == (1, 1)
  assert (
    refit_jax.import_model(path, **options).sense_model.encoder
    == model.sense_model.encoder
  )
  with pytest.raises(RefitError, match="was made with layers 0, 1"):
    refit_jax.import_model(path, layers=[-1], **options)
  with pytest.raises(RefitError, match="exists"):
    saved.export(path, "lmms")


@pytest.mark.parametrize(
  ("options", "message"),
  [
    ({"layer_weights": [1, 2]}, "has 2 values; expected 5"),
    ({"layer_weights": [0] * 5}, "not all 0"),
    ({"layer_weights": [np.nan] * 5}, "finite"),
    ({"layer_weights": "missing.txt"}, "missing.txt"),
    ({"layers": "-1"}, "expected integers"),
    ({"layers": [9]}, "9"),
  ],
)
def test_invalid_layers_are_rejected(toy, source, options, message):
  with pytest.raises(RefitError, match=message):
    refit_jax.import_model(
      source, format="lmms", encoder=toy.resolve_encoder(""), **options
    )


def test_export_writes_the_vectors_of_an_inventory(skipgram, tmp_path):
  entries = [
    {"id": "land", "lemma": "bank", "example": "river [bank] mud"},
    {"id": "none", "lemma": "zzqx", "example": "river [zzqx] mud"},
  ]
  with pytest.warns(match="Headwords"):
    inventory = skipgram.inventory(entries)
  counts = skipgram.export(tmp_path / "a.txt", inventory=inventory)
  assert (counts.vector_count, counts.sense_count) == (1, 2)
  header, line = (tmp_path / "a.txt").read_text().splitlines()
  key, *values = line.split()
  assert (header, key) == (f"1 {skipgram.dim}", "land")
  np.testing.assert_allclose(
    np.float32(values), inventory.vector("land"), atol=1e-5
  )
  counts = skipgram.export(tmp_path / "a.txt", overwrite=True)
  assert counts.sense_count == skipgram.sense_model.senses.count


def test_unknown_format_is_rejected(skipgram, source):
  with pytest.raises(RefitError, match="'glove'"):
    refit_jax.import_model(source, format="glove")
  with pytest.raises(RefitError, match="'glove'"):
    skipgram.export(source.with_name("b.txt"), "glove")
