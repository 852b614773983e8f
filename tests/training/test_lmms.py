import mmap

import numpy as np
import pytest

from refit_jax.contextual.config import BuildConfig
from refit_jax.evaluation import wsd
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.text import occurrence
from refit_jax.text import spans
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.training import lmms
from tests import oracles

QUERY = {"text": "river shore mud [bank] water reed", "pos": "n"}


@pytest.fixture(scope="module")
def encoder(toy):
  return lmms.open_encoder(toy.resolve_encoder(""), BuildConfig())


def test_sense_vector_concatenates_gloss_and_occurrence_mean(
  toy, contextual, encoder
):
  key, table = "bank%1:17:01::", princeton.load_wordnet()
  occurrences = [
    u.occurrence
    for u in semcor.list_occurrences(toy.load_semcor())
    if key in u.senses
  ]
  text = "bank - bank - river shore mud water reed stream flood canoe"
  gloss = encoder.encode([spans.Span(text, 0, len(text))])[0]
  mean = encoder.encode(list(map(spans.get_sentence_span, occurrences))).mean(0)
  expected = np.concatenate([v / np.linalg.norm(v) for v in (gloss, mean)])
  np.testing.assert_allclose(
    contextual.default_inventory.get_vectors(np.array([table.find_sense(key)]))[
      0
    ],
    expected,
    atol=3e-3,
  )
  buffer = contextual.sense_model.table.vectors
  while isinstance(buffer, np.ndarray):
    buffer = buffer.base
  assert isinstance(memoryview(buffer).obj, mmap.mmap)


def test_prediction_has_highest_mean_cosine(toy, contextual, encoder):
  table = princeton.load_wordnet()
  (context,) = encoder.encode(
    [spans.Span("river shore mud bank water reed", 16, 20)]
  )
  senses = np.array(table.get_sense_ids("bank", "n"))
  halves = [
    np.split(v, 2) for v in contextual.default_inventory.get_vectors(senses)
  ]
  cosines = np.array(
    [
      sum(oracles.cosine(context, h) for h in pair if h.any()) / 2
      for pair in halves
    ]
  )
  exponentials = np.exp(
    (cosines - cosines.max()) / contextual.sense_model.cosine_temperature
  )
  row = contextual.disambiguate(QUERY)
  assert (
    row["sense"] == table.get_key(senses[cosines.argmax()]) == "bank%1:17:01::"
  )
  assert row["probability"] == pytest.approx(1 / exponentials.sum(), abs=1e-3)
  occurrences = toy.load_task7()
  assert (
    wsd.predict_keys(contextual.default_inventory, occurrences)
    .compute_correct_mask(occurrences)
    .mean()
    > 0.5
  )  # of 4 to 10 senses


def test_a_word_outside_wordnet_still_has_nearest_senses(contextual):
  text = "river shore mud [zzqx] water reed"
  assert contextual.disambiguate(text, uninformed=True)["lemma"] in (
    "bank",
    "bass",
    "plant",
    "river",
  )
  assert len(contextual.neighbors(text)["neighbors"]) == 4
  assert contextual.disambiguate("the [money]")["backed_off"]


@pytest.mark.parametrize("binary", [False, True])
def test_static_block_is_first(toy, encoder, tmp_path, binary):
  file = tmp_path / ("w.bin" if binary else "w.vec")
  rows = {"Bank": [3, 4], "bass": [0, 1]}
  file.write_bytes(
    b"2 2\n"
    + b"".join(
      f"{word} ".encode()
      + (np.float32(v).tobytes() if binary else "{} {} ".format(*v).encode())
      + b"\n"
      for word, v in rows.items()
    )
  )
  senses = princeton.load_wordnet().collect_sense_ids(["bank", "bass"])
  sense_model = lmms.build_model(
    encoder,
    BuildConfig(static=str(file)),
    toy.wordnet,
    toy.load_semcor(),
    senses,
  )
  np.testing.assert_allclose(
    sense_model.table.vectors[0, :2], [0.6, 0.8], atol=1e-3
  )
  query = sense_model.encode(
    OccurrenceBatch([occurrence.parse_occurrence("two [banks]")])
  ).features
  np.testing.assert_allclose(query[0, :2], [0.6, 0.8], atol=1e-3)
