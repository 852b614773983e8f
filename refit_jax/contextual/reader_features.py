"""Computes a reader's inputs for a lattice, with one pass of the encoder.

Saved readers depend on every feature here: a change needs a new format version.
"""

from collections.abc import Callable, Sequence
import dataclasses
import functools
import re
from typing import NamedTuple
import zlib

from jaxtyping import Bool, Float, Int
import numpy as np

from refit_jax.contextual import reader as readers
from refit_jax.lexicon.candidates import lattice as lattices
from refit_jax.lexicon.candidates import morphology
from refit_jax.lexicon.candidates.lattice import Lattice
from refit_jax.lexicon.wordnet import POS
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import ragged
from refit_jax.sense_model import batch_ops
from refit_jax.text.spans import Span

HASH_BITS = 15
FORM_FEATURE = 0  # the column of `span_ids` that hashes the first word
CHOICE_COUNT = 1 + lattices.MAX_ANALYSIS_COUNT
# "No sense", and each part of speech as a common word and as a name; for words,
# phrases and split phrases.
_CLASSES_PER_SPAN_TYPE = 1 + 2 * len(POS)
CLASS_COUNT = 3 * _CLASSES_PER_SPAN_TYPE
# A sense with this count in other documents depends little on any one of them.
_MIN_ATTESTED_COUNT = 5
_HASH_FACTOR = np.uint32(2654435761)  # Knuth's multiplicative hash
_LOWER, _TITLE, _UPPER, _MIXED, _DIGITS, _TERMINATOR, _QUOTE, _SYMBOL = range(8)
_SHORT_TITLE_CASE = 3  # of a sentence that may be a title or a name
_QUOTES = frozenset(["``", "''", "“", "”", '"'])
_CAPITALS_RUN = re.compile(r"\b[A-Z]++(?:[\W\d]++[A-Z]++\b){2,}")


class Encoding(NamedTuple):
  """The parts of a contextual model that a reader uses."""

  embed: Callable[[Sequence[Span]], np.ndarray]
  project: Callable[[np.ndarray], np.ndarray]  # into the senses' space
  get_vectors: Callable[[np.ndarray], np.ndarray]  # by sense id


class Features(NamedTuple):
  """`readers.Inputs` for each span, without padding or repeated vectors."""

  vectors: Float[np.ndarray, "vectors width"]
  vector_rows: Int[np.ndarray, "spans 5"]
  span_ids: Int[np.ndarray, "spans span_features"]
  is_required: Bool[np.ndarray, " spans"]
  is_capitalized: Bool[np.ndarray, " spans"]  # where style does not require it
  choice_counts: Int[np.ndarray, " spans"]
  choice_starts: Int[np.ndarray, " spans"]
  choice_ids: Int[np.ndarray, "choices choice_features"]
  choice_values: Float[np.ndarray, "choices values"]
  class_ids: Int[np.ndarray, " choices"]

  def take_inputs(self, spans: Int[np.ndarray, " n"]) -> readers.Inputs:
    positions = np.arange(CHOICE_COUNT)
    mask = positions < self.choice_counts[spans, None]
    choices = self.choice_starts[spans, None] + positions * mask
    mask[:, 0] = ~self.is_required[spans]
    return readers.Inputs(
      self.vectors.take(self.vector_rows[spans], 0),
      self.span_ids[spans],
      self.choice_ids[choices],
      self.choice_values[choices],
      self.class_ids[choices],
      mask,
    )


def compute_common_mask(class_ids: np.ndarray) -> np.ndarray:
  """Returns True for the choices that are a common word's senses."""
  return class_ids % _CLASSES_PER_SPAN_TYPE % 2 == 1


def _hash_text(text: str) -> int:
  return zlib.crc32(text.encode(errors="replace"))


def _hash_columns(
  features: Sequence[Sequence[np.ndarray]], seed: int
) -> Int[np.ndarray, "n features"]:
  """Each feature is a conjunction of columns of integers."""
  columns = []
  for index, parts in enumerate(features):
    hashes = np.full(len(parts[0]), seed + index, np.uint32) * _HASH_FACTOR
    for part in parts:
      hashes = (hashes ^ (hashes >> 15) ^ part.astype(np.uint32)) * _HASH_FACTOR
    columns.append(hashes >> (32 - HASH_BITS))
  return np.stack(columns, 1).astype(np.int32)


def _get_shape(word: str) -> int:
  if word[:1].isalpha():
    if word.isupper() and len(word) > 1:
      return _UPPER
    return _TITLE if word[0].isupper() else _LOWER if word.islower() else _MIXED
  if word[:1].isalnum():
    return _DIGITS
  return (
    _QUOTE if word in _QUOTES else _TERMINATOR if word in ".!?:" else _SYMBOL
  )


@functools.lru_cache(1 << 16)
def _describe_token(word: str) -> tuple[int, int, int, bool]:
  """Returns two hashes, the shape, and whether title case capitalizes `word`."""
  form = '"' if word in _QUOTES else morphology.normalize_lemma(word)
  shape = _get_shape(word)
  is_major = shape < _DIGITS and form not in morphology.FUNCTION_WORDS
  return _hash_text(form), _hash_text(form[-2:]), shape, is_major


def _find_sentence_starts(
  texts: Sequence[str], lattice: Lattice, shapes: np.ndarray
) -> Bool[np.ndarray, " tokens"]:
  """A token starts a sentence after a terminator or a line break."""
  text_starts = np.cumsum([0, *map(len, texts)])
  starts = lattice.offsets[:, 0] + text_starts[lattice.text_ids]
  breaks = [match.start() for match in re.finditer("\n", "".join(texts))]
  follows_break = np.diff(np.searchsorted(breaks, starts), prepend=0) > 0
  return follows_break | np.roll(shapes == _TERMINATOR, 1)


def _classify_sentence_case(
  shapes: np.ndarray, is_major: np.ndarray, is_start: np.ndarray
) -> Int[np.ndarray, " tokens"]:
  """Returns 0 for a sentence with no capitals, up to 5 for one in capitals."""
  sentence_ids = np.cumsum(is_start)
  is_capitalized = (shapes == _TITLE) | (shapes == _UPPER)
  total, upper, title, capitalized = (
    np.bincount(sentence_ids, mask)[sentence_ids]
    for mask in (
      is_major,
      is_major & (shapes == _UPPER),
      is_major & is_capitalized,
      is_capitalized,
    )
  )
  minimum = np.maximum(0.8 * total, 2)
  conditions = [
    upper >= minimum,
    (title >= minimum) & (total > 3),
    title >= minimum,
    title > total / 2,
    capitalized > 0,
  ]
  return np.select(conditions, [5, 4, _SHORT_TITLE_CASE, 2, 1])


def _describe_repetitions(
  lattice: Lattice, forms: np.ndarray, masks: Sequence[np.ndarray]
) -> Int[np.ndarray, " tokens"]:
  """Has a bit for each mask: whether it has this form elsewhere in the text."""
  keys = lattice.text_ids.astype(np.int64) << 32 | forms
  group_ids = np.unique(keys, return_inverse=True)[1]
  bits = [np.bincount(group_ids, mask)[group_ids] > mask for mask in masks]
  return (1 << np.arange(len(bits))) @ np.array(bits)


def _classify_words(lattice: Lattice) -> Int[np.ndarray, " tokens"]:
  """Has a bit for each part of speech of a word, and one for a name."""
  entry_classes = [
    sum({1 << (len(POS) if a.is_proper else POS.index(a.pos)) for a in entry})
    for entry in lattice.entries
  ]
  classes, is_word = (
    np.zeros(len(lattice.words), int),
    lattice.firsts == lattice.lasts,
  )
  classes[lattice.firsts[is_word]] = np.take(
    entry_classes, lattice.entry_ids[is_word]
  )
  return classes


def _compute_span_ids(
  texts: Sequence[str], lattice: Lattice, span_types: np.ndarray
) -> tuple[Int[np.ndarray, "spans features"], np.ndarray, np.ndarray]:
  """Also returns each span's code for letter case, and `is_capitalized`."""
  tokens = np.array(list(map(_describe_token, lattice.words)), np.uint32)
  forms, suffixes, shapes, is_major = tokens.T
  is_start = _find_sentence_starts(texts, lattice, shapes)
  is_initial = is_start | np.roll(shapes == _QUOTE, 1)
  cases = _classify_sentence_case(shapes, is_major > 0, is_start)
  is_inner_capital = (shapes == _TITLE) & ~is_initial
  is_marked = is_inner_capital & (cases < _SHORT_TITLE_CASE)
  repetitions = _describe_repetitions(
    lattice, forms, [shapes == _LOWER, is_marked]
  )
  classes = _classify_words(lattice)
  # Whether each token is capitalized by choice, and may be a common word.
  name_codes = shapes * 4 + is_initial * 2 + (classes % (1 << len(POS)) > 0)
  first, last = lattice.firsts, lattice.lasts
  before, after = first - 1, last + 1
  # An empty token ends the text, so it stands for the tokens beyond it too.
  is_inner = np.array(list(map(bool, lattice.words)))
  before2, after2 = before - is_inner[before], after + is_inner[after]
  case_codes = (shapes[first] * 8 + cases[first]) * 2 + is_initial[first]
  is_phrase = span_types > 0
  features = [
    (forms[first], is_phrase),
    (span_types, np.minimum(last - first, 4)),
    (case_codes, shapes[last]),
    (shapes[first], repetitions[first]),
    (shapes[before], shapes[first], shapes[after], is_start[after]),
    (shapes[first], name_codes[before], name_codes[before2]),
    (shapes[last], name_codes[after], name_codes[after2]),
    (forms[last] * is_phrase, span_types),
    (forms[last - 1] * lattice.is_split,),
    *((forms[x],) for x in (before2, before, after, after2)),
    *((suffixes[x],) for x in (before, first, after)),
    *((classes[x],) for x in (before, after)),
  ]
  is_capitalized = is_inner_capital & (cases <= _SHORT_TITLE_CASE)
  return _hash_columns(features, 0), case_codes, is_capitalized[first]


def lower_capitals(text: str) -> str:
  """Lowers runs of three or more words in capitals, which encoders read poorly."""
  return _CAPITALS_RUN.sub(
    lambda match: match[0].lower() if match[0].isascii() else match[0], text
  )


def _encode_lattice(
  embed: Callable[[Sequence[Span]], np.ndarray],
  texts: Sequence[str],
  lattice: Lattice,
) -> tuple[Float[np.ndarray, "vectors width"], Int[np.ndarray, "spans 5"]]:
  """Returns a vector for each token and then each phrase, and each span's rows."""
  texts = list(map(lower_capitals, texts))
  is_word = np.array([word[:1].isalnum() for word in lattice.words])
  word_vectors = embed(
    [
      Span(texts[text_id], start, end)
      for text_id, (start, end) in zip(
        lattice.text_ids[is_word].tolist(),
        lattice.offsets[is_word].tolist(),
        strict=True,
      )
    ]
  )
  firsts, lasts, token_count = lattice.firsts, lattice.lasts, len(is_word)
  phrases = np.flatnonzero(lasts > firsts)
  vectors = np.zeros(
    (token_count + len(phrases), word_vectors.shape[1]), np.float32
  )
  vectors[:token_count][is_word] = word_vectors
  # A phrase is the mean of its words.
  starts, lengths = firsts[phrases], (lasts - firsts)[phrases]
  word_counts = np.zeros(len(phrases))
  for offset in range(lengths.max(initial=-1) + 1):
    is_inner = (offset < lengths) & ~lattice.is_split[phrases]
    rows = np.flatnonzero(is_inner | (offset == 0) | (offset == lengths))
    vectors[token_count + rows] += vectors[starts[rows] + offset]
    word_counts[rows] += is_word[starts[rows] + offset]
  vectors[token_count:] /= word_counts[:, None]
  own_rows = firsts.copy()
  own_rows[phrases] = token_count + np.arange(len(phrases))
  # The second token after a verb and its particle is often their object.
  is_inner = np.array(list(map(bool, lattice.words)))
  neighbors = [firsts - 1, lasts + 1, lasts + 1 + is_inner[lasts + 1]]
  return vectors, np.stack([own_rows, lasts, *neighbors], 1)


class _Evidence(NamedTuple):
  """What the lexicon and the sense vectors say about each analysis of each span."""

  counts: np.ndarray
  sense_counts: np.ndarray
  lexfile_ids: np.ndarray  # of its most frequent sense
  is_attested: np.ndarray
  cosines: np.ndarray  # the best one; 0 if there is none


@dataclasses.dataclass(frozen=True, eq=False)
class FeatureExtractor:
  wordnet: WordNet
  encoding: Encoding

  @functools.cached_property
  def _proxy_ids(self) -> Int[np.ndarray, " senses"]:
    """For each sense, one of its hypernym, or else a synonym's, or else -1."""
    wordnet, sense_ids = self.wordnet, np.arange(len(self.wordnet))
    synset_ids, hypernyms = wordnet.synset_ids, wordnet.hypernyms
    first_ids, last_ids = np.full((2, len(hypernyms)), -1)
    np.maximum.at(last_ids, synset_ids, sense_ids)
    first_ids[:] = last_ids
    np.minimum.at(first_ids, synset_ids, sense_ids)
    is_first = first_ids[synset_ids] == sense_ids
    synonyms = np.where(is_first, last_ids[synset_ids], first_ids[synset_ids])
    parents = hypernyms.values.take(hypernyms.offsets[synset_ids], mode="clip")
    return np.select(
      [hypernyms.lengths[synset_ids] > 0, synonyms != sense_ids],
      [first_ids[parents], synonyms],
      -1,
    )

  def _collect_evidence(
    self,
    senses: ragged.Ragged,
    analyses: ragged.Ragged,
    contexts: np.ndarray,
    counts: np.ndarray,
  ) -> _Evidence:
    """`senses` has a row for each distinct analysis; `analyses` for each span.

    The vector of a rare sense is close to the occurrences that it was built from,
    which would reveal a training label. So a cosine is with the frequent senses
    of an analysis, or if it has none, with the proxies of its senses.
    """
    sense_counts = senses.with_values(counts[senses.values])
    is_attested = (
      batch_ops.compute_maxima(sense_counts, 0) >= _MIN_ATTESTED_COUNT
    )
    probe_ids = np.select(
      [
        sense_counts.values >= _MIN_ATTESTED_COUNT,
        is_attested[senses.segment_ids],
      ],
      [senses.values, -1],
      self._proxy_ids[senses.values],
    )
    has_probe = probe_ids >= 0
    lengths = senses.with_values(has_probe).sum_rows().astype(np.int64)
    vectors = self.encoding.get_vectors(probe_ids[has_probe])
    probes = ragged.Ragged.from_lengths(np.arange(len(vectors)), lengths)
    pairs = probes.take(analyses.values)
    cosines = np.einsum(
      "pd,pd->p",
      batch_ops.normalize_rows(vectors)[pairs.values],
      contexts.take(analyses.segment_ids[pairs.segment_ids], 0),
    )
    synset_ids = self.wordnet.synset_ids[senses.values[sense_counts.argmax()]]
    return _Evidence(
      sense_counts.sum_rows()[analyses.values],
      senses.lengths[analyses.values],
      self.wordnet.lexfile_ids[synset_ids[analyses.values]],
      is_attested[analyses.values],
      batch_ops.compute_maxima(pairs.with_values(cosines), 0),
    )

  def extract_features(
    self,
    texts: Sequence[str],
    lattice: Lattice,
    counts: Int[np.ndarray, " senses"] | None = None,
  ) -> tuple[Features, Float[np.ndarray, "spans dim"]]:
    """Also returns each span's context vector. `lattice` must have a span.

    Args:
      texts: those that `lattice` was built from.
      lattice: the spans to describe.
      counts: replace the wordnet's, which include SemCor's own labels.
    """
    vectors, vector_rows = _encode_lattice(self.encoding.embed, texts, lattice)
    contexts = self.encoding.project(vectors[vector_rows[:, 0]])
    flat = [analysis for entry in lattice.entries for analysis in entry]
    analyses = ragged.Ragged.from_lengths(
      np.arange(len(flat)), list(map(len, lattice.entries))
    ).take(lattice.entry_ids)
    evidence = self._collect_evidence(
      ragged.Ragged.from_lists([analysis.sense_ids for analysis in flat]),
      analyses,
      contexts,
      self.wordnet.counts if counts is None else counts,
    )
    lemmas, pos_ids, is_proper, matches_case, is_base_form = np.array(
      [
        (
          _hash_text(a.lemma),
          POS.index(a.pos),
          a.is_proper,
          a.matches_case,
          a.form_weights[0] == 1,
        )
        for a in flat
      ]
    )[analyses.values].T
    spans = analyses.segment_ids
    span_types = (lattice.lasts > lattice.firsts) + lattice.is_split.astype(int)
    span_ids, case_codes, is_capitalized = _compute_span_ids(
      texts, lattice, span_types
    )
    base_class_ids = span_types * _CLASSES_PER_SPAN_TYPE
    class_ids = base_class_ids[spans] + 1 + 2 * pos_ids + is_proper
    ids = _hash_columns(
      [
        (class_ids, is_base_form),
        (is_proper, matches_case, case_codes[spans]),
        (evidence.lexfile_ids, is_proper, span_types[spans] > 0),
        (lemmas, pos_ids, is_proper),
      ],
      1 << 8,
    )
    values = _compute_values(lattice, analyses, evidence)

    def insert_no_sense(rows: np.ndarray, row: object = 0) -> np.ndarray:
      return np.insert(rows, analyses.offsets[:-1], row, 0)  # type: ignore[call-overload]

    features = Features(
      vectors,
      vector_rows,
      span_ids,
      lattice.is_required,
      is_capitalized,
      analyses.lengths + 1,
      analyses.offsets[:-1] + np.arange(len(analyses)),
      insert_no_sense(ids),
      insert_no_sense(values),
      insert_no_sense(class_ids, base_class_ids).astype(np.int32),
    )
    return features, contexts


def _compute_values(
  lattice: Lattice, analyses: ragged.Ragged, evidence: _Evidence
) -> Float[np.ndarray, "analyses values"]:
  """Compares an analysis with its span's others, and a phrase with its words."""
  spans, is_word = analyses.segment_ids, lattice.firsts == lattice.lasts
  log_counts = np.log1p(evidence.counts) / 3
  cosines = 4 * evidence.cosines
  columns = [
    evidence.counts == 0,
    evidence.is_attested,
    evidence.cosines == 0,
    np.log(evidence.sense_counts) / 2,
    cosines * evidence.is_attested,
  ]
  for column in (log_counts, cosines):
    best = batch_ops.compute_maxima(analyses.with_values(column), 0)
    by_token = np.zeros(len(lattice.words))
    by_token[lattice.firsts[is_word]] = best[is_word]
    columns += [column, column - best[spans]]
    columns += [
      (by_token[tokens] * ~is_word)[spans]
      for tokens in (lattice.firsts, lattice.lasts)
    ]
  return np.stack(columns, 1).astype(np.float32)
