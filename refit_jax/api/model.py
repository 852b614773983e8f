"""A loaded model and its queries.

An occurrence is marked text, `"the river [bank]"`, or a row with `text` and
either `start` and `end` or `lemma`. Each query takes one occurrence or a batch:
an iterable, a DataFrame, a dict of columns, another table, or a file as a `Path`
or a `QueryFile`. One invalid occurrence raises a `RefitError`; in a batch it
gives a null result.

`embed`, `neighbors` and `similarity` also take a sense's key or a vector in place
of an occurrence. Their `inventory` has the senses that a key may name.
"""

from collections.abc import Iterable, Iterator
import dataclasses
import functools
import itertools
import os
from typing import Any, overload
import warnings

import numpy as np

from refit_jax.api import annotation_rows
from refit_jax.api import batching
from refit_jax.api import cross_language
from refit_jax.api import operand_parsing
from refit_jax.api import queries
from refit_jax.api import query_files
from refit_jax.api.query_files import QueryFile
from refit_jax.core.similarity import Measure
from refit_jax.core.smoothing import SenseInputs
from refit_jax.formats import registry
from refit_jax.formats import targets
from refit_jax.lexicon import princeton
from refit_jax.lexicon.wordnet import WordNet
from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.sense_model.protocol import SenseModel
from refit_jax.tasks import results
from refit_jax.text import records
from refit_jax.text.files import PathLike
from refit_jax.text.occurrence import Occurrence
lazy from refit_jax.api import conllu_query
lazy from refit_jax.api import exports
lazy from refit_jax.formats import wic
lazy from refit_jax.lexicon import linked
lazy from refit_jax.lexicon import user_entries
lazy from refit_jax.tasks import annotation
lazy from refit_jax.tasks import core_inputs
lazy from refit_jax.tasks import explanation
lazy from refit_jax.tasks import gloss_refitting
lazy from refit_jax.tasks import inventories
lazy from refit_jax.tasks import word_in_context
lazy from refit_jax.text import corpus as corpora
lazy from refit_jax.training import linking

type InventorySource = Inventory | PathLike | None


class Model:
  """A sense model of any type. Open one with `load`."""

  def __init__(
    self, saved: registry.SavedModel, wordnet: WordNet | None = None
  ):
    """`wordnet` replaces WordNet 3.0, for a model whose senses are induced."""
    self.saved = saved
    self.wordnet = wordnet or saved.wordnet or princeton.load_wordnet()

  def __reduce__(self) -> tuple[Any, ...]:
    return Model, (self.saved, self.wordnet)

  def __repr__(self) -> str:
    name, count = type(self.sense_model).__name__, self.sense_model.senses.count
    return f"<Model: {name}, {count:,} senses of dimension {self.dim}>"

  @property
  def sense_model(self) -> SenseModel:
    return self.saved.sense_model

  @property
  def dim(self) -> int:
    return self.sense_model.senses.dim

  @functools.cached_property
  def default_inventory(self) -> Inventory:
    """WordNet, unless the model was built from another lexicon."""
    return gloss_refitting.open_inventory(
      self.sense_model, self.wordnet, self.saved.wordnet_table
    )

  @functools.cached_property
  def pair_inventory(self) -> Inventory:
    """For `same`. It omits WordNet's examples, which are most of WiC's text."""
    return self.with_options(wordnet_examples=False).default_inventory

  def _replace_saved(self, **changes: Any) -> Model:
    return Model(self.saved._replace(**changes), self.wordnet)

  def with_options(self, **options: Any) -> Model:
    """Returns a view with other `Options`, such as `smoothing="none"`."""
    return self._replace_saved(
      sense_model=self.sense_model.with_options(**options)
    )

  def with_lexicon(self, lexicon: PathLike | linked.LinkedWordNet) -> Model:
    """Returns a model with the senses of another wordnet, in any language.

    `lexicon` is an Open Multilingual Wordnet tab file, a WN-LMF file, or the id
    of a wordnet that `wn` has installed. `wordnet.coverage` counts its links.
    """
    forking.check_jax_usable()
    if isinstance(lexicon, str | os.PathLike):
      lexicon = linked.open_lexicon(lexicon)
    return Model(linking.link_model(self.saved, lexicon))

  def with_wordnet_table(self, show_progress: bool = False) -> Model:
    """Refits all of WordNet, so that the saved model needs no gloss text."""
    forking.check_jax_usable()
    table = gloss_refitting.build_table(
      self.sense_model, self.wordnet, show_progress
    )
    return self._replace_saved(wordnet_table=table)

  def with_same_classifier(
    self, pairs: PathLike | QueryFile | Iterable[Any], encoding: str = "utf-8"
  ) -> Model:
    """Fits the classifier of `same` on a pair file, or on rows with a `label`."""
    if isinstance(pairs, QueryFile):
      labeled = wic.read_pairs(pairs.path, pairs.encoding)
    elif isinstance(pairs, str | os.PathLike):
      labeled = wic.read_pairs(pairs, encoding)
    else:
      labeled = list(map(wic.parse_row, records.iterate_records(pairs)))
    unlabeled_count = sum(label is None for _, label in labeled)
    if not labeled or unlabeled_count:
      raise RefitError(
        "Learning needs pairs, each with a true or false label;"
        f" {unlabeled_count:,} of {len(labeled):,} have none."
      )
    forking.check_jax_usable()
    inventory = self.pair_inventory
    is_unseen = word_in_context.check_unseen(inventory, [p for p, _ in labeled])
    unseen, labels = zip(*itertools.compress(labeled, is_unseen), strict=True)
    comparison = word_in_context.compare_pairs(inventory, unseen)
    classifier = word_in_context.fit_classifier(comparison, np.array(labels))
    return self._replace_saved(same_classifier=classifier)

  def save(self, path: PathLike, overwrite: bool = False) -> None:
    registry.write_model(path, self.saved, overwrite)

  def export(
    self,
    output: PathLike,
    format: str = "word2vec",
    inventory: InventorySource = None,
    overwrite: bool = False,
  ) -> exports.ExportCounts:
    """As `refit export`: writes the model's sense vectors, or an inventory's."""
    forking.check_jax_usable()
    exports.check_output(output, format, overwrite)
    if isinstance(inventory, str | os.PathLike):
      exports.check_distinct_paths(output, inventory, "inventory")
    # LMMS's format needs sense keys, which induced senses lack.
    needs_keys = format == "lmms" and self.sense_model.inventory is None
    resolved_inventory = None
    if inventory is not None or needs_keys:
      resolved_inventory = self.resolve_inventory(inventory)
    return exports.export_vectors(
      self.sense_model, output, format, resolved_inventory
    )

  def inventory(
    self,
    source: PathLike | Iterable[Any] = (),
    encoding: str = "utf-8",
    with_wordnet: bool = False,
  ) -> inventories.ExtensibleInventory:
    """Refits your own senses, from a file or from rows. `add` gives it more.

    They stand alone, or `with_wordnet` among WordNet's.
    """
    if isinstance(source, str | os.PathLike):
      entries = user_entries.read_entries(source, encoding)
    else:
      entries = user_entries.parse_entries(source)
    inventory = self.build_inventory(entries, with_wordnet)
    for message in inventory.list_warnings():
      warnings.warn(message, stacklevel=2)
    return inventory

  def build_inventory(
    self, entries: list[user_entries.Entry], with_wordnet: bool
  ) -> inventories.ExtensibleInventory:
    forking.check_jax_usable()
    if with_wordnet:
      return inventories.JoinedInventory(self.default_inventory, entries)
    return inventories.UserInventory(self.sense_model, entries)

  def resolve_inventory(self, inventory: InventorySource) -> Inventory:
    """Returns the inventory that a query's `inventory` argument means."""
    forking.check_jax_usable()
    if inventory is None:
      return self.default_inventory
    if not isinstance(inventory, Inventory):
      return self.inventory(inventory)
    if not registry.is_same_model(inventory.sense_model, self.sense_model):
      raise RefitError(
        "That inventory was refitted by another model, or with other options."
        " Make it again with this model's `inventory`."
      )
    return inventory

  def embed(
    self, occurrences: batching.Occurrences, inventory: InventorySource = None
  ) -> np.ndarray:
    """Returns refitted vectors: [dim], or [n, dim] with NaN for invalid rows."""
    query = queries.create_embed_query(self.resolve_inventory(inventory))
    stack = functools.partial(queries.stack_values, shape=(self.dim,))
    source = operand_parsing.wrap_vector(occurrences)
    return batching.collect_field(query, source, "vector", stack)

  def get_sense_vectors(
    self, senses: Any, inventory: InventorySource = None
  ) -> np.ndarray:
    """As `embed`, for keys, synsets or ids, or for rows that have a `sense`."""
    query = queries.create_sense_vector_query(self.resolve_inventory(inventory))
    stack = functools.partial(queries.stack_values, shape=(self.dim,))
    return batching.collect_field(query, senses, "vector", stack)

  def compute_core_inputs(
    self, occurrences: batching.Occurrences
  ) -> SenseInputs:
    """Returns the model's senses of each word, as padded arrays for `core`.

    Senses are in the order of `senses`. In a batch, an invalid row is all padding.
    """
    query = queries.create_core_inputs_query(self.sense_model)
    pad = functools.partial(core_inputs.pad_inputs, dim=self.dim)
    inputs = batching.collect_field(
      query, occurrences, "inputs", pad, "padding"
    )
    if batching.is_single(occurrences):
      return SenseInputs._make(np.asarray(x)[0] for x in pad([inputs]))
    return inputs

  @overload
  def senses(
    self, occurrences: str | Occurrence, top: int = 0
  ) -> results.SenseList: ...
  @overload
  def senses(
    self, occurrences: list[Any], top: int = 0
  ) -> list[results.SenseList]: ...
  @overload
  def senses(self, occurrences: object, top: int = 0) -> Any: ...
  def senses(self, occurrences: Any, top: int = 0) -> Any:
    """Lists the model's own senses of the word, each with `top` neighbors."""
    query = queries.create_senses_query(self.sense_model, top)
    return batching.collect_rows(query, occurrences)

  @overload
  def neighbors(
    self,
    occurrences: str | Occurrence,
    top: int = 10,
    inventory: InventorySource = None,
  ) -> results.NeighborList: ...
  @overload
  def neighbors(
    self,
    occurrences: list[Any],
    top: int = 10,
    inventory: InventorySource = None,
  ) -> list[results.NeighborList]: ...
  @overload
  def neighbors(
    self, occurrences: object, top: int = 10, inventory: InventorySource = None
  ) -> Any: ...
  def neighbors(
    self, occurrences: Any, top: int = 10, inventory: InventorySource = None
  ) -> Any:
    """Lists the other words whose senses are nearest to the refitted vector."""
    query = queries.create_neighbors_query(
      self.resolve_inventory(inventory), top
    )
    return batching.collect_rows(
      query, operand_parsing.wrap_vector(occurrences)
    )

  def similarity(
    self,
    first: Any,
    second: Any = None,
    measure: str | Measure = "refitted",
    inventory: InventorySource = None,
    *,
    second_model: Model | None = None,
  ) -> Any:
    """Takes two occurrences, two lists or a list of pairs. Invalid rows are NaN.

    `measure` is a name, or a pure function like `core.refitted_sim`.
    `second_model` is this model with the lexicon of the second occurrences.
    """
    resolved_inventory = self.resolve_inventory(inventory)
    query = cross_language.add_second_inventory(
      queries.create_similarity_query(resolved_inventory, measure),
      resolved_inventory,
      second_model.default_inventory if second_model else None,
    )
    pairs = batching.create_pairs(first, second)
    stack = functools.partial(queries.stack_values, shape=())
    return batching.collect_field(query, pairs, "similarity", stack)

  def resolve_pair_method(
    self, inventory: InventorySource, rule: bool
  ) -> tuple[Inventory, word_in_context.Classifier | None]:
    """Returns the inventory and the classifier that `same` uses."""
    if inventory is not None:
      return self.resolve_inventory(inventory), None
    forking.check_jax_usable()
    return self.pair_inventory, None if rule else self.saved.same_classifier

  @overload
  def same(
    self,
    first: str | Occurrence,
    second: str | Occurrence,
    inventory: InventorySource = None,
    *,
    rule: bool = False,
    second_model: Model | None = None,
  ) -> results.SameSense: ...
  @overload
  def same(
    self,
    first: object,
    second: object = None,
    inventory: InventorySource = None,
    *,
    rule: bool = False,
    second_model: Model | None = None,
  ) -> Any: ...
  def same(
    self,
    first: Any,
    second: Any = None,
    inventory: InventorySource = None,
    *,
    rule: bool = False,
    second_model: Model | None = None,
  ) -> Any:
    """Decides whether pairs, given as to `similarity`, have the same sense.

    With `rule`, it compares the best senses even if the model has a classifier.
    """
    method = self.resolve_pair_method(inventory, rule)
    query = cross_language.add_second_inventory(
      queries.create_same_query(*method, query_files.resolve_query_file(first)),
      method[0],
      second_model.pair_inventory if second_model else None,
    )
    return batching.collect_rows(query, batching.create_pairs(first, second))

  def disambiguate(
    self,
    occurrences: batching.Occurrences,
    inventory: InventorySource = None,
    top: int = 1,
    uninformed: bool = False,
    *,
    markup: bool = True,
    min_match_probability: float = 0.0,
  ) -> Any:
    """Returns a `Disambiguation` for a target, or a list of them for plain text.

    With `markup=False`, brackets are text, and mark no target. A row whose
    `match_probability` is below `min_match_probability` has the sense None.
    """
    query = queries.create_disambiguate_query(
      self.resolve_inventory(inventory),
      top,
      uninformed,
      markup,
      min_match_probability=min_match_probability,
    )
    return batching.collect_rows(query, occurrences)

  def annotate(
    self,
    corpus: PathLike | QueryFile | Iterable[Any],
    inventory: InventorySource = None,
    top: int = 1,
    *,
    uninformed: bool = False,
    encoding: str = "utf-8",
    text_field: str | None = None,
    paragraphs: bool | None = None,
    vectors: bool = False,
    min_match_probability: float = 0.0,
  ) -> Iterator[results.Annotation]:
    """Streams a row for each word of `corpus`, with its location.

    `corpus` is one path, or a collection of texts, records or `Path` objects.
    With `vectors`, each row has its refitted `vector`, or None.
    """
    resolved_inventory = self.resolve_inventory(inventory)
    if isinstance(corpus, QueryFile):
      corpus, encoding, text_field, paragraphs = dataclasses.astuple(corpus)
    if not isinstance(corpus, str | os.PathLike):
      corpus = records.iterate_texts(corpus, text_field)
    options = corpora.ReaderOptions(encoding, text_field, paragraphs)
    located = annotation.find_in_corpus(
      resolved_inventory.generator, corpus, options
    )
    rows = annotation.annotate_targets(
      resolved_inventory,
      annotation_rows.locate_contexts(located),
      top,
      uninformed,
      min_match_probability,
    )
    if vectors:
      return annotation_rows.iterate_with_vectors(self.sense_model, rows)
    return rows

  def format_conllu(
    self,
    texts: batching.Occurrences,
    inventory: InventorySource = None,
    uninformed: bool = False,
    *,
    markup: bool = True,
    min_match_probability: float = 0.0,
  ) -> str:
    """As `disambiguate`, but returns CoNLL-U with the senses in its MISC column."""
    query = conllu_query.create_conllu_query(
      self.resolve_inventory(inventory),
      uninformed,
      markup,
      min_match_probability,
    )
    return batching.collect_field(
      query,
      texts,
      conllu_query.FIELD,
      lambda parts: "".join(filter(None, parts)),
      "omitted",
    )

  def explain(
    self, occurrence: Any, inventory: InventorySource = None
  ) -> results.Explanation:
    """As `disambiguate`, with the `effect` of each word of the `context`."""
    resolved_inventory = self.resolve_inventory(inventory)
    item = records.normalize_item(occurrence)
    target = targets.parse_target(item, resolved_inventory.generator)
    return explanation.explain_prediction(resolved_inventory, target)


def load(
  path: PathLike | None = None, lexicon: PathLike | None = None, **options: Any
) -> Model:
  """Opens a directory, "hf://OWNER/NAME[@REVISION]" or by default "skipgram".

  `lexicon` is as in `Model.with_lexicon`. Other keywords are `Options`.
  """
  model = Model(registry.read_model(path))
  if lexicon is not None:
    model = model.with_lexicon(lexicon)
  return model.with_options(**options)
