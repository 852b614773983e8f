"""Times batch refitting and similarity from text, against a NumPy loop."""

from collections.abc import Callable, Iterator
import functools
import warnings

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import costs
from experiments.lib import measures
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.text import spans


class NumpyBaseline:
  """The paper's equations, vectorized within an example but not across them."""

  def __init__(self, model: SkipGramModel):
    self._tokenizer, self._weights = model.tokenizer, model.weights
    self._nodes = model.weights.nodes.take(np.s_[:])
    self._senses = model.weights.senses.take(np.s_[:])
    self._paths, self._signs = model.weights.tree.compute_paths(
      np.arange(len(model.weights.words))
    )

  def _list_word_ids(self, text: str) -> list[int]:
    index = self._weights.index
    return [
      index[word] for word in self._tokenizer.find_words(text) if word in index
    ]

  def _refit_text(self, marked_text: str) -> np.ndarray:
    left, word, right = map(
      self._list_word_ids, marked_text.replace("]", "[").split("[")
    )
    context = left[-5:] + right[:5]
    sense_rows = slice(*self._weights.offsets[word[0] :][:2])
    senses, signs = self._senses[sense_rows], self._signs[context]
    logits = senses @ self._nodes[self._paths[context][signs != 0]].T
    log_likelihood = -np.logaddexp(0, -signs[signs != 0] * logits).sum(1)
    log_prior = np.log(self._weights.prior[sense_rows])
    scores = (log_likelihood + log_prior) / max(len(context), 1)
    weights = np.exp(scores - scores.max())
    return weights / weights.sum() @ senses

  def embed_texts(self, texts: list[str]) -> np.ndarray:
    return np.array([self._refit_text(text) for text in texts])

  def compute_similarities(self, pairs: list[tuple[str, str]]) -> np.ndarray:
    vectors = (map(self._refit_text, pair) for pair in pairs)
    return np.array([a @ b / np.sqrt((a @ a) * (b @ b)) for a, b in vectors])


def _iterate_marked_texts(model: SkipGramModel, data: Sources) -> Iterator[str]:
  for item in data.load_raganato():
    text, start, end = spans.get_sentence_span(item.occurrence)
    if text[start:end].lower() in model.weights.index and set("[]").isdisjoint(
      text
    ):
      yield f"{text[:start]}[{text[start:end]}]{text[end:]}"


def run_benchmark(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> Iterator[Row]:
  model = measures.apply_paper_options(data.load_model(config.model))
  if not isinstance(model.sense_model, SkipGramModel):
    return
  texts = list(_iterate_marked_texts(model.sense_model, data))
  # Adjacent rows would share a sentence, and so its tokenization.
  texts = np.random.default_rng(0).permutation(texts).tolist()
  pairs = list(zip(texts, texts[::-1], strict=True))
  baseline = NumpyBaseline(model.sense_model)
  tasks: list[tuple[str, Callable, Callable, list]] = [
    ("embed", model.embed, baseline.embed_texts, texts),
    ("similarity", model.similarity, baseline.compute_similarities, pairs),
  ]
  for name, function, baseline_function, batch in tasks:
    calls = [functools.partial(f, batch) for f in (function, baseline_function)]
    with warnings.catch_warnings(action="ignore"):
      (actual, cold_seconds), (expected, _) = map(costs.time_call, calls)
      timings = [
        [costs.time_call(c)[1] for c in calls] for _ in range(config.repeats)
      ]
    seconds, baseline_seconds = np.min(timings, 0)
    yield {
      "Task": name,
      "Rows/s": round(len(batch) / seconds),
      "First call": round(len(batch) / cold_seconds),
      "NumPy loop": round(len(batch) / baseline_seconds),
      "Ratio": round(baseline_seconds / seconds, 2),
      "Largest difference": f"{np.abs(actual - expected).max():.0e}",
    }
