"""Reads the public benchmarks that `refit download` fetches."""

from typing import Any, NamedTuple

from refit_jax.evaluation import gold
from refit_jax.formats import targets
from refit_jax.formats import wic
from refit_jax.formats import wsd_xml
from refit_jax.lexicon import princeton
from refit_jax.storage import downloads
from refit_jax.text import files
from refit_jax.text import occurrence
from refit_jax.text import rows
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.text.occurrence import Occurrence

RAGANATO_SETS = (
  "senseval2",
  "senseval3",
  "semeval2007",
  "semeval2013",
  "semeval2015",
)


class RatedPair(NamedTuple):
  id: int
  occurrences: tuple[Occurrence, Occurrence]
  rating: float

  @property
  def is_tuning(self) -> bool:
    """Every fifth pair of SCWS is tuning data. The others are the test set."""
    return self.id % 5 == 0


def _read_lines(dataset: str, file_name: str) -> list[str]:
  with files.open_text(downloads.locate_dataset(dataset, file_name)) as stream:
    return [line.rstrip("\n") for line in stream if line.strip()]


def _join_context(parts: tuple[str, str, str], pos: str) -> Occurrence:
  left, word, right = parts
  text, end = left + word + right, len(left) + len(word)
  return Occurrence(text, len(left), end, pos=occurrence.parse_pos(pos))


def load_scws() -> list[RatedPair]:
  def parse_row(row: dict[str, Any]) -> RatedPair:
    return RatedPair(
      int(row["id"]), targets.parse_pair(row), float(row["score"])
    )

  path = downloads.locate_dataset("scws", "ratings.txt")
  return rows.parse_rows(wic.read_rows(path), parse_row)


def _read_xml(
  dataset: str, file_name: str, keys: wsd_xml.Keys
) -> list[LabeledOccurrence]:
  labeled = wsd_xml.read_labeled(
    downloads.locate_dataset(dataset, file_name), keys
  )
  return gold.normalize_labels(labeled, princeton.load_wordnet())


def load_task7() -> list[LabeledOccurrence]:
  """Loads SemEval-2007 Task 7, where any sense of the gold cluster is correct."""
  dataset = "semeval2007_task7"
  keys = wsd_xml.read_keys(
    downloads.locate_dataset(dataset, "dataset21.test.key")
  )
  keys = {id: tuple(map(str.lower, senses)) for id, senses in keys.items()}
  return _read_xml(dataset, "eng-coarse-all-words.xml", keys)


def load_raganato() -> list[LabeledOccurrence]:
  """Loads ALL. Each instance id starts with one of `RAGANATO_SETS`."""
  keys = wsd_xml.read_keys(
    downloads.locate_dataset("raganato", "ALL/ALL.gold.key.txt")
  )
  return _read_xml("raganato", "ALL/ALL.data.xml", keys)


def load_semeval2010_wsi() -> list[LabeledOccurrence]:
  """The file omits each target word, so its lemma is inserted instead."""
  dataset, labeled = "semeval2010_wsi", []
  keys = wsd_xml.read_keys(downloads.locate_dataset(dataset, "key.txt"))
  lines = iter(_read_lines(dataset, "dataset.txt"))
  for header in lines:
    lexeme, count = header.split()
    lemma, pos = lexeme.split(".")
    for index in range(1, int(count) + 1):
      left, right = next(lines).split("\t")
      target = _join_context((f"{left} ", lemma, f" {right}"), pos)
      instance_id = f"{lexeme}.{index}"
      labeled.append(LabeledOccurrence(instance_id, target, keys[instance_id]))
  return labeled


def load_wic(split: str) -> list[wic.LabeledPair]:
  """`split` is train, dev or test. The test labels are not public."""
  return wic.read_pairs(
    downloads.locate_dataset("wic", f"{split}/{split}.data.txt")
  )
