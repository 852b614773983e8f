import io
import textwrap

import pytest

from refit_jax.text import passages
from refit_jax.text import prose
from tests import conftest
from tests.text import corpus_samples as samples
from tests.text.corpus_samples import PARAGRAPHS

SENTENCES = (conftest.ROOT / "examples/corpus.txt").read_text().splitlines()


def read_texts(text, paragraphs=None):
  lines = passages.iterate_lines(io.StringIO(text))
  return [passage.text for passage in prose.read_lines(lines, paragraphs)]


@pytest.mark.parametrize("width", [40, 60, 72, 80, 100])
@pytest.mark.parametrize("repeat_count", [1, 60])
def test_wrapped_paragraphs_are_joined(width, repeat_count):
  text = "\n\n".join([samples.wrap_paragraphs(width)] * repeat_count)
  assert read_texts(text) == PARAGRAPHS * repeat_count


@pytest.mark.parametrize("indent", ["", "    "])
def test_paragraphs_need_no_blank_lines(indent):
  text = samples.wrap_paragraphs(60, "\n", initial_indent=indent)
  assert [text.strip() for text in read_texts(text)] == PARAGRAPHS


@pytest.mark.parametrize(
  "lines",
  [
    SENTENCES,
    SENTENCES[:2],
    [sentence.lower() for sentence in SENTENCES],
    [sentence.rstrip(".") for sentence in SENTENCES],
    [sentence.lower().replace(",", "").rstrip(".") for sentence in SENTENCES],
    [f"{n}\t{sentence[:50]}" for n, sentence in enumerate(SENTENCES)],
    [
      f"the bank approved loan number {n} for a customer in town"
      for n in range(99)
    ],
    ["river bank", "savings bank", "bank loan"],
    [
      "Opened an account last week. I got a cheap loan from the bank",
      "Muddy river, reeds along the stream and plenty of fishing boats",
      "Loan interest is far too high and the credit fees are worse",
      "Nice walk with the children. Would visit again in the spring.",
    ],
  ],
)
def test_sentences_and_records_are_not_joined(lines):
  assert read_texts("\n".join(lines)) == lines


def test_a_file_may_mix_styles():
  blocks = [
    samples.wrap_paragraphs(72),
    "\n".join(SENTENCES),
    samples.wrap_paragraphs(45),
  ]
  assert read_texts("\n\n".join(blocks)) == PARAGRAPHS + SENTENCES + PARAGRAPHS


def test_paragraphs_option_overrides_detection():
  assert read_texts("a b\nc\n\nd", True) == ["a b c", "d"]
  assert read_texts(samples.wrap_paragraphs(), False) == [
    line for line in samples.wrap_paragraphs().splitlines() if line
  ]


def test_a_hyphen_is_removed_only_from_a_hyphenated_word():
  text = textwrap.dedent("""\
    The fisherman sat on the bank, and another fisher-
    man stood in the water. They had come to a well-
    known place, where all the rules for the early pre-
    and post-season weeks were the same.""")
  assert read_texts(text) == [
    "The fisherman sat on the bank, and another fisherman stood in the water."
    " They had come to a well-known place, where all the rules for the early"
    " pre- and post-season weeks were the same."
  ]
  assert "".join(prose.read_blocks(io.StringIO(text))).count("fisherman") == 2


def test_a_wrapped_doc_tag_is_not_text():
  text = '<doc id="1" url="u"\ntitle="A title">\nSalt &amp; pepper\n</doc>\n'
  assert read_texts(text) == ["Salt & pepper"]
  assert (
    "".join(prose.read_blocks(io.StringIO(text))).strip() == "Salt & pepper"
  )


@pytest.mark.parametrize(
  "paragraph",
  [
    "The road from the village to the old stone bridge runs for two miles"
    " (3\xa0km) along the bank.",
    "The song about the bank of the river stayed in the chart, and reached No."
    " 23. It was their last.",
    "The heat of the star is estimated from the usual equation for a black-body"
    " source, or a blackbody.",
  ],
)
def test_paragraph_in_a_long_wrapped_file_is_restored(paragraph):
  blocks = [*[samples.wrap_paragraphs(73)] * 10, textwrap.fill(paragraph, 73)]
  assert read_texts("\n\n".join(blocks))[-1] == paragraph


def test_verse_between_unwrapped_paragraphs_is_not_joined():
  paragraph = f"{PARAGRAPHS[0]} {PARAGRAPHS[2]}"
  lines = [paragraph, *textwrap.wrap(PARAGRAPHS[2], 40), paragraph]
  assert read_texts("\n".join(lines)) == lines


def test_indent_starts_a_paragraph_after_a_full_line():
  heading = "The river and its banks in the years before the flood"
  paragraphs = [*PARAGRAPHS, heading, *PARAGRAPHS]
  lines = (textwrap.fill(p, 60, initial_indent="    ") for p in paragraphs)
  assert [text.strip() for text in read_texts("\n".join(lines))] == paragraphs
