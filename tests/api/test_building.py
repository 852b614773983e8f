import json

import numpy as np
import pytest

import refit_jax
from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.runtime import distributed

ROWS = [
  {"id": "côte", "lemma": "bank", "example": "river shore [bank] mud"},
  {"id": "firm", "lemma": "bank", "example": "money loan [bank] cash"},
]


def test_inventory_rows_match_a_file_in_its_own_encoding(cli, toy, tmp_path):
  text = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)
  (tmp_path / "a.jsonl").write_text(text, encoding="cp1252")
  result = cli(
    "build",
    f"--inventory={tmp_path}/a.jsonl",
    "--inventory_encoding=cp1252",
    f"--encoder={toy.resolve_encoder('')}",
    f"--output={tmp_path}/model",
  )
  assert result.error is None
  model = refit_jax.build(encoder=toy.resolve_encoder(""), inventory=ROWS)
  np.testing.assert_array_equal(
    model.sense_model.table.vectors,
    refit_jax.load(tmp_path / "model").sense_model.table.vectors,
  )
  assert model.disambiguate(ROWS[0]["example"])["sense"] == "côte"
  with pytest.raises(refit_jax.RefitError, match="no rows"):
    refit_jax.build(encoder=toy.resolve_encoder(""), inventory=[])


def test_static_vectors_and_corpus_obey_their_flags(
  cli, toy, tmp_path, monkeypatch
):
  monkeypatch.setattr(nltk_data, "require_corpora", lambda *names: None)
  wordnet = toy.wordnet
  monkeypatch.setattr(semcor, "load_documents", toy.load_semcor)
  monkeypatch.setattr(princeton, "load_wordnet", lambda: wordnet)
  (tmp_path / "a.vec").write_text("Bank 1 0\nbank 3 4\n", "utf-16-le")
  (tmp_path / "a.jsonl").write_text(
    '{"title": "bass", "words": "bank"}', "utf-16-le"
  )
  result = cli(
    "build",
    "--method=lmms",
    f"--corpus={tmp_path}/a.jsonl",
    "--text_field=words",
    f"--config.static={tmp_path}/a.vec",
    "--encoding=utf-16-le",
    f"--encoder={toy.resolve_encoder('')}",
    f"--output={tmp_path}/model",
  )
  assert result.error is None
  vectors = refit_jax.load(tmp_path / "model").sense_model.table.vectors
  expected = [[0.6, 0.8]] * len(
    princeton.load_wordnet().collect_sense_ids(["bank"])
  )
  np.testing.assert_allclose(vectors[:, :2], expected, atol=1e-3)


def test_train_joins_the_cluster_before_training(monkeypatch):
  def join_cluster(*arguments):
    raise refit_jax.RefitError(f"joined {arguments}")

  with pytest.raises(refit_jax.RefitError, match="need --coordinator"):
    refit_jax.train("missing", process=0)
  monkeypatch.setattr(distributed, "join_cluster", join_cluster)
  with pytest.raises(refit_jax.RefitError, match=r"joined \('auto', 2, 1\)"):
    refit_jax.train("missing", coordinator="auto", processes=2, process=1)
