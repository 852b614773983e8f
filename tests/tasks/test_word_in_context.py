import dataclasses
import json

import pytest

from refit_jax import RefitError
from refit_jax.tasks import leakage
from refit_jax.tasks import word_in_context
from tests import conftest

SEEN = {
  "sentence1": "They pulled the canoe up on the [bank] .",
  "sentence2": "river mud [bank]",
}


UNSEEN = SEEN | {"sentence1": "loan cash [bank]"}


@pytest.mark.parametrize("repeats", [1, 60])
def test_only_labeled_training_examples_are_rejected(
  cli, refit_path, tmp_path, repeats
):
  conftest.require_nltk("wordnet")
  rows = [SEEN, SEEN | {"label": False}, UNSEEN | {"label": False}] * repeats
  (path := tmp_path / "x.jsonl").write_text("\n".join(map(json.dumps, rows)))
  result = cli("same", f"--model={refit_path}", f"--input={path}", "--json")
  assert [r["same"] is None for r in result.rows] == [
    False,
    True,
    False,
  ] * repeats
  assert [r["has_training_example"] for r in result.rows[:3:2]] == [True, False]
  assert "WordNet's examples" in result.rows[1]["error"]


def test_wic_label_file_marks_pairs_as_labeled(cli, tmp_path):
  (inventory := tmp_path / "senses.tsv").write_text(
    "id\tlemma\texample\nshore\tbank\ta muddy [bank]\n"
  )
  (path := tmp_path / "x.data.txt").write_text(
    "bank\tN\t2-1\tA muddy bank .\tthe bank\n"
  )
  command = ("same", f"--input={path}", f"--inventory={inventory}", "--json")
  assert cli(*command).rows[0]["same"] is True
  (tmp_path / "x.gold.txt").write_text("T\n")
  assert "the inventory's examples" in cli(*command).rows[0]["error"]


@pytest.mark.parametrize("unseen_count", [0, 200])
def test_check_unseen_rejects_one_example_at_any_size(refit, unseen_count):
  conftest.require_nltk("wordnet")
  pairs = list(
    map(word_in_context.parse_pair, [UNSEEN] * unseen_count + [SEEN])
  )
  with pytest.raises(
    RefitError, match=f"1 of {len(pairs)} .*wordnet_examples=False"
  ):
    word_in_context.check_unseen(refit.pair_inventory, pairs)


def test_python_api_rejects_labeled_training_examples(skipgram):
  senses = [{"id": "shore", "lemma": "bank", "example": SEEN["sentence2"]}]
  rows = skipgram.same(
    [SEEN, SEEN | {"label": True}], inventory=skipgram.inventory(senses)
  )
  assert [row["same"] for row in rows] == [True, None]


def test_same_accepts_identical_occurrences_and_reports_back_off(bundled):
  occurrences = [
    "She will [take] the train to work",
    "a [run]",
    "[Make] a mess of it",
  ]
  assert all(row["same"] for row in bundled.same(occurrences, occurrences))
  assert bundled.same("a [mugwump] voted", "the [mugwump] sat")["backed_off"]


def test_training_example_is_rejected_for_fitting_and_scoring(refit):
  conftest.require_nltk("wordnet")
  rows = [SEEN | {"label": True}, UNSEEN | {"label": False}]
  with pytest.raises(RefitError, match="1 of 2 pairs .*wordnet_examples=False"):
    refit.with_same_classifier(rows)
  seen, unseen = refit.same(rows)
  assert seen["same"] is None and "wordnet_examples=False" in seen["error"]
  assert unseen["same"] is not None


def test_semcor_sentences_are_masked_unless_all_pairs_have_one(
  refit, monkeypatch
):
  pairs = list(map(word_in_context.parse_pair, [SEEN, UNSEEN]))
  digests = leakage.hash_targets(pairs[0][:1])
  monkeypatch.setattr(leakage, "_load_semcor_digests", lambda: digests)
  model = dataclasses.replace(refit.sense_model, training={})
  with pytest.warns(match="1 of 2 pairs are left out"):
    assert word_in_context.check_unseen(model.inventory, pairs).tolist() == [
      False,
      True,
    ]
  with pytest.raises(RefitError, match="1 of 1 pairs .*SemCor"):
    word_in_context.check_unseen(model.inventory, pairs[:1])
