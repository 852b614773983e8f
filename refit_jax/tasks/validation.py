"""Finds an inventory's weak entries, from their own text and from a corpus."""

from collections.abc import Iterator
import dataclasses
from typing import TypedDict

import numpy as np

from refit_jax.sense_model import protocol
from refit_jax.sense_model.usage import join_blocks
from refit_jax.tasks import active_learning
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.tasks import labeled_examples
from refit_jax.tasks.active_learning import Usage
from refit_jax.tasks.induction import clustering
from refit_jax.tasks.inventories import UserInventory
from refit_jax.text.occurrence import OccurrenceBatch

_FOLD_COUNT = 5
_MIN_RIVAL_PROBABILITY = 0.7
_MAX_CLUSTER_MATCH_PROBABILITY = 0.55  # of the mean
_TEXTS_PER_CLUSTER = 3


class SuspectExample(TypedDict):
  sense: str
  text: str  # marked
  predicted: str
  probability: float


class UnusedSense(TypedDict):
  sense: str
  term_count: int  # the occurrences of its term, which all have other senses


class UnmatchedCluster(TypedDict):
  lemma: str
  count: int  # in the sample
  sample_size: int
  match_probability: float  # the mean
  texts: list[str]  # the most central ones, marked


class LabelRequest(TypedDict):
  sense: str | None  # for the user to fill in
  text: str  # marked
  lemma: str
  predicted: str
  probability: float
  match_probability: float
  choices: str
  file: str | None
  line: int | None


class Report(TypedDict):
  """The last three lists need a corpus."""

  sense_count: int
  occurrence_count: int | None
  invalid_rows: list[str]
  ignored_fields: list[str]
  unknown_lemmas: list[str]
  confusable_senses: list[tuple[str, str]]
  suspect_examples: list[SuspectExample]
  unused_senses: list[UnusedSense]
  unmatched_clusters: list[UnmatchedCluster]
  to_label: list[LabelRequest]


def find_suspect_examples(inventory: UserInventory) -> Iterator[SuspectExample]:
  """Predicts each example without it, if its sense has other text."""
  lexicon = inventory.lexicon
  sense_ids = [
    s
    for s in range(len(lexicon))
    if len(lexicon.get_sense_ids(lexicon.get_lemma(s))) > 1
  ]
  entries = [
    dataclasses.replace(
      entry, examples=(*inventory.generator.locate_examples(s),)
    )
    if (entry := lexicon.entries[s]).examples
    else entry
    for s in sense_ids
  ]
  for fold in range(_FOLD_COUNT):
    training, tests = [], []
    for entry in entries:
      examples = list(entry.examples)
      if entry.definition or len(examples) > 1:
        tests += [(entry.id, x) for x in examples[fold::_FOLD_COUNT]]
        del examples[fold::_FOLD_COUNT]
      training.append(dataclasses.replace(entry, examples=tuple(examples)))
    if not tests:
      return
    reduced = inventory.replace_entries(training)
    for block in batches.split_blocks(tests):
      result = disambiguation.predict_senses(reduced, [x for _, x in block])
      for (key, example), sense_id, probability in zip(
        block,
        result.sense_ids,
        result.confidences * ~result.backed_off,
        strict=True,
      ):
        predicted = reduced.lexicon.get_key(sense_id)
        if predicted != key and probability >= _MIN_RIVAL_PROBABILITY:
          yield {
            "sense": key,
            "text": labeled_examples.format_marked(example),
            "predicted": predicted,
            "probability": float(probability),
          }


def find_unused_senses(
  inventory: UserInventory, usages: dict[str, Usage]
) -> Iterator[UnusedSense]:
  lexicon = inventory.lexicon
  used_ids = {*usage.sense_ids.tolist() for usage in usages.values()}
  for sense_id in range(len(lexicon)):
    if sense_id not in used_ids:
      usage = usages.get(lexicon.get_lemma(sense_id))
      count = usage.occurrence_count if usage else 0
      yield {"sense": lexicon.get_key(sense_id), "term_count": count}


def _find_unmatched_clusters(
  model: protocol.SenseModel, lemma: str, usage: Usage
) -> Iterator[UnmatchedCluster]:
  """One occurrence is weak evidence, so a whole cluster must match poorly."""
  matches = usage.match_probabilities
  if matches.min() >= _MAX_CLUSTER_MATCH_PROBABILITY:
    return
  space = model.usage_space
  blocks = space.encode(OccurrenceBatch(usage.occurrences))
  vectors = join_blocks(blocks, space.assignment_weights)
  if len(matches) < clustering.MIN_ROW_COUNT:
    labels = matches < disambiguation.DEFAULT_MIN_MATCH_PROBABILITY
  else:
    labels = clustering.cluster_usages(space, blocks)
  for label in np.unique(labels):
    rows = np.flatnonzero(labels == label)
    if (mean := float(matches[rows].mean())) < _MAX_CLUSTER_MATCH_PROBABILITY:
      central = rows[np.argsort(-vectors[rows] @ vectors[rows].mean(0))]
      yield {
        "lemma": lemma,
        "count": len(rows),
        "sample_size": len(matches),
        "match_probability": mean,
        "texts": [
          labeled_examples.format_marked(usage.occurrences[row])
          for row in central[:_TEXTS_PER_CLUSTER]
        ],
      }


def _create_request(
  inventory: UserInventory, usage: Usage, row: int
) -> LabelRequest:
  lexicon, target = inventory.lexicon, usage.occurrences[row]
  groups = inventory.generator.group_by_pos(target).values()
  senses = lexicon.describe_senses([*group.sense_ids for group in groups])
  choices = [" = ".join(filter(None, (s["sense"], s["gloss"]))) for s in senses]
  entry = lexicon.entries[usage.sense_ids[row]]
  return {
    "sense": None,
    "text": labeled_examples.format_marked(target),
    "lemma": entry.lemma or "",
    "predicted": entry.id,
    "probability": float(usage.probabilities[row]),
    "match_probability": float(usage.match_probabilities[row]),
    "choices": " | ".join([*choices, labeled_examples.NO_SENSE]),
    "file": usage.locations[row].get("file"),
    "line": usage.locations[row].get("line"),
  }


def create_report(
  inventory: UserInventory,
  invalid_rows: list[str],
  usages: dict[str, Usage] | None,
  label_count: int,
) -> Report:
  """`usages` is None if there is no corpus."""
  entries, model = inventory.lexicon.entries, inventory.sense_model
  report: Report = {
    "sense_count": len(entries),
    "occurrence_count": None,
    "invalid_rows": invalid_rows,
    "ignored_fields": sorted({*entry.ignored_fields for entry in entries}),
    "unknown_lemmas": inventory.unknown_lemmas,
    "confusable_senses": inventory.confusable,
    "suspect_examples": list(find_suspect_examples(inventory)),
    "unused_senses": [],
    "unmatched_clusters": [],
    "to_label": [],
  }
  if usages is None:
    return report
  clusters = [
    *_find_unmatched_clusters(model, entries[x.sense_ids[0]].lemma or "", x)
    for x in usages.values()
  ]
  selected = active_learning.select_occurrences(inventory, usages, label_count)
  report["occurrence_count"] = sum(x.occurrence_count for x in usages.values())
  report["unused_senses"] += find_unused_senses(inventory, usages)
  report["unmatched_clusters"] = sorted(clusters, key=lambda x: -x["count"])
  report["to_label"] = [
    _create_request(inventory, usages[lemma], row) for lemma, row in selected
  ]
  return report
