import collections

from refit_jax.training import pairs


def test_pairs_are_balanced_for_each_word_and_span_two_documents(toy):
  labeled = [x for document in toy.load_semcor()[:2] for x in document.labeled]
  senses = {item.occurrence: item.senses for item in labeled}
  counts = collections.Counter()
  for (first, second), is_same in pairs.sample_pairs(toy.wordnet, labeled):
    assert first.lemma == second.lemma
    assert first.text != second.text
    assert is_same == (senses[first] == senses[second])
    counts[first.lemma, is_same] += 1
  assert list(counts.values()) == [4] * 6
  assert not list(pairs.sample_pairs(toy.wordnet, labeled[:60]))
