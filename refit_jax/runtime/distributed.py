"""Work on several hosts. Only `join_cluster` needs more than one process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
import contextlib
import itertools
import json
import os
import pathlib
import sys
from typing import Any

import jax
import numpy as np
lazy from jax.experimental import multihost_utils

from refit_jax.runtime import devices
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.process import disable_compilation_cache

_HEARTBEAT_SECONDS = 60


def is_primary_process() -> bool:
  """Only process 0 writes files and shows progress."""
  return jax.process_index() == 0


def gather_values(value: Any) -> list[Any]:
  """Returns each process's JSON-serializable `value`. A collective call."""
  if jax.process_count() == 1:
    return [value]
  text = json.dumps(value).encode()
  max_length = int(multihost_utils.process_allgather(np.int32(len(text))).max())
  # A power of two, so that few programs are compiled.
  padded = np.frombuffer(text.ljust(1 << max_length.bit_length()), np.uint8)
  return [
    json.loads(row.tobytes())
    for row in multihost_utils.process_allgather(padded)
  ]


def _select_local_indices(weights: Sequence[int]) -> list[int]:
  """Balances `weights` over the processes greedily, largest first."""
  totals, local_indices = [0] * jax.process_count(), []
  for index in sorted(range(len(weights)), key=lambda index: -weights[index]):
    process_index = totals.index(min(totals))
    totals[process_index] += weights[index] + 1
    local_indices += [index] * (process_index == jax.process_index())
  return sorted(local_indices)


def select_local_files(paths: Sequence[pathlib.Path]) -> list[pathlib.Path]:
  """Returns this process's `paths`, balancing their bytes."""
  process_count = jax.process_count()
  if len(paths) < process_count:
    raise RefitError(
      f"{process_count} processes need {process_count} files or more, and the"
      f" corpus has {len(paths)}. Split it."
    )
  indices = _select_local_indices([path.stat().st_size for path in paths])
  return sorted(paths[index] for index in indices)


def gather_outputs[T, U](
  generate: Callable[[T], Iterable[U]],
  jobs: Sequence[T],
  weights: Sequence[int],
) -> list[U]:
  """Divides `jobs` among the processes. Returns all their outputs, in job order.

  A collective call, whose outputs are JSON-serializable. The processes synchronize
  after each output, so none waits in a collective for longer than one takes.
  """
  local_outputs = (
    (index, output)
    for index in _select_local_indices(weights)
    for output in generate(jobs[index])
  )
  pairs: list[Any] = []
  while any(received := gather_values(next(local_outputs, None))):
    pairs += filter(None, received)
  return [output for _, output in sorted(pairs, key=lambda pair: pair[0])]


def check_agreement(value: Any, description: str) -> None:
  """Raises unless all processes have the same `value`. A collective call."""
  for (_, left), (index, right) in itertools.pairwise(
    enumerate(gather_values(value))
  ):
    if left != right:
      raise RefitError(
        f"Processes {index - 1} and {index} differ in {description}. Give each"
        " the same command, and the same paths on a shared file system."
      )


def broadcast_tree(tree: Any) -> Any:
  """Replicates the primary process's `tree` on all devices. A collective call."""
  if jax.process_count() > 1:
    tree = multihost_utils.broadcast_one_to_all(tree)
  return devices.replicate_tree(tree, all_hosts=True)


def shard_global_tree(tree: Any) -> Any:
  """Shards the rows of `tree`, which all processes have, over all devices."""
  count, index = jax.process_count(), jax.process_index()
  local_rows = jax.tree.map(lambda x: np.split(x, count)[index], tree)
  return devices.shard_tree(local_rows, all_hosts=True)


def fetch_tree(tree: Any) -> Any:
  """Copies arrays of any sharding to every host. A collective call."""
  if jax.process_count() == 1:
    return jax.device_get(tree)
  return multihost_utils.process_allgather(tree, tiled=True)


def wait_for_processes() -> None:
  gather_values(None)


@contextlib.contextmanager
def join_cluster(
  coordinator: str | None,
  processes: int | None = None,
  process: int | None = None,
) -> Iterator[None]:
  """Initializes `jax.distributed`; `coordinator="auto"` detects the cluster.

  Call it before any other use of JAX. An error in the body exits the process, as
  the others would wait for it. With no `coordinator`, it does nothing.
  """
  if not coordinator:
    if (processes, process) != (None, None):
      raise RefitError(
        "--processes and --process need --coordinator=HOST:PORT."
      )
    yield
    return
  # With several processes, reading a cached program has deadlocked.
  disable_compilation_cache()
  address = None if coordinator == "auto" else coordinator
  try:
    jax.distributed.initialize(
      address,
      processes,
      process,
      heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
      coordinator_bind_address=address,
    )
  except (ValueError, RuntimeError) as error:
    raise RefitError(
      f"Cannot join the other processes ({error}). Give each the same"
      " --coordinator=HOST:PORT and --processes, and its own --process."
    ) from error
  try:
    yield
  except (
    RefitError,
    OSError,
    ValueError,
    RuntimeError,
    KeyboardInterrupt,
  ) as error:
    reason = str(error).partition("\n")[0] or "Interrupted."
    print(
      f"refit: {reason} Restart every process to resume.",
      file=sys.stderr,
      flush=True,
    )
    # `sys.exit` would deadlock in the shutdown barrier with the other processes.
    os._exit(1)
