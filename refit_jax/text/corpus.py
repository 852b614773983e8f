"""Converts a corpus of any format into text, in bounded memory.

| Format | `line` | `start` and `end` count from the start of |
|---|---|---|
| text, WikiExtractor, HTML, XML | the file's line | that line |
| JSON, CSV, TSV | the record's first line | its text field |
| workbook, Parquet | the row | its text field |
| Word | the paragraph | that paragraph |
| PDF | the page | that page's text |
| CoNLL-U | the sentence's first line | that sentence |

No two records share a `line`: numbering continues through JSON records on one
line, and through a workbook's sheets.
"""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses
import io
import os
import pathlib
import re

from refit_jax.runtime.errors import RefitError
from refit_jax.text import conll
from refit_jax.text import delimited
from refit_jax.text import files
from refit_jax.text import headers
from refit_jax.text import listing
from refit_jax.text import passages
from refit_jax.text import prose
from refit_jax.text import record_texts
from refit_jax.text import records
from refit_jax.text.passages import Passage
from refit_jax.text.record_texts import RecordText
lazy from refit_jax.text import markup
lazy from refit_jax.text import office

_SUFFIX_FORMATS = {
  **dict.fromkeys(listing.BINARY_TABLE_SUFFIXES, "records"),
  **dict.fromkeys((".csv", ".json", ".jsonl", ".ndjson", ".tsv"), "records"),
  **dict.fromkeys((".htm", ".html", ".xhtml"), "html"),
  **dict.fromkeys(conll.SUFFIXES, "conll"),
  ".docx": "word",
  ".pdf": "pdf",
}
_MAGIC_FORMATS = {b"%PDF-": "pdf", b"PAR1\x15": "records"}
_CONTENT_FORMATS = {
  "records": re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:'),
  "html": re.compile(
    r"(?is)\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype html"
    r"|(html|head|meta|body|main|article|section|div|h[1-6]|p)[\s>])"
  ),
  "xml": re.compile(r"\s*<(\?xml|!DOCTYPE|corpus)[\s>]"),
  "conll": re.compile(
    r"\s*(#.*\n)*(# sent_id = |1(-\d+)?(\t[^\t\n]+){9}[\t\n])"
  ),
}
_HEAD_SIZE = 1 << 13
_MIN_BLOCK_LENGTH = 1 << 18


@dataclasses.dataclass(frozen=True)
class ReaderOptions:
  """How to read a corpus.

  Attributes:
    encoding: of text files that have no byte-order mark.
    text_field: the field of a record that has the text. None tries usual names.
    paragraphs: True joins lines up to a blank one, False joins none, and None
      joins those that are wrapped.
  """

  encoding: str = "utf-8"
  text_field: str | None = None
  paragraphs: bool | None = None


DEFAULT_OPTIONS = ReaderOptions()


def detect_format(
  path: files.PathLike, head: bytes, options: ReaderOptions
) -> str:
  """Returns the format by the suffix of `path`, or else by its `head` bytes."""
  suffix = files.get_format_suffix(path)
  if suffix in _SUFFIX_FORMATS:
    return _SUFFIX_FORMATS[suffix]
  for magic, name in _MAGIC_FORMATS.items():
    if head.startswith(magic):
      return name
  if head.startswith(listing.RTF_MAGIC):
    raise RefitError(f"{path} is RTF, which is not read. Save it as .docx.")
  codec = files.select_codec(head, options.encoding)
  with contextlib.suppress(LookupError, UnicodeError):  # reported on read
    text = head[:_HEAD_SIZE].decode(codec, "replace").replace("\r\n", "\n")
    for name, pattern in _CONTENT_FORMATS.items():
      if pattern.match(text):
        return name
    fields = records.get_text_fields(options.text_field)
    if delimited.is_table(text, fields):
      return "records"
  return "xml" if suffix == ".xml" and "<doc " not in str(head) else "text"


def _lacks_text_field(path: pathlib.Path, options: ReaderOptions) -> bool:
  try:
    with files.open_binary(path) as binary:
      format_name = detect_format(path, binary.peek(), options)
    if format_name == "records":
      next(_read_documents(path, format_name, options), None)
  except RefitError as error:  # Any other is raised again when `path` is read.
    return isinstance(error, headers.MissingFieldError)
  return False


def list_files(
  corpus: listing.Corpus,
  exclude: Sequence[pathlib.Path] = (),
  options: ReaderOptions | None = None,
) -> list[pathlib.Path]:
  """As `listing.list_files`. With `options`, skips tables with no text field.

  Such a table is kept, so that reading it raises, if `corpus` names it or has no
  other file.
  """
  corpus = list(corpus) if isinstance(corpus, Iterator) else corpus
  paths = listing.list_files(corpus, exclude)
  if options is None or len(paths) == 1:
    return paths
  roots = [corpus] if isinstance(corpus, str | os.PathLike) else corpus
  found_paths = {*paths} - {pathlib.Path(root).expanduser() for root in roots}
  skipped = {path for path in found_paths if _lacks_text_field(path, options)}
  if len(skipped) in (0, len(paths)):
    return paths
  listing.warn_skipped([*skipped], "tables with no text field (--text_field)")
  return [path for path in paths if path not in skipped]


def _read_documents(
  path: files.PathLike, format_name: str, options: ReaderOptions
) -> Iterator[RecordText]:
  path = str(path)  # Each of these readers opens the file again.
  if not os.path.isfile(path):
    raise RefitError(
      f"{path} is a pipe of {format_name} data. Save it to a file, and name that."
    )
  if format_name == "records":
    return record_texts.read_texts(path, options.text_field, options.encoding)
  read_document_texts = (
    office.read_pdf_pages
    if format_name == "pdf"
    else office.read_word_paragraphs
  )
  return (
    RecordText(text, n, False)
    for n, text in enumerate(read_document_texts(path), 1)
  )


def _read_file(
  path: files.PathLike, options: ReaderOptions, as_blocks: bool = False
) -> Iterator[Passage | conll.Sentence | str]:
  """Reads any format. With `as_blocks`, text may be strings with no location."""
  with files.open_binary(path) as binary:
    format_name = detect_format(path, binary.peek(), options)
    if format_name in ("records", "pdf", "word"):
      for text, line, is_escaped in _read_documents(path, format_name, options):
        if as_blocks:
          yield from prose.read_blocks(io.StringIO(text, None), is_escaped)
        else:
          yield from prose.read_string(
            text, line, options.paragraphs, is_escaped
          )
      return
    encoding = options.encoding
    if format_name in ("html", "xml"):
      encoding = files.get_declared_encoding(binary.peek(), encoding)
    with files.decode_stream(path, binary, encoding) as stream:
      if format_name == "conll":
        yield from conll.parse_stream(path, stream)
      elif format_name != "text":
        chunks = _check_blocks(path, prose.split_blocks(stream))
        yield from markup.read_passages(
          path, chunks, format_name == "xml", options.paragraphs
        )
      elif as_blocks:
        yield from _check_blocks(path, prose.read_blocks(stream))
      else:
        for passage in prose.read_lines(
          passages.iterate_lines(stream), options.paragraphs
        ):
          files.check_text(path, passage.text)
          yield passage


def _check_blocks(path: files.PathLike, blocks: Iterator[str]) -> Iterator[str]:
  for block in blocks:
    files.check_text(path, block)
    yield block


def read_contexts(
  path: files.PathLike, options: ReaderOptions
) -> Iterator[Passage | conll.Sentence]:
  """As `read_passages`, but a CoNLL-U sentence keeps its tokens and tags."""
  return (c for c in _read_file(path, options) if not isinstance(c, str))


def read_passages(
  path: files.PathLike, options: ReaderOptions
) -> Iterator[Passage]:
  """Yields each line, paragraph or sentence of a file in any format."""
  for context in read_contexts(path, options):
    if isinstance(context, Passage):
      yield context
    else:
      yield Passage(context.text, context.line)


def read_text_blocks(
  paths: Sequence[pathlib.Path], options: ReaderOptions
) -> Iterator[str]:
  """Yields the text of `paths` in large blocks of whole words, with no offsets."""
  for path in paths:
    texts: list[str] = []
    length = 0
    for item in _read_file(path, options, as_blocks=True):
      texts.append(item if isinstance(item, str) else item.text)
      length += len(texts[-1])
      if length >= _MIN_BLOCK_LENGTH:
        yield "\n".join(texts)
        texts, length = [], 0
    yield "\n".join(texts)
