"""`refit download`: fetches the data and encoders that the package lacks."""

from collections.abc import Iterator, Sequence

from refit_jax.lexicon import glosses
from refit_jax.lexicon import nltk_data
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import downloads
lazy from refit_jax.encoders import checkpoints


def iterate_downloads(
  names: Sequence[str], encoder: str | None
) -> Iterator[tuple[str, str]]:
  """Checks all `names` first, then yields each name and path once it is fetched."""
  valid_names = [*nltk_data.NAMES, *downloads.load_registry()]
  invalid_names = [name for name in names if name not in (*valid_names, "all")]
  if invalid_names or not (names or encoder):
    problem = (
      f"Unknown data set {invalid_names[0]!r}"
      if invalid_names
      else "Name a data set"
    )
    raise RefitError(f"{problem}: choose from {', '.join(valid_names)} or all.")
  for name in valid_names if "all" in names else names:
    is_nltk = name in nltk_data.NAMES
    path = (nltk_data.fetch_corpus if is_nltk else downloads.fetch_dataset)(
      name
    )
    if name == "wordnet":
      glosses.load_glosses()  # fills their cache
    yield name, str(path)
  if encoder:
    yield encoder, str(checkpoints.open_checkpoint(encoder).directory)


def download(*names: str, encoder: str | None = None) -> dict[str, str]:
  """Fetches data sets and a Hugging Face `NAME[@REVISION]`, unless they are here.

  Returns the path of each, by name. The name "all" means every data set.
  """
  return dict(iterate_downloads(names, encoder))
