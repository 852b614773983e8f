from hypothesis import given
from hypothesis import strategies as st

from refit_jax.runtime import ragged


def sum_row(row):
  return (row.values * row.mask).sum()


@given(
  st.lists(st.lists(st.integers(-9, 9), max_size=12), min_size=1, max_size=25)
)
def test_ragged_rows_match_lists(rows):
  rows.append(list(range(200)))
  batch = ragged.Ragged.from_lists(rows)
  assert ragged.map_rows(sum_row, batch).tolist() == list(map(sum, rows))
  expected = [
    start + row.index(max(row)) if row else -1
    for start, row in zip(batch.offsets, rows, strict=False)
  ]
  assert batch.argmax().tolist() == expected


def double_values(context, row):
  return 2 * row.values


def test_map_rows_returns_one_result_per_value_of_like():
  batch = ragged.Ragged.from_lists([[1, 2], [], range(20), [3]])
  contexts = ragged.Ragged.from_lists([range(100), [1], [], [2]])
  like = batch.with_values(None)
  actual = ragged.map_rows(double_values, contexts, batch, like=like)
  assert actual.tolist() == (2 * batch.values).tolist()
