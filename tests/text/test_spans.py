from refit_jax.text import spans
from refit_jax.text.occurrence import Occurrence


def test_passage_of_long_document_is_bounded_and_shared():
  text = "word " * 100_000
  near, far = (
    spans.get_passage_span(Occurrence(text, at, at + 4))
    for at in (250_000, 250_100)
  )
  assert near.text == far.text and len(near.text) < 25_000
  assert near.text[near.start : near.end] == "word" and near.start > 2000
