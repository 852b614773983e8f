import pytest

from refit_jax import RefitError
from refit_jax.evaluation import statistics


def test_train_beats_unigram_and_never_overwrites_a_model(run_smoke):
  results = run_smoke("train")
  assert results["heldout"]["model"] > results["heldout"]["unigram"]
  assert run_smoke("train") == results
  with pytest.raises(RefitError, match="another config"):
    run_smoke("train", seed=1)


def test_scws_correlates_with_ratings(run_smoke):
  table_1a, claims, _, table_1b = run_smoke("scws")
  assert table_1a[0]["RefittedSim"]["low"] > 40
  assert (len(table_1a), len(claims)) == (5, 3)
  assert {row["Source"] for row in table_1b} == {"measured", "cited"}


def test_wsd_beats_first_sense_and_writes_key_files(run_smoke, tmp_path):
  recall = {row["Method"]: row["Recall"] for row in run_smoke("wsd")[0]}
  for method in ("Refitted-S AdaGram", "Mapped AdaGram"):
    assert recall[method] > recall["First sense"] + 20
  key_file = tmp_path / "keys/refitted-s-adagram.senseval2.key"
  lines = key_file.read_text().splitlines()
  assert len(lines) == 20 and lines[0].startswith("d10.s0.t0 ")


def test_wsi_recovers_generated_senses(run_smoke):
  assert run_smoke("wsi")[0][0]["ARI x 100"]["value"] > 70


def test_lbfgs_overfits_its_example(run_smoke, tmp_path):
  refitting, _, fitted, *_ = run_smoke("lbfgs")[0]
  assert fitted["Example's likelihood"] > refitting["Example's likelihood"]
  assert fitted["Other uses' likelihood"] < refitting["Other uses' likelihood"]
  assert (tmp_path / "iterations.png").stat().st_size


def test_annotate_beats_first_sense_and_resamples_lemmas(run_smoke, toy):
  ((first, model),) = run_smoke("annotate")
  assert model["From raw text"]["value"] > first["From raw text"]["value"] + 20
  check_interval_is_clustered(first["With gold tags"], len(toy.load_raganato()))


def test_bundle_fits_its_size_limit_and_resamples_lemmas(
  run_smoke, toy, tmp_path
):
  (model,), (tuning,), (tagger,) = run_smoke(
    "bundle", decision_temperatures=(2.0,)
  )
  assert model["Bytes"] <= 6000 and tagger["All words"]["value"] > 95
  assert (tmp_path / "data/english/wordnet_weights.npy").exists()
  check_interval_is_clustered(tuning["Accuracy"], len(toy.held_out))


def check_interval_is_clustered(score, item_count):
  """Three lemmas give a wider interval than `item_count` independent items."""
  correct_count = round(score["value"] * item_count / 100)
  independent = statistics.estimate_accuracy(
    [i < correct_count for i in range(item_count)]
  )
  assert score["low"] < independent.low - 1
