import numpy as np
import pytest

from refit_jax.lexicon import princeton
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import lattice as lattices


@pytest.fixture(scope="module")
def builder():
  return lattices.LatticeBuilder(
    english.EnglishCandidates(princeton.load_wordnet())
  )


def list_spans(lattice):
  pairs = zip(lattice.firsts, lattice.lasts, strict=True)
  return [" ".join(lattice.words[first : last + 1]) for first, last in pairs]


@pytest.mark.parametrize(
  ("text", "span", "analysis", "is_required"),
  [
    ("He gave the old job up.", "gave the old job up", ("give_up", "v"), False),
    ("Run faster, dig deeper.", "deeper", ("deep", "r"), False),
    ("a tea-and-cake party", "cake", ("cake", "n"), False),
    ("THE DOGS BARK", "DOGS", ("dog", "n"), False),
    ("We met at 9 am.", "am", ("a.m.", "r"), True),
    ("We met at 9 p.m. today", "p . m .", ("p.m.", "r"), True),
    ("Tell the IT staff.", "IT", ("it", "n"), True),
  ],
)
def test_span_has_analysis(builder, text, span, analysis, is_required):
  lattice = builder.build_lattice(["", text])
  index = list_spans(lattice).index(span)
  assert analysis in [a[:2] for a in lattice.entries[lattice.entry_ids[index]]]
  assert lattice.is_required[index] == is_required


@pytest.mark.parametrize(
  ("texts", "span"),
  [
    (["He gave it, up there"], "gave it , up"),
    (["He gave it\n\nup there"], "gave it up"),
    (["hot", "dog"], "hot  dog"),
    (["hot\n\ndog"], "hot dog"),
    (["See https://example.org/forms now"], "forms"),
  ],
)
def test_span_is_absent(builder, texts, span):
  assert span not in list_spans(builder.build_lattice(texts))


@pytest.mark.parametrize("seed", range(5))
def test_selection_is_disjoint_and_maximal(builder, seed):
  lattice = builder.build_lattice(["We take New York City hall back in time"])
  probabilities = np.random.default_rng(seed).random(len(lattice.firsts)) + 0.3
  tokens = [
    {first, last} if is_split else set(range(first, last + 1))
    for first, last, is_split in zip(*lattice[3:6], strict=True)
  ]
  selected = lattices.select_spans(lattice, probabilities).tolist()
  for span, probability in enumerate(probabilities):
    rivals = [s for s in selected if s != span and tokens[s] & tokens[span]]
    assert (span in selected) == (probability > 0.5 and not rivals)
    if probability > 0.5 and rivals:
      assert max(len(tokens[s]) for s in rivals) >= len(tokens[span])
