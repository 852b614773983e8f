import json
import subprocess
import sys

from absl.testing import flagsaver
from ml_collections.config_dict import ConfigDict
import pytest

from experiments import wsi
from experiments.lib import harness
from experiments.lib import workdirs
from refit_jax import RefitError


def test_binary_applies_flags_and_records_them(tmp_path, skipgram_path):
  flags = [f"--workdir={tmp_path}", f"--config.model={skipgram_path}"]
  command = [sys.executable, "-m", "experiments.wsi", "--config=smoke"]
  subprocess.run([*command, *flags], check=True, capture_output=True)
  config = json.loads((tmp_path / "config.json").read_text())
  assert config["model"] == str(skipgram_path)
  assert "jax" in json.loads((tmp_path / "versions.json").read_text())
  assert "ARI x 100" in (tmp_path / "results.md").read_text()


def run_main(monkeypatch, *args):
  """Runs a binary's `main` in this process, and returns its exit status."""
  monkeypatch.setattr(sys, "argv", ["wsi", "--config=smoke", *args])
  with flagsaver.flagsaver(), pytest.raises(SystemExit) as stop:
    harness.main("wsi", wsi.run_experiment)
  return stop.value.code


def test_unknown_config_field_is_a_one_line_error(monkeypatch):
  message = run_main(monkeypatch, "--config.modl=x")
  assert "modl" in message and "\n" not in message


def test_help_lists_config_values(monkeypatch, capsys):
  assert not run_main(monkeypatch, "--help")
  assert "--config.generated=True" in capsys.readouterr().out


def test_load_config_accepts_variant_file_or_both(tmp_path):
  path = tmp_path / "my config.py"
  path.write_text(
    "from experiments.configs import scws\n"
    "def get_config(variant='default'):\n"
    "  config = scws.get_config(variant)\n"
    "  config.window = 7\n"
    "  return config\n"
  )
  sources = (None, "smoke", str(path), f"{path}:smoke")
  configs = [harness.load_config("scws", source) for source in sources]
  actual = [(config.window, config.generated) for config in configs]
  assert actual == [(5, False), (5, True), (7, False), (7, True)]


@pytest.mark.parametrize(
  ("content", "message"),
  [
    (None, "neither a file nor a variant"),
    ("x = 1", "must define get_config"),
    ("def get_config(variant): pass", "missing a required argument"),
    ("def get_config(): return {}", "returned dict"),
  ],
)
def test_load_config_rejects_invalid_file(tmp_path, content, message):
  path = tmp_path / "config.py"
  if content:
    path.write_text(content)
  with pytest.raises(RefitError, match=message):
    harness.load_config("scws", str(path))


def test_parse_choices_names_unknown_value():
  assert harness.parse_choices("part", "b, a", ("a", "b")) == ["b", "a"]
  with pytest.raises(RefitError, match="Unknown part 'c': choose from a, b"):
    harness.parse_choices("part", "a,c", ("a", "b"))


def test_code_change_regenerates_smoke_data(tmp_path, monkeypatch):
  paths = []
  for code in ("old", "old", "new"):
    monkeypatch.setattr(workdirs, "_hash_sources", lambda code=code: code)
    harness.run_in_directory(
      lambda config, workdir, data: paths.append(data.resolve_corpus("")),
      ConfigDict({"generated": True}),
      tmp_path,
    )
  assert paths[0] == paths[1] != paths[2]
