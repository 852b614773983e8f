"""The model at each point of an ablation: given, or else trained or built once."""

from collections.abc import Sequence
import dataclasses
import functools
import pathlib
import typing
from typing import Any

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.configs import common
from experiments.lib import grid
from experiments.lib import sources
from experiments.lib import workdirs
from refit_jax import api
from refit_jax.contextual import config as building
from refit_jax.contextual.config import BuildConfig
from refit_jax.contextual.model import ContextualModel
from refit_jax.formats import registry
from refit_jax.lexicon import semcor
from refit_jax.lexicon.candidates import english
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.options import Options
from refit_jax.skipgram.config import TrainConfig
from refit_jax.storage import atomic
from refit_jax.storage import checkpoints
from refit_jax.text import corpus as corpora
lazy from refit_jax.training import distill
lazy from refit_jax.training import methods
lazy from refit_jax.training import student_data
lazy from refit_jax.training import training_data

_TRAIN_METHODS = ("adagram", "greedy")
_CHECKPOINT_SECONDS = 120


@dataclasses.dataclass(frozen=True)
class ModelSpec:
  """Equal for the points and seeds that share a model."""

  source: str  # a given model, a corpus or an encoder
  method: str = ""  # blank for a given model
  settings: Any = None  # a `TrainConfig` or a `BuildConfig`

  @property
  def is_built(self) -> bool:
    return self.method in building.METHODS

  @property
  def excludes_held_out(self) -> bool:
    """Whether it is contextual, yet has not seen SemCor's held-out documents."""
    return self.is_built and self.method != "distill"  # its teacher has

  def describe_settings(self) -> grid.Point:
    """Returns the settings of a point that this model resolves."""
    if not self.method:
      return {"model": self.source or "bundled"}
    if not self.is_built:
      return {"method": self.method}
    fields = {f"build.{k}": v for k, v in vars(self.settings).items()}
    return {"method": self.method, "encoder": self.source, **fields}


def select_sense_pool(config: ConfigDict, data: sources.Sources) -> np.ndarray:
  """Returns all of WordNet, as in `refit build`; or a smoke run's training words.

  The head is trained against these senses, so no test set may choose them.
  """
  if not config.generated:
    return np.arange(len(data.wordnet))
  targets = [
    item.occurrence for item in semcor.list_occurrences(data.load_semcor())
  ]
  return training_data.select_senses(data.wordnet, targets)


def _is_build_setting(method: str, name: str, value: Any) -> bool:
  """Whether `method` accepts `value` for the field `name` of `BuildConfig`."""
  settings = configs.replace_fields(BuildConfig(), {name: value})
  try:
    settings.resolve_defaults(method)
  except RefitError:
    return False
  return True


class ModelStore:
  """Saves each new model under WORKDIR/models, so that a rerun resumes.

  A contextual one, except a student, is built without SemCor's held-out documents
  and their counts.
  """

  def __init__(
    self,
    config: ConfigDict,
    workdir: workdirs.Workdir,
    data: sources.Sources,
    overrides: Sequence[grid.Point],
  ):
    self._config, self._workdir, self._data = config, workdir, data
    self.compute_key = functools.cache(self._compute_key)
    self.load_model = functools.lru_cache(1)(self._load_model)
    self.describe_model = functools.cache(self._describe_model)
    self._build_overrides = {
      item for x in overrides for item in grid.select_group(x, "build").items()
    }
    axes = grid.list_axis_names(overrides)
    build_defaults = common.create_build_settings(config.generated)
    changed_fields = [
      name
      for name, value in config.build.items()
      if value != getattr(build_defaults, name)
    ]
    has_build_settings = bool(config.encoder or changed_fields) or any(
      name.startswith(("encoder", "build.")) for name in axes
    )
    self.default_method = config.method or (
      "refit" if has_build_settings and not config.corpus else "adagram"
    )
    self._creates_models = (
      bool(config.corpus or has_build_settings)
      or self.default_method != "adagram"
      or any(name.startswith(("method", "train.")) for name in axes)
    )
    if self._creates_models and (config.model or "model" in axes):
      raise RefitError(
        "config.model is trained already. Give config.corpus alone, or the"
        " method, encoder and settings of a build alone."
      )
    methods = {self.default_method, *(x.get("method") for x in overrides)}
    self._check_methods(sorted(filter(None, methods)), changed_fields)

  def _check_methods(self, methods: list[str], build_fields: list[str]) -> None:
    """Rejects an unknown method, and a baseline setting that no method reads."""
    config, choices = self._config, (*_TRAIN_METHODS, *building.METHODS)
    if unknown := [method for method in methods if method not in choices]:
      raise RefitError(
        f"Unknown method {unknown[0]!r}: choose {', '.join(choices)}."
      )
    builds = [method for method in methods if method in building.METHODS]
    has_student = "distill" in methods
    if has_student and not (config.teacher_model and config.corpus):
      raise RefitError(
        "The method distill needs config.teacher_model, and unlabeled text as"
        " config.corpus."
      )
    is_unread = {
      "corpus": config.corpus and builds == methods and not has_student,
      "teacher_model": config.teacher_model and not has_student,
      "encoder": config.encoder and not builds,
    } | {
      f"build.{name}": not any(
        _is_build_setting(method, name, config.build[name]) for method in builds
      )
      for name in build_fields
    }
    if name := next(filter(is_unread.get, is_unread), None):
      raise RefitError(
        f"config.{name} has no effect with the method {', '.join(methods)}."
      )

  def create_spec(self, point: grid.Point, seed: int) -> ModelSpec:
    """A build omits the settings of other methods, which a grid may mix."""
    if not self._creates_models:
      return ModelSpec(point["model"])
    method = point["method"] or self.default_method
    group = "train" if method in _TRAIN_METHODS else "build"
    fields = grid.select_group(point, group)
    fields["seed"] += seed
    if group == "train":
      corpus = self._data.resolve_corpus(self._config.corpus)
      settings = configs.replace_fields(TrainConfig(), fields)
      return ModelSpec(str(corpus), method, settings)
    fields = {
      k: v for k, v in fields.items() if _is_build_setting(method, k, v)
    }
    encoder = self._data.resolve_encoder(point["encoder"])
    return ModelSpec(
      encoder or building.METHODS[method],
      method,
      configs.replace_fields(BuildConfig(), fields).resolve_defaults(method),
    )

  def _describe_model(self, spec: ModelSpec) -> tuple[str | None, Options]:
    """Returns "contextual" or the training method, and the default options."""
    if spec.method:
      return "contextual" if spec.is_built else spec.method, Options()
    model = self.load_model(spec).sense_model
    is_induced = model.inventory is None
    method = model.training.get("method") if is_induced else "contextual"
    return method, model.options

  def list_effective_settings(self, point: grid.Point) -> set[str]:
    """Returns the names of the settings that determine the model at `point`."""
    if not (spec := self.create_spec(point, 0)).method:
      return {"model"}
    if not spec.is_built:
      fields = grid.list_effective_train_settings(
        point | {"method": spec.method}
      )
      return {"method"} | {f"train.{field}" for field in fields}
    ignored = {
      name
      for name, value in self._build_overrides
      if not _is_build_setting(spec.method, name, value)
    }
    fields = grid.select_group(point, "build").keys() - ignored
    return {"method", "encoder"} | {f"build.{field}" for field in fields}

  def _compute_key(self, spec: ModelSpec) -> object:
    """Returns a cache key for the model, without training or building it."""
    if not spec.method:
      return self._data.compute_model_key(spec.source)
    config, stamp = self._config, []
    if spec.is_built:
      has_gloss_encoder = spec.method in ("refit", "finetune")
      gloss_encoder = spec.settings.gloss_encoder if has_gloss_encoder else ""
      stamp += sources.stamp_build(spec.settings, spec.source, gloss_encoder)
    if not spec.excludes_held_out:
      corpus = self._data.resolve_corpus(config.corpus)
      stamp += [sources.stamp_corpus(corpus), config.encoding]
    if spec.method == "distill":
      stamp.append(self._data.compute_model_key(config.teacher_model))
    return self._data.name, spec, stamp

  def _build_student(
    self, spec: ModelSpec, checkpointing: checkpoints.Checkpointing
  ) -> registry.SavedModel:
    config, settings = self._config, spec.settings
    saved = registry.read_model(config.teacher_model)
    teacher = distill.check_teacher(saved.sense_model)
    texts = student_data.read_texts(
      config.corpus,
      corpora.ReaderOptions(config.encoding),
      settings.unlabeled_words,
    )
    student, documents = (
      distill.open_student(spec.source, settings),
      self._data.load_semcor(),
    )
    model = distill.build_model(
      student, settings, teacher, documents, texts, True, checkpointing
    )
    return saved._replace(sense_model=model)

  def _build_without_held_out(
    self, spec: ModelSpec, checkpointing: checkpoints.Checkpointing
  ) -> registry.SavedModel:
    data = self._data
    build = methods.Build(
      spec.method,
      spec.source,
      spec.settings,
      corpora.DEFAULT_OPTIONS,
      True,
      checkpointing,
    )
    return build.build_from_documents(
      build.open_encoder(),
      data.training_wordnet,
      semcor.split_documents(data.load_semcor())[0],
      select_sense_pool(self._config, data),
    )

  def _build_model(self, spec: ModelSpec, path: pathlib.Path) -> None:
    checkpointing = checkpoints.Checkpointing(
      checkpoints.get_checkpoint_path(path), _CHECKPOINT_SECONDS
    )
    build = (
      self._build_without_held_out
      if spec.excludes_held_out
      else self._build_student
    )
    registry.write_model(path, build(spec, checkpointing))
    atomic.discard_output(checkpointing.path)

  def _load_model(self, spec: ModelSpec) -> api.Model:
    """First trains or builds the model, if the workdir does not have it."""
    if not spec.method:
      return self._data.load_model(spec.source)
    workdir = self._workdir
    digest = workdirs.compute_digest(
      self.compute_key(spec), workdir.code_digest
    )
    if not (path := workdir.path / "models" / digest).exists():
      if spec.is_built:
        self._build_model(spec, path)
      else:
        settings = dataclasses.asdict(spec.settings)
        encoding = self._config.encoding
        api.train(spec.source, path, spec.method, encoding=encoding, **settings)
    model = self._data.load_model(str(path))
    if not spec.excludes_held_out:
      return model
    built = typing.cast(ContextualModel, model.sense_model)
    # A saved model names WordNet, whose counts include the held-out documents.
    generator = english.EnglishCandidates(self._data.training_wordnet)
    built = dataclasses.replace(built, generator=generator)
    return api.Model(model.saved._replace(sense_model=built), model.wordnet)
