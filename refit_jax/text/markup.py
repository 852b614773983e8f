"""Streams the visible text of HTML or XML, with its locations in the file.

`html.parser` is the tokenizer: lxml and selectolax give no column offsets.
"""

import collections
from collections.abc import Iterator
from html import parser
import logging
import re
from typing import Any, override

from refit_jax.runtime.errors import RefitError
from refit_jax.text import files
from refit_jax.text import passages
from refit_jax.text import wrapping
from refit_jax.text.passages import Fragment
from refit_jax.text.passages import Passage

_INVISIBLE_TAGS = frozenset(
  """script style template noscript svg iframe noembed noframes""".split()  # noqa: SIM905
)
_INLINE_TAGS = frozenset(
  """a abbr b bdi bdo big cite code data del dfn em font hi i ins kbd mark
  nobr q ruby samp small span strike strong sub sup time tt u var wbr""".split()  # noqa: SIM905
)
# Ruby annotations are invisible too, and their end tags are optional.
_RUBY_TAGS = ("rp", "rt")
# These separate words, but not contexts. Any other tag ends a passage.
_SPACING_TAGS = frozenset(
  """c img instance lb pc w wf word token""".split()  # noqa: SIM905
)
_WORDS_OR_SPACE = re.compile(r"[^ \t\n\r\f]+(?: [^ \t\n\r\f]+)*|([ \t\n\r\f]+)")
MAX_MARKUP_LENGTH = 1 << 25  # characters; the parser buffers a tag or script
# Stands for "&" in the parser, which would decode entities and lose offsets.
_AMPERSAND = "\0"


class _TextParser(parser.HTMLParser):
  """Collects `passages`, each with white space collapsed as a browser does."""

  def __init__(self, is_xml: bool, paragraphs: bool | None):
    super().__init__()
    self.passages: list[Passage] = []
    # A page's title is not shown in it.
    self._invisible_tags = _INVISIBLE_TAGS | (set() if is_xml else {"title"})
    # `<s>` is a sentence in XML, and struck-out text in HTML.
    self._inline_tags = _INLINE_TAGS | (set() if is_xml else {"s"})
    self._open_counts: collections.Counter[str] = collections.Counter()
    self._fragments: list[Fragment] = []
    self._lines: list[list[Fragment]] = []  # that end in `<br>`
    self._paragraphs = paragraphs
    self._size = self._position = 0
    self._has_space = self._in_annotation = False
    self._is_xml = is_xml
    self._root_tag: str | None = None
    self._root_depth = 0

  @override
  def set_cdata_mode(self, *args: Any, **kwargs: Any) -> None:
    if not self._is_xml:  # XML has no raw text elements, such as `<title>`
      super().set_cdata_mode(*args, **kwargs)

  def updatepos(self, i: int, j: int) -> int:
    self._position += max(j - i, 0)
    return super().updatepos(i, j)

  def _end_line(self) -> None:
    self._lines.append(self._fragments)
    self._fragments, self._has_space = [], True

  def end_passage(self) -> None:
    """Joins the lines of a block, if their `<br>` tags only wrap its prose."""
    if not (self._fragments or self._lines):
      return
    self._end_line()
    lines, self._lines, self._size = self._lines, [], 0
    is_soft = [bool(self._paragraphs)] * len(lines)
    if len(lines) > 1 and self._paragraphs is None:
      is_soft = wrapping.find_soft_breaks(
        ["".join(fragment.text for fragment in line) for line in lines]
      )
    pending: list[Fragment] = []
    for line, next_line, continues in zip(
      lines, [*lines[1:], []], is_soft, strict=True
    ):
      pending += line
      if continues and line and next_line:
        last = line[-1]
        if wrapping.needs_space(f" {last.text}", next_line[0].text):
          pending.append(last.shift(len(last.text), " "))
      elif pending:
        self.passages.append(passages.join_fragments(pending))
        pending = []

  def check_complete(self, path: files.PathLike) -> None:
    """Raises if the input ends inside an element that requires its end tag."""
    unclosed_tags = list(+self._open_counts)
    if self._root_depth > 0 and self._is_xml:
      unclosed_tags.append(str(self._root_tag))
    if unclosed_tags:
      raise RefitError(
        f"{path} ends inside <{unclosed_tags[0]}>. It may be truncated: save it"
        " again."
      )
    if self._root_depth > 0 and self._root_tag == "html":
      logging.getLogger(__name__).warning(
        f"{path} has no </html>, so it may be truncated."
      )

  def _handle_tag(self, tag: str, change: int) -> None:
    self._root_tag = self._root_tag or tag
    self._root_depth += change * (tag == self._root_tag)
    if tag in (*_RUBY_TAGS, "ruby"):
      self._in_annotation = change > 0 and tag != "ruby"
    elif tag in self._invisible_tags:
      self._open_counts[tag] = max(self._open_counts[tag] + change, 0)
    elif tag in _SPACING_TAGS:
      self._has_space = True
    elif tag == "br":
      if change > 0:  # `<br/>` is both a start tag and an end tag
        self._end_line()
    elif tag not in self._inline_tags:
      self.end_passage()

  @override
  def handle_starttag(self, tag: str, attrs: Any) -> None:
    self._handle_tag(tag, 1)

  @override
  def handle_endtag(self, tag: str) -> None:
    self._handle_tag(tag, -1)

  def _append(self, fragment: Fragment) -> None:
    if self._has_space and self._size > passages.MAX_CHARACTERS:
      self.end_passage()
    if self._has_space and self._fragments:
      last = self._fragments[-1]
      self._fragments.append(last.shift(len(last.text), " "))
    self._fragments += passages.split_entities(fragment)
    self._size += len(fragment.text)
    self._has_space = False

  def _add_text(self, text: str, skipped_length: int = 0) -> None:
    if self._open_counts.total() or self._in_annotation:
      return
    line, column = self.getpos()
    origin = Fragment("", line, column, self._position).shift(
      skipped_length, ""
    )
    for match in _WORDS_OR_SPACE.finditer(text.replace(_AMPERSAND, "&")):
      if not match[1]:
        self._append(origin.shift(match.start(), match[0]))
        continue
      self._has_space = True
      if count := match[1].count("\n"):
        line_start = match.start() + match[1].rfind("\n") + 1
        origin = origin._replace(line=origin.line + count, column=-line_start)

  @override
  def handle_data(self, data: str) -> None:
    self._add_text(data)

  @override
  def unknown_decl(self, data: str) -> None:
    if data.startswith("CDATA["):
      self._add_text(data.removeprefix("CDATA["), len("<![CDATA["))


def read_passages(
  path: files.PathLike,
  chunks: Iterator[str],
  is_xml: bool,
  paragraphs: bool | None,
) -> Iterator[Passage]:
  """Yields a passage for each block element. `chunks` split at white space."""
  text_parser = _TextParser(is_xml, paragraphs)
  for chunk in chunks:
    text_parser.feed(chunk.replace("&", _AMPERSAND))
    if len(text_parser.rawdata) > MAX_MARKUP_LENGTH:
      raise RefitError(
        f"{path}, line {text_parser.getpos()[0]}, has a tag, comment or script of"
        f" over {MAX_MARKUP_LENGTH:,} characters. Remove it."
      )
    yield from text_parser.passages
    text_parser.passages.clear()
  text_parser.close()
  text_parser.check_complete(path)
  text_parser.end_passage()
  yield from text_parser.passages
