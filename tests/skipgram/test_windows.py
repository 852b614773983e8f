from hypothesis import given
from hypothesis import strategies as st
import regex

from refit_jax.skipgram import windows
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.tokens import WORD
from refit_jax.text.tokens import Tokenizer


@given(st.data(), st.integers(0, 3), st.sampled_from([WORD, "[^ ]+", "[ab]"]))
def test_batch_windows_match_tokenizing_each_full_text(data, window, pattern):
  tokenizer, index = (
    Tokenizer(pattern),
    {"a": 0, "b": 1, "ab": 2, "a'b": 3, "é": 4},
  )
  parts = st.sampled_from(["a", "b", " ", " ", "1", "'", "é", "x" * 20, "\n"])
  occurrences, expected = [], []
  for fragments in data.draw(
    st.lists(st.lists(parts, min_size=1, max_size=60), min_size=1, max_size=4)
  ):
    text = "".join(fragments)
    matches = [m for m in regex.finditer(pattern, text) if m[0] in index]
    for start in data.draw(
      st.lists(st.integers(0, len(text) - 1), min_size=1, max_size=3)
    ):
      occurrences.append(Occurrence(text, start, start + 1))
      left = [index[m[0]] for m in matches if m.end() <= start][::-1]
      right = [index[m[0]] for m in matches if m.start() > start]
      expected.append(left[:window][::-1] + right[:window])
  actual = windows.extract_windows(
    tokenizer, lambda w: index.get(w, -1), OccurrenceBatch(occurrences), window
  )
  assert [actual[row].tolist() for row in range(len(occurrences))] == expected
