"""Encodes the text of a user's entries on first use, so that loading is fast."""

import dataclasses
import functools

from jaxtyping import Float, Int
import numpy as np

from refit_jax.lexicon.candidates.headwords import HeadwordCandidates
from refit_jax.runtime import pickling
from refit_jax.sense_model import inventory
from refit_jax.sense_model import protocol
from refit_jax.sense_model.matching import Evidence
from refit_jax.tasks import batches
from refit_jax.text.occurrence import Occurrence
from refit_jax.text.occurrence import OccurrenceBatch

# A larger inventory uses the encoder cache, and loads without its checks.
MAX_SMALL_SIZE = 2000

# A text, and the headword whose senses it is refitted from; None for a descriptor.
type _Key = tuple[Occurrence, str | None]


@dataclasses.dataclass(frozen=True, eq=False)
class EncodedEntries(pickling.OmitsCachedProperties):
  """A copy with another `generator` shares `vectors`, and encodes only new text."""

  model: protocol.SenseModel
  generator: HeadwordCandidates
  vectors: dict[_Key, np.ndarray] = dataclasses.field(default_factory=dict)

  @functools.cached_property
  def _evidence(self) -> dict[tuple[int, bool], tuple]:
    """A row of `Evidence`, by sense id and `is_refitted`."""
    return {}

  def _select_headword(self, lemma: str) -> str:
    lexicon = self.generator.lexicon
    forms = [*lexicon.get_forms(s) for s in lexicon.get_sense_ids(lemma)]
    return inventory.select_headword(self.model, list(dict.fromkeys(forms)))

  def _list_texts(self, sense_id: int) -> list[Occurrence]:
    """The definition, if there is one, is first."""
    entry = self.generator.lexicon.entries[sense_id]
    definition = Occurrence(entry.definition, lemma=entry.lemma, pos=entry.pos)
    examples = (
      self.generator.locate_examples(sense_id) if entry.examples else []
    )
    return [definition] * bool(definition.text) + examples

  def _encode_block(self, keys: list[_Key], is_refitted: bool) -> np.ndarray:
    model, batch = self.model, OccurrenceBatch(text for text, _ in keys)
    if not is_refitted and (matcher := model.entry_matcher):
      use_cache = len(self.generator.lexicon) > MAX_SMALL_SIZE
      return matcher.describe_occurrences(batch, use_cache)
    lemmas = OccurrenceBatch(
      Occurrence("", lemma=headword, pos=text.pos) for text, headword in keys
    )
    return model.refit(model.encode(batch), model.find_candidates(lemmas))

  def _encode_senses(self, sense_ids: list[int], is_refitted: bool) -> None:
    lexicon, keys = self.generator.lexicon, {}
    select_headword = functools.cache(self._select_headword)
    for sense_id in sense_ids:
      lemma = lexicon.get_lemma(sense_id)
      headword = select_headword(lemma) if is_refitted else None
      keys[sense_id] = [(text, headword) for text in self._list_texts(sense_id)]
    pending = [k for row in keys.values() for k in row if k not in self.vectors]
    for block in batches.split_blocks(dict.fromkeys(pending)):
      vectors = self._encode_block(block, is_refitted)
      self.vectors.update(zip(block, vectors, strict=True))
    for sense_id, row in keys.items():
      examples = [self.vectors[key] for key in row]
      zeros = np.zeros_like(examples[0])
      has_definition = bool(lexicon.entries[sense_id].definition)
      self._evidence[sense_id, is_refitted] = (
        examples.pop(0) if has_definition else zeros,
        sum(examples, zeros),
        len(examples),
      )

  def get_evidence(
    self, sense_ids: Int[np.ndarray, " n"], is_refitted: bool = False
  ) -> Evidence:
    """Has the matcher's descriptors, or else refitted vectors."""
    ids, evidence = sense_ids.tolist(), self._evidence
    pending = [
      s for s in dict.fromkeys(ids) if (s, is_refitted) not in evidence
    ]
    self._encode_senses(pending, is_refitted)
    rows = (evidence[sense_id, is_refitted] for sense_id in ids)
    return Evidence(*map(np.array, zip(*rows, strict=True)))

  def get_vectors(
    self, sense_ids: Int[np.ndarray, " n"]
  ) -> Float[np.ndarray, "n dim"]:
    """Returns the mean of each sense's refitted definition and examples."""
    definitions, sums, counts = self.get_evidence(sense_ids, True)
    entries = self.generator.lexicon.entries
    counts += [bool(entries[s].definition) for s in sense_ids.tolist()]
    return ((definitions + sums) / counts[:, None]).astype(np.float32)
