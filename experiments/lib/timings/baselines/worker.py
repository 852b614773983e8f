"""Answers pickled (function name, arguments) requests on standard input.

Runs on Python 3.13, without refit_jax. That version has no `lazy import`, so each
function imports its library. Timings exclude imports and the pipes.
"""

import functools
import os
import pickle
import sys
import time
from typing import Any

import numpy as np

_GENSIM_MAX_SENTENCE_LENGTH = 10_000  # it drops any later tokens


def train_gensim(text: str, options: dict[str, Any]) -> tuple[float, float]:
  """Returns the seconds for the vocabulary, and for one epoch on `text`."""
  from gensim.models import Word2Vec

  tokens, length = text.split(" "), _GENSIM_MAX_SENTENCE_LENGTH
  start_time = time.perf_counter()
  sentences = [tokens[i : i + length] for i in range(0, len(tokens), length)]
  model = Word2Vec(**options, workers=os.cpu_count())
  model.build_vocab(sentences)
  train_time = time.perf_counter()
  model.train(sentences, total_examples=len(sentences), epochs=1)
  return train_time - start_time, time.perf_counter() - train_time


def load_gensim_vectors(path: str, binary: bool) -> tuple[list[str], Any]:
  from gensim.models import KeyedVectors

  table = KeyedVectors.load_word2vec_format(path, binary=binary)
  return table.index_to_key, table.vectors


def quantize_onnx(input_path: str, output_path: str) -> None:
  from onnxruntime import quantization

  quantization.quantize_dynamic(input_path, output_path)


@functools.cache
def _open_session(path: str) -> Any:
  import onnxruntime

  options = onnxruntime.SessionOptions()
  options.intra_op_num_threads = os.cpu_count()
  return onnxruntime.InferenceSession(path, options)


def run_onnx(path: str, batches: list[Any]) -> tuple[np.ndarray, float]:
  """Returns each unmasked token's vector, and the seconds that they took."""
  session = _open_session(path)
  start_time = time.perf_counter()
  vectors = np.concatenate(
    [
      session.run(None, {"ids": ids, "mask": mask})[0][mask > 0]
      for ids, mask in batches
    ]
  )
  return vectors, time.perf_counter() - start_time


def main() -> None:
  # What a library prints goes to standard error, and not into the replies.
  with os.fdopen(os.dup(1), "wb") as replies:
    os.dup2(2, 1)
    while True:
      try:
        function_name, args = pickle.load(sys.stdin.buffer)
      except EOFError:
        return
      pickle.dump(globals()[function_name](*args), replies)
      replies.flush()


if __name__ == "__main__":
  main()
