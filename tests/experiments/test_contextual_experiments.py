import pytest

from experiments.lib import grid_models
from experiments.lib import harness


def test_lmms_reports_every_table(run_smoke):
  stages, layers, templates, uninformed, probe = run_smoke("lmms")
  assert stages[0]["ALL"]["value"] > 80
  assert [row["Vectors from"] for row in stages[-2:]] == ["+ gloss", "+ static"]
  assert list(map(len, (layers, templates, uninformed, probe))) == [3, 3, 3, 12]


def test_refit_ablates_the_parts_in_config_without(run_smoke):
  ((full, _, ablated),) = run_smoke("refit", without="tagged_means")
  assert (
    full["Held-out SemCor"]["value"] > 60 and full["ALL, gain"]["value"] == 0
  )
  assert ablated["Model"] == "No tagged means"


def test_refit_sense_pool_reads_no_test_set(toy, monkeypatch):
  monkeypatch.setattr(type(toy), "load_raganato", None)
  real, smoke = (
    grid_models.select_sense_pool(harness.load_config("refit", variant), toy)
    for variant in ("default", "smoke")
  )
  assert len(real) == len(toy.wordnet)
  assert set(map(toy.wordnet.get_lemma, smoke)) == {"bank", "bass", "plant"}


def test_oneshot_learns_senses_from_examples(run_smoke):
  systems, (before, after), (summary,) = run_smoke("oneshot", parts="semcor")
  assert (summary["Words"], summary["Chance"], len(systems)) == (2, 50, 7)
  assert systems[0]["2"]["value"] > 80
  assert before["That sense"]["value"] == 0 < after["That sense"]["value"]


def test_calibration_partitions_the_test_set(
  run_smoke, contextual_path, tmp_path
):
  ((overall, _, first, other, _),) = run_smoke(
    "calibration", baseline=str(contextual_path)
  )
  assert first["Count"] + other["Count"] == overall["Count"] == 100
  gain = overall["Model"]["value"] - overall["Baseline"]["value"]
  assert overall["Gain"]["value"] == pytest.approx(gain)
  assert (tmp_path / "reliability.png").stat().st_size


def test_search_by_refitting_beats_keyword_search(run_smoke, refit_path):
  rows, timings = run_smoke("search", contextual_model=str(refit_path))
  scores = {
    row["System"]: row["Same word (100 queries)"]["value"] for row in rows
  }
  assert scores["Skip-gram, refitted"] > scores["Keyword"] + 20
  assert scores["Skip-gram, one vector a word"] == pytest.approx(
    scores["Keyword"], abs=5
  )
  assert len(rows) == 8 and timings[0]["Senses"] == 2


def test_oneshot_scores_glossaries(run_smoke, refit_path):
  (definition, example), (added,), methods = run_smoke(
    "oneshot", parts="glossaries", glossary_model=str(refit_path)
  )
  assert (definition["Entry"], example["Terms"]) == ("Definition", 3)
  for measure in ("accuracy", "AUC of none"):
    scores = [example[f"{x}: {measure}"] for x in ("Model", "Sentence encoder")]
    assert scores[0]["value"] > scores[1]["value"] > 50
  assert added["Recall"]["value"] > 0 and len(methods) == 3
