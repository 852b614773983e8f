"""The tables of the part "glossaries" of `experiments.oneshot`."""

from collections.abc import Iterator
import pathlib

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import glossaries
from experiments.lib import labeling
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from refit_jax.contextual.model import ContextualModel
from refit_jax.evaluation import statistics
from refit_jax.lexicon import masc
from refit_jax.runtime import paths
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.training.episodes import Term

_NOUNS, _PSEUDO_WORDS = "MASC nouns", "MASC pseudo-words"
_SPLIT_COUNT = 5  # into labeled text and tests

type TermSets = dict[str, list[Term]]


def _load_sets(config: ConfigDict, data: Sources) -> TermSets:
  if config.generated:
    nouns, _ = glossaries.sample_terms(data.wordnet, data.load_semcor())
    return {_NOUNS: nouns}
  sets = {}
  default_path = paths.get_data_directory() / "sciad/uses.jsonl"
  if config.sciad or default_path.exists():
    path = pathlib.Path(config.sciad or default_path).expanduser()
    sets["SciAD"] = glossaries.load_sciad(path)
  sets[_NOUNS], sets[_PSEUDO_WORDS] = glossaries.sample_terms(
    data.wordnet, masc.load_documents(data.wordnet)
  )
  return {n: glossaries.select_half(x, config.half) for n, x in sets.items()}


def _compare_systems(
  model: glossaries.System, baseline: glossaries.System, sets: TermSets
) -> Iterator[Row]:
  for name, terms in sets.items():
    for source, uses_examples in (("Definition", False), ("One example", True)):
      row: Row = {"Set": name, "Terms": len(terms), "Entry": source}
      for title, system in (("Model", model), ("Sentence encoder", baseline)):
        accuracy, error = glossaries.measure_choices(
          system, terms, uses_examples
        )
        area = glossaries.measure_detection(system, terms, uses_examples)
        row |= {f"{title}: accuracy": accuracy, f"{title}: AUC of none": area}
        if error:
          row[f"{title}: calibration error"] = error
      yield row


def _measure_added_senses(model: SenseModel, sets: TermSets) -> Iterator[Row]:
  for name in (_NOUNS, _PSEUDO_WORDS):
    if name in sets and isinstance(model, ContextualModel):
      recall, change = glossaries.measure_added_senses(
        model, sets[name], name == _PSEUDO_WORDS
      )
      yield {
        "Set": name,
        "Recall": recall,
        "Change in WordNet's senses": change,
      }


def _compare_labeling(
  model: SenseModel, sets: TermSets, round_size: int
) -> Iterator[Row]:
  """Labels go to the first set alone, which has the most occurrences of a term."""
  for index, (name, terms) in enumerate(sets.items()):
    splits = [labeling.Simulation(model, terms, n) for n in range(_SPLIT_COUNT)]
    lemmas = [*glossaries.list_lemmas(split.tests) for split in splits]
    initial = np.concat([x.score_inventory(x.inventory) for x in splits])
    methods = {
      "Self-training": (np.concat([x.self_train() for x in splits]), initial)
    }
    if not index:
      random = np.concat([x.label_randomly(round_size) for x in splits])
      active = np.concat([x.label_actively(round_size) for x in splits])
      count = labeling.ROUND_COUNT * round_size
      methods[f"{count} random labels"] = random, initial
      methods["As many by active learning, over random"] = active, random
    for method, (outcomes, baseline) in methods.items():
      yield {
        "Set": name,
        "Method": method,
        "Accuracy": statistics.estimate_accuracy(outcomes, lemmas),
        "Gain": statistics.estimate_gain(outcomes, baseline, lemmas),
      }


def create_tables(config: ConfigDict, data: Sources) -> dict[str, list[Row]]:
  model = data.load_model(config.glossary_model).sense_model
  model, sets = glossaries.enable_matcher_cache(model), _load_sets(config, data)
  baseline = glossaries.create_sentence_system(data, config.sentence_encoder)
  tables = {
    "Glossaries": _compare_systems(
      glossaries.create_model_system(model), baseline, sets
    ),
    "A sense added to WordNet from one example": _measure_added_senses(
      model, sets
    ),
    "From definitions and a corpus": _compare_labeling(
      model, sets, config.round_size
    ),
  }
  return {title: rows for title, x in tables.items() if (rows := list(x))}
