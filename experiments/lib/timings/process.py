"""Measures the time and memory of a subprocess, including its start-up."""

import subprocess
import sys
import time
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
  seconds: float
  peak_megabytes: int


def measure_python(*args: object) -> Cost:
  start_time, peak_bytes = time.perf_counter(), 0
  command = [sys.executable, *map(str, args)]
  with psutil.Popen(
    command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
  ) as child:
    while child.poll() is None:
      peak_bytes = max(peak_bytes, child.memory_info().rss)
      time.sleep(0.005)
    if child.returncode:
      raise RuntimeError(child.stderr.read().decode())
  return Cost(time.perf_counter() - start_time, peak_bytes >> 20)


def measure_command(*args: object) -> Cost:
  """Measures `refit` with `args`."""
  return measure_python("-m", "refit_jax", *args)
