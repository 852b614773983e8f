"""Princeton WordNet 3.0: the packaged table, with NLTK's glosses and relations."""

from collections.abc import Mapping
import functools
import io
from typing import Any

import numpy as np

from refit_jax.lexicon import glosses
from refit_jax.lexicon import relations
from refit_jax.lexicon import wordnet_source
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import paths
from refit_jax.runtime.errors import RefitError

TABLE = paths.PACKAGE_DATA / "wordnet.npz"


def _load_table() -> Mapping[str, np.ndarray]:
  # From memory, as forked processes would share an open file's offset.
  return np.load(io.BytesIO(TABLE.read_bytes()))


@functools.cache
def load_wordnet() -> WordNet:
  return WordNet(
    wordnet_source.VERSION,
    _load_table,
    glosses.load_glosses,
    glosses.has_glosses,
    relations.load_relations,
  )


def open_wordnet(version: Any) -> WordNet:
  """Opens the wordnet that a saved model names."""
  if version != wordnet_source.VERSION:
    raise RefitError(
      f"These senses are WordNet {version}'s, and refit-jax has WordNet"
      f" {wordnet_source.VERSION}. Build them again."
    )
  return load_wordnet()


def synset(result: str | Mapping[str, Any] | None) -> Any:
  """Returns NLTK's `Synset` for a key or a result row; None if it has none."""
  if result is None or (
    isinstance(result, Mapping) and not result.get("synset")
  ):
    return None
  if not isinstance(result, str | Mapping):
    raise RefitError(
      f"Expected one sense key or one result row; got {type(result).__name__}."
    )
  wordnet, key = load_wordnet(), result
  if isinstance(result, Mapping):
    # The row may be of another wordnet, whose synset may have no link.
    key = result.get("ili", result["sense"])
    if "ili" in result and wordnet.find_synset(key or "") is None:
      return None
  if (sense_id := wordnet.find_sense(str(key))) is None:
    raise RefitError(f"{key!r} is not a sense key of {wordnet.name}.")
  name = wordnet.synset_names[wordnet.get_concept_id(sense_id)]
  return wordnet_source.load_nltk_reader().synset(name)
