"""Reads lines from a pipe, and reports whether more input is waiting."""

import codecs
import io
import re
import select
import sys
from typing import Any

_CHUNK_BYTES = 1 << 20
_IDLE_TIMEOUT_SECONDS = 0.02
_NONBLANK_LINE = re.compile(r"\s*+[^\n]++\n")


class PipeReader:
  """Buffers a text stream, whose own buffer `select` cannot inspect."""

  def __init__(self, stream: Any, is_stdin: bool):
    decoder = codecs.getincrementaldecoder(stream.encoding)()
    self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
    self._bytes, self._is_stdin = stream.buffer, is_stdin
    self._text, self._offset, self._at_eof = "", 0, False

  def _read_chunk(self) -> None:
    chunk = self._bytes.read1(_CHUNK_BYTES)
    self._at_eof = not chunk
    decoded = self._decoder.decode(chunk, final=self._at_eof)
    self._text, self._offset = self._text[self._offset :] + decoded, 0

  def _poll(self) -> bool:
    if not self._is_stdin:
      return False
    try:
      return bool(select.select([sys.stdin], [], [], _IDLE_TIMEOUT_SECONDS)[0])
    except OSError, ValueError:  # Windows polls only sockets.
      return False

  def readline(self, limit: int) -> str:
    while not (
      end := self._text.find("\n", self._offset, self._offset + limit) + 1
    ):
      if self._at_eof or len(self._text) - self._offset >= limit:
        end = min(self._offset + limit, len(self._text))
        break
      self._read_chunk()
    start, self._offset = self._offset, end
    return self._text[start:end]

  def is_idle(self) -> bool:
    """Whether reading the next nonblank line would wait for the writer."""
    while not (self._at_eof or _NONBLANK_LINE.match(self._text, self._offset)):
      if len(self._text) - self._offset > _CHUNK_BYTES:
        return False
      if not self._poll():
        return True
      self._read_chunk()
    return False
