"""`--method=distill`: a small encoder that imitates a built model, its teacher.

1. Select words of unlabeled and labeled text, and encode them with the teacher.
2. Select definitions and sentences, and encode them with the pretrained student.
3. Train all the student's weights, and a head, on both.

The student keeps the teacher's sense vectors, prior and calibration.
"""

from collections.abc import Sequence
import dataclasses
import functools
import typing

import numpy as np

from refit_jax.contextual import distillation
from refit_jax.contextual import encoder_training
from refit_jax.contextual import head as heads
from refit_jax.contextual.config import BuildConfig
from refit_jax.contextual.model import ContextualModel
from refit_jax.encoders import cache
from refit_jax.encoders import checkpoints
from refit_jax.encoders import records
from refit_jax.encoders.encoder import Encoder
from refit_jax.lexicon import semcor
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import progress
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.storage.checkpoints import Checkpointing
from refit_jax.tasks import leakage
from refit_jax.text.occurrence import LabeledOccurrence
from refit_jax.training import student_data
from refit_jax.training import training_data
from refit_jax.training.student_data import Selection

_INHERITED_KEYS = ("blend", leakage.EXCLUSION_KEY)
_TOKENS_PER_SPAN = 3
_SCALER_SAMPLE_SIZE = 4096


def check_teacher(model: SenseModel) -> ContextualModel:
  if not (
    isinstance(model, ContextualModel)
    and isinstance(model.generator.lexicon, WordNet)
    and model.head
    and model.head.matrix is not None
  ):
    raise RefitError(
      "--teacher_model must be a model of a wordnet's senses, from `refit build`"
      " with --method=refit, finetune or distill."
    )
  return model


def open_student(name: str, config: BuildConfig) -> Encoder:
  checkpoint = checkpoints.open_checkpoint(name).mark_capitals()
  groups = distillation.select_layers(checkpoint.depth)
  return Encoder(checkpoint, groups, config.precision, config.max_tokens, " ")


def _list_texts(labeled: Sequence[LabeledOccurrence]) -> list[str]:
  return list(dict.fromkeys(item.occurrence.text for item in labeled))


@dataclasses.dataclass(frozen=True, eq=False)
class _Distiller:
  teacher: ContextualModel
  student: Encoder
  config: BuildConfig
  show_progress: bool

  @property
  def wordnet(self) -> WordNet:
    return typing.cast(WordNet, self.teacher.generator.lexicon)

  @functools.cached_property
  def _teacher_encoder(self) -> Encoder:
    return records.open_record(self.teacher.encoder, self.config.precision)

  @functools.cached_property
  def prior(self) -> np.ndarray:
    """Each sense's weight; 0 if the teacher has no vector for it."""
    weights, sense_ids = (
      np.zeros(len(self.wordnet)),
      self.teacher.table.sense_ids,
    )
    weights[sense_ids] = self.teacher.inventory.get_weights(sense_ids)
    return weights

  def _encode_targets(self, words: Selection, texts: Selection) -> np.ndarray:
    teacher = self._teacher_encoder
    topic_encoder = dataclasses.replace(self.student, groups=((-1,),))
    count, width = len(words.spans), max(teacher.dim, topic_encoder.dim)
    vectors = np.zeros((count + len(texts.spans), width), np.float16)
    for encoder, spans, rows in (
      (teacher, words.spans, vectors[:count]),
      (topic_encoder, texts.spans, vectors[count:]),
    ):
      rows[:, : encoder.dim] = cache.encode_cached(
        encoder, spans, self.show_progress
      )
    return vectors

  def create_dataset(
    self, words: Selection, texts: Selection
  ) -> encoder_training.Dataset:
    spans, forms, gold = student_data.join_selections([words, texts])
    vectors, word_count = self._encode_targets(words, texts), len(words.spans)
    form_rows, candidates = student_data.list_candidates(
      self.wordnet, forms, self.prior
    )
    table_rows = self.teacher.table.find_rows(candidates.ravel())
    table_rows = table_rows.reshape(candidates.shape).astype(np.int32)

    def create_targets(
      rows: np.ndarray, rng: np.random.Generator
    ) -> distillation.Targets:
      labels, candidate_rows = gold.take(rows), form_rows[rows]
      sense_ids = candidates[candidate_rows]
      matches = sense_ids[labels.segment_ids] == labels.values[:, None]
      is_gold = np.zeros(sense_ids.shape, bool)
      np.logical_or.at(is_gold, labels.segment_ids, matches)
      return distillation.Targets(
        vectors[rows], rows >= word_count, table_rows[candidate_rows], is_gold
      )

    teacher_digest = self._teacher_encoder.checkpoint.digest
    arrays = (
      gold.values,
      self.teacher.table.vectors,
      np.frombuffer(teacher_digest.encode(), np.uint8),
    )
    return encoder_training.Dataset(
      spans, np.ones(len(spans)), create_targets, _TOKENS_PER_SPAN, arrays
    )

  def create_training_set(
    self, texts: list[str], labeled: list[LabeledOccurrence]
  ) -> encoder_training.Dataset:
    rng = np.random.default_rng(self.config.seed)
    definitions = student_data.select_definitions(
      self.wordnet, self.teacher.table.sense_ids, rng
    )
    labeled_texts = _list_texts(labeled)
    all_texts = [*texts, *labeled_texts, *(x.text for x in definitions.spans)]
    words = student_data.join_selections(
      [
        student_data.select_labeled(self.wordnet, labeled),
        student_data.sample_words(all_texts, rng),
      ]
    )
    topics = student_data.select_topics([*texts, *labeled_texts])
    dataset = self.create_dataset(
      words, student_data.join_selections([definitions, topics])
    )
    return dataset._replace(spans=student_data.vary_case(dataset.spans, rng))

  def create_objective(self, words: Selection) -> distillation.Objective:
    sample = self.student.encode(words.spans[:_SCALER_SAMPLE_SIZE])
    table = self.teacher.table
    vectors = batch_ops.normalize_rows(table.get_vectors(table.sense_ids))
    return distillation.Objective(
      heads.fit_scaler(sample),
      typing.cast(heads.Head, self.teacher.head),
      vectors.astype(np.float16),
      np.log(self.prior[table.sense_ids], dtype=np.float32),
      1 / self.teacher.cosine_temperature,
    )


def build_model(
  student: Encoder,
  config: BuildConfig,
  teacher: ContextualModel,
  documents: list[semcor.Document],
  texts: list[str],
  show_progress: bool = False,
  checkpointing: Checkpointing | None = None,
) -> ContextualModel:
  """With `checkpointing`, an interrupted build resumes, to the same model."""
  distiller = _Distiller(teacher, student, config, show_progress)
  wordnet = distiller.wordnet
  documents, held_out = semcor.split_documents(documents)
  others = training_data.load_corpora(
    wordnet, config.corpus_names, show_progress
  )
  labeled = training_data.list_labeled(
    wordnet, documents, others, bool(config.wordnet_examples)
  )
  held_out_words = student_data.select_labeled(
    wordnet, training_data.list_labeled(wordnet, held_out, [], False)
  )
  with progress.time_stage("Encoding the targets", show_progress):
    training = distiller.create_training_set(texts, labeled)
    validation = distiller.create_dataset(
      held_out_words, student_data.select_topics([])
    )
  objective = distiller.create_objective(held_out_words)
  trainer = encoder_training.Trainer(
    student,
    config,
    objective,
    training,
    validation,
    checkpointing,
    show_progress,
    trains_embeddings=True,
  )
  rng = np.random.default_rng(config.seed)
  with progress.time_stage("Distilling", show_progress):
    params, curve = trainer.train(
      distillation.init_params(student.dim, objective.teacher_head, rng)
    )
  student = student.replace_params(
    encoder_training.apply_changes(student.load_trainable_params(), params),
    "float16",
  )
  # The student has seen what its teacher has, through the sense vectors.
  config = dataclasses.replace(
    config,
    wordnet_examples=config.wordnet_examples
    or teacher.training["config"]["wordnet_examples"],
  )
  digests = leakage.hash_targets(
    [item.occurrence for item in semcor.list_occurrences(others)]
  )
  record = {
    **{k: v for k, v in teacher.training.items() if k in _INHERITED_KEYS},
    "method": "distill",
    "config": dataclasses.asdict(config),
    "curve": curve,
    "unlabeled_words": sum(len(text.split()) for text in texts),
    "teacher": teacher.training,
  }
  table = teacher.table
  return dataclasses.replace(
    teacher,
    table=table.quantize() if table.scales is None else table,
    encoder=student.record,
    embed=student.encode,
    training=record,
    reader=None,  # the teacher's needs the teacher's encoder
    head=heads.Head(objective.scaler, params.head.head_matrix),
    training_digests=np.union1d(teacher.training_digests, digests),
  )
