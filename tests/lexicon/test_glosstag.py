import gzip

from refit_jax.lexicon import glosstag
from refit_jax.lexicon import princeton

XML = b"""<wordnet><synset><keys><sk>fish%2:35:00::</sk></keys><gloss>
  <def>
    <wf id="1">sit</wf>
    <cf id="2"><glob><id sk="river_bank%1:17:00::"/></glob>river</cf>
    <cf id="3">bank</cf>
    <wf id="4"><id sk="purposefully_ignored%0:00:00::"/>idly</wf>
  </def>
  <ex><qf>
    <wf id="5" sep=""><id sk="fish%2:35:00::"/>fish</wf><wf id="6">,</wf>
    <wf id="7">
      <id sk="bass%1:13:02::"/>bass</wf>
  </qf></ex>
</gloss></synset></wordnet>"""


def test_words_are_read_and_phrases_and_invalid_keys_are_counted(
  tmp_path, monkeypatch
):
  monkeypatch.setenv("REFIT_DATA", str(tmp_path))
  (tmp_path / "glosstag").mkdir()
  for name, content in (("verb", XML), ("adv", b"<wordnet/>")):
    (tmp_path / f"glosstag/{name}.xml.gz").write_bytes(gzip.compress(content))
  verbs, adverbs = glosstag.load_documents(princeton.load_wordnet())
  ((_, target, senses),) = verbs.labeled
  assert (target.text, target.word, target.pos) == ("fish, bass", "bass", "n")
  assert senses == ("bass%1:13:02::",)
  assert (verbs.dropped_count, adverbs.labeled) == (2, [])
