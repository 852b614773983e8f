"""Passages: texts of bounded length, each with its location in its file."""

import bisect
from collections.abc import Iterable, Iterator
import html
import re
from typing import IO, NamedTuple

import regex

MAX_CHARACTERS = 1 << 15
DOC_TAG = re.compile(
  r"^(?:<doc [^\n]*>|<doc id=[^<>]{,999}>|</doc>)[ \t]*$", re.MULTILINE
)
_SPLIT_POINTS = (regex.compile(r"(?r)[.!?。]\s"), regex.compile(r"(?r)\s"))
_ENTITY = re.compile(r"&#?\w{1,32};")


class Anchor(NamedTuple):
  """Maps a passage's text to its source, from `text_index` to the next anchor."""

  text_index: int
  line: int
  column: int
  position: int  # in the source, from the passage's first character


class Passage(NamedTuple):
  """The text that a model reads as one context.

  `anchors` is empty if `text` is a verbatim copy of the source. It is not where
  lines were joined, or entities or tags removed.
  """

  text: str
  line: int  # of its first character, from 1
  offset: int = 0  # of its first character in that line
  is_partial: bool = False  # whether it is one of several chunks of a long line
  anchors: tuple[Anchor, ...] = ()

  def _locate(self, index: int, is_end: bool) -> Anchor:
    """Of several anchors at `index`, the first ends a span; the last starts one."""
    count = bisect.bisect_left(self.anchors, (index + (not is_end),))
    if is_end and count < len(self.anchors):
      count += self.anchors[count].text_index == index
    anchor = (
      self.anchors[count - 1] if count else Anchor(0, self.line, self.offset, 0)
    )
    shift = index - anchor.text_index
    return Anchor(
      index, anchor.line, anchor.column + shift, anchor.position + shift
    )

  def locate_span(self, start: int, end: int) -> dict[str, int]:
    """Locates a span in the file. `end` counts from the start of `line` too."""
    if self.anchors:
      first, last = self._locate(start, False), self._locate(end, True)
      stop = first.column + last.position - first.position
      return {"line": first.line, "start": first.column, "end": stop}
    last_break = self.text.rfind("\n", 0, start)
    shift = self.offset if last_break < 0 else -last_break - 1
    line = self.line + self.text.count("\n", 0, start)
    return {"line": line, "start": start + shift, "end": end + shift}


class Fragment(NamedTuple):
  """Text that stands for the source at `line`, `column` and `position`."""

  text: str
  line: int
  column: int
  position: int

  def shift(self, start: int, text: str) -> Fragment:
    return Fragment(text, self.line, self.column + start, self.position + start)


def decode_entities(text: str) -> str:
  return _ENTITY.sub(lambda match: html.unescape(match[0]), text)


def split_entities(fragment: Fragment) -> Iterator[Fragment]:
  """As `decode_entities`, in fragments that keep their source locations."""
  start = 0
  for match in _ENTITY.finditer(fragment.text):
    if text := fragment.text[start : match.start()]:
      yield fragment.shift(start, text)
    yield fragment.shift(match.start(), html.unescape(match[0]))
    start = match.end()
    yield fragment.shift(start, "")
  if text := fragment.text[start:]:
    yield fragment.shift(start, text)


def join_fragments(fragments: Iterable[Fragment]) -> Passage:
  """Concatenates `fragments`. An empty one marks where the previous one ends."""
  first, *others = fragments
  anchors: list[Anchor] = []
  index, previous = len(first.text), first
  for fragment in others:
    end = previous.shift(len(previous.text), fragment.text)
    if fragment != end:
      for _, line, column, position in (
        (end, fragment) if fragment.text else (fragment,)
      ):
        anchors.append(Anchor(index, line, column, position - first.position))
    index, previous = index + len(fragment.text), fragment
  text = "".join([first.text, *(fragment.text for fragment in others)])
  return Passage(text, first.line, first.column, anchors=tuple(anchors))


def find_split(text: str) -> int:
  """Returns the last sentence or word boundary in the second half of `text`."""
  matches = (pattern.search(text, len(text) // 2) for pattern in _SPLIT_POINTS)
  return next((match.end() for match in matches if match), len(text))


def iterate_lines(
  stream: IO[str], max_length: int = MAX_CHARACTERS
) -> Iterator[Passage]:
  """Yields each line with its line break, split into chunks of `max_length`."""
  line_number, offset, remainder = 1, 0, ""
  while text := remainder + stream.readline(max_length - len(remainder)):
    is_line_end = len(text) < max_length or text[-1] == "\n"
    end = len(text) if is_line_end else find_split(text)
    yield Passage(
      text[:end], line_number, offset, bool(offset) or not is_line_end
    )
    remainder, offset = text[end:], offset + end
    if text[-1] == "\n":
      line_number, offset = line_number + 1, 0
