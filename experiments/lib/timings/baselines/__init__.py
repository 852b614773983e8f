"""Runs the baselines that have no build for Python 3.15, each in a subprocess."""

from collections.abc import Callable, Iterator
import contextlib
import os
import pathlib
import pickle
import subprocess
import sys
from typing import Any

from refit_jax.runtime.errors import RefitError

WORKER = pathlib.Path(__file__).with_name("worker.py")

# Takes the name of a function of worker.py, and its arguments.
type Call = Callable[..., Any]


def find_python() -> pathlib.Path:
  """Returns the interpreter of the environment that has the baselines."""
  path = pathlib.Path(
    os.environ.get("REFIT_BASELINE_PYTHON")
    or f"{sys.prefix}/baselines/bin/python"
  )
  if not path.is_file():
    raise RefitError(
      f"gensim and ONNX Runtime need their own environment, and {path} does"
      " not exist. Run `make baselines`, or set REFIT_BASELINE_PYTHON."
    )
  return path


@contextlib.contextmanager
def start_worker() -> Iterator[Call]:
  """Yields a function that calls worker.py's, all in one subprocess."""
  # -I keeps this environment's PYTHONPATH from the other interpreter.
  command = [str(find_python()), "-I", str(WORKER)]
  pipe = subprocess.PIPE
  with subprocess.Popen(command, stdin=pipe, stdout=pipe) as worker:

    def call_function(function_name: str, *args: Any) -> Any:
      assert worker.stdin and worker.stdout
      try:
        pickle.dump((function_name, args), worker.stdin)
        worker.stdin.flush()
        return pickle.load(worker.stdout)
      except (EOFError, BrokenPipeError) as error:
        raise RefitError(
          f"{function_name} failed under {command[0]}, with exit code"
          f" {worker.wait()}. If a module is missing, run `make baselines`."
        ) from error

    yield call_function
