from refit_jax.lexicon import masc
from refit_jax.lexicon import princeton
from refit_jax.storage import downloads
from refit_jax.text import spans

FILES = {
  "manual_map.txt": b"1\tbank%1:14:00::,bank%1:06:00::,bank%9:99:99::\n",
  "masc/a.xml": b"""<SimpleWsdDoc>
    <word text="Hi" break_level="PARAGRAPH_BREAK"/>
    <word text="Two" break_level="SENTENCE_BREAK" lemma="two" sense="2"/>
    <word text="banks" break_level="LINE_BREAK" lemma="bank" sense="1"/>
    <word text="." break_level="NO_BREAK"/>
    <word text="Cash" break_level="PARAGRAPH_BREAK" lemma="cash" sense="1"/>
  </SimpleWsdDoc>""",
}


def test_labels_are_sets_of_keys_and_unmapped_tags_are_counted(monkeypatch):
  monkeypatch.setattr(downloads, "read_archive", lambda name: dict(FILES))
  (document,) = masc.load_documents(princeton.load_wordnet())
  (item,) = document.labeled
  assert item.senses == ("bank%1:14:00::", "bank%1:06:00::")
  assert item.occurrence.text == "Hi\nTwo banks.\nCash"
  assert spans.get_sentence_span(item.occurrence) == ("Two banks.", 4, 9)
  assert document.dropped_count == 2
