"""Annotation rows are valid input to queries, and align with their vectors."""

import numpy as np
import pytest

import refit_jax
from refit_jax.api import result_tables

HTML = (
  "<p>Fish &amp; mud on the <b>river</b> bank.</p>\n<p>An abaxial loan.</p>"
)


@pytest.fixture
def corpus(tmp_path):
  (directory := tmp_path / "corpus").mkdir()
  (directory / "a.html").write_text(HTML)
  (directory / "b.txt").write_text(("it is so, " * 30 + "a bank. ") * 15)
  return directory


def test_annotation_rows_are_input_to_every_query(bundled, corpus, tmp_path):
  rows = list(bundled.annotate(corpus))
  assert all(
    r["text"][r["text_start"] : r["text_end"]] == r["word"] for r in rows
  )
  assert max(len(row["text"]) for row in rows) < 3200
  row = next(row for row in rows if row["word"] == "bank")
  assert row["start"] == HTML.index("bank") != row["text_start"]
  marked = "Fish & mud on the river [bank]."
  np.testing.assert_array_equal(bundled.embed(row), bundled.embed(marked))
  for query in (bundled.senses, bundled.neighbors):
    assert query(row) == query(marked)
  for query in (bundled.disambiguate, bundled.explain):
    assert query(row)["sense"] == row["sense"]
  assert bundled.similarity(row, marked) == pytest.approx(1)
  assert bundled.same(row, row, rule=True)["same"]
  index = refit_jax.make_index(corpus, tmp_path / "index", bundled)
  assert index.search(row) == index.search(marked)
  frame = bundled.disambiguate(result_tables.to_pandas(rows))
  assert [r["sense"] for r in frame] == [r["sense"] for r in rows]


def test_corpus_vectors_align_with_annotation_rows(
  cli, bundled, corpus, tmp_path
):
  def run_command(*args):
    return cli(*args, "--model=skipgram")

  output, source = tmp_path / "vectors.npy", f"--corpus={corpus}"
  rows = run_command("embed", source, f"--output={output}", "--json").rows
  assert rows == run_command("disambiguate", source, "--json").rows
  vectors = np.load(output)
  is_missing = np.isnan(vectors).all(1)
  assert [r["word"] for r in np.array(rows)[is_missing]] == ["abaxial"]
  with pytest.warns(UserWarning, match="1 of"):
    np.testing.assert_allclose(vectors, bundled.embed(rows), atol=1e-6)
  annotated = [row["vector"] for row in bundled.annotate(corpus, vectors=True)]
  np.testing.assert_allclose(
    vectors[~is_missing], [v for v in annotated if v is not None], atol=1e-6
  )
  table = tmp_path / "rows.parquet"
  assert run_command("embed", source, f"--output={table}").error is None
  run_command("embed", f"--input={table}", f"--output={output}", "--overwrite")
  np.testing.assert_allclose(np.load(output), vectors, atol=1e-6)


@pytest.mark.usefixtures("wordnet_glosses")
def test_every_model_gives_a_row_the_vector_that_embed_does(any_model):
  rows = list(any_model.annotate(["river mud bank", "a bass"], vectors=True))
  rows = [row for row in rows if row["vector"] is not None]
  assert {"bank", "bass"} <= {row["word"] for row in rows}
  np.testing.assert_allclose(
    [row["vector"] for row in rows], any_model.embed(rows), atol=1e-2
  )
