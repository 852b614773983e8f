"""One small text, and writers that save it in each corpus format."""

import csv
import html
import json
import textwrap
import zipfile

PARAGRAPHS = [
  "The village stands on the east bank of the river, below the old stone"
  " bridge. In spring the water rises over the bank and floods the well-known"
  " meadow, so the farmers gave up on planting wheat & barley there.",
  "A short heading",
  "The central bank raised interest rates to slow inflation, and two lenders in"
  " New York failed after their mortgage loans went bad. She opened an account"
  " at the café next to the bank and applied for credit on the same day.",
  "Otters dig their dens in the steep bank of the stream, where a bass will"
  " hide under any plant that grows near the shore.",
]


def wrap_paragraphs(width=72, separator="\n\n", **options):
  return separator.join(textwrap.fill(p, width, **options) for p in PARAGRAPHS)


def write_csv(path, column="text", delimiter=","):
  with path.open("w", newline="", encoding="utf-8") as stream:
    writer = csv.writer(stream, delimiter=delimiter)
    writer.writerows([("id", column), *enumerate(PARAGRAPHS)])


def write_word(path):
  namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
  body = "".join(
    "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>"
    f"<w:r><w:t>{html.escape(p[:7])}</w:t></w:r>"
    "<w:del><w:r><w:delText>deleted</w:delText></w:r></w:del>"
    f"<w:ins><w:r><w:t>{html.escape(p[7:])}</w:t></w:r></w:ins></w:p>"
    for p in PARAGRAPHS
  )
  with zipfile.ZipFile(path, "w") as archive:
    archive.writestr(
      "word/document.xml",
      f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>',
    )


def write_pdf(path, pages=PARAGRAPHS):
  from matplotlib import figure
  from matplotlib.backends import backend_pdf

  with backend_pdf.PdfPages(path) as document:
    for text in pages:
      page = figure.Figure()
      page.text(0.02, 0.5, textwrap.fill(text, 60))
      document.savefig(page)


def write_parquet(path):
  import pyarrow
  from pyarrow import parquet

  parquet.write_table(pyarrow.table({"content": PARAGRAPHS}), path)


def write_workbook(path):
  import openpyxl

  workbook = openpyxl.Workbook()
  for row in [("Id", "Text"), *enumerate(PARAGRAPHS)]:
    workbook.active.append(row)
  workbook.save(path)


_ESCAPED = [html.escape(p).replace("é", "&eacute;") for p in PARAGRAPHS]
_PAGE = (
  "<!DOCTYPE html>\n<html><head><title>Menu</title><style>p {}</style>\n"
  "<script>if (a < b) run('<p>bank</p>')</script></head><body><!-- note -->\n"
  + "\n".join(
    "<p class='x'>\n  "
    + textwrap.fill(p, 50, break_on_hyphens=False)
    .replace("\n", "\n    ")
    .replace("bank", "<a href='?a&b'>bank</a>")
    for p in _ESCAPED
  )
  + "</body></html>"
)
TEXT_FILES = {
  "plain.txt": "\n".join(PARAGRAPHS),
  "wrapped.txt": wrap_paragraphs(),
  "narrow.txt": wrap_paragraphs(40).replace("\n", " \r\n"),
  "indented.txt": wrap_paragraphs(initial_indent="  ", subsequent_indent="  "),
  "wiki_00": '<doc id="1" title="A">\n' + "\n".join(_ESCAPED) + "\n</doc>",
  "page.html": _PAGE,
  "quoted.txt": textwrap.indent(
    wrap_paragraphs(), "> ", lambda line: "heading" not in line
  ),
  "breaks.html": html.escape(wrap_paragraphs()).replace("\n", "<br/>\n"),
  "page": _PAGE,
  "a.xml": "<a>"
  + "".join(f"<s><![CDATA[{p}]]></s>" for p in PARAGRAPHS)
  + "</a>",
  "wiki_01": json.dumps(
    {"id": "1", "url": "u", "title": "A", "text": "\n".join(_ESCAPED)}
  ),
  "a.jsonl": "\n".join(json.dumps({"n": 1, "text": p}) for p in PARAGRAPHS),
  "wrapped.jsonl": json.dumps({"content": wrap_paragraphs()}),
  "a.json": json.dumps([{"text": p} for p in PARAGRAPHS], indent=2),
}
_WRITERS = {
  "a.csv": write_csv,
  "table.txt": lambda path: write_csv(path, "Sentence", "\t"),
  "a.docx": write_word,
  "a.pdf": write_pdf,
  "a.parquet": write_parquet,
  "a.xlsx": write_workbook,
}
FILE_NAMES = [*TEXT_FILES, *_WRITERS]


def write_sample(directory, name):
  path = directory / name
  if name in TEXT_FILES:
    path.write_bytes(TEXT_FILES[name].encode())
  else:
    _WRITERS[name](path)
  return path
