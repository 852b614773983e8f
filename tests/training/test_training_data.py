import dataclasses

import numpy as np
import pytest

from refit_jax import RefitError
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.text import corpus
from refit_jax.training import training_data


def test_corpus_selects_its_senses_and_their_occurrences(toy, tmp_path):
  (tmp_path / "a").write_text("The geese gave up; river-banks.")
  table = princeton.load_wordnet()
  senses = training_data.select_corpus_senses(
    princeton.load_wordnet(), tmp_path / "a", corpus.DEFAULT_OPTIONS
  )
  assert set(map(table.get_lemma, senses)) == {
    "goose",
    "give",
    "up",
    "give_up",
    "riverbank",
    "river",
    "bank",
    "banks",
  }
  occurrences = training_data.sample_occurrences(
    table,
    semcor.list_occurrences(toy.load_semcor()),
    np.array([table.find_sense("bank%1:14:00::")]),
    3,
  )
  assert [item.senses for item in occurrences] == [("bank%1:14:00::",)] * 3


def test_corpus_with_no_english_word_is_rejected(tmp_path):
  (tmp_path / "a").write_text("zzqx qqzx")
  with pytest.raises(RefitError, match="no word of WordNet"):
    training_data.select_corpus_senses(
      princeton.load_wordnet(), tmp_path / "a", corpus.DEFAULT_OPTIONS
    )


def test_example_target_is_a_form_of_its_lemma():
  table = princeton.load_wordnet()
  goose = table.get_concept_id(table.get_sense_ids("goose", "n")[0])
  text = 'a bird; "two geese flew"; "no such word here"'
  table = dataclasses.replace(
    table, load_glosses=lambda: lambda synset: text * (synset == goose)
  )
  (item,) = training_data.iterate_examples(table)
  assert (item.occurrence.word, item.senses) == ("geese", ("goose%1:05:00::",))
