import json

import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.evaluation import comparison
from refit_jax.evaluation import scorers
from refit_jax.lexicon import semcor
from refit_jax.sense_model.inventory import TrainingText
from refit_jax.tasks import leakage
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence
from tests import conftest

SENSES = [
  {"id": "shore", "lemma": "bank", "example": "river mud [bank] reed"},
  {"id": "firm", "lemma": "bank", "example": "loan cash bank debt"},
]
GOLD = [
  {"text": "River, mud  [bank] reed.", "sense": "shore"},
  {"text": "loan cash [bank] debt", "sense": "firm"},
  {"text": "water stream [bank]", "sense": "shore"},
]


@pytest.mark.parametrize(
  ("label", "expected"),
  [
    ("car.n.01", 100),
    ("auto.n.01", 100),
    ("car%1:06:00::", 100),
    ("car.n.02", 0),
  ],
)
def test_any_name_of_the_gold_synset_counts(bundled, label, expected):
  report = refit_jax.evaluate(
    bundled, [{"text": "the [auto] skidded", "sense": label}]
  )
  assert report["accuracy"]["value"] == expected
  assert report["first_sense"]["value"] == expected


def test_a_gold_row_may_name_its_target_by_lemma(bundled):
  row = {"text": "Two cranes lifted the steel beam.", "sense": "crane.n.04"}
  marked = row | {"text": "Two [cranes] lifted the steel beam."}
  assert refit_jax.evaluate(
    bundled, [row | {"lemma": "crane"}, {}]
  ) == refit_jax.evaluate(bundled, [marked])


def test_one_row_is_not_significant(bundled):
  row = {"text": "the [bank] lends money at interest", "sense": "bank.n.02"}
  gain = refit_jax.evaluate(bundled, [row])["gain"]
  assert (gain["value"], gain["p_value"]) == (100, 1) and gain["low"] < 0


def test_resample_chooses_the_clusters(cli, tmp_path):
  row = {"text": "the [bank] lends money at interest", "sense": "bank.n.02"}
  lines = (json.dumps(row | {"document": n // 2}) + "\n" for n in range(8))
  (path := tmp_path / "x.jsonl").write_text("".join(lines))
  for unit, count in (("lemma", 1), ("auto", 4), ("document", 4), ("row", 8)):
    (report,) = cli(
      "evaluate", f"--input={path}", f"--resample={unit}", "--json"
    ).rows
    assert report["cluster_count"] == count
    assert report["gain"]["p_value"] == 2 / 2**count
  assert "lemma" in cli("evaluate", f"--input={path}", "--resample=x").error


@pytest.mark.usefixtures("wordnet_glosses")
def test_inventory_examples_are_excluded(any_model):
  for with_wordnet in (False, True):
    inventory = any_model.inventory(SENSES, with_wordnet=with_wordnet)
    report = refit_jax.evaluate(any_model, GOLD, inventory)
    assert (report["uses"], report["excluded_training_examples"]) == (1, 2)
  with pytest.raises(RefitError, match="all 2 are left out"):
    refit_jax.evaluate(any_model, GOLD[:2], inventory)


def test_model_training_examples_are_excluded(toy):
  model = refit_jax.build(inventory=SENSES, encoder=toy.resolve_encoder(""))
  assert refit_jax.evaluate(model, GOLD)["excluded_by_source"] == {
    TrainingText.ENTRIES: 2
  }


def test_wordnet_examples_are_excluded_only_if_trained_on(bundled, refit):
  conftest.require_nltk("wordnet")
  rows = [
    {"text": text, "sense": "bank.n.01"}
    for text in ("They pulled the canoe up on the [bank] .", "a muddy [bank]")
  ]
  models = (bundled, refit, bundled.with_options(wordnet_examples=False))
  assert [refit_jax.evaluate(m, rows)["uses"] for m in models] == [1, 1, 2]


def test_semcor_is_training_text_of_a_contextual_model(contextual):
  conftest.require_nltk("semcor")
  training_target = semcor.load_documents()[0].labeled[3].occurrence
  targets = [
    training_target,
    Occurrence(*spans.get_sentence_span(training_target)),
    Occurrence("a bank", 2, 6),
  ]
  overlap = leakage.find_overlap(contextual.default_inventory, targets)
  assert overlap.sources == [TrainingText.SEMCOR, TrainingText.SEMCOR, None]


def test_all_keeps_its_official_scores(bundled):
  path = conftest.require_data("raganato") / "ALL/ALL.data.xml"
  report = refit_jax.evaluate(bundled, path)
  assert (report["uses"], round(report["first_sense"]["value"], 1)) == (
    7253,
    65.2,
  )
  # Resampling rows would give 2.2.
  assert 3.5 < report["accuracy"]["high"] - report["accuracy"]["low"] < 5.5


def test_report_has_exactly_its_declared_fields(bundled):
  actual = refit_jax.evaluate(
    bundled, [{"text": "a [bank]", "sense": "bank.n.09"}]
  )
  (word,) = actual["words"]
  for value, declared in (
    (actual["accuracy"], comparison.Estimate),
    (actual["gain"], scorers.Gain),
    (word, scorers.WordSummary),
    (word["confusions"][0], scorers.Confusion),
  ):
    assert value.keys() == declared.__required_keys__


@pytest.mark.parametrize(("count", "expected"), [(5, "document"), (6, "lemma")])
def test_default_unit_depends_on_the_lemma_count(bundled, count, expected):
  lemmas = ("bank", "bass", "crane", "mouse", "plant", "seal")[:count]
  rows = [{"text": f"one [{w}] here", "sense": f"{w}.n.01"} for w in lemmas]
  assert refit_jax.evaluate(bundled, rows)["resample"] == expected


@pytest.mark.parametrize("label", [1.0, "1.0"])
def test_float_label_matches_an_integer_id(bundled, label):
  senses = bundled.inventory([{"id": 1, "lemma": "bank", "gloss": "a shore"}])
  rows = [{"text": "a river [bank]", "sense": label}]
  assert refit_jax.evaluate(bundled, rows, senses)["accuracy"]["value"] == 100
