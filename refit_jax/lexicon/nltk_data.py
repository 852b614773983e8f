"""Finds and fetches NLTK's corpora. NLTK is slow to import, so it is lazy."""

import contextlib
import io
import os
from typing import Any
from xml.etree.ElementTree import ParseError
import zipfile
import zlib

lazy import nltk

from refit_jax.runtime.errors import RefitError

NAMES = ("wordnet", "semcor")


def _create_corruption_error(archive: str) -> RefitError:
  name = os.path.basename(archive).removesuffix(".zip")
  return RefitError(
    f"{archive} is truncated or corrupt. Delete it, and run `refit download"
    f" {name}`."
  )


def _locate_corpus(name: str) -> Any:
  for directory in nltk.data.path:
    # NLTK would prefer the extracted copy, even if it is incomplete.
    for resource in (f"corpora/{name}.zip/{name}/", f"corpora/{name}/"):
      try:
        return nltk.data.find(resource, [directory])
      except LookupError:
        continue
      except zipfile.BadZipFile as error:
        archive = os.path.join(directory, "corpora", f"{name}.zip")
        raise _create_corruption_error(archive) from error
  return None


def require_corpora(*names: str) -> None:
  if missing := [name for name in names if _locate_corpus(name) is None]:
    raise RefitError(
      f"NLTK's data for {' and '.join(missing)} is missing. Get it with `refit"
      f" download {' '.join(missing)}`, or point NLTK_DATA at a directory"
      " that has it."
    )


def find_corpus(name: str) -> Any:
  """Returns NLTK's path pointer to a corpus, extracted or zipped."""
  require_corpora(name)
  return _locate_corpus(name)


def read_file(root: Any, file: str) -> bytes:
  try:
    with root.join(file).open() as stream:
      return stream.read()
  except (zipfile.BadZipFile, zlib.error) as error:
    raise _create_corruption_error(root.zipfile.filename) from error


def fetch_corpus(name: str) -> Any:
  """As `find_corpus`, but downloads a corpus that is missing or truncated."""
  with contextlib.suppress(RefitError):
    return find_corpus(name)
  try:
    nltk.download(
      name, quiet=True, raise_on_error=True, print_error_to=io.StringIO()
    )
  except (ValueError, ParseError) as error:
    reason = " ".join(str(error).split())
    raise RefitError(
      f"Cannot download {name} ({reason}). Try again, or save NLTK's"
      f" {name}.zip in the directory $NLTK_DATA/corpora."
    ) from error
  return find_corpus(name)
