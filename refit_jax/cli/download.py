"""Gets data that the package doesn't carry.

refit download wordnet semcor     (into NLTK's data directory)
refit download scws semeval2007_task7 raganato semeval2010_wsi wic
refit download masc glosstag      (for `refit build --config.corpora`)
refit download all

The others go into $REFIT_DATA, or else your cache directory. Each is checked
against its published hash, and keeps its own terms of use.
"""

from refit_jax.api import downloading
from refit_jax.cli import flags as cli_flags


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_flag(
    flags, "encoder", str, None, "A Hugging Face NAME[@REVISION] to get."
  )


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  for name, path in downloading.iterate_downloads(texts, flags.encoder):
    print(f"{name}: {path}")
