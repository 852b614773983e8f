import json

import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax.tasks import leakage
from refit_jax.text import spans
from refit_jax.training import user_data

SHORE, FIRM = "bank%1:17:01::", "bank%1:14:00::"
# In this domain, the topic of money has a sense that the model never saw.
BUILDING = "bank%1:06:00::"


def generate_rows(seed, labels):
  return [
    spans.get_sentence_span(item.occurrence)._asdict()
    | {"pos": "n", "sense": labels[item.senses[0]]}
    for item in generated.generate_occurrences(seed, 150)
    if item.senses[0] in labels
  ]


def write_rows(path, rows):
  path.write_text("\n".join(map(json.dumps, rows)))
  return path


def compute_accuracy(model, rows):
  pairs = zip(model.disambiguate(rows), rows, strict=True)
  return np.mean([actual["sense"] == row["sense"] for actual, row in pairs])


@pytest.mark.parametrize("name", ["refit", "contextual"])
def test_built_model_learns_a_domain_and_keeps_other_senses(
  request, cli, tmp_path, monkeypatch, name
):
  monkeypatch.setattr(leakage, "_load_semcor_digests", lambda: np.zeros(0))
  base_path, labels = (
    request.getfixturevalue(f"{name}_path"),
    {SHORE: SHORE, FIRM: BUILDING},
  )
  rows = generate_rows(60, labels)
  unknown = [rows[0] | {"sense": key} for key in ("bank%9", "dog%1:05:00::")]
  result = cli(
    "build",
    f"--model={base_path}",
    f"--labeled_data={write_rows(tmp_path / 'a.jsonl', rows)}",
    f"--labeled_data={write_rows(tmp_path / 'b.jsonl', unknown)}",
    f"--output={tmp_path / 'model'}",
  )
  assert result.error is None
  assert "bank%9 (1), dog%1:05:00:: (1)" in result.err
  assert "2 with no known sense" in result.err
  assert (
    f"adapted to {len(rows)} labeled occurrences. Accuracy on" in result.err
  )
  base, model = map(refit_jax.load, (base_path, tmp_path / "model"))
  (record,) = model.sense_model.training["labeled_data"]
  assert record["after"][0] > record["before"][0] + 20
  test_rows = generate_rows(61, labels)
  assert compute_accuracy(base, test_rows) < 0.5
  assert compute_accuracy(model, test_rows) > 0.72
  before, after = base.sense_model, model.sense_model
  changed = (before.table.vectors != after.table.vectors).any(1).nonzero()[0]
  assert {after.senses.get_name(row).key for row in changed} == {
    SHORE,
    BUILDING,
  }
  report = refit_jax.evaluate(model, rows[:5] + test_rows)
  assert report["excluded_training_examples"] == 5


def test_base_weight_protects_frequent_senses_from_a_few_conflicting_labels(
  refit, monkeypatch
):
  monkeypatch.setattr(leakage, "_load_semcor_digests", lambda: np.zeros(0))
  conflicting = generate_rows(60, {FIRM: BUILDING})[:8]
  test_rows = generate_rows(61, {FIRM: FIRM})
  accuracies = []
  for base_weight in (0, 10):
    model = refit_jax.build(
      model=refit, labeled_data=conflicting, base_weight=base_weight
    )
    accuracies.append(compute_accuracy(model, test_rows))
  assert accuracies[0] < 0.5 < accuracies[1]
  assert accuracies[1] == compute_accuracy(refit, test_rows)


def test_competing_counts_equal_a_sum_over_the_other_senses(refit):
  wordnet = refit.wordnet
  sense_ids = np.random.default_rng(0).choice(wordnet.counts.nonzero()[0], 50)
  expected = [
    sum(
      int(wordnet.counts[other])
      for other in wordnet.get_sense_ids(
        wordnet.get_lemma(s), wordnet.get_pos(s)
      )
      if other != s
    )
    for s in sense_ids.tolist()
  ]
  actual = user_data._count_competing_occurrences(refit.sense_model, sense_ids)
  assert any(expected) and actual.tolist() == expected


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1"])
def test_invalid_base_weight_is_rejected(value):
  with pytest.raises(refit_jax.RefitError, match="base_weight"):
    user_data.resolve_base_weight(value)


def test_inventory_build_takes_labels_with_its_ids(toy, tmp_path):
  inventory = [{"id": n, "lemma": "bank", "gloss": "the"} for n in ("a", "b")]
  labels = {SHORE: "a", FIRM: "b"}
  refit_jax.build(
    tmp_path / "model",
    encoder=toy.resolve_encoder(""),
    inventory=inventory,
    labeled_data=generate_rows(60, labels),
  )
  model = refit_jax.load(tmp_path / "model")
  assert compute_accuracy(model, generate_rows(61, labels)) > 0.75


def test_invalid_combinations_are_rejected(refit, skipgram):
  rows = generate_rows(60, {SHORE: SHORE})
  for arguments, message in (
    ({"model": refit}, "needs --labeled_data"),
    ({"base_weight": 0}, "--base_weight needs"),
    ({"model": refit, "labeled_data": rows, "dim": 8}, "remove the --config"),
    ({"model": skipgram, "labeled_data": rows}, "induced senses"),
    ({"labeled_data": [rows[0] | {"sense": "a"}]}, "none of the labels"),
  ):
    with pytest.raises(refit_jax.RefitError, match=message):
      refit_jax.build(**arguments)
