"""Reads the data of each method that builds a wordnet's senses, and runs it."""

import dataclasses
import pathlib
import typing

import numpy as np

from refit_jax.contextual.config import BuildConfig
from refit_jax.contextual.model import ContextualModel
from refit_jax.encoders.encoder import Encoder
from refit_jax.formats import registry
from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import progress
from refit_jax.storage import atomic
from refit_jax.storage.checkpoints import Checkpointing
from refit_jax.text import corpus as corpora
from refit_jax.text.files import PathLike
from refit_jax.training import distill
from refit_jax.training import finetune
from refit_jax.training import lmms
from refit_jax.training import matcher
from refit_jax.training import pairs
from refit_jax.training import reader
from refit_jax.training import refit
from refit_jax.training import student_data
from refit_jax.training import training_data


@dataclasses.dataclass(frozen=True)
class Build:
  method: str
  encoder_name: str
  config: BuildConfig  # with its defaults resolved
  options: corpora.ReaderOptions
  show_progress: bool = False
  checkpointing: Checkpointing | None = None

  def _load_semcor(self) -> list[semcor.Document]:
    with progress.time_stage("Reading SemCor", self.show_progress):
      return semcor.load_documents()

  def _add_stages(self, saved: registry.SavedModel) -> registry.SavedModel:
    """Adds the parts that depend on the final encoder and head."""
    model = typing.cast(ContextualModel, saved.sense_model)
    if self.config.reader:
      model = reader.add_reader(model, self.show_progress)
    # A student must not keep its teacher's.
    model = dataclasses.replace(model, matcher=None)
    if self.config.matcher:
      model = matcher.add_matcher(model, self.show_progress)
    return saved._replace(sense_model=model)

  def open_encoder(self) -> Encoder:
    module = lmms if self.method == "lmms" else refit
    return module.open_encoder(self.encoder_name, self.config)

  def build_from_documents(
    self,
    encoder: Encoder,
    wordnet: WordNet,
    documents: list[semcor.Document],
    sense_ids: np.ndarray,
  ) -> registry.SavedModel:
    """The result has no reader and no matcher, whatever `config` has."""
    arguments = (encoder, self.config, wordnet, documents, sense_ids)
    match self.method:
      case "lmms":
        model = lmms.build_model(
          *arguments, self.show_progress, self.options.encoding
        )
      case "finetune":
        model = finetune.build_model(
          *arguments, self.show_progress, self.checkpointing
        )
      case _:
        model = refit.build_model(*arguments, self.show_progress)
    return registry.SavedModel(
      model, None, model.training.get(pairs.RECORD_KEY)
    )

  def build_from_wordnet(self, corpus: PathLike | None) -> registry.SavedModel:
    """With a `corpus`, builds only the senses of its words."""
    nltk_data.require_corpora("wordnet", "semcor")
    wordnet = princeton.load_wordnet()
    sense_ids = (
      np.arange(len(wordnet))
      if corpus is None
      else training_data.select_corpus_senses(wordnet, corpus, self.options)
    )
    saved = self.build_from_documents(
      self.open_encoder(), wordnet, self._load_semcor(), sense_ids
    )
    return self._add_stages(saved)

  def build_student(
    self, saved_teacher: registry.SavedModel, unlabeled_corpus: PathLike
  ) -> registry.SavedModel:
    teacher = distill.check_teacher(saved_teacher.sense_model)
    nltk_data.require_corpora("wordnet", "semcor")
    student = distill.open_student(self.encoder_name, self.config)
    texts = student_data.read_texts(
      unlabeled_corpus, self.options, self.config.unlabeled_words or 0
    )
    model = distill.build_model(
      student,
      self.config,
      teacher,
      self._load_semcor(),
      texts,
      self.show_progress,
      self.checkpointing,
    )
    return self._add_stages(saved_teacher._replace(sense_model=model))


def discard_checkpoints(method: str, path: pathlib.Path) -> None:
  if method == "distill":
    atomic.discard_output(path)
  else:
    finetune.discard_checkpoints(path)
