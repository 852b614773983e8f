"""Measures time and memory."""

from collections.abc import Callable
import sys
import time
from typing import Any
lazy import resource

import psutil


def get_peak_memory() -> int:
  """Returns this process's peak resident set size, in bytes."""
  if sys.platform == "win32":
    return psutil.Process().memory_info().peak_wset
  unit = 1 if sys.platform == "darwin" else 1024
  return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def time_call[T](function: Callable[..., T], *args: Any) -> tuple[T, float]:
  """Returns `function(*args)`, and its wall-clock seconds."""
  start_time = time.perf_counter()
  result = function(*args)
  return result, time.perf_counter() - start_time


def measure_min_seconds(
  repeat_count: int, function: Callable[..., Any], *args: Any
) -> float:
  """Times the fastest of `repeat_count` calls, after one warm-up call."""
  function(*args)
  return min(time_call(function, *args)[1] for _ in range(repeat_count))
