"""Divides files among hosts, in groups that do not depend on the host count."""

from collections.abc import Callable, Iterable
import os

from refit_jax.runtime import distributed
from refit_jax.tasks import batches
from refit_jax.text.files import PathLike


def map_groups[T, U](
  generate: Callable[[list[T]], Iterable[U]],
  files: Iterable[T],
  get_path: Callable[[T], PathLike],
  min_bytes: int,
) -> list[U]:
  """Runs `generate` on groups of consecutive files, each of `min_bytes` or more.

  A collective call, which returns the outputs of all hosts in the files' order.
  """

  def get_weight(file: T) -> int:
    return os.path.getsize(get_path(file))

  groups = list(batches.split_weighted_blocks(files, get_weight, min_bytes))
  weights = [sum(map(get_weight, group)) for group in groups]
  return distributed.gather_outputs(generate, groups, weights)
