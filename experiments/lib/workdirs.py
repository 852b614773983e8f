"""An experiment's directory: its metadata, its cached results and its report."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
import contextlib
import hashlib
import importlib.metadata
import json
import math
import os
import pathlib
import platform
import re
import sys
from typing import Any

import jax
import numpy as np
lazy from matplotlib import axes
lazy from matplotlib import figure

from experiments.lib import functions
from refit_jax.evaluation import statistics
from refit_jax.evaluation import tables as table_formats
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
lazy from refit_jax import pictures

_SMOKE_NOTICE = (
  "**A smoke run on generated data: these figures mean nothing.**\n\n"
)
_PACKAGES = (
  "refit-jax",
  "jax",
  "jaxlib",
  "optax",
  "numpy",
  "nltk",
  "scipy",
  "tokenizers",
  "regex",
)
_SOURCE_PACKAGES = ("refit_jax", "experiments")
# A config's values are part of each cache key, so its file need not be.
_IGNORED_DIRECTORIES = {"__pycache__", "configs"}
_MAX_STEM_LENGTH = 60

type Cell = str | float | statistics.Score
type Row = dict[str, Cell]  # by column title


def _convert_to_json(value: Any) -> Any:
  """Maps a `Score` to an object, a function to its name, and NaN to null."""
  if callable(value):
    return functions.get_name(value)
  if isinstance(value, os.PathLike):
    return os.fspath(value)
  if isinstance(value, statistics.Score):
    value = {"value": value.value, "low": value.low, "high": value.high}
  if isinstance(value, np.ndarray | np.generic | jax.Array):
    value = value.tolist()
  if isinstance(value, Mapping):
    return {key: _convert_to_json(item) for key, item in value.items()}
  if isinstance(value, list | tuple | range | set):
    return list(map(_convert_to_json, value))
  return None if isinstance(value, float) and math.isnan(value) else value


def _format_json(value: Any, indent: int | None = 1) -> str:
  return json.dumps(_convert_to_json(value), indent=indent) + "\n"


def compute_digest(*values: object) -> str:
  text = json.dumps(values, sort_keys=True, default=str)
  return hashlib.sha256(text.encode()).hexdigest()[:12]


def _list_source_directories() -> list[pathlib.Path]:
  modules = filter(None, map(sys.modules.get, _SOURCE_PACKAGES))
  return [pathlib.Path(module.__path__[0]) for module in modules]


def _hash_sources() -> list[tuple[str, str]]:
  """Returns the relative path and SHA-256 of each file of code or packaged data."""
  hashes = []
  for root in _list_source_directories():
    for file in sorted(filter(pathlib.Path.is_file, root.rglob("[!.]*"))):
      relative_path = file.relative_to(root)
      if _IGNORED_DIRECTORIES.isdisjoint(relative_path.parts):
        with file.open("rb") as stream:
          sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        hashes.append((relative_path.as_posix(), sha256))
  return hashes


def _list_file_stems(titles: Iterable[str]) -> list[str]:
  """Returns a distinct file name, without a suffix, for each of `titles`."""
  stems: list[str] = []
  for title in titles:
    stem = "_".join(re.findall(r"[^\W_]+", title.lower()))[-_MAX_STEM_LENGTH:]
    while not stem or stem in stems:
      stem += f"_{len(stems) + 1}"
    stems.append(stem)
  return stems


def compute_error_bars(cells: Iterable[Cell]) -> tuple[np.ndarray, np.ndarray]:
  """Returns the value of each `Score`, and the distances to its two bounds."""
  columns = np.array(list(cells)).T
  return columns[0], np.abs(columns[1:] - columns[0])


class Workdir:
  """Its config.json and versions.json always describe its results.json."""

  def __init__(self, path: str | os.PathLike[str], config: Mapping[str, Any]):
    self.path = pathlib.Path(path)
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    # Changes with the code, the packaged data and the libraries.
    self.code_digest = compute_digest(versions, _hash_sources())
    environment = {
      **versions,
      "code_digest": self.code_digest,
      "python": platform.python_version(),
      "platform": platform.platform(),
      "devices": [device.device_kind for device in jax.devices()],
      "cores": os.cpu_count(),
    }
    self._metadata = {"config.json": config, "versions.json": environment}
    self._notice = _SMOKE_NOTICE if config.get("generated") else ""
    if not (self.path / "results.json").exists():
      self._write_metadata()
    elif self._notice and not self._has_smoke_results():
      raise RefitError(
        f"{self.path} has real results. Give a smoke run another --workdir."
      )

  def _has_smoke_results(self) -> bool:
    return json.loads((self.path / "config.json").read_text()).get("generated")

  def _write_metadata(self) -> None:
    for name, content in self._metadata.items():
      self.write_file(name, _format_json(content))

  def write_file(self, relative_path: str, text: str) -> pathlib.Path:
    atomic.write_text(path := self.path / relative_path, text)
    return path

  def get_cache_path(self, name: str, key: object, suffix: str) -> pathlib.Path:
    digest = compute_digest(key, self.code_digest)
    return self.path / "parts" / f"{name}-{digest}{suffix}"

  def compute_cached(
    self, name: str, key: object, compute: Callable[[], object]
  ) -> Any:
    """Returns `compute()` as parsed JSON, computed once per `key` and code digest.

    `key` must cover all other inputs of `compute`, so that a resumed run reuses
    exactly the results that a changed config does not affect.
    """
    if not (path := self.get_cache_path(name, key, ".json")).exists():
      atomic.write_text(path, _format_json(compute(), None))
    return json.loads(path.read_text())

  def clear_cached(self, name: str) -> None:
    for file in self.path.glob(f"parts/{name}-*.json"):
      file.unlink()

  def _write_tables(self, tables: Mapping[str, table_formats.Rows]) -> None:
    """Writes tables/NAME.csv and .tex, and removes those of an earlier run."""
    comment = f"% {self._notice.strip('*\n')}\n" if self._notice else ""
    files = {}
    for stem, rows in zip(
      _list_file_stems(tables), tables.values(), strict=True
    ):
      files[f"{stem}.csv"] = table_formats.format_csv(rows)
      files[f"{stem}.tex"] = comment + table_formats.format_latex(rows)
    for name, text in files.items():
      self.write_file(f"tables/{name}", text)
    if (manifest := self.path / "parts/tables.json").exists():
      stale_names = set(json.loads(manifest.read_text())) - files.keys()
      for file in self.path.glob("tables/*"):
        if file.name in stale_names:
          file.unlink()
    atomic.write_text(manifest, _format_json(list(files)))

  def write_report(
    self,
    tables: Mapping[str, Sequence[Mapping[str, Cell]]],
    results: object = None,
  ) -> None:
    """Prints and saves `tables`. results.json has `results`, or else `tables`."""
    self._write_metadata()
    text = self._notice + "\n".join(
      f"## {table_formats.escape_markdown(title)}\n\n"
      + table_formats.format_markdown(rows)
      for title, rows in tables.items()
    )
    self._write_tables(tables)
    self.write_file("results.json", _format_json(results or tables))
    self.write_file("results.md", text)
    print(text)

  @contextlib.contextmanager
  def open_plot(
    self,
    name: str,
    panel_count: int = 1,
    size: tuple[float, float] | None = None,
  ) -> Iterator[list[axes.Axes]]:
    """Yields a row of axes, and then saves them as `name`.png and `name`.pdf."""
    with pictures.disable_math_text():
      plot = figure.Figure(
        size or (4.5 * panel_count + 1, 4), dpi=110, layout="constrained"
      )
      yield list(plot.subplots(1, panel_count, squeeze=False)[0])
      for suffix in (".png", ".pdf"):
        pictures.save_figure(plot, self.path / f"{name}{suffix}")
