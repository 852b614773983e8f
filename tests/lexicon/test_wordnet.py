from refit_jax.lexicon import glosses
from refit_jax.lexicon import princeton
from refit_jax.lexicon import relations
from refit_jax.lexicon import wordnet
from refit_jax.lexicon import wordnet_source
from tests import conftest


def test_subtract_counts_updates_counts_and_ranks_in_a_copy():
  table = princeton.load_wordnet()
  first, second = table.get_sense_ids("bank", "n")[:2]
  reduced = table.subtract_counts([table.get_key(first)] * 10)
  assert reduced.counts[first] == table.counts[first] - 10
  assert reduced.get_sense_ids("bank", "n")[:2] == [second, first]
  assert table.get_sense_ids("bank", "n")[0] == first


def test_packaged_table_matches_nltk():
  conftest.require_nltk("wordnet")
  table, reader, gloss = (
    princeton.load_wordnet(),
    wordnet_source.load_nltk_reader(),
    glosses.load_glosses(),
  )
  for synset in reader.all_synsets():
    for lemma in synset.lemmas():
      assert (
        table.synset_names[table.synset_ids[table.find_sense(lemma.key())]]
        == synset.name()
      )
  assert all(table.find_sense(table.get_key(s)) == s for s in range(len(table)))
  for word in ("bank", "able", "run", "well"):
    senses = table.get_sense_ids(word, "a" if word == "able" else "v")
    synsets = reader.synsets(word, "a" if word == "able" else "v")
    for sense, synset in zip(senses, synsets, strict=True):
      synset_id = table.synset_ids[sense]
      assert wordnet.extract_definition(gloss(synset_id)) == synset.definition()
      assert wordnet.extract_examples(gloss(synset_id)) == synset.examples()
      hypernyms = {table.synset_names[h] for h in table.hypernyms[synset_id]}
      assert hypernyms == {h.name() for h in synset.hypernyms()}


def test_relations_match_nltk():
  conftest.require_nltk("wordnet")
  names, pairs = (
    princeton.load_wordnet().synset_names,
    relations.load_relations(),
  )
  dog = princeton.synset("dog%1:05:00::")
  hypernyms, other = (
    {names[t] for s, t in pairs[k] if names[s] == dog.name()}
    for k in relations.RELATION_TYPES
  )
  assert hypernyms == {s.name() for s in dog.hypernyms()}
  assert other == {
    s.name()
    for s in dog.hyponyms() + dog.member_holonyms() + dog.part_meronyms()
  }
