import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax import RefitError
from tests import conftest
from tests import oracles

EXAMPLES = conftest.ROOT / "examples"


ROWS = [
  {
    "id": "shore",
    "lemma": "bank",
    "example": "river shore mud [bank] water reed",
  },
  {
    "id": "firm",
    "lemma": "bank",
    "example": "money loan credit bank cash debt",
  },
]


def test_one_example_defines_a_sense(any_model):
  inventory = any_model.inventory(ROWS)
  rows = any_model.disambiguate(
    ["mud river water [bank] shore", "cash money debt [bank] loan"], inventory
  )
  assert [row["sense"] for row in rows] == ["shore", "firm"]
  assert not any_model.same(
    ROWS[0]["example"], "cash money debt [bank] loan", inventory
  )["same"]


def test_sense_vector_is_mean_of_refitted_examples(skipgram):
  inventory = skipgram.inventory()
  inventory.add("shore", "bank", "river [bank]")
  inventory.add("shore", example="loan banks mud")
  inventory.add("firm", "bank", gloss="money cash")
  weights = skipgram.sense_model.weights
  examples = [
    oracles.refit(weights, "bank", c) for c in (["river"], ["loan", "mud"])
  ]
  np.testing.assert_allclose(
    inventory.vector("shore"), np.mean(examples, 0), atol=1e-5
  )
  np.testing.assert_allclose(
    inventory.vector("firm"),
    oracles.refit(weights, "bank", ["money", "cash"]),
    atol=1e-5,
  )


def test_loading_lists_unknown_and_confusable_senses(skipgram):
  extra_rows = [
    ROWS[0] | {"id": "twin"},
    {"id": "z1", "lemma": "zzqx", "example": "river [zzqx]"},
    {"id": "z2", "lemma": "zzqx", "example": "loan [zzqx]", "count": 3},
  ]
  with pytest.warns() as caught:
    inventory = skipgram.inventory(ROWS + extra_rows)
  assert (inventory.unknown_lemmas, inventory.confusable) == (
    ["zzqx"],
    [("shore", "twin")],
  )
  assert len(caught) == 2
  tie, unknown = skipgram.disambiguate(
    [ROWS[0]["example"], "river [zzqx]"], inventory
  )
  assert tie["sense"] == "shore"
  assert (unknown["sense"], unknown["backed_off"], unknown["probability"]) == (
    "z2",
    True,
    pytest.approx(0.8),
  )


def test_contextual_model_separates_senses_of_unknown_word(contextual):
  rows = [
    row | {"lemma": "zzqx", "example": row["example"].replace("bank", "zzqx")}
    for row in ROWS
  ]
  inventory = contextual.inventory(rows)
  assert inventory.unknown_lemmas == inventory.confusable == []
  assert (
    contextual.disambiguate("cash money debt [zzqx] loan", inventory)["sense"]
    == "firm"
  )


def test_non_english_model_matches_only_listed_forms(tmp_path):
  cyrillic = str.maketrans(
    "abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз"
  )
  (tmp_path / "a").write_text(
    generated.generate_corpus().translate(cyrillic), "utf-8"
  )
  model = refit_jax.train(
    tmp_path / "a", show_progress=False, **generated.SMOKE_TRAINING
  )
  rows = [
    {
      "id": r["id"],
      "lemma": "банк",
      "forms": "банка; банке",
      "example": r["example"].translate(cyrillic),
    }
    for r in ROWS
  ]
  inventory = model.inventory(rows)
  (row,) = model.disambiguate("Цасх монеы Банка лоан, банкs", inventory)
  assert (row["word"], row["start"], row["sense"]) == ("Банка", 11, "firm")
  river, money = (
    row["example"].replace("банк", "[банк]").replace("[[банк]]", "[банк]")
    for row in rows
  )
  pairs = [
    {"sentence1": river, "sentence2": s, "label": s == river}
    for s in (river, money) * 5
  ]
  assert [
    row["same"] for row in model.with_same_classifier(pairs).same(pairs[:2])
  ] == [True, False]
  with pytest.raises(RefitError, match="isn't English"):
    model.disambiguate(river)


def test_english_morphology_requires_english_examples(
  contextual,
):
  for example, expected_count in (
    ("Elle coupe le [fil] avec ses ciseaux", 0),
    ("She cut the [fil] with scissors", 1),
  ):
    inventory = contextual.inventory(
      [{"id": "a", "lemma": "fil", "example": example}]
    )
    assert (
      len(contextual.disambiguate("Mon fils marche", inventory))
      == expected_count
    )


@pytest.mark.parametrize(
  ("row", "message"),
  [
    ({"lemma": "bank", "example": "a"}, "Row 3: .*needs an id"),
    ({"id": "x", "lemma": "bank"}, "example or a gloss"),
    (
      {"id": "x", "lemma": "bank", "gloss": "a", "examples": "b"},
      "Name it 'example'",
    ),
    (
      {"id": "x", "lemma": "bank", "example": "a bank [sic]"},
      "leaves 'bank' unmarked",
    ),
    ({"id": "x", "lemma": "bank", "gloss": float("nan")}, "example or a gloss"),
    ({"id": "firm", "lemma": "bass", "example": "a"}, "both 'bank' and 'bass'"),
    ({"id": "x", "lemma": "bank", "gloss": "a", "count": "1.200"}, "count"),
  ],
)
def test_invalid_row_raises_and_leaves_inventory_unchanged(
  skipgram, row, message
):
  with pytest.raises(RefitError, match=message):
    skipgram.inventory([*ROWS, row])
  inventory = skipgram.inventory(ROWS)
  with pytest.raises(RefitError):
    inventory.add(**{"id": ""} | row)
  assert len(inventory) == 2


def test_inventory_of_another_model_is_rejected(skipgram, contextual):
  with pytest.raises(RefitError, match="another model"):
    contextual.disambiguate("[bank]", skipgram.inventory(ROWS))


def test_evaluate_matches_manual_counts(skipgram):
  gold = [
    {"text": "river mud [bank]", "sense": "shore"},
    {"text": "loan cash [banks]", "sense": ["other", "firm"]},
    {"text": "loan cash [bank]", "sense": "shore"},
    {"text": "a [bass]", "sense": "fish"},
  ]
  report = refit_jax.evaluate(skipgram, gold, skipgram.inventory(ROWS))
  values = [
    report[name]["value"] for name in ("accuracy", "first_sense", "coverage")
  ]
  assert values == [50, 50, 75]
  assert report["unlisted_labels"] == ["fish"]
  assert report["words"][0]["confusions"] == [
    {"gold": "shore", "predicted": "firm", "count": 1}
  ]


def test_example_inventory_predicts_example_gold(cli):
  result = cli(
    "evaluate",
    f"--input={EXAMPLES}/gold.jsonl",
    f"--inventory={EXAMPLES}/senses.tsv",
    "--json",
  )
  assert (result.rows[0]["accuracy"]["value"], result.err) == (100, "")


def test_senses_can_be_added_to_wordnet(any_model, toy):
  any_model = refit_jax.Model(any_model.saved, toy.wordnet)
  entry = {
    "id": "chord",
    "lemma": "bank",
    "pos": "n",
    "example": "music guitar [bank] chord drum",
  }
  joined = any_model.inventory([entry], with_wordnet=True)
  joined.add("coined", "zzqx", "leaf root [zzqx] seed")
  row = any_model.disambiguate(
    {"text": "guitar music [bank] drum chord", "pos": "n"}, joined, top=99
  )
  senses = [row, *row["others"]]
  assert len(senses) == 11 and "chord" in [s["sense"] for s in senses]
  assert sum(s["probability"] for s in senses) == pytest.approx(1, abs=1e-4)
  rows = any_model.disambiguate("the zzqx by the river", joined)
  assert [(r["sense"], r["synset"]) for r in rows] == [
    ("coined", None),
    ("river%1:17:00::", "river.n.01"),
  ]
