"""Development sets for sense induction, from a corpus and from MASC."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
import itertools
import re

import numpy as np

from refit_jax.lexicon import semcor
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.text import corpus as corpora
from refit_jax.text import sentences
from refit_jax.text import spans
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

# A pseudo-word is a homonym that replaces a relative of each of its senses. The
# relative is the label, so the contexts are real and need no annotation.
RELATIVES = {
  "plant": ("factory", "shrub"),
  "court": ("stadium", "tribunal", "palace"),
  "cell": ("battery", "neuron", "dungeon"),
  "organ": ("piano", "liver", "newspaper"),
  "suit": ("lawsuit", "jacket"),
  "bar": ("pub", "rod"),
  "board": ("committee", "plank"),
  "port": ("harbour", "socket", "brandy"),
  "star": ("actress", "galaxy"),
  "coach": ("wagon", "trainer"),
  "virus": ("parasite", "malware"),
  "band": ("orchestra", "wavelength", "ribbon"),
  "table": ("diagram", "desk"),
  "key": ("chord", "password", "atoll"),
  "wing": ("faction", "feather", "corridor", "squadron"),
  "sentence": ("phrase", "imprisonment"),
  "operation": ("raid", "surgery", "multiplication"),
  "figure": ("politician", "statue", "percentage", "illustration"),
  "field": ("discipline", "meadow"),
  "branch": ("subsidiary", "tributary", "twig"),
  "Amazon": ("Microsoft", "Danube"),
  "Georgia": ("Alabama", "Armenia"),
  "Washington": ("Chicago", "Churchill"),
  "Mercury": ("Jupiter", "Chrysler", "Elvis"),
}
_MAJOR_COUNT, _MINOR_COUNT = 152, 40
_MIN_MAJOR_COUNT = 76  # for 4 occurrences of a 5% sense
_SENTENCE_LENGTHS = range(40, 240)  # characters
_WORD = re.compile(r"(?<![\w-])[A-Za-z]+(?![\w-])")

type Groups = dict[str, list[LabeledOccurrence]]


def _iterate_passages(corpus: str) -> Iterator[str]:
  for path in corpora.list_files(corpus):
    for passage in corpora.read_passages(path, corpora.DEFAULT_OPTIONS):
      yield passage.text


def collect_sentences(
  corpus: str, counts: Mapping[str, int]
) -> dict[str, list[Occurrence]]:
  """Returns the first `counts[word]` sentences with each word or its plural.

  A word takes one sentence in any 20 passages, so that no article dominates it.
  """
  matches: dict[str, list[Occurrence]] = {word: [] for word in counts}
  pending = {word + suffix: word for word in counts for suffix in ("", "s")}
  next_indices = dict.fromkeys(counts, 0)
  for index, text in enumerate(_iterate_passages(corpus)):
    if pending.keys().isdisjoint(text.split()):
      continue
    for match in _WORD.finditer(text):
      if (word := pending.get(match[0])) and index >= next_indices[word]:
        left, right = sentences.create_sentence_finder(text)(match.start())
        if right - left in _SENTENCE_LENGTHS:
          start, end = match.start() - left, match.end() - left
          matches[word].append(Occurrence(text[left:right], start, end, word))
          next_indices[word] = index + 20
          if len(matches[word]) == counts[word]:
            del pending[word], pending[word + "s"]
  return matches


def _substitute_word(target: Occurrence, word: str) -> Occurrence:
  form = word
  if target.word != target.lemma:
    form += "es" if word.endswith(("s", "ch")) else "s"
  left, right = target.text[: target.start], target.text[target.end :]
  article = r"\1n " if word[0].lower() in "aeiou" else r"\1 "
  left = re.sub(r"\b([Aa])n? $", article, left)
  return Occurrence(left + form + right, len(left), len(left + form), word)


def list_monosemous(wordnet: WordNet, count: int) -> list[str]:
  """Samples lemmas that have one sense, and 25 or more tags in SemCor."""
  tag_counts = wordnet.get_counts(np.arange(len(wordnet)))
  lemmas = [
    lemma
    for lemma in map(
      wordnet.get_lemma, np.flatnonzero(tag_counts >= 25).tolist()
    )
    if lemma.isalpha() and len(wordnet.get_sense_ids(lemma)) == 1
    if wordnet.get_pos(wordnet.get_sense_ids(lemma)[0]) != "r"
  ]
  return np.random.default_rng(0).permutation(lemmas)[:count].tolist()


def create_pseudo_words(
  corpus: str, relatives: Mapping[str, Sequence[str]]
) -> Groups:
  """The first relative is the major sense, and its occurrences come first."""
  counts: dict[str, int] = {}
  for major, *minors in relatives.values():
    counts |= {major: _MAJOR_COUNT} | dict.fromkeys(minors, _MINOR_COUNT)
  matches = collect_sentences(corpus, counts)
  return {
    word: [
      LabeledOccurrence("", _substitute_word(target, word), (relative,))
      for relative in word_relatives
      for target in matches[relative]
    ]
    for word, word_relatives in relatives.items()
  }


def _split_senses(items: list[LabeledOccurrence]) -> list[list]:
  return [list(g) for _, g in itertools.groupby(items, lambda x: x.senses)]


def balance_senses(pseudo_words: Groups, size: int = 30) -> Groups:
  return {
    word: [item for sense in _split_senses(items) for item in sense[:size]]
    for word, items in pseudo_words.items()
  }


def create_rare_senses(pseudo_words: Groups) -> Groups:
  """Pairs each large major sense with each other one, which gets 5%."""
  groups = {}
  for word, items in pseudo_words.items():
    major, *minors = _split_senses(items) or [[]]
    for minor in minors if len(major) >= _MIN_MAJOR_COUNT else ():
      groups[f"{word}.{minor[0].senses[0]}"] = major + minor[: len(major) // 19]
  return groups


def group_by_lexeme(labeled: Iterable[LabeledOccurrence]) -> Groups:
  groups = collections.defaultdict(list)
  for item in labeled:
    target = item.occurrence
    groups[f"{target.lemma or target.word}.{target.pos}"].append(item)
  return dict(groups)


def sample_coarse_words(
  documents: Sequence[semcor.Document], count: int, sample_size: int = 80
) -> Groups:
  """Samples `count` nouns and `count` verbs of MASC, each in its sentence.

  A label is a sense of MASC's dictionary, which is coarser than WordNet.
  """
  rng, groups = np.random.default_rng(0), {}
  labeled = group_by_lexeme(
    item._replace(
      occurrence=Occurrence(*span, item.occurrence.lemma, item.occurrence.pos),
      senses=(",".join(item.senses),),
    )
    for item in semcor.list_occurrences(list(documents))
    if len((span := spans.get_sentence_span(item.occurrence)).text)
    in _SENTENCE_LENGTHS
  )
  remaining = {"n": count, "v": count}
  for lexeme in rng.permutation(sorted(labeled)).tolist():
    items = labeled[lexeme]
    items = [items[i] for i in rng.permutation(len(items))[:sample_size]]
    major_count = max(collections.Counter(i.senses for i in items).values())
    is_ambiguous = major_count <= 0.9 * len(items)
    if is_ambiguous and len(items) >= 50 and remaining.get(lexeme[-1]):
      groups[lexeme] = items
      remaining[lexeme[-1]] -= 1
  return groups
