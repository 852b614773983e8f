"""Reads CoNLL-U and CoNLL-X, a sentence at a time."""

from collections.abc import Iterator
import itertools
import re
from typing import IO, Any, NamedTuple

lazy import conllu

from refit_jax.runtime.errors import RefitError
from refit_jax.text import files
from refit_jax.text import passages
from refit_jax.text import pos_tags
from refit_jax.text import rows

SUFFIXES = (".conll", ".conllu", ".conllulex", ".conllup", ".conllx")
_COLUMN_COUNT = 10
_TAG_COLUMNS = ("form", "lemma", "upos", "xpos", "deprel")
_MAX_SENTENCE_LINES = 100_000
# Unused columns are not parsed: CoNLL-X fills them differently.
_FIELD_PARSERS = dict.fromkeys(("feats", "head", "deps"), lambda *_: None)
_SPACE = re.compile(r"\s")


class Token(NamedTuple):
  id: int
  start: int
  end: int
  lemma: str | None
  pos: str | None  # None for a function word
  is_tagged: bool  # in a tag set that is known here


class Sentence(NamedTuple):
  id: str  # its `sent_id`, or else its number
  line: int
  text: str
  tokens: list[Token]
  source_lines: tuple[str, ...] = ()  # as read, with their line breaks


def is_conllu(path: files.PathLike) -> bool:
  return files.get_format_suffix(path) in SUFFIXES


def _group_words(parsed: Any) -> Iterator[tuple[Any, list[Any]]]:
  """Yields each surface token and its words: several for one such as "don't"."""
  words = {t["id"]: t for t in parsed if isinstance(t["id"], int)}
  for token in parsed:
    if isinstance(token["id"], int):
      if token["id"] in words:
        yield token, [token]
    elif token["id"] and token["id"][1] == "-":
      word_ids = [n for n in words if token["id"][0] <= n <= token["id"][2]]
      yield token, list(map(words.pop, word_ids))


def _make_sentence(parsed: Any, sentence_number: int, line: int) -> Sentence:
  surface_tokens = list(_group_words(parsed))
  text = parsed.metadata.get("text") or "".join(
    token["form"] + " " * ((token["misc"] or {}).get("SpaceAfter") != "No")
    for token, _ in surface_tokens
  )
  tokens, end, spaced_text = [], 0, _SPACE.sub(" ", text)
  for token, words in surface_tokens:
    if (start := spaced_text.find(_SPACE.sub(" ", token["form"]), end)) < 0:
      raise ValueError(f"its `# text` lacks the word {token['form']!r}")
    end = start + len(token["form"])
    is_concatenation = "".join(w["form"] for w in words) == token["form"]
    for word in words:
      stop = start + len(word["form"]) if is_concatenation else end
      # Words that share their token's span differ only in their lemmas.
      default_lemma = None if is_concatenation else word["form"]
      lemma = default_lemma if word["lemma"] == "_" else word["lemma"]
      tag = pos_tags.convert_tags(*(word[name] or "" for name in _TAG_COLUMNS))
      tokens.append(Token(word["id"], start, stop, lemma, *tag))
      start = stop if is_concatenation else start
  return Sentence(
    parsed.metadata.get("sent_id") or str(sentence_number), line, text, tokens
  )


def _read_blocks(
  path: files.PathLike, stream: IO[str]
) -> Iterator[list[tuple[int, str]]]:
  lines = rows.iterate_complete_lines(
    path, passages.iterate_lines(stream, rows.MAX_LINE_LENGTH)
  )
  for has_text, block in itertools.groupby(
    lines, lambda line: bool(line[1].strip())
  ):
    if has_text:
      yield list(itertools.islice(block, _MAX_SENTENCE_LINES))


def parse_stream(path: files.PathLike, stream: IO[str]) -> Iterator[Sentence]:
  """Yields the sentences of `stream`. Errors name `path`."""
  for sentence_number, block in enumerate(_read_blocks(path, stream), 1):
    line = block[0][0]
    try:
      if len(block) == _MAX_SENTENCE_LINES:
        raise ValueError(
          f"it runs for {_MAX_SENTENCE_LINES:,} lines with no blank one"
        )
      for line, text in block:  # noqa: B007 (the message below names it)
        column_count = len(text.rstrip().split("\t"))
        if column_count < _COLUMN_COUNT and not text.startswith("#"):
          raise ValueError(
            f"a word needs {_COLUMN_COUNT} columns, with tabs between, and this has"
            f" {column_count}"
          )
      line = block[0][0]
      parsed = conllu.parse_token_and_metadata(
        "".join(text for _, text in block), field_parsers=_FIELD_PARSERS
      )
      ids = [token["id"] for token in parsed]
      if len(set(ids)) < len(ids):
        raise ValueError("two sentences have no blank line between them")
      sentence = _make_sentence(parsed, sentence_number, line)
    except (ValueError, conllu.exceptions.ParseException) as error:
      raise RefitError(
        f"{path}, line {line}, is not CoNLL-U: {error}."
      ) from error
    yield sentence._replace(source_lines=tuple(text for _, text in block))
