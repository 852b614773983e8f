"""The English Web Treebank (EWT), and STREUSLE's phrases for its reviews."""

from collections.abc import Iterator
import itertools
from typing import NamedTuple

from refit_jax.storage import downloads
from refit_jax.text import files

_EWT, _STREUSLE = "ud_ewt", "streusle"


class Token(NamedTuple):
  form: str
  separator: str  # the text that follows it in its sentence
  lemma: str
  tag: str  # Universal
  head: int  # an index into its sentence, or -1
  relation: str
  phrase_id: int = 0  # STREUSLE: of its strong multiword expression, or 0


type Sentence = list[Token]


class Document(NamedTuple):
  name: str  # starts with the genre
  sentences: list[Sentence]


def _parse_sentence(lines: list[str]) -> tuple[str, Sentence]:
  """Also returns the name of its document."""
  comments = dict(x[2:].partition(" = ")[::2] for x in lines if x[0] == "#")
  rows = [row for line in lines if (row := line.split("\t"))[0].isdigit()]
  text, position, tokens = comments["text"], 0, []
  for row in rows:
    position = text.index(row[1], position) + len(row[1])
    separator = " " * (position == len(text) or text[position].isspace())
    phrase_id = row[10].partition(":")[0] if len(row) > 10 else "_"
    tokens.append(
      Token(
        *(row[1], separator, row[2], row[3], int(row[6]) - 1, row[7]),
        0 if phrase_id == "_" else int(phrase_id),
      )
    )
  return comments["sent_id"].rpartition("-")[0], tokens


def parse_documents(text: str) -> Iterator[Document]:
  """Reads CoNLL-U, or STREUSLE's extension of it, with EWT's sentence ids."""
  blocks = (block.strip().split("\n") for block in text.strip().split("\n\n"))
  for name, group in itertools.groupby(
    map(_parse_sentence, blocks), lambda pair: pair[0]
  ):
    yield Document(name, [sentence for _, sentence in group])


def _read_documents(name: str, file: str) -> list[Document]:
  with files.open_text(downloads.locate_dataset(name, file)) as stream:
    return list(parse_documents(stream.read()))


def has_ewt() -> bool:
  return downloads.has_dataset(_EWT, "en_ewt-ud-train.conllu")


def has_streusle() -> bool:
  return downloads.has_dataset(_STREUSLE, "streusle.ud_dev.conllulex")


def load_ewt(split: str) -> list[Document]:
  """`split` is train or dev."""
  return _read_documents(_EWT, f"en_ewt-ud-{split}.conllu")


def load_streusle() -> list[Document]:
  """Returns the dev part."""
  return _read_documents(_STREUSLE, "streusle.ud_dev.conllulex")
