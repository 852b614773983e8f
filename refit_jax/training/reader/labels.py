"""Finds the correct choices of each span of a lattice, from labeled words.

A label is a set: where a corpus does not determine the choice, any is correct.
"""

import bisect
from collections.abc import Iterable, Sequence
import itertools

from jaxtyping import Bool
import numpy as np

from refit_jax.contextual import reader_features
from refit_jax.lexicon.candidates.lattice import Entry
from refit_jax.lexicon.candidates.lattice import Lattice
from refit_jax.lexicon.wordnet import POS
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.training.reader.augmentation import Passage
from refit_jax.training.reader.corpora import Tag
from refit_jax.training.reader.corpora import Word

# Indices of choices. An empty list means that the span has no label.
type Label = list[int]

_NO_SENSE = [0]
_NAME_TAGS = (Tag.NAME, Tag.PRIVATE_NAME)
# noun.group, noun.location, noun.object and noun.time. Few private names are
# spelled as one of these.
_PUBLIC_LEXFILE_IDS = (14, 15, 17, 28)
# As prepositions, these seldom form a phrase with a verb: "ran up the tree".
_LITERAL_PREPOSITIONS = ("up", "down", "off", "out", "around", "along")


def join_words(words: Passage) -> str:
  return "".join(word.form + word.separator for word in words).rstrip()


def _select_choices(mask: Iterable[bool]) -> Label:
  return list(itertools.compress(itertools.count(1), mask))


def _label_content(word: Word, entry: Entry) -> Label:
  """Uses the sense, or else the lemma, or else only the part of speech."""
  return (
    _select_choices(word.sense_id in a.sense_ids for a in entry)
    or _select_choices(
      a.pos == word.tag and a.lemma in word.lemmas for a in entry
    )
    or _select_choices(a.pos == word.tag for a in entry)
  )


def _label_name(wordnet: WordNet, entry: Entry, is_complete: bool) -> Label:
  """`is_complete` says that the span is not part of a longer name."""
  is_public = is_complete and any(
    wordnet.lexfile_ids[wordnet.synset_ids[a.sense_ids[0]]]
    in _PUBLIC_LEXFILE_IDS
    or "_" in a.lemma
    for a in entry
    if a.is_proper and a.pos == "n"
  )
  return _NO_SENSE * (not is_public) + _select_choices(
    a.is_proper and a.pos == "n" for a in entry
  )


def _label_verb_and_particle(
  verb: Word, particle: Word, entry: Entry, is_split: bool, marks_phrases: bool
) -> Label:
  if verb.link_id and verb.link_id == particle.link_id:
    return _select_choices(a.pos == "v" for a in entry) * (verb.link_id > 0)
  if is_split:  # SemCor seldom marks a split phrase
    may_be_phrase = (
      marks_phrases
      and verb.tag == "v"
      and not (verb.link_id or particle.link_id)
      and particle.tag != Tag.PREPOSITION
    )
    return _NO_SENSE * (not may_be_phrase)
  is_literal = (
    particle.tag == Tag.PREPOSITION
    and particle.form.lower() in _LITERAL_PREPOSITIONS
  )
  return _NO_SENSE * (marks_phrases or is_literal)


def _label_span(
  wordnet: WordNet,
  words: Passage,
  indices: range,
  entry: Entry,
  is_exact: bool,
  marks_phrases: bool,
) -> Label:
  """Labels a contiguous span. `is_exact` says that it covers whole words."""
  members = words[indices.start : indices.stop]
  first, last = members[0], members[-1]
  if all(word.tag in _NAME_TAGS for word in members):
    if first.tag == Tag.PRIVATE_NAME and not (is_exact and " " in first.form):
      return _NO_SENSE
    neighbors = words[max(indices.start - 1, 0) : indices.stop + 1]
    name_length = sum(word.tag in _NAME_TAGS for word in neighbors)
    return _label_name(wordnet, entry, is_exact and name_length == len(members))
  if len(members) == 1:
    if not is_exact or first.tag == Tag.UNKNOWN:
      return []
    return _label_content(first, entry) if first.tag in POS else _NO_SENSE
  if len(members) == 2 and first.tag == "v":
    return _label_verb_and_particle(first, last, entry, False, marks_phrases)
  if marks_phrases:
    return _NO_SENSE
  tags = {word.tag for word in members}
  is_impossible = all(
    (a.pos == "v" and first.tag != "v")
    or (a.pos == "n" and tags.isdisjoint(("n", Tag.NAME, Tag.UNKNOWN)))
    for a in entry
  )
  return _NO_SENSE * is_impossible


def label_lattice(
  wordnet: WordNet,
  passages: Sequence[Passage],
  lattice: Lattice,
  marks_phrases: bool,
) -> tuple[Bool[np.ndarray, "spans choices"], Bool[np.ndarray, " spans"]]:
  """Returns the correct choices, and whether each span is in a capitalized name.

  `lattice` has the texts that `join_words` gives for `passages`.
  """
  word_starts = [
    [0, *itertools.accumulate(len(w.form + w.separator) for w in words)]
    for words in passages
  ]
  is_gold = np.zeros((len(lattice.firsts), reader_features.CHOICE_COUNT), bool)
  is_name = []
  for row, text_id, (start, _), (_, end), entry_id, is_split, is_phrase in zip(
    is_gold,
    lattice.text_ids[lattice.firsts].tolist(),
    lattice.offsets[lattice.firsts].tolist(),
    lattice.offsets[lattice.lasts].tolist(),
    lattice.entry_ids.tolist(),
    lattice.is_split.tolist(),
    (lattice.lasts > lattice.firsts).tolist(),
    strict=True,
  ):
    words, starts = passages[text_id], word_starts[text_id]
    first, last = (bisect.bisect(starts, i) - 1 for i in (start, end - 1))
    entry, last_end = (
      lattice.entries[entry_id],
      starts[last] + len(words[last].form),
    )
    is_exact = (start, end) == (starts[first], last_end)
    if is_split:
      label = _label_verb_and_particle(
        words[first], words[last], entry, True, marks_phrases
      )
    elif first < last and not is_phrase:  # EWT splits a compound at hyphens
      label = []
    else:
      indices = range(first, last + 1)
      label = _label_span(
        wordnet, words, indices, entry, is_exact, marks_phrases
      )
    row[label] = True
    is_name.append(
      words[first].tag in _NAME_TAGS and words[first].form[0].isupper()
    )
  return is_gold & ~lattice.is_required[:, None], np.array(is_name)
