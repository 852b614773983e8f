"""A complete sense model, in which each sense is a bag of cue words."""

import dataclasses

import numpy as np

from refit_jax import Options
from refit_jax.formats import registry
from refit_jax.runtime.ragged import Ragged
from refit_jax.sense_model import protocol
from refit_jax.sense_model.sense_table import SenseName
from refit_jax.sense_model.sense_table import SenseTable
from refit_jax.storage.serialization import Artifact


def score_senses(params, features, sense_vectors):
  return sense_vectors @ features


@dataclasses.dataclass(frozen=True, eq=False)
class CueModel(protocol.SenseModel):
  words: list[str]  # the word of each sense
  cues: list[str]  # the columns of `vectors`
  vectors: np.ndarray
  options: Options = Options()

  scorer = protocol.Scorer(score_senses)

  @property
  def senses(self):
    names = [SenseName(w, f"{w}#{i}") for i, w in enumerate(self.words)]
    return SenseTable(len(names), self.vectors.__getitem__, names.__getitem__)

  def encode(self, batch):
    bags = map(self.language.tokenizer.find_words, batch.texts)
    return protocol.Contexts(np.float32([np.isin(self.cues, b) for b in bags]))

  def find_candidates(self, batch):
    masks = [np.equal(self.words, target.word.lower()) for target in batch]
    ids = Ragged.from_lists(list(map(np.flatnonzero, masks)))
    prior = 1 / ids.lengths[ids.segment_ids]
    return protocol.Candidates(ids, self.vectors[ids.values], prior)

  def serialize(self):
    fields = {"family": "cues", "words": self.words, "cues": self.cues}
    fields["options"] = dataclasses.asdict(self.options)
    return Artifact(fields, {"vectors": self.vectors})


def deserialize_model(artifact):
  fields, arrays = artifact
  options = Options(**fields["options"])
  return CueModel(fields["words"], fields["cues"], arrays["vectors"], options)


registry.MODEL_TYPES["cues"] = deserialize_model
