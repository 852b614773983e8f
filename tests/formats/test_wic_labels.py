import numpy as np

from refit_jax.formats import wic


def test_parse_row_accepts_float_labels_from_pandas():
  pair = {"sentence1": "a [bank]", "sentence2": "the [bank]"}
  rows = (pair | {"label": label} for label in (1.0, "0.0", np.nan))
  assert [label for _, label in map(wic.parse_row, rows)] == [True, False, None]
