"""word2vec's text and binary files, as fastText's .vec and gensim write them."""

import codecs
from collections.abc import Container, Iterator, Sequence
import contextlib
import io
import itertools
import logging
import re
import statistics

import numpy as np
import xopen

from refit_jax.formats import vector_blocks
from refit_jax.formats import word2vec_binary
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.text import files

type Rows = Iterator[tuple[str, np.ndarray]]

_BINARY_NAME = re.compile(r"\.bin(\.(gz|bz2|xz|zst))?$", re.I)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_HEADER = r"(\d+) +([1-9]\d*)"
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})")
_UNDECODED = re.compile("[\udc80-\udcff]")
_DIM_SAMPLE_SIZE = 20  # lines


def ends_with_decimal(key: str) -> bool:
  """Whether a text row with this key looks like one with an extra value."""
  _, space, last = key.rpartition(" ")
  return bool(space and "." in last and re.fullmatch(_NUMBER, last))


def _count_values(line: str) -> int:
  """Counts the numbers that end `line`. The key before them may have spaces."""
  fields = reversed(line.split(" ")[1:])
  return len(list(itertools.takewhile(re.compile(_NUMBER).fullmatch, fields)))


def _warn_skipped(
  path: files.PathLike, locations: list[str], reason: str
) -> None:
  if count := len(locations):
    logging.getLogger(__name__).warning(
      f"{path}: skipped {count:,} row{'s' * (count > 1)} {reason}"
      f" (first at {locations[0]})."
    )


def _is_truncated_key(key: str, encoding: str) -> bool:
  """Whether `key`'s only fault is an incomplete last character."""
  try:
    data = key.encode(encoding, "surrogateescape")
    codecs.getincrementaldecoder(encoding)().decode(data, final=False)
  except UnicodeError:
    return False
  return True


def _parse_text(
  path: files.PathLike, stream: io.TextIOWrapper, encoding: str
) -> Rows:
  """Parses `key v1 ... vD` lines, after a `count D` line if there is one."""
  stream.reconfigure(errors="surrogateescape")
  lines = (
    (f"line {index}", text, line.endswith("\n"))
    for index, line in enumerate(stream, 1)
    if (text := line.replace("\t", " ").rstrip(" \n"))
  )
  if not (sample := list(itertools.islice(lines, _DIM_SAMPLE_SIZE))):
    return
  if header := re.fullmatch(_HEADER, sample[0][1].lstrip()):
    dim, sample = int(header[2]), sample[1:]
  else:
    dim = statistics.mode(_count_values(text) for _, text, _ in sample)
  malformed, undecodable = [], {}
  row_count = non_ascii_count = 0
  for location, text, has_newline in itertools.chain(sample, lines):
    row_count += 1
    key, *values = text.rsplit(" ", min(dim, len(text)))
    try:
      vector = np.array(values, np.float32)
    except ValueError:
      vector = np.zeros(0, np.float32)
    if not dim or len(vector) != dim or ends_with_decimal(key):
      if len(values) < dim and not has_newline:
        raise RefitError(f"{path} is truncated at {location}. Copy it again.")
      malformed.append(location)
    elif _UNDECODED.search(key):
      undecodable[location] = key
    else:
      non_ascii_count += not key.isascii()
      yield key, vector
  layout = f"a key and then {dim or 'some'} numbers, with spaces between"
  if malformed and 2 * len(malformed) >= row_count:
    raise RefitError(f"{path}, {malformed[0]}, is not {layout}.")
  if header and int(header[1]) != row_count:
    raise RefitError(
      f"{path} has {row_count:,} vectors, and its header says"
      f" {int(header[1]):,}. Copy it again, or correct the header."
    )
  # word2vec truncates keys at a byte limit, which is not an encoding error.
  invalid = [
    location
    for location, key in undecodable.items()
    if not _is_truncated_key(key, encoding)
  ]
  if len(invalid) > non_ascii_count:
    raise RefitError(
      f"{path}, {invalid[0]}, is not {encoding} text. Name its encoding with"
      " --encoding, such as --encoding=cp1252."
    )
  _warn_skipped(path, malformed, f"without {layout}")
  _warn_skipped(path, list(undecodable), f"whose key is not valid {encoding}")


def _parse_binary(path: files.PathLike, stream: io.BufferedReader) -> Rows:
  undecodable = []
  try:
    for index, (key, vector) in enumerate(word2vec_binary.read_rows(stream), 1):
      try:
        yield key.decode(), vector
      except UnicodeDecodeError:
        undecodable.append(f"row {index}")
  except ValueError as error:
    for dtype in ("<f8", "<f2"):
      with files.open_binary(path) as binary, contextlib.suppress(ValueError):
        for _ in word2vec_binary.read_rows(binary, dtype):
          pass
        raise RefitError(
          f"{path} has {np.dtype(dtype).name} values, by its layout, and"
          " word2vec's binary format has float32. Save it as float32 or as text."
        ) from error
    raise RefitError(
      f"{path} is truncated, or not in word2vec's binary format: {error}."
    ) from error
  _warn_skipped(path, undecodable, "whose key is not valid utf-8")


def read_rows(path: files.PathLike, encoding: str = "utf-8") -> Rows:
  """Reads a text or binary file. Skips invalid rows, and logs their count."""
  with files.open_binary(path) as binary:
    prefix = binary.peek()
    header = re.match(rf" *{_HEADER} *\r?\n".encode(), prefix)
    # Up to 8 consecutive numbers: binary data has no such run by chance.
    run_length = min(int(header[2]), 8) if header else 1
    has_text_values = re.search(
      rf"(?:[ \t]+(?:{_NUMBER}|nan|-?inf)){{{run_length}}}(?:\s|\Z)".encode(),
      prefix[header.end() if header else 0 :],
    )
    if header and not has_text_values:
      yield from _parse_binary(path, binary)
    elif not _BINARY_NAME.search(str(path)):
      with files.decode_stream(path, binary, encoding) as stream:
        yield from _parse_text(path, stream, encoding)
    elif has_text_values and b"\0" not in prefix:
      raise RefitError(
        f"{path} is text, but .bin means word2vec's binary format. Rename it"
        " to .txt or .vec."
      )
    else:
      raise RefitError(
        f"{path} lacks the `count dim` header of word2vec's binary format. For"
        " a fastText model, use its .vec file; for gensim's, call"
        " save_word2vec_format."
      )


def read_vectors(
  path: files.PathLike, lemmas: Container[str], encoding: str = "utf-8"
) -> dict[str, np.ndarray]:
  """Returns vectors for `lemmas`, which are lower case with _ for a space.

  The exact spelling wins, then one in lower case, and then the first in the file.
  """
  vectors: dict[str, np.ndarray] = {}
  ranks: dict[str, tuple[bool, bool]] = {}
  for key, vector in read_rows(path, encoding):
    if "\\" in key:
      key = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), key)
    if (lemma := key.lower().strip(" ").replace(" ", "_")) in lemmas:
      rank = (key == lemma, key == key.lower())
      if lemma not in ranks or rank > ranks[lemma]:
        vectors[lemma], ranks[lemma] = vector, rank
  for lemma, vector in vectors.items():
    if not np.isfinite(vector).all():
      raise RefitError(
        f"{path} has numbers that are not finite, for {lemma!r}."
      )
  return vectors


def _escape_key(key: str) -> str:
  """Escapes whitespace, which terminates a key in this format, as \\x20."""
  return re.sub(r"[\x00-\x20]|\\(?=x)", lambda m: f"\\x{ord(m[0]):02x}", key)


def write_vectors(
  path: files.PathLike, keys: Sequence[str], vectors: vector_blocks.Vectors
) -> int:
  """Writes the `keys` whose vectors are nonzero, and returns their count."""
  keys = list(map(_escape_key, keys))
  # Two passes, as the count comes first and the vectors may not fit in memory.
  shapes = [
    block.shape for _, block in vector_blocks.iterate_blocks(keys, vectors)
  ]
  row_count = sum(shape[0] for shape in shapes)
  blocks = vector_blocks.iterate_blocks(keys, vectors)
  with (
    atomic.stage_output(path) as temporary_path,
    xopen.xopen(temporary_path, "wb", threads=0) as stream,
  ):
    stream.write(f"{row_count} {shapes[0][1]}\n".encode())
    if not _BINARY_NAME.search(str(path)):
      return vector_blocks.write_lines(stream, blocks)
    for block_keys, block in blocks:
      for key, row in zip(block_keys, block.astype("<f4"), strict=True):
        stream.write(b"%s %s\n" % (key.encode(), row.tobytes()))
  return row_count
