"""`refit induce`: a word's senses in a corpus, and what a lexicon misses.

Other keywords of these functions are the fields of `word_samples.Settings`.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
import warnings

from refit_jax.api import batching
from refit_jax.api import model as api
from refit_jax.api import word_samples
from refit_jax.api.word_samples import Corpus
from refit_jax.api.word_samples import ModelSource
from refit_jax.lexicon.candidates import english
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import inventories
from refit_jax.tasks.induction import clustering
from refit_jax.tasks.induction import coverage
from refit_jax.tasks.induction import results
from refit_jax.tasks.induction import senses
from refit_jax.tasks.induction.sampling import Sample
from refit_jax.tasks.induction.vocabulary import Vocabulary

_SAMPLE_SIZE, _COVERAGE_SAMPLE_SIZE = 300, 30


def _select_inventory(
  model: api.Model, inventory: api.InventorySource, vocabulary: Vocabulary
) -> Inventory | None:
  """Returns None if the only lexicon is English, and the text is not."""
  resolved = model.resolve_inventory(inventory)
  is_english = isinstance(resolved.generator, english.EnglishCandidates)
  is_mismatch = is_english and inventory is None and vocabulary.language != "en"
  return None if is_mismatch else resolved


def _iterate_senses(
  model: api.Model,
  vocabulary: Vocabulary,
  samples: Mapping[str, Sample],
  inventory: Inventory | None,
  settings: word_samples.Settings,
) -> Iterator[results.WordSenses]:
  space = word_samples.select_space(model, vocabulary)
  encoded = senses.encode_samples(
    space, [s.sources for s in samples.values()], settings.show_progress
  )
  for (lemma, (count, _)), (sources, blocks) in zip(
    samples.items(), encoded, strict=True
  ):
    row = senses.induce_word_senses(
      space, vocabulary, lemma, count, sources, blocks, settings.top
    )
    if inventory is not None:
      try:
        coverage.name_senses(inventory, row, sources)
      except RefitError as error:  # such as WordNet's glosses being absent
        warnings.warn(f"No lexicon was consulted. {error}", stacklevel=3)
        inventory = None
    yield row


def induce_senses(
  words: str | Iterable[str] | None = None,
  corpus: Corpus | None = None,
  model: ModelSource = None,
  *,
  occurrences: batching.Occurrences | None = None,
  inventory: api.InventorySource = None,
  nearest_senses: bool = True,
  **keywords: Any,
) -> Any:
  """Returns a `WordSenses` for one word, or a list of them for several.

  One word that is too rare raises. In a list, it has an `error` and no senses.

  Args:
    words: to find in `corpus`.
    corpus: a path, an `Index`, or a collection of texts, records or paths.
    model: by default the index's, or else the packaged one.
    occurrences: replaces `words` and `corpus`. All are clustered, by `lemma`.
    inventory: the lexicon that the senses are compared with; by default WordNet.
    nearest_senses: False consults no lexicon.
  """
  settings = word_samples.create_settings(
    keywords, _SAMPLE_SIZE, clustering.MIN_ROW_COUNT
  )
  if {words is None, corpus is None} != {occurrences is not None}:
    raise RefitError("Give either words and a corpus, or occurrences.")
  resolved_model = word_samples.resolve_model(model, corpus)
  if words is not None and corpus is not None:
    lemmas = word_samples.list_lemmas(words)
    sampler = word_samples.CorpusSampler([corpus], settings)
    vocabulary, (samples,) = sampler.vocabulary, sampler.sample_lemmas(lemmas)
  else:
    rows = word_samples.read_input(occurrences, needs_corpus_id=False)
    word_samples.warn_about_invalid_rows(occurrences, rows)
    vocabulary, groups = word_samples.group_input(rows, settings)
    samples = {lemma: Sample(len(g), g) for lemma, g in groups.items()}
  lexicon = None
  if nearest_senses:
    lexicon = _select_inventory(resolved_model, inventory, vocabulary)
  induced = list(
    _iterate_senses(resolved_model, vocabulary, samples, lexicon, settings)
  )
  if not isinstance(words, str):
    return induced
  if error := induced[0]["error"]:
    raise UnknownWordError(error)
  return induced[0]


def list_assignments(
  rows: word_samples.InputRows, induced: Iterable[results.WordSenses]
) -> list[batches.Row]:
  """Returns `rows` with their clusters, or else with an `error`."""
  by_lemma = {word["lemma"]: word for word in induced}
  cluster_ids = {
    line["index"]: line["cluster_id"]
    for word in by_lemma.values()
    for line in word["occurrences"]
  }
  assignments = []
  for index, row in enumerate(rows):
    fields = {k: v for k, v in row.items() if k not in ("source", "error")}
    word, cluster_id = (
      by_lemma.get(row.get("lemma", "")),
      cluster_ids.get(index),
    )
    fields |= {
      "lemma": row.get("lemma"),
      "cluster_id": cluster_id,
      "sense": None,
    }
    error = row.get("error")
    if word and cluster_id is not None:
      fields["sense"] = word["senses"][cluster_id]["id"]
    elif word:
      error = word["error"] or "The model knows no word of this context."
    assignments.append(fields | {"error": error})
  return assignments


def cluster_occurrences(
  occurrences: batching.Occurrences, model: ModelSource = None, **keywords: Any
) -> list[batches.Row]:
  """As `refit induce --input --json`: each row's `lemma` and `cluster_id`."""
  rows = word_samples.read_input(occurrences, needs_corpus_id=False)
  induced = induce_senses(
    model=model, occurrences=rows, nearest_senses=False, **keywords
  )
  return list_assignments(rows, induced)


def rank_missed_words(
  corpus: Corpus,
  model: ModelSource = None,
  *,
  inventory: api.InventorySource = None,
  **keywords: Any,
) -> list[results.MissedWord]:
  """Ranks the commonest words by their occurrences that have no listed sense.

  An inventory of your own, without WordNet, ranks only the words that it lists.
  """
  settings = word_samples.create_settings(
    keywords, _COVERAGE_SAMPLE_SIZE, clustering.MIN_ROW_COUNT
  )
  resolved_model = word_samples.resolve_model(model, corpus)
  sampler = word_samples.CorpusSampler([corpus], settings)
  lexicon = _select_inventory(resolved_model, inventory, sampler.vocabulary)
  if lexicon is None:
    raise RefitError(
      "The corpus is not English, and WordNet is. Name a word to induce its"
      " senses, or give a --lexicon or an --inventory to compare with."
    )
  is_glossary = isinstance(lexicon, inventories.UserInventory)
  (counts,) = sampler.count_lemmas()
  lemmas = [
    lemma
    for lemma, count in counts.most_common()
    if count >= clustering.MIN_ROW_COUNT
    and (not is_glossary or lexicon.generator.list_lemmas(lemma))
  ][: settings.max_words]
  if not lemmas:
    raise RefitError(
      f"No {'listed ' * is_glossary}word of the corpus has"
      f" {clustering.MIN_ROW_COUNT} occurrences: too few to judge."
    )
  (samples,) = sampler.sample_lemmas(lemmas)
  rows = coverage.estimate_misses(lexicon, samples, settings.show_progress)
  return sorted(
    rows, key=lambda row: (-row["missed_count"], row["match_probability"])
  )
