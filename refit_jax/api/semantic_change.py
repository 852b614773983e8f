"""`refit detect_change`: ranks words by their change of meaning."""

import collections
from collections.abc import Iterable, Mapping, Sequence
import os
import re
from typing import Any

from refit_jax.api import batching
from refit_jax.api import word_samples
from refit_jax.api.word_samples import Corpus
from refit_jax.api.word_samples import ModelSource
from refit_jax.evaluation import statistics
from refit_jax.runtime.errors import RefitError
from refit_jax.tasks.induction import change
from refit_jax.tasks.induction import results
from refit_jax.tasks.induction import sampling
from refit_jax.tasks.induction.sampling import Sample
from refit_jax.tasks.induction.vocabulary import Vocabulary
from refit_jax.tasks.induction.vocabulary import normalize_word

_SAMPLE_SIZE = 100
_MIN_SIGNIFICANCE_LEVEL = 0.001  # a lower one needs too many permutations

type _Samples = tuple[Vocabulary, dict[str, change.Samples]]


def _list_default_ids(corpora: Sequence[Corpus]) -> list[str]:
  """A corpus's id is its path, or else its position from 1."""
  paths = [getattr(corpus, "path", corpus) for corpus in corpora]
  ids = [os.fspath(p) for p in paths if isinstance(p, str | os.PathLike)]
  if len(set(ids)) < len(corpora):
    return [str(position) for position in range(1, len(corpora) + 1)]
  return ids


def _check_corpus_count(ids: Sequence[str]) -> None:
  if len(ids) < 2:
    raise RefitError(f"Change needs two or more corpora; got {list(ids)}.")


def _list_shared_lemmas(
  counts: Sequence[collections.Counter[str]], max_words: int
) -> list[str]:
  """Ranks lemmas by their count in the corpus that has the second most."""
  shared = collections.Counter(
    {
      lemma: count
      for lemma in sorted(set[str]().union(*counts))
      if (count := sorted(c[lemma] for c in counts)[-2]) >= change.MIN_COUNT
    }
  )
  if not shared:
    raise RefitError(
      f"No word has {change.MIN_COUNT} occurrences in each of two corpora: too"
      " few to judge."
    )
  return [lemma for lemma, _ in shared.most_common(max_words)]


def _sample_corpora(
  corpora: Mapping[str, Corpus],
  lemmas: list[str] | None,
  settings: word_samples.Settings,
) -> _Samples:
  _check_corpus_count(list(corpora))
  sampler = word_samples.CorpusSampler(list(corpora.values()), settings)
  lemmas = lemmas or _list_shared_lemmas(
    sampler.count_lemmas(), settings.max_words
  )
  samples = dict(zip(corpora, sampler.sample_lemmas(lemmas), strict=True))
  return sampler.vocabulary, {
    lemma: {corpus_id: samples[corpus_id][lemma] for corpus_id in samples}
    for lemma in lemmas
  }


def _order_corpus_ids(ids: Iterable[str]) -> list[str]:
  """Sorts ids that start with numbers, such as years. Others keep their order."""
  numbers = {name: re.findall(r"^-?\d{1,18}|\d{1,18}", name) for name in ids}
  if all(re.match(r"-?\d", name) for name in numbers):
    return sorted(numbers, key=lambda name: list(map(int, numbers[name])))
  return list(numbers)


def _sample_input(
  rows: word_samples.InputRows,
  lemmas: list[str] | None,
  settings: word_samples.Settings,
) -> _Samples:
  vocabulary, groups = word_samples.group_input(rows, settings)
  if rows and not groups:
    raise RefitError(f"No row is valid. First: {rows[0]['error']}")
  corpus_ids = _order_corpus_ids(
    row["source"].fields["corpus_id"] for row in rows if row["source"]
  )
  _check_corpus_count(corpus_ids)
  if lemmas:
    groups = {k: v for k, v in groups.items() if normalize_word(k) in lemmas}
    listed = set(map(normalize_word, groups))
    groups |= {lemma: [] for lemma in lemmas if lemma not in listed}

  def sample_sources(sources: list[sampling.Source], corpus_id: str) -> Sample:
    members = [s for s in sources if s.fields["corpus_id"] == corpus_id]
    members.sort(
      key=lambda s: sampling.compute_priority(settings.seed, s.target.text)
    )
    size = settings.sample_size or 0
    return Sample(len(members), sampling.select_distinct(members, size))

  return vocabulary, {
    lemma: {c: sample_sources(sources, c) for c in corpus_ids}
    for lemma, sources in groups.items()
  }


def detect_semantic_change(
  *corpora: Corpus,
  occurrences: batching.Occurrences | None = None,
  model: ModelSource = None,
  include_lemmas: str | Iterable[str] | None = None,
  corpus_ids: Sequence[str] | None = None,
  significance_level: float = 0.05,
  **keywords: Any,
) -> list[results.WordChange]:
  """Returns a row for each word, highest `change_score` first.

  A word that is too rare to judge comes last, with an `error`.

  Args:
    *corpora: two or more, in order. Each is a path, or a collection of texts,
      records or paths.
    occurrences: replaces `corpora`. Each row has a `lemma` and a `corpus_id`, and
      may have a `document_id`.
    model: by default, the packaged one.
    include_lemmas: the words to compare; by default, the commonest shared ones.
    corpus_ids: names for `corpora`; by default, their paths.
    significance_level: bounds the chance that any unchanged word is significant.
    **keywords: the fields of `word_samples.Settings`.
  """
  settings = word_samples.create_settings(
    keywords, _SAMPLE_SIZE, change.MIN_COUNT
  )
  if not _MIN_SIGNIFICANCE_LEVEL <= significance_level < 1:
    raise RefitError(
      f"significance_level must be at least {_MIN_SIGNIFICANCE_LEVEL} and below"
      f" 1, not {significance_level}."
    )
  if bool(corpora) == (occurrences is not None):
    raise RefitError("Give either two or more corpora, or occurrences.")
  if corpus_ids and not len(corpora) == len(corpus_ids) == len({*corpus_ids}):
    raise RefitError(
      f"corpus_ids needs {len(corpora)} distinct names, one for each corpus; got"
      f" {corpus_ids}."
    )
  lemmas = None
  if include_lemmas is not None:
    lemmas = word_samples.list_lemmas(include_lemmas)
  resolved_model = word_samples.resolve_model(model, next(iter(corpora), None))
  if corpora:
    ids = map(str, corpus_ids or _list_default_ids(corpora))
    named = dict(zip(ids, corpora, strict=True))
    vocabulary, samples = _sample_corpora(named, lemmas, settings)
  else:
    parsed = word_samples.read_input(occurrences, needs_corpus_id=True)
    word_samples.warn_about_invalid_rows(occurrences, parsed)
    vocabulary, samples = _sample_input(parsed, lemmas, settings)
  rows = list(
    change.compare_words(
      word_samples.select_space(resolved_model, vocabulary),
      vocabulary,
      samples,
      settings.top,
      significance_level,
      settings.seed,
      settings.show_progress,
    )
  )
  tested = [row for row in rows if not row["error"]]
  p_values = statistics.adjust_p_values([r["raw_p_value"] or 0 for r in tested])
  for row, p_value in zip(tested, p_values, strict=True):
    row["p_value"], row["is_significant"] = (
      p_value,
      p_value <= significance_level,
    )
  return sorted(
    rows, key=lambda r: (-(r["change_score"] or 0), r["raw_p_value"] or 2)
  )
