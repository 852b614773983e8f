"""Semantic change: agreement with DWUG, false positives, and planted changes."""

import itertools
import operator
import re
from typing import Any

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import dwug
from experiments.lib import harness
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
import refit_jax
from refit_jax import api
from refit_jax.evaluation import statistics
from refit_jax.tasks.induction import documents as document_reading
from refit_jax.text import corpus as corpora

_SETS = ("dwug", "halves", "planted")
_LEVEL = 0.05
_PLANTED_STRIDE = 10  # one word in this many is changed


def _score_dwug(model: api.Model, data: dwug.Dataset, workdir: Workdir) -> Row:
  rows = refit_jax.detect_semantic_change(
    occurrences=data.rows, model=model, show_progress=True
  )
  scores = [row["change_score"] or 0 for row in rows]
  ratings = [data.ratings[row["lemma"]] for row in rows]
  with workdir.open_plot("dwug") as (axis,):
    axis.scatter(ratings, scores)
    axis.set(xlabel="Graded change", ylabel="change_score")
  correlation = statistics.create_spearman_statistic(scores, ratings)
  return {
    "Words": len(rows),
    "Spearman x 100": statistics.estimate_score(correlation),
    "Significant": sum(row["is_significant"] for row in rows),
  }


def _read_documents(corpus: str, count: int) -> list[str]:
  read = document_reading.create_reader(corpus, corpora.DEFAULT_OPTIONS)
  groups = itertools.groupby(read(), lambda x: x.document or x.passage.line)
  return [
    "\n".join(located.passage.text for located in group)
    for _, group in itertools.islice(groups, count)
  ]


def _split_documents(documents: list[str], seed: int) -> list[list[str]]:
  """An even `seed` gives halves, and an odd one a quarter and the rest."""
  order = np.random.default_rng(seed).permutation(len(documents))
  parts = np.split(order, [len(order) // (4 if seed % 2 else 2)])
  return [[documents[index] for index in part] for part in parts]


def _compare_parts(
  model: api.Model, parts: list[list[str]], **keywords: Any
) -> list[Any]:
  rows = refit_jax.detect_semantic_change(
    *parts, model=model, paragraphs=False, show_progress=True, **keywords
  )
  return [row | {"occurrences": []} for row in rows if not row["error"]]


def _score_halves(runs: list[list[Any]]) -> Row:
  rows = list(itertools.chain(*runs))
  return {
    "Splits": len(runs),
    "Splits with a significant word": sum(
      any(row["is_significant"] for row in run) for run in runs
    ),
    "Tests": len(rows),
    "Uncorrected p of 0.05 or less, %": statistics.estimate_accuracy(
      [row["raw_p_value"] <= _LEVEL for row in rows],
      [row["lemma"] for row in rows],
    ),
    "Spearman x 100 of score and frequency": statistics.estimate_score(
      statistics.create_spearman_statistic(
        [row["change_score"] for row in rows],
        [row["occurrence_count"] for row in rows],
      ),
      [row["lemma"] for row in rows],
    ),
  }


def _score_planted(
  model: api.Model, parts: list[list[str]], unchanged: list[Any]
) -> Row:
  """In the second part, some words also replace the next word by frequency."""
  by_count = sorted(unchanged, key=operator.itemgetter("occurrence_count"))
  lemmas = [row["lemma"] for row in by_count]
  substitutes = dict(
    zip(lemmas[1::_PLANTED_STRIDE], lemmas[::_PLANTED_STRIDE], strict=False)
  )
  pattern = re.compile(rf"\b({'|'.join(map(re.escape, substitutes))})\b")
  planted = [pattern.sub(lambda m: substitutes[m[0]], x) for x in parts[1]]
  included = [lemma for lemma in lemmas if lemma not in substitutes]
  rows = _compare_parts(model, [parts[0], planted], include_lemmas=included)
  is_planted = np.isin([r["lemma"] for r in rows], list(substitutes.values()))
  is_significant = np.array([row["is_significant"] for row in rows])
  return {
    "Words": len(rows),
    "Planted": len(substitutes),
    "Planted, in as many top ranks": int(is_planted[: len(substitutes)].sum()),
    "Planted and significant": int(is_significant[is_planted].sum()),
    "Others significant": int(is_significant[~is_planted].sum()),
  }


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  names = harness.parse_choices("set", config.sets, _SETS)
  model, tables = data.load_model(config.model), {}
  if "dwug" in names:
    rated = (
      dwug.generate_dataset()
      if config.generated
      else dwug.load_dataset(config.dwug)
    )
    tables["DWUG"] = [_score_dwug(model, rated, workdir)]
  if {"halves", "planted"} & {*names}:
    corpus = data.resolve_corpus(config.corpus)
    documents = _read_documents(corpus, config.document_count)
    seeds = range(config.split_count if "halves" in names else 1)
    splits = [_split_documents(documents, seed) for seed in seeds]
    runs = [
      _compare_parts(model, p, max_words=config.max_words) for p in splits
    ]
    tables["Random splits of one corpus"] = [_score_halves(runs)]
    if "planted" in names:
      tables["Planted changes"] = [_score_planted(model, splits[0], runs[0])]
  workdir.write_report(tables)


if __name__ == "__main__":
  harness.main("detect_change", run_experiment)
