"""Chooses the segments to merge, so that additions do not accumulate them."""

from collections.abc import Iterator, Mapping
import itertools

from refit_jax.tasks import batches

_MAX_SMALL_SEGMENTS = 8


def group_segments(
  sizes: Mapping[str, int], target_size: int
) -> Iterator[list[str]]:
  """Partitions the segment names, in order. Each group becomes one segment.

  Only consecutive segments under half of `target_size` are merged, starting at
  the first that is no larger than its successors together. So a passage is
  rewritten a logarithmic number of times.
  """
  runs = itertools.groupby(sizes, lambda name: 2 * sizes[name] < target_size)
  for is_small, run in runs:
    names = list(run)
    start = len(names)
    if is_small and len(names) > _MAX_SMALL_SEGMENTS:
      remaining_size = sum(sizes[name] for name in names)
      for position, name in enumerate(names):
        remaining_size -= sizes[name]
        if sizes[name] <= remaining_size:
          start = position
          break
    yield from ([name] for name in names[:start])
    yield from batches.split_weighted_blocks(
      names[start:], sizes.__getitem__, target_size
    )
