"""`refit evaluate`: scores models and other systems' predictions on a benchmark."""

from collections.abc import Iterable, Mapping, Sequence
import dataclasses
import os
from typing import Any
import warnings

from refit_jax.api.comparison import Comparison
from refit_jax.api.model import InventorySource
from refit_jax.api.model import Model
from refit_jax.api.query_files import QueryFile
from refit_jax.evaluation import datasets
from refit_jax.evaluation import gold as gold_data
from refit_jax.evaluation import model_systems
from refit_jax.evaluation import predictions
from refit_jax.evaluation import report
from refit_jax.evaluation import scored_items
from refit_jax.evaluation.datasets import Dataset
from refit_jax.evaluation.datasets import Task
from refit_jax.evaluation.model_systems import ModelSystem
from refit_jax.lexicon import linked
from refit_jax.lexicon import princeton
from refit_jax.lexicon import user_entries
from refit_jax.lexicon.candidates import combined
from refit_jax.lexicon.candidates import headwords
from refit_jax.lexicon.candidates import multilingual
from refit_jax.lexicon.candidates.generation import CandidateGenerator
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import disambiguation
from refit_jax.tasks.labeled_examples import NO_SENSE
from refit_jax.text import tokens
from refit_jax.text.files import PathLike

type Source = PathLike | QueryFile | Iterable[Any]


@dataclasses.dataclass(frozen=True)
class System:
  """A model, with the arguments of its queries.

  Attributes:
    model: the model to score.
    inventory: the senses to choose from. Default: those of the comparison.
    measure: for graded pairs, as in `Model.similarity`.
    rule: for labeled pairs, as in `Model.same`.
  """

  model: Model
  inventory: InventorySource = None
  measure: Any = "refitted"
  rule: bool = False


def _unpack_source(source: Any, encoding: str) -> tuple[Any, str]:
  if isinstance(source, QueryFile):
    return source.path, source.encoding
  return source, encoding


def name_systems(names: Iterable[str]) -> list[str]:
  """Appends " (2)", " (3)" and so on to a name that is repeated."""
  unique: dict[str, None] = {}
  for name in names:
    candidate, count = name, 1
    while candidate in unique:
      candidate = f"{name} ({(count := count + 1)})"
    unique[candidate] = None
  return list(unique)


def _get_default_name(system: Any) -> str:
  if isinstance(system, Model | System):
    return "model"
  path, _ = _unpack_source(system, "")
  return str(path) if isinstance(path, str | os.PathLike) else "predictions"


def _collect_systems(systems: Any) -> dict[str, Any]:
  if isinstance(systems, str | os.PathLike | QueryFile | Model | System):
    systems = [systems]
  if not isinstance(systems, Mapping):
    values = list(systems)
    names = name_systems(map(_get_default_name, values))
    systems = dict(zip(names, values, strict=True))
  if not systems:
    raise RefitError(
      "`systems` is empty. Give a model, or a file of predictions."
    )
  return {
    str(name): System(system) if isinstance(system, Model) else system
    for name, system in systems.items()
  }


def _resolve_inventory(
  system: System, default: Any, with_wordnet: bool
) -> Inventory | None:
  """Returns None for the model's default inventory."""
  source = default if system.inventory is None else system.inventory
  if isinstance(source, Inventory):
    return system.model.resolve_inventory(source)
  if source is None:
    return None
  return system.model.inventory(*_unpack_source(source, "utf-8"), with_wordnet)


def _create_generator(
  inventory: Any, with_wordnet: bool, lexicon: PathLike | None
) -> CandidateGenerator:
  """Opens the lexicon of the labels, with no model."""
  if isinstance(inventory, Inventory):
    return inventory.generator
  base = multilingual.create_generator(
    princeton.load_wordnet()
    if lexicon is None
    else linked.open_lexicon(lexicon)
  )
  if inventory is None:
    return base
  source, encoding = _unpack_source(inventory, "utf-8")
  entries = (
    user_entries.read_entries(source, encoding)
    if isinstance(source, str | os.PathLike)
    else user_entries.parse_entries(source)
  )
  empty = headwords.HeadwordCandidates(tokens.Tokenizer(), None)
  added, _ = empty.add_entries(entries)
  return combined.CombinedCandidates(base, added) if with_wordnet else added


def _prepare_model(
  system: System, inventory: Inventory | None, task: Task
) -> ModelSystem:
  if task == Task.SAME:
    method = system.model.resolve_pair_method(inventory, system.rule)
    return ModelSystem(*method, system.measure)
  return ModelSystem(
    system.model.resolve_inventory(inventory), None, system.measure
  )


def _parse_task(task: str | None) -> Task | None:
  if task is not None and task not in Task:
    raise RefitError(f"Unknown task {task!r}: choose {', '.join(Task)}.")
  return None if task is None else Task(task)


def _read_training_data(
  source: Source | None, generator: CandidateGenerator, encoding: str
) -> Dataset | None:
  if source is None:
    return None
  source, encoding = _unpack_source(source, encoding)
  reader = datasets.DatasetReader(
    generator, encoding, task=Task.DISAMBIGUATE, needs_text=False
  )
  return reader.read_dataset(source)


def _warn_about_answers(row: report.Report) -> None:
  """Warns if a system's score probably results from the format of its answers."""
  name, unlisted_count = row["system"], row.get("unlisted_answers", 0)
  if not row["answered"]:
    warnings.warn(f"{name} answers none of the items.", stacklevel=3)
  elif unlisted_count > row["answered"] / 2:
    warnings.warn(
      f"{unlisted_count:,} of the {row['answered']:,} answers of {name} have a"
      " label that is neither a sense nor a gold label, such as"
      f" {row['first_unlisted_answer']!r}. Each counts as a wrong key.",
      stacklevel=3,
    )


def compare_systems(
  gold: Source | None,
  systems: Mapping[str, Any] | Iterable[Any],
  inventory: InventorySource | Source = None,
  encoding: str = "utf-8",
  *,
  keys: PathLike | None = None,
  group_by: str | Sequence[str] = (),
  training_data: Source | None = None,
  task: str | None = None,
  resample: str = "auto",
  with_wordnet: bool = False,
  min_match_probability: float | None = None,
  lexicon: PathLike | None = None,
) -> Comparison:
  """Scores `systems` on the same items, and tests each against the first.

  Items that any model or inventory was built from are left out and counted.

  Args:
    gold: a file or a table of occurrences with a `sense`, of pairs with a true or
      false `label`, or of pairs with a `score`. None scores against `keys` alone.
    systems: a list, or a dict by name. Each is a `Model`, a `System`, or
      predictions: a file, a table, a list in order, or a dict by id.
    inventory: the senses of the labels. Default: each model's, or else WordNet.
    encoding: of the text files, except `inventory`. A `QueryFile` has its own.
    keys: the key file of XML, or the file of pairs' labels. The default is the
      file beside `gold`, with "gold" in its name for "data".
    group_by: columns of `gold`, or pos, seen, lemma, document or id_prefix.
    training_data: labeled occurrences or a key file, with the seen senses.
    task: disambiguate, same or similarity. By default, it is detected.
    resample: the independent unit of the intervals and tests: lemma, document or
      row. "auto" is lemma, or document with fewer than 6 lemmas.
    with_wordnet: whether the senses of `inventory` are among WordNet's.
    min_match_probability: a system answers "none" below it. Default: 0.5 if a gold
      label is "none"; else a system always gives its best sense.
    lexicon: as in `Model.with_lexicon`, for the labels and for every model.
  """
  if (minimum := min_match_probability) is not None:
    disambiguation.check_min_match_probability(minimum)
  sources = _collect_systems(systems)
  for name, system in sources.items():
    if lexicon is not None and isinstance(system, System):
      linked_model = system.model.with_lexicon(lexicon)
      sources[name] = dataclasses.replace(system, model=linked_model)
  group_by = (
    [group_by] if isinstance(group_by, str) else list(dict.fromkeys(group_by))
  )
  inventories = {
    name: _resolve_inventory(system, inventory, with_wordnet)
    for name, system in sources.items()
    if isinstance(system, System)
  }
  generators = [
    sources[name].model.resolve_inventory(senses).generator
    for name, senses in inventories.items()
  ] or [_create_generator(inventory, with_wordnet, lexicon)]
  source, gold_encoding = _unpack_source(gold, encoding)
  reader = datasets.DatasetReader(
    generators[0],
    gold_encoding,
    keys,
    _parse_task(task),
    group_by,
    bool(inventories),
  )
  dataset = reader.read_dataset(source)
  for generator in generators if dataset.task == Task.DISAMBIGUATE else ():
    must_be_listed = bool(inventories) or inventory is not None
    gold_data.check_labels(dataset.gold_set, generator, must_be_listed)
  models = {
    name: _prepare_model(sources[name], senses, dataset.task)
    for name, senses in inventories.items()
  }
  items = scored_items.ScoredItems(
    dataset,
    generators[0],
    [model.inventory for model in models.values()],
    resample,
    _read_training_data(training_data, generators[0], encoding),
  )
  # Any error in the arguments or files is raised before a model runs.
  columns = {name: items.get_column(name) for name in group_by}
  results = {
    name: predictions.read_predictions(
      name, dataset, *_unpack_source(system, encoding)
    ).select_items(items.keep_mask)
    for name, system in sources.items()
    if name not in models
  }
  for name, model in models.items():
    results[name] = model_systems.predict_items(model, items.dataset)
  if dataset.task == Task.DISAMBIGUATE:
    if minimum is None and any(NO_SENSE in labels for labels in dataset.labels):
      minimum = disambiguation.DEFAULT_MIN_MATCH_PROBABILITY
    if minimum is not None:
      results = {n: x.mark_unmatched(minimum) for n, x in results.items()}
  result = Comparison(items, {name: results[name] for name in sources}, columns)
  for row in result.reports:
    _warn_about_answers(row)
  return result


def evaluate(
  model: Model,
  gold: Source,
  inventory: InventorySource = None,
  encoding: str = "utf-8",
  **options: Any,
) -> report.Report:
  """Returns the report of one model. `options` are those of `compare_systems`."""
  return compare_systems(gold, [model], inventory, encoding, **options).reports[
    0
  ]
