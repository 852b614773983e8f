from defusedxml import ElementTree
import numpy as np
import pytest

from refit_jax.lexicon import princeton
from refit_jax.lexicon import treebanks
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import lattice as lattices
from refit_jax.training.reader import corpora
from refit_jax.training.reader import labels
from tests.training.reader.helpers import parse_words


def list_labels(words, marks_phrases):
  """Maps each span to its correct choices. A name's lemma is in capitals."""
  wordnet = princeton.load_wordnet()
  builder = lattices.LatticeBuilder(english.EnglishCandidates(wordnet))
  lattice = builder.build_lattice([labels.join_words(words)])
  is_gold, _ = labels.label_lattice(wordnet, [words], lattice, marks_phrases)
  result = {}
  for span, row in enumerate(is_gold):
    names = [
      f"{a.lemma.upper() if a.is_proper else a.lemma}.{a.pos}"
      for a in lattice.entries[lattice.entry_ids[span]]
    ]
    text = " ".join(
      lattice.words[lattice.firsts[span] : lattice.lasts[span] + 1]
    )
    result[text] = [["none", *names][i] for i in np.flatnonzero(row)]
  return result


@pytest.mark.parametrize(
  ("source", "marks_phrases", "span", "expected"),
  [
    ("a hot/a dog/n", True, "hot dog", ["none"]),
    ("a hot/a dog/n", False, "hot dog", []),
    ("a hot_dog/n", True, "dog", []),
    ("ran/v/run up/p it", False, "ran up", ["none"]),
    ("put/v it up/?", True, "put it up", []),
    ("put/v it up/?", False, "put it up", ["none"]),
    ("Stone/P", True, "Stone", ["none"]),
    ("Stone/N", False, "Stone", ["none", "STONE.n"]),
    ("in Paris/N", False, "Paris", ["PARIS.n"]),
    ("Paris/N Smith/N", False, "Paris", ["none", "PARIS.n"]),
  ],
)
def test_a_label_has_only_what_the_corpus_determines(
  source, marks_phrases, span, expected
):
  assert list_labels(parse_words(source), marks_phrases)[span] == expected


def test_semcor_is_detokenized_and_labeled():
  root = ElementTree.fromstring(
    """<s><wf pn="person" lemma="person" lexsn="1:03:00::">Mr._Stone</wf>
    <wf ot="notag" pos="VBD">did</wf><wf lemma="n't" lexsn="4:02:00::">n't</wf>
    <wf lemma="look_up" lexsn="2:32:00::">look_up</wf>
    <wf lemma="turkey" lexsn="1:15:00::">Turkey</wf><punc>.</punc></s>"""
  )
  (words,) = corpora.convert_semcor(root, princeton.load_wordnet()).sentences
  assert labels.join_words(words) == "Mr. Stone didn't look up Turkey."
  actual = list_labels(words, True)
  assert [actual[span] for span in ("Stone", "look up", "Turkey")] == [
    ["none"],
    ["look_up.v"],
    ["TURKEY.n"],
  ]


def test_treebank_particles_and_copulas():
  rows = [
    "1 Pick pick VERB _ _ 0 root",
    "2 leaves leaf NOUN _ _ 1 obj",
    "3 up up ADP _ _ 1 compound:prt",
    "4 ; ; PUNCT _ _ 1 punct",
    "5 be be AUX _ _ 6 cop",
    "6 kind kind ADJ _ _ 1 parataxis",
  ]
  text = "# sent_id = a-1\n# text = Pick leaves up; be kind\n"
  text += "\n".join(row.replace(" ", "\t") + "\t_\t_" for row in rows)
  (document,) = treebanks.parse_documents(text)
  (words,) = corpora.convert_treebank(document).sentences
  actual = list_labels(words, False)
  assert [actual[span] for span in ("Pick leaves up", "leaves", "be")] == [
    ["pick_up.v"],
    ["leaf.n"],
    ["be.v"],
  ]
