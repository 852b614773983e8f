"""Every table format gives the same records."""

import datetime
import json
import zipfile

from hypothesis import given
from hypothesis import strategies as st
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from refit_jax import RefitError
from refit_jax.text import binary_tables
from refit_jax.text import json_records
from refit_jax.text import rows

RECORDS = [
  {"id": "a", "text": "the river [bank], café"},
  {"id": "b", "text": 'a "big" [bank]'},
]
FRAME = pd.DataFrame(RECORDS)
TSV = FRAME.to_csv(sep="\t", index=False)


def read_values(path, **options):
  return [row.value for row in rows.read_rows(path, ("text",), **options)]


def write_workbook(path, **sheets):
  workbook = openpyxl.Workbook()
  for name, sheet_rows in sheets.items():
    sheet = workbook.create_sheet(name)
    for cells in sheet_rows:
      sheet.append(cells)
  workbook.save(path)
  return workbook


@pytest.mark.parametrize(
  ("name", "content"),
  [
    ("a.json", json.dumps(RECORDS)),
    ("a.txt", json.dumps(RECORDS, indent=2)),
    ("a.txt", "\n".join(json.dumps(r, indent=2) for r in RECORDS)),
    ("a.json", FRAME.to_json()),
    ("a.json", FRAME.to_json(orient="table", index=False)),
    ("a.json", FRAME.to_json(orient="records", lines=True)),
    ("a.txt", "My report\n\n" + TSV),
    ("a.txt", "# Source: text, audio\n" + FRAME.to_csv(index=False)),
    ("a.csv", "sep=;\n" + FRAME.to_csv(sep=";", index=False)),
    ("a.tsv", "Text\t\n" + TSV),
    (
      "a.txt",
      "id | text\n---|:--\n" + "\n".join(map(" | ".join, FRAME.values)),
    ),
    ("a.tsv", f"```tsv\n{TSV}```\n"),
    ("a.json", f"\n```json\n{json.dumps(RECORDS)}\n```"),
    ("a.tsv", TSV.replace("\nb", "\n\t\n\nb") + "\t\n"),
  ],
)
def test_text_formats_give_the_same_records(tmp_path, name, content):
  (tmp_path / name).write_text(content)
  assert read_values(tmp_path / name) == RECORDS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_byte_order_mark_selects_the_encoding(tmp_path, encoding):
  content = "\ufeff" + TSV.replace("\n", "\r\n")
  (tmp_path / "a.txt").write_bytes(content.encode(encoding))
  assert read_values(tmp_path / "a.txt") == RECORDS


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_binary_formats_are_read_and_truncation_is_an_error(tmp_path, name):
  path = tmp_path / name
  (FRAME.to_excel if name == "a.xlsx" else FRAME.to_parquet)(path, index=False)
  assert read_values(path) == RECORDS
  assert read_values(path.copy(tmp_path / "no_suffix")) == RECORDS
  with pytest.raises(RefitError, match="header row that has lemma"):
    list(rows.read_rows(path, ("lemma",)))
  path.write_bytes(path.read_bytes()[:-100])
  with pytest.raises(RefitError, match=f"{name}.*truncated"):
    read_values(path)


def test_workbook_with_title_numbers_dates_and_several_sheets(tmp_path, caplog):
  path = tmp_path / "a.xlsx"
  workbook = write_workbook(
    path,
    notes=[["Read me"]],
    first=[
      [],
      [None, "Report"],
      [None, "ID", "Text", "Start"],
      [None, 1.00012, "a", 2.0],
      [None, datetime.date(2024, 3, 1), "b", "#N/A"],
    ],
    second=[["text", "lemma"], ["c", "bank"], ["d"]],
  )
  workbook["second"].merge_cells("B2:B3")
  workbook.save(path)
  actual = list(rows.read_rows(path, ("text",)))
  assert [(row.line, row.value) for row in actual] == [
    (4, {"id": "1.00012", "text": "a", "start": "2"}),
    (5, {"id": "2024-03-01", "text": "b", "start": "#N/A"}),
    (7, {"text": "c", "lemma": "bank"}),
    (8, {"text": "d", "lemma": "bank"}),
  ]
  assert actual[2].location.endswith("sheet 'second', row 2")
  assert "'notes'" in caplog.text


def test_opendocument_spreadsheet_is_read(tmp_path):
  table_rows = "".join(
    '<table:table-row><table:table-cell office:value-type="string">'
    f"<text:p>{text}</text:p></table:table-cell></table:table-row>"
    for text in ("text", "a [bank]")
  )
  with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
    archive.writestr(
      "mimetype", "application/vnd.oasis.opendocument.spreadsheet"
    )
    archive.writestr("META-INF/manifest.xml", "<manifest/>")
    archive.writestr(
      "content.xml",
      f'<table:table table:name="data">{table_rows}</table:table>',
    )
  assert read_values(tmp_path / "a.ods") == [{"text": "a [bank]"}]


def test_oversized_workbook_is_rejected_before_loading(tmp_path, monkeypatch):
  workbook = write_workbook(tmp_path / "a.xlsx", data=[["text"], ["a"]])
  workbook["data"]["CA1048576"] = "stray"
  workbook.save(tmp_path / "sparse.xlsx")
  with pytest.raises(RefitError, match="82,837,504 cells"):
    read_values(tmp_path / "sparse.xlsx")
  monkeypatch.setattr(binary_tables, "MAX_WORKBOOK_BYTES", 1000)
  with pytest.raises(RefitError, match="bytes uncompressed"):
    read_values(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
  "first_line",
  [
    "Images, text, and audio go in the bank.",
    "Images, text, and audio",
    "Text, audio; both go in the [bank]",
    "Audio; text; video.",
    "[Banks] fail.",
  ],
)
def test_prose_is_not_a_header(tmp_path, first_line):
  lines = [first_line, "One, two, three.", "text", "The river bank."]
  (tmp_path / "a.txt").write_text("\n".join(lines))
  assert read_values(tmp_path / "a.txt") == lines


@pytest.mark.parametrize(
  "header", ["text, id", "text, source", "text,my notes"]
)
def test_header_is_detected_without_a_suffix(tmp_path, header):
  (tmp_path / "a").write_text(f"{header}\na [bank], 1\n")
  assert [value["text"] for value in read_values(tmp_path / "a")] == [
    "a [bank]"
  ]


def test_record_above_the_header_is_an_error(tmp_path):
  (tmp_path / "a.tsv").write_text("1\ta [bank]\nid\ttext\n2\tthe [bank]\n")
  with pytest.raises(RefitError, match="above its header"):
    read_values(tmp_path / "a.tsv")


@given(
  st.lists(st.fixed_dictionaries({"text": st.text('[]{},"\\\n é')})), st.data()
)
def test_json_array_is_independent_of_chunk_boundaries(expected, data):
  text = json.dumps(expected, indent=data.draw(st.sampled_from([None, 1])))
  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(
      json_records, "_MIN_READ_LENGTH", data.draw(st.integers(1, 9))
    )
    actual = list(
      json_records.read_document("a", iter(text), 1, ("text",), 9999)
    )
  assert [record for _, record in actual] == expected


def test_json_array_streams_and_keeps_its_limits(tmp_path):
  path = tmp_path / "a.json"
  path.write_text(json.dumps(RECORDS * 50))
  assert read_values(path, max_line_length=100) == RECORDS * 50
  with pytest.raises(RefitError, match="30 characters or more"):
    read_values(path, max_line_length=30)
  for end in (-1, -9):
    path.write_text(json.dumps(RECORDS, indent=1)[:end])
    with pytest.raises(RefitError, match=r"line (6|10): .*truncated"):
      read_values(path)


@pytest.mark.parametrize(
  "source",
  [
    FRAME,
    FRAME.rename(columns=str.title),
    FRAME.set_index("id"),
    FRAME.to_dict(),
    FRAME.to_dict("list"),
    FRAME.to_records(index=False),
    pa.Table.from_pylist(RECORDS),
    pa.RecordBatch.from_pylist(RECORDS),
    [row for _, row in FRAME.iterrows()],
    list(FRAME.itertuples(index=False)),
    [record | {"pos": pd.NA, "start": np.nan} for record in RECORDS],
  ],
)
def test_python_tables_give_the_same_records(source):
  assert list(rows.iterate_records(source)) == RECORDS


def test_series_is_a_column_unless_indexed_by_field_names():
  column = pd.Series(
    ["a", None, "c"], ["bank", "text", "bass"], name="sentence"
  )
  assert list(rows.iterate_records(column)) == ["a", None, "c"]
  assert list(rows.iterate_records(FRAME.iloc[0])) == RECORDS[:1]
  with pytest.raises(RefitError, match="text: 2, id: 1"):
    list(rows.iterate_records({"text": ["a", "b"], "id": [1]}))


@pytest.mark.parametrize(
  ("value", "expected"),
  [
    ('["kine", "beeves"]', ["kine", "beeves"]),
    ("['kine', 'beeves']", ["kine", "beeves"]),
    ("['kine'\n \"o'er\"]", ["kine", "o'er"]),
    (repr(np.array(["a", "b"], object)), ["a", "b"]),
    (repr(list(np.array(["a", "b"]))), ["a", "b"]),
    (np.array(["a", "b"]), ["a", "b"]),
    ("[1 2]", [1, 2]),
    ("[bank]", ["[bank]"]),
    ("(bank)", ["(bank)"]),
    (np.nan, []),
  ],
)
def test_parse_list_accepts_literals_arrays_and_scalars(value, expected):
  assert rows.parse_list(value) == expected


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(
  "text", ['a\t"b"', 'a "b"\n' * 3000], ids=["tab", "long"]
)
def test_quoted_cell_may_contain_tabs_or_many_lines(tmp_path, separator, text):
  expected = [{"text": text, "id": "c"}, *RECORDS]
  pd.DataFrame(expected).to_csv(tmp_path / "a", sep=separator, index=False)
  assert read_values(tmp_path / "a") == expected


def read_content(tmp_path, content):
  (tmp_path / "rows.txt").write_bytes(content.encode())
  return read_values(tmp_path / "rows.txt")


@pytest.mark.parametrize(
  "content",
  [
    'text,pos\n"a, [b]",n\n',
    '\ufeff Text , POS \r\n\r\n"a, [b]",n\r\n,\r\n',
    "text;pos\na, [b];n",
    "text\tpos\t\na, [b]\tn\t\n",
    '\n{"Text": "a, [b]", "pos": "n"}\r\n',
  ],
)
def test_export_variants_give_the_same_records(tmp_path, content):
  assert read_content(tmp_path, content) == [{"text": "a, [b]", "pos": "n"}]


def test_invalid_json_row_does_not_affect_other_rows(tmp_path):
  first, invalid, nested, last = read_content(
    tmp_path, '{"text": "a"}\n{"text"\n' + "[" * 10**5 + '\n{"text": "b"}'
  )
  assert (first, last) == ({"text": "a"}, {"text": "b"})
  assert isinstance(invalid, RefitError) and isinstance(nested, RefitError)


def test_stray_csv_quote_invalidates_only_its_row(
  tmp_path,
):
  invalid, *rest = read_content(tmp_path, 'id,text\n1,"a\n2,b\n3,"c\nd"\n4,e\n')
  assert isinstance(invalid, RefitError)
  assert [row["text"] for row in rest] == ["b", "c\nd", "e"]


def test_tsv_allows_bare_quotes_and_quoted_line_breaks(tmp_path):
  actual = read_content(
    tmp_path, 'id\ttext\n1\t"a\n2\tb"\n3\t"c\n""d""\ne"\n4\t"f" g\n'
  )
  assert [row["text"] for row in actual] == ['"a', 'b"', 'c\n"d"\ne', '"f" g']


def test_text_that_starts_with_braces_is_not_json(tmp_path):
  assert read_content(tmp_path, "{{Infobox}} a [bank]") == [
    "{{Infobox}} a [bank]"
  ]


def test_utf_16_without_bom_is_rejected(tmp_path):
  with pytest.raises(RefitError, match="utf-16"):
    read_content(tmp_path, "a [bank]".encode("utf-16-le").decode())
