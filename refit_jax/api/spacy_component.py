"""A spaCy pipeline component: `nlp.add_pipe("refit")`.

It puts each word or phrase that has a sense in `doc.spans["senses"]`, labeled
with that sense. Tokens and those spans get `._.sense` (the result row's `sense`),
`._.sense_row` (the whole row) and `._.synset` (NLTK's). The pipeline's tokens
are used, and so are its tags, lemmas and sentences where it has them.

A split phrasal verb ("looked the word up") has its verb in that group, and its
particle, with the same label and row, in `doc.spans["sense_particles"]`.
"""

from collections.abc import Iterable, Iterator
import dataclasses
import functools
import json
import os
import pathlib
import pickle
import subprocess
import sys
from typing import Any, Self

from spacy import language
from spacy import tokens
from spacy import util

from refit_jax import api
from refit_jax.formats import locations
from refit_jax.lexicon import princeton
from refit_jax.lexicon import user_entries
from refit_jax.lexicon.candidates import generation
from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks import disambiguation
from refit_jax.tasks import token_selection
from refit_jax.tasks.results import Disambiguation
from refit_jax.tasks.token_selection import Token
from refit_jax.text import pos_tags
from refit_jax.text import sentences
from refit_jax.text.occurrence import Occurrence

_SPAN_KEY, _PARTICLE_KEY = "senses", "sense_particles"
_ROWS_MARKER = "refit_has_rows"  # in `user_data`
_WORKER_CODE = f"import {__name__} as component; component.serve_requests()"


def _extract_tokens(doc: tokens.Doc) -> list[Token]:
  text, extracted = doc.text, []
  find_sentence = sentences.create_sentence_finder(text)
  if has_sentences := doc.has_annotation("SENT_START") and len(doc) > 1:
    bounds = [(s.start_char, s.end_char) for s in doc.sents for _ in s]
  for token in doc:
    if token.is_space:
      continue
    pos, is_tagged = pos_tags.convert_tags(
      token.text, token.lemma_, token.pos_, token.tag_, token.dep_
    )
    sentence = bounds[token.i] if has_sentences else find_sentence(token.idx)
    span = token.idx, token.idx + len(token)
    occurrence = Occurrence(text, *span, token.lemma_ or None, pos, sentence)
    extracted.append(Token(occurrence, is_tagged))
  return extracted


@dataclasses.dataclass
class _Annotator:
  """Loads its model at the first query, and pickles without it."""

  model_path: str | None
  inventory_source: str | list[user_entries.Entry] | None
  lexicon: str | None = None

  def __reduce__(self) -> tuple[Any, ...]:
    source = self.inventory_source
    if source is not None and "inventory" in vars(self):
      source = self.inventory.lexicon.entries  # with any that were added
    return _Annotator, (self.model_path, source, self.lexicon)

  @functools.cached_property
  def model(self) -> api.Model:
    return api.load(self.model_path, self.lexicon)

  @functools.cached_property
  def inventory(self) -> Any:
    if isinstance(self.inventory_source, list):
      return self.model.build_inventory(self.inventory_source, False)
    return self.model.resolve_inventory(self.inventory_source)

  def annotate_documents(
    self, documents: list[list[Token]]
  ) -> list[list[Disambiguation]]:
    generator = self.inventory.generator
    texts = [words[0].occurrence.text if words else "" for words in documents]
    matches = generation.detect_targets(generator, texts)
    select = functools.partial(token_selection.select_targets, generator)
    targets = [
      [target for _, target in pairs]
      for pairs in map(select, documents, matches, strict=True)
    ]
    flat = [target for group in targets for target in group]
    results = iter(disambiguation.disambiguate_texts(self.inventory, flat))
    grouped = [[next(results) for _ in group] for group in targets]
    return [[row for row in rows if isinstance(row, dict)] for rows in grouped]


def serve_requests() -> None:
  """Answers pickled batches on standard input, until it is closed."""
  requests: Any = sys.stdin.buffer
  responses = sys.stdout.buffer
  sys.stdout = sys.stderr
  annotator = pickle.load(requests)
  while requests.peek(1):
    try:
      response = annotator.annotate_documents(pickle.load(requests))
    except RefitError as error:
      response = str(error)
    pickle.dump(response, responses)
    responses.flush()


class _Worker:
  """Runs an `_Annotator` in a subprocess, which exits when this process does."""

  def __init__(self, annotator: _Annotator):
    self.owner_pid = os.getpid()
    process: Any = subprocess.Popen(
      [sys.executable, "-c", _WORKER_CODE],
      stdin=subprocess.PIPE,
      stdout=subprocess.PIPE,
      env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    pickle.dump(annotator, process.stdin)
    self._process = process

  def annotate_documents(
    self, documents: list[list[Token]]
  ) -> list[list[Disambiguation]]:
    pickle.dump(documents, self._process.stdin)
    self._process.stdin.flush()
    if isinstance(response := pickle.load(self._process.stdout), str):
      raise RefitError(response)
    return response


def _list_spans(doc: tokens.Doc) -> list[tokens.Span]:
  keys = (_SPAN_KEY, _PARTICLE_KEY)
  return [span for key in keys for span in doc.spans.get(key, ())]


def _get_sense(part: tokens.Token | tokens.Span) -> str | None:
  """Falls back on the span group, which a `DocBin` keeps without user data."""
  if row := part._.sense_row:
    return row["sense"]
  if _ROWS_MARKER in part.doc.user_data:
    return None
  for span in _list_spans(part.doc):
    if isinstance(part, tokens.Token):
      if span.start <= part.i < span.end:
        return span.label_
    elif (span.start, span.end) == (part.start, part.end):
      return span.label_
  return None


def _get_synset(part: tokens.Token | tokens.Span) -> Any:
  if part._.sense_row:
    return princeton.synset(part._.sense_row)
  key = _get_sense(part)
  is_wordnet_key = key and princeton.load_wordnet().find_sense(key) is not None
  return princeton.synset(key) if is_wordnet_key else None


def _set_senses(doc: tokens.Doc, rows: list[Disambiguation]) -> tokens.Doc:
  for span in _list_spans(doc):
    for part in (span, *span):
      part._.sense_row = None
  groups: dict[str, list[tokens.Span]] = {_SPAN_KEY: [], _PARTICLE_KEY: []}
  for row in rows:
    offsets = row.get("spans") or [[row["start"], row["end"]]]
    for key, (start, end) in zip(groups, offsets, strict=False):
      span = doc.char_span(start, end, row["sense"], alignment_mode="expand")
      assert span is not None  # targets consist of whole tokens
      for part in (span, *span):
        part._.sense_row = row
      groups[key].append(span)
  for key, spans in groups.items():
    doc.spans[key] = spans
  doc.user_data[_ROWS_MARKER] = True
  return doc


# On import, so that unpickled pipelines and stored documents have them too.
for _class in (tokens.Token, tokens.Span):
  _class.set_extension("sense_row", default=None, force=True)
  _class.set_extension("sense", getter=_get_sense, force=True)
  _class.set_extension("synset", getter=_get_synset, force=True)


@language.Language.factory(
  "refit", default_config={"model": None, "inventory": None, "lexicon": None}
)
class Senses:
  """Its config may name a `model`, an `inventory` and a `lexicon`."""

  _worker: _Worker | None = None

  def __init__(
    self,
    nlp: language.Language,
    name: str,
    model: str | None,
    inventory: str | None,
    lexicon: str | None = None,
  ):
    if lexicon and os.path.exists(lexicon):
      lexicon = os.path.abspath(lexicon)
    self._annotator = _Annotator(
      model and locations.normalize_name(model),
      inventory and os.path.abspath(inventory),
      lexicon,
    )

  def __getstate__(self) -> dict[str, Any]:
    return {"_annotator": self._annotator}

  @property
  def model(self) -> api.Model:
    return self._annotator.model

  @property
  def inventory(self) -> Any:
    return self._annotator.inventory

  def __call__(self, doc: tokens.Doc) -> tokens.Doc:
    return next(self.pipe([doc]))

  def _get_annotator(self) -> _Annotator | _Worker:
    """After a fork that JAX cannot survive, queries go to a new interpreter."""
    if forking.is_jax_usable():
      return self._annotator
    if self._worker is None or self._worker.owner_pid != os.getpid():
      self._worker = _Worker(self._annotator)
    return self._worker

  def pipe(
    self, docs: Iterable[tokens.Doc], batch_size: int = 128
  ) -> Iterator[tokens.Doc]:
    for batch in util.minibatch(docs, batch_size):
      rows = self._get_annotator().annotate_documents(
        list(map(_extract_tokens, batch))
      )
      yield from map(_set_senses, batch, rows, strict=True)

  def to_disk(self, path: Any, *, exclude: Iterable[str] = ()) -> None:
    """Copies the configured model and inventory, so the pipeline is portable."""
    directory, annotator = pathlib.Path(path), self._annotator
    directory.mkdir(parents=True, exist_ok=True)
    has_model = annotator.model_path is not None or bool(annotator.lexicon)
    is_stored = annotator.model_path == os.path.abspath(directory / "model")
    if has_model and not is_stored:
      self.model.save(directory / "model", overwrite=True)
    has_inventory = annotator.inventory_source is not None
    state = {
      "has_model": has_model,
      "inventory": list(
        map(user_entries.serialize_entry, self.inventory.lexicon.entries)
      )
      if has_inventory
      else None,
    }
    (directory / "state.json").write_text(json.dumps(state))

  def from_disk(self, path: Any, *, exclude: Iterable[str] = ()) -> Self:
    directory = pathlib.Path(path)
    # Earlier versions stored only the paths in the config.
    if (directory / "state.json").exists():
      state = json.loads((directory / "state.json").read_text())
      self._worker, self._annotator = (
        None,
        _Annotator(
          os.path.abspath(directory / "model") if state["has_model"] else None,
          state["inventory"]
          and list(map(user_entries.deserialize_entry, state["inventory"])),
        ),
      )
    return self
