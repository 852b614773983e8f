"""Word sense vectors of known meaning, in JAX. Start with `load`."""

from refit_jax.runtime import forking  # noqa: F401 (registers its fork hooks)
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.errors import UnknownWordError
from refit_jax.runtime.options import Options
lazy from refit_jax import core
lazy from refit_jax import pictures
lazy from refit_jax.api.annotation_files import write_annotations
lazy from refit_jax.api.building import build
lazy from refit_jax.api.building import train
lazy from refit_jax.api.downloading import download
lazy from refit_jax.api.evaluation import System
lazy from refit_jax.api.evaluation import compare_systems
lazy from refit_jax.api.evaluation import evaluate
lazy from refit_jax.api.glossaries import self_train
lazy from refit_jax.api.glossaries import validate_inventory
lazy from refit_jax.api.glossaries import write_label_file
lazy from refit_jax.api.imports import import_model
lazy from refit_jax.api.index import Index
lazy from refit_jax.api.index import make_index
lazy from refit_jax.api.index import open_index
lazy from refit_jax.api.induction import cluster_occurrences
lazy from refit_jax.api.induction import induce_senses
lazy from refit_jax.api.induction import rank_missed_words
lazy from refit_jax.api.induction_files import write_inventory
lazy from refit_jax.api.induction_files import write_report
lazy from refit_jax.api.key_files import write_keys
lazy from refit_jax.api.model import Model
lazy from refit_jax.api.model import load
lazy from refit_jax.api.query_files import QueryFile
lazy from refit_jax.api.result_tables import to_arrow
lazy from refit_jax.api.result_tables import to_pandas
lazy from refit_jax.api.result_tables import write_parquet
lazy from refit_jax.api.semantic_change import detect_semantic_change
lazy from refit_jax.lexicon.princeton import synset
lazy from refit_jax.runtime.distributed import join_cluster

__all__ = [
  "Index",
  "Model",
  "Options",
  "QueryFile",
  "RefitError",
  "System",
  "UnknownWordError",
  "build",
  "cluster_occurrences",
  "compare_systems",
  "core",
  "detect_semantic_change",
  "download",
  "evaluate",
  "import_model",
  "induce_senses",
  "join_cluster",
  "load",
  "make_index",
  "open_index",
  "pictures",
  "rank_missed_words",
  "self_train",
  "synset",
  "to_arrow",
  "to_pandas",
  "train",
  "write_inventory",
  "validate_inventory",
  "write_annotations",
  "write_keys",
  "write_label_file",
  "write_parquet",
  "write_report",
]
