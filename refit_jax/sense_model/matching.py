"""Scores a glossary's entries by their definitions and examples, on one scale."""

from typing import NamedTuple, Protocol

from jaxtyping import Float, Int
import numpy as np

from refit_jax.runtime import ragged
from refit_jax.text.occurrence import OccurrenceBatch

type Descriptors = Float[np.ndarray, "rows width"]


class Evidence(NamedTuple):
  """What is known of each entry. A missing part is zeros."""

  definitions: Descriptors
  example_sums: Descriptors
  example_counts: Int[np.ndarray, " rows"]


class EntryMatcher(Protocol):
  """An optional part of a model. Without one, an entry is a refitted vector.

  A log ratio compares the likelihood of an occurrence under two hypotheses, so it
  includes no base rate.
  """

  def describe_occurrences(
    self, batch: OccurrenceBatch, use_cache: bool = False
  ) -> Descriptors:
    """An occurrence with no target is a definition of its `lemma`."""

  def score_entries(
    self, descriptors: Descriptors, evidence: Evidence, rows: ragged.Ragged
  ) -> Float[np.ndarray, " candidates"]:
    """`rows` has each occurrence's candidates, as indices into `evidence`."""

  def compare_descriptors(
    self, descriptors: Descriptors
  ) -> Float[np.ndarray, "n n"]:
    """Returns similarities, up to 1. A row may be a sum of descriptors."""

  def compute_match_log_ratios(
    self, descriptors: Descriptors, pooled_scores: Float[np.ndarray, " rows"]
  ) -> Float[np.ndarray, " rows"]:
    """Compares "one of the entries" with "an unlisted sense".

    `pooled_scores` has the log of the prior's mean of exp(score).
    """

  def compute_added_log_ratios(
    self,
    descriptors: Descriptors,
    pooled_scores: Float[np.ndarray, " rows"],
    competitors: ragged.Ragged,
  ) -> Float[np.ndarray, " rows"]:
    """Compares "one of the entries" with "one of the vectors `competitors`"."""
