"""Keeps caches out of an object's pickled or copied state."""

import functools
from typing import Any


class OmitsCachedProperties:
  """A cached property may hold a closure or a device array, which cannot pickle."""

  def __getstate__(self) -> dict[str, Any]:
    return {
      name: value
      for name, value in vars(self).items()
      if not isinstance(
        getattr(type(self), name, None), functools.cached_property
      )
    }
