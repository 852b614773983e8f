from refit_jax.lexicon import semcor
from tests import conftest


def test_reader_keeps_multiple_keys_and_counts_dropped_tags():
  conftest.require_nltk("semcor")
  corpus = semcor.load_documents()
  occurrences = semcor.list_occurrences(corpus)
  assert (
    len(corpus),
    len(occurrences),
    sum(d.dropped_count for d in corpus),
  ) == (
    352,
    226_036,
    8100,
  )
  assert any(len(item.senses) == 2 for item in occurrences)
  assert (occurrences[1].occurrence.word, occurrences[1].senses) == (
    "said",
    ("say%2:32:00::",),
  )
