"""The rows of sense induction and semantic change."""

from typing import NotRequired, TypedDict

from refit_jax.lexicon.protocol import SenseDescription


class Line(TypedDict):
  """An occurrence, with its location in a corpus or its `index` in an input."""

  left: str
  word: str
  right: str
  cluster_id: int
  similarity: float  # the cosine with its cluster's mean
  x: float  # the first two principal components of the word's occurrences
  y: float
  document_index: int  # among the documents of the sample
  corpus_id: NotRequired[str]
  file: NotRequired[str]
  document: NotRequired[int]
  line: NotRequired[int]
  start: NotRequired[int]
  end: NotRequired[int]
  index: NotRequired[int]


class InducedSense(TypedDict):
  id: str
  cluster_id: int  # from 0, largest first
  count: int  # in the sample
  proportion: float
  keywords: list[str]
  examples: list[Line]
  # These are None if no lexicon was consulted.
  nearest_sense: SenseDescription | None
  match_probability: float | None  # the mean over its occurrences
  is_in_lexicon: bool | None


class WordSenses(TypedDict):
  lemma: str
  occurrence_count: int
  sample_size: int
  senses: list[InducedSense]
  occurrences: list[Line]  # the sample; `--json` omits it
  error: str | None  # why there are no senses


class WordChange(WordSenses):
  change_score: float | None
  change_interval: list[float] | None  # 95%
  p_value: float | None  # corrected for the number of words
  raw_p_value: float | None
  is_significant: bool
  step_scores: list[float | None]  # from each corpus to the next
  occurrence_counts: dict[str, int]  # by corpus id, as the next two are
  document_counts: dict[str, int]  # in the sample
  # The proportion of each of `senses`; None where the word is too rare.
  sense_distribution: dict[str, list[float] | None]


class MissedWord(TypedDict):
  lemma: str
  occurrence_count: int
  sample_size: int
  missed_count: int  # estimated, in the whole corpus
  missed_proportion: float
  match_probability: float  # the mean over the sample
  is_listed: bool  # whether the lexicon has any sense of it
  example: str  # the occurrence that matches least, with its target in brackets
