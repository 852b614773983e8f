"""`refit build` and `refit train`: chooses a method, and saves its model."""

from collections.abc import Iterable
import dataclasses
import os
import typing
from typing import Any

import jax

from refit_jax.api.model import Model
from refit_jax.contextual import config as build_configs
from refit_jax.contextual.config import BuildConfig
from refit_jax.contextual.model import ContextualModel
from refit_jax.formats import registry
from refit_jax.lexicon import princeton
from refit_jax.lexicon import user_entries
from refit_jax.lexicon.candidates import english
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime import configs
from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.skipgram.config import TrainConfig
from refit_jax.storage import checkpoints
from refit_jax.text import corpus as corpora
from refit_jax.text.files import PathLike
lazy from refit_jax.evaluation import gold
lazy from refit_jax.runtime import distributed
lazy from refit_jax.training import from_inventory
lazy from refit_jax.training import methods
lazy from refit_jax.training import refit
lazy from refit_jax.training import skipgram
lazy from refit_jax.training import user_data

type Source = PathLike | Iterable[Any]  # a file, or its rows


def train(
  corpus: PathLike,
  output: PathLike | None = None,
  method: str = "adagram",
  *,
  encoding: str = "utf-8",
  text_field: str | None = None,
  overwrite: bool = False,
  checkpoint_seconds: float = 120,
  show_progress: bool = True,
  coordinator: str | None = None,
  processes: int | None = None,
  process: int | None = None,
  **config: Any,
) -> Model:
  """As `refit train`. Other keywords are `TrainConfig`'s fields.

  To train on several hosts, each calls this before any other use of JAX, with the
  same `coordinator` (HOST:PORT, or "auto") and `processes`, and its own `process`
  index. An error then exits the process, as the others would wait for it.
  """
  forking.check_jax_usable()
  resolved_config = configs.replace_fields(TrainConfig(), config)
  with distributed.join_cluster(coordinator, processes, process):
    sense_model = skipgram.train_model(
      corpus,
      output,
      method,
      resolved_config,
      encoding=encoding,
      text_field=text_field,
      overwrite=overwrite,
      checkpoint_seconds=checkpoint_seconds,
      show_progress=show_progress,
    )
  return Model(registry.SavedModel(sense_model))


def _read_saved_model(model: Model | PathLike) -> registry.SavedModel:
  return model.saved if isinstance(model, Model) else registry.read_model(model)


def _check_distill_flags(method: str, flags: dict[str, Any]) -> None:
  """`flags` has the value of each flag that depends on the method."""
  for name, value in flags.items():
    is_required = name in ("teacher_model", "unlabeled_corpus")
    if method != "distill" and is_required and value is not None:
      raise RefitError(f"--{name} needs --method=distill.")
    if method == "distill" and is_required and value is None:
      raise RefitError(f"--method=distill needs --{name}=PATH.")
    if method == "distill" and not is_required and value is not None:
      raise RefitError(
        f"--method=distill keeps the senses of --teacher_model; remove --{name}."
      )


def _build_from_inventory(
  inventory: Source, encoding: str, encoder_name: str, config: BuildConfig
) -> ContextualModel:
  if isinstance(inventory, str | os.PathLike):
    entries = user_entries.read_entries(inventory, encoding)
  elif not (entries := user_entries.parse_entries(inventory)):
    raise RefitError("inventory has no rows: give at least one sense.")
  if config.corpora:
    raise RefitError("config.corpora has WordNet's senses; remove --inventory.")
  config = dataclasses.replace(config, wordnet_examples=False, reader=False)
  encoder = refit.open_encoder(encoder_name, config)
  return from_inventory.build_model(encoder, config, entries)


def _list_sources(labeled_data: Source) -> list[Source]:
  """Accepts a file, a list of files, or one table of rows."""
  if isinstance(labeled_data, str | os.PathLike):
    return [labeled_data]
  is_list = isinstance(labeled_data, list | tuple)
  if is_list and all(isinstance(x, str | os.PathLike) for x in labeled_data):
    return list(labeled_data)
  return [labeled_data]


def _read_labels(
  sources: list[Source], encoding: str, generator: CandidateGenerator
) -> list[gold.GoldSet]:
  gold_sets = [gold.load_gold(x, encoding, None, generator) for x in sources]
  return [
    dataclasses.replace(x, labeled=gold.resolve_labels(x, generator))
    for x in gold_sets
  ]


def _open_base_model(
  model: Model | PathLike, has_labels: bool, build_flags: dict[str, bool]
) -> registry.SavedModel:
  """`build_flags` says which flags of a new build are set."""
  if conflict := next(filter(build_flags.get, build_flags), None):
    raise RefitError(f"--model is already built; remove {conflict}.")
  if not has_labels:
    raise RefitError("--model needs --labeled_data=FILE to adapt it to.")
  saved = _read_saved_model(model)
  if not isinstance(saved.sense_model, ContextualModel):
    raise RefitError(
      f"--model={model} has induced senses, which labels cannot name. Give a"
      " model from `refit build`."
    )
  return saved


def build(
  output: PathLike | None = None,
  method: str = "refit",
  encoder: PathLike | None = None,
  *,
  corpus: PathLike | None = None,
  inventory: Source | None = None,
  labeled_data: Source = (),
  base_weight: float | None = None,
  model: Model | PathLike | None = None,
  teacher_model: Model | PathLike | None = None,
  unlabeled_corpus: PathLike | None = None,
  encoding: str = "utf-8",
  inventory_encoding: str | None = None,
  text_field: str | None = None,
  overwrite: bool = False,
  checkpoint_seconds: float = 120,
  show_progress: bool = True,
  **config: Any,
) -> Model:
  """As `refit build`. Other keywords are `BuildConfig`'s fields.

  `labeled_data` is a file that `evaluate` reads, a list of them, or a table.
  """
  forking.check_jax_usable()
  given_config = configs.replace_fields(BuildConfig(), config)
  resolved_config = given_config.resolve_defaults(method, corpus is not None)
  name = build_configs.METHODS[method] if encoder is None else str(encoder)
  _check_distill_flags(
    method,
    {
      "teacher_model": teacher_model,
      "unlabeled_corpus": unlabeled_corpus,
      "corpus": corpus,
      "inventory": inventory,
    },
  )
  if jax.process_count() > 1 and method not in build_configs.PRESETS:
    raise RefitError(
      f"--method={method} trains no encoder, so it runs on one host. Remove"
      " --coordinator."
    )
  show_progress = show_progress and distributed.is_primary_process()
  options = corpora.ReaderOptions(encoding, text_field)
  sources, checkpointing = _list_sources(labeled_data), None
  if base_weight is not None and not sources:
    raise RefitError("--base_weight needs --labeled_data=FILE.")
  base_weight = user_data.resolve_base_weight(base_weight)
  if output is not None:
    registry.check_output(output, overwrite)
    if method in build_configs.PRESETS:
      path = checkpoints.get_checkpoint_path(output)
      checkpointing = checkpoints.Checkpointing(path, checkpoint_seconds)
  gold_sets = []
  if model is not None:
    build_flags = {
      "--method": method != "refit",
      "--encoder": encoder is not None,
      "--corpus": corpus is not None,
      "--inventory": inventory is not None,
      "the --config flags": given_config != BuildConfig(),
    }
    saved = _open_base_model(model, bool(sources), build_flags)
  elif inventory is None:
    # Read first, so that a bad file fails before a long build.
    generator = english.EnglishCandidates(princeton.load_wordnet())
    gold_sets = _read_labels(sources, encoding, generator)
    job = methods.Build(
      method, name, resolved_config, options, show_progress, checkpointing
    )
    if teacher_model is not None and unlabeled_corpus is not None:
      saved = job.build_student(
        _read_saved_model(teacher_model), unlabeled_corpus
      )
    else:
      saved = job.build_from_wordnet(corpus)
  elif corpus is not None or method != "refit":
    conflict = "--corpus" if method == "refit" else f"--method={method}"
    raise RefitError(
      f"--inventory builds with --method=refit, and no --corpus; remove {conflict}."
    )
  else:
    saved = registry.SavedModel(
      _build_from_inventory(
        inventory, inventory_encoding or encoding, name, resolved_config
      )
    )
  if sources:
    base = typing.cast(ContextualModel, saved.sense_model)
    gold_sets = gold_sets or _read_labels(sources, encoding, base.generator)
    adapted = user_data.adapt_model(base, gold_sets, base_weight)
    saved = saved._replace(sense_model=adapted)
  if not distributed.is_primary_process():
    return Model(saved)
  if output is not None:
    registry.write_model(output, saved, overwrite)
  if checkpointing:
    methods.discard_checkpoints(method, checkpointing.path)
  return Model(saved)
