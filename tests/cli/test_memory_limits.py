"""Oversized input gives a one-line error under a memory limit of 2 GiB."""

import json
import shutil

import numpy as np

from refit_jax.text import rows
from tests import conftest

MARKED_TEXT = "river shore [bank] mud"
# One process runs every command, because start-up dominates their cost.
PROGRAM = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from refit_jax.cli import main
for arguments in json.loads(sys.argv[1]):
  try:
    with contextlib.redirect_stdout(io.StringIO()):
      main.main(arguments)
  except SystemExit as stop:
    print(json.dumps(stop.code))
"""


def test_oversized_input_is_rejected_within_the_memory_limit(
  skipgram_path, tmp_path
):
  entries = ({"id": n, "lemma": "bank", "gloss": "a"} for n in range(50_000))
  for name, content in {
    "long": '{"text": "' + "a " * rows.MAX_LINE_LENGTH,
    "nested": '{"text": "a [b]", "id": ' + "[" * 101 + "]" * 101 + "}",
    "senses": "\n".join(map(json.dumps, entries)),
    "adagram": "2000000000 300 30\n0.1 0\n20\n" + "\0" * 999,
  }.items():
    (tmp_path / name).write_text(content)
  model_path = shutil.copytree(skipgram_path, tmp_path / "model")
  header = {"descr": "<f4", "fortran_order": False, "shape": (10**10, 300)}
  with (model_path / "sense_vectors.npy").open("wb") as file:
    np.lib.format.write_array_header_1_0(file, header)
  commands = {
    "zero bytes": ["embed", "--input=/dev/zero"],
    "characters or more": ["embed", f"--input={tmp_path}/long"],
    "nests more": ["embed", f"--input={tmp_path}/nested"],
    "2,000": ["disambiguate", MARKED_TEXT, f"--inventory={tmp_path}/senses"],
    "sense_vectors.npy": ["embed", MARKED_TEXT, f"--model={model_path}"],
    "shorter than its header": [
      "import",
      "--format=adagram",
      f"--input={tmp_path}/adagram",
      f"--output={tmp_path}/output",
    ],
  }
  process = conftest.run_python(PROGRAM, json.dumps(list(commands.values())))
  assert process.returncode == 0, process.stderr
  messages = map(json.loads, process.stdout.splitlines())
  for expected, message in zip(commands, messages, strict=True):
    assert expected in message and "\n" not in message
