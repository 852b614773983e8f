"""Opens users' files: plain or compressed, and as bytes or as text."""

from collections.abc import Iterator
import contextlib
import io
import os
import re
import sys
from typing import IO, Any

import xopen
lazy import webencodings

from refit_jax.runtime.errors import RefitError

PathLike = str | os.PathLike[str]

_BUFFER_SIZE = 1 << 16
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst)$")
# The codecs that consume each byte-order mark.
_BOM_CODECS = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}
# A declaration that is readable as ASCII is false if it names UTF-16 or UTF-32.
_ENCODING_DECLARATION = re.compile(
  rb"""(?:<\?xml[^>]*\sencoding|<meta[^>]*\bcharset)\s*=\s*["']?"""
  rb"(?!utf-?(?:16|32))([\w.-]+)",
  re.IGNORECASE,
)


class _RawReader(io.RawIOBase):
  """Converts each decompressor's own exception types to `OSError`."""

  def __init__(self, stream: IO[bytes]):
    self._stream: Any = stream

  def readable(self) -> bool:
    return True

  def readinto(self, buffer: Any) -> int:
    try:
      return self._stream.readinto1(buffer)
    except Exception as error:
      raise OSError(getattr(error, "strerror", None) or str(error)) from error

  def close(self) -> None:
    self._stream.close()
    super().close()


class OpenedPath(str):
  """A path whose `stream` is reused by `open_binary`: a pipe opens only once."""

  stream: io.BufferedReader


def is_compressed(path: PathLike) -> bool:
  return bool(_COMPRESSION_SUFFIX.search(str(path).lower()))


def get_format_suffix(path: PathLike) -> str:
  """Returns the lower-case suffix under any compression: `.csv` of `a.CSV.gz`."""
  return os.path.splitext(_COMPRESSION_SUFFIX.sub("", str(path).lower()))[1]


@contextlib.contextmanager
def open_binary(path: PathLike) -> Iterator[io.BufferedReader]:
  """Yields the decompressed bytes of `path`; `-` is standard input."""
  if isinstance(path, OpenedPath):
    yield path.stream
    return
  try:
    if (
      is_compressed(path) and os.path.isfile(path) and not os.path.getsize(path)
    ):
      raise OSError("it has 0 bytes, so it is truncated")
    source = (
      sys.stdin.buffer if path == "-" else xopen.xopen(path, "rb", threads=0)
    )
    raw: Any = _RawReader(source)
    with io.BufferedReader(raw, _BUFFER_SIZE) as stream:
      yield stream
  except IsADirectoryError as error:
    raise RefitError(f"{path} is a directory. Name a file in it.") from error
  except OSError as error:
    reason = error.strerror or error
    raise RefitError(f"Cannot read {path}: {reason}.") from error


def _check_encoding(path: PathLike, encoding: str) -> None:
  """Call this before `peek`, which may wait for a pipe."""
  try:
    "".encode(encoding)
  except LookupError:
    raise RefitError(
      f"Unknown encoding {encoding!r} for {path}; try utf-8, utf-16 or cp1252."
    ) from None


@contextlib.contextmanager
def open_path(path: PathLike, encoding: str) -> Iterator[OpenedPath]:
  """Opens `path` for one reader, which can be chosen by peeking at its stream."""
  _check_encoding(path, encoding)
  opened = OpenedPath(os.path.expanduser(path))
  with open_binary(str(opened)) as opened.stream:
    yield opened


def select_codec(head: bytes, encoding: str) -> str:
  """Returns the codec of `head`'s byte-order mark, or else `encoding`."""
  if re.match(r"utf[-_]?32", encoding, re.IGNORECASE):
    return encoding  # its mark starts with UTF-16's
  _, marked = webencodings.decode(head[:3], "windows-1252")
  return _BOM_CODECS.get(marked.name, encoding)


def get_declared_encoding(head: bytes, encoding: str) -> str:
  """Returns XML's or HTML's declared encoding, if `encoding` is the default."""
  match = encoding == "utf-8" and _ENCODING_DECLARATION.search(head[:1024])
  if not match:
    return encoding
  label = match[1].decode()
  standard = webencodings.lookup(label)
  return standard.codec_info.name if standard else label


def check_text(path: PathLike, text: str) -> None:
  if "\0" in text:
    raise RefitError(
      f"{path} has zero bytes, so it is not text as read. Unpack it if it is"
      " an archive, or try --encoding=utf-16-le or utf-32."
    )


def _find_undecodable_line(path: PathLike, codec: str) -> int:
  line = 1
  with open_binary(str(path)) as binary, contextlib.suppress(UnicodeError):
    stream = io.TextIOWrapper(binary, codec, "replace")
    while block := stream.read(1 << 20):
      valid, replacement, _ = block.partition("\ufffd")
      line += valid.count("\n")
      if replacement:
        break
  return line


@contextlib.contextmanager
def decode_stream(
  path: PathLike, binary: io.BufferedReader, encoding: str
) -> Iterator[io.TextIOWrapper]:
  """Yields `binary` as text. A decoding error names `path` and the line."""
  _check_encoding(path, encoding)
  codec = select_codec(binary.peek(), encoding)
  try:
    with io.TextIOWrapper(binary, codec) as stream:
      yield stream
  except UnicodeError as error:
    location = "Standard input" if path == "-" else str(path)
    if path != "-" and os.path.isfile(path):
      location += f", line {_find_undecodable_line(path, codec)},"
    raise RefitError(
      f"{location} is not {codec.removesuffix('-sig')} text. Name its encoding"
      " with --encoding (--inventory_encoding for an inventory), such as"
      " --encoding=cp1252, or utf-16-le for UTF-16 with no byte-order mark; or"
      " unpack it, if it is a zip."
    ) from error


@contextlib.contextmanager
def open_text(path: PathLike, encoding: str = "utf-8") -> Iterator[IO[str]]:
  """Yields a text stream. A byte-order mark overrides `encoding`."""
  with (
    open_binary(path) as binary,
    decode_stream(path, binary, encoding) as stream,
  ):
    yield stream
