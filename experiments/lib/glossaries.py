"""The glossary tests of `experiments.oneshot`: their terms, systems and measures.

Half of the terms of each set are for choosing settings, and half are for scores.
"""

import collections
from collections.abc import Callable, Iterator, Sequence
import dataclasses
import pathlib
from typing import NamedTuple
import zlib

import numpy as np

from experiments.lib import sources
from refit_jax.contextual import model as contextual
from refit_jax.encoders import cache
from refit_jax.encoders import checkpoints
from refit_jax.encoders.encoder import Encoder
from refit_jax.evaluation import statistics
from refit_jax.evaluation.statistics import Score
from refit_jax.lexicon import semcor
from refit_jax.lexicon.user_entries import Entry
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import disambiguation
from refit_jax.tasks import inventories
from refit_jax.text import rows
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.spans import Span
from refit_jax.training import episodes
from refit_jax.training.episodes import Term

_SCIAD_QUERY_COUNT = 3  # of each expansion
_DRAW_COUNT = 3


class Predictions(NamedTuple):
  keys: list[str | None]
  confidences: np.ndarray
  match_scores: np.ndarray


type System = Callable[[list[Entry], list[Occurrence]], Predictions]


class Query(NamedTuple):
  occurrence: Occurrence  # whose lemma is the term
  key: str


def select_half(terms: Sequence[Term], half: int | None) -> list[Term]:
  """None selects both. Omits a term with one sense, and a repeated lemma."""
  by_lemma = {term.lemma.lower(): term for term in terms}
  return [
    term
    for term in by_lemma.values()
    if len(term.senses) > 1
    and half in (None, zlib.crc32(term.lemma.encode()) // 2 % 2)
  ]


def load_sciad(path: pathlib.Path) -> list[Term]:
  """Reads the acronyms with an even hash. A definition is an expansion."""
  acronyms: dict = collections.defaultdict(
    lambda: collections.defaultdict(list)
  )
  for record in rows.parse_rows(rows.read_rows(path, ("tokens",)), dict):
    tokens, index = record["tokens"], record["acronym"]
    start, acronym = len(" ".join([*tokens[:index], ""])), tokens[index]
    acronyms[acronym][record["expansion"]].append(
      Occurrence(" ".join(tokens), start, start + len(acronym))
    )
  return [
    Term(
      acronym,
      [
        episodes.Sense(-1, *(x, (), o), _SCIAD_QUERY_COUNT)
        for x, o in senses.items()
      ],
      False,
    )
    for acronym, senses in acronyms.items()
    if zlib.crc32(acronym.encode()) % 2 == 0
  ]


def sample_terms(
  wordnet: WordNet, documents: list[semcor.Document]
) -> tuple[list[Term], list[Term]]:
  """Returns nouns with a sense for each supersense, and pseudo-words."""
  occurrences = episodes.index_occurrences(wordnet, documents)
  sampler = episodes.Sampler(wordnet, occurrences, np.random.default_rng(0))
  nouns = [
    term
    for term in sampler.iterate_real_terms()
    if wordnet.get_pos(term.senses[0].sense_id) == "n"
  ]
  return nouns, list(sampler.iterate_pseudo_words())


def create_episode(
  terms: Sequence[Term], draw: int | None = None
) -> tuple[list[Entry], list[Query]]:
  """Each entry has its definition, or else the example at index `draw`."""
  entries, queries = [], []
  for term in terms:
    if draw is not None and min(len(s.occurrences) for s in term.senses) < 2:
      senses = [sense for sense in term.senses if len(sense.occurrences) > 1]
      term = term._replace(senses=senses * (len(senses) > 1))
    for index, sense in enumerate(term.senses):
      key = f"{term.lemma}.{index}"
      targets = [
        Occurrence(x.text, x.start, x.end, term.lemma)
        for x in sense.occurrences
      ]
      if draw is None:
        entries.append(Entry(key, term.lemma, gloss=sense.definition))
      else:
        example = targets.pop(-1 - draw % len(targets))
        entries.append(Entry(key, term.lemma, examples=(example,)))
      queries += [Query(x, key) for x in targets[: sense.query_count]]
  return entries, queries


def _iterate_episodes(
  terms: Sequence[Term], uses_examples: bool
) -> Iterator[tuple[int, list[Entry], list[Query]]]:
  for draw in range(_DRAW_COUNT):
    yield draw, *create_episode(terms, draw if uses_examples else None)


def list_lemmas(queries: Sequence[Query]) -> list[str]:
  return [str(query.occurrence.lemma) for query in queries]


def predict_keys(
  inventory: Inventory, targets: list[Occurrence]
) -> Predictions:
  result = disambiguation.predict_senses(inventory, targets)
  ids = result.sense_ids.tolist()
  keys = [inventory.lexicon.get_key(s) if s >= 0 else None for s in ids]
  return Predictions(keys, result.confidences, result.match_probabilities)


def create_model_system(model: SenseModel) -> System:
  empty = inventories.UserInventory(model)
  return lambda entries, targets: predict_keys(
    empty.replace_entries(entries), targets
  )


def create_sentence_system(data: sources.Sources, name: str) -> System:
  """Chooses the highest cosine between whole texts. That is its match score too."""
  encoder = Encoder(
    checkpoints.open_checkpoint(data.resolve_encoder(name)), [[-1]]
  )

  def embed_texts(texts: list[str]) -> np.ndarray:
    vectors = cache.encode_cached(encoder, [Span(x, 0, len(x)) for x in texts])
    return batch_ops.normalize_rows(vectors.astype(np.float32))

  def predict(entries: list[Entry], targets: list[Occurrence]) -> Predictions:
    senses = embed_texts([e.gloss or e.examples[0].text for e in entries])
    is_candidate = np.equal.outer(
      [str(x.lemma) for x in targets], [str(e.lemma) for e in entries]
    )
    cosines = embed_texts([x.text for x in targets]) @ senses.T
    cosines = np.where(is_candidate, cosines, -2)
    keys: list[str | None] = [entries[i].id for i in cosines.argmax(1)]
    return Predictions(keys, np.full(len(keys), np.nan), cosines.max(1))

  return predict


def measure_choices(
  system: System, terms: Sequence[Term], uses_examples: bool
) -> tuple[Score, Score | None]:
  """Returns the accuracy, and the calibration error if `system` has confidences."""
  is_correct, confidences, lemmas = [], [], []
  for draw, entries, queries in _iterate_episodes(terms, uses_examples):
    if uses_examples or not draw:
      result = system(entries, [query.occurrence for query in queries])
      is_correct += [
        k == q.key for k, q in zip(result.keys, queries, strict=True)
      ]
      confidences += result.confidences.tolist()
      lemmas += list_lemmas(queries)
  accuracy = statistics.estimate_accuracy(is_correct, lemmas)
  if np.isnan(confidences).any():
    return accuracy, None
  error = statistics.create_calibration_statistic(
    np.array(confidences), np.array(is_correct)
  )
  return accuracy, statistics.estimate_score(error, lemmas)


def measure_detection(
  system: System, terms: Sequence[Term], uses_examples: bool
) -> Score:
  """Removes a sense of each term. Returns the area under one ROC curve of all."""
  is_listed, scores, lemmas = [], [], []
  for draw, entries, queries in _iterate_episodes(terms, uses_examples):
    by_lemma = collections.defaultdict(list)
    for entry in entries:
      by_lemma[entry.lemma].append(entry.id)
    removed = {keys[draw % len(keys)] for keys in by_lemma.values()}
    entries = [entry for entry in entries if entry.id not in removed]
    result = system(entries, [query.occurrence for query in queries])
    is_listed += [query.key not in removed for query in queries]
    scores += result.match_scores.tolist()
    lemmas += list_lemmas(queries)
  area = statistics.create_roc_area_statistic(
    np.array(scores), np.array(is_listed)
  )
  return statistics.estimate_score(area, lemmas)


def measure_added_senses(
  model: contextual.ContextualModel,
  terms: Sequence[Term],
  are_pseudo_words: bool,
) -> tuple[Score, Score]:
  """Adds each term's last sense to WordNet, from one example.

  Returns its recall, and the change in accuracy on the term's senses in WordNet.
  A real term's added sense is first removed from WordNet.
  """
  wordnet, table = model.generator.lexicon, model.table
  terms = [term for term in terms if not term.lemma.isupper()]
  keys = {
    f"{term.lemma}.{index}": wordnet.get_key(sense.sense_id)
    for term in terms
    for index, sense in enumerate(term.senses[: 1 if are_pseudo_words else -1])
  }
  added_keys = {f"{term.lemma}.{len(term.senses) - 1}" for term in terms}
  if not are_pseudo_words:
    rows = table.find_rows(np.array([t.senses[-1].sense_id for t in terms]))
    rows = rows[rows >= 0]
    table = table.replace_rows(rows, np.zeros((len(rows), model.senses.dim)))
  base = dataclasses.replace(model, table=table).inventory
  recalled, before, after = [], [], []
  lemmas: tuple[list[str], list[str]] = [], []
  for _, entries, queries in _iterate_episodes(terms, True):
    joined = inventories.JoinedInventory(
      base, [e for e in entries if e.id in added_keys]
    )
    targets = [dataclasses.replace(q.occurrence, pos="n") for q in queries]
    old, new = (predict_keys(x, targets).keys for x in (base, joined))
    for query, old_key, new_key in zip(queries, old, new, strict=True):
      if query.key in added_keys:
        recalled.append(new_key == query.key)
        lemmas[0].extend(list_lemmas([query]))
      elif query.key in keys:
        before.append(old_key == keys[query.key])
        after.append(new_key == keys[query.key])
        lemmas[1].extend(list_lemmas([query]))
  return (
    statistics.estimate_accuracy(recalled, lemmas[0]),
    statistics.estimate_gain(np.array(after), np.array(before), lemmas[1]),
  )


def enable_matcher_cache[T: SenseModel](model: T) -> T:
  """Caches the queries' vectors too, as each is scored several times."""
  if not isinstance(model, contextual.ContextualModel) or not model.matcher:
    return model
  encode = model.matcher.encode
  matcher = model.matcher._replace(encode=lambda batch, _: encode(batch, True))
  return dataclasses.replace(model, matcher=matcher)
