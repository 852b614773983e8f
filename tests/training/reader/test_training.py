import dataclasses
import json
import pickle

import numpy as np
import pytest

from experiments.lib import web_text
import refit_jax
from refit_jax.contextual import reader_features
from refit_jax.contextual import reading
from refit_jax.formats import registry
from refit_jax.lexicon import treebanks
from refit_jax.lexicon.candidates import lattice as lattices
from refit_jax.text import passages
from refit_jax.training import reader
from refit_jax.training.reader import corpora
from refit_jax.training.reader import dataset
from tests.training.reader.helpers import parse_words

SENTENCES = [
  "We looked/v/look+ the plant/n up/?+~ .",
  "We plant/v a hot_dog/n in/p the river/n bank/n~ .",
  "We saw/v/see Bass/P and a bass/n~ .",
  "We ran/v/run up/p the bank/n~ .",
]
SPLIT = "We looked the plant up."


def list_lemmas(rows):
  return [f"{row['lemma']}.{row['pos']}" for row in rows]


@pytest.fixture(scope="module")
def model(refit, tmp_path_factory):
  document = corpora.Document(list(map(parse_words, SENTENCES)) * 5, True)
  trained = reader.train_reader(refit.sense_model, [document], [document])
  path = tmp_path_factory.mktemp("reader") / "model"
  registry.write_model(path, registry.SavedModel(trained))
  assert json.loads((path / "manifest.json").read_text())["format_version"] == 2
  return refit_jax.load(path)


def test_saved_reader_repeats_its_labels(model):
  results = model.disambiguate(
    [
      SPLIT,
      "We plant a hot dog in the river bank.",
      "We saw Bass and a bass.",
      "We ran up the bank.",
      "the ...",
    ]
  )
  assert list(map(list_lemmas, results)) == [
    ["look_up.v", "plant.n"],
    ["plant.v", "hot_dog.n", "river.n", "bank.n"],
    ["see.v", "bass.n"],
    ["run.v", "bank.n"],
    [],
  ]
  assert [row["spans"] for row in results[0]] == [[[3, 9], [20, 22]], None]
  assert (
    model.sense_model.training["reader"]["heldout"]["words"]["accuracy"] > 95
  )
  assert pickle.loads(pickle.dumps(model)).disambiguate(
    SPLIT
  ) == model.disambiguate(SPLIT)


def test_one_encoder_call_gives_the_probabilities_of_marked_targets(model):
  calls = []

  def embed(spans):
    calls.append(spans)
    return model.sense_model.embed(spans)

  counted = dataclasses.replace(model.sense_model, embed=embed)
  texts = ["We ran up the bank.", SPLIT]
  rows = list(refit_jax.Model(registry.SavedModel(counted)).annotate(texts))
  assert len(calls) == 1 and [row["document"] for row in rows] == [0, 0, 1, 1]
  marked = model.disambiguate({"text": "We ran up the [bank].", "pos": "n"})
  assert rows[1]["sense"] == marked["sense"]
  assert rows[1]["probability"] == pytest.approx(
    marked["probability"], abs=0.02
  )


def test_spans_are_offsets_into_a_file_and_a_long_text(
  model, tmp_path, monkeypatch
):
  (tmp_path / "a.txt").write_text("We saw a bass. We looked\nthe plant up.\n")
  rows = model.annotate(tmp_path / "a.txt", paragraphs=True)
  assert [r["spans"] for r in rows if r["spans"]] == [[[18, 24], [35, 37]]]
  monkeypatch.setattr(passages, "MAX_CHARACTERS", 30)
  rows = model.disambiguate(f"{SPLIT} " * 3)
  assert [row["spans"] for row in rows[::2]] == [
    [[3 + n, 9 + n], [20 + n, 22 + n]] for n in (0, 24, 48)
  ]


def test_joined_inventory_keeps_the_readers_decisions(model):
  senses = [{"id": "mine", "lemma": "river", "example": "the [river] bank"}]
  inventory = model.inventory(senses, with_wordnet=True)
  rows = model.disambiguate(
    f"{SPLIT} We plant a hot dog in the river bank.", inventory, top=9
  )
  assert list_lemmas(rows[:4]) == [
    "look_up.v",
    "plant.n",
    "plant.v",
    "hot_dog.n",
  ]
  assert "mine" in [sense["sense"] for sense in (rows[4], *rows[4]["others"])]


def test_spacy_has_a_span_for_the_particle(model, tmp_path):
  spacy = pytest.importorskip("spacy")
  model.save(tmp_path / "model")
  nlp = spacy.blank("en")
  nlp.add_pipe("refit", config={"model": str(tmp_path / "model")})
  doc = nlp(f"{SPLIT} We plant a hot dog.")
  assert [s.text for s in doc.spans["senses"]] == [
    "looked",
    "plant",
    "plant",
    "hot dog",
  ]
  (particle,) = doc.spans["sense_particles"]
  assert particle.text == "up" and doc[4]._.sense == doc[1]._.sense


def test_features_omit_a_documents_own_labels(refit):
  """The count and the vector of a sense that only this document has are unused."""
  model, wordnet = refit.sense_model, refit.wordnet
  (sense_id,) = wordnet.get_sense_ids("river")
  (word,) = parse_words("river/n")
  words = [word._replace(sense_id=sense_id)]
  document = corpora.Document([words] * int(wordnet.counts[sense_id]), True)
  requested_ids = []

  def get_vectors(sense_ids):
    requested_ids.extend(sense_ids)
    return model.table.get_vectors(sense_ids)

  encoding = model.encoding._replace(get_vectors=get_vectors)
  features = dataset.encode_document(
    lattices.LatticeBuilder(model.generator),
    reader_features.FeatureExtractor(wordnet, encoding),
    document,
    [words],
  ).features
  assert wordnet.get_synonyms(*requested_ids) == ["stream", "watercourse"]
  np.testing.assert_array_equal(features.choice_values[1, :2], [1, 0])


def test_a_model_without_a_head_is_rejected(contextual):
  with pytest.raises(refit_jax.RefitError, match="has a head"):
    reader.add_reader(contextual.sense_model)


def test_web_text_measures(model):
  columns = [
    ("We", "we", "PRON", 1, "nsubj"),
    ("looked", "look", "VERB", -1, "root"),
    ("the", "the", "DET", 3, "det"),
    ("plant", "plant", "NOUN", 1, "obj"),
    ("up", "up", "ADP", 1, "compound:prt"),
    (".", ".", "PUNCT", 1, "punct"),
  ]
  tokens = [treebanks.Token(form, " ", *others) for form, *others in columns]
  sentences = [
    [*tokens[:3], tokens[3]._replace(tag=tag), *tokens[4:]]
    for tag in ("NOUN", "VERB", "PROPN")
  ]
  outcomes = web_text.score_documents(
    model.default_inventory, model.wordnet, [treebanks.Document("a", sentences)]
  )
  assert [[x for _, x in outcomes[name]] for name in web_text.MEASURES] == [
    [True, False],
    [True],
    [False] * 6,
    [True] * 3,
  ]


@pytest.mark.parametrize(
  ("text", "expected"),
  [
    ("we met a Plant today", False),
    ("we met a plant today", True),
    ("Plant a tree today", True),
    ("a title\nPlant a tree", True),
    ("New Plant Opens in River Town", True),
  ],
)
def test_an_unexplained_capital_needs_more_evidence(
  model, monkeypatch, text, expected
):
  def predict_choices(reader, inputs):
    """Gives a common word's senses the odds of 3 to 1."""
    is_common = (
      reader_features.compute_common_mask(inputs.class_ids) & inputs.mask
    )
    choices = 3 * is_common / np.maximum(is_common.sum(1, keepdims=True), 1)
    choices[:, 0] = 1
    return choices

  monkeypatch.setattr(reading, "predict_choices", predict_choices)
  lemmas = [row["lemma"] for row in model.disambiguate(text)]
  assert ("plant" in lemmas) == expected
