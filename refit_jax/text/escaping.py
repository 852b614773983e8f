"""Escapes users' text, so that terminals and spreadsheets do not interpret it."""

import re

_CONTROL = re.compile(
  "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def escape_control_characters(text: str) -> str:
  """Replaces each control character and lone surrogate with its Python escape."""
  return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_formula(text: str) -> str:
  """Prefixes an apostrophe if a spreadsheet would evaluate `text` as a formula."""
  has_prefix = text.lstrip().startswith(("=", "+", "-", "@"))
  return f"'{text}" if has_prefix and not _NUMBER.fullmatch(text) else text
