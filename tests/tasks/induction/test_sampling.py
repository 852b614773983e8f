import json

import hypothesis
from hypothesis import strategies as st
import pytest

from experiments.lib import generated
from refit_jax.api import word_samples
from refit_jax.tasks.induction import coverage
from refit_jax.tasks.induction import sampling
from refit_jax.text import languages
from refit_jax.text import occurrence

LINES = generated.generate_corpus(900).splitlines()


def sample_words(corpus, *lemmas, size=50, **settings):
  settings = word_samples.Settings(size, **settings)
  return word_samples.CorpusSampler([corpus], settings).sample_lemmas(lemmas)[0]


def list_words(corpus, lemma, **settings):
  sources = sample_words(corpus, lemma, **settings)[lemma].sources
  return sorted(source.target.word for source in sources)


def test_sample_has_the_lowest_priorities_whatever_the_other_words():
  lines = [line for line in LINES if "bank" in line]
  expected = sorted(lines, key=lambda x: sampling.compute_priority(3, x))[:50]
  for lemmas in (["bank"], ["bank", "river"]):
    count, sources = sample_words(LINES, *lemmas, seed=3)["bank"]
    assert count == len(lines)
    assert [source.target.text for source in sources] == expected
  assert sample_words(LINES, "bank")["bank"].sources != sources


@pytest.mark.parametrize(
  "create_copy",
  [
    lambda index: "Write to the bank at once.",
    lambda index: f"Notice {index}: write to the bank by {index * 7}.",
    lambda index: (
      f"{LINES[index].replace('bank', '')}. The bank accepts no liability for"
      " any loss or damage that is caused by this message."
    ),
  ],
)
def test_copies_count_once(create_copy):
  copies = list(map(create_copy, range(40)))
  count, sources = sample_words([*copies, "a river bank"], "bank")["bank"]
  assert (count, len(sources)) == (41, 2)


@pytest.mark.parametrize(
  ("name", "unit", "expected"),
  [
    ("wiki.txt", "auto", 4),
    ("records.jsonl", "auto", 4),
    ("files", "auto", 12),
    ("plain.txt", "auto", 12),
    ("wiki.txt", "line", 12),
    ("wiki.txt", "block", 12),
    ("wiki.txt", "file", 1),
  ],
)
def test_documents_follow_the_format(tmp_path, name, unit, expected):
  lines = [line for line in LINES if "bank" in line][:12]
  texts = ["\n".join(lines[i : i + 3]) for i in range(0, 12, 3)]
  (tmp_path / "files").mkdir()
  for path, text in {
    "wiki.txt": "".join(f'<doc id="1">\n{text}\n</doc>\n' for text in texts),
    "records.jsonl": "\n".join(json.dumps({"text": text}) for text in texts),
    "plain.txt": "\n".join(lines),
    **{f"files/{index}.txt": line for index, line in enumerate(lines)},
  }.items():
    (tmp_path / path).write_text(text)
  samples = sample_words(
    tmp_path / name, "bank", document_unit=unit, paragraphs=False
  )
  documents = [source.document for source in samples["bank"].sources]
  assert (len(documents), len(set(documents))) == (12, expected)


def test_finds_inflections_phrases_and_symbols():
  corpus = [
    "The Banks of New  York banked with the bankers, not at www.bank.com.",
    "They wrote C++ and C for the mice of new yorkers.",
  ]
  assert list_words(corpus, "bank") == ["Banks", "banked"]
  assert list_words(corpus, "bank", inflections=False) == []
  assert list_words(corpus, "mouse") == ["mice"]
  assert list_words(corpus, "new york") == ["New  York"]
  assert list_words(corpus, "c++") == ["C++"]


@pytest.mark.parametrize("has_libraries", [True, False])
def test_finds_words_of_other_languages(monkeypatch, has_libraries):
  monkeypatch.setattr(languages, "has_libraries", lambda: has_libraries)
  russian = ["Он потерял ключ от двери.", "Мы открыли замок старым ключом."]
  assert list_words(russian, "ключ") == ["ключ", "ключом"][: 1 + has_libraries]
  assert (
    list_words(["我去银行取钱。", "这家银行很大。"], "银行") == ["银行"] * 2
  )


@hypothesis.given(
  st.integers(0, 2990), st.integers(1, 900), st.sampled_from(" x")
)
def test_cropping_keeps_the_target_and_bounds_the_context(start, length, gap):
  text = gap.join(map(str, range(1000)))
  target = sampling.crop_context(text, start, start + length)
  assert target.word == text[start : start + length]
  assert target.text in text and len(target.text) <= 670 + length
  assert target.start >= min(start, 90)


@hypothesis.given(*[st.text("ab []\\", max_size=5)] * 2)
def test_marked_text_parses_back(left, right):
  parsed = occurrence.parse_marked(coverage.format_example(left, "word", right))
  assert parsed.word == "word"
  assert parsed.text.replace(" ", "") == f"{left}word{right}".replace(" ", "")
