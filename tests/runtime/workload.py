"""Runs every compiled program of the package, and saves the results.

python -m tests.runtime.workload DIRECTORY [lower]

With `lower`, each program is also lowered for CUDA and TPU as it is first called.
"""

import functools
import json
import pathlib
import re
import sys

import jax
import numpy as np
import optax  # noqa: F401 (before `jit` is wrapped, as its programs are not ours)

# These load at first use, after `jit` is wrapped.
lazy from experiments.lib import generated
lazy import refit_jax
lazy from refit_jax.contextual import encoder_training
lazy from refit_jax.contextual import head
lazy from refit_jax.contextual import objective
lazy from refit_jax.contextual.config import BuildConfig
lazy from refit_jax.encoders import checkpoints
lazy from refit_jax.encoders import encoder as encoders
lazy from refit_jax.formats import registry
lazy from refit_jax.runtime.ragged import Ragged
lazy from refit_jax.tasks import word_in_context
lazy from refit_jax.text.spans import Span
lazy from refit_jax.training import finetune
lazy from refit_jax.training import reader
lazy from refit_jax.training.reader import corpora

RIVER, MONEY = "river shore mud [bank] water", "money loan [bank] cash"


def _wrap_jit(jit, report):
  """A `jax.jit` that counts the low-precision products of each call site."""

  @functools.wraps(jit)
  def wrap(function, **options):
    caller, compiled, calls = sys._getframe(1), jit(function, **options), []
    file = caller.f_code.co_filename
    if "refit_jax" not in file:
      return compiled
    location = f"{pathlib.Path(file).name}:{caller.f_lineno}"

    def call(*args):
      if not calls:
        calls.append(True)
        for platform in ("cuda", "tpu"):
          text = (
            compiled.trace(*args)
            .lower(lowering_platforms=(platform,))
            .as_text()
          )
          products = re.findall(r"dot_general.*", text)
          rounded = [
            p for p in products if "HIGHEST" not in p and "bf16" not in p
          ]
          report[location] = max(report.get(location, 0), len(rounded))
      return compiled(*args)

    return call

  return wrap


def _tune_encoder(directory):
  """Returns the validation losses around a few steps on two senses."""
  config = BuildConfig(
    layers=(2,), trained_layers=1, rank=2, tuning_epochs=1, batch_tokens=256
  ).resolve_defaults("finetune")
  checkpoint = checkpoints.open_checkpoint(directory)
  encoder = encoders.Encoder(checkpoint, (config.layers,), "float32")
  spans = [Span("mud " * n + "bank", 4 * n, 4 * n + 4) for n in range(40, 48)]
  rng, zeros, senses = np.random.default_rng(0), np.zeros(8, int), np.arange(2)
  gold = Ragged.from_lists([[index % 2] for index in range(8)])
  groups = Ragged.from_lengths(senses, [2])
  labels = objective.Labels(gold, zeros, zeros > 0, groups, senses, senses, 2)
  matrices = (rng.normal(size=(n, 4)) for n in (encoder.dim, 2, 1))
  dataset = finetune.create_dataset(spans, labels)
  scaler = head.Scaler(np.zeros(encoder.dim), np.ones(encoder.dim))
  loss = objective.Objective(
    scaler, objective.Synsets(np.eye(2), zeros[:2]), 0.3
  )
  trainer = encoder_training.Trainer(encoder, config, loss, dataset, dataset)
  _, curve = trainer.train(objective.Params(*matrices, np.float32(1)))
  return [point["loss"] for point in curve]


def _train_reader(model):
  """Returns the probabilities of the groups that a new reader gives "plant"."""
  words = [corpora.Word("the", " ", "function"), corpora.Word("plant", "", "n")]
  trained = reader.train_reader(model, [corpora.Document([words], True)])
  ((target,),) = trained.inventory.generator.read_texts(["the plant"])
  return [group.probability for group in target.groups]


def main():
  directory, report = pathlib.Path(sys.argv[1]), {}
  if sys.argv[2:]:
    jax.jit = _wrap_jit(jax.jit, report)
  toy, results = generated.Generated(directory), {}
  skipgram = refit_jax.load(toy.resolve_model_path(""))
  results["likelihood"] = skipgram.sense_model.training["heldout"]["model"]
  refit = refit_jax.Model(registry.SavedModel(toy.build_refit_model()))
  results["senses"] = refit.sense_model.table.vectors
  results["reader"] = _train_reader(refit.sense_model)
  occurrences = [labeled.occurrence for labeled in toy.load_task7()]
  (directory / "text").write_text(generated.generate_corpus(50))
  for name, model in (("bundled", refit_jax.load()), ("refit", refit)):
    results[f"{name} vectors"] = model.embed(occurrences)
    results[f"{name} choices"] = [
      r["probability"] for r in model.disambiguate(occurrences)
    ]
    results[f"{name} near"] = [
      n["similarity"] for n in model.neighbors(RIVER)["neighbors"]
    ]
    results[f"{name} pairs"] = [
      model.similarity(RIVER, MONEY, m)
      for m in refit_jax.core.similarity.MEASURES
    ]
    index = refit_jax.make_index(directory / "text", directory / name, model)
    results[f"{name} hits"] = [hit["score"] for hit in index.search(RIVER)]
  fitted = refit_jax.load(refit="lbfgs", lbfgs_penalty=30)
  results["fitted"] = fitted.embed(RIVER)
  results["fitted classifier"] = word_in_context.fit_logistic(
    np.arange(8.0).reshape(4, 2), np.array([False, True, False, True])
  )
  results["tuning losses"] = _tune_encoder(toy.resolve_encoder(""))
  greedy = generated.SMOKE_TRAINING | {"epochs": 1}
  refit_jax.train(toy.resolve_corpus(""), None, "greedy", **greedy)
  np.savez(directory / "results.npz", **results)
  (directory / "lowered.json").write_text(json.dumps(report))


if __name__ == "__main__":
  main()
