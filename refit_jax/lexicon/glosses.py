"""WordNet 3.0's gloss text, copied once from NLTK's data into the cache."""

import contextlib
import functools
import os
import pathlib

import numpy as np

from refit_jax.lexicon import wordnet_source
from refit_jax.lexicon.wordnet import Glosses
from refit_jax.runtime import paths
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import serialization

_ARTIFACT_TYPE = "gloss table"
_SYNSET_COUNT = 117_659


def _extract_glosses() -> serialization.Artifact:
  root = wordnet_source.find_wordnet_root()
  glosses = [
    line.partition("|")[2].strip().encode()
    for _, line in wordnet_source.iterate_synset_lines(root)
  ]
  if len(glosses) != _SYNSET_COUNT:
    raise RefitError(
      f"{root} has {len(glosses):,} synsets; expected {_SYNSET_COUNT:,}. Delete"
      " it, and run `refit download wordnet`."
    )
  text = np.frombuffer(b"".join(glosses), np.uint8)
  rows = ragged.Ragged.from_lengths(text, list(map(len, glosses)))
  return serialization.Artifact({}, {"text": text, "offsets": rows.offsets})


def _get_cache_path() -> pathlib.Path:
  name = f"wordnet-{wordnet_source.VERSION}-glosses"
  return paths.get_cache_directory() / name


@functools.cache
def _open_glosses(path: pathlib.Path) -> Glosses:
  try:
    artifact = serialization.read_artifact(path, _ARTIFACT_TYPE)
  except RefitError:
    artifact = _extract_glosses()
    with contextlib.suppress(RefitError):  # an unwritable cache only costs time
      serialization.write_artifact(path, _ARTIFACT_TYPE, artifact, True)
  rows = ragged.Ragged(artifact.arrays["text"], artifact.arrays["offsets"])
  return lambda synset_id: rows[synset_id].tobytes().decode()


def load_glosses() -> Glosses:
  return _open_glosses(_get_cache_path())


@functools.cache
def _can_open(path: pathlib.Path, is_cached: bool, nltk_data: str) -> bool:
  """A failure is remembered until `is_cached` or `nltk_data` changes."""
  with contextlib.suppress(RefitError):
    return bool((is_cached or nltk_data) and _open_glosses(path))
  return False


def has_glosses() -> bool:
  """Imports NLTK, which takes a second, only if NLTK_DATA is set."""
  path = _get_cache_path()
  return _can_open(path, path.exists(), os.environ.get("NLTK_DATA", ""))
