"""Reads pairs: WiC, XL-WiC, MCL-WiC and SCWS files, or SuperGLUE's rows."""

from collections.abc import Iterator, Mapping
import os
import re
from typing import Any, NamedTuple

from refit_jax.formats import targets
from refit_jax.runtime.errors import RefitError
from refit_jax.text import files
from refit_jax.text import occurrence
from refit_jax.text import rows

_WIC_LINE = re.compile(r"([^\t]+)\t(\w+)\t(\d+)-(\d+)\t([^\t]+)\t([^\t]+)\s*")
_XL_WIC_LINE = re.compile(
  r"(?P<word>[^\t]+)\t(?P<pos>\w*)\t(?P<start1>\d+)\t(?P<end1>\d+)"
  r"\t(?P<start2>\d+)\t(?P<end2>\d+)\t(?P<sentence1>[^\t]+)"
  r"\t(?P<sentence2>[^\t]+)(?:\t(?P<label>[^\t]+))?\s*"
)
_SCWS_LINE = re.compile(
  r"(\d+)\t[^\t]+\t(\w)\t[^\t]+\t(\w)\t([^\t]+)\t([^\t]+)\t([\d.]+)[\d.\s]*"
)
_BOLD_TARGET = re.compile(r"(.*?)<b> (.*?) </b>(.*)", re.DOTALL)
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_FIRST_RANGE = re.compile(r"\s*(\d+)-(\d+)")
_DATA_SUFFIX = re.compile(r"(?<=[._])data(?=(\.txt)?(\.(gz|bz2|xz|zst))?$)")
_LABELS = {"t": True, "true": True, "1": True, "yes": True} | dict.fromkeys(
  ("f", "false", "0", "no"), False
)


class LabeledPair(NamedTuple):
  occurrences: occurrence.Pair
  is_same: bool | None


def get_label(value: Any) -> bool | None:
  """Returns None if `value` is not a spelling of true or false."""
  # Pandas writes 1.0 in a column that has a blank.
  return _LABELS.get(str(value).strip().lower().removesuffix(".0"))


def _parse_scws_line(match: re.Match[str]) -> dict[str, Any] | RefitError:
  row: dict[str, Any] = {"id": match[1], "score": match[6]}
  for side, pos, text in zip(
    "12", match.group(2, 3), match.group(4, 5), strict=True
  ):
    if not (parts := _BOLD_TARGET.match(text)):
      return RefitError(f"Sentence {side} has no target in <b> and </b>.")
    row[f"sentence{side}"], row[f"pos{side}"] = "".join(parts.groups()), pos
    row[f"start{side}"] = len(parts[1])
    row[f"end{side}"] = len(parts[1]) + len(parts[2])
  return row


def _parse_line(line: str) -> dict[str, Any] | RefitError:
  if match := _SCWS_LINE.fullmatch(line):
    return _parse_scws_line(match)
  if match := _XL_WIC_LINE.fullmatch(line):
    return {name: cell for name, cell in match.groupdict().items() if cell}
  if not (match := _WIC_LINE.fullmatch(line)):
    cells = line.strip().split("\t")
    if len(cells) == 2 or (
      len(cells) == 3
      and (get_label(cells[2]) is not None or _NUMBER.fullmatch(cells[2]))
    ):
      return dict(zip(("sentence1", "sentence2", "label"), cells, strict=False))
    return RefitError(
      "Expected two marked sentences and any label (true, false or a number)"
      " with tabs between, the columns of WiC, XL-WiC or SCWS, or a row with"
      " sentence1 and sentence2."
    )
  row: dict[str, Any] = {"word": match[1], "pos": match[2]}
  for side, index, text in zip(
    "12", match.group(3, 4), match.group(5, 6), strict=True
  ):
    tokens = list(re.finditer(r"\S+", text))
    if int(index) >= len(tokens):
      return RefitError(
        f"Sentence {side} has no token {index}, counting from 0."
      )
    row[f"sentence{side}"] = text
    row[f"start{side}"], row[f"end{side}"] = tokens[int(index)].span()
  return row


def _convert_ranges(record: dict[str, Any]) -> dict[str, Any]:
  """Converts a cross-lingual MCL-WiC record, whose lemma is that of sentence 1.

  A discontinuous target has several ranges, and is represented by the first.
  """
  converted = {name: value for name, value in record.items() if name != "lemma"}
  converted["lemma1"] = record.get("lemma")
  for side in "12":
    if match := _FIRST_RANGE.match(str(record.get(f"ranges{side}"))):
      converted[f"start{side}"], converted[f"end{side}"] = match.groups()
  return converted


def read_rows(
  path: files.PathLike, encoding: str = "utf-8", keep_empty_rows: bool = False
) -> Iterator[rows.Row]:
  """Yields the rows of any pair file, with SuperGLUE's field names."""
  columns = ("sentence1", "sentence2")
  for row in rows.read_rows(
    path,
    columns,
    encoding,
    keep_empty_rows=keep_empty_rows,
    tsv_needs_header=False,
  ):
    if isinstance(row.value, str):
      yield row._replace(value=_parse_line(row.value))
    elif isinstance(row.value, dict) and "ranges1" in row.value:
      yield row._replace(value=_convert_ranges(row.value))
    else:
      yield row


def parse_label(label: Any) -> bool | None:
  if label is None:
    return None
  if (same := get_label(label)) is None:
    raise RefitError(f"A label must be true or false, not {label!r}.")
  return same


def parse_row(row: Any) -> LabeledPair:
  if not isinstance(row, Mapping):
    raise RefitError("Expected a row with sentence1, sentence2 and label.")
  label = occurrence.drop_missing_fields(row).get("label")
  return LabeledPair(targets.parse_pair(row), parse_label(label))


def attach_labels(
  pair_rows: list[rows.Row], path: files.PathLike, encoding: str
) -> list[rows.Row]:
  """Sets each `label` from a line of `path`, or MCL-WiC's `id` and `tag`."""
  gold_rows = list(rows.read_rows(path, ("id", "tag"), encoding))
  if len(gold_rows) != len(pair_rows):
    raise RefitError(
      f"{path} has {len(gold_rows)} labels for {len(pair_rows)} pairs. Give"
      " one label for each pair."
    )
  tags = {
    row.value.get("id"): row.value.get("tag")
    for row in gold_rows
    if isinstance(row.value, dict)
  }

  def get_tag(record: dict[str, Any]) -> Any:
    if record.get("id") not in tags:
      raise RefitError(f"{path} has no label for the id {record.get('id')!r}.")
    return tags[record.get("id")]

  def check_line(line: str) -> str:
    if not _NUMBER.fullmatch(line):
      parse_label(line)
    return line

  labels = (
    rows.parse_rows(pair_rows, get_tag)
    if tags
    else rows.parse_rows(gold_rows, check_line)
  )
  return [
    row._replace(value=row.value | {"label": label})
    if isinstance(row.value, dict)
    else row
    for row, label in zip(pair_rows, labels, strict=True)
  ]


def find_gold_path(path: files.PathLike) -> str | None:
  """Returns the file of labels beside `path`, named with `gold` for `data`."""
  gold_path = _DATA_SUFFIX.sub("gold", str(path))
  return (
    gold_path if gold_path != str(path) and os.path.exists(gold_path) else None
  )


def read_pairs(
  path: files.PathLike, encoding: str = "utf-8"
) -> list[LabeledPair]:
  """Labels come from the rows, or from the file of `find_gold_path`."""
  pair_rows = list(read_rows(path, encoding))
  if gold_path := find_gold_path(path):
    pair_rows = attach_labels(pair_rows, gold_path, encoding)
  return rows.parse_rows(pair_rows, parse_row)
