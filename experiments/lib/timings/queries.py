"""Times each command and its Python call on one row, a batch, and ten batches."""

from collections.abc import Callable, Iterator, Sequence
import functools
import itertools
import json
import pathlib
import warnings

from ml_collections.config_dict import ConfigDict

from experiments.lib import costs
from experiments.lib.sources import Sources
from experiments.lib.timings import process
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
import refit_jax
from refit_jax import api
from refit_jax.text import spans

_QUERIES = (
  "embed",
  "senses",
  "neighbors",
  "disambiguate",
  "similarity",
  "same",
  "evaluate",
)
_PAIR_QUERIES = ("similarity", "same")
_TEXTS = ("the river [bank] was muddy", "the [bank] raised its interest rates")
# Input sizes, in batches. 0 means one row.
_SCALES = (0, 1, 10)

type Record = dict[str, object]


def _create_records(data: Sources) -> tuple[list[Record], list[Record]]:
  """Returns each sentence of ALL with its target's offsets, and pairs of them."""
  records: list[Record] = []
  for item in data.load_raganato():
    text, start, end = spans.get_sentence_span(item.occurrence)
    records.append(
      {"text": text, "start": start, "end": end, "sense": item.senses}
    )
  pair_fields = {"text": "sentence", "start": "start", "end": "end"}
  pairs = [
    {
      f"{pair_field}{n}": record[field]
      for n, record in enumerate(pair, 1)
      for field, pair_field in pair_fields.items()
    }
    for pair in zip(records, records[::-1], strict=True)
  ]
  return records, pairs


class _QueryTimer:
  def __init__(self, config: ConfigDict, workdir: Workdir, data: Sources):
    self._config, self._workdir = config, workdir
    self._model_path = data.resolve_model_path(config.model)
    self._model = api.Model(api.load(self._model_path).saved, data.wordnet)
    # A subprocess would not have the generated glosses.
    self.has_commands = not config.generated

  def _run_command(self, name: str, *args: str) -> process.Cost:
    return process.measure_command(name, f"--model={self._model_path}", *args)

  def _resize_input[T](self, rows: Sequence[T], scale: int) -> list[T]:
    """Repeats `rows` only after all are used, as a repeat may be cheaper."""
    size = max((self._config.rows or len(rows)) * scale, 1)
    return list(itertools.islice(itertools.cycle(rows), size))

  def _write_inputs(
    self, name: str, lines: list[str]
  ) -> dict[int, pathlib.Path]:
    return {
      scale: self._workdir.write_file(
        f"inputs/{scale}-{name}", "\n".join(self._resize_input(lines, scale))
      )
      for scale in _SCALES
    }

  def _time_scales(
    self,
    task: str,
    batch_size: int,
    command: Callable[[int], process.Cost],
    function: Callable[[int], object],
  ) -> Row:
    """`command` and `function` take one of `_SCALES`."""
    row: Row = {"Task": task}
    repeat_count = self._config.repeats
    if self.has_commands:
      seconds = costs.measure_min_seconds(repeat_count, command, 0)
      typical, large = command(1), command(10)
      rates = (batch_size / typical.seconds, 10 * batch_size / large.seconds)
      row["Command, one (s)"] = round(seconds, 2)
      row["Command, rows/s: usual / 10x"] = "{:.0f} / {:.0f}".format(*rates)
      row["MB: usual / 10x"] = (
        f"{typical.peak_megabytes} / {large.peak_megabytes}"
      )
    with warnings.catch_warnings(action="ignore"):
      seconds = costs.measure_min_seconds(repeat_count, function, 0)
      rates = (
        batch_size / costs.measure_min_seconds(1, function, 1),
        10 * batch_size / costs.time_call(function, 10)[1],
      )
    row["Python, one (ms)"] = round(1e3 * seconds, 1)
    row["Python, rows/s: usual / 10x"] = "{:.0f} / {:.0f}".format(*rates)
    return row

  def time_query(self, name: str, records: list[Record]) -> Row:
    paths = self._write_inputs("rows.jsonl", list(map(json.dumps, records)))
    query = (
      functools.partial(refit_jax.evaluate, self._model)
      if name == "evaluate"
      else getattr(self._model, name)
    )
    return self._time_scales(
      name,
      self._config.rows or len(records),
      lambda scale: self._run_command(
        name, "--json", f"--input={paths[scale]}"
      ),
      lambda scale: query(self._resize_input(records, scale)),
    )

  def time_annotation(self, lines: list[str]) -> Row:
    paths = self._write_inputs("text.txt", lines)
    return self._time_scales(
      "disambiguate raw text (rows are tokens)",
      sum(len(line.split()) for line in self._resize_input(lines, 1)),
      lambda scale: self._run_command(
        "disambiguate", "--json", f"--corpus={paths[scale]}"
      ),
      lambda scale: sum(1 for _ in self._model.annotate(paths[scale])),
    )

  def time_sense_addition(self) -> Row:
    inventory, ids = self._model.inventory(), itertools.count()
    seconds = costs.measure_min_seconds(
      self._config.repeats,
      lambda: inventory.add(f"bank.{next(ids)}", "bank", _TEXTS[0]),
    )
    return {"Task": "add a sense", "Python, one (ms)": round(1e3 * seconds, 1)}

  def time_output_commands(self) -> Iterator[Row]:
    commands = {"plot": ("map.png", *_TEXTS), "export": ("senses.bin",)}
    if self._model.sense_model.inventory is None:
      commands["wordnet"] = ("with-wordnet",)
    for name, (file_name, *texts) in commands.items():
      output = self._workdir.path / file_name
      cost = self._run_command(
        name, f"--output={output}", "--overwrite", *texts
      )
      yield {
        "Task": name,
        "Command, one (s)": round(cost.seconds, 2),
        "MB: usual / 10x": cost.peak_megabytes,
      }


def run_benchmark(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> Iterator[Row]:
  timer = _QueryTimer(config, workdir, data)
  for name, args in (
    ("import jax", ("-c", "import jax")),
    ("--help", ("-m", "refit_jax", "--help")),
  ):
    seconds = costs.measure_min_seconds(
      config.repeats, process.measure_python, *args
    )
    yield {"Task": name, "Command, one (s)": round(seconds, 2)}
  records, pairs = _create_records(data)
  for name in _QUERIES:
    yield timer.time_query(name, pairs if name in _PAIR_QUERIES else records)
  yield timer.time_annotation(
    list(dict.fromkeys(str(r["text"]) for r in records))
  )
  yield timer.time_sense_addition()
  if timer.has_commands:
    yield from timer.time_output_commands()
