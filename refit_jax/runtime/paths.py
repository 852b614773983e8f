"""The locations of packaged data, downloads and caches."""

import os
import pathlib

import platformdirs

PACKAGE_DATA = pathlib.Path(__file__).parents[1] / "data"


def _get_configured_path(
  variable: str, default: str | pathlib.Path
) -> pathlib.Path:
  return pathlib.Path(os.environ.get(variable) or default).expanduser()


def get_cache_directory() -> pathlib.Path:
  """Everything in this directory can be regenerated."""
  return _get_configured_path(
    "REFIT_CACHE", platformdirs.user_cache_dir("refit-jax")
  )


def get_data_directory() -> pathlib.Path:
  return _get_configured_path("REFIT_DATA", get_cache_directory() / "data")
