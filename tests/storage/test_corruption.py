"""A corrupt file raises `RefitError`, or gives the intact file's result."""

import shutil

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.formats import adagram_jl
from refit_jax.lexicon import user_entries
from tests import conftest
from tests.text import test_conll

MARKED_TEXT = "river shore [bank] mud"
CONLLU = b"""\
# sent_id = a
# text = The bank's closed
1\tThe\tthe\tDET\tDT\t_\t2\tdet\t_\t_
2-3\tbank's\t_\t_\t_\t_\t_\t_\t_\t_
2\tbank\tbank\tNOUN\tNN\t_\t4\tnsubj\t_\t_
3\t's\tbe\tAUX\tVBZ\t_\t4\tcop\t_\t_
4\tclosed\tclosed\tADJ\tJJ\t_\t0\troot\t_\tSpaceAfter=No
"""


def corrupt_bytes(data, rng):
  """Truncates `data`, flips a bit, or drops or repeats bytes, often in a header."""
  index = int(rng.integers(min(len(data), rng.choice([130, len(data)]))))
  flipped = bytes([data[index] ^ 1 << rng.integers(8)])
  suffixes = (
    b"",
    flipped + data[index + 1 :],
    data[index + 3 :],
    data[max(index - 3, 0) :],
  )
  return data[:index] + suffixes[rng.choice(4, p=(0.1, 0.7, 0.1, 0.1))]


@pytest.mark.parametrize(
  "artifact", ["skipgram_path", "contextual_path", "refit_path", "index"]
)
def test_corrupt_artifact_is_rejected_or_gives_the_same_result(
  request, skipgram, tmp_path, artifact
):
  root, rng = tmp_path / "copy", np.random.default_rng(0)
  if artifact == "index":
    (tmp_path / "text").write_text("river bank mud\nmoney bank loan\n")
    refit_jax.make_index(tmp_path / "text", root, skipgram)
  else:
    shutil.copytree(request.getfixturevalue(artifact), root)

  def run_query():
    if artifact == "index":
      return refit_jax.open_index(root).search(MARKED_TEXT)
    return refit_jax.load(root).senses(MARKED_TEXT)

  expected, rejected_count = run_query(), 0
  paths = sorted(p for p in root.rglob("*") if p.is_file() and p.stat().st_size)
  paths += [path for path in paths if path.suffix == ".json"] * 4
  for path in rng.choice(paths, 80):
    data = path.read_bytes()
    path.write_bytes(corrupt_bytes(data, rng))
    try:
      assert run_query() == expected, path
    except RefitError:
      rejected_count += 1
    path.write_bytes(data)
  assert rejected_count > 40


@pytest.mark.parametrize("file_format", ["inventory", "conllu", "adagram"])
def test_readers_raise_refit_error_on_corrupt_input(tmp_path, file_format):
  if file_format == "adagram":
    data = (conftest.require_data("adagram_jl") / "wiki.model").read_bytes()
  elif file_format == "conllu":
    data = CONLLU
  else:
    data = (conftest.ROOT / "examples/senses.tsv").read_bytes()
  read_file = {
    "inventory": user_entries.read_entries,
    "conllu": test_conll.read_sentences,
    "adagram": adagram_jl.read_model,
  }[file_format]
  rng, rejected_count = np.random.default_rng(0), 0
  for _ in range(16 if file_format == "adagram" else 400):
    (tmp_path / "a").write_bytes(corrupt_bytes(data, rng))
    try:
      read_file(tmp_path / "a")
    except RefitError:
      rejected_count += 1
  assert rejected_count > 3
