"""Sense induction by clustering: SemEval-2010, MASC, pseudo-words and one sense."""

from collections.abc import Sequence
from typing import Any

from ml_collections.config_dict import ConfigDict
import numpy as np
from scipy import stats

from experiments.lib import harness
from experiments.lib import induction_sets
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
import refit_jax
from refit_jax import api
from refit_jax.evaluation import statistics
from refit_jax.lexicon import masc

_SETS = ("semeval2010", "masc", "pseudo_words", "monosemous")
_SMOKE_RELATIVES = {"bank": ("canoe", "loan"), "bass": ("guitar", "fillet")}
_SMOKE_MONOSEMOUS = ["canoe", "loan", "guitar"]

type Labels = tuple[Sequence[Any], Sequence[Any]]  # gold and predicted


def _count_labels(labels: Labels) -> np.ndarray:
  return stats.contingency.crosstab(
    *map(statistics.encode_labels, labels)
  ).count


def compute_v_measure(labels: Labels) -> float:
  """The harmonic mean of homogeneity and completeness."""
  table = _count_labels(labels)
  marginal = stats.entropy(table.sum(0)) + stats.entropy(table.sum(1))
  return 2 - 2 * stats.entropy(table.ravel()) / marginal if marginal else 1.0


def compute_paired_f(labels: Labels) -> float:
  """The F-score of the pairs of occurrences that share a cluster."""
  table = _count_labels(labels)
  both, gold, predicted = (
    (sizes * (sizes - 1)).sum() for sizes in (table, table.sum(1), table.sum(0))
  )
  return 2 * both / max(gold + predicted, 1)


def is_rare_sense_found(labels: Labels) -> bool:
  """Whether a cluster has an F-score of 0.5 or more for the rarest sense."""
  table = _count_labels(labels)
  rare = table[table.sum(1).argmin()]
  return bool((4 * rare >= rare.sum() + table.sum(0)).any())


def _cluster_groups(
  model: api.Model, groups: induction_sets.Groups
) -> list[Labels]:
  rows = refit_jax.cluster_occurrences(
    [
      {"text": x.text, "start": x.start, "end": x.end, "lemma": name}
      for name, items in groups.items()
      for x in (item.occurrence for item in items)
    ],
    model,
    show_progress=True,
  )
  clusters = (str(row["cluster_id"]) for row in rows)
  return [
    ([item.senses[0] for item in items], [next(clusters) for _ in items])
    for items in groups.values()
  ]


def _score_set(name: str, words: list[Labels]) -> Row:
  row: Row = {"Set": name, "Words": len(words)}
  for title, values in (
    ("ARI x 100", [statistics.compute_adjusted_rand_index(*w) for w in words]),
    ("V-measure", list(map(compute_v_measure, words))),
    ("Paired F", list(map(compute_paired_f, words))),
  ):
    row[title] = statistics.estimate_accuracy(values)
  sense_counts = [[len(set(labels)) for labels in word] for word in words]
  row["Senses"], row["Clusters"] = np.mean(sense_counts, 0).round(1).tolist()
  return row


def _score_outcomes(name: str, outcomes: list[bool]) -> Row:
  score = statistics.estimate_accuracy(outcomes)
  return {"Test": name, "Words": len(outcomes), "Correct, %": score}


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  names = harness.parse_choices("set", config.sets, _SETS)
  model, sets, outcomes = data.load_model(config.model), {}, []
  if "semeval2010" in names:
    sets["SemEval-2010"] = induction_sets.group_by_lexeme(data.load_wsi())
  if "masc" in names:
    documents = (
      data.load_semcor()
      if config.generated
      else masc.load_documents(data.wordnet)
    )
    sets["MASC"] = induction_sets.sample_coarse_words(documents, 25)
  if "pseudo_words" in names:
    words = induction_sets.create_pseudo_words(
      data.resolve_corpus(config.corpus),
      _SMOKE_RELATIVES if config.generated else induction_sets.RELATIVES,
    )
    sets["Pseudo-words, skewed"] = words
    sets["Pseudo-words, balanced"] = induction_sets.balance_senses(words)
    rare = _cluster_groups(model, induction_sets.create_rare_senses(words))
    outcomes.append(
      _score_outcomes("Finds a 5% sense", list(map(is_rare_sense_found, rare)))
    )
  if "monosemous" in names:
    induced = refit_jax.induce_senses(
      _SMOKE_MONOSEMOUS
      if config.generated
      else induction_sets.list_monosemous(
        data.wordnet, config.monosemous_count
      ),
      data.resolve_corpus(config.corpus),
      model,
      nearest_senses=False,
      sample_size=config.sample_size,
      show_progress=True,
    )
    is_single = [len(w["senses"]) == 1 for w in induced if w["senses"]]
    outcomes.append(_score_outcomes("Says one sense", is_single))
  scores = [_score_set(n, _cluster_groups(model, g)) for n, g in sets.items()]
  tables = {"Clusters: mean over words": scores, "Number of senses": outcomes}
  workdir.write_report({title: rows for title, rows in tables.items() if rows})


if __name__ == "__main__":
  harness.main("induce", run_experiment)
