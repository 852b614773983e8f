"""Detects a process that was forked after JAX had started.

JAX's threads do not survive a fork, so its next computation there would deadlock.
"""

import os
import sys

from refit_jax.runtime.errors import RefitError

_was_started_before_fork = False
_is_unusable = False


def _record_parent_state() -> None:
  global _was_started_before_fork
  # JAX has no public test that does not itself start the backends.
  bridge = sys.modules.get("jax._src.xla_bridge")
  _was_started_before_fork = bool(bridge and bridge.backends_are_initialized())


def _record_child_state() -> None:
  global _is_unusable
  _is_unusable = _was_started_before_fork


if hasattr(os, "register_at_fork"):  # Windows cannot fork.
  os.register_at_fork(
    before=_record_parent_state, after_in_child=_record_child_state
  )


def is_jax_usable() -> bool:
  return not _is_unusable


def check_jax_usable() -> None:
  if _is_unusable:
    raise RefitError(
      "This process was forked after JAX had started, and would deadlock. Use"
      " the spawn or forkserver start method, as in"
      ' multiprocessing.set_start_method("spawn"); or pass the whole batch in'
      " one process."
    )
