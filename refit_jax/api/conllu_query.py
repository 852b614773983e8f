"""Disambiguation as a query whose result is the text of CoNLL-U sentences."""

from collections.abc import Iterator
import itertools
from typing import Any

from refit_jax.api import queries
from refit_jax.formats import conllu_senses
from refit_jax.formats import targets
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import annotation
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.text import conll
from refit_jax.text import corpus as corpora
from refit_jax.text import files
from refit_jax.text import rows
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.passages import Passage

FIELD = "conllu"


def _create_rows(context: Passage | conll.Sentence) -> Iterator[rows.Row]:
  value: Any = (
    Occurrence(context.text) if isinstance(context, Passage) else context
  )
  yield rows.Row(f"line {context.line}", value, context.line)


def read_corpus(
  corpus: files.PathLike, options: corpora.ReaderOptions
) -> Iterator[rows.Row]:
  """Yields a row for each passage or sentence, even one that has no target."""
  for context, _ in annotation.read_corpus(corpus, options):
    yield from _create_rows(context)


def create_conllu_query(
  inventory: Inventory,
  uninformed: bool = False,
  markup: bool = True,
  min_match_probability: float = 0.0,
) -> queries.Query:
  """Sentences of raw text are numbered from 1, through all calls of the task."""
  generator, sentence_ids = inventory.generator, itertools.count(1)
  minimum = disambiguation.check_min_match_probability(min_match_probability)

  def parse_context(value: Any) -> Occurrence | conll.Sentence:
    if isinstance(value, conll.Sentence):
      return value
    return targets.parse_occurrence(value, markup, generator)

  def format_contexts(
    contexts: list[Occurrence | conll.Sentence],
  ) -> list[batches.Row]:
    groups: list[list[annotation.LocatedOccurrence]] = [
      [] if isinstance(c, conll.Sentence) else [(c, {})] for c in contexts
    ]
    sentences = [
      (context, {"index": index})
      for index, context in enumerate(contexts)
      if isinstance(context, conll.Sentence)
    ]
    for target, location in annotation.find_in_contexts(generator, sentences):
      groups[location["index"]].append((target, location))
    occurrences = [target for group in groups for target, _ in group]
    results: Iterator[Any] = iter(
      disambiguation.disambiguate_texts(inventory, occurrences, 1, uninformed)
    )
    texts = []
    for context, group in zip(contexts, groups, strict=True):
      annotations = [
        row | location
        for _, location in group
        for row in batches.list_result_rows(next(results))
        if row["match_probability"] >= minimum
      ]
      texts.append(
        conllu_senses.format_sentence(context, annotations)
        if isinstance(context, conll.Sentence)
        else conllu_senses.format_text(context.text, annotations, sentence_ids)
      )
    return [{FIELD: text} for text in texts]

  return queries.Query(
    format_contexts,
    (FIELD,),
    parse_context,
    lambda file: file.read_texts(generator, markup, _create_rows),
  )
