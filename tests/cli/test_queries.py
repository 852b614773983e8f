"""Query input and output, from the command line and from Python."""

import csv
import io
import json
import os
import sys
import textwrap

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from refit_jax import RefitError
from refit_jax.tasks import batches
from refit_jax.text import rows
from tests import conftest

RIVER, MONEY = "river mud [bank] water", "money loan [bank] cash"


@pytest.fixture(params=["skipgram", "contextual"])
def model_and_flag(request):
  path = request.getfixturevalue(f"{request.param}_path")
  return request.getfixturevalue(request.param), f"--model={path}"


def write_input(tmp_path, content, name="input.txt"):
  if not isinstance(content, str):
    content = "\n".join(map(json.dumps, content))
  (tmp_path / name).write_text(content)
  return f"--input={tmp_path / name}"


@pytest.mark.parametrize("command", ["senses", "disambiguate"])
@pytest.mark.usefixtures("wordnet_glosses")
def test_lemma_row_equals_marked_row(cli, tmp_path, model_and_flag, command):
  model, model_flag = model_and_flag
  record = {"text": "river mud bank water", "lemma": "bank"}
  (expected,) = getattr(model, command)([record | {"text": RIVER}])
  assert (expected["start"], expected["end"]) == (10, 14)
  assert getattr(model, command)([record]) == [expected]
  input_flag = write_input(tmp_path, [record])
  assert cli(command, input_flag, model_flag, "--json").rows == [expected]


@pytest.mark.filterwarnings("ignore:Headwords")
def test_lemma_is_located_by_inventory_forms(skipgram):
  entry = {"id": "a", "lemma": "берег", "forms": ["берега"], "gloss": "река"}
  record = {"text": "у берега реки", "lemma": "берег"}
  row = skipgram.disambiguate(record, skipgram.inventory([entry]))
  assert (row["word"], row["sense"]) == ("берега", "a")


@pytest.mark.parametrize(
  ("name", "content"),
  [
    ("a.csv", f'text\n{RIVER}\n""\n{MONEY}\n'),
    ("a.csv", f"text\n{RIVER}\n\n{MONEY}\n\n"),
    ("a.tsv", f"text\tpos\n{RIVER}\tn\n\t\n{MONEY}\tn\n\t\n"),
    ("a.txt", f"{RIVER}\n \n{MONEY}\n\n"),
    ("a.jsonl", [{"text": RIVER}, {"text": None}, {"text": MONEY}]),
  ],
)
def test_embed_keeps_the_index_of_an_empty_cell(
  cli, tmp_path, skipgram, skipgram_path, name, content
):
  flags = f"--model={skipgram_path}", f"--output={tmp_path}/v.npy"
  result = cli("embed", write_input(tmp_path, content, name), *flags)
  assert result.error is None and "1 of 3 rows are empty" in result.err
  vectors = np.load(tmp_path / "v.npy")
  assert len(vectors) == 3 and np.isnan(vectors[1]).all()
  np.testing.assert_allclose(vectors[::2], skipgram.embed([RIVER, MONEY]), 1e-5)


@pytest.mark.parametrize("command", ["embed", "similarity", "disambiguate"])
@pytest.mark.usefixtures("wordnet_glosses")
def test_printed_results_count_blank_lines(
  cli, tmp_path, skipgram_path, command
):
  line = f"{RIVER}\t{MONEY}" if command == "similarity" else RIVER
  input_flag = write_input(tmp_path, f"\n{line}\n\n{line}\n")
  result = cli(command, input_flag, f"--model={skipgram_path}", "--json")
  assert len(result.rows) == 2 and "blank rows skipped: 2" in result.err


@pytest.mark.usefixtures("wordnet_glosses")
def test_python_tables_are_read_as_rows(model_and_flag):
  model, texts = model_and_flag[0], [RIVER, MONEY]
  frame = pd.DataFrame({"Text": texts, "pos": [None, None]})
  expected = model.disambiguate(texts)
  for table in (frame, frame["Text"], {"text": texts}, pa.table(frame)):
    assert model.disambiguate(table) == expected
  pairs = pd.DataFrame({"sentence1": texts, "sentence2": texts[::-1]})
  expected = model.similarity(texts, texts[::-1]).tolist()
  assert model.similarity(pairs).tolist() == expected
  assert model.similarity(frame, pairs["sentence2"]).tolist() == expected


@pytest.mark.usefixtures("wordnet_glosses")
def test_annotate_takes_texts_and_tables(skipgram):
  texts = ["bank", None, "river"]
  for corpus in (texts, *(pd.DataFrame({n: texts}) for n in ("text", "Body"))):
    actual = [
      (row["document"], row["word"]) for row in skipgram.annotate(corpus)
    ]
    assert actual == [(0, "bank"), (2, "river")]


@pytest.mark.usefixtures("wordnet_glosses")
def test_markup_false_reads_brackets_as_text(skipgram):
  text = "the river [sic] bank"
  with pytest.raises(RefitError, match="markup=False"):
    skipgram.disambiguate(text)
  actual = skipgram.disambiguate(text, markup=False)
  assert {("river", 4), ("bank", 16)} <= {
    (r["word"], r["start"]) for r in actual
  }


@pytest.mark.parametrize(
  "command", ["senses", "neighbors", "disambiguate", "same"]
)
@pytest.mark.usefixtures("wordnet_glosses")
def test_batch_rows_have_the_same_keys(cli, tmp_path, model_and_flag, command):
  model, model_flag = model_and_flag
  texts = ["a [zzqx]", "[a] [b]", RIVER]
  records = [{"text": t, "sentence1": t, "sentence2": MONEY} for t in texts]
  query = getattr(model, command)
  # A contextual model embeds any word, even one that it has no senses for.
  has_context_vector = command == "neighbors" and bool(
    model.sense_model.inventory
  )
  flags = write_input(tmp_path, records), model_flag, "--json"
  for actual in (query(records), cli(command, *flags).rows):
    assert len(set(map(tuple, actual))) == 1
    is_valid = [row["error"] is None for row in actual]
    assert is_valid == [has_context_vector, False, True]
    assert pa.Table.from_pylist(actual).to_pylist() == actual
  assert query(records[:2])[0].keys() == actual[2].keys()


@pytest.mark.usefixtures("wordnet_glosses")
def test_joined_inventory_rows_convert_to_arrow(model_and_flag):
  model, texts = model_and_flag[0], ["a [zzqx]", "[mud]", RIVER, "[a] [b]"]
  entries = [{"id": "own", "lemma": "bank", "example": RIVER, "count": 9999}]
  for with_wordnet in (False, True):
    inventory = model.inventory(entries, with_wordnet=with_wordnet)
    actual = model.disambiguate(texts, inventory, top=3)
    assert pa.Table.from_pylist(actual).to_pylist() == actual
    assert list(pd.DataFrame(actual)) == list(actual[0])


@pytest.mark.usefixtures("wordnet_glosses")
def test_error_among_unmarked_texts_is_a_list(skipgram):
  results = skipgram.disambiguate([None, "river bank"])
  assert pa.array(results).to_pylist() == results
  assert results[0][0]["error"] == "The row is empty."


def test_wrapped_input_gives_the_rows_of_corpus(cli, tmp_path):
  paragraph = (conftest.ROOT / "examples/corpus.txt").read_text()[:600]
  input_flag = write_input(
    tmp_path, "Rivers\n\n" + textwrap.fill(paragraph, 72)
  )

  def read_rows(*flags):
    result = cli("disambiguate", *flags, "--json")
    fields = ("line", "start", "end", "sense", "probability")
    return [[row[name] for name in fields] for row in result.rows]

  actual = read_rows(input_flag)
  assert actual == read_rows(input_flag.replace("input=", "corpus="))
  assert actual != read_rows(input_flag, "--noparagraphs")


@pytest.mark.usefixtures("wordnet_glosses")
def test_text_field_names_the_column_of_input(cli, tmp_path, skipgram_path):
  input_flag = write_input(tmp_path, f"My Body,text\n{RIVER},x\n", "a.csv")
  flags = f"--model={skipgram_path}", "--text_field=my_body", "--json"
  assert [r["word"] for r in cli("disambiguate", input_flag, *flags).rows] == [
    "bank"
  ]


@pytest.mark.usefixtures("wordnet_glosses")
def test_tsv_output_keeps_ids(cli, tmp_path, skipgram_path):
  ids = [{"id": 1.00012}, {"id": -5}, {"id": "-5"}, {"idx": 0}, {"id": "=1+1"}]
  input_flag = write_input(tmp_path, [{"text": RIVER} | id_ for id_ in ids])
  result = cli(
    "disambiguate", input_flag, f"--model={skipgram_path}", "--format=tsv"
  )
  table = list(csv.DictReader(io.StringIO(result.out), delimiter="\t"))
  assert [row["id"] for row in table] == ["1.00012", "-5", "-5", "0", "'=1+1"]
  assert [row["idx"] for row in table] == ["", "", "", "0", ""]


@pytest.mark.usefixtures("wordnet_glosses")
def test_invalid_xml_instance_gives_an_error_row(cli, tmp_path, skipgram_path):
  content = (
    '<corpus><text><sentence><instance id="a" pos="NUM">two</instance>'
    '<instance id="b" pos="NOUN">banks</instance></sentence></text></corpus>'
  )
  input_flag = write_input(tmp_path, content, "a.xml")
  result = cli("disambiguate", input_flag, f"--model={skipgram_path}", "--json")
  actual = [(row["id"], row["sense"] is None) for row in result.rows]
  assert actual == [("a", True), ("b", False)]


@pytest.mark.parametrize(
  ("header", "line"),
  [("", RIVER), ("", json.dumps({"text": RIVER})), ("id,text\n", f"1,{RIVER}")],
)
def test_pipe_is_idle_only_after_its_last_waiting_row(
  monkeypatch, header, line
):
  read_descriptor, write_descriptor = os.pipe()
  with (
    open(read_descriptor) as stdin,
    open(write_descriptor, "wb", 0) as writer,
  ):
    monkeypatch.setattr(sys, "stdin", stdin)
    source = rows.read_rows("-", ("text",))
    writer.write(header.encode())
    for count in (1, 100, 1):
      writer.write(f"{line}\n".encode() * count + b"\n")
      is_idle = [next(source).is_input_idle for _ in range(count)]
      assert is_idle == [False] * (count - 1) + [True]
    writer.close()
    assert not list(source)


@pytest.mark.parametrize("line", [RIVER, "river"])
@pytest.mark.usefixtures("wordnet_glosses")
def test_open_pipe_is_answered_before_the_next_line(
  cli, monkeypatch, skipgram_path, line
):
  read_descriptor, write_descriptor = os.pipe()
  block_sizes, run_batch = [], batches.run_task

  def record_block(task, parse, items):
    """Writes the second line only once the first is being answered."""
    if isinstance(items, list):
      block_sizes.append(len(items))
      if not writer.closed:
        writer.write(f"{line}\n".encode() * 2)
        writer.close()
    return run_batch(task, parse, items)

  with (
    open(read_descriptor) as stdin,
    open(write_descriptor, "wb", 0) as writer,
  ):
    monkeypatch.setattr(sys, "stdin", stdin)
    monkeypatch.setattr(batches, "run_task", record_block)
    writer.write(f"{line}\n".encode())
    result = cli(
      "disambiguate", "--input=-", f"--model={skipgram_path}", "--json"
    )
  assert block_sizes == [1, 2] and len(result.rows) == 3
