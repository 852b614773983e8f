import json

import numpy as np
import pytest

import refit_jax
from refit_jax.api import building
from refit_jax.evaluation import wsd
from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.storage import checkpoints
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence

CONFIG = {
  "gloss_encoder": "",
  "dim": 16,
  "precision": "float32",
  "layers": (2,),
  "trained_layers": 1,
  "rank": 4,
  "tuning_epochs": 2,
  "learning_rate": 0.01,
  "batch_tokens": 512,
  "dropout": 0.1,
  "max_uses": 0,
  "wordnet_examples": False,
}


def split_sentences(labeled):
  """A random encoder cannot tell a target's sentence from its neighbors."""
  return [
    item._replace(
      occurrence=Occurrence(*spans.get_sentence_span(item.occurrence), pos="n")
    )
    for item in labeled
  ]


@pytest.fixture(scope="module")
def build_model(toy, tmp_path_factory):
  corpus = tmp_path_factory.mktemp("finetune") / "corpus.txt"
  corpus.write_text("bank bass plant")
  wordnet = toy.wordnet
  documents = [
    document._replace(labeled=split_sentences(document.labeled))
    for document in toy.load_semcor()[:11]
  ]

  def build(output, **changes):
    with pytest.MonkeyPatch.context() as patch:
      patch.setattr(nltk_data, "require_corpora", lambda *names: None)
      patch.setattr(semcor, "load_documents", lambda: documents)
      patch.setattr(princeton, "load_wordnet", lambda: wordnet)
      encoder = toy.resolve_encoder("")
      return building.build(
        output, "finetune", encoder, corpus=corpus, **CONFIG | changes
      )

  return build


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
  return tmp_path_factory.mktemp("finetuned") / "model"


@pytest.fixture(scope="module")
def model(build_model, model_path):
  return build_model(model_path)


def test_seeded_build_reaches_its_accuracy(toy, model):
  training = model.sense_model.training
  first, *_, last = training["curve"]
  assert (first["epoch"], last["epoch"]) == (0, 2)
  assert last["loss"] < min(first["loss"] / 3, 0.015)
  assert training["heldout"]["accuracy"] > 99
  assert training["frozen_heldout"]["uses"] == 120
  labeled = split_sentences(toy.load_task7())
  predictions = wsd.predict_keys(model.default_inventory, labeled)
  assert predictions.compute_correct_mask(labeled).mean() > 0.97


def test_same_uses_a_classifier_from_held_out_documents(model):
  rows = model.same(
    ["river shore mud [bank] water reed stream flood"] * 2,
    [
      "canoe flood mud [bank] shore water",
      "money loan [bank] cash debt teller",
    ],
  )
  assert [(row["same"], row["method"]) for row in rows] == [
    (True, "classifier"),
    (False, "classifier"),
  ]


def test_saved_model_stores_a_difference_and_gives_the_same_results(
  toy, model, model_path
):
  manifest = json.loads((model_path / "manifest.json").read_text())
  assert manifest["format_version"] == 2
  arrays = manifest["arrays"]
  assert arrays["sense_vectors"]["dtype"] == "uint8"
  names = [name for name in arrays if "encoder" in name]
  assert names
  assert all(name.startswith("difference.encoder.layer.1.") for name in names)
  assert not checkpoints.get_checkpoint_path(model_path).exists()
  occurrences = [item.occurrence for item in toy.load_task7()[:9]]
  loaded = refit_jax.load(model_path)
  # A processor with bfloat16 rounds the loaded encoder's products.
  np.testing.assert_allclose(
    loaded.embed(occurrences), model.embed(occurrences), atol=0.03
  )
  table = loaded.sense_model.table
  np.testing.assert_allclose(
    np.linalg.norm(table.get_vectors(table.sense_ids), axis=1), 1, atol=1e-3
  )


def test_interrupted_build_resumes_to_the_same_model(
  build_model, model, tmp_path, monkeypatch, capsys
):
  write_checkpoint = checkpoints.write_checkpoint

  def write_and_interrupt(path, run_identity, fields, arrays):
    if fields["position"] == 25:  # in the second epoch
      write_checkpoint(path, run_identity, fields, arrays)
      raise KeyboardInterrupt

  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(checkpoints, "write_checkpoint", write_and_interrupt)
    build_model(tmp_path / "model", checkpoint_seconds=0)
  manifest, arrays = build_model(tmp_path / "model").sense_model.serialize()
  assert "Resuming at step 25." in capsys.readouterr().err
  expected = model.sense_model.serialize()
  assert manifest == expected.manifest
  np.testing.assert_equal(arrays, expected.arrays)
