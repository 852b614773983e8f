"""What describes a WordNet sense without its gloss."""

from refit_jax.lexicon import princeton
from refit_jax.lexicon import sense_summaries
from tests import conftest
from tests.lexicon import helpers


def test_descriptions_have_supersense_offset_and_ili():
  wordnet = princeton.load_wordnet()
  keys = ("entity.n.01", "breathe.v.01", "able.a.01", "a_cappella.r.01")
  rows = wordnet.describe_senses(list(map(wordnet.find_sense, keys)))
  assert [(r["supersense"], r["synset_offset"], r["ili"]) for r in rows] == [
    ("noun.Tops", 1740, "i35545"),
    ("verb.body", 1740, "i21778"),
    ("adj.all", 1740, "i1"),
    ("adv.all", 1740, "i18157"),
  ]
  (row,) = helpers.create_tiny_wordnet().describe_senses([0])
  assert row["supersense"] is row["synset_offset"] is row["ili"] is None


def test_offset_names_the_synset_of_its_part_of_speech():
  wordnet = princeton.load_wordnet()
  for name in ("entity.n.01", "breathe.v.01", "able.a.01", "emergent.s.02"):
    (row,) = wordnet.describe_senses([sense_id := wordnet.find_sense(name)])
    for pos in (row["pos"], name.split(".")[1]):
      assert wordnet.find_sense(f"{row['synset_offset']:08}-{pos}") == sense_id
  assert wordnet.find_sense("00000001-n") is None
  assert helpers.create_tiny_wordnet().find_sense("00001740-n") is None


def test_every_ili_matches_the_published_map():
  path = conftest.require_data("wordnets/ili-map-pwn30.tab")
  expected = set(path.read_text().replace("-s", "-a").splitlines())
  wordnet = princeton.load_wordnet()
  pos_tags = (n.split(".")[-2].replace("s", "a") for n in wordnet.synset_names)
  columns = wordnet.ili_numbers.tolist(), wordnet.synset_offsets.tolist()
  lines = map("i{}\t{:08}-{}".format, *columns, pos_tags, strict=True)
  assert set(lines) == expected


def test_summaries_name_a_relation_and_the_supersense():
  summarizer = sense_summaries.SenseSummarizer(princeton.load_wordnet())
  keys = ("bank.n.03", "paris.n.01", "able.a.01", "trust.v.01")
  assert list(map(summarizer.summarize_sense, keys)) == [
    "a kind of ridge (noun.object)",
    "an instance of national capital (noun.location)",
    "opposite of unable (adj.all)",
    "a way to believe (verb.cognition)",
  ]


def test_table_without_glosses_tells_senses_apart(cli, monkeypatch):
  monkeypatch.setitem(vars(princeton.load_wordnet()), "has_glosses", bool)
  table = cli("disambiguate", "--top=20", "a river [bank]").out
  header, *lines = table.splitlines()
  meanings = {line[header.index("meaning") :] for line in lines}
  assert len(meanings) == len(lines) > 9
  assert "bank: a kind of slope, incline, side (noun.object)" in meanings
