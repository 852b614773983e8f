"""Trains AdaGram or the greedy model, and reports its size, cost and fit."""

import time
from typing import Any

from ml_collections.config_dict import ConfigDict

from experiments.lib import costs
from experiments.lib import harness
from experiments.lib import sources
from experiments.lib.workdirs import Workdir
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError
from refit_jax.skipgram.config import TrainConfig
from refit_jax.training import skipgram


def run_experiment(
  config: ConfigDict,
  workdir: Workdir,
  data: sources.Sources,
) -> None:
  output = workdir.path / "model"
  corpus = data.resolve_corpus(config.corpus)
  settings = configs.from_config_dict(TrainConfig, config)

  def run_training() -> dict[str, Any]:
    if output.exists():
      raise RefitError(
        f"{output} is from another config or corpus. Choose another"
        " --workdir, or delete that model."
      )
    start_time = time.perf_counter()
    model = skipgram.train_model(
      corpus, output, config.method, settings, encoding=config.encoding
    )
    return model.training | {
      "words": len(model.weights.words),
      "senses": model.senses.count,
      "seconds": time.perf_counter() - start_time,
      "peak_gb": costs.get_peak_memory() / 1e9,
    }

  cache_key = (config.to_dict(), sources.stamp_corpus(corpus))
  if not output.exists():
    workdir.clear_cached("train")
  results = workdir.compute_cached("train", cache_key, run_training)
  row = {
    "Method": config.method,
    **{
      name.title(): f"{results[name]:,}"
      for name in ("tokens", "words", "senses")
    },
    "Seconds": f"{results['seconds']:.0f}",
    "Peak GB": f"{results['peak_gb']:.2f}",
  }
  if heldout := results.get("heldout"):
    row["Held-out likelihood"] = f"{heldout['model']:.3f}"
    row["Unigram"] = f"{heldout['unigram']:.3f}"
  workdir.write_report({"Training": [row]}, results)


if __name__ == "__main__":
  harness.main("train", run_experiment)
