import multiprocessing
import pickle
import shutil

import pytest

from tests import conftest

spacy = pytest.importorskip("spacy")

TEXTS = ["Geese [1] left New York.", "", "We can't reach the river bank."]


def list_senses(doc):
  return [(span.text, span.label_) for span in doc.spans["senses"]]


@pytest.fixture(scope="module")
def nlp():
  pipeline = spacy.blank("en")
  pipeline.add_pipe("refit")
  return pipeline


def test_results_equal_the_models(nlp, bundled):
  conftest.require_nltk("wordnet")
  doc, empty, _ = nlp.pipe(TEXTS)
  expected = bundled.disambiguate(TEXTS[0].replace("[1]", r"\[1\]"))
  assert list_senses(doc) == [(row["word"], row["sense"]) for row in expected]
  assert doc[0]._.synset.name() == "goose.n.01" and doc[-1]._.sense is None
  assert doc[-2]._.sense == expected[-1]["sense"] and not list_senses(empty)


@pytest.mark.parametrize(
  "tags",
  [
    {"pos": ["DET", "VERB", "AUX", "NOUN", "NOUN"]},
    {"tags": ["DT", "VB", "MD", "NNS", "NN"]},
  ],
)
def test_the_pipelines_tokens_tags_and_lemmas_are_used(nlp, tags):
  words = ["the", "bank", "can", "axes", "sea lion"]
  lemmas = ["the", "bank", "can", "axis", "sea lion"]
  doc = nlp(spacy.tokens.Doc(nlp.vocab, words, lemmas=lemmas, **tags))
  rows = [span._.sense_row for span in doc.spans["senses"]]
  assert [(row["lemma"], row["pos"]) for row in rows] == [
    ("bank", "v"),
    ("axis", "n"),
    ("sea_lion", "n"),
  ]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start_method", ["forkserver", "fork"])
def test_two_processes_after_a_query(nlp, start_method, monkeypatch):
  expected = list(map(list_senses, nlp.pipe(TEXTS)))
  context = multiprocessing.get_context(start_method)
  monkeypatch.setattr(spacy.language, "mp", context)
  docs = list(nlp.pipe(TEXTS, n_process=2))
  assert list(map(list_senses, docs)) == expected
  assert docs[0].spans["senses"][0]._.sense_row["lemma"] == "goose"


def test_pickling_after_a_query(nlp):
  doc = nlp(TEXTS[0])
  restored, restored_doc = pickle.loads(pickle.dumps((nlp, doc)))
  assert list_senses(restored(TEXTS[0])) == list_senses(doc)
  assert restored_doc[0]._.sense == "goose%1:05:00::"


@pytest.mark.parametrize("store_user_data", [False, True])
def test_doc_bin_keeps_senses(nlp, store_user_data):
  doc = nlp(TEXTS[0])
  stored = spacy.tokens.DocBin(docs=[doc], store_user_data=store_user_data)
  loaded = spacy.tokens.DocBin(store_user_data=store_user_data)
  (restored,) = loaded.from_bytes(stored.to_bytes()).get_docs(nlp.vocab)
  assert [t._.sense for t in restored] == [t._.sense for t in doc]
  assert restored[0]._.sense == "goose%1:05:00::"


def test_a_saved_pipeline_needs_no_original_file(skipgram_path, tmp_path):
  source = tmp_path / "source"
  shutil.copytree(skipgram_path, source / "model")
  (source / "senses.csv").write_text(
    "id,lemma,example\nshore,bank,river [bank] mud\nfirm,bank,loan [bank] cash\n"
  )
  config = {"model": f"{source}/model", "inventory": f"{source}/senses.csv"}
  pipeline = spacy.blank("en")
  pipeline.add_pipe("refit", config=config)
  pipeline.to_disk(tmp_path / "saved")
  shutil.rmtree(source)
  doc = spacy.load(tmp_path / "saved")("money loan bank")
  assert list_senses(doc) == [("bank", "firm")]
