import dataclasses
import pickle

import numpy as np
import pytest

import refit_jax
from refit_jax.contextual import matcher as matchers
from refit_jax.encoders import encoder as encoders
from refit_jax.encoders import records
from refit_jax.formats import registry
from refit_jax.lexicon import semcor
from refit_jax.runtime import ragged
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.matching import Evidence
from refit_jax.tasks import entry_encoding
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.occurrence import parse_marked
from refit_jax.text.spans import Span
from refit_jax.training import episodes
from refit_jax.training import matcher

RIVER, MONEY = (
  "mud river water [bank] shore reed",
  "cash debt [bank] loan money",
)
MUSIC = "guitar chord [bank] drum song melody"
ROWS = [
  {
    "id": "shore",
    "lemma": "bank",
    "definition": "river stream flood water mud",
  },
  {
    "id": "firm",
    "lemma": "bank",
    "example": "credit deposit [bank] money loan",
  },
]


def create_sampler(toy):
  occurrences = episodes.index_occurrences(toy.wordnet, toy.load_semcor())
  return episodes.Sampler(toy.wordnet, occurrences, np.random.default_rng(0))


@pytest.fixture
def sampler(toy):
  return create_sampler(toy)


@pytest.fixture(scope="module")
def model(toy, tmp_path_factory):
  """Is saved and loaded again."""
  sampler = create_sampler(toy)
  terms = [*sampler.iterate_real_terms(), *sampler.iterate_pseudo_words()]
  fitted = matcher.fit_matcher(toy.build_refit_model(), terms)
  path = tmp_path_factory.mktemp("matcher") / "model"
  registry.write_model(path, registry.SavedModel(fitted))
  return refit_jax.load(path)


def test_real_terms_are_queried_only_in_the_given_documents(toy, sampler):
  document = toy.load_semcor()[3]
  terms = list(sampler.iterate_real_terms({document.name}))
  assert {term.lemma for term in terms} == {"bank", "bass", "plant"}
  for sense in [*term.senses for term in terms]:
    in_document = [
      x.text in document.labeled[0].occurrence.text for x in sense.occurrences
    ]
    assert in_document == [True] * sense.query_count + [False] * 5


def test_pseudo_word_replaces_each_original_word(sampler):
  (term,) = sampler.iterate_pseudo_words()
  targets = [*sense.occurrences for sense in term.senses]
  words = {*target.text.split() for target in targets}
  assert {target.word for target in targets} == {term.lemma}
  assert words & {"bank", "bass", "plant"} == {term.lemma}


def test_definition_and_example_compete_on_one_scale(model):
  swapped = [
    {
      "id": "shore",
      "lemma": "bank",
      "example": "stream flood [bank] mud river",
    },
    {"id": "firm", "lemma": "bank", "synonyms": "money; credit; loan; cash"},
  ]
  for rows in (ROWS, swapped):
    results = model.disambiguate([RIVER, MONEY], model.inventory(rows))
    assert [row["sense"] for row in results] == ["shore", "firm"]


def test_single_entry_has_a_match_probability(model):
  money, music = model.disambiguate([MONEY, MUSIC], model.inventory(ROWS[1:]))
  assert money["probability"] == music["probability"] == 1
  assert music["match_probability"] + 0.2 < money["match_probability"]


def test_scores_equal_an_explicit_computation(model):
  sense_model, texts = model.sense_model, [RIVER, MONEY, "loan [bank] teller"]
  params, head = sense_model.matcher.params, sense_model.head
  encoder = records.open_record(sense_model.encoder)
  top_layer = dataclasses.replace(encoder, groups=[[-1]])

  def normalize(vector):
    return vector / np.linalg.norm(vector)

  def encode_blocks(text, start, end):
    (word,) = encoder.encode([Span(text, start, end)])
    (topic,) = top_layer.encode([Span(text, 0, len(text))])
    word = normalize((word - head.scaler.mean) / head.scaler.std) @ head.matrix
    return normalize(word), normalize(normalize(topic) - params.topic_mean)

  def encode_residuals(*span):
    pairs = zip(encode_blocks(*span), encode_blocks("bank", 0, 4), strict=True)
    return np.array([normalize(x - (x @ a) * a) for x, a in pairs], object)

  query, *examples = map(parse_marked, texts)
  word, topic = encode_residuals(query.text, query.start, query.end)
  sums = sum(encode_residuals(x.text, x.start, x.end) for x in examples)
  entry_matcher = sense_model.entry_matcher
  descriptors = entry_matcher.describe_occurrences(
    OccurrenceBatch([query, *examples])
  )
  total = descriptors[1:].sum(0, keepdims=True)
  (features,) = entry_matcher.compute_entry_features(
    descriptors[:1],
    Evidence(0 * total, total, np.array([2])),
    ragged.Ragged.from_lists([[0]]),
  )
  base, with_both, with_acronym, with_count = features.reshape(4, 7)
  expected = [0, 0, 0, word @ normalize(sums[0]), topic @ normalize(sums[1]), 1]
  np.testing.assert_allclose(np.delete(base, 4), expected, atol=0.02)
  np.testing.assert_allclose(with_count, base / 2)
  assert not with_both.any() and not with_acronym.any()


def test_model_with_no_sense_vectors_scores_entries(model):
  table = model.sense_model.table
  empty = dataclasses.replace(
    table, vectors=table.vectors[:0], sense_ids=table.sense_ids[:0]
  )
  sense_model = dataclasses.replace(model.sense_model, table=empty)
  other = refit_jax.Model(registry.SavedModel(sense_model))
  assert other.disambiguate(MONEY, other.inventory(ROWS))["sense"] == "firm"


def test_query_takes_one_encoder_pass(model, monkeypatch):
  inventory, calls, encode = model.inventory(ROWS), [], encoders.Encoder.encode

  def record_encode(encoder, spans):
    calls.append({span.text for span in spans})
    return encode(encoder, spans)

  monkeypatch.setattr(encoders.Encoder, "encode", record_encode)
  model.disambiguate("a river bank", inventory)
  assert calls == [{"a river bank", "bank"}]


def test_large_inventory_reads_its_entries_from_the_cache(model, monkeypatch):
  expected = model.disambiguate(RIVER, model.inventory(ROWS))
  monkeypatch.setattr(entry_encoding, "MAX_SMALL_SIZE", 1)
  model.disambiguate(RIVER, model.inventory(ROWS))
  texts, encode = set(), encoders.Encoder.encode

  def record_encode(encoder, spans):
    texts.update(span.text for span in spans)
    return encode(encoder, spans)

  monkeypatch.setattr(encoders.Encoder, "encode", record_encode)
  actual = model.disambiguate(RIVER, model.inventory(ROWS))
  assert texts == {parse_marked(RIVER).text, "bank"}
  assert actual["probability"] == pytest.approx(
    expected["probability"], abs=0.01
  )


@pytest.mark.parametrize("pos", [None, "n"])
def test_added_sense_scales_the_probabilities_of_wordnets(model, pos):
  rows = [
    {
      "id": "chord",
      "lemma": "bank",
      "pos": pos,
      "example": MUSIC.replace("song", "tune"),
    },
    {"id": "coined", "lemma": "zzqx", "definition": "leaf root"},
  ]
  joined = model.inventory(rows, with_wordnet=True)
  queries = [RIVER, "fish grill [bass]", MUSIC, "seed [zzqx]"]

  def list_probabilities(queries, inventory):
    return [
      {sense["sense"]: sense["probability"] for sense in (row, *row["others"])}
      for row in model.disambiguate(queries, inventory, top=99)
    ]

  river, bass, music, coined = list_probabilities(queries, joined)
  base_river, base_bass = list_probabilities(queries[:2], None)
  assert music["chord"] > 1.5 * (added := river.pop("chord"))
  expected = {key: p * (1 - added) for key, p in base_river.items()}
  assert river == pytest.approx(expected, abs=0.01)
  assert (bass, coined) == (pytest.approx(base_bass, abs=1e-3), {"coined": 1})


def test_inventory_with_a_matcher_pickles(model):
  inventory = model.inventory(ROWS)
  expected = model.disambiguate(RIVER, inventory)
  copy, inventory = pickle.loads(pickle.dumps((model, inventory)))
  assert copy.disambiguate(RIVER, inventory) == expected


def test_duplicate_definitions_are_confusable(model):
  with pytest.warns(match="shore = twin"):
    model.inventory([*ROWS, ROWS[0] | {"id": "twin"}])


def test_too_few_words_give_no_matcher(toy, model, monkeypatch):
  monkeypatch.setattr(semcor, "load_documents", toy.load_semcor)
  assert matcher.add_matcher(toy.build_refit_model()).matcher is None
  monkeypatch.setattr(matcher, "_MIN_REAL_TERM_COUNT", 1)
  terms = matcher.sample_terms(
    toy.wordnet, toy.load_semcor(), model.sense_model.table.sense_ids
  )
  assert [term.is_pseudo_word for term in terms] == [False] * 3 + [True]


def test_model_with_no_head_is_rejected(contextual):
  with pytest.raises(refit_jax.RefitError, match="has a head"):
    matcher.add_matcher(contextual.sense_model)


def test_weights_of_another_shape_are_rejected(model):
  arrays = matchers.serialize_params(model.sense_model.matcher.params)
  with pytest.raises(ValueError, match=r"matcher.match has shape \(2,\)"):
    matchers.deserialize_state(arrays | {"matcher.match": np.zeros(2)}, {})


def test_pooled_scores_equal_weighted_log_mean_exp():
  scores = ragged.Ragged.from_lengths(np.array([900.0, 901, -3]), [2, 0, 1])
  actual = batch_ops.pool_scores(scores, np.array([1, 3, 0.5]))
  np.testing.assert_allclose(actual, [900 + np.log((1 + 3 * np.e) / 4), 0, -3])
