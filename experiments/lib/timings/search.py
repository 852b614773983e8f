"""Times indexing, and warm queries, on one file of the corpus and on several."""

from collections.abc import Iterator
import functools
import itertools
import pathlib
import shutil
from typing import Any

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import costs
from experiments.lib.sources import Sources
from experiments.lib.timings import process
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
import refit_jax
from refit_jax.sense_model import batch_ops
from refit_jax.sense_model import protocol
from refit_jax.tasks.search import store
from refit_jax.text import corpus
from refit_jax.text.occurrence import Occurrence

_TOP_K = 10
_RECALL_QUERY_COUNT = 5
_SEARCH_OPTIONS: dict[str, dict[str, Any]] = {
  "any": {},
  "other": {"lemmas": "other", "per_lemma": 3},
}


def _compute_recall(index: refit_jax.Index, query: Occurrence) -> float:
  """Compares with an exhaustive search. A tie with its last hit is a match."""
  encoding = index.model.sense_model.index_encoding
  vectors = protocol.refit_occurrences(encoding.sense_model, [query])
  prepared = encoding.prepare_query(encoding.project_vectors(vectors)[0])
  segments = (
    segment.encoded for segment in store.read_index(index.path).segments
  )
  scores = np.concatenate(
    [
      encoding.compute_cosines(s, prepared, np.arange(len(s.occurrences)))
      for s in segments
    ]
  )
  threshold = np.partition(scores, -_TOP_K)[-_TOP_K] - 1e-6
  return float(
    np.mean([hit["score"] >= threshold for hit in index.search(query, _TOP_K)])
  )


def _time_queries(path: pathlib.Path, data: Sources, query_count: int) -> Row:
  index = refit_jax.open_index(path)
  queries = [item.occurrence for item in data.load_raganato()]
  queries = queries[:: max(len(queries) // query_count, 1)]
  vectors = protocol.refit_occurrences(index.model.sense_model, queries)
  queries = list(
    itertools.compress(queries, batch_ops.compute_nonzero_mask(vectors))
  )
  row: Row = {"Uses": len(index)}
  for name, options in _SEARCH_OPTIONS.items():
    search = functools.partial(index.search, **options)
    for _ in range(2):  # the first pass is a warm-up
      seconds = [costs.time_call(search, query, _TOP_K)[1] for query in queries]
    median, tail = 1e3 * np.percentile(seconds, (50, 95))
    row[f"Query, {name} lemma: median / 95th (ms)"] = (
      f"{median:.0f} / {tail:.0f}"
    )
  recalls = [_compute_recall(index, q) for q in queries[:_RECALL_QUERY_COUNT]]
  row["Recall"] = float(np.mean(recalls))
  cost = process.measure_command(
    "search", f"--index={path}", "the river [bank] was muddy"
  )
  return row | {"Command (s)": round(cost.seconds, 1)}


def run_benchmark(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> Iterator[Row]:
  files = corpus.list_files(data.resolve_corpus(config.corpus))[
    : config.index_files
  ]
  model_path = data.resolve_model_path(config.model)
  small_index, large_index = (
    workdir.path / "one.index",
    workdir.path / "many.index",
  )
  shutil.rmtree(small_index, ignore_errors=True)
  cost = process.measure_command(
    "index",
    f"--corpus={files[0]}",
    f"--output={small_index}",
    f"--model={model_path}",
  )
  yield {
    "Files": 1,
    "Indexing (s)": round(cost.seconds, 1),
    "Memory (MB)": cost.peak_megabytes,
    **_time_queries(small_index, data, config.queries),
  }
  if len(files) > 1:
    # This index is kept between runs, as only its queries are timed.
    for file in files:
      refit_jax.make_index(file, large_index, model_path)
    yield {
      "Files": len(files),
      **_time_queries(large_index, data, config.queries),
    }
