import json

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.formats import adagram_jl
from tests import conftest


def test_import_matches_adagram_jl(cli, tmp_path):
  directory = conftest.require_data("adagram_jl")
  result = cli(
    "import",
    "--format=adagram",
    f"--input={directory}/wiki.model",
    f"--output={tmp_path}/m",
  )
  assert result.error is None
  model = refit_jax.load(tmp_path / "m", smoothing="none", window=100)
  for line in (directory / "expected.jsonl").read_text().splitlines():
    case = json.loads(line)
    actual = model.senses(f"[{case['word']}] {' '.join(case['context'])}")[
      "senses"
    ]
    assert [s["id"] for s in actual] == [
      f"{case['word']}#{n}" for n in case["slots"]
    ]
    np.testing.assert_allclose(
      [s["probability"] for s in actual], case["posterior"], atol=1e-4
    )


@pytest.mark.parametrize(
  "content", [b"", b"3 2\nword 1 2\n", b"9000000000 100 30\n0.1 0\n20\n"]
)
def test_reader_rejects_other_files(tmp_path, content):
  (tmp_path / "a").write_bytes(content)
  with pytest.raises(RefitError, match="AdaGram.jl"):
    adagram_jl.read_model(tmp_path / "a")
