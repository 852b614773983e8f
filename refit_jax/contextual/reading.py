"""Finds the targets of raw text with a reader."""

from collections.abc import Iterator, Sequence
import dataclasses
import functools
import itertools

from jaxtyping import Float
import numpy as np

from refit_jax.contextual import reader as readers
from refit_jax.contextual import reader_features
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates import lattice as lattices
from refit_jax.lexicon.candidates.generation import Detection
from refit_jax.lexicon.candidates.generation import PosGroup
from refit_jax.runtime import devices
from refit_jax.runtime import ragged
from refit_jax.text import passages
from refit_jax.text import sentences
from refit_jax.text.occurrence import Occurrence

_BATCH_CHARACTERS = 1 << 16
# Scales a common word's senses where its capital suggests a name, because a
# wrong sense is a worse error than none. Chosen on EWT's and STREUSLE's dev parts.
_CAPITALIZED_ODDS = 0.135
_MIN_PROBABILITY = 1e-9  # so that its logarithm is finite


def _score_span(reader: readers.Reader, *inputs: np.ndarray) -> object:
  return readers.compute_log_probabilities(reader, readers.Inputs(*inputs))


def predict_choices(
  reader: readers.Reader, inputs: readers.Inputs
) -> Float[np.ndarray, "spans choices"]:
  return np.exp(ragged.map_rows(_score_span, *inputs, shared=(reader,)))


def _split_text(text: str) -> Iterator[generation.Offsets]:
  """Yields chunks of bounded length, which end at sentences where possible."""
  start = 0
  while len(text) - start > passages.MAX_CHARACTERS:
    chunk = text[start : start + passages.MAX_CHARACTERS]
    yield start, (start := start + passages.find_split(chunk))
  yield start, len(text)


@dataclasses.dataclass(frozen=True, eq=False)
class ReaderCandidates(english.EnglishCandidates, generation.TargetReader):
  """Reads raw text with `reader`. A marked target still uses the tagger."""

  reader: readers.Reader
  encoding: reader_features.Encoding

  @functools.cached_property
  def _builder(self) -> lattices.LatticeBuilder:
    return lattices.LatticeBuilder(self)

  @functools.cached_property
  def _extractor(self) -> reader_features.FeatureExtractor:
    return reader_features.FeatureExtractor(self.lexicon, self.encoding)

  @functools.cached_property
  def _device_reader(self) -> readers.Reader:
    return devices.replicate_tree(self.reader)

  def _read_chunks(
    self, texts: Sequence[str], chunks: Sequence[tuple[int, int, int]]
  ) -> Iterator[tuple[int, Detection]]:
    """Takes (text index, start, end) triples. Yields each target's text index."""
    parts = [texts[index][start:end] for index, start, end in chunks]
    lattice = self._builder.build_lattice(parts)
    if not (span_count := len(lattice.firsts)):
      return
    features, contexts = self._extractor.extract_features(parts, lattice)
    inputs = features.take_inputs(np.arange(span_count))
    choices = predict_choices(self._device_reader, inputs)
    is_common = reader_features.compute_common_mask(inputs.class_ids)
    choices[is_common & features.is_capitalized[:, None]] *= _CAPITALIZED_ODDS
    choices /= choices.sum(1, keepdims=True)
    spans = lattices.select_spans(lattice, 1 - choices[:, 0])
    probabilities = np.maximum(choices[spans, 1:], _MIN_PROBABILITY)
    probabilities /= probabilities.sum(1, keepdims=True)
    firsts, lasts = lattice.firsts[spans], lattice.lasts[spans]
    finders = list(map(sentences.create_sentence_finder, parts))
    for context, row, entry_id, is_split, chunk_id, first, last in zip(
      contexts[spans],
      probabilities.tolist(),
      lattice.entry_ids[spans].tolist(),
      lattice.is_split[spans].tolist(),
      lattice.text_ids[firsts].tolist(),
      lattice.offsets[firsts].tolist(),
      lattice.offsets[lasts].tolist(),
      strict=True,
    ):
      groups = [
        PosGroup(analysis.sense_ids, analysis.form_weights, probability, True)
        for analysis, probability in zip(
          lattice.entries[entry_id], row, strict=False
        )
      ]
      groups.sort(key=lambda group: -group.probability)
      (index, shift, _), find_sentence = chunks[chunk_id], finders[chunk_id]
      left, right = find_sentence(first[0])[0], find_sentence(last[1] - 1)[1]
      yield (
        index,
        Detection(
          texts[index],
          shift + first[0],
          shift + (first if is_split else last)[1],
          sentence=(shift + left, shift + right),
          groups=groups,
          context=context,
          particle=(shift + last[0], shift + last[1]) if is_split else None,
        ),
      )

  def read_texts(self, texts: Sequence[str]) -> list[list[Detection]]:
    chunks = [
      (index, *chunk)
      for index, text in enumerate(texts)
      for chunk in _split_text(text)
    ]
    ends = itertools.accumulate(end - start for _, start, end in chunks)
    targets: list[list[Detection]] = [[] for _ in texts]
    for _, batch in itertools.groupby(
      zip(chunks, ends, strict=True), lambda pair: pair[1] // _BATCH_CHARACTERS
    ):
      for index, target in self._read_chunks(texts, [c for c, _ in batch]):
        targets[index].append(target)
    return targets

  def generate_groups(
    self, occurrences: Sequence[Occurrence]
  ) -> list[list[PosGroup]]:
    stored = [
      list(x.groups) if isinstance(x, Detection) else [] for x in occurrences
    ]
    others = [x for x, row in zip(occurrences, stored, strict=True) if not row]
    generated = iter(super().generate_groups(others))
    return [row or next(generated) for row in stored]
