"""Gives a model the senses of another wordnet, through its links to WordNet 3.0."""

import dataclasses
import functools

from jaxtyping import Float, Int
import numpy as np

from refit_jax.contextual import blend as blends
from refit_jax.contextual import model as contextual
from refit_jax.contextual import propagation
from refit_jax.contextual import scoring
from refit_jax.contextual.model import ContextualModel
from refit_jax.encoders import records
from refit_jax.formats import registry
from refit_jax.lexicon import princeton
from refit_jax.lexicon.candidates import multilingual
from refit_jax.lexicon.linked import LinkedWordNet
from refit_jax.lexicon.user_entries import Entry
from refit_jax.runtime import ragged
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import batch_ops
from refit_jax.storage import caching
from refit_jax.tasks import inventories
from refit_jax.tasks import leakage

BUILD_COMMAND = (
  "refit build --method=finetune --encoder=FacebookAI/xlm-roberta-base"
  " --output=multilingual"
)
_CACHE_VERSION = 2
# Of a lexicon's own counts, and of English ones. For the second, a higher power
# suits running text, and a lower one suits dictionary examples.
_OWN_COUNT_POWER, _ENGLISH_COUNT_POWER = blends.Blend().count_power, 0.15
_BLOCK_SIZE = 16384


def _create_english_error(wordnet: LinkedWordNet) -> RefitError:
  return RefitError(
    f"The model reads English alone, and {wordnet.name} has the language"
    f" {wordnet.language!r}. Make a multilingual model with `{BUILD_COMMAND}`,"
    " and give --model=multilingual."
  )


def _average_rows(
  vectors: np.ndarray, rows: ragged.Ragged, widths: tuple[int, ...]
) -> Float[np.ndarray, "rows dim"]:
  """Returns each row's normalized mean of `vectors`; zeros if it is empty."""
  indices = np.arange(len(rows.values))
  matrix = propagation.create_mean_matrix(
    rows.segment_ids, indices, (len(rows), len(indices))
  )
  return scoring.normalize_blocks(matrix @ vectors, widths)


def _average_links(
  table: contextual.SenseVectors, links: Int[np.ndarray, " n"]
) -> Float[np.ndarray, "n dim"]:
  """Returns the mean sense of each synset of WordNet 3.0; zeros for -1."""
  members = princeton.load_wordnet().by_synset.take(np.maximum(links, 0))
  vectors = table.get_vectors(members.values)
  return _average_rows(vectors, members, table.widths) * (links >= 0)[:, None]


def _list_entries(
  generator: multilingual.WordNetCandidates,
  wordnet: LinkedWordNet,
  synset_ids: list[int],
) -> list[Entry]:
  entries = []
  for synset_id in synset_ids:
    sense_id = wordnet.select_member(synset_id)
    examples = multilingual.locate_examples(generator, synset_id)
    entries.append(
      Entry(
        str(synset_id),
        wordnet.get_forms(sense_id)[0],
        wordnet.get_pos(sense_id),
        wordnet.get_definition(synset_id),
        examples=tuple(example for _, example in examples),
      )
    )
  return entries


def _embed_unlinked(
  model: ContextualModel,
  entries: list[Entry],
  relatives: Float[np.ndarray, "entries dim"],
) -> Float[np.ndarray, "entries dim"]:
  """Adds `relatives` to the vector that each entry has in a user's inventory."""
  added = inventories.UserInventory(model.with_options(sense_weight=0), entries)
  normalize = functools.partial(
    scoring.normalize_blocks, widths=model.table.widths
  )
  vectors = normalize(added.get_vectors(np.arange(len(entries))))
  return normalize(vectors + relatives)


def _compute_weights(
  model: ContextualModel, wordnet: LinkedWordNet
) -> Float[np.ndarray, " senses"]:
  """An English sense keeps its weight. Other synonyms divide a synset's count."""
  inventory, links = model.inventory, wordnet.sense_links
  if wordnet.metadata["has_counts"]:
    weights = (wordnet.counts + 1) ** _OWN_COUNT_POWER
  else:
    synonym_counts = wordnet.by_synset.lengths[wordnet.synset_ids]
    weights = ((wordnet.counts + 1) / synonym_counts) ** _ENGLISH_COUNT_POWER
  return np.select(
    [links >= 0, wordnet.synset_links[wordnet.synset_ids] >= 0],
    [inventory.get_weights(links), weights],
    inventory.convert_counts(wordnet.counts),
  )


def _compute_arrays(
  model: ContextualModel, wordnet: LinkedWordNet
) -> dict[str, np.ndarray]:
  table, links = model.table, wordnet.synset_links
  synset_vectors = np.concat(
    [
      _average_links(table, links[start : start + _BLOCK_SIZE]).astype("f2")
      for start in range(0, len(links), _BLOCK_SIZE)
    ]
  )
  unlinked_ids = np.flatnonzero(links < 0).tolist()
  generator = multilingual.create_generator(wordnet)
  if entries := _list_entries(generator, wordnet, unlinked_ids):
    related = ragged.Ragged.from_lists(
      [wordnet.related[s] for s in unlinked_ids]
    )
    related_vectors = synset_vectors[related.values].astype(np.float32)
    synset_vectors[unlinked_ids] = _embed_unlinked(
      model, entries, _average_rows(related_vectors, related, table.widths)
    )
  vectors = synset_vectors[wordnet.synset_ids]
  is_listed = wordnet.sense_links >= 0
  vectors[is_listed] = table.get_vectors(wordnet.sense_links[is_listed])
  has_vector = batch_ops.compute_nonzero_mask(vectors)
  examples = [example for entry in entries for example in entry.examples]
  return {
    "vectors": vectors[has_vector],
    "sense_ids": np.flatnonzero(has_vector).astype(np.int32),
    "weights": _compute_weights(model, wordnet).astype(np.float32),
    "digests": np.union1d(
      model.training_digests, leakage.hash_targets(examples)
    ),
  }


def _link_contextual(
  model: ContextualModel, wordnet: LinkedWordNet
) -> ContextualModel:
  if (lexicon := model.generator.lexicon).name != princeton.load_wordnet().name:
    raise RefitError(
      f"The model has the senses of another lexicon ({lexicon.name}). --lexicon"
      " needs a model that was built from WordNet 3.0."
    )
  if wordnet.language != "en":
    if "vocabulary_size" not in model.encoder:  # in a model of format 1
      size = records.open_record(model.encoder).record["vocabulary_size"]
      record = model.encoder | {"vocabulary_size": size}
      model = dataclasses.replace(model, encoder=record)
    if not model.is_multilingual:
      raise _create_english_error(wordnet)
  fingerprint = registry.compute_fingerprint(model)
  arrays = caching.load_arrays(
    "linked senses",
    f"{_CACHE_VERSION} {fingerprint} {wordnet.version}",
    functools.partial(_compute_arrays, model, wordnet),
  )
  if not len(arrays["sense_ids"]):
    raise RefitError(
      f"The model has no vector for any synset of {wordnet.name}. Build it"
      " without --corpus."
    )
  return dataclasses.replace(
    model,
    table=contextual.SenseVectors(
      arrays["vectors"], model.table.blocks, arrays["sense_ids"]
    ),
    generator=multilingual.create_generator(wordnet),
    sense_weights=arrays["weights"],
    training_digests=arrays["digests"],
  )


def link_model(
  saved: registry.SavedModel, wordnet: LinkedWordNet
) -> registry.SavedModel:
  """A model with induced senses refits the glosses of `wordnet` on demand."""
  model = saved.sense_model
  if saved.wordnet and saved.wordnet.version == wordnet.version:
    return saved
  if isinstance(model, ContextualModel):
    model = _link_contextual(model, wordnet)
  elif model.language.is_english and wordnet.language != "en":
    raise _create_english_error(wordnet)
  return saved._replace(sense_model=model, wordnet=wordnet, wordnet_table=None)
