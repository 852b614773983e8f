"""The flags of a command that runs on several hosts."""

import contextlib

from refit_jax.cli import flags as cli_flags
lazy from refit_jax.runtime import distributed


def add_cluster_flags(flags: cli_flags.Flags) -> None:
  description = (
    "For several hosts: the first one's HOST:PORT, or auto on a cluster."
  )
  cli_flags.add_flag(flags, "coordinator", str, None, description)
  description = "With --coordinator: the process count."
  cli_flags.add_flag(flags, "processes", int, None, description)
  description = "With --coordinator: this process's index, from 0."
  cli_flags.add_flag(flags, "process", int, None, description)


def join_cluster(
  flags: cli_flags.Flags,
) -> contextlib.AbstractContextManager[None]:
  return distributed.join_cluster(
    flags.coordinator, flags.processes, flags.process
  )
