"""Process-wide setup and error handling, for binaries only."""

from collections.abc import Iterator
import contextlib
import ctypes
import gc
import io
import logging
import os
import pathlib
import platform
import re
import sys
from typing import Any
import warnings

lazy import jax

from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError

# The options of glibc's `mallopt`.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_CACHE_WARNING = re.compile(
  r"Error reading persistent compilation cache entry for '([\w.<>-]+)'"
)


def _replace_corrupt_entries(directory: pathlib.Path) -> None:
  """JAX never overwrites an entry that a kill truncated: it warns on every run.

  The warning names only the function. So this deletes all that function's entries,
  after which JAX stores the program that it compiles.
  """
  show_warning = warnings.showwarning

  def handle_warning(message: Any, *args: Any, **kwargs: Any) -> None:
    if not (match := _CACHE_WARNING.match(str(message))):
      return show_warning(message, *args, **kwargs)
    for path in directory.glob(f"{match[1]}-*-cache"):
      with contextlib.suppress(OSError):
        path.unlink()

  warnings.showwarning = handle_warning


def enable_compilation_cache() -> None:
  """Caches compiled programs on disk, unless JAX's cache directory is set."""
  directory = paths.get_cache_directory() / "jax"
  with contextlib.suppress(OSError):
    directory.mkdir(parents=True, exist_ok=True)
  if not jax.config.values["jax_compilation_cache_dir"] and os.access(
    directory, os.W_OK
  ):
    jax.config.update("jax_compilation_cache_dir", str(directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _replace_corrupt_entries(directory)


def disable_compilation_cache() -> None:
  """Stops JAX from reading or writing compiled programs on disk."""
  jax.config.update("jax_enable_compilation_cache", False)


def _set_allocator_options(options: dict[int, int]) -> None:
  if platform.libc_ver()[0] == "glibc":
    for option, value in options.items():
      ctypes.CDLL(None).mallopt(option, value)


def configure_allocator() -> None:
  """Stops glibc from returning XLA's buffers, only to fault them in again."""
  _set_allocator_options(
    {_M_TRIM_THRESHOLD: 256 << 20, _M_MMAP_THRESHOLD: 32 << 20}
  )


def retain_large_buffers() -> None:
  """As `configure_allocator`, for the gigabytes of an encoder's training step.

  Peak memory can grow by one step's buffer. Call it before XLA starts its threads:
  only the main arena can hold a buffer of that size.
  """
  _set_allocator_options(
    {_M_ARENA_MAX: 1, _M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1}
  )


def configure_process() -> None:
  # Escapes the characters that the console cannot encode.
  if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(errors="backslashreplace")
  enable_compilation_cache()
  configure_allocator()
  # A batch is many small objects, which the collector would scan repeatedly.
  gc.set_threshold(100_000)
  # JAX logs each unavailable backend.
  logging.getLogger("jax").setLevel(logging.WARNING)


@contextlib.contextmanager
def report_user_errors(program: str) -> Iterator[None]:
  """Converts a RefitError or OSError into a one-line message and exit code 1."""
  try:
    yield
    sys.stdout.flush()
  except BrokenPipeError:
    # Python would raise it again when it flushes at exit.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(0)
  except (RefitError, OSError) as error:
    sys.exit(f"{program}: {' '.join(str(error).splitlines())}")
  except KeyboardInterrupt:
    sys.exit(130)
