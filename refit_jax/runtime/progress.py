"""Progress bars on standard error, or plain log lines when it is a file."""

from collections.abc import Callable, Iterator
import contextlib
import sys
import time

lazy from rich import console
lazy from rich import progress

_LOG_SECONDS = 30


@contextlib.contextmanager
def track_progress(
  title: str, total: float | None, enabled: bool = True
) -> Iterator[Callable[[float, str], None]]:
  """Yields a function that takes the completed part of `total`, and a status."""
  if not enabled:
    yield lambda completed, status: None
  elif sys.stderr.isatty():
    columns = (
      *progress.Progress.get_default_columns(),
      progress.TextColumn("{task.fields[status]}", markup=False),
    )
    with progress.Progress(
      *columns, console=console.Console(stderr=True)
    ) as bars:
      task = bars.add_task(title, total=total, status="")
      yield lambda completed, status: bars.update(
        task, completed=completed, status=status
      )
  else:
    start_time = last_log_time = time.monotonic()

    def log_progress(completed: float, status: str) -> None:
      nonlocal last_log_time
      if time.monotonic() - last_log_time > _LOG_SECONDS:
        last_log_time = time.monotonic()
        parts = [status]
        if total and completed:
          remaining_minutes = (
            (last_log_time - start_time) * (total - completed) / completed / 60
          )
          parts = [
            f"{completed / total:.0%}",
            f"{remaining_minutes:.1f} min left",
            status,
          ]
        line = ", ".join(filter(None, parts))
        print(f"{title}: {line}", file=sys.stderr, flush=True)

    yield log_progress


def print_status(message: str, enabled: bool = True) -> None:
  if enabled:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def time_stage(title: str, enabled: bool = True) -> Iterator[None]:
  """Prints the wall time of the block, if it completes."""
  start_time = time.monotonic()
  yield
  print_status(f"{title} took {time.monotonic() - start_time:.1f} s.", enabled)
