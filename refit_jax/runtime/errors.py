"""The errors that a user can fix. Each message names the cause and the fix."""

from typing import Any


class RefitError(Exception):
  """Bad input, a missing resource or a rejected request."""


class UnknownWordError(RefitError):
  """The model or inventory has no sense for a target."""

  def __init__(self, message: str, result_fields: dict[str, Any] | None = None):
    super().__init__(message)
    self.result_fields = result_fields or {}  # the target's word and offsets
