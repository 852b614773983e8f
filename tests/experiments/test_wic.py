import json
import shutil

import numpy as np
import pytest

from experiments import wic
from refit_jax import RefitError
from tests import conftest

# The first sentence is one of WordNet's examples.
SEEN_PAIR = {
  "sentence1": "They pulled the canoe up on the [bank] .",
  "sentence2": "river mud [bank]",
}


@pytest.fixture(autouse=True)
def stub_semcor_digests(monkeypatch):
  """The leakage check would otherwise parse the installed SemCor."""
  monkeypatch.setattr("refit_jax.tasks.leakage._load_semcor_digests", list)


def write_training_pairs(path, pairs):
  """Writes 60 copies of `SEEN_PAIR`, followed by the labeled `pairs`."""
  rows = [SEEN_PAIR | {"label": bool(index % 2)} for index in range(60)]
  for pair, label in pairs:
    first, second = (
      f"{x.text[x.sentence[0] : x.start]}[{x.word}]{x.text[x.end : x.sentence[1]]}"
      for x in pair
    )
    rows.append({"sentence1": first, "sentence2": second, "label": label})
  path.write_text("\n".join(map(json.dumps, rows)))
  return str(path)


@pytest.mark.parametrize("builds_lmms", [False, True])
def test_wic_beats_chance_and_writes_predictions(
  run_smoke, toy, tmp_path, builds_lmms
):
  systems, subsets, (fitting,) = run_smoke(
    "wic", encoder=toy.resolve_encoder("") if builds_lmms else ""
  )
  assert min(row["Dev accuracy"]["value"] for row in systems) > 60
  assert len(subsets) == 15 and fitting["Used for fitting"] == 100
  predictions = (tmp_path / "predictions/test.txt").read_text().split()
  assert set(predictions) == {"T", "F"}


@pytest.mark.parametrize(
  ("unseen_count", "min_count", "max_count"), [(10, 0, 0), (100, 85, 100)]
)
def test_wic_fits_only_on_unseen_pairs_and_scores_the_stored_classifier(
  run_smoke, toy, refit, tmp_path, unseen_count, min_count, max_count
):
  conftest.require_nltk("wordnet")
  record = refit.sense_model.training["same_classifier"]
  model = type(refit)(refit.saved._replace(same_classifier=record))
  model.save(tmp_path / "model")
  train = write_training_pairs(
    tmp_path / "train.jsonl", toy.load_wic("train")[:unseen_count]
  )
  systems, *_, (fitting,) = run_smoke(
    "wic", model=str(tmp_path / "model"), train=train
  )
  assert min_count <= fitting["Used for fitting"] <= max_count
  assert len(systems) == (4 if max_count else 2)
  pairs, labels = zip(*toy.load_wic("dev"), strict=True)
  predictions = [row["same"] for row in model.same(*zip(*pairs, strict=True))]
  accuracy = 100 * np.equal(predictions, labels).mean()
  assert systems[1]["Dev accuracy"]["value"] == pytest.approx(accuracy)


def test_wic_rejects_a_model_that_did_not_omit_its_sentences(
  run_smoke, refit, refit_path, tmp_path
):
  path = shutil.copytree(refit_path, tmp_path / "model")
  training = refit.sense_model.training | {"excluded_sentences": None}
  conftest.edit_manifest(path, training=training)
  with pytest.raises(RefitError, match="all of WordNet's examples"):
    run_smoke("wic", model=str(path))


def test_select_stratified_restores_the_label_proportions():
  labels = np.arange(30) < 10
  is_eligible = (np.arange(30) < 9) | (np.arange(30) >= 24)
  mask = wic.select_stratified(labels, is_eligible)
  assert (mask[labels].sum(), mask[~labels].sum()) == (3, 6)
  assert is_eligible[mask].all()
