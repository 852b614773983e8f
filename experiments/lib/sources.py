"""Where an experiment's models and data come from."""

from collections.abc import Iterable
import dataclasses
import functools
import pathlib

from refit_jax import api
from refit_jax.contextual.config import BuildConfig
from refit_jax.contextual.model import ContextualModel
from refit_jax.encoders import cache
from refit_jax.encoders import checkpoints
from refit_jax.encoders import records
from refit_jax.encoders.encoder import Encoder
from refit_jax.evaluation import benchmarks
from refit_jax.formats import locations
from refit_jax.formats import registry
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import gloss_refitting
from refit_jax.text import corpus as corpora
from refit_jax.text.files import PathLike
from refit_jax.text.occurrence import LabeledOccurrence

SEMCOR_LEAK_MESSAGE = (
  "A contextual model was built from all of SemCor, so none of that can test it."
  " Use a skip-gram model, or leave out the SemCor metrics."
)

# Each file's path, size, modification time and status change time.
type Stamp = list[tuple[str, int, int, int]]


def stamp_files(files: Iterable[pathlib.Path]) -> Stamp:
  stats = ((file.resolve(), file.stat()) for file in files)
  return [(str(f), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in stats]


def stamp_corpus(path: PathLike) -> Stamp:
  """The result changes when any file of the corpus at `path` does."""
  return stamp_files(corpora.list_files(path))


def _stamp_directory(path: pathlib.Path) -> Stamp:
  files = [path, *sorted(path.rglob("[!.]*"))]
  return stamp_files(filter(pathlib.Path.is_file, files))


def stamp_build(settings: BuildConfig, *encoder_names: str) -> list[object]:
  """The result changes with `settings`, and with each file that a build reads."""
  names = filter(None, encoder_names)
  paths = [checkpoints.open_checkpoint(name).directory for name in names]
  if settings.static and settings.static != "bundled":
    paths.append(locations.resolve_directory(settings.static))
  return [settings, *map(_stamp_directory, filter(None, paths))]


def enable_encoder_cache(
  model: ContextualModel, encoder: Encoder
) -> ContextualModel:
  """Returns `model` with `encoder`'s outputs cached on disk, as test sets recur."""
  return dataclasses.replace(
    model, embed=functools.partial(cache.encode_cached, encoder)
  )


class Sources:
  """The real data. `generated.Generated` replaces it in smoke runs."""

  name = "real"
  load_scws = staticmethod(functools.cache(benchmarks.load_scws))
  load_task7 = staticmethod(functools.cache(benchmarks.load_task7))
  load_raganato = staticmethod(functools.cache(benchmarks.load_raganato))
  load_wsi = staticmethod(benchmarks.load_semeval2010_wsi)
  load_wic = staticmethod(benchmarks.load_wic)
  load_semcor = staticmethod(semcor.load_documents)

  @property
  def wordnet(self) -> WordNet:
    return princeton.load_wordnet()

  @functools.cached_property
  def generator(self) -> english.EnglishCandidates:
    return english.EnglishCandidates(self.wordnet)

  def resolve_corpus(self, path: str) -> str:
    if not path:
      raise RefitError("Name the text to train on with --config.corpus=PATH.")
    return path

  def resolve_encoder(self, name: str) -> str:
    return name

  def resolve_model_path(self, path: str) -> pathlib.Path:
    return locations.resolve_directory(path) if path else registry.BUNDLED

  def compute_model_key(self, path: str) -> object:
    """Returns a cache key that covers the model, its encoder and this data."""
    directories = [self.resolve_model_path(path)]
    model = registry.read_model(directories[0]).sense_model
    if isinstance(model, ContextualModel):
      checkpoint = records.open_record(model.encoder).checkpoint
      # A stored encoder has none: its tensors are in the model's directory.
      if checkpoint.directory:
        directories.append(checkpoint.directory)
    return self.name, *map(_stamp_directory, directories)

  def load_model(self, path: str) -> api.Model:
    saved = registry.read_model(self.resolve_model_path(path))
    if isinstance(model := saved.sense_model, ContextualModel):
      encoder = records.open_record(model.encoder)
      saved = saved._replace(sense_model=enable_encoder_cache(model, encoder))
    return api.Model(saved, self.wordnet)

  def open_inventory(self, model: SenseModel) -> Inventory:
    return gloss_refitting.open_inventory(model, self.wordnet)

  @functools.cached_property
  def held_out(self) -> list[LabeledOccurrence]:
    """SemCor's tuning split. Score it with `open_held_out_inventory`."""
    return semcor.list_held_out(self.load_semcor())

  @functools.cached_property
  def training_wordnet(self) -> WordNet:
    """Its counts exclude `held_out`."""
    return self.wordnet.subtract_counts(
      key for item in self.held_out for key in item.senses
    )

  def open_held_out_inventory(self, model: SenseModel) -> Inventory:
    """Returns WordNet's senses, with counts that exclude `held_out`."""
    if model.inventory is not None:
      raise RefitError(SEMCOR_LEAK_MESSAGE)
    return gloss_refitting.open_inventory(model, self.training_wordnet)
