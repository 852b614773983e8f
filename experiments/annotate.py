"""ALL and web text, raw: no given sentences, words, lemmas or parts of speech."""

import collections
from collections.abc import Iterator, Sequence
import dataclasses
import functools
import re

from ml_collections.config_dict import ConfigDict
import numpy as np
lazy from nltk import wsd as nltk_wsd

from experiments.lib import harness
from experiments.lib import measures
from experiments.lib import web_text
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.contextual.model import ContextualModel
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.lexicon import princeton
from refit_jax.lexicon import treebanks
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.lexicon.candidates.generation import Offsets
from refit_jax.runtime import progress
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import disambiguation
from refit_jax.text.occurrence import LabeledOccurrence

# The spaces that tokenization inserted.
_INSERTED_SPACE = re.compile(
  r" (?=[,.;:!?%)]|n't\b|'(?:s|d|m|re|ve|ll)\b|'')|(?<=[($]) |(?<=``) "
)


def _detokenize_documents(
  labeled: list[LabeledOccurrence],
) -> Iterator[tuple[str, dict[int, Offsets]]]:
  """Yields each document as one line, with the offsets of each row's target."""
  rows_by_text = collections.defaultdict(list)
  for row, item in enumerate(labeled):
    rows_by_text[item.occurrence.text].append(row)
  for text, rows in rows_by_text.items():
    removed = np.array([m.start() for m in _INSERTED_SPACE.finditer(text)], int)
    targets = (labeled[row].occurrence for row in rows)
    offsets = np.array([(target.start, target.end) for target in targets])
    shifted = map(tuple, (offsets - removed.searchsorted(offsets)).tolist())
    line = _INSERTED_SPACE.sub("", text).replace("\n", " ")
    yield line, dict(zip(rows, shifted, strict=True))


def _detect_targets(
  generator: CandidateGenerator, labeled: list[LabeledOccurrence]
) -> dict[int, LabeledOccurrence]:
  """Returns, by row, the targets that `refit disambiguate` finds exactly."""
  detected = {}
  for text, gold_offsets in _detokenize_documents(labeled):
    targets = {
      (t.start, t.end): t for t in disambiguation.find_targets(generator, text)
    }
    for row, offsets in gold_offsets.items():
      if offsets in targets:
        detected[row] = labeled[row]._replace(occurrence=targets[offsets])
  return detected


def _predict_with_lesk(
  generator: CandidateGenerator, labeled: Sequence[LabeledOccurrence]
) -> wsd.KeyPredictions:
  """Runs NLTK's Lesk on each sentence, over the most probable `PosGroup`."""
  targets, keys = [item.occurrence for item in labeled], []
  for target, groups in zip(
    targets, generator.generate_groups(targets), strict=True
  ):
    sense_keys = map(
      generator.lexicon.get_key, groups[0].sense_ids if groups else ()
    )
    candidates = {princeton.synset(key): key for key in sense_keys}
    words = re.findall(r"\w+", target.text[slice(*target.sentence or (None,))])
    synset = nltk_wsd.lesk(words, target.word, synsets=list(candidates))
    keys.append(candidates.get(synset))
  return wsd.KeyPredictions(keys, [False] * len(keys))


def _compute_correct_masks(
  system: measures.System,
  generator: CandidateGenerator,
  labeled: list[LabeledOccurrence],
) -> tuple[measures.Mask, measures.Mask, int]:
  """Returns the masks with gold tags and from raw text, and the count detected."""
  detected = _detect_targets(generator, labeled)
  targets, raw_mask = list(detected.values()), np.zeros(len(labeled), bool)
  raw_mask[list(detected)] = system(targets).compute_correct_mask(targets)
  return system(labeled).compute_correct_mask(labeled), raw_mask, len(detected)


def _open_inventories(
  config: ConfigDict, data: Sources
) -> dict[str, Inventory]:
  """A model that has a reader is also scored without it."""
  model = data.load_model(config.model).sense_model
  inventories = {"Model": data.open_inventory(model)}
  if isinstance(model, ContextualModel) and model.reader:
    baseline = dataclasses.replace(model, reader=None)
    inventories["Model, without its reader"] = data.open_inventory(baseline)
  return inventories


def _iterate_systems(
  config: ConfigDict, data: Sources, inventories: dict[str, Inventory]
) -> Iterator[tuple[str, object, measures.System, CandidateGenerator]]:
  """Yields each system's name, cache key, function and generator."""
  generator = data.generator
  baselines = {"First sense": wsd.predict_first_sense}
  if config.lesk:
    baselines["NLTK's Lesk"] = _predict_with_lesk
  for name, predict in baselines.items():
    yield name, data.name, functools.partial(predict, generator), generator
  key = data.compute_model_key(config.model)
  for name, inventory in inventories.items():
    system = functools.partial(wsd.predict_keys, inventory)
    yield name, key, system, inventory.generator


def _score_web_text(
  config: ConfigDict,
  workdir: Workdir,
  data: Sources,
  inventories: dict[str, Inventory],
) -> Iterator[Row]:
  key = data.compute_model_key(config.model)
  for corpus, documents in (
    ("Reviews (STREUSLE)", treebanks.load_streusle()),
    ("All genres (EWT)", treebanks.load_ewt("dev")),
  ):
    for name, inventory in inventories.items():
      compute = functools.partial(
        web_text.score_documents, inventory, data.wordnet, documents
      )
      outcomes = workdir.compute_cached(
        "web_text", (corpus, name, key), compute
      )
      row: Row = {"Text": corpus, "System": name}
      for measure in web_text.MEASURES:
        lemmas, mask = zip(*outcomes[measure], strict=True)
        row[measure] = statistics.estimate_accuracy(np.array(mask), lemmas)
      yield row


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  labeled, inventories = data.load_raganato(), _open_inventories(config, data)
  lemmas = wsd.get_lemmas(labeled)
  rows: list[Row] = []
  for name, key, system, generator in _iterate_systems(
    config, data, inventories
  ):
    compute = functools.partial(
      _compute_correct_masks, system, generator, labeled
    )
    gold_mask, raw_mask, detected_count = workdir.compute_cached(
      "masks", (name, key), compute
    )
    rows.append(
      {
        "System": name,
        "With gold tags": statistics.estimate_accuracy(gold_mask, lemmas),
        "From raw text": statistics.estimate_accuracy(raw_mask, lemmas),
        "Loss": statistics.estimate_gain(gold_mask, raw_mask, lemmas),
        "Tests found": round(100 * detected_count / len(labeled), 1),
      }
    )
  tables = {"Recall on ALL; a test that is not found is wrong": rows}
  if not (treebanks.has_ewt() and treebanks.has_streusle()):
    progress.print_status("For web text, run `refit download ud_ewt streusle`.")
  elif not config.generated:
    title = "Web text: the dev parts, in percent"
    tables[title] = list(_score_web_text(config, workdir, data, inventories))
  workdir.write_report(tables)


if __name__ == "__main__":
  harness.main("annotate", run_experiment)
