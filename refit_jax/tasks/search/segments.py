"""One part of an index: passages, their occurrences, and those vectors."""

import collections
from collections.abc import Callable, Iterator, Sequence
import dataclasses
import functools
import itertools
from typing import Any

from jaxtyping import Bool, Int
import numpy as np

from refit_jax.lexicon.candidates import exclusions
from refit_jax.lexicon.candidates import morphology
from refit_jax.runtime import ragged
from refit_jax.sense_model.index_encodings import Arrays
from refit_jax.sense_model.index_encodings import EncodedSegment
from refit_jax.sense_model.index_encodings import IndexEncoding
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.storage import serialization
from refit_jax.tasks import batches
from refit_jax.text import sentences
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch
from refit_jax.text.passages import Anchor
from refit_jax.text.passages import Passage

_BLOCK_SIZE = 8192
# The cost of a passage beyond its text, in characters.
PASSAGE_OVERHEAD = 32

type FilePassage = tuple[int, Passage]  # with its file id


def list_lemmas(model: SenseModel, word: str) -> tuple[str, ...]:
  """Returns the lemmas that `word` may be a form of, the likeliest first."""
  form = model.language.tokenizer.normalize(word)
  matches = (
    () if model.language.is_english is False else morphology.list_lemmas(form)
  )
  if model.inventory is not None:
    listed = model.inventory.generator.list_lemmas(form)
    matches = tuple(dict.fromkeys((*listed, *matches)))
  return matches or (form,)


def is_indexed(model: SenseModel, word: str) -> bool:
  # A function word in capitals may be a name: "US", "WHO".
  return (
    model.language.is_english is False
    or word.lower() not in morphology.FUNCTION_WORDS
    or (len(word) > 1 and word.isupper())
  )


def _find_blocked_offsets(model: SenseModel, text: str) -> set[int]:
  return exclusions.find_blocked_offsets(
    text, model.language.is_english is not False
  )


def _find_phrases(encoding: IndexEncoding, text: str) -> list[tuple[int, int]]:
  inventory = encoding.source_model.inventory
  if inventory is None or not encoding.has_phrases:
    return []
  targets = inventory.generator.find_targets(text)
  return [(x.start, x.end) for x in targets if len(x.word.split()) > 1]


def normalize_phrase(model: SenseModel, text: str) -> str:
  """Joins the words of `text` with underscores, as in a lexicon's lemma."""
  return "_".join(map(model.language.tokenizer.normalize, text.split()))


def _iterate_occurrences(
  encoding: IndexEncoding, texts: Sequence[str], word_ids: dict[str, int]
) -> Iterator[tuple[Occurrence, tuple[int, int, int, int]]]:
  """Yields each occurrence, with its word id, passage id, start and end."""
  model = encoding.source_model

  @functools.cache
  def get_word_id(word: str) -> int | None:
    form = normalize_phrase(model, word)
    return word_ids[form] if is_indexed(model, word) else None

  for row, text in enumerate(texts):
    needs_sentences = encoding.needs_sentences
    sentence = (
      sentences.create_sentence_finder(text) if needs_sentences else None
    )
    blocked = _find_blocked_offsets(model, text)
    words = model.language.tokenizer.find_spans(text)
    for span in itertools.chain(words, _find_phrases(encoding, text)):
      start, end = span
      word = get_word_id(text[start:end])
      if word is not None and blocked.isdisjoint(span):
        target = Occurrence(
          text, start, end, None, None, sentence and sentence(start)
        )
        yield target, (word, row, start, end)


def is_current(
  model: SenseModel, stored: Passage | None, actual: Passage | None
) -> bool:
  """Whether the occurrences that were encoded for `stored` hold for `actual`."""
  if actual is None or stored != actual._replace(is_partial=False):
    return False
  # An older index has the words inside addresses and contractions.
  blocked = _find_blocked_offsets(model, actual.text)
  return not blocked or all(
    blocked.isdisjoint(match.span()) or not is_indexed(model, match[0])
    for match in model.language.tokenizer.find_matches(actual.text)
  )


def _pack_passages(passages: Sequence[FilePassage]) -> dict[str, Any]:
  texts = [passage.text.encode() for _, passage in passages]
  locations = [(file, p.line, p.offset) for file, p in passages]
  arrays = {
    "text": np.frombuffer(b"".join(texts), np.uint8),
    "text_offsets": np.cumsum([0, *map(len, texts)]),
    "passages": np.array(locations, np.int64),
  }
  anchors = [passage.anchors for _, passage in passages]
  if any(anchors):
    arrays["anchors"] = np.array([*itertools.chain(*anchors)], np.int64)
    arrays["anchor_offsets"] = np.cumsum([0, *map(len, anchors)])
  return arrays


def encode_segment(
  encoding: IndexEncoding,
  passages: Sequence[FilePassage],
  report_progress: Callable[[int], None],
) -> serialization.Artifact | None:
  """Encodes `passages`. Returns None if they have no word that the model knows."""
  word_ids = _make_word_ids()
  matches = _iterate_occurrences(
    encoding, [passage.text for _, passage in passages], word_ids
  )
  codes, tables = [], []
  for block in batches.split_blocks(matches, _BLOCK_SIZE):
    occurrences, table_rows = zip(*block, strict=True)
    stored, has_vector = encoding.encode_batch(OccurrenceBatch(occurrences))
    codes.append(stored.take(np.flatnonzero(has_vector)))
    tables.append(np.array(table_rows, np.int32)[has_vector])
    report_progress(len(occurrences))
  return _pack_segment(encoding, passages, list(word_ids), tables, codes)


def merge_segments(
  encoding: IndexEncoding, parts: Sequence[Segment]
) -> serialization.Artifact | None:
  """Joins `parts` without encoding again, and omits the text of removed files."""
  word_ids = _make_word_ids()
  passages: list[FilePassage] = []
  codes, tables = [], []
  for part in parts:
    ids = [
      word_ids[w] for w in serialization.unpack_strings(part.arrays["words"])
    ]
    rows = np.flatnonzero(part.get_keep_mask(np.s_[:]))
    table = np.column_stack(
      [
        np.repeat(np.int32(ids), part.occurrences.lengths),
        part.occurrences.values,
      ]
    )[rows]
    passage_ids = len(passages) + np.cumsum(part.passage_mask) - 1
    table[:, 1] = passage_ids.take(table[:, 1])
    passages += map(
      part.get_passage, np.flatnonzero(part.passage_mask).tolist()
    )
    tables.append(table)
    codes.append(encoding.unpack_codes(part.encoded).take(rows))
  return _pack_segment(encoding, passages, list(word_ids), tables, codes)


def _make_word_ids() -> dict[str, int]:
  """Returns a mapping that gives each new word the next id."""
  return collections.defaultdict(itertools.count().__next__)


def _pack_segment(
  encoding: IndexEncoding,
  passages: Sequence[FilePassage],
  vocabulary: Sequence[str],
  tables: list[Int[np.ndarray, "occurrences 4"]],
  codes: list[ragged.Ragged],
) -> serialization.Artifact | None:
  """Groups occurrences by word. Empties `tables` and `codes` to save memory.

  A row of a table is an occurrence's word id, passage id, start and end.
  """
  if not sum(map(len, tables)):
    return None
  model = encoding.source_model
  table, stored = np.concatenate(tables), ragged.concatenate(codes)
  del tables[:], codes[:]
  order = np.argsort(table[:, 0], kind="stable")
  stored = ragged.concatenate(
    [
      stored.take(part)
      for part in np.array_split(order, len(order) // _BLOCK_SIZE + 1)
    ]
  )
  word_ids, sizes = np.unique(table[:, 0], return_counts=True)
  words = [vocabulary[word_id] for word_id in word_ids.tolist()]
  arrays = {
    **_pack_passages(passages),
    "words": serialization.pack_strings(words),
    "lemmas": serialization.pack_strings(
      [list_lemmas(model, w) for w in words]
    ),
    "use_offsets": np.cumsum([0, *sizes]),
    "uses": table[order, 1:],
    **encoding.pack_arrays(words, stored, sizes),
  }
  return serialization.Artifact({}, arrays)


@dataclasses.dataclass(frozen=True, eq=False)
class Segment:
  arrays: Arrays
  encoding: IndexEncoding
  # Names by file id. A file that has since been indexed again is not here.
  files: dict[int, str]

  @functools.cached_property
  def occurrences(self) -> ragged.Ragged:
    """For each word: the passage, start and end of each of its occurrences."""
    return ragged.Ragged(self.arrays["uses"], self.arrays["use_offsets"])

  @property
  def encoded(self) -> EncodedSegment:
    return EncodedSegment(self.arrays, self.occurrences)

  @functools.cached_property
  def _word_hashes(self) -> Int[np.ndarray, " words"]:
    """Hashes compare far faster than strings."""
    return np.array(
      list(map(hash, serialization.unpack_strings(self.arrays["words"])))
    )

  @functools.cached_property
  def _lemma_hashes(self) -> ragged.Ragged:
    lemma_lists = serialization.unpack_strings(self.arrays["lemmas"])
    return ragged.Ragged.from_lists(
      [list(map(hash, names)) for names in lemma_lists]
    )

  @functools.cached_property
  def lemma_ids(self) -> Int[np.ndarray, " words"]:
    return self._lemma_hashes.values[self._lemma_hashes.offsets[:-1]]

  def has_valid_layout(self) -> bool:
    passage_count = len(self.arrays["passages"])
    return (
      self._texts.has_valid_layout(passage_count, 1)
      and (
        self._anchors is None or self._anchors.has_valid_layout(passage_count)
      )
      and self.occurrences.has_valid_layout(len(self._lemma_hashes), 1)
      and self.encoding.has_valid_layout(self.encoded)
    )

  def match_words(
    self, names: set[str], include_inflections: bool = True
  ) -> Bool[np.ndarray, " words"]:
    """Returns a mask of the words in `names`, or that may be their inflections."""
    hashes = list(map(hash, names))
    matches = np.isin(self._word_hashes, hashes)
    matches[
      self._lemma_hashes.segment_ids[np.isin(self._lemma_hashes.values, hashes)]
    ] |= include_inflections
    return matches

  def find_rows(
    self, names: set[str], include_inflections: bool
  ) -> Int[np.ndarray, " n"]:
    words = np.flatnonzero(self.match_words(names, include_inflections))
    rows = ragged.expand_ranges(self.occurrences.offsets, words).values
    return rows[self.get_keep_mask(rows)]

  @functools.cached_property
  def file_ids(self) -> list[int]:
    """Includes those of removed files whose text is still stored."""
    return list(self._passage_ids_by_file)

  @functools.cached_property
  def _passage_ids_by_file(self) -> dict[int, Int[np.ndarray, " n"]]:
    column = self.arrays["passages"][:, 0]
    order = np.argsort(column, kind="stable")
    ids, starts = np.unique(column[order], return_index=True)
    return dict(zip(ids.tolist(), np.split(order, starts[1:]), strict=True))

  @functools.cached_property
  def passage_mask(self) -> Bool[np.ndarray, " passages"]:
    return np.isin(self.arrays["passages"][:, 0], list(self.files))

  @functools.cached_property
  def retained_size(self) -> int:
    return int(
      (self._texts.lengths[self.passage_mask] + PASSAGE_OVERHEAD).sum()
    )

  def get_keep_mask(self, rows: Any) -> Bool[np.ndarray, " rows"]:
    return self.passage_mask[self.occurrences.values[rows, 0]]

  @property
  def _texts(self) -> ragged.Ragged:
    return ragged.Ragged(self.arrays["text"], self.arrays["text_offsets"])

  @property
  def _anchors(self) -> ragged.Ragged | None:
    """None if every passage is a verbatim copy of its source."""
    if "anchors" not in self.arrays:
      return None
    return ragged.Ragged(self.arrays["anchors"], self.arrays["anchor_offsets"])

  def get_passage(self, passage_id: int) -> FilePassage:
    file_id, line, offset = self.arrays["passages"][passage_id].tolist()
    text = self._texts[passage_id].tobytes().decode()
    rows = self._anchors[passage_id].tolist() if self._anchors else []
    anchors = tuple(map(Anchor._make, rows))
    return file_id, Passage(text, line, offset, anchors=anchors)

  def read_passages(self, file_id: int) -> Iterator[Passage]:
    for passage_id in self._passage_ids_by_file.get(file_id, ()):
      yield self.get_passage(passage_id)[1]

  def get_sources(self, rows: Any) -> Iterator[tuple[str, Passage, int, int]]:
    """Yields each row's file name, passage, and offsets in that passage."""
    get_passage = functools.cache(self.get_passage)
    for passage_id, start, end in self.occurrences.values[rows].tolist():
      file_id, passage = get_passage(passage_id)
      yield self.files[file_id], passage, start, end
