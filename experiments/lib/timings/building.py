"""Times the commands that write a model or an index, on three input sizes."""

from collections.abc import Callable, Iterable, Iterator
import itertools
import json
import pathlib
from typing import Any, NamedTuple

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import costs
from experiments.lib.sources import Sources
from experiments.lib.timings import process
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
import refit_jax
from refit_jax.encoders import checkpoints
from refit_jax.formats import lmms
from refit_jax.storage import atomic
from refit_jax.text import corpus
from refit_jax.text import spans

_EPOCHS = 2


class _Job(NamedTuple):
  unit: str
  min_size: int
  typical_size: int
  write_input: Callable[[int], pathlib.Path]  # takes the size
  command: tuple[str, ...]  # its last flag takes the input
  # The Python counterpart, which takes the input and output paths.
  function: Callable[[pathlib.Path, pathlib.Path], object] | None


class _InputWriter(NamedTuple):
  config: ConfigDict
  workdir: Workdir
  data: Sources

  def _write_rows(self, rows: Iterable[object], row_count: int) -> pathlib.Path:
    lines = map(json.dumps, itertools.islice(itertools.cycle(rows), row_count))
    return self.workdir.write_file("inputs/rows.jsonl", "\n".join(lines))

  def write_corpus(self, word_count: int) -> pathlib.Path:
    files = corpus.list_files(self.data.resolve_corpus(self.config.corpus))
    blocks = corpus.read_text_blocks(files, corpus.DEFAULT_OPTIONS)
    words = (word for block in blocks for word in block.split(" "))
    text = " ".join(itertools.islice(words, word_count))
    return self.workdir.write_file("inputs/corpus.txt", text)

  def write_inventory(self, sense_count: int) -> pathlib.Path:
    examples = (
      spans.get_sentence_span(x.occurrence) for x in self.data.load_raganato()
    )
    # One for each sentence, as examples in one sentence would share its encoding.
    distinct = {example.text: example for example in examples}.values()
    entries = (
      {"id": index, "lemma": text[a:b], "example": text, "start": a, "end": b}
      for index, (text, a, b) in enumerate(distinct)
    )
    return self._write_rows(entries, sense_count)

  def write_pairs(self, pair_count: int) -> pathlib.Path:
    rows = (
      {"label": label}
      | {f"sentence{n}": target.text for n, target in enumerate(pair, 1)}
      | {f"start{n}": target.start for n, target in enumerate(pair, 1)}
      | {f"end{n}": target.end for n, target in enumerate(pair, 1)}
      for pair, label in self.data.load_wic("train")
    )
    return self._write_rows(rows, pair_count)

  def write_vectors(self, sense_count: int) -> pathlib.Path:
    dim = checkpoints.open_checkpoint(
      self.data.resolve_encoder(self.config.encoder)
    ).dim
    keys = list(map(self.data.wordnet.get_key, range(sense_count)))
    rng, path = np.random.default_rng(0), self.workdir.path / "inputs/lmms.npz"
    lmms.write_vectors(
      path, keys, lambda ids: rng.random((len(ids), dim), np.float32)
    )
    return path


def _list_jobs(writer: _InputWriter) -> list[_Job]:
  config, _, data = writer
  model, encoder = (
    data.resolve_model_path(config.model),
    data.resolve_encoder(config.encoder),
  )
  options: dict[str, Any] = {"overwrite": True, "show_progress": False}
  return [
    _Job(
      "words",
      1000,
      300_000,
      writer.write_corpus,
      ("train", f"--config.epochs={_EPOCHS}", "--corpus"),
      lambda path, output: refit_jax.train(
        path, output, epochs=_EPOCHS, **options
      ),
    ),
    _Job(
      "words",
      10,
      100_000,
      writer.write_corpus,
      ("index", f"--model={model}", "--corpus"),
      lambda path, output: refit_jax.make_index(path, output, model, **options),
    ),
    _Job(
      "senses",
      1,
      100,
      writer.write_inventory,
      ("build", f"--encoder={encoder}", "--inventory"),
      lambda path, output: refit_jax.build(
        output, encoder=encoder, inventory=path, **options
      ),
    ),
    _Job(
      "pairs",
      50,
      500,
      writer.write_pairs,
      ("calibrate", f"--model={model}", "--input"),
      lambda path, output: (
        refit_jax.load(model).with_same_classifier(path).save(output, True)
      ),
    ),
    _Job(
      "senses",
      1,
      20_000,
      writer.write_vectors,
      ("import", "--format=lmms", f"--encoder={encoder}", "--input"),
      None,
    ),
  ]


def run_benchmark(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> Iterator[Row]:
  for job in _list_jobs(_InputWriter(config, workdir, data)):
    name, *flags, input_flag = job.command
    if name not in config.makers.split(","):
      continue
    sizes = [job.min_size, job.typical_size, 10 * job.typical_size]
    for size in sizes[:1] if config.generated else sizes:
      path, output = job.write_input(size), workdir.path / f"{name}-output"
      cost = process.measure_command(
        name,
        *flags,
        f"{input_flag}={path}",
        f"--output={output}",
        "--overwrite",
      )
      row: Row = {
        "Task": name,
        "Size": f"{size:,} {job.unit}",
        "Command (s)": round(cost.seconds, 1),
        "MB": cost.peak_megabytes,
      }
      if job.function:
        atomic.remove_path(output)  # or its completed steps would be reused
        row["Python (s)"] = round(
          costs.time_call(job.function, path, output)[1], 2
        )
      atomic.remove_path(output)
      yield row
