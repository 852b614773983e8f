"""Search by meaning: the Python interface to an index."""

from collections.abc import Iterable
import functools
import itertools
import os
import pathlib
from typing import Any

from jaxtyping import Float
import numpy as np

from refit_jax.api import batching
from refit_jax.api import model as api
from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import embedding
from refit_jax.tasks import results
from refit_jax.tasks.search import profile
from refit_jax.tasks.search import ranking
from refit_jax.tasks.search import segments
from refit_jax.tasks.search import store
from refit_jax.tasks.search import update
from refit_jax.text import corpus as corpora
from refit_jax.text import listing
from refit_jax.text import occurrence
from refit_jax.text import sentences
from refit_jax.text.files import PathLike
from refit_jax.text.occurrence import Occurrence

LEMMA_FILTERS = ("any", "same", "other")


class Index:
  """A corpus's occurrences, with their vectors. Open one with `open_index`."""

  def __init__(self, path: PathLike, model: api.Model | None = None):
    self._stored = store.read_index(path, model.sense_model if model else None)
    self.path = pathlib.Path(path).expanduser().resolve()
    self.model = model or api.Model(self._stored.saved)
    self._summary = update.Summary(0, [])

  def __reduce__(self) -> tuple[Any, ...]:
    """Pickles the path, and not the arrays: the copy opens the directory again."""
    return Index, (self.path, self.model), {"_summary": self._summary}

  @property
  def removed_files(self) -> list[str]:
    """The files that the last `add` or `make_index` removed."""
    return self._summary.removed_files

  @property
  def encoded_file_count(self) -> int:
    """The number of files that were new or changed in the last update."""
    return self._summary.encoded_count

  @property
  def files(self) -> list[str]:
    return self._stored.files

  def __len__(self) -> int:
    return sum(
      int(s.get_keep_mask(np.s_[:]).sum()) for s in self._stored.segments
    )

  def __repr__(self) -> str:
    return f"<Index: {len(self):,} occurrences in {len(self.files):,} files>"

  def add(self, corpus: listing.Corpus, **keywords: Any) -> None:
    """Indexes new and changed files, and removes those deleted from `corpus`.

    Takes the keywords of `make_index`.
    """
    keywords = {"show_progress": False} | keywords
    updated = make_index(corpus, self.path, self.model, **keywords)
    self._stored, self._summary = updated._stored, updated._summary

  def _normalize_words(self, words: Iterable[str]) -> set[str]:
    """Returns each phrase and its words, as an index may have only the words."""
    phrases = (word.replace("_", " ") for word in words)
    return {
      segments.normalize_phrase(self.model.sense_model, part)
      for phrase in phrases
      for part in (phrase, *phrase.split())
    }

  def _embed_examples(
    self, examples: batching.Occurrences
  ) -> tuple[np.ndarray, set[str]]:
    occurrences, sense_model = (
      batching.parse_targets(examples),
      self.model.sense_model.index_encoding.sense_model,
    )
    lemma_names = self._normalize_words(
      target.lemma for target in occurrences if target.lemma
    )
    for word in self._normalize_words(
      target.word for target in occurrences if not target.lemma
    ):
      lemma_names.update((word, *segments.list_lemmas(sense_model, word)))
    return embedding.require_vectors(sense_model, occurrences), lemma_names

  def _embed_sense(
    self, key: str, inventory: Inventory
  ) -> tuple[np.ndarray, set[str]]:
    lexicon = inventory.lexicon
    if (sense := lexicon.find_sense(key)) is None:
      raise RefitError(
        f"{lexicon.name} has no sense {key!r}. `refit disambiguate` shows"
        " an occurrence's senses. An id of your own needs its --inventory."
      )
    vectors = inventory.get_vectors(np.array([sense]))
    if not batch_ops.compute_nonzero_mask(vectors)[0]:
      raise UnknownWordError(f"The model has no vector for {key!r}.", {})
    (description,) = lexicon.describe_senses([sense])
    # A synset name covers all its lemmas, and a sense key only one.
    words = (
      description["synonyms"]
      if description["sense"] != key.lower() and description.get("synset")
      else lexicon.get_forms(sense)
    )
    return vectors, self._normalize_words(words)

  def search(
    self,
    examples: batching.Occurrences | None = None,
    top: int = 10,
    *,
    sense: str | None = None,
    inventory: Inventory | PathLike | None = None,
    lemmas: str = "any",
    per_lemma: int = 0,
  ) -> list[results.Hit]:
    """Returns the occurrences nearest to `examples`, or to a known `sense`.

    Args:
      examples: one occurrence or several, which make one query.
      top: the maximum number of hits.
      sense: a key or synset name in WordNet, or an id in `inventory`.
      inventory: the senses that `sense` is among; by default, WordNet's.
      lemmas: `any`; `same` for the query's own lemma; `other` for the rest.
      per_lemma: the maximum number of hits per lemma; 0 for no limit.
    """
    forking.check_jax_usable()
    top = batches.check_top(top)
    if lemmas not in LEMMA_FILTERS:
      raise RefitError(
        f"Unknown lemmas {lemmas!r}: choose {', '.join(LEMMA_FILTERS)}."
      )
    if per_lemma:
      batches.check_top(per_lemma, "per_lemma")
    if examples is not None and sense is None and inventory is None:
      vectors, lemma_names = self._embed_examples(examples)
    elif examples is None and sense is not None:
      vectors, lemma_names = self._embed_sense(
        sense, self.model.resolve_inventory(inventory)
      )
    else:
      raise RefitError(
        "Give either examples, such as 'a river [bank]', or a sense with any"
        " inventory that it is in."
      )
    parts = self._stored.segments
    word_masks = [
      (s.match_words(lemma_names) == (lemmas == "same")) | (lemmas == "any")
      for s in parts
    ]
    hits = ranking.find_distinct_hits(
      parts, self._compute_query_vector(vectors), word_masks, top, per_lemma
    )
    return [
      {
        **ranking.create_concordance_line(*next(segment.get_sources([row]))),
        "score": score,
      }
      for segment, row, score in hits
    ]

  def _compute_query_vector(
    self, vectors: np.ndarray
  ) -> Float[np.ndarray, " dim"]:
    mean = self.model.sense_model.index_encoding.project_vectors(vectors).mean(
      0
    )
    return mean / (np.linalg.norm(mean) + np.float32(1e-30))

  def senses(
    self,
    word: str,
    inventory: Inventory | PathLike | None = None,
    top: int = 3,
    sample: int | None = None,
  ) -> results.Profile:
    """Returns each sense of `word`, with its proportion and its `top` lines.

    The senses are those of `inventory`, or else the model's own. An inventory
    adds `misfits`: the occurrences that are farthest from all its entries. At
    most `sample` occurrences are disambiguated, sampled at random.
    """
    forking.check_jax_usable()
    sense_model, stored = self.model.sense_model, self._stored
    resolved_inventory = sense_model.inventory
    if inventory is not None:
      resolved_inventory = self.model.resolve_inventory(inventory)
    word = occurrence.parse_marked(word).word or word.strip()
    forms = {word}
    if resolved_inventory is not None:
      (groups,) = resolved_inventory.generator.generate_groups(
        [Occurrence(word, 0, len(word))]
      )
      if not groups:
        raise disambiguation.create_no_sense_error(
          resolved_inventory, Occurrence(word, 0, len(word))
        )
      forms |= {
        f
        for group in groups
        for s in group.sense_ids
        for f in resolved_inventory.lexicon.get_forms(s)
      }
    # The model's own senses are those of one spelling.
    spellings = {segments.normalize_phrase(sense_model, f) for f in forms}
    rows = [
      s.find_rows(spellings, resolved_inventory is not None)
      for s in stored.segments
    ]
    offsets = np.cumsum([0, *map(len, rows)])
    if not (occurrence_count := int(offsets[-1])):
      raise _create_absent_error(word)
    encoding = sense_model.index_encoding
    size = encoding.profile_sample_size if sample is None else sample
    order = np.random.default_rng(0).permutation(occurrence_count)
    is_sampled = np.zeros(occurrence_count, bool)
    is_sampled[order[: batches.check_top(size, "sample")]] = True
    masks = np.split(is_sampled, offsets[1:-1])
    sources = [
      source
      for segment, row_ids, mask in zip(
        stored.segments, rows, masks, strict=True
      )
      for source in segment.get_sources(row_ids[mask])
    ]
    finder = functools.cache(sentences.create_sentence_finder)
    occurrences = [
      Occurrence(p.text, start, end, sentence=finder(p.text)(start))
      for _, p, start, end in sources
    ]
    if resolved_inventory is not None:
      is_listed = resolved_inventory.generator.has_candidates
      # The index ignores case, but "ram" is no occurrence of the acronym "RAM".
      if is_listed(Occurrence(word, 0, len(word))):
        mask = list(map(is_listed, occurrences))
        occurrence_count = round(occurrence_count * sum(mask) / len(mask))
        occurrences = list(itertools.compress(occurrences, mask))
        sources = list(itertools.compress(sources, mask))
    if not occurrences:
      raise _create_absent_error(word)
    result = profile.compute_profile(
      encoding,
      resolved_inventory,
      word,
      occurrences,
      lambda index: ranking.create_concordance_line(*sources[index]),
      batches.check_top(top),
    )
    result["uses"] = occurrence_count
    return result


def _create_absent_error(word: str) -> UnknownWordError:
  return UnknownWordError(
    f"The index has no occurrence of {word!r}. It holds the words that the"
    " model knows, except English function words; and with a contextual model,"
    " its lexicon's phrases.",
    {"word": word},
  )


def _resolve_model(model: api.Model | PathLike | None) -> api.Model | None:
  return api.load(model) if isinstance(model, str | os.PathLike) else model


def open_index(
  path: PathLike, model: api.Model | PathLike | None = None
) -> Index:
  """Opens an index, which has a copy of its model. Any other `model` raises."""
  return Index(path, _resolve_model(model))


def make_index(
  corpus: listing.Corpus,
  output: PathLike,
  model: api.Model | PathLike | None = None,
  *,
  encoding: str = "utf-8",
  text_field: str | None = None,
  paragraphs: bool | None = None,
  overwrite: bool = False,
  keep_missing: bool = False,
  show_progress: bool = True,
) -> Index:
  """As `refit index`: creates an index, or updates the one at `output`.

  Files that were deleted from `corpus` are removed, unless `keep_missing`, and
  are listed in the result's `removed_files`.
  """
  forking.check_jax_usable()
  model = _resolve_model(model)
  summary = update.update_index(
    output,
    corpus,
    model.saved if model else None,
    corpora.ReaderOptions(encoding, text_field, paragraphs),
    overwrite=overwrite,
    keep_missing=keep_missing,
    show_progress=show_progress,
  )
  index = Index(output, model)
  index._summary = summary
  return index
