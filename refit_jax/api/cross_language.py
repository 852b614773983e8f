"""Queries on pairs whose second occurrence has another lexicon."""

from collections.abc import Callable
import functools

import numpy as np

from refit_jax.api.queries import Query
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

_PROBE = OccurrenceBatch([Occurrence("a bank", 2, 6)])


def _has_same_space(first: Inventory, second: Inventory) -> bool:
  """Whether the two models encode a context alike, whatever their senses are."""
  a, b = (x.sense_model.encode(_PROBE).features for x in (first, second))
  a, b = (np.asarray(getattr(x, "values", x)) for x in (a, b))
  return a.shape == b.shape and np.allclose(a, b, atol=1e-3)


def add_second_inventory(
  query: Query, first: Inventory, second: Inventory | None
) -> Query:
  """Takes the query of `same` or `similarity`, which was made with `first`."""
  if second is None:
    return query
  if not _has_same_space(first, second):
    raise RefitError(
      "second_model has another vector space. Make both from one model, with"
      " `with_lexicon`."
    )
  task: Callable[..., list] = query.task
  return query._replace(task=functools.partial(task, second=second))
