"""Samples words' occurrences from a corpus, an index, or rows that mark them."""

import collections
from collections.abc import Iterable, Mapping, Sequence
import dataclasses
import itertools
import os
from typing import Any
import warnings

from refit_jax.api import batching
from refit_jax.api import model as api
from refit_jax.api import queries
from refit_jax.api import query_files
from refit_jax.api.index import Index
from refit_jax.api.query_files import QueryFile
from refit_jax.formats import targets
from refit_jax.runtime import configs
from refit_jax.runtime.configs import define_setting
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.usage import UsageSpace
from refit_jax.tasks import batches
from refit_jax.tasks.induction import documents
from refit_jax.tasks.induction import sampling
from refit_jax.tasks.induction.sampling import Sample
from refit_jax.tasks.induction.sampling import Source
from refit_jax.tasks.induction.vocabulary import Vocabulary
from refit_jax.tasks.induction.vocabulary import normalize_word
from refit_jax.text import corpus as corpora
from refit_jax.text import records
from refit_jax.text.files import PathLike

# A path, an index, or a collection of texts, records or `Path` objects.
type Corpus = PathLike | QueryFile | Index | Iterable[Any]
type ModelSource = api.Model | PathLike | None


@dataclasses.dataclass(frozen=True)
class Settings:
  """The keywords of induction and change. Each is also a flag."""

  sample_size: int | None = define_setting(
    None,
    "The most occurrences of a word to read in a corpus. Default: 300 for its"
    " senses, 100 for change, and 30 for what a lexicon misses.",
  )
  seed: int = define_setting(0, "The random seed.")
  top: int = define_setting(3, "The number of examples for each sense.")
  max_words: int = define_setting(
    1000, "If no word is named, how many of the commonest to rank."
  )
  language: str | None = define_setting(
    None, "The text's ISO 639 code, for its inflections. Default: detected."
  )
  inflections: bool = define_setting(
    True, "Count a word's inflections as that word."
  )
  document_unit: str = define_setting(
    "auto",
    "What the test of change permutes: line, block, file, or auto, which finds"
    " records and <doc> elements too.",
  )
  encoding: str = "utf-8"
  text_field: str | None = None
  paragraphs: bool | None = None
  show_progress: bool = False

  def __post_init__(self) -> None:
    for name in ("sample_size", "top", "max_words"):
      if getattr(self, name) is not None:
        batches.check_top(getattr(self, name), name)
    if self.seed < 0:
      raise RefitError(f"seed must be 0 or more, not {self.seed}.")


def create_settings(
  keywords: dict[str, Any], default_size: int, min_size: int
) -> Settings:
  settings = configs.replace_fields(Settings(default_size), keywords)
  if (settings.sample_size or 0) < min_size:
    raise RefitError(
      f"sample_size must be {min_size} or more, not {settings.sample_size}."
    )
  return settings


def resolve_model(model: ModelSource, corpus: Corpus | None) -> api.Model:
  """By default, an index is read with its own model."""
  if model is None and isinstance(corpus, Index):
    return corpus.model
  return model if isinstance(model, api.Model) else api.load(model)


def select_space(model: api.Model, vocabulary: Vocabulary) -> UsageSpace:
  if model.sense_model.language.is_english and vocabulary.language != "en":
    warnings.warn(
      "The text does not look English, and the model is. Use a multilingual"
      " model, or one that is trained on this language.",
      stacklevel=3,
    )
  return model.sense_model.usage_space


def list_lemmas(words: str | Iterable[str]) -> list[str]:
  words = [words] if isinstance(words, str) else list(words)
  if not words or not all(
    isinstance(w, str) and w.strip(" _[]") for w in words
  ):
    raise RefitError(f"Expected one or more words, not {words!r:.60}.")
  return list(dict.fromkeys(normalize_word(w.strip("[]")) for w in words))


def _create_reader(corpus: Corpus, settings: Settings) -> documents.Reader:
  if isinstance(corpus, Index):
    return documents.create_index_reader(corpus.path)
  options = corpora.ReaderOptions(
    settings.encoding, settings.text_field, settings.paragraphs
  )
  if isinstance(corpus, QueryFile):
    corpus, *fields = dataclasses.astuple(corpus)
    options = corpora.ReaderOptions(*fields)
  if not isinstance(corpus, str | os.PathLike):
    corpus = records.iterate_texts(corpus, options.text_field)
  return documents.create_reader(corpus, options, settings.document_unit)


class CorpusSampler:
  """Reads corpora of one language."""

  def __init__(self, sources: Sequence[Corpus], settings: Settings):
    self._settings = settings
    self._readers = [_create_reader(corpus, settings) for corpus in sources]
    texts = (
      located.passage.text
      for group in itertools.zip_longest(*(read() for read in self._readers))
      for located in filter(None, group)
    )
    self.vocabulary = Vocabulary(texts, settings.language, settings.inflections)

  def _track_passages(self, title: str) -> list[Iterable[Any]]:
    return [
      sampling.track_passages(read, title, self._settings.show_progress)
      for read in self._readers
    ]

  def count_lemmas(self) -> list[collections.Counter[str]]:
    return [
      self.vocabulary.count_lemmas(x.passage.text for x in passages)
      for passages in self._track_passages("Counting")
    ]

  def sample_lemmas(self, lemmas: Sequence[str]) -> list[dict[str, Sample]]:
    find_lemmas, settings = (
      self.vocabulary.create_finder(lemmas),
      self._settings,
    )
    return [
      sampling.sample_occurrences(
        passages, find_lemmas, lemmas, settings.sample_size or 0, settings.seed
      )
      for passages in self._track_passages("Sampling")
    ]


class InputRows(list[batches.Row]):
  """The results of `create_input_query`. An invalid row has no `source`."""


def _get_text_field(record: Any, *names: str) -> str | None:
  fields = record if isinstance(record, Mapping) else {}
  values = (fields.get(records.normalize_field_name(name)) for name in names)
  texts = (
    # pandas gives floats for a column of years with a blank cell.
    f"{value:.0f}" if isinstance(value, float) and value.is_integer() else value
    for value in values
    if value is not None
  )
  return next(filter(None, (str(text).strip() for text in texts)), None)


def create_input_query(needs_corpus_id: bool) -> queries.Query:
  def parse_row(record: Any) -> batches.Row:
    target = targets.parse_target(record)
    corpus_id = _get_text_field(record, "corpus_id")
    if needs_corpus_id and corpus_id is None:
      raise RefitError("A row needs a corpus_id, such as its period.")
    cropped = dataclasses.replace(
      sampling.crop_context(target.text, target.start, target.end),
      lemma=target.lemma,
      pos=target.pos,
    )
    document = _get_text_field(record, "document_id", "document")
    fields = {"corpus_id": corpus_id} if needs_corpus_id else {}
    source = Source(cropped, document or hash(target.text), fields)
    return {**batches.describe_target(target), "source": source}

  return queries.Query(list, ("source",), parse_row)


def read_input(occurrences: Any, needs_corpus_id: bool) -> InputRows:
  if isinstance(occurrences, InputRows):
    return occurrences
  if not query_files.resolve_query_file(occurrences):
    occurrences = list(records.iterate_records(occurrences))
  query = create_input_query(needs_corpus_id)
  return InputRows(batching.collect_rows(query, occurrences))


def warn_about_invalid_rows(occurrences: Any, rows: InputRows) -> None:
  """A caller that parsed `occurrences` itself reports their errors."""
  invalid = [index for index, row in enumerate(rows) if not row["source"]]
  if invalid and occurrences is not rows:
    warnings.warn(
      f"{len(invalid)} of {len(rows)} rows are omitted, first row {invalid[0]}:"
      f" {rows[invalid[0]]['error']}",
      stacklevel=3,
    )


def group_input(
  rows: InputRows, settings: Settings
) -> tuple[Vocabulary, dict[str, list[Source]]]:
  """Groups the valid rows by their `lemma`, or else by their target's.

  Each of those `rows` gets that `lemma`, in place.
  """
  sources = [
    source._replace(fields=source.fields | {"index": index})
    for index, row in enumerate(rows)
    if (source := row["source"])
  ]
  vocabulary = Vocabulary(
    (source.target.text for source in sources),
    settings.language,
    settings.inflections,
  )
  # These texts are no sample of the language, so they would hide the keywords.
  vocabulary.background.clear()
  groups = collections.defaultdict(list)
  for source in sources:
    target = source.target
    lemma = target.lemma or vocabulary.get_lemma(target.word)
    rows[source.fields["index"]]["lemma"] = lemma
    groups[lemma].append(source)
  return vocabulary, dict(groups)
