import refit_jax
from tests import conftest

RIVER, MONEY = (
  "river shore mud [bank] water reed",
  "money loan [bank] cash debt",
)


def test_build_from_inventory_needs_no_nltk_data(
  cli, toy, tmp_path, monkeypatch
):
  monkeypatch.setattr("nltk.data.path", [])
  (tmp_path / "s.tsv").write_text(
    f"id\tlemma\texample\nland\tbank\t{RIVER}\nfirm\tbank\t{MONEY}\n"
  )
  flags = (
    f"--inventory={tmp_path}/s.tsv",
    f"--encoder={toy.resolve_encoder('')}",
  )
  assert cli("build", *flags, f"--output={tmp_path}/m").error is None
  model = refit_jax.load(tmp_path / "m")
  assert [r["sense"] for r in model.disambiguate([RIVER, MONEY])] == [
    "land",
    "firm",
  ]
  assert [s["id"] for s in model.senses(RIVER)["senses"]] == ["land", "firm"]
  assert not model.same(RIVER, MONEY)["same"]
  assert (
    "land"
    in cli(
      "disambiguate", f"--model={tmp_path}/m", "river shore mud bank water reed"
    ).out
  )


def test_one_example_per_sense_disambiguates_russian(tmp_path):
  name = "FacebookAI/xlm-roberta-base"
  conftest.require_encoder(name)
  model = refit_jax.build(
    inventory=conftest.ROOT / "examples/russian.tsv", encoder=name
  )
  report = refit_jax.evaluate(
    model, conftest.ROOT / "examples/russian-gold.tsv"
  )
  assert report["accuracy"]["value"] >= 75
  assert report["first_sense"]["value"] == 50
  (tmp_path / "a").write_text("ключом, ключи и лук", "utf-8")
  index = refit_jax.make_index(tmp_path / "a", tmp_path / "index", model)
  hits = index.search("[ключ]", lemmas="same")
  assert {hit["word"] for hit in hits} == {"ключом", "ключи"}
