import json
import pathlib

import pytest

from experiments.lib import generated
import refit_jax
from refit_jax import RefitError
from refit_jax.api import annotation_checkpoints


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  monkeypatch.setattr(annotation_checkpoints, "_PART_CHARACTERS", 300)
  pathlib.Path("texts").mkdir()
  lines = generated.generate_corpus(12).splitlines(True)
  for index in range(3):
    text = "".join(lines[index::3]) + "The =café [bank] rose.\n"
    pathlib.Path(f"texts/{index}.txt").write_text(text)


def read_rows(path):
  return list(map(json.loads, pathlib.Path(path).read_text().splitlines()))


def interrupt_run(model, monkeypatch, **keywords):
  write_part, paths = annotation_checkpoints.Job._write_part, []

  def write_two_parts(job, path, contexts):
    if len(paths) == 2:
      raise KeyboardInterrupt
    write_part(job, path, contexts)
    paths.append(path)

  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(annotation_checkpoints.Job, "_write_part", write_two_parts)
    refit_jax.write_annotations(model, "texts", "a.jsonl", **keywords)
  assert not pathlib.Path("a.jsonl").exists()
  return paths


@pytest.mark.parametrize(
  "suffix, format", [("jsonl", "json"), ("tsv", "tsv"), ("key", "key")]
)
def test_file_equals_standard_output(cli, suffix, format):
  expected = cli("disambiguate", "--corpus=texts", f"--format={format}").out
  output = f"--output=texts/a.{suffix}"
  assert not cli("disambiguate", "--corpus=texts", output).error
  assert "exists" in cli("disambiguate", "--corpus=texts", output).error
  assert not cli("disambiguate", "--corpus=texts", output, "--overwrite").error
  assert pathlib.Path(f"texts/a.{suffix}").read_text() == expected
  assert len(list(pathlib.Path("texts").iterdir())) == 4


def test_interrupted_run_reuses_its_parts(bundled, monkeypatch):
  paths, written = interrupt_run(bundled, monkeypatch), []
  write_part = annotation_checkpoints.Job._write_part
  monkeypatch.setattr(
    annotation_checkpoints.Job,
    "_write_part",
    lambda job, path, x: (written.append(path), write_part(job, path, x)),
  )
  refit_jax.write_annotations(bundled, "texts", "a.jsonl")
  assert written and not set(written) & set(paths)
  assert read_rows("a.jsonl") == list(bundled.annotate("texts"))
  assert not pathlib.Path("a.jsonl.checkpoint").exists()


@pytest.mark.parametrize("change", ["text", "top", "option", "inventory"])
def test_stale_parts_are_not_reused(bundled, monkeypatch, change):
  entry = {"id": "a", "lemma": "bank", "example": "a river [bank]"}
  keywords = {"inventory": bundled.inventory([entry])}
  interrupt_run(bundled, monkeypatch, **keywords)
  model = bundled.with_options(temperature=7) if change == "option" else bundled
  if change == "text":
    pathlib.Path("texts/0.txt").write_text("another bank\n" * 40)
  entry["id"] = "b" if change == "inventory" else "a"
  keywords = {
    "inventory": model.inventory([entry]),
    "top": 1 + (change == "top"),
  }
  refit_jax.write_annotations(model, "texts", "a.jsonl", **keywords)
  assert read_rows("a.jsonl") == list(model.annotate("texts", **keywords))


def test_corrupt_part_is_deleted(bundled, monkeypatch):
  path, _ = interrupt_run(bundled, monkeypatch)
  path.write_bytes(path.read_bytes()[:-9])
  with pytest.raises(RefitError, match="Repeat the command"):
    refit_jax.write_annotations(bundled, "texts", "a.jsonl")
  refit_jax.write_annotations(bundled, "texts", "a.jsonl")
  assert read_rows("a.jsonl") == list(bundled.annotate("texts"))


@pytest.mark.parametrize(
  "flag, message",
  [
    ("--output=a.txt", "--format=json"),
    ("--coordinator=auto", "needs --corpus=PATH and --output"),
  ],
)
def test_invalid_flags_are_rejected(cli, flag, message):
  assert message in cli("disambiguate", "--corpus=texts", flag).error
