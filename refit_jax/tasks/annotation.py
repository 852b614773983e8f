"""Finds the words to disambiguate in a corpus of any size, and where each is."""

from collections.abc import Iterable, Iterator, Sequence
import functools
import os
import pathlib
from typing import cast

from refit_jax.lexicon.candidates import generation
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import results
from refit_jax.tasks import token_selection
from refit_jax.text import conll
from refit_jax.text import corpus as corpora
from refit_jax.text import files
from refit_jax.text import listing
from refit_jax.text import passages
from refit_jax.text import prose
from refit_jax.text.occurrence import Occurrence

# An occurrence, and the fields that locate it in its file.
type LocatedOccurrence = tuple[Occurrence, batches.Row]
type LocatedContext = tuple[passages.Passage | conll.Sentence, batches.Row]

_BLOCK_CHARACTERS = 1 << 15  # that a reader encodes together


def _locate_in_passage(
  passage: passages.Passage, target: Occurrence
) -> batches.Row:
  location: batches.Row = {**passage.locate_span(target.start, target.end)}
  if spans := disambiguation.list_spans(target):
    # As `end` does, the particle's offsets count from the start of the verb's line.
    start, end = spans[1]
    stop = passage.locate_span(target.start, end)["end"]
    particle = passage.locate_span(start, end)
    location["spans"] = [
      [location["start"], location["end"]],
      [stop - (particle["end"] - particle["start"]), stop],
    ]
  return location


def _locate_in_sentence(
  generator: CandidateGenerator,
  sentence: conll.Sentence,
  matches: Sequence[Occurrence],
) -> Iterator[LocatedOccurrence]:
  """Uses the file's tokens, lemmas and tags."""
  tokens = [
    token_selection.Token(
      Occurrence(sentence.text, t.start, t.end, t.lemma, t.pos), t.is_tagged
    )
    for t in sentence.tokens
  ]
  for index, target in token_selection.select_targets(
    generator, tokens, matches
  ):
    token_id = sentence.tokens[index].id
    name = f"{sentence.id}.{token_id}"
    yield target, {"id": name, "line": sentence.line, "token": token_id}


def find_in_contexts(
  generator: CandidateGenerator,
  contexts: Iterable[LocatedContext],
) -> Iterator[LocatedOccurrence]:
  """Each context comes with fields for the locations of its targets."""
  limit = _BLOCK_CHARACTERS if generation.has_reader(generator) else 0
  for block in batches.split_weighted_blocks(
    contexts, lambda pair: 1 + len(pair[0].text), limit
  ):
    texts = [context.text for context, _ in block]
    for (context, fields), matches in zip(
      block, disambiguation.find_all_targets(generator, texts), strict=True
    ):
      if isinstance(context, conll.Sentence):
        for target, location in _locate_in_sentence(
          generator, context, matches
        ):
          yield target, fields | location
      else:
        for target in matches:
          yield target, fields | _locate_in_passage(context, target)


def find_in_passage(
  generator: CandidateGenerator, passage: passages.Passage
) -> Iterator[LocatedOccurrence]:
  return find_in_contexts(generator, [(passage, {})])


def find_in_file(
  generator: CandidateGenerator,
  path: files.PathLike,
  options: corpora.ReaderOptions,
) -> Iterator[LocatedOccurrence]:
  contexts = corpora.read_contexts(path, options)
  return find_in_contexts(generator, ((context, {}) for context in contexts))


def _may_be_output(path: pathlib.Path) -> bool:
  """An empty text file may be about to receive the output, through a pipe."""
  binary_suffixes = listing.DOCUMENT_SUFFIXES + listing.BINARY_TABLE_SUFFIXES
  is_binary = files.get_format_suffix(path) in binary_suffixes
  return not (is_binary or path.stat().st_size)


def list_files(
  corpus: files.PathLike,
  options: corpora.ReaderOptions,
  exclude: Sequence[pathlib.Path] = (),
) -> list[pathlib.Path]:
  return [
    path
    for path in corpora.list_files(corpus, exclude, options)
    if path == pathlib.Path(corpus).expanduser() or not _may_be_output(path)
  ]


def create_default_fields(paths: Sequence[pathlib.Path]) -> batches.Row:
  """Every row has CoNLL-U's fields if any has, so that a table keeps them."""
  return dict.fromkeys(("id", "token") * any(map(conll.is_conllu, paths)))


def read_files(
  paths: Sequence[pathlib.Path],
  options: corpora.ReaderOptions,
  defaults: batches.Row,
) -> Iterator[LocatedContext]:
  for path in paths:
    for context in corpora.read_contexts(path, options):
      yield context, {"file": str(path), **defaults}


def _read_path(
  corpus: files.PathLike, options: corpora.ReaderOptions
) -> Iterator[LocatedContext]:
  paths = list_files(corpus, options)
  return read_files(paths, options, create_default_fields(paths))


def read_corpus(
  corpus: files.PathLike | Iterable[files.PathLike],
  options: corpora.ReaderOptions,
) -> Iterator[LocatedContext]:
  if isinstance(corpus, str | os.PathLike):
    yield from _read_path(corpus, options)
    return
  for index, item in enumerate(corpus):
    if isinstance(item, os.PathLike):
      yield from _read_path(item, options)
    elif isinstance(item, str):
      for passage in prose.read_string(item, index + 1, options.paragraphs):
        yield passage, {"document": index}
    else:
      raise RefitError(
        f"Item {index} of the corpus is {item!r:.40}. Give a text or a `Path`."
      )


def find_in_corpus(
  generator: CandidateGenerator,
  corpus: files.PathLike | Iterable[files.PathLike],
  options: corpora.ReaderOptions,
) -> Iterator[LocatedOccurrence]:
  """`corpus` is a path, or an iterable in which a `str` is a text, not a path.

  A text is located as a record is: `document` is its index, `line` is one more,
  and `start` and `end` are offsets into it.
  """
  return find_in_contexts(generator, read_corpus(corpus, options))


def annotate_targets(
  inventory: Inventory,
  located: Iterator[LocatedOccurrence],
  top: int = 1,
  uninformed: bool = False,
  min_match_probability: float = 0.0,
) -> Iterator[results.Annotation]:
  forking.check_jax_usable()
  minimum = disambiguation.check_min_match_probability(min_match_probability)
  task = functools.partial(
    disambiguation.disambiguate_targets,
    inventory,
    top=top,
    uninformed=uninformed,
  )
  for block in batches.split_blocks(located):
    occurrences, locations = zip(*block, strict=True)
    for result, location in zip(task(occurrences), locations, strict=True):
      if isinstance(result, dict):
        disambiguation.clear_unmatched(result, minimum)
        yield cast(results.Annotation, location | result | location)
