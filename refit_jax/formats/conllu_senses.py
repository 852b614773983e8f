"""Writes senses in the MISC column of CoNLL-U."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
import itertools
import re
from typing import Any

import regex

from refit_jax.text import conll
from refit_jax.text import sentences

type Row = Mapping[str, Any]
type Span = tuple[int, int]

# The attribute of each field of a row.
_ATTRIBUTES = {
  "sense": "Sense",
  "probability": "SenseProbability",
  "token_ids": "SenseTokens",
  "synset": "Synset",
  "synset_offset": "SynsetOffset",
  "supersense": "Supersense",
  "ili": "ILI",
}
_MISC_INDEX = 9
_UPOS = {"n": "NOUN", "v": "VERB", "a": "ADJ", "r": "ADV"}
_TOKEN = regex.compile(r"\w+(?:['’.-]\w+)*|[^\s\p{Cc}]\p{M}*")
# As Universal Dependencies escapes the values of `SpacesAfter`.
_ESCAPES = {"\\": r"\\", "|": r"\p", "\t": r"\t", "\r": r"\r", "\n": r"\n"}
_UNSAFE_CHARACTER = re.compile(r"[\\|\s]")


def _list_spans(row: Row) -> list[Span]:
  return list(map(tuple, row.get("spans") or [(row["start"], row["end"])]))


def _list_token_ids(tokens: Sequence[conll.Token], row: Row) -> list[int]:
  """Returns the id of `row`'s own token, and those of the rest of a phrase."""
  (head,) = (token for token in tokens if token.id == row["token"])
  spans = _list_spans(row)
  return [head.id] + [
    token.id
    for token in tokens
    if token.start >= head.end
    and any(start <= token.start < end for start, end in spans)
  ]


def _format_attributes(row: Row, token_ids: list[int]) -> list[str]:
  values = {
    **row,
    "probability": f"{row['probability']:.3f}",
    "token_ids": ",".join(map(str, token_ids)) if token_ids[1:] else None,
  }
  return [
    f"{attribute}="
    + _UNSAFE_CHARACTER.sub(lambda m: _ESCAPES.get(m[0], r"\s"), str(value))
    for field, attribute in _ATTRIBUTES.items()
    if (value := values.get(field)) is not None
  ]


def _update_misc(misc: str, attributes: list[str]) -> str:
  """Replaces the attributes of an earlier annotation, and keeps all others."""
  items = [] if misc.strip() in ("", "_") else misc.rstrip().split("|")
  if not attributes and not any(item.startswith("Sense=") for item in items):
    return misc
  kept = [i for i in items if i.partition("=")[0] not in _ATTRIBUTES.values()]
  return "|".join(kept + attributes) or "_"


def format_sentence(sentence: conll.Sentence, rows: Sequence[Row]) -> str:
  """Returns the sentence's lines, with each of `rows` on its `token`."""
  attributes = {
    str(row["token"]): _format_attributes(
      row, _list_token_ids(sentence.tokens, row)
    )
    for row in rows
  }
  lines = []
  for line in sentence.source_lines:
    cells = line.rstrip("\n").split("\t")
    if not line.startswith("#"):
      added = attributes.get(cells[0].strip(), [])
      cells[_MISC_INDEX] = _update_misc(cells[_MISC_INDEX], added)
    lines.append("\t".join(cells) + "\n")
  return "".join(lines) + "\n"


def _split_tokens(text: str, rows: Sequence[Row]) -> list[Span]:
  """No token crosses the start or end of a target."""
  bounds = {offset for r in rows for span in _list_spans(r) for offset in span}
  return [
    match.span()
    for start, end in itertools.pairwise(sorted(bounds | {0, len(text)}))
    for match in _TOKEN.finditer(text, start, end)
  ]


def _find_sentence_starts(text: str, rows: Sequence[Row]) -> list[int]:
  """Omits the boundaries inside a target, as in "Mt. Everest"."""
  inner_offsets = {
    offset
    for row in rows
    for offset in range(row["start"] + 1, max(e for _, e in _list_spans(row)))
  }
  starts = (start for start, _ in sentences.split_sentences(text)[1:])
  return [start for start in starts if start not in inner_offsets]


def _format_tokens(
  text: str, spans: list[Span], rows_by_start: Mapping[int, Row], name: int
) -> str:
  """Formats one sentence. Only a target of one token gets a lemma and a tag."""
  tokens, rows, lines, surface = [], [], [], ""
  for token_id, (start, end) in enumerate(spans, 1):
    tokens.append(conll.Token(token_id, start, end, None, None, False))
    lemma = upos = "_"
    if row := rows_by_start.get(start):
      rows.append({**row, "token": token_id})
      if _list_spans(row) == [(start, end)]:
        lemma, upos = "_".join(row["lemma"].split()), _UPOS.get(row["pos"], "_")
    is_attached = token_id < len(spans) and spans[token_id][0] == end
    misc = "SpaceAfter=No" if is_attached else "_"
    cells = (str(token_id), text[start:end], lemma, upos, *"_____", misc)
    lines.append("\t".join(cells))
    surface += text[start:end] + " " * (not is_attached)
  header = f"# sent_id = {name}", f"# text = {surface.rstrip()}"
  sentence = conll.Sentence(str(name), 0, text, tokens, (*header, *lines))
  return format_sentence(sentence, rows)


def format_text(
  text: str, rows: Sequence[Row], sentence_ids: Iterator[int]
) -> str:
  """Splits `text` into sentences and tokens. `rows` have offsets into it."""
  starts = _find_sentence_starts(text, rows)
  rows_by_start = {row["start"]: row for row in rows}
  groups = itertools.groupby(
    _split_tokens(text, rows), lambda span: bisect.bisect_right(starts, span[0])
  )
  return "".join(
    _format_tokens(text, list(spans), rows_by_start, next(sentence_ids))
    for _, spans in groups
  )
