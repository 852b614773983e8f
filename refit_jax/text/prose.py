"""Reads plain text as passages: its lines, or its paragraphs if it is wrapped."""

from collections.abc import Callable, Iterable, Iterator, Sequence
import functools
import io
import itertools
from typing import IO, NamedTuple

import regex

from refit_jax.text import passages
from refit_jax.text import wrapping
from refit_jax.text.passages import Fragment
from refit_jax.text.passages import Passage

_BLOCK_SIZE = 1 << 20
_LAST_SPACE = regex.compile(r"(?r)\s")
_QUOTE_PREFIX = regex.compile(r"(?:>+(?: |$))*")
# Wrapping is detected in windows of lines, each with context on both sides.
_WINDOW_LINES, _CONTEXT_LINES = 256, 48
_MAX_TAG_LINES = 8


class _Line(NamedTuple):
  source: Passage  # with its line break
  is_escaped: bool
  is_soft: bool = False
  is_hyphenated: bool = False


def _blank_doc_tags(
  lines: Iterator[Passage], is_escaped: bool
) -> Iterator[_Line]:
  """Blanks WikiExtractor's tags, and marks the text after one as escaped."""
  for line in lines:
    group, text = [line], line.text
    if text.startswith("<doc id="):  # it may be wrapped too
      for _ in range(_MAX_TAG_LINES):
        if ">" in text or not (following := next(lines, None)):
          break
        group.append(following)
        text += following.text
    if text.startswith("<") and passages.DOC_TAG.match(text):
      group, is_escaped = [line._replace(text="")], True
    yield from (_Line(member, is_escaped) for member in group)


def _blank_quote_prefix(text: str) -> str:
  """Replaces the `> ` of quoted e-mail or Markdown by an indent as long."""
  if not text.startswith(">"):
    return text
  return _QUOTE_PREFIX.sub(lambda match: " " * len(match[0]), text, count=1)


def _mark_window(window: list[_Line], paragraphs: bool | None) -> list[_Line]:
  texts = [_blank_quote_prefix(line.source.text) for line in window]
  if paragraphs:
    is_soft = [
      bool(text.strip() and following.strip()) and text.endswith("\n")
      for text, following in itertools.pairwise([*texts, ""])
    ]
  else:
    is_soft = wrapping.find_soft_breaks(texts)
  get_word_predicate: Callable[[], Callable[[str, str], bool]] = (
    functools.cache(lambda: wrapping.create_word_predicate("".join(texts)))
  )
  marked = list(window)
  for index in itertools.compress(itertools.count(), is_soft):
    text = texts[index].rstrip()
    match = text.endswith("-") and wrapping.HYPHEN_BREAK.match(
      f"{text}\n{texts[index + 1]}", len(text) - 1
    )
    is_hyphenated = text.endswith("\u00ad") or bool(
      match and get_word_predicate()(*match.groups())
    )
    marked[index] = window[index]._replace(
      is_soft=not window[index].source.is_partial or bool(paragraphs),
      is_hyphenated=is_hyphenated,
    )
  return marked


def _mark_soft_breaks(
  lines: Iterator[_Line], paragraphs: bool | None
) -> Iterator[_Line]:
  window: list[_Line] = []
  start = 0
  while True:
    stop = start + _WINDOW_LINES
    window += itertools.islice(lines, stop + _CONTEXT_LINES - len(window))
    marked = _mark_window(window, paragraphs)
    if len(window) < stop + _CONTEXT_LINES:
      yield from marked[start:]
      return
    yield from marked[start:stop]
    window, start = window[stop - _CONTEXT_LINES :], _CONTEXT_LINES


def _split_fragments(lines: Sequence[_Line]) -> Iterator[Fragment]:
  position = 0
  for line, following in itertools.zip_longest(lines, lines[1:]):
    source = line.source
    origin = Fragment("", source.line, source.offset, position)
    text = _blank_quote_prefix(source.text).lstrip()
    indent, text = len(source.text) - len(text), text.rstrip()
    if following and line.is_hyphenated:
      text = text[:-1]
    elif following and wrapping.needs_space(
      text, _blank_quote_prefix(following.source.text).lstrip()
    ):
      text += " "
    if line.is_escaped:
      yield from passages.split_entities(origin.shift(indent, text))
    else:
      yield origin.shift(indent, text)
    position += len(source.text)


def _join_lines(lines: Sequence[_Line]) -> Passage:
  source = lines[0].source
  if len(lines) == 1 and not (lines[0].is_escaped and "&" in source.text):
    return source._replace(text=source.text.rstrip("\r\n"))
  return passages.join_fragments(_split_fragments(lines))


def read_lines(
  lines: Iterable[Passage], paragraphs: bool | None, is_escaped: bool = False
) -> Iterator[Passage]:
  """Yields the passages of `lines`, which keep their line breaks.

  Args:
    lines: as from `passages.iterate_lines`.
    paragraphs: True joins lines up to a blank one, False joins none, and None
      joins those that are wrapped.
    is_escaped: whether to decode HTML entities, even before a `<doc>` tag.
  """
  marked = _blank_doc_tags(iter(lines), is_escaped)
  if paragraphs is not False:
    marked = _mark_soft_breaks(marked, paragraphs)
  pending: list[_Line] = []
  length = 0
  for line in marked:
    if not _blank_quote_prefix(text := line.source.text).strip():
      continue
    pending.append(line)
    length += len(text)
    max_length = passages.MAX_CHARACTERS
    is_full = length > max_length and (
      length > 2 * max_length or wrapping.ends_sentence(text)
    )
    if is_full or not line.is_soft:
      yield _join_lines(pending)
      pending, length = [], 0


def read_string(
  text: str, line: int, paragraphs: bool | None, is_escaped: bool = False
) -> Iterator[Passage]:
  """Yields the passages of a record at `line`, with offsets into `text`."""

  def split_lines() -> Iterator[Passage]:
    offset = 0
    for chunk in passages.iterate_lines(io.StringIO(text, newline="\n")):
      yield chunk._replace(line=line, offset=offset)
      offset += len(chunk.text)

  paragraphs = paragraphs if "\n" in text else False
  return read_lines(split_lines(), paragraphs, is_escaped)


def _find_block_end(text: str) -> int:
  """Returns where to end a block, so that no word or short line is split."""
  line_end = text.rfind("\n") + 1
  if len(text) - line_end < _BLOCK_SIZE // 2:
    return line_end
  space = _LAST_SPACE.search(text, line_end)
  return space.end() if space else len(text)


def split_blocks(stream: IO[str]) -> Iterator[str]:
  """Yields the text of `stream` in blocks of whole words."""
  remainder = ""
  while block := stream.read(_BLOCK_SIZE):
    text = remainder + block
    end = _find_block_end(text)
    remainder = text[end:]
    yield text[:end]
  yield remainder


def read_blocks(stream: IO[str], is_escaped: bool = False) -> Iterator[str]:
  """Yields the words of `read_lines` in large blocks, many times faster."""
  for text in split_blocks(stream):
    if "<doc " in text or "</doc>" in text:
      text, tag_count = passages.DOC_TAG.subn("", text)
      is_escaped = is_escaped or tag_count > 0
    # Unwrapped text has a stray hyphen at the end of far fewer lines.
    if (count := text.count("-\n")) and count > len(text) / 20_000:
      text = wrapping.remove_hyphenation(text)
    if "\u00ad" in text:
      text = text.replace("\u00ad\n", "")
    yield passages.decode_entities(text) if is_escaped and "&" in text else text
