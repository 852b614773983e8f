"""A synset's input to the head: its definition, and those of related synsets."""

from jaxtyping import Float, Int
import numpy as np

from refit_jax.contextual import head as heads
from refit_jax.contextual import model
from refit_jax.contextual import propagation
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.sense_model import batch_ops
from refit_jax.text.spans import Span


def list_definition_spans(
  wordnet: wordnets.WordNet, synset_ids: Int[np.ndarray, " n"]
) -> list[Span]:
  """Returns each synset's text: its lemmas, then its definition."""
  glosses, spans = wordnet.load_glosses(), []
  for synset_id in synset_ids.tolist():
    lemmas = (
      wordnet.synset_lemmas[synset_id].replace(" ", ", ").replace("_", " ")
    )
    text = f"{lemmas}: {wordnets.extract_definition(glosses(synset_id))}"
    spans.append(Span(text, 0, len(text)))
  return spans


def compute_features(
  embed: model.Embed,
  wordnet: wordnets.WordNet,
  synset_ids: Int[np.ndarray, " n"],
  use_relations: bool,
) -> Float[np.ndarray, "n features"]:
  """Concatenates each synset's vector and a mean for each relation type.

  `synset_ids` must be ascending.
  """
  relations = wordnet.load_relations() if use_relations else {}
  pairs = [p[np.isin(p[:, 0], synset_ids)] for p in relations.values()]
  encoded_ids = np.unique(np.concat([synset_ids, *(p[:, 1] for p in pairs)]))
  vectors = embed(list_definition_spans(wordnet, encoded_ids))
  (mean, std), width = heads.fit_scaler(vectors), vectors.shape[1]
  units = batch_ops.normalize_rows((vectors - mean) / std)
  blocks = np.empty((len(synset_ids), 1 + len(pairs), width), np.float16)
  # Each component has a variance near 1, as in the head's other input.
  blocks[:, 0] = width**0.5 * units[encoded_ids.searchsorted(synset_ids)]
  for index, (sources, targets) in enumerate((p.T for p in pairs), 1):
    matrix = propagation.create_mean_matrix(
      synset_ids.searchsorted(sources),
      encoded_ids.searchsorted(targets),
      (len(synset_ids), len(encoded_ids)),
    )
    blocks[:, index] = width**0.5 * batch_ops.normalize_rows(matrix @ units)
  return blocks.reshape(len(synset_ids), -1)
