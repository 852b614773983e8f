import html
import json
import os
import re
import threading
import zipfile

import openpyxl
import pytest

from refit_jax import RefitError
from refit_jax.text import corpus
from refit_jax.text import markup
from refit_jax.text import prose
from refit_jax.text import rows
from refit_jax.text import tokens
from tests.text import corpus_samples as samples
from tests.text.corpus_samples import PARAGRAPHS


def read_texts(path, **options):
  passages = corpus.read_passages(path, corpus.ReaderOptions(**options))
  return [passage.text for passage in passages]


@pytest.mark.parametrize("name", samples.FILE_NAMES)
def test_every_format_gives_the_same_text(tmp_path, name):
  path = samples.write_sample(tmp_path, name)
  assert [text.strip() for text in read_texts(path)] == PARAGRAPHS
  blocks = corpus.read_text_blocks([path], corpus.DEFAULT_OPTIONS)
  find_words = tokens.Tokenizer().find_words
  assert find_words(" ".join(blocks)) == find_words(" ".join(PARAGRAPHS))


@pytest.mark.parametrize("name", list(samples.TEXT_FILES)[:10])
def test_offsets_point_into_the_file(tmp_path, monkeypatch, name):
  monkeypatch.setattr(prose, "_BLOCK_SIZE", 600)
  path = samples.write_sample(tmp_path, name)
  lines = path.read_text("utf-8").splitlines(keepends=True)
  for passage in corpus.read_passages(path, corpus.DEFAULT_OPTIONS):
    for match in re.finditer(r"gave up|New York|\w+|&", passage.text):
      line, start, end = passage.locate_span(*match.span()).values()
      source = "".join(lines[line - 1 :])[start:end]
      assert html.unescape(source).split() == match[0].split()
      assert source == source.strip()


def test_offsets_of_a_record_point_into_its_field(tmp_path):
  texts = ["One.", samples.wrap_paragraphs().replace("\n", "\r\n")]
  path = tmp_path / "a.jsonl"
  path.write_text("\n".join(json.dumps({"text": text}) for text in texts))
  for passage in corpus.read_passages(path, corpus.DEFAULT_OPTIONS):
    for match in re.finditer(r"\w+", passage.text):
      line, start, end = passage.locate_span(*match.span()).values()
      assert texts[line - 1][start:end] == match[0]


def test_entities_in_plain_text_are_kept(tmp_path):
  (tmp_path / "a").write_text("Write &amp; for <b>.")
  assert read_texts(tmp_path / "a") == ["Write &amp; for <b>."]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_text_field_names_an_unusual_field(tmp_path, name):
  samples.write_csv(tmp_path / "a.csv", "My Review")
  records = (json.dumps({"My Review": text}) for text in PARAGRAPHS)
  (tmp_path / "a.jsonl").write_text("\n".join(records))
  assert read_texts(tmp_path / name, text_field="my_review") == PARAGRAPHS
  with pytest.raises(RefitError, match="--text_field"):
    read_texts(tmp_path / name)


def test_records_without_text_are_counted(tmp_path, caplog):
  (path := tmp_path / "a.jsonl").write_text(
    '{"text": null}\n{"text": "a"}\n{}\n{"text": ""}'
  )
  assert read_texts(path) == ["a"]
  assert "skipped 3 of 4 records" in caplog.text


def test_a_document_may_be_longer_than_a_table_row(tmp_path):
  count = rows.MAX_LINE_LENGTH // 10
  (path := tmp_path / "a.jsonl").write_text(
    json.dumps({"text": "river bank " * count})
  )
  assert sum(text.count("bank") for text in read_texts(path)) == count


@pytest.mark.parametrize(
  "name",
  ["a.jsonl", "a.json", "a.xml", "a.docx", "a.pdf", "a.parquet", "a.xlsx"],
)
def test_a_truncated_file_is_an_error(tmp_path, name):
  path = samples.write_sample(tmp_path, name)
  path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
  with pytest.raises(RefitError, match=name):
    read_texts(path)


def test_a_pdf_without_text_is_an_error(tmp_path):
  samples.write_pdf(tmp_path / "a.pdf", [""])
  with pytest.raises(RefitError, match="PDF with no text"):
    read_texts(tmp_path / "a.pdf")


@pytest.mark.parametrize(
  ("codec", "mark", "encoding"),
  [
    ("utf-16-le", "\ufeff", "utf-8"),
    ("utf-16-be", "\ufeff", "utf-8"),
    ("utf-16-be", "\ufeff", "utf-16"),
    ("utf-16-le", "", "utf-16-le"),
    ("utf-8", "\ufeff", "latin-1"),
    ("latin-1", "", "latin-1"),
  ],
)
@pytest.mark.parametrize("name", ["wrapped.txt", "wiki_01"])
def test_bom_or_encoding_option_selects_the_codec(
  tmp_path, name, codec, mark, encoding
):
  (tmp_path / name).write_bytes((mark + samples.TEXT_FILES[name]).encode(codec))
  (path,) = corpus.list_files(tmp_path)
  assert read_texts(path, encoding=encoding) == PARAGRAPHS


def test_utf_16_without_a_mark_names_the_encoding_to_give(tmp_path):
  (tmp_path / "a").write_text("river bank", "utf-16-le")
  with pytest.raises(RefitError, match="utf-16-le"):
    read_texts(tmp_path / "a", encoding="utf-16")


def test_a_named_pipe_is_read_once(tmp_path):
  os.mkfifo(path := tmp_path / "pipe")
  writer = threading.Thread(
    target=path.write_text, args=[samples.wrap_paragraphs()]
  )
  writer.start()
  assert read_texts(*corpus.list_files(path)) == PARAGRAPHS
  writer.join()


@pytest.mark.parametrize(
  ("name", "declaration"),
  [
    ("a.xml", '<?xml version="1.0" encoding="ISO-8859-1"?>'),
    ("a.html", "<meta charset=iso-8859-1>"),
    ("a.html", '<meta content="text/html; charset=windows-1252">'),
  ],
)
def test_markup_is_read_in_its_declared_encoding(tmp_path, name, declaration):
  (tmp_path / name).write_text(f"{declaration}<p>café</p>", "latin-1")
  assert read_texts(tmp_path / name) == ["café"]


@pytest.mark.parametrize(
  ("name", "content", "expected"),
  [
    ("a.html", "<p><ruby>漢<rp>(<rt>kan</ruby>字<p>bank", ["漢字", "bank"]),
    ("a.html", "<p>1 Bank Street<br>York<br>", ["1 Bank Street", "York"]),
    ("a.html", "<iframe><p>No frames</p></iframe>bank", ["bank"]),
    ("a.xml", "<a><title>The <hi>bank</hi></title></a>", ["The bank"]),
  ],
)
def test_only_visible_text_is_read(tmp_path, name, content, expected):
  (tmp_path / name).write_text(content)
  assert read_texts(tmp_path / name) == expected


def test_truncated_html_is_reported(tmp_path, caplog):
  (path := tmp_path / "a.html").write_text("<html><p>The river ba")
  assert read_texts(path) == ["The river ba"] and "truncated" in caplog.text
  path.write_text("<html><script>run()")
  with pytest.raises(RefitError, match="ends inside <script>"):
    read_texts(path)


def test_oversized_script_is_rejected(tmp_path, monkeypatch):
  monkeypatch.setattr(markup, "MAX_MARKUP_LENGTH", 100)
  monkeypatch.setattr(prose, "_BLOCK_SIZE", 50)
  (tmp_path / "a.html").write_text(f"<script>{'run(); ' * 99}</script>")
  with pytest.raises(RefitError, match="over 100 characters"):
    read_texts(tmp_path / "a.html")


def test_rtf_control_words_are_not_read_as_text(tmp_path, caplog):
  (tmp_path / "a.rtf").write_text(r"{\rtf1\ansi The bank.\par}")
  (tmp_path / "b.txt").write_text("The bank.")
  assert corpus.list_files(tmp_path) == [tmp_path / "b.txt"]
  assert "a.rtf" in caplog.text
  with pytest.raises(RefitError, match="RTF"):
    read_texts(tmp_path / "a.rtf")


@pytest.mark.parametrize("extra_columns", ["", "\tO\t_"])
def test_conllu_is_detected_by_content(tmp_path, extra_columns):
  words = (
    f"{index}\t{form}\t_\tNOUN\t_\t_\t0\troot\t_\t_{extra_columns}\n"
    for index, form in enumerate(("river", "bank"), 1)
  )
  (tmp_path / "a").write_text("# text = river\xa0bank\n" + "".join(words))
  assert read_texts(tmp_path / "a") == ["river\xa0bank"]


@pytest.mark.parametrize(
  "first_line",
  [
    "mind,body,soul",
    "Chapter 1\tText",
    "Images,text,and audio go in the bank.",
  ],
)
def test_prose_that_starts_with_a_field_name_is_prose(tmp_path, first_line):
  lines = [first_line, "It was a bank, yes.", "One, two, three."]
  (tmp_path / "a.txt").write_text("\n".join(lines))
  assert read_texts(tmp_path / "a.txt") == lines


@pytest.mark.parametrize(
  ("content", "count"),
  [
    ("My report\n\nid\ttext\n1\ta bank\n", 1),
    ('id,text,year\n1,"' + "a bank\n" * 2000 + '",1990\n', 2000),
    ('id\ttext\tyear\n1\t"' + "a bank\n" * 2000 + '"\t1990\n', 2000),
    ("<div class='x'><p>a bank</p></div>", 1),
  ],
  ids=["title", "long CSV cell", "long TSV cell", "HTML fragment"],
)
def test_format_is_detected_by_content(tmp_path, content, count):
  (tmp_path / "a.txt").write_text(content)
  assert read_texts(tmp_path / "a.txt") == ["a bank"] * count


@pytest.mark.parametrize(
  ("name", "content"),
  [
    ("metadata.json", '{"author": "A", "year": 1990}'),
    ("ids.json", "[1, 2]"),
    ("config", '{"content": {"type": "reviews"}}'),
    ("out.tsv", "word\tsense\nbank\tland\n"),
  ],
)
def test_found_table_without_a_text_field_is_skipped_and_named(
  tmp_path, caplog, name, content
):
  (table := tmp_path / name).write_text(content)
  (text := tmp_path / "z.csv").write_text("review\nThe bank.\n")
  options = corpus.ReaderOptions(text_field="review")
  for source in (tmp_path, tmp_path / "*"):
    assert corpus.list_files(source, options=options) == [text]
  assert name in caplog.text
  assert corpus.list_files([table, text], options=options) == [table, text]
  paths = corpus.list_files(tmp_path, options=corpus.DEFAULT_OPTIONS)
  assert paths == [table, text]  # Neither has a default field.
  with pytest.raises(RefitError, match=name):
    read_texts(table)


def test_found_table_that_is_corrupt_is_not_skipped(tmp_path):
  (tmp_path / "a.jsonl").write_text('{"text": "The ba')
  (tmp_path / "b.txt").write_text("The bank.")
  assert len(corpus.list_files(tmp_path, options=corpus.DEFAULT_OPTIONS)) == 2


def read_line_numbers(path):
  return [p.line for p in corpus.read_passages(path, corpus.DEFAULT_OPTIONS)]


@pytest.mark.parametrize(
  ("document", "indent", "expected"),
  [
    ([{"text": "bank"}] * 3, None, [1, 2, 3]),
    ([{"text": "bank"}] * 3, 1, [2, 5, 8]),
    ({"meta": 1, "data": [{"text": "bank"}] * 3}, 1, [1, 2, 3]),
    ({"text": ["bank"] * 3}, None, [1, 2, 3]),
  ],
)
def test_json_records_have_unique_lines(tmp_path, document, indent, expected):
  (path := tmp_path / "a.json").write_text(json.dumps(document, indent=indent))
  assert read_line_numbers(path) == expected


def test_row_numbers_continue_through_sheets(tmp_path):
  workbook = openpyxl.Workbook()
  for sheet in (workbook.active, workbook.create_sheet()):
    for cell in ("text", "river", "bank"):
      sheet.append([cell])
  workbook.save(tmp_path / "a.xlsx")
  assert read_line_numbers(tmp_path / "a.xlsx") == [2, 3, 5, 6]


def test_word_headers_and_footers_follow_the_body(tmp_path):
  path = samples.write_sample(tmp_path, "a.docx")
  with zipfile.ZipFile(path, "a") as archive:
    for name in ("footer1", "header2"):
      archive.writestr(f"word/{name}.xml", f"<a><p><t>{name}</t></p></a>")
  assert read_texts(path) == [*PARAGRAPHS, "header2", "footer1"]
