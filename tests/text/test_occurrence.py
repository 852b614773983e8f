from hypothesis import given
from hypothesis import strategies as st
import pytest

from refit_jax import RefitError
from refit_jax.text import occurrence

TEXTS = st.text(st.sampled_from("ab []é\u0301я "))


@given(TEXTS, TEXTS)
def test_escaped_brackets_are_parsed_as_text(left, right):
  def escape_brackets(text):
    return text.replace("[", r"\[").replace("]", r"\]")

  target = occurrence.parse_occurrence(
    f"{escape_brackets(left)}[bank]{escape_brackets(right)}"
  )
  assert (target.text, target.start, target.word) == (
    f"{left}bank{right}",
    len(left),
    "bank",
  )


@pytest.mark.parametrize(
  ("source", "message"),
  [
    ("no mark", "No target"),
    ("a [ ] b", "blank"),
    ("as shown [12], the [bank] fell", r"\\\["),
    ({"text": "bank", "start": 0, "end": 9}, "not a span"),
    ({"text": "bank", "start": -1, "end": 2}, "character offset"),
    ({"text": "cafe\u0301 bank", "start": 5, "end": 9}, "splits a word"),
    ({"text": "[bank]", "pos": "x"}, "part of speech"),
    ({"sentence": "[bank]"}, "needs text"),
    ("a \ud800 [bank]", "broken characters"),
    (3, "Expected marked text"),
  ],
)
def test_invalid_occurrence_error_names_the_cause(source, message):
  with pytest.raises(RefitError, match=message):
    occurrence.parse_target(source)


def test_offsets_need_no_escape():
  target = occurrence.parse_occurrence(
    {"text": "see [12], a bank", "start": "12", "end": 16.0}
  )
  assert (target.text, target.word) == ("see [12], a bank", "bank")


@pytest.mark.parametrize("shift", [-3, -2, -1, 1, 2, 3])
@pytest.mark.parametrize("text", ["the river bank fell", "the river(bank)fell"])
def test_lemma_does_not_excuse_shifted_offsets(text, shift):
  row = {"text": text, "start": 10 + shift, "end": 14 + shift, "lemma": "bank"}
  with pytest.raises(RefitError, match="splits a word"):
    occurrence.parse_row(row)


@pytest.mark.parametrize(
  ("text", "form", "lemma"),
  [
    ("a riverbank", "bank", "bank"),
    ("two casestudies", "studies", "study"),
    ("der Häuserblock", "Häuser", "Haus"),
  ],
)
def test_lemma_permits_a_part_of_a_compound(text, form, lemma):
  start = text.index(form)
  row = {"text": text, "start": start, "end": start + len(form), "lemma": lemma}
  assert occurrence.parse_row(row).word == form
