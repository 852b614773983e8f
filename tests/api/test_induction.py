import json

import pytest

from experiments.lib import generated
import refit_jax

ITEMS = generated.generate_occurrences(7, 480)
LINES = ITEMS[0].occurrence.text.splitlines()
GOLD = {line: item.senses[0] for line, item in zip(LINES, ITEMS, strict=True)}


def list_lines(key):
  return [line for line in LINES if GOLD[line] == key]


RIVER, MONEY = list_lines("bank%1:17:01::"), list_lines("bank%1:14:00::")


@pytest.fixture
def corpus(tmp_path):
  (path := tmp_path / "corpus.txt").write_text("\n\n".join(LINES))
  return path


def test_finds_each_sense_with_its_proportion_and_keywords(bundled):
  word = refit_jax.induce_senses("Bank", MONEY[:60] + RIVER[:4], bundled)
  major, minor = word["senses"]
  assert (major["proportion"], minor["count"]) == (60 / 64, 4)
  assert {*minor["keywords"]} <= {*generated.TOPICS["bank%1:17:01::"].split()}
  assert minor["keywords"] and all(
    x["document"] >= 60 for x in minor["examples"]
  )
  assert minor["nearest_sense"]["sense"] == "bank%1:17:01::"
  assert major["is_in_lexicon"]


def test_one_sense_is_reported_as_one(bundled):
  assert len(refit_jax.induce_senses("bank", RIVER, bundled)["senses"]) == 1


def test_every_model_type_assigns_each_row(any_model):
  """The generated encoders are random, so their clusters need not be senses."""
  rows = [{"text": line, "lemma": "bank"} for line in RIVER[:20] * 2]
  cluster_ids = [
    row["cluster_id"] for row in refit_jax.cluster_occurrences(rows, any_model)
  ]
  assert len(cluster_ids) == 40 and None not in cluster_ids
  assert cluster_ids[:20] == cluster_ids[20:]


def test_a_sense_that_the_inventory_lacks_is_marked(bundled):
  inventory = bundled.inventory(
    {"id": "river", "lemma": "bank", "example": x} for x in RIVER[-5:]
  )
  corpus = RIVER[:40] + MONEY[:20]
  word = refit_jax.induce_senses("bank", corpus, bundled, inventory=inventory)
  assert [sense["is_in_lexicon"] for sense in word["senses"]] == [True, False]
  (row,) = refit_jax.rank_missed_words(corpus, bundled, inventory=inventory)
  assert 10 < row["missed_count"] < 30
  assert row["example"].replace("[bank]", "bank") in MONEY


def test_missed_words_rank_an_unlisted_word_first(cli, tmp_path):
  path = tmp_path / "corpus.txt"
  path.write_text("\n\n".join(x.replace("bank", "zorb") for x in RIVER[:30]))
  first, *others = cli("induce", f"--corpus={path}", "--json").rows
  assert (first["lemma"], first["missed_count"]) == ("zorb", 30)
  assert not first["is_listed"] and all(row["is_listed"] for row in others)
  assert "zorb" in cli("induce", f"--corpus={path}").out.splitlines()[1]


def test_rare_and_absent_words_get_their_counts(cli, bundled):
  with pytest.raises(refit_jax.UnknownWordError, match="has 3 occurrences"):
    refit_jax.induce_senses("bank", RIVER[:3], bundled)
  repeated, absent = refit_jax.induce_senses(
    ["bank", "crane"], RIVER[:2] * 20, bundled
  )
  assert "40 occurrences, of which 2" in repeated["error"]
  assert "0 occurrences" in absent["error"]
  assert repeated["senses"] == absent["senses"] == []


@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl"])
def test_saved_senses_can_be_renamed_and_merged(cli, corpus, tmp_path, suffix):
  path = tmp_path / f"senses.{suffix}"
  corpus.write_text("\n\n".join(f'=[1] "{x}' for x in RIVER[:50] + MONEY[:30]))
  command = ("induce", "bank", f"--corpus={corpus}", f"--output={path}")
  assert "bank: 2 senses in 80 occurrences" in cli(*command).out
  assert "exists" in cli(*command).error
  assert (r"'=\[1\]" in path.read_text()) == (suffix != "jsonl")

  def disambiguate_texts():
    texts = ("the muddy river [bank]", "a [bank] loan with interest")
    rows = cli("disambiguate", f"--inventory={path}", "--json", *texts).rows
    return [row["sense"] for row in rows]

  path.write_text(path.read_text().replace("bank.1", "shore"))
  assert disambiguate_texts() == ["shore", "bank.2"]
  path.write_text(path.read_text().replace("bank.2", "shore"))
  assert disambiguate_texts() == ["shore", "shore"]


def test_an_index_gives_the_senses_of_its_corpus(cli, corpus, tmp_path):
  index = tmp_path / "index"
  refit_jax.make_index(corpus, index, show_progress=False)
  expected = cli("induce", "bank", f"--corpus={corpus}", "--json").rows
  corpus.unlink()
  assert cli("induce", "bank", f"--index={index}", "--json").rows == expected
  assert len(expected[0]["senses"]) == 2


def test_input_rows_keep_their_order_and_ids(cli, tmp_path):
  rows = [
    {"id": index, "text": line, "lemma": GOLD[line].partition("%")[0]}
    for index, line in enumerate(LINES[:150])
  ]
  rows += [
    {"id": "rare", "text": "a [crane]"},
    {"id": "bad", "text": "no mark"},
  ]
  (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
  result = cli("induce", f"--input={path}", "--json")
  assert [row["id"] for row in result.rows] == [row["id"] for row in rows]
  *valid, rare, invalid = result.rows
  pairs = {(GOLD[LINES[r["id"]]], r["lemma"], r["cluster_id"]) for r in valid}
  assert len(pairs) == len({pair[1:] for pair in pairs}) == 6
  assert rare["cluster_id"] is None and "1 occurrence:" in rare["error"]
  assert invalid["cluster_id"] is None and "1 of 152 rows" in result.error
  assert "bank: 2 senses" in cli("induce", f"--input={path}").out


@pytest.mark.parametrize(
  ("args", "message"),
  [
    ("bank", "Give one of --corpus"),
    ("bank --input=CORPUS", "names its own words"),
    ("--corpus=CORPUS --output=a.tsv", "need a word"),
    ("bank --corpus=CORPUS --output=a.xlsx", "in .tsv"),
    ("bank --corpus=CORPUS --report=a.txt", "in .html"),
    ("bank --corpus=CORPUS --output=CORPUS --overwrite", "same file"),
    ("bank --corpus=CORPUS --sample_size=3", "8 or more"),
    ("bank --corpus=CORPUS --seed=-1", "0 or more"),
    ("_ --corpus=CORPUS", "one or more words"),
    ("zorb --corpus=CORPUS", "0 occurrences"),
  ],
)
def test_invalid_arguments_are_rejected(cli, corpus, args, message):
  assert (
    message in cli("induce", *args.replace("CORPUS", str(corpus)).split()).error
  )


def test_another_language_needs_no_lexicon(refit, bundled):
  nouns = "двери дома замка сейфа машины шкафа квартиры комнаты ящика".split()  # noqa: SIM905
  corpus = [f"Он потерял свой старый ключ от {noun}." for noun in nouns]
  word = refit_jax.induce_senses("ключ", corpus, refit)
  assert sum(sense["count"] for sense in word["senses"]) == 9
  assert word["senses"][0]["is_in_lexicon"] is None
  with pytest.warns(UserWarning, match="does not look English"):
    (word,) = refit_jax.induce_senses(["ключ"], corpus, bundled)
  assert "9 occurrences, of which 0" in word["error"]
