"""`--inventory`: a contextual model whose own senses are a user's entries."""

from collections.abc import Sequence
import dataclasses
import itertools

import numpy as np

from refit_jax.contextual import head as heads
from refit_jax.contextual import model as contextual
from refit_jax.contextual.config import BuildConfig
from refit_jax.encoders.encoder import Encoder
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime.options import Options
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.tasks import inventories
from refit_jax.text import spans

_SCALER_WORD_COUNT = 5000
# Fitted on one-example senses of held-out SemCor, with no trained head.
_TEMPERATURE = 0.13


def build_model(
  encoder: Encoder,
  config: BuildConfig,
  entries: Sequence[Entry],
  embed: contextual.Embed | None = None,
) -> contextual.ContextualModel:
  """Reads no text but the entries'. `embed` replaces `encoder.encode`."""
  generator = contextual.create_generator(entries)
  embed = embed or encoder.encode
  sense_ids = np.arange(len(generator.lexicon), dtype=np.int32)
  # The scaler needs many vectors, so it is fitted on every word of the examples.
  texts = dict.fromkeys(
    spans.get_passage_span(example).text
    for sense_id in sense_ids.tolist()
    for example in generator.locate_examples(sense_id)
  )
  tokenizer = protocol.Language().tokenizer
  words = (
    spans.Span(text, *span)
    for text in texts
    for span in tokenizer.find_spans(text) or [(0, len(text))]
  )
  sample = embed(list(itertools.islice(words, _SCALER_WORD_COUNT)))
  blocks = {contextual.REFITTED: encoder.dim}
  empty_model = contextual.ContextualModel(
    contextual.SenseVectors(np.zeros((0, encoder.dim)), blocks, sense_ids[:0]),
    generator,
    encoder.record,
    embed,
    {
      "method": "refit",
      "inventory": True,
      "config": dataclasses.asdict(dataclasses.replace(config, matcher=False)),
    },
    _TEMPERATURE,
    Options(),
    heads.Head(heads.fit_scaler(sample)),
  )
  inventory = inventories.UserInventory(empty_model, generator.lexicon.entries)
  vectors = batch_ops.normalize_rows(inventory.get_vectors(sense_ids))
  table = contextual.SenseVectors(vectors.astype(np.float16), blocks, sense_ids)
  return dataclasses.replace(empty_model, table=table)
