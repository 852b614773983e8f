"""Word-in-Context (Loureiro and Jorge), for any sense model."""

from collections.abc import Iterator
import itertools
import json

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import harness
from experiments.lib import sources
from experiments.lib.measures import Mask
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax import api
from refit_jax.contextual.config import BuildConfig
from refit_jax.evaluation import statistics
from refit_jax.formats import registry
from refit_jax.formats import wic
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import leakage
from refit_jax.tasks import word_in_context
from refit_jax.tasks.word_in_context import Comparison
from refit_jax.text.occurrence import Pair
from refit_jax.training import lmms
from refit_jax.training import training_data

type Subset = tuple[int, ...]  # indices into `word_in_context.FEATURES`

_ALL_FEATURES = (0, 1, 2, 3)
_PLOTTED_SUBSETS = ((0,), (1,), _ALL_FEATURES)
_MIN_UNSEEN_PAIR_COUNT = 50


def _build_lmms(
  config: ConfigDict, data: Sources, pairs: list[Pair]
) -> SenseModel:
  settings = configs.from_config_dict(BuildConfig, config.build)
  encoder = lmms.open_encoder(config.encoder, settings)
  sense_ids = training_data.select_senses(
    data.wordnet, list(itertools.chain(*pairs))
  )
  model = lmms.build_model(
    encoder, settings, data.wordnet, data.load_semcor(), sense_ids, True
  )
  return sources.enable_encoder_cache(model, encoder)


def _open_model(
  config: ConfigDict, data: Sources, pairs: list[Pair]
) -> api.Model:
  """Rejects a model that may have been built from dev or test sentences."""
  if config.encoder:
    saved = registry.SavedModel(_build_lmms(config, data, pairs))
    model = api.Model(saved, data.wordnet)
  else:
    model = data.load_model(config.model)
  training = model.sense_model.training
  if training.get("config", {}).get("wordnet_examples"):
    if training.get(leakage.EXCLUSION_KEY) != leakage.RESERVED_NAME:
      raise RefitError(
        "This model was built from all of WordNet's examples, which include most"
        " of WiC's dev and test sentences. Build one with --method=refit, which"
        " omits those, or with --config.wordnet_examples=False."
      )
    # Raises if absent, as the examples among the training pairs must be found.
    data.wordnet.load_glosses()
  return model


def _read_split(
  config: ConfigDict, data: Sources, split: str
) -> tuple[list[Pair], np.ndarray]:
  """Returns the pairs and their labels."""
  rows = (
    wic.read_pairs(config[split]) if config[split] else data.load_wic(split)
  )
  labels = [label for _, label in rows]
  if split != "test" and (count := labels.count(None)):
    raise RefitError(f"Each {split} pair needs a label; {count:,} have none.")
  return [pair for pair, _ in rows], np.array(labels)


def select_stratified(labels: Mask, is_eligible: Mask) -> Mask:
  """Marks the most eligible rows that keep the proportions of all `labels`."""
  groups = [labels == label for label in np.unique(labels)]
  proportion = min((is_eligible[group].mean() for group in groups), default=0)
  rng, mask = np.random.default_rng(0), np.zeros(len(labels), bool)
  for group in groups:
    rows = rng.permutation(np.flatnonzero(group & is_eligible))
    mask[rows[: round(proportion * group.sum())]] = True
  return mask


def _compare_unseen(
  inventory: Inventory, pairs: list[Pair], labels: Mask
) -> tuple[Comparison, Mask] | None:
  """Compares the pairs that have no sentence of the model's training text.

  Features of the others are overconfident, and would bias a classifier. So would
  the labels of the remainder, which are skewed. Returns None if too few remain.
  """
  sources = word_in_context.find_training_sources(inventory, pairs)
  mask = select_stratified(labels, np.array([not s for s in sources], bool))
  if not mask.all() and mask.sum() < _MIN_UNSEEN_PAIR_COUNT:
    return None
  unseen = list(itertools.compress(pairs, mask))
  return word_in_context.compare_pairs(inventory, unseen), labels[mask]


def _fit_feature_subsets(
  train: Comparison, labels: Mask, dev: Comparison
) -> Iterator[tuple[Subset, np.ndarray]]:
  """Yields each subset of the cosines, and its classifier's output on `dev`."""
  for size in range(1, len(_ALL_FEATURES) + 1):
    for subset in itertools.combinations(_ALL_FEATURES, size):
      # Zeroed columns get no weight, and keep one shape for the compiler.
      mask = np.isin(_ALL_FEATURES, subset)
      weights = word_in_context.fit_logistic(train.cosines * mask, labels)
      yield subset, word_in_context.apply_logistic(weights, dev.cosines * mask)


def _format_subset(subset: Subset) -> str:
  return ", ".join(word_in_context.FEATURES[index] for index in subset)


def _plot_roc(
  workdir: Workdir,
  scores: dict[Subset, np.ndarray],
  dev: Comparison,
  gold: Mask,
) -> None:
  with workdir.open_plot("roc") as (axis,):
    for subset in _PLOTTED_SUBSETS:
      label = "all four" if subset == _ALL_FEATURES else _format_subset(subset)
      axis.plot(
        *statistics.compute_roc_curve(scores[subset], gold), label=label
      )
    rule_rates = [dev.same_concept[mask].mean() for mask in (~gold, gold)]
    axis.plot(*rule_rates, "k*", label="rule")
    axis.set(xlabel="False positive rate", ylabel="True positive rate")
    axis.legend()


def _write_predictions(workdir: Workdir, split: str, predictions: Mask) -> None:
  """Writes the formats of WiC's own scorer and of SuperGLUE."""
  labels = predictions.tolist()
  workdir.write_file(
    f"predictions/{split}.txt", "".join("FT"[x] + "\n" for x in labels)
  )
  rows = ({"idx": i, "label": str(x).lower()} for i, x in enumerate(labels))
  workdir.write_file(
    f"predictions/{split}.jsonl",
    "".join(json.dumps(row) + "\n" for row in rows),
  )


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  (train_pairs, train_labels), (dev_pairs, dev_labels), (test_pairs, _) = (
    _read_split(config, data, split) for split in ("train", "dev", "test")
  )
  model = _open_model(config, data, [*train_pairs, *dev_pairs, *test_pairs])
  inventory, classifier = model.pair_inventory, model.saved.same_classifier
  is_unseen = word_in_context.check_unseen(inventory, dev_pairs)
  comparisons = {
    split: word_in_context.compare_pairs(inventory, pairs)
    for split, pairs in (("dev", dev_pairs), ("test", test_pairs))
  }
  dev = Comparison(*(column[is_unseen] for column in comparisons["dev"]))
  gold = dev_labels[is_unseen]
  lemmas = [
    (target.lemma or target.word).lower()
    for target, _ in itertools.compress(dev_pairs, is_unseen)
  ]
  covered_count = (dev.is_comparable & dev.has_sense_vectors).sum()
  coverage: Row = {
    "Pairs with all vectors": f"{covered_count} of {len(gold)}",
    "Left out as training text": int((~is_unseen).sum()),
  }

  def score_system(name: str, predictions: Mask, scores: np.ndarray) -> Row:
    false_rates, true_rates = statistics.compute_roc_curve(scores, gold)
    return {
      "System": name,
      "Dev accuracy": statistics.estimate_accuracy(predictions == gold, lemmas),
      "AUC": round(100 * float(np.trapezoid(true_rates, false_rates)), 1),
    }

  outputs = {
    "Rule: the same synset": word_in_context.predict_same(dev, None)[:2]
  }
  if classifier:
    outputs["The model's own classifier, as in `refit same`"] = (
      word_in_context.predict_same(dev, classifier)[:2]
    )
  subset_tables, fitted_count = {}, 0
  if unseen_train := _compare_unseen(inventory, train_pairs, train_labels):
    fitted_count = len(unseen_train[1])
    classifier = word_in_context.fit_classifier(*unseen_train)
    subset_scores = dict(_fit_feature_subsets(*unseen_train, dev))
    paper_scores = subset_scores[_ALL_FEATURES]
    outputs |= {
      "Classifier: the four similarities": (paper_scores >= 0.5, paper_scores),
      "Classifier: with closeness and overlap": word_in_context.predict_same(
        dev, classifier
      )[:2],
    }
    subset_tables["The classifier on each subset"] = [
      score_system(_format_subset(subset), scores >= 0.5, scores)
      for subset, scores in subset_scores.items()
    ]
    _plot_roc(workdir, subset_scores, dev, gold)
  for split, comparison in comparisons.items():
    predictions = word_in_context.predict_same(comparison, classifier)[0]
    _write_predictions(workdir, split, predictions)
  systems = [
    score_system(name, *output) | coverage for name, output in outputs.items()
  ]
  fitting: Row = {
    "Training pairs": len(train_pairs),
    "Used for fitting": fitted_count,
    "Selection": "Those outside the model's training text, stratified by label"
    if fitted_count
    else "None: too few are outside the model's training text",
    "Predictions are from": systems[-1]["System"],
  }
  workdir.write_report(
    {"WiC": systems, **subset_tables, "The fitted classifiers": [fitting]}
  )


if __name__ == "__main__":
  harness.main("wic", run_experiment)
