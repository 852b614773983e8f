import csv
import io
import math
import re

import pytest

from refit_jax import RefitError
from refit_jax.evaluation import tables
from refit_jax.evaluation.statistics import Score

ROWS = [
  {"System": "a", "F1": Score(71.234, 70, 72.5), "window": 5},
  {"System": "007", "F1": Score(math.nan, math.nan, math.nan), "p": -1e-7},
]


def parse_csv(rows):
  return list(csv.reader(io.StringIO(tables.format_csv(rows))))


def test_csv_has_a_numeric_column_for_each_bound():
  assert parse_csv(ROWS) == [
    ["System", "F1", "F1 low", "F1 high", "window", "p"],
    ["a", "71.234", "70", "72.5", "5", ""],
    ["007", "", "", "", "", "-1e-07"],
  ]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a,b", '@"a"', " =1"])
def test_csv_escapes_formulas(text):
  assert parse_csv([{text: text}]) == [[f"'{text}"]] * 2


def test_latex_has_booktabs_layout():
  assert re.sub(" +", " ", tables.format_latex(ROWS)).splitlines() == [
    r"\begin{tabular}{lrrr}",
    r"\toprule",
    r" System & F1 & window & p \\",
    r"\midrule",
    r" a & 71.2 (70.0 to 72.5) & 5 & \\",
    r" 007 & - & & $-$1e-07 \\",
    r"\bottomrule",
    r"\end{tabular}",
  ]


@pytest.mark.parametrize(
  ("text", "expected"),
  [
    ("bank%1 & a_b #$", r"bank\%1 \& a\_b \#\$"),
    (r"\input{x}", r"\textbackslash{}input\{x\}"),
    ("[bank]", "{}[bank]"),
    ("*a", "{}*a"),
    ("--flag|b", r"-{}-flag\textbar{}b"),
    ("a\n\nb", r"a\textbackslash{}n\textbackslash{}nb"),
  ],
)
def test_latex_escapes_headers_and_cells(text, expected):
  lines = tables.format_latex([{text: text}]).splitlines()
  assert [lines[i].removesuffix(r"\\").strip() for i in (2, 4)] == [
    expected
  ] * 2


def test_markdown_escapes_cells():
  lines = tables.format_markdown([{"a_b": "x|<b>\n"}]).splitlines()
  assert lines == ["| a_b |", "| --- |", r"| x\|\<b>\\n |"]


def test_write_table_selects_format_by_suffix(tmp_path):
  tables.write_table(ROWS, tmp_path / "a.TEX")
  assert (tmp_path / "a.TEX").read_text() == tables.format_latex(ROWS)
  with pytest.raises(RefitError, match=".csv, .tex, .md"):
    tables.write_table(ROWS, tmp_path / "a.xls")
