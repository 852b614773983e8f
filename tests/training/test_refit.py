import dataclasses

import numpy as np
import pytest
from scipy import special

from experiments.lib import generated
from refit_jax.contextual.config import BuildConfig
from refit_jax.evaluation import benchmarks
from refit_jax.evaluation import wsd
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.lexicon.candidates import english
from refit_jax.tasks import leakage
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence
from refit_jax.training import refit as refitting
from refit_jax.training import training_data
from tests import conftest
from tests.contextual.helpers import normalize_vectors

RIVER = "river shore mud [bank] water reed"


def test_model_learns_generated_senses(toy, refit):
  occurrences = [
    u._replace(
      occurrence=Occurrence(*spans.get_sentence_span(u.occurrence), pos="n")
    )
    for u in toy.load_task7()
  ]
  assert (
    wsd.predict_keys(refit.default_inventory, occurrences)
    .compute_correct_mask(occurrences)
    .mean()
    > 0.8
  )
  assert refit.sense_model.training["heldout"]["uses"] == 120


def test_posterior_and_refit_match_numpy_reference(refit):
  sense_model, table = refit.sense_model, princeton.load_wordnet()
  (raw,) = sense_model.embed(
    [spans.Span("river shore mud bank water reed", 16, 20)]
  )
  (mean, std), matrix = sense_model.head
  context = normalize_vectors((raw - mean) / std @ matrix)
  senses = np.array(table.get_sense_ids("bank", "n"))
  vectors = refit.default_inventory.get_vectors(senses)
  logits = normalize_vectors(vectors) @ context / sense_model.cosine_temperature
  expected = special.softmax(logits + np.log(sense_model.sense_weights[senses]))
  query = {"text": RIVER, "pos": "n"}
  np.testing.assert_allclose(
    [s["probability"] for s in refit.senses(query)["senses"]],
    expected,
    atol=1e-4,
  )
  assert refit.disambiguate(query)["probability"] == pytest.approx(
    expected.max(), abs=1e-4
  )
  np.testing.assert_allclose(
    refit.embed(query),
    normalize_vectors(context + 1.5 * expected @ vectors),
    atol=1e-4,
  )


@pytest.mark.usefixtures("wordnet_glosses")
def test_reserved_digests_are_those_of_wic_dev_and_test():
  conftest.require_data("wic")
  pairs = benchmarks.load_wic("dev") + benchmarks.load_wic("test")
  digests = leakage.hash_with_variants(
    princeton.load_wordnet(), [*pair.occurrences for pair in pairs]
  )
  np.testing.assert_array_equal(digests, np.load(leakage.RESERVED_PATH))
  # WiC's copy of this sentence ends with its attribution.
  sentence = (
    "Congress shall have power to provide for calling forth the militia"
  )
  assert leakage.match_reserved([Occurrence(sentence)]).all()


def test_other_corpora_are_added_and_reserved_sentences_are_left_out(
  toy, refit, tmp_path, monkeypatch
):
  example = next(training_data.iterate_examples(toy.wordnet)).occurrence
  generator = english.EnglishCandidates(toy.wordnet)
  inventory = dataclasses.replace(
    refit.sense_model, generator=generator
  ).inventory
  assert leakage.find_overlap(inventory, [example]).sources[0]
  added = generated.generate_occurrences(70, 5)
  reserved = leakage.hash_sentences([example, added[0].occurrence])
  np.save(tmp_path / "reserved.npy", reserved)
  monkeypatch.setattr(leakage, "RESERVED_PATH", tmp_path / "reserved.npy")
  documents = [semcor.Document("other", True, added)]
  monkeypatch.setitem(
    training_data._CORPUS_READERS, "masc", lambda _: documents
  )
  config = BuildConfig(gloss_encoder="", corpora="masc", wordnet_examples=True)
  encoder = refitting.open_encoder(toy.resolve_encoder(""), config)
  _, data = refitting.encode_inputs(
    encoder, config, toy.wordnet, toy.load_semcor()[:2], np.arange(1)
  )
  assert data.labeled[120:124] == added[1:]
  assert example not in [item.occurrence for item in data.labeled]
  assert data.counted_mask.tolist() == [True] * 120 + [False] * 9
  assert not data.held_out_mask[60:].any()
  assert not leakage.find_overlap(inventory, [example]).sources[0]
