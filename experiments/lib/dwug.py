"""Reads a DWUG: word usage graphs from two periods (Schlechtweg et al., 2021)."""

import csv
import pathlib
from typing import Any, NamedTuple
import zipfile

from experiments.lib import generated
from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError

_STATISTICS_FILE = "stats/opt/stats_groupings.csv"


class Dataset(NamedTuple):
  rows: list[dict[str, Any]]  # the input of `detect_semantic_change`
  ratings: dict[str, float]  # each lemma's graded change


def _read_table(path: Any) -> list[dict[str, str]]:
  with path.open(encoding="utf-8", newline="") as stream:
    return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def _convert_row(row: dict[str, str]) -> dict[str, Any]:
  start, end = map(int, row["indexes_target_token"].split(":"))
  return {
    "text": row["context"],
    "start": start,
    "end": end,
    "lemma": row["lemma"],
    "corpus_id": row["grouping"],
    "document_id": row["identifier"].partition("-")[0],
  }


def load_dataset(path: str) -> Dataset:
  source = pathlib.Path(
    path or paths.get_data_directory() / "dwug_en/dwug_en.zip"
  )
  root: Any = zipfile.Path(source) if zipfile.is_zipfile(source) else source
  if not (root / _STATISTICS_FILE).is_file():
    raise RefitError(
      f"{source} has no {_STATISTICS_FILE}. Get DWUG EN 3.0.0 from its authors,"
      " and name its directory with --config.dwug=PATH."
    )
  ratings = {
    row["lemma"]: float(row["change_graded"])
    for row in _read_table(root / _STATISTICS_FILE)
  }
  tables = (_read_table(root / "data" / x / "uses.csv") for x in ratings)
  return Dataset([_convert_row(r) for table in tables for r in table], ratings)


def generate_dataset() -> Dataset:
  """Each word's second sense takes another proportion of the later period."""
  ratings, rows = {"bank": 0.0, "bass": 0.5, "plant": 1.0}, []
  for index, item in enumerate(generated.generate_occurrences(6, 600)):
    target, period = item.occurrence, index % 2
    is_new = list(generated.TOPICS).index(item.senses[0]) % 2
    if is_new == (index / 600 < period * ratings[target.word]):
      left, right = target.sentence or (0, 0)
      text = target.text[left:right]
      rows.append({"text": text, "lemma": target.word, "corpus_id": period})
  return Dataset(rows, ratings)
