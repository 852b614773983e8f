"""Distinguishes soft line breaks, which only wrap a paragraph, from hard ones.

A program that wraps at a width breaks a line only if the next word overflows it.
So a block of lines is wrapped if the lines that stop in mid-sentence are all
about as long, and read on as prose. A file of sentences or records is not.
"""

import collections
from collections.abc import Callable, Sequence
import itertools
import re
from typing import NamedTuple

import regex

_MIN_WIDTH, _MAX_WIDTH, _MAX_RAGGED_WIDTH = 24, 200, 130
# With this many soft breaks, a block's own line lengths are evidence enough.
_CONFIDENT_COUNT = 8
_MAX_HEADING_WORDS = 5
_SENTENCE_END = re.compile(r"""[.!?:…。！？।؟]["'”’»)\]*_]*$""")
_INNER_SENTENCE_END = re.compile(r"""\w\w[.!?]["'”’»)]*\s+\w|[。！？।؟].""")
_CONTINUATION = regex.compile(r"""["'“‘(]*[\p{Ll}\p{Lo}]""")
_OPEN_ENDING = re.compile(
  r"(?:,|\s(?:an?|and|as|at|between|by|for|from|in|of|on|or|the|to|with))$"
)
_LIST_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}、。，]")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_WORD_PAIR = regex.compile(
  r"(?<![\p{L}\p{M}])(?=([\p{L}\p{M}]+-[\p{L}\p{M}]+))"
)
_TRAILING_DASH = regex.compile(r"(?r)(?:[\p{L}\p{M}]-|\w--|\S—|\u00ad)$")
_SUSPENDED_HYPHEN = re.compile(r"(?:and|or|to)\s")
HYPHEN_BREAK = regex.compile(
  r"(?<=([\p{L}\p{M}]+))-[ \t\r]*\n[ \t]*(?=(\p{Ll}[\p{L}\p{M}]*))"
)


class _Break(NamedTuple):
  """The line break between two non-blank lines."""

  length: int  # of the line before it
  extended_length: int  # of that line, with the next line's first word added
  ends_sentence: bool
  continues: bool  # in lower case, or after a comma or a preposition
  is_hard: bool  # whatever the width


class _Layout(NamedTuple):
  """A line is full if `length <= max_length` and `extended_length > width`."""

  width: int
  max_length: int
  break_count: int
  is_ragged: bool  # wrapped by hand, for an even margin, or in a variable font


def ends_sentence(line: str) -> bool:
  return bool(_SENTENCE_END.search(line.rstrip()[-8:]))


def _measure_break(line: str, next_line: str) -> _Break:
  line, following = line.rstrip(), next_line.lstrip()
  text, is_final = line.lstrip(), ends_sentence(line)
  is_indented = len(next_line) - len(following) > len(line) - len(text)
  starts_item = is_indented or bool(_LIST_ITEM.match(following))
  # A no-break space does not end the word that failed to fit.
  word = following[:_MAX_WIDTH].rstrip().partition(" ")[0]
  return _Break(
    len(line),
    len(line) + (2 if _UNSPACED.match(word) else 1 + len(word)),
    is_final,
    bool(_CONTINUATION.match(following) or _OPEN_ENDING.search(line[-9:])),
    "\t" in text or (is_final and starts_item),
  )


def _is_prose(lines: Sequence[str], is_ragged: bool) -> bool:
  """Whether `lines` have the punctuation, and if ragged the case, of sentences."""
  text = "\n".join(lines)
  if text.islower() and is_ragged:
    return False
  if text.islower() and len(lines) <= _CONFIDENT_COUNT:
    return ends_sentence(lines[-1]) and not any(map(ends_sentence, lines[:-1]))
  end_count = sum(
    ends_sentence(line) or bool(_INNER_SENTENCE_END.search(line))
    for line in lines
  )
  return 12 * end_count >= len(lines)


def _estimate_layout(
  lines: Sequence[str], breaks: Sequence[_Break]
) -> _Layout | None:
  """Returns None if `lines` are not wrapped."""
  inner_breaks = [b for b in breaks if not (b.ends_sentence or b.is_hard)]
  # Several lines that lead up to a full stop continue in any letter case.
  if 2 <= len(inner_breaks) < _CONFIDENT_COUNT and ends_sentence(lines[-1]):
    inner_end_count = sum(bool(_INNER_SENTENCE_END.search(s)) for s in lines)
    # Three capitalized lines in a row, with none in lower case, are records.
    if (inner_end_count and len(inner_breaks) < 3) or any(
      b.continues for b in inner_breaks
    ):
      inner_breaks = [b._replace(continues=True) for b in inner_breaks]
  lengths = sorted(
    b.length for b in inner_breaks if b.continues and b.length >= _MIN_WIDTH
  )
  if not lengths or (median := lengths[len(lengths) // 2]) > _MAX_WIDTH:
    return None

  def is_near_margin(b: _Break) -> bool:
    return b.length <= 1.25 * median and b.extended_length >= 0.85 * median

  long_breaks = [b for b in inner_breaks if b.length >= 0.6 * median]
  margin_breaks = list(filter(is_near_margin, long_breaks))
  break_count = len(margin_breaks)
  continuing_breaks = [b for b in margin_breaks if b.continues]
  sentence_end_breaks = [
    b for b in breaks if b.ends_sentence and is_near_margin(b)
  ]
  overlong_count = sum(b.length > 1.25 * median for b in breaks)
  unwrapped_count = sum(
    len(line) > 1.25 * _MAX_WIDTH and line.count(" ") > 20 for line in lines
  )
  if (
    break_count < 0.8 * len(long_breaks)
    # Between unwrapped paragraphs, lines of one length are verse or a list.
    or unwrapped_count > break_count / 10
    or len(continuing_breaks) < 0.4 * break_count
    or len(sentence_end_breaks) > break_count + 1
    or (break_count < _CONFIDENT_COUNT and (overlong_count > break_count // 3))
    or (break_count < 3 and median < 35)
    or not continuing_breaks
  ):
    return None
  # The few outliers are verse, list items and unbreakable words.
  outlier_count = len(continuing_breaks) // 20
  width = sorted(b.length for b in continuing_breaks)[-1 - outlier_count]
  extended_lengths = sorted(b.extended_length for b in continuing_breaks)
  min_extended_length = extended_lengths[outlier_count]
  if min_extended_length > width:
    max_length = max(
      min_extended_length - 1,
      *(b.length for b in continuing_breaks if b.length <= width + 2),
    )
    # Records from a template are of one length too, but start alike.
    first_words = {line.split(maxsplit=1)[0] for line in lines}
    is_running_text = (
      break_count >= 20 and width >= 50 and len(first_words) > len(lines) / 4
    )
    if is_running_text or _is_prose(lines, False):
      return _Layout(width, max_length, break_count, False)
  elif median <= _MAX_RAGGED_WIDTH and _is_prose(lines, True):
    return _Layout(int(0.9 * median), int(1.25 * median), break_count, True)
  return None


def _apply_indentation(
  layout: _Layout, lines: Sequence[str], breaks: Sequence[_Break]
) -> list[bool] | None:
  """Returns the soft breaks, or None unless paragraphs start with an indent."""
  indents = [len(line) - len(line.lstrip()) for line in lines]
  margin = min(indents)
  is_indented = [indent > margin for indent in indents[1:]]
  is_short = [b.extended_length < 0.85 * layout.width for b in breaks]
  after_short = list(itertools.compress(is_indented, is_short))
  if sum(after_short) < max(3, 0.9 * len(after_short)):
    return None
  return [not any(pair) for pair in zip(is_indented, is_short, strict=True)]


def _apply_layout(
  layout: _Layout | None, lines: Sequence[str], breaks: Sequence[_Break]
) -> list[bool]:
  if layout is None or not breaks:
    return [False] * len(breaks)
  if mask := _apply_indentation(layout, lines, breaks):
    return mask
  # A few lines don't show that every line of the block is as full as possible.
  is_loose = layout.is_ragged or layout.break_count < _CONFIDENT_COUNT

  def is_full(line: str, b: _Break) -> bool:
    may_be_short = (is_loose or b.continues) and not b.ends_sentence
    tolerance = 0.15 * layout.width * may_be_short
    excess = 0.1 * layout.width * is_loose
    return (
      not b.is_hard
      and b.extended_length > layout.width - tolerance
      and (b.length <= layout.max_length + excess or " " not in line.strip())
    )

  is_soft: list[bool] = []
  pairs = zip(
    map(is_full, lines[:-1], breaks, strict=True), breaks, strict=True
  )
  for is_full_run, group in itertools.groupby(pairs, lambda pair: pair[0]):
    run = [b for _, b in group]
    # Among other lines, a sentence of about the full width stands alone.
    is_paragraph = len(run) == len(breaks) or any(
      b.continues or not b.ends_sentence for b in run
    )
    is_soft += [is_full_run and is_paragraph] * len(run)
    # With no blank line as evidence, a last sentence this short is a heading.
    has_heading = (
      len(run) < len(breaks)
      and run[-1].ends_sentence
      and not run[-1].continues
      and len(lines[len(is_soft)].split()) <= _MAX_HEADING_WORDS
    )
    is_soft[-1] &= not has_heading
  return is_soft


def _fills_layout(
  layout: _Layout, lines: Sequence[str], breaks: Sequence[_Break]
) -> bool:
  """Whether wrapping at a well-attested `layout` gives exactly these `breaks`."""
  return (
    not layout.is_ragged
    and layout.break_count >= 2 * _CONFIDENT_COUNT
    and all(
      b.extended_length > layout.width
      and (b.length <= layout.max_length or " " not in line.strip())
      and "\t" not in line
      for line, b in zip(lines, breaks, strict=False)
    )
  )


def find_soft_breaks(lines: Sequence[str]) -> list[bool]:
  """Returns, for each of `lines`, whether its paragraph continues in the next."""
  blocks = [
    (is_text, list(block))
    for is_text, block in itertools.groupby(lines, lambda s: bool(s.strip()))
  ]
  block_breaks = [
    list(map(_measure_break, block, block[1:], strict=False)) if is_text else []
    for is_text, block in blocks
  ]
  shared_layout = _estimate_layout(
    [line for line in lines if line.strip()],
    list(itertools.chain.from_iterable(block_breaks)),
  )
  is_soft: list[bool] = []
  for (_, block), breaks in zip(blocks, block_breaks, strict=True):
    layout = _estimate_layout(block, breaks)
    mask = _apply_layout(layout, block, breaks)
    if shared_layout and _fills_layout(shared_layout, block, breaks):
      mask = [True] * len(breaks)
    # A short paragraph is too small a sample, but has its neighbors' width.
    elif shared_layout and len(breaks) < 2 * _CONFIDENT_COUNT:
      shared_mask = _apply_layout(shared_layout, block, breaks)
      if all(shared_mask) or (layout and sum(shared_mask) >= sum(mask) - 1):
        mask = [*map(max, mask, shared_mask, strict=True)]
    is_soft += mask + [False] * (len(block) - len(mask))
  return is_soft


def create_word_predicate(text: str) -> Callable[[str, str], bool]:
  """Returns a predicate: whether `left-` and `right` form one unhyphenated word.

  The rest of `text` decides: "exam-ple" is if it has "example", and "well-known"
  is not. Unseen words follow the others, as a text is hyphenated or is not.
  """
  text = text.lower()
  pairs = HYPHEN_BREAK.findall(text)
  counts = collections.Counter(_LETTERS.findall(text))
  counts.subtract(itertools.chain.from_iterable(pairs))
  compounds = set(_WORD_PAIR.findall(text))
  seen_count = sum(counts[left + right] > 0 for left, right in pairs)
  # Rare matches are words with two spellings, such as "black-body".
  has_hyphenation = seen_count >= text.count("\n") / 100
  is_hyphenated = seen_count >= max(2, len(pairs) / 5)

  def is_one_word(left: str, right: str) -> bool:
    left, right = left.lower(), right.lower()
    if not has_hyphenation or f"{left}-{right}" in compounds:
      return False
    return counts[left + right] > 0 or (
      is_hyphenated and not (counts[left] > 0 and counts[right] > 0)
    )

  return is_one_word


def remove_hyphenation(text: str) -> str:
  """Joins the words of `text` that are hyphenated at a line break."""
  is_one_word = create_word_predicate(text)
  return HYPHEN_BREAK.sub(
    lambda match: "" if is_one_word(*match.groups()) else match[0], text
  )


def needs_space(line: str, next_line: str) -> bool:
  """Whether the soft break between two stripped lines stands for a space."""
  if _TRAILING_DASH.search(line[-4:]):
    return line[-2:].count("-") == 1 and bool(
      _SUSPENDED_HYPHEN.match(next_line)
    )
  return not (_UNSPACED.match(line[-1]) and _UNSPACED.match(next_line))
