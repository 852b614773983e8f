import io

import numpy as np
import pyarrow
from pyarrow import parquet
import pytest

import refit_jax
from refit_jax.api import result_tables
from refit_jax.cli import main
from refit_jax.tasks import batches

RIVER = "the river [bank] was muddy"


def test_tables_have_typed_columns_and_the_rows_values(bundled):
  rows = bundled.disambiguate(["[qqq]", RIVER], top=2)
  table = result_tables.to_arrow(rows)
  assert table.to_pylist() == rows
  frame = result_tables.to_pandas(rows)
  assert (frame.synset_offset.dtype, frame.backed_off.dtype) == (
    "Int64",
    "boolean",
  )
  nested = result_tables.to_arrow(bundled.disambiguate(["a bank", "river mud"]))
  assert nested["document"].to_pylist() == [0, 1, 1]
  assert nested.schema.field("error").type == pyarrow.string()
  assert len(result_tables.to_pandas(bundled.neighbors(RIVER))) == 1
  with pytest.raises(refit_jax.RefitError, match="item 0 has a ndarray"):
    result_tables.to_arrow(np.ones((2, 3)))


def test_parquet_schema_covers_later_blocks(tmp_path):
  first = {"id": 1, "idx": 2, "others": [], "vector": None}
  last = {"id": "x", "idx": 2**70, "others": [{"p": 0.5}], "line": 3}
  last["vector"] = np.float32([1, 2])
  rows, path = [*[first] * batches.BLOCK_SIZE, last], tmp_path / "a.parquet"
  assert result_tables.write_parquet(iter(rows), path) == len(rows)
  actual = parquet.read_table(path).to_pylist()
  assert actual[0] == first | {"id": "1", "idx": "2", "line": None}
  assert actual[-1] == last | {"idx": str(2**70), "vector": [1, 2]}
  with pytest.raises(refit_jax.RefitError, match="exists"):
    result_tables.write_parquet([], path)


@pytest.mark.parametrize(
  "args",
  [
    ("disambiguate", "the river bank was muddy", "[qqq]"),
    ("neighbors", RIVER),
    ("senses", RIVER, "--top=2"),
    ("embed", RIVER),
    ("similarity", RIVER, RIVER),
    ("same", RIVER, RIVER),
  ],
)
def test_parquet_has_the_rows_of_json(cli, skipgram_path, tmp_path, args):
  path = tmp_path / "rows"
  # The toy model loads faster, but has no WordNet table.
  needs_wordnet = args[0] in ("disambiguate", "same")
  args += (f"--model={'skipgram' if needs_wordnet else skipgram_path}",)
  assert cli(*args, "--format=parquet", f"--output={path}").error is None
  assert parquet.read_table(path).to_pylist() == cli(*args, "--json").rows


def test_parquet_goes_to_standard_output_even_with_no_rows(capsysbinary):
  main.main(["disambiguate", "of the", "--format=parquet"])
  table = parquet.read_table(io.BytesIO(capsysbinary.readouterr().out))
  assert not len(table) and "sense" in table.column_names


def test_output_never_replaces_the_corpus(cli, tmp_path):
  (path := tmp_path / "a.parquet").write_text("data")
  result = cli("embed", f"--corpus={path}", f"--output={path}", "--overwrite")
  assert "same file as --corpus" in result.error
  assert path.read_text() == "data"
