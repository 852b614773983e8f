"""Settings of a contextual model's build."""

import dataclasses
from typing import Any

from refit_jax.runtime import configs
from refit_jax.runtime.configs import define_setting
from refit_jax.runtime.errors import RefitError

# Each method's default encoder.
METHODS = {
  "refit": "FacebookAI/roberta-base",
  "finetune": "FacebookAI/roberta-base",
  "distill": "sentence-transformers/all-MiniLM-L6-v2",
  "lmms": "google-bert/bert-base-uncased",
}
GLOSS_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
CORPORA = ("masc", "glosstag")
LMMS_ENCODER = "google-bert/bert-large-cased"
LMMS_LAYERS = (-1, -2, -3, -4)
LMMS_TEMPLATE = "{lemma} - {lemmas} - {definition}"

_CORPUS_MAX_OCCURRENCES = 30
_MINIMUMS = {
  "max_uses": 0,
  "window": 32,
  "dim": 1,
  "epochs": 1,
  "other_words": 0,
  "rare_weight": 0,
  "seed": 0,
  "trained_layers": 0,
  "rank": 0,
  "tuning_epochs": 1,
  "learning_rate": 0,
  "head_learning_rate": 0,
  "batch_tokens": 1,
  "dropout": 0,
  "unlabeled_words": 1,
}
_FINETUNE_DEFAULTS = {"window": 256, "head_learning_rate": 2e-4}
_DISTILL_DEFAULTS = {
  "window": 128,
  "learning_rate": 4e-4,
  "head_learning_rate": 1e-3,
  "dropout": 0.0,
}
# The defaults of each method that trains an encoder, by `config.preset`.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
  "finetune": {
    # Random masks cost a CPU about as much as the layers that they apply to.
    "cpu": {
      **_FINETUNE_DEFAULTS,
      "trained_layers": 8,
      "rank": 32,
      "tuning_epochs": 2,
      "batch_tokens": 2048,
      "dropout": 0.0,
      "retrain": False,
    },
    "gpu": {
      **_FINETUNE_DEFAULTS,
      "trained_layers": 0,
      "rank": 64,
      "tuning_epochs": 4,
      "batch_tokens": 4096,
      "dropout": 0.1,
      "retrain": True,
    },
  },
  "distill": {
    "cpu": {
      **_DISTILL_DEFAULTS,
      "tuning_epochs": 2,
      "batch_tokens": 2048,
      "unlabeled_words": 1_500_000,
    },
    "gpu": {
      **_DISTILL_DEFAULTS,
      "tuning_epochs": 5,
      "batch_tokens": 16384,
      "unlabeled_words": 12_000_000,
    },
  },
}
_WINDOW = 256
_LOW_RANK_LEARNING_RATE, _FULL_RANK_LEARNING_RATE = 4e-4, 4e-5
_HEAD_FIELDS = (
  *(
    "layers",
    "max_uses",
    "window",
    "gloss_encoder",
    "graph",
    "tagged_means",
    "dim",
  ),
  *("epochs", "other_words", "rare_weight", "seed", "store_encoder"),
  "corpora",
  "reader",
  "matcher",
)
_FIELDS_BY_METHOD = {
  "lmms": ("layers", "max_uses", "glosses", "gloss_template", "static"),
  "refit": _HEAD_FIELDS,
  "finetune": (
    *_HEAD_FIELDS,
    "preset",
    "learning_rate",
    *PRESETS["finetune"]["cpu"],
  ),
  "distill": (
    "preset",
    "seed",
    "corpora",
    "reader",
    "matcher",
    *PRESETS["distill"]["cpu"],
  ),
}


def _define_preset_setting(name: str, description: str) -> Any:
  values = "; ".join(
    f"{method}: {presets['cpu'][name]}, or {presets['gpu'][name]} on gpu"
    for method, presets in PRESETS.items()
    if name in presets["cpu"]
  )
  return define_setting(None, f"{description} ({values}).")


@dataclasses.dataclass(frozen=True)
class BuildConfig:
  """Each field is a `--config.NAME` flag of `refit build`.

  The method finetune also takes those of refit.
  """

  layers: tuple = define_setting(
    LMMS_LAYERS, "Summed; -1 is the top, 0 the input."
  )
  wordnet_examples: bool | None = define_setting(
    None, "Add WordNet's examples to the labeled occurrences. Off for lmms."
  )
  max_uses: int | None = define_setting(
    None, "Labeled occurrences per sense; 0 for all. 30 with --corpus."
  )
  precision: str = define_setting(
    "auto", "Of matrix products: float32, bfloat16 or auto."
  )

  window: int | None = define_setting(
    None,
    f"refit, distill: subword tokens in one forward pass ({_WINDOW}; distill:"
    f" {_DISTILL_DEFAULTS['window']}).",
  )
  gloss_encoder: str = define_setting(
    GLOSS_ENCODER, "refit: encodes the definitions; blank for --encoder itself."
  )
  graph: bool = define_setting(
    True, "refit: use related synsets' definitions too."
  )
  tagged_means: bool = define_setting(
    True, "refit: add the mean of a sense's labeled occurrences."
  )
  dim: int = define_setting(256, "refit: the dimension of the sense vectors.")
  epochs: int = define_setting(3, "refit: passes over the labeled occurrences.")
  other_words: float = define_setting(
    0.3, "refit: the weight of the loss against other words' senses."
  )
  rare_weight: float = define_setting(
    2.0, "refit: the calibration weight of senses other than the first."
  )
  corpora: str = define_setting(
    "", f"refit: labeled text to add to SemCor: any of {','.join(CORPORA)}."
  )
  reader: bool | None = define_setting(
    None,
    "refit, distill: train the reader, which finds the words and phrases of raw"
    " text. Off with --corpus.",
  )
  matcher: bool | None = define_setting(
    None,
    "refit, distill: fit the matcher, which scores an --inventory's definitions"
    " and examples. Off with --corpus.",
  )
  seed: int = define_setting(0, "refit: the random seed.")
  store_encoder: bool = define_setting(
    False, "refit: copy the encoder's weights into the model's directory."
  )

  preset: str = define_setting(
    "cpu", "finetune, distill: the defaults of their settings, cpu or gpu."
  )
  trained_layers: int | None = _define_preset_setting(
    "trained_layers", "How many of the top layers to train; 0 for all"
  )
  rank: int | None = _define_preset_setting(
    "rank", "The rank of each dense weight's change; 0 for full rank"
  )
  tuning_epochs: int | None = _define_preset_setting(
    "tuning_epochs", "Passes that train the encoder"
  )
  learning_rate: float | None = define_setting(
    None,
    f"finetune, distill: the encoder's peak rate ({_LOW_RANK_LEARNING_RATE};"
    f" finetune at full rank: {_FULL_RANK_LEARNING_RATE}).",
  )
  head_learning_rate: float | None = _define_preset_setting(
    "head_learning_rate", "The head's peak rate"
  )
  batch_tokens: int | None = _define_preset_setting(
    "batch_tokens", "Subword tokens in a step, over all devices"
  )
  dropout: float | None = _define_preset_setting(
    "dropout", "The dropout rate in the trained layers"
  )
  retrain: bool | None = _define_preset_setting(
    "retrain", "After validation, fine-tune again with the held-out documents"
  )
  unlabeled_words: int | None = _define_preset_setting(
    "unlabeled_words", "The most words to read from --unlabeled_corpus"
  )

  glosses: bool = define_setting(
    True, "lmms: add a block from each definition."
  )
  gloss_template: str = define_setting(
    LMMS_TEMPLATE, "lmms: the text of that block."
  )
  static: str = define_setting(
    "",
    "lmms: add a block of lemma vectors, from a word2vec file, a skip-gram"
    " model or 'bundled'.",
  )

  def __post_init__(self) -> None:
    for name, minimum in _MINIMUMS.items():
      value = getattr(self, name)
      if value is not None and not minimum <= value < 2**31:
        raise RefitError(
          f"config.{name} must be {minimum} or more, and below 2**31, not {value}."
        )
    if self.dim > 8192:
      raise RefitError(f"config.dim must be at most 8192, not {self.dim}.")
    if (self.rank or 0) > 1024:
      raise RefitError(
        f"config.rank must be at most 1024, not {self.rank}. 0 is full rank."
      )
    if (self.dropout or 0) >= 1:
      raise RefitError(f"config.dropout must be below 1, not {self.dropout}.")
    if unknown_names := sorted(set(self.corpus_names) - set(CORPORA)):
      raise RefitError(
        f"Unknown corpus {unknown_names[0]!r} in config.corpora: choose from"
        f" {', '.join(CORPORA)}. --labeled_data takes your own files."
      )
    if self.preset not in (names := PRESETS["finetune"]):
      raise RefitError(
        f"Unknown config.preset {self.preset!r}: choose {', '.join(names)}."
      )

  @property
  def max_tokens(self) -> int:
    return self.window or _WINDOW

  @property
  def corpus_names(self) -> list[str]:
    return sorted(set(self.corpora.replace(",", " ").split()))

  def resolve_defaults(self, method: str, quick: bool = False) -> BuildConfig:
    """Fills the fields that are None. Raises if another method's are set."""
    if method not in METHODS:
      raise RefitError(
        f"Unknown method {method!r}: choose {', '.join(METHODS)}."
      )
    for other, names in _FIELDS_BY_METHOD.items():
      for name in names:
        is_set = getattr(self, name) != getattr(BuildConfig, name)
        if is_set and name not in _FIELDS_BY_METHOD[method]:
          raise RefitError(f"config.{name} needs --method={other}.")
    defaults: dict[str, Any] = {
      "wordnet_examples": method != "lmms",
      "max_uses": _CORPUS_MAX_OCCURRENCES * quick,
      "window": _WINDOW,
      "reader": method != "lmms" and not quick,
      "matcher": method != "lmms" and not quick,
    }
    if method in PRESETS:
      defaults |= PRESETS[method][self.preset]
    if method == "finetune":
      defaults["learning_rate"] = (
        _FULL_RANK_LEARNING_RATE if self.rank == 0 else _LOW_RANK_LEARNING_RATE
      )
    return configs.replace_fields(
      self, {k: v for k, v in defaults.items() if getattr(self, k) is None}
    )
