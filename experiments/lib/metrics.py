"""Reads `config.metrics`: our benchmarks by name, and a user's files by path."""

import collections
from collections.abc import Callable
import functools
import os
import pathlib
from typing import Any, NamedTuple
import warnings

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import datasets
from experiments.lib import measures
from experiments.lib import sources
from experiments.lib import workdirs
from experiments.lib.sources import Sources
from refit_jax import api
from refit_jax.evaluation import benchmarks
from refit_jax.evaluation import gold as gold_data
from refit_jax.evaluation import scored_items
from refit_jax.evaluation import wsd
from refit_jax.evaluation.datasets import DatasetReader
from refit_jax.evaluation.datasets import Task
from refit_jax.lexicon import user_entries
from refit_jax.lexicon.candidates import headwords
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model import protocol


class Metric(NamedTuple):
  dataset: datasets.Dataset
  mask: datasets.Mask  # of the items that it scores


def _load_scws(data: Sources) -> datasets.Dataset:
  pairs = data.load_scws()
  return datasets.GradedPairs(
    name="scws",
    clusters=measures.get_pair_clusters(pairs, np.ones(len(pairs), bool)),
    pairs=[pair.occurrences for pair in pairs],
    ratings=np.array([pair.rating for pair in pairs]),
  )


def _load_occurrences(name: str, data: Sources) -> datasets.Dataset:
  labeled = data.load_task7() if name == "task7" else data.load_raganato()
  return datasets.Occurrences(
    name=name,
    clusters=wsd.get_lemmas(labeled),
    labeled=labeled,
    wordnet=data.wordnet,
  )


def _load_semcor(data: Sources) -> datasets.Dataset:
  return datasets.HeldOutSemCor(
    name="semcor",
    clusters=wsd.get_lemmas(data.held_out),
    labeled=data.held_out,
    wordnet=data.training_wordnet,
  )


def _load_wic(data: Sources) -> datasets.Dataset:
  pairs, labels = zip(*data.load_wic("dev"), strict=True)
  return datasets.LabeledPairs(
    name="wic",
    clusters=[(first.lemma or first.word).lower() for first, _ in pairs],
    pairs=pairs,
    is_same=np.array(labels),
    wordnet=data.wordnet,
  )


def _load_wsi(data: Sources) -> datasets.Dataset:
  groups = collections.defaultdict(list)
  for item in data.load_wsi():
    groups[item.occurrence.word, item.occurrence.pos].append(item)
  return datasets.Induction(
    name="wsi", clusters=range(len(groups)), groups=list(groups.values())
  )


_load_all_words = functools.partial(_load_occurrences, "all_words")
BENCHMARKS: dict[str, Callable[[Sources], datasets.Dataset]] = {
  **dict.fromkeys(("scws", "scws_tuning", "scws_test"), _load_scws),
  "semcor": _load_semcor,
  "few_shot": datasets.FewShot,
  "task7": functools.partial(_load_occurrences, "task7"),
  **dict.fromkeys(("all_words", *benchmarks.RAGANATO_SETS), _load_all_words),
  "wic": _load_wic,
  "wsi": _load_wsi,
}


def _select_subset(name: str, data: Sources) -> list[bool] | bool:
  """Returns the mask of the benchmark `name` within its data set."""
  if name in ("scws_tuning", "scws_test"):
    return [p.is_tuning == (name == "scws_tuning") for p in data.load_scws()]
  if name in benchmarks.RAGANATO_SETS:
    return [item.id.startswith(f"{name}.") for item in data.load_raganato()]
  return True


def _read_file(
  path: str, config: ConfigDict, data: Sources, model: api.Model | None
) -> datasets.Dataset:
  """Reads any benchmark that `refit evaluate` does, with the same clusters."""
  inventory_path, encoding = (
    os.path.expanduser(config.inventory),
    config.encoding,
  )
  generator: CandidateGenerator = data.generator
  entries = []
  if inventory_path:
    entries = user_entries.read_entries(inventory_path, encoding)
    language = model.sense_model.language if model else protocol.Language()
    generator, _ = headwords.HeadwordCandidates(*language).add_entries(entries)
  elif model:
    generator = model.default_inventory.generator
  content = DatasetReader(generator, encoding).read_dataset(path)
  gold_set = content.gold_set
  if content.task == Task.DISAMBIGUATE:
    gold_data.check_labels(gold_set, generator)
  if count := gold_set.instances_without_key + len(gold_set.invalid_instances):
    warnings.warn(
      f"{count:,} instances of {path} are invalid or have no key, and are left"
      " out. `refit evaluate` lists them.",
      stacklevel=1,
    )
  fields: dict[str, Any] = {
    "name": "file",
    "clusters": scored_items.ScoredItems(content, generator).cluster_ids,
    # The labels may come from a second file.
    "stamp": (
      sources.stamp_files(
        map(pathlib.Path, filter(None, [path, inventory_path]))
      ),
      encoding,
      workdirs.compute_digest(content.ids, content.labels),
    ),
  }
  if content.task == Task.SIMILARITY:
    ratings = np.array(content.labels)
    return datasets.GradedPairs(pairs=content.inputs, ratings=ratings, **fields)
  fields |= {"entries": entries, "wordnet": data.wordnet}
  if content.task == Task.SAME:
    is_same = np.array(content.labels)
    return datasets.LabeledPairs(
      pairs=content.inputs, is_same=is_same, **fields
    )
  return datasets.UserOccurrences(
    labeled=gold_set.labeled,
    is_key_file=gold_set.key_path is not None,
    gold_set=gold_set,
    **fields,
  )


def _parse_names(value: Any) -> list[str]:
  """`value` is comma-separated text, a path, or a list of names and paths."""
  if isinstance(value, str | os.PathLike):
    text = os.fspath(value)
    value = [text] if os.path.isfile(text) else map(str.strip, text.split(","))
  names = list(map(os.fspath, value)) or [""]
  for name in names:
    if name not in BENCHMARKS and not os.path.isfile(os.path.expanduser(name)):
      raise RefitError(
        f"Unknown metric {name!r}: choose from {', '.join(BENCHMARKS)}, or give"
        " the path of a file."
      )
  return names


def load_metrics(
  config: ConfigDict, data: Sources, model: api.Model | None
) -> dict[str, Metric]:
  """The lexicon of `model`, or else WordNet, names the senses of a user's file."""
  names = _parse_names(config.metrics)
  load_benchmark, metrics = functools.cache(lambda load: load(data)), {}
  for name in names:
    if name in BENCHMARKS:
      dataset = load_benchmark(BENCHMARKS[name])
    else:
      dataset = _read_file(os.path.expanduser(name), config, data, model)
    mask = np.full(len(dataset.clusters), _select_subset(name, data))
    metrics[name] = Metric(dataset, mask)
  if config.inventory and not any(m.dataset.entries for m in metrics.values()):
    raise RefitError(
      "config.inventory has no effect: it has the senses of a file of"
      " occurrences or labeled pairs in config.metrics."
    )
  return metrics
