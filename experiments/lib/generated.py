"""Synthetic data, so that every experiment can run offline in seconds.

A sentence samples its words from one topic. A few words belong to two topics, and
so have two senses. They are English words, so that WordNet's keys can label them.
"""

from collections.abc import Callable
import dataclasses
import functools
import itertools
import json
import pathlib
from typing import Any

import numpy as np
lazy from safetensors import numpy as safetensors
lazy import tokenizers

from experiments.configs import common
from experiments.lib import sources
from refit_jax import api
from refit_jax.contextual.model import ContextualModel
from refit_jax.evaluation import benchmarks
from refit_jax.formats import locations
from refit_jax.formats import wic
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.lexicon import wordnet
from refit_jax.storage import atomic
from refit_jax.text import tagged_documents
from refit_jax.text.occurrence import LabeledOccurrence
lazy from refit_jax.training import refit

TOPICS = {
  "bank%1:17:01::": "river shore mud water reed stream flood canoe",
  "bank%1:14:00::": "money loan interest credit cash deposit debt teller",
  "bass%1:07:01::": "music guitar chord drum song melody tune rhythm",
  "bass%1:13:02::": "fish dinner fillet grill lemon salt sauce plate",
  "plant%1:06:01::": "factory steel worker machine shift boiler coal crane",
  "plant%1:03:00::": "leaf root seed flower soil garden stem petal",
}
_FUNCTION_WORDS = ("the", "of", "and", "to")
_SENTENCE_LENGTH = 14
SMOKE_TRAINING: dict[str, Any] = {
  "dim": 16,
  "senses": 4,
  "epochs": 3,
  "window": 5,
  "subsample": 0.0,
  "holdout": 0.05,
}


def _generate_sentence(
  rng: np.random.Generator, key: str, instance_id: str
) -> list[tagged_documents.Token]:
  words = rng.choice([*TOPICS[key].split(), *_FUNCTION_WORDS], _SENTENCE_LENGTH)
  tokens = list(map(tagged_documents.Token, words.tolist()))
  lemma = key.partition("%")[0]
  tokens[_SENTENCE_LENGTH // 2] = tagged_documents.Token(
    lemma, instance_id, lemma, "n", (key,)
  )
  return tokens


def generate_occurrences(
  seed: int, count: int, prefix: str = "d"
) -> list[LabeledOccurrence]:
  """Generates one document of `count` sentences, each with one labeled target."""
  rng = np.random.default_rng(seed)
  keys = rng.choice(list(TOPICS), count).tolist()
  return tagged_documents.list_targets(
    _generate_sentence(rng, key, f"{prefix}{seed}.s{index}.t0")
    for index, key in enumerate(keys)
  )


def generate_corpus(sentence_count: int = 2500) -> str:
  return generate_occurrences(0, sentence_count)[0].occurrence.text + "\n"


def write_encoder(
  directory: pathlib.Path, layers: int = 4, dim: int = 32
) -> None:
  """Writes a BERT with random weights, whose attention still mixes in context."""
  words = " ".join(
    [*TOPICS.values(), *_FUNCTION_WORDS, "bank bass plant - ,"]
  ).split()
  tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, "##s"]
  vocabulary = dict(zip(tokens, itertools.count()))
  matrices = {
    "embeddings.word_embeddings": (len(tokens), dim),
    "embeddings.position_embeddings": (64, dim),
    "embeddings.token_type_embeddings": (2, dim),
  }
  norms = ["embeddings.LayerNorm"]
  for layer in map("encoder.layer.{}.".format, range(layers)):
    for name in ("self.query", "self.key", "self.value", "output.dense"):
      matrices[f"{layer}attention.{name}"] = (dim, dim)
    matrices[f"{layer}intermediate.dense"] = (2 * dim, dim)
    matrices[f"{layer}output.dense"] = (dim, 2 * dim)
    norms += [f"{layer}attention.output.LayerNorm", f"{layer}output.LayerNorm"]
  rng, tensors = np.random.default_rng(0), {}
  for name, shape in (matrices | dict.fromkeys(norms, (dim,))).items():
    scale = 0.02 if "position" in name or "type" in name else dim**-0.5
    tensors[f"{name}.weight"] = rng.normal(name in norms, scale, shape)
    if not name.endswith("_embeddings"):
      tensors[f"{name}.bias"] = rng.normal(0, 0.02, shape[0])
  config = {
    "model_type": "bert",
    "vocab_size": len(tokens),
    "hidden_size": dim,
    "intermediate_size": 2 * dim,
    "num_hidden_layers": layers,
    "num_attention_heads": 2,
    "max_position_embeddings": 64,
  }
  with atomic.stage_output(directory) as temporary_path:
    temporary_path.mkdir()
    tokenizers.BertWordPieceTokenizer(vocabulary).save(
      str(temporary_path / "tokenizer.json")
    )
    (temporary_path / "config.json").write_text(json.dumps(config))
    tensors = {name: t.astype(np.float32) for name, t in tensors.items()}
    safetensors.save_file(tensors, temporary_path / "model.safetensors")


def _generate_scws() -> list[benchmarks.RatedPair]:
  pairs = zip(
    generate_occurrences(1, 200), generate_occurrences(2, 200), strict=True
  )
  return [
    benchmarks.RatedPair(
      index, (a.occurrence, b.occurrence), 10.0 * (a.senses == b.senses)
    )
    for index, (a, b) in enumerate(pairs)
  ]


def _generate_raganato() -> list[LabeledOccurrence]:
  sets = enumerate(benchmarks.RAGANATO_SETS, 10)
  return [
    item
    for seed, name in sets
    for item in generate_occurrences(seed, 20, f"{name}.d")
  ]


def _generate_wic(split: str) -> list[wic.LabeledPair]:
  labeled = generate_occurrences(
    20 + ("train", "dev", "test").index(split), 200
  )
  labeled.sort(key=lambda item: item.occurrence.word)
  return [
    wic.LabeledPair(
      (a.occurrence, b.occurrence),
      None if split == "test" else a.senses == b.senses,
    )
    for a, b in itertools.batched(labeled, 2, strict=True)
  ]


def _generate_semcor() -> list[semcor.Document]:
  return [
    semcor.Document(f"d{seed}", True, generate_occurrences(seed, 60))
    for seed in range(30, 50)
  ]


@functools.cache
def _generate_glosses() -> wordnet.Glosses:
  lexicon, rng = princeton.load_wordnet(), np.random.default_rng(3)
  glosses = {}
  for key, words in TOPICS.items():
    example = " ".join(token.text for token in _generate_sentence(rng, key, ""))
    glosses[lexicon.synset_ids[lexicon.find_sense(key)]] = (
      f'{words}; "{example}"'
    )
  return lambda synset_id: glosses.get(synset_id, "")


def _load_relations() -> dict[str, np.ndarray]:
  hypernyms = princeton.load_wordnet().hypernyms
  return {"hypernyms": np.stack([hypernyms.segment_ids, hypernyms.values], 1)}


@functools.cache
def _load_wordnet() -> wordnet.WordNet:
  """Returns WordNet's senses, with generated glosses."""
  return dataclasses.replace(
    princeton.load_wordnet(),
    load_glosses=_generate_glosses,
    has_glosses=functools.partial(bool, True),
    load_relations=_load_relations,
  )


class Generated(sources.Sources):
  """Creates in `directory` any corpus, model or encoder that a config omits."""

  name = "generated"
  load_scws = staticmethod(functools.cache(_generate_scws))
  load_task7 = staticmethod(
    functools.cache(functools.partial(generate_occurrences, 4, 100))
  )
  load_raganato = staticmethod(functools.cache(_generate_raganato))
  load_wsi = staticmethod(lambda: generate_occurrences(5, 100))
  load_wic = staticmethod(_generate_wic)
  load_semcor = staticmethod(functools.cache(_generate_semcor))

  def __init__(self, directory: pathlib.Path):
    self._directory = directory

  @property
  def wordnet(self) -> wordnet.WordNet:
    return _load_wordnet()

  def _create_if_missing(
    self, name: str, write: Callable[[pathlib.Path], None]
  ) -> str:
    if not (path := self._directory / name).exists():
      write(path)
    return str(path)

  def resolve_corpus(self, path: str) -> str:
    return path or self._create_if_missing(
      "corpus.txt", lambda output: atomic.write_text(output, generate_corpus())
    )

  def resolve_encoder(self, name: str) -> str:
    return name or self._create_if_missing("encoder", write_encoder)

  def build_refit_model(self) -> ContextualModel:
    config = common.create_build_settings(True).resolve_defaults("refit")
    encoder = refit.open_encoder(self.resolve_encoder(""), config)
    sense_ids = self.wordnet.collect_sense_ids(
      ["bank", "bass", "plant", "river"]
    )
    return refit.build_model(
      encoder, config, self.wordnet, self.load_semcor(), sense_ids
    )

  def resolve_model_path(self, path: str) -> pathlib.Path:
    def train_model(output: pathlib.Path) -> None:
      api.train(
        self.resolve_corpus(""), output, show_progress=False, **SMOKE_TRAINING
      )

    return locations.resolve_directory(
      path or self._create_if_missing("model", train_model)
    )
