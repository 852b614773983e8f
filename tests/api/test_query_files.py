"""Python reads the files that `--input` reads, and returns what `--json` prints."""

import io
import json
import sys
import textwrap

import numpy as np
import pytest

import refit_jax
from refit_jax import QueryFile
from refit_jax import RefitError
from refit_jax.api import queries
from refit_jax.text import rows

RIVER, MONEY = "river mud [bank] water", "money loan [bank] cash"
TABLE = f"id,text\na,a [zzqx]\nb,{RIVER}\n"
PAIRS = f"{RIVER}\t{MONEY}\nno tab\n"
XML = (
  '<corpus><text><sentence><wf>river</wf><instance id="a" pos="NUM">two</instance>'
  '<instance id="b" lemma="bank" pos="NOUN">bank</instance></sentence></text>'
  "</corpus>"
)
PROSE = textwrap.fill(
  "The water of the river covered the bank in mud. " * 9, 72
)


@pytest.mark.parametrize(
  ("command", "name", "content"),
  [
    ("senses", "a.csv", TABLE),
    ("senses", "a.xml", XML),
    ("neighbors", "a.txt", RIVER),
    ("same", "a.txt", PAIRS),
    ("disambiguate", "a.csv", TABLE),
    ("disambiguate", "a.xml", XML),
    ("disambiguate", "a.txt", f"{RIVER}\n\n{PROSE}"),
    ("disambiguate", "a.html", "<p>The <b>river</b> bank</p>"),
  ],
  ids=lambda value: value[:12],
)
@pytest.mark.usefixtures("wordnet_glosses")
def test_path_gives_the_rows_of_the_command(
  cli, skipgram, skipgram_path, tmp_path, command, name, content
):
  (path := tmp_path / name).write_text(content)
  actual = getattr(skipgram, command)(path)
  flags = f"--input={path}", f"--model={skipgram_path}", "--json"
  assert actual == cli(command, *flags).rows
  assert len(set(map(tuple, actual))) == 1
  assert any(row["error"] is None for row in actual)


def test_arrays_keep_a_row_for_each_record(skipgram, tmp_path):
  (path := tmp_path / "a.csv").write_text(
    f"body,note\né {RIVER},\n,\n{MONEY},\n", "cp1252"
  )
  with pytest.warns(match="1 of 3 rows are NaN, first row 1"):
    vectors = skipgram.embed(QueryFile(path, "cp1252", text_field="body"))
  expected = skipgram.embed([f"é {RIVER}", MONEY])
  np.testing.assert_allclose(vectors[::2], expected, 1e-5)
  (path := tmp_path / "pairs.txt").write_text(f"\n{PAIRS}")
  with pytest.warns(match="2 of 3 rows are NaN, first row 0: The row is empty"):
    actual = skipgram.similarity(path)
  np.testing.assert_allclose(
    actual, [np.nan, skipgram.similarity(RIVER, MONEY), np.nan], 1e-5
  )
  with pytest.raises(RefitError, match="one file of pairs"):
    skipgram.similarity(path, path)


def test_gold_file_makes_pairs_labeled(skipgram, tmp_path):
  inventory = skipgram.inventory(
    [
      {"id": "land", "lemma": "bank", "example": f"{RIVER} reed shore flood"},
      {"id": "firm", "lemma": "bank", "example": MONEY},
    ]
  )
  path = tmp_path / "dev.data.txt"
  path.write_text(
    f"{RIVER} reed shore flood\tcash [bank]\ndebt [bank]\ta [bank]"
  )
  assert skipgram.same(path, inventory=inventory)[0]["has_training_example"]
  path.with_name("dev.gold.txt").write_text("F\nT\n")
  leaked, unseen = skipgram.same(path, inventory=inventory)
  assert leaked["same"] is None and unseen["error"] is None


@pytest.mark.usefixtures("wordnet_glosses")
def test_write_keys_equals_the_commands_output(
  cli, skipgram, skipgram_path, tmp_path
):
  (path := tmp_path / "a.xml").write_text(XML)
  results, output = skipgram.disambiguate(path), tmp_path / "a.key"
  assert refit_jax.write_keys(results, output) == 1
  flags = f"--input={path}", f"--model={skipgram_path}", "--format=key"
  expected = f"b {results[1]['sense']}\n"
  assert output.read_text() == cli("disambiguate", *flags).out == expected
  with pytest.raises(RefitError, match="--overwrite"):
    refit_jax.write_keys(results, output)
  with pytest.raises(RefitError, match="needs an id"):
    refit_jax.write_keys(skipgram.disambiguate([RIVER]), output, overwrite=True)
  assert output.read_text() == expected


def test_search_locates_the_lemma_of_a_row(cli, skipgram, tmp_path):
  (tmp_path / "a.txt").write_text("river bank mud\nmoney bank loan\n")
  index = refit_jax.make_index(
    tmp_path / "a.txt", tmp_path / "index", skipgram, show_progress=False
  )
  record = {"text": "river mud bank water", "lemma": "bank"}
  (path := tmp_path / "query.jsonl").write_text(json.dumps(record))
  result = cli("search", f"--index={index.path}", f"--input={path}", "--json")
  assert result.rows == index.search(path) == index.search(RIVER)


def test_rows_of_one_long_document_share_a_block():
  blocks, document = [], "river " * 50_000
  source = (
    rows.Row("", json.loads(json.dumps({"text": document}))) for _ in range(9)
  )
  query = queries.Query(
    lambda records: blocks.append(records) or [{}] * len(records), (), dict
  )
  list(queries.iterate_result_blocks(query, source, queries.RowCounts()))
  (block,) = blocks
  assert len({id(record["text"]) for record in block}) == 1


@pytest.mark.parametrize(
  ("content", "expected"),
  [
    ("1\tbanks\tbank\tNOUN\t_\t_\t0\troot\t_\t_\n", ["banks"]),
    ("<html><body><p class='mud'>river</p></body></html>", ["river"]),
    ("<html><script>a[0]</script><p>river</p></html>", ["river"]),
    ("<p>river [bank]</p>", ["bank"]),
    (XML.replace("NUM", "NOUN"), ["two", "bank"]),
  ],
  ids=["conll", "html", "script", "marked", "xml"],
)
@pytest.mark.usefixtures("wordnet_glosses")
def test_document_format_is_detected_by_content(
  skipgram, tmp_path, monkeypatch, content, expected
):
  (path := tmp_path / "a.txt").write_text(content)
  actual = skipgram.disambiguate(path)
  assert [row["word"] for row in actual] == expected
  stdin = io.TextIOWrapper(io.BytesIO(content.encode()))
  monkeypatch.setattr(sys, "stdin", stdin)
  assert skipgram.disambiguate(QueryFile("-")) == actual


@pytest.mark.usefixtures("wordnet_glosses")
def test_table_without_a_text_column_is_not_read_as_prose(skipgram, tmp_path):
  (path := tmp_path / "a.txt").write_text("title\tbody\nmud\triver\n")
  with pytest.raises(RefitError, match="--text_field"):
    skipgram.disambiguate(path)
  (row,) = skipgram.disambiguate(QueryFile(path, text_field="body"))
  assert row["word"] == "river"


@pytest.mark.usefixtures("wordnet_glosses")
def test_annotate_and_evaluate_take_a_query_file(skipgram, tmp_path):
  (path := tmp_path / "a.csv").write_text(
    "text,sense\né [bank],bank.n.01\n", "cp1252"
  )
  file = QueryFile(path, "cp1252")
  assert [row["word"] for row in skipgram.annotate(file)] == ["é", "bank"]
  assert refit_jax.evaluate(skipgram, file)["uses"] == 1


@pytest.mark.parametrize(
  "name", ["z.pdf", "z.docx", "z.xlsx", "z.parquet", "z.gz"]
)
def test_annotate_raises_on_a_zero_byte_document(skipgram, tmp_path, name):
  (tmp_path / name).touch()
  for corpus in [tmp_path / name] + [tmp_path] * (name != "z.gz"):
    with pytest.raises(RefitError, match=name):
      list(skipgram.annotate(corpus))


def test_index_skips_a_metadata_file(skipgram, tmp_path, caplog):
  (corpus := tmp_path / "corpus").mkdir()
  (corpus / "a.json").write_text(json.dumps([{"text": "river bank"}] * 2))
  (corpus / "metadata.json").write_text('{"author": "A"}')
  index = refit_jax.make_index(
    corpus, tmp_path / "index", skipgram, show_progress=False
  )
  lines = [hit["line"] for hit in index.search(RIVER) if hit["word"] == "bank"]
  assert sorted(lines) == [1, 2]
  assert "metadata.json" in caplog.text
