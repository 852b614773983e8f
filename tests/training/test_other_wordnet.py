"""A wordnet other than WordNet 3.0 is a valid argument of tasks and builds."""

import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax.contextual.config import BuildConfig
from refit_jax.formats import registry
from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence
from refit_jax.training import lmms
from refit_jax.training import refit
from tests.lexicon import helpers


@pytest.fixture(scope="module")
def wordnet():
  return helpers.create_tiny_wordnet()


@pytest.fixture(scope="module")
def documents(toy):
  return [
    document._replace(
      labeled=[
        item._replace(senses=(helpers.TINY_KEYS[item.senses[0]],))
        for item in document.labeled
      ]
    )
    for document in toy.load_semcor()[:8]
  ]


def check_predictions(model, labeled):
  rows = model.disambiguate(
    [Occurrence(*spans.get_sentence_span(item.occurrence)) for item in labeled]
  )
  is_correct = [
    row["sense"] == helpers.TINY_KEYS[item.senses[0]]
    for row, item in zip(rows, labeled, strict=True)
  ]
  assert np.mean(is_correct) > 0.7  # each lemma has two senses
  assert not any(row["backed_off"] for row in rows)
  assert {row["gloss"] for row in rows} == set(generated.TOPICS.values())
  # WordNet 3.0 has "river", and lacks "mudbank".
  (row,) = model.disambiguate("the river has a mudbank")
  assert row["sense"] == helpers.UNLABELED_KEY
  with pytest.raises(refit_jax.UnknownWordError, match="WordNet tiny has no"):
    model.disambiguate("a [river]")


def test_skipgram_model_disambiguates_against_it(toy, skipgram, wordnet):
  model = refit_jax.Model(skipgram.saved, wordnet)
  check_predictions(model, toy.load_task7())
  check_predictions(model.with_wordnet_table(), toy.load_task7())


@pytest.mark.parametrize(
  ("method", "config"),
  [
    (lmms, BuildConfig(wordnet_examples=True)),
    (refit, BuildConfig(wordnet_examples=True, gloss_encoder="", dim=16)),
  ],
  ids=["lmms", "refit"],
)
def test_contextual_model_builds_from_it(
  toy, wordnet, documents, method, config
):
  encoder = method.open_encoder(toy.resolve_encoder(""), config)
  sense_ids = np.arange(len(wordnet))
  model = method.build_model(encoder, config, wordnet, documents, sense_ids)
  assert model.inventory.get_vectors(sense_ids).any(1).all()
  assert model.training["tagged_uses"] == 8 * 60 + len(wordnet)
  assert model.serialize().manifest["wordnet"] == "tiny"
  check_predictions(
    refit_jax.Model(registry.SavedModel(model)), toy.load_task7()
  )


def test_label_of_another_wordnet_is_rejected(toy, wordnet):
  encoder = lmms.open_encoder(toy.resolve_encoder(""), config := BuildConfig())
  with pytest.raises(refit_jax.RefitError, match="%1:.* key of WordNet tiny"):
    lmms.build_model(encoder, config, wordnet, toy.load_semcor(), np.arange(2))
