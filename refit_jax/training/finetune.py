"""`--method=finetune`: as `--method=refit`, and the encoder is trained too.

1. Train the head on the frozen encoder, without the held-out documents.
2. Fine-tune both from there (Kumar et al., 2022), and encode the occurrences again.
3. On the held-out documents, fit the blend and the classifier of `same`.
4. Add those documents: to the sense means, or with `config.retrain` to steps 1
   and 2 as well. Blend each sense's vector, and quantize the table.
"""

from collections.abc import Sequence
import contextlib
import dataclasses
import pathlib
from typing import Any, NamedTuple

from jaxtyping import Int
import numpy as np

from refit_jax.contextual import blend as blends
from refit_jax.contextual import encoder_training
from refit_jax.contextual import model as contextual
from refit_jax.contextual import objective
from refit_jax.contextual.config import BuildConfig
from refit_jax.encoders import adaptation
from refit_jax.encoders import cache
from refit_jax.encoders.encoder import Encoder
from refit_jax.lexicon import semcor
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import progress
from refit_jax.storage import atomic
from refit_jax.storage.checkpoints import Checkpointing
from refit_jax.text.spans import Span
from refit_jax.training import refit

# The subdirectories of the checkpoints: for each of the two fine-tuning runs.
_VALIDATION_RUN, _FINAL_RUN = "validation", "final"
_CANDIDATE_COUNT = 32  # the gold senses, and a sample of the others
_TOKENS_PER_SPAN = 4
_COLUMNS_PER_SPAN = 4


class _Tuned(NamedTuple):
  head: refit.TrainedHead
  data: refit.EncodedOccurrences  # with the vectors of `head.encoder`
  curve: encoder_training.Curve


def create_dataset(
  spans: Sequence[Span], labels: objective.Labels
) -> encoder_training.Dataset:
  def create_targets(rows: np.ndarray, rng: np.random.Generator) -> Any:
    max_columns = _COLUMNS_PER_SPAN * len(rows)
    return labels.create_targets(rows, _CANDIDATE_COUNT, max_columns, rng)

  arrays = (labels.gold.values, labels.counts, labels.synset_rows)
  return encoder_training.Dataset(
    spans, labels.weights, create_targets, _TOKENS_PER_SPAN, arrays
  )


def _tune_encoder(
  builder: refit.Builder,
  frozen: refit.TrainedHead,
  data: refit.EncodedOccurrences,
  checkpointing: Checkpointing | None,
) -> _Tuned:
  """Trains on the rows of `data` that are not held out, and encodes all rows."""
  training, validation = (
    create_dataset(part.spans, builder.create_labels(part))
    for part in (data.training, data.held_out)
  )
  if checkpointing:
    name = _VALIDATION_RUN if validation.spans else _FINAL_RUN
    checkpointing = checkpointing._replace(path=checkpointing.path / name)
  trainer = encoder_training.Trainer(
    builder.encoder,
    builder.config,
    objective.Objective(
      frozen.scaler, builder.synsets, builder.config.other_words
    ),
    training,
    validation if validation.spans else None,
    checkpointing,
    builder.show_progress,
  )
  with progress.time_stage("Fine-tuning", builder.show_progress):
    params, curve = trainer.train(frozen.params)
  arrays = adaptation.compress_difference(trainer.trained_layers, params.layers)
  encoder = dataclasses.replace(
    builder.encoder,
    checkpoint=builder.encoder.checkpoint.add_difference(arrays),
  )
  with progress.time_stage("Encoding again", builder.show_progress):
    vectors = cache.encode_uncached(encoder, data.spans, builder.show_progress)
  head = refit.TrainedHead(encoder, frozen.scaler, params.head)
  return _Tuned(head, data._replace(vectors=vectors), curve)


def build_model(
  encoder: Encoder,
  config: BuildConfig,
  wordnet: WordNet,
  documents: list[semcor.Document],
  sense_ids: Int[np.ndarray, " n"],
  show_progress: bool = False,
  checkpointing: Checkpointing | None = None,
) -> contextual.ContextualModel:
  """With `checkpointing`, an interrupted build resumes, to the same model."""
  builder, data = refit.encode_inputs(
    encoder, config, wordnet, documents, sense_ids, show_progress
  )
  blend, tuned = blends.Blend(), None
  record: dict[str, Any] = {"method": "finetune"}
  if data.can_validate:
    validator = builder.exclude_held_out(data)
    frozen = validator.train_head(data.training)
    _, _, record["frozen_heldout"] = validator.calibrate_head(frozen, data)
    tuned = _tune_encoder(validator, frozen, data, checkpointing)
    blend, validation_record = validator.validate_head(tuned.head, tuned.data)
    record |= {"curve": tuned.curve, **validation_record}
  if config.retrain or not tuned:
    data = data._replace(held_out_mask=np.zeros(len(data.labeled), bool))
    frozen = builder.train_head(data)
    tuned = _tune_encoder(builder, frozen, data, checkpointing)
  model = builder.assemble_model(
    tuned.head, tuned.data, blend, sense_ids, record
  )
  return dataclasses.replace(model, table=model.table.quantize())


def discard_checkpoints(path: pathlib.Path) -> None:
  """Keeps any other file in `path`."""
  for name in (_VALIDATION_RUN, _FINAL_RUN):
    atomic.discard_output(path / name)
  with contextlib.suppress(OSError):
    path.rmdir()
