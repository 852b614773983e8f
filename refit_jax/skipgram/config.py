"""Training settings. A None is resolved from the method and the corpus size."""

import dataclasses
import math
from typing import Any

from refit_jax.runtime.configs import define_setting
from refit_jax.runtime.errors import RefitError
from refit_jax.text import tokens

METHODS = ("adagram", "greedy")


@dataclasses.dataclass(frozen=True)
class TrainConfig:
  """Each field is a `--config.NAME` flag of `refit train`."""

  dim: int = define_setting(100, "Dimension of the vectors.")
  senses: int | None = define_setting(None, "Maximum senses per word.")
  alpha: float = define_setting(0.25, "AdaGram: higher gives more senses.")
  min_count: int | None = define_setting(
    None, "Less frequent words are ignored."
  )
  polysemy_count: int | None = define_setting(
    None, "Greedy: less frequent words get one sense."
  )
  min_sense_count: float = define_setting(
    2.0, "AdaGram: senses with fewer occurrences are dropped."
  )
  window: int | None = define_setting(None, "Maximum context words per side.")
  min_window: int | None = define_setting(
    None, "The minimum, with shrink_windows."
  )
  shrink_windows: bool = define_setting(
    True, "Sample each center word's window size."
  )
  subsample: float | None = define_setting(
    None, "Words above this relative frequency are subsampled; 0 for none."
  )
  epochs: int | None = define_setting(None, "Passes over the corpus.")
  seed: int = define_setting(0, "Random seed.")
  learning_rate: float = define_setting(
    0.025, "Of the vectors; it decays to 0."
  )
  count_rate: float = define_setting(
    0.025, "AdaGram: the learning rate of the sense counts."
  )
  sense_damping: float | None = define_setting(
    None, "Damps the update of a sense that is frequent in a batch."
  )
  node_damping: float | None = define_setting(
    None, "The same for the tree's nodes."
  )
  init_count: float = define_setting(
    1.0, "AdaGram: the first sense's initial count; 0 for the word's frequency."
  )
  sense_threshold: float = define_setting(
    1e-10, "Senses with a lower posterior are not updated."
  )
  token_pattern: str = define_setting(
    tokens.WORD, "A regular expression for a word."
  )
  lowercase: bool = define_setting(
    True, "Fold case, in training and in queries."
  )
  max_tokens: int = define_setting(0, "Maximum tokens to read; 0 for all.")
  holdout: float = define_setting(
    0.01, "Fraction of the text held out for scoring, up to 100,000 tokens."
  )
  tiles_per_step: int = define_setting(
    16, "Batch size; a tile is up to 32 words."
  )

  def __post_init__(self) -> None:
    nonnegative_fields = {
      "subsample",
      "seed",
      "min_sense_count",
      "init_count",
      "sense_threshold",
      "max_tokens",
      "holdout",
    }
    for name, value in vars(self).items():
      if value is None or isinstance(value, bool | str):
        continue
      if not 0 <= value < math.inf or (
        value == 0 and name not in nonnegative_fields
      ):
        expected = "0 or more" if name in nonnegative_fields else "more than 0"
        raise RefitError(f"config.{name} must be {expected}, not {value}.")
    for name, limit in (
      ("count_rate", 0.9),
      ("holdout", 0.5),
      ("sense_threshold", 0.5),
      ("senses", 256),
      ("window", 100),
    ):
      if (value := getattr(self, name) or 0) > limit:
        raise RefitError(f"config.{name} must be at most {limit}, not {value}.")
    if self.window and self.min_window and self.min_window > self.window:
      raise RefitError(
        f"config.min_window must be at most config.window ({self.window}), not"
        f" {self.min_window}."
      )

  @property
  def tokenizer(self) -> tokens.Tokenizer:
    return tokens.Tokenizer(self.token_pattern, self.lowercase)


def resolve_config(
  config: TrainConfig, method: str, token_count: int
) -> dict[str, Any]:
  """Returns every setting, with each None resolved for `token_count` tokens."""
  is_greedy = method == "greedy"
  million_tokens = max(token_count, 1) / 1e6
  window = config.window or max(5 if is_greedy else 9, config.min_window or 1)
  defaults = {
    "senses": 20 if is_greedy else 30,
    "min_count": min(max(round(3 * million_tokens**0.45), 2), 20),
    # The paper's 20,000 in a corpus of about a billion tokens.
    "polysemy_count": max(round(20 * million_tokens), 500),
    "sense_damping": 0.05 if is_greedy else 0.015,
    # A higher value suits one sense, but delays new senses in a small corpus.
    "node_damping": 0.2 if config.senses == 1 and not is_greedy else 0.05,
    "window": window,
    "min_window": min(2 if is_greedy else 1, window),
    "subsample": max(round(1e-4 / million_tokens**0.5, 6), 1e-5),
    "epochs": min(max(round(8 / million_tokens**0.35), 1), 20),
  }
  settings = dataclasses.asdict(config)
  return settings | {k: v for k, v in defaults.items() if settings[k] is None}


def get_paper_config(method: str) -> TrainConfig:
  """White et al.'s settings.

  Their greedy model has `min_count` 250 and `polysemy_count` 20,000, for about a
  billion tokens. Here both are None, so they scale with the corpus.
  """
  if method == "greedy":
    return TrainConfig(
      senses=20, window=5, min_window=2, subsample=1e-5, epochs=1
    )
  return TrainConfig(
    senses=30,
    min_count=20,
    min_sense_count=0.0,
    window=9,
    subsample=1e-5,
    epochs=1,
  )
