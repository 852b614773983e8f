import json
import pickle

import numpy as np
import pytest

import refit_jax
from refit_jax.lexicon import princeton
from refit_jax.tasks import inventories
from tests.lexicon import samples

SHORE_TEXT = "river mud water [bank] reed stream shore"
MONEY_TEXT = "money loan credit [bank] cash debt teller"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
  return tmp_path_factory.mktemp("lexicons")


@pytest.fixture(scope="module")
def italian_path(directory):
  return samples.write_file(directory, "ita.tab", samples.ITALIAN)


@pytest.fixture(scope="module")
def english_path(directory):
  return samples.write_file(directory, "en.xml", samples.ENGLISH_LMF)


@pytest.fixture(scope="module")
def multilingual_path(refit, directory):
  samples.mark_multilingual(refit).save(directory / "model")
  return directory / "model"


@pytest.fixture(scope="module")
def italian(multilingual_path, italian_path):
  return refit_jax.load(multilingual_path, italian_path)


def create_row(marked, lemma="banco"):
  return {"text": marked, "lemma": lemma}


def test_every_model_type_gives_the_lexicons_ids(
  any_model, english_path, tmp_path
):
  model = any_model.with_lexicon(english_path)
  texts = [SHORE_TEXT, MONEY_TEXT]
  rows = model.disambiguate(texts, top=3)
  shore, bank = (
    next(sense for sense in (row, *row["others"]) if sense["ili"])
    for row in rows
  )
  assert (shore["ili"], bank["ili"]) == (samples.SHORE_ILI, samples.BANK_ILI)
  assert shore["sense"] == "oewn-bank__1.17.01.."
  assert shore["gloss"] == "river shore mud water"
  assert model.get_sense_vectors("oewn-bank__1.10.09..").any()
  assert model.disambiguate("mudbanken")[0]["lemma"] == "mudbank"
  model.save(tmp_path / "model")
  for copy in (
    refit_jax.load(tmp_path / "model"),
    pickle.loads(pickle.dumps(model)),
  ):
    assert copy.disambiguate(texts, top=3) == rows


def test_linked_senses_keep_their_vectors_and_weights(refit, english_path):
  linked, base = refit.with_lexicon(english_path), refit.default_inventory
  ids = [
    np.array([x.wordnet.find_sense("bank%1:17:01::")]) for x in (linked, refit)
  ]
  inventory = linked.default_inventory
  np.testing.assert_allclose(
    inventory.get_vectors(ids[0]), base.get_vectors(ids[1])
  )
  assert inventory.get_weights(ids[0]) == base.get_weights(ids[1])


def test_unlinked_sense_wins_in_its_own_topic(refit, english_path):
  row = refit.with_lexicon(english_path).disambiguate(
    "guitar tune [bank] melody rhythm"
  )
  assert (row["sense"], row["ili"]) == ("oewn-bank__1.10.09..", None)


def test_synonyms_share_their_synsets_vector_and_count(refit, italian):
  base, inventory = princeton.load_wordnet(), italian.default_inventory
  sense_ids = np.array(italian.wordnet.get_sense_ids("riva"))
  vector = refit.get_sense_vectors("bank%1:17:01::")
  np.testing.assert_allclose(
    inventory.get_vectors(sense_ids)[0], vector, atol=2e-3
  )
  count = base.counts[base.find_sense("bank%1:17:01::")]
  expected = ((count + 1) / 2) ** 0.15
  assert inventory.get_weights(sense_ids) == pytest.approx(expected)


def test_vectors_are_computed_once(
  italian, multilingual_path, italian_path, monkeypatch
):
  monkeypatch.setattr(inventories, "UserInventory", None)
  actual = refit_jax.load(multilingual_path, italian_path).embed("00000001-n")
  np.testing.assert_array_equal(actual, italian.embed("00000001-n"))


def test_english_model_names_the_build_command(any_model, italian_path):
  with pytest.raises(
    refit_jax.RefitError, match="--encoder=FacebookAI/xlm-rob"
  ):
    any_model.with_lexicon(italian_path)


def test_linked_model_rejects_another_lexicon(
  italian, english_path, italian_path
):
  assert italian.with_lexicon(italian_path).saved is italian.saved
  with pytest.raises(refit_jax.RefitError, match="another lexicon"):
    italian.with_lexicon(english_path)


def test_foreign_text_gets_no_english_sense(refit, multilingual_path):
  model, text = (
    refit_jax.load(multilingual_path),
    "Die [Bank] erhöht ihre Zinsen",
  )
  unmixed = model.with_options(sense_weight=0)
  np.testing.assert_array_equal(model.embed(text), unmixed.embed(text))
  np.testing.assert_array_equal(
    model.embed(SHORE_TEXT), refit.embed(SHORE_TEXT)
  )
  assert not np.allclose(refit.embed(text), unmixed.embed(text), atol=0.01)


def test_pairs_compare_senses_across_lexicons(
  multilingual_path, italian, skipgram
):
  english = refit_jax.load(multilingual_path)
  pairs = [(SHORE_TEXT, create_row(text)) for text in (SHORE_TEXT, MONEY_TEXT)]
  rows = english.same(pairs, rule=True, second_model=italian)
  assert [(row["same"], row["sense2"]) for row in rows] == [
    (True, samples.SHORE),
    (False, samples.BANK),
  ]
  same, different = english.similarity(
    pairs, measure="maxsimc", second_model=italian
  )
  assert same == pytest.approx(1, abs=1e-3) and different < 0.9
  with pytest.raises(refit_jax.RefitError, match="another vector space"):
    skipgram.similarity(pairs, second_model=italian)


def test_user_senses_join_a_foreign_wordnet(italian):
  row = {
    "id": "desk",
    "lemma": "banco",
    "pos": "n",
    "example": "sul [banco] di scuola",
  }
  inventory = italian.inventory([row], with_wordnet=True)
  result = italian.disambiguate("sui [banchi] di scuola", inventory, top=5)
  actual = {x["sense"] for x in (result, *result["others"])}
  assert actual == {"desk", samples.SHORE, samples.BANK}


def test_commands_take_a_lexicon(
  cli, multilingual_path, italian_path, tmp_path
):
  flags = (f"--model={multilingual_path}", f"--lexicon={italian_path}")
  result = cli("disambiguate", *flags, "--json", "Le rive dei fiumi")
  assert [row["sense"] for row in result.rows] == [samples.SHORE, samples.RIVER]
  assert "1 of 6 senses" in result.err and "skipped 1 rows" in result.err
  pair = ("la [riva]", SHORE_TEXT)
  (row,) = cli(
    "same", *flags, "--lexicon2=wordnet", "--rule", "--json", *pair
  ).rows
  assert (row["same"], row["sense2"]) == (True, "bank%1:17:01::")
  corpus = samples.write_file(tmp_path, "a.txt", "le rive\n\n我在银行存钱\n")
  index = tmp_path / "index"
  for arguments in (
    ("similarity", "--lexicon2=wordnet", *pair),
    *((name, pair[0]) for name in ("embed", "neighbors", "senses")),
    ("index", f"--corpus={corpus}", f"--output={index}"),
    ("senses", f"--index={index}", "riva", "--with_wordnet"),
    ("export", f"--output={tmp_path / 'vectors.txt'}"),
    ("wordnet", f"--output={tmp_path / 'model'}"),
  ):
    assert cli(*arguments, *flags).error is None, arguments
  query = (f"--sense={samples.SHORE}", f"--index={index}", "--json", flags[1])
  assert {"rive", "银行"} <= {row["word"] for row in cli("search", *query).rows}
  stored = cli(
    "disambiguate", f"--model={tmp_path / 'model'}", "--json", "rive"
  )
  assert stored.rows[0]["ili"] == samples.SHORE_ILI


@pytest.mark.parametrize(
  "labels",
  [
    ("bank%1:17:01::", "bank%1:14:00::"),
    ("bank.n.01", "depository_financial_institution.n.01"),
    (samples.SHORE_ILI, samples.BANK_ILI),
    # The offset `SHORE` is the money bank's in the lexicon.
    (samples.SHORE, samples.BANK),
    ("00000002-n", samples.SHORE),
    ("oewn-bank__1.17.01..", f"oewn-{samples.SHORE}"),
  ],
)
def test_evaluate_takes_labels_of_either_version(
  cli, skipgram_path, english_path, tmp_path, labels
):
  rows = [
    json.dumps({"id": f"d{index}", "text": text, "sense": labels[index]})
    for index, text in enumerate((SHORE_TEXT, MONEY_TEXT))
  ]
  gold = samples.write_file(tmp_path, "gold.jsonl", "\n".join(rows))
  keys = f"d0 {samples.SHORE_ILI}\nd1 bank%1:17:01::\n"
  predictions = samples.write_file(tmp_path, "a.key", keys)
  flags = (f"--input={gold}", f"--lexicon={english_path}", "--json")
  for system, f1 in (
    (f"--model={skipgram_path}", 100),
    (f"--predictions={predictions}", 50),
  ):
    assert cli("evaluate", system, *flags).rows[0]["f1"] == f1


def test_spacy_component_takes_a_lexicon(
  multilingual_path, italian_path, tmp_path
):
  spacy = pytest.importorskip("spacy")
  pytest.importorskip("refit_jax.api.spacy_component")
  nlp = spacy.blank("xx")
  config = {"model": str(multilingual_path), "lexicon": str(italian_path)}
  nlp.add_pipe("refit", config=config)
  nlp.to_disk(tmp_path)
  for pipeline in (nlp, spacy.load(tmp_path)):
    doc = pipeline("I fiumi di spritz")
    river, unlinked = doc.spans["senses"]
    assert (river.text, river.label_) == ("fiumi", samples.RIVER)
    assert unlinked._.sense == "00000001-n" and unlinked._.synset is None
