"""The encoder's speed and precision, against baselines that get sorted batches.

Each runner starts from text. A cosine is the mean over subword tokens of the last
four layers' sum, against the same library's float32.
"""

from collections.abc import Callable, Iterator
import contextlib
import functools
import itertools
import pathlib
from typing import Any
import warnings

import jax
import jax.numpy as jnp
from ml_collections.config_dict import ConfigDict
import numpy as np
lazy import torch
lazy import transformers

from experiments.lib import costs
from experiments.lib.sources import Sources
from experiments.lib.timings import baselines
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax.encoders import checkpoints
from refit_jax.encoders.encoder import Encoder
from refit_jax.text import spans

_BASELINE_BATCH_SIZE = 32
_PRECISIONS = ("float32", "bfloat16")

type Batches = list[tuple[np.ndarray, np.ndarray]]  # token ids, and their mask
# Each returns vectors, and the seconds that they took.
type Runner = Callable[[list[spans.Span]], tuple[np.ndarray, float]]
type Forward = Callable[[Batches], tuple[np.ndarray, float]]


def _create_batches(tokenizer: Any, texts: list[spans.Span]) -> Batches:
  rows = sorted(
    (e.ids for e in tokenizer.encode_batch([s.text for s in texts])), key=len
  )
  batches = []
  for batch_rows in itertools.batched(rows, _BASELINE_BATCH_SIZE, strict=False):
    mask = (
      np.arange(len(batch_rows[-1]))
      < np.array(list(map(len, batch_rows)))[:, None]
    )
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(batch_rows)
    batches.append((ids, mask.astype(np.int64)))
  return batches


def _run_baseline(
  tokenizer: Any, forward: Forward, texts: list[spans.Span]
) -> tuple[np.ndarray, float]:
  batches, tokenizer_seconds = costs.time_call(
    _create_batches, tokenizer, texts
  )
  vectors, forward_seconds = forward(batches)
  return vectors, tokenizer_seconds + forward_seconds


def _load_torch_model(directory: pathlib.Path, precision: str) -> Any:
  class LayerSum(torch.nn.Module):
    def __init__(self) -> None:
      super().__init__()
      self.model = transformers.AutoModel.from_pretrained(directory)

    def forward(self, ids: Any, mask: Any) -> Any:
      states = self.model(ids, attention_mask=mask, output_hidden_states=True)
      return torch.stack(states.hidden_states[-4:]).sum(0).float()

  return LayerSum().to(getattr(torch, precision)).eval()


def _load_transformers(directory: pathlib.Path, precision: str) -> Forward:
  model = torch.inference_mode()(_load_torch_model(directory, precision))

  def run_batches(batches: Batches) -> np.ndarray:
    return np.concatenate(
      [
        model(torch.from_numpy(ids), torch.from_numpy(mask)).numpy()[mask > 0]
        for ids, mask in batches
      ]
    )

  return functools.partial(costs.time_call, run_batches)


def _load_onnx(
  directory: pathlib.Path, output_directory: pathlib.Path, call: baselines.Call
) -> dict[str, Forward]:
  """Exports the encoder, and returns its forward pass for each precision."""
  paths = {p: str(output_directory / f"{p}.onnx") for p in ("float32", "int8")}
  ids, names = torch.ones((2, 8), dtype=torch.int64), ["ids", "mask"]
  with warnings.catch_warnings(action="ignore"):
    torch.onnx.export(
      _load_torch_model(directory, "float32"),
      (ids, torch.tril(ids, 5)),
      paths["float32"],
      input_names=names,
      dynamic_axes={name: {0: "rows", 1: "width"} for name in names},
      dynamo=False,
    )
  call("quantize_onnx", paths["float32"], paths["int8"])
  return {p: functools.partial(call, "run_onnx", paths[p]) for p in paths}


def _measure_matmul_bound(
  checkpoint: checkpoints.Checkpoint, precision: str
) -> float:
  """Returns the tokens per second of the matrix multiplications alone."""
  dim, mlp_dim = checkpoint.dim, checkpoint.architecture.mlp_dim
  multiply = jax.jit(
    functools.partial(jnp.matmul, preferred_element_type=jnp.float32)
  )
  rates = []
  for row_count in (512, 1024, 4096):
    x, weight = (
      jnp.ones((row_count, dim), precision),
      jnp.ones((dim, mlp_dim), precision),
    )
    seconds = (
      costs.time_call(lambda x=x, w=weight: multiply(x, w).block_until_ready())[
        1
      ]
      for _ in range(10)
    )
    rates.append(row_count * dim * mlp_dim / min(seconds))
  return max(rates) / (checkpoint.depth * dim * (4 * dim + 2 * mlp_dim))


@contextlib.contextmanager
def _open_runners(
  config: ConfigDict,
  checkpoint: checkpoints.Checkpoint,
  output_directory: pathlib.Path,
) -> Iterator[dict[tuple[str, str], Runner]]:
  runners: dict[tuple[str, str], Runner] = {
    ("refit-jax", p): functools.partial(
      costs.time_call, Encoder(checkpoint, precision=p).encode
    )
    for p in _PRECISIONS
  }
  if not config.peers:
    yield runners
    return
  tokenizer, directory = checkpoint.get_tokenizer(), checkpoint.directory
  assert directory, "open_checkpoint always reads a directory"
  with baselines.start_worker() as call:
    forwards_by_name = {
      "transformers": {
        p: _load_transformers(directory, p) for p in _PRECISIONS
      },
      "ONNX Runtime": _load_onnx(directory, output_directory, call),
    }
    yield runners | {
      (name, precision): functools.partial(_run_baseline, tokenizer, forward)
      for name, forwards in forwards_by_name.items()
      for precision, forward in forwards.items()
    }


def run_benchmark(
  config: ConfigDict, workdir: Workdir, data: Sources
) -> Iterator[Row]:
  checkpoint = checkpoints.open_checkpoint(data.resolve_encoder(config.encoder))
  sentences = (
    spans.get_sentence_span(x.occurrence) for x in data.load_raganato()
  )
  batch = list({span.text: span for span in sentences}.values())[
    : config.sentences
  ]
  token_count = sum(
    map(len, checkpoint.get_tokenizer().encode_batch([s.text for s in batch]))
  )
  with _open_runners(config, checkpoint, workdir.path) as runners:
    cold_runs = {name: run(batch) for name, run in runners.items()}
    # Interleaved, so that changes in machine load affect all runners equally.
    timings = [
      [run(batch)[1] for run in runners.values()] for _ in range(config.repeats)
    ]
  rates = dict(zip(runners, token_count / np.min(timings, 0), strict=True))
  for (name, precision), rate in rates.items():
    (vectors, seconds), reference = (
      cold_runs[name, precision],
      cold_runs[name, "float32"][0],
    )
    norms = np.linalg.norm(vectors, axis=1) * np.linalg.norm(reference, axis=1)
    row: Row = {
      "Runner": name,
      "Precision": precision,
      "Pieces/s": round(rate),
      "First call": round(token_count / seconds),
      "Cosine with float32": f"{np.mean((vectors * reference).sum(1) / norms):.5f}",
    }
    if name == "refit-jax":
      row["Share of the products' bound"] = round(
        rate / _measure_matmul_bound(checkpoint, precision), 2
      )
    elif precision in _PRECISIONS:
      row["Ratio"] = round(rates["refit-jax", precision] / rate, 2)
    yield row
