"""Streams the text of Word and PDF documents.

Word's XML is streamed with `iterparse`. python-docx omits tracked insertions,
content controls and footnotes, and holds a tree of ten times the XML's size.
"""

from collections.abc import Iterator
import contextlib
import logging
import re
lazy import zipfile
lazy import zlib

lazy from defusedxml import ElementTree
lazy import pypdfium2

from refit_jax.runtime.errors import RefitError
from refit_jax.text import files

_WORD_BODY = "word/document.xml"
_WORD_PARTS = ("footnotes", "endnotes", r"header\d*", r"footer\d*")
_WORD_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# A second copy of a text box, the source of moved text, and tab stops.
_WORD_IGNORED = ("Fallback", "moveFrom", "pPr")
# PDFium joins a word that is hyphenated at a line break, around this mark.
_PDF_HYPHEN = re.compile("[\x02\ufffe](?:\r?\n)?")


def _read_word_part(archive: zipfile.ZipFile, name: str) -> Iterator[str]:
  ancestors, ignored_count = [], 0
  paragraphs: list[list[str]] = []  # nested, for text boxes
  with archive.open(name) as stream:
    for event, element in ElementTree.iterparse(stream, ("start", "end")):
      tag = element.tag.rpartition("}")[2]
      if event == "start":
        ancestors.append(element)
        ignored_count += tag in _WORD_IGNORED
        if tag == "p":
          paragraphs.append([])
        continue
      if tag == "p":
        yield "".join(paragraphs.pop())
      elif paragraphs and not ignored_count:
        text = element.text if tag == "t" else _WORD_CHARACTERS.get(tag)
        paragraphs[-1].append(text or "")
      ignored_count -= tag in _WORD_IGNORED
      ancestors.pop()
      if ancestors:
        ancestors[-1].remove(element)


def read_word_paragraphs(path: files.PathLike) -> Iterator[str]:
  """Yields each paragraph of the body, then of the notes, headers and footers."""
  try:
    with zipfile.ZipFile(path) as archive:
      yield from _read_word_part(archive, _WORD_BODY)
      for part in _WORD_PARTS:
        for name in sorted(archive.namelist()):
          if re.fullmatch(rf"word/{part}\.xml", name):
            yield from _read_word_part(archive, name)
  except (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    SyntaxError,
    ValueError,
  ) as error:
    raise RefitError(
      f"{path} is not a readable Word document ({error}). It may be truncated"
      " or encrypted: save it again as .docx."
    ) from error


def read_pdf_pages(path: files.PathLike) -> Iterator[str]:
  """Yields the text of each page, with a line break after each printed line."""
  page_count = empty_count = 0
  try:
    with contextlib.closing(pypdfium2.PdfDocument(path)) as document:
      for page in document:
        with contextlib.closing(page):
          text = page.get_textpage().get_text_range()
        page_count += 1
        empty_count += not text.strip()
        yield _PDF_HYPHEN.sub("-\n", text).replace("\r\n", "\n")
  except pypdfium2.PdfiumError as error:
    raise RefitError(
      f"{path} is not a readable PDF ({str(error).rstrip('.')}). It may be"
      " truncated or encrypted: save it again."
    ) from error
  if empty_count == page_count:
    raise RefitError(
      f"{path} is a PDF with no text. If it is a scan, run OCR on it first."
    )
  if empty_count:
    logging.getLogger(__name__).warning(
      f"{empty_count:,} of the {page_count:,} pages of {path} have no text."
    )
