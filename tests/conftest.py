import json
import os
import pathlib
import subprocess
import sys
import types

import hypothesis
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax.cli import main
from refit_jax.contextual.config import BuildConfig
from refit_jax.formats import registry
from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import princeton
from refit_jax.runtime import paths
from refit_jax.runtime import process
from refit_jax.storage import serialization
from refit_jax.training import lmms

hypothesis.settings.register_profile(
  "quick", max_examples=40, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")

ROOT = pathlib.Path(__file__).parents[1]
# These run first, so that no xdist worker is left alone with one at the end.
SLOW_PATHS = (
  "tests/runtime/test_devices.py",
  "tests/experiments/",
  "tests/training/",
  "tests/cli/",
  "tests/encoders/",
  "tests/api/",
)


def pytest_addoption(parser):
  parser.addoption(
    "--no-skips", action="store_true", help="Fail a test that skips."
  )


def pytest_collection_modifyitems(items):
  def get_rank(item):
    return [*map(item.nodeid.startswith, SLOW_PATHS), True].index(True)

  items.sort(key=get_rank)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
  report = yield
  if report.skipped and item.config.getoption("--no-skips"):
    report.outcome, report.longrepr = "failed", str(report.longrepr)
  return report


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
  """Gives each xdist worker an empty cache, but shares the compiled programs."""
  os.environ["REFIT_DATA"] = str(paths.get_data_directory())
  os.environ["REFIT_CACHE"] = str(cache := tmp_path_factory.mktemp("cache"))
  if "PYTEST_XDIST_WORKER" in os.environ:
    shared_directory = tmp_path_factory.getbasetemp().parent / "jax"
    shared_directory.mkdir(exist_ok=True)
    (cache / "jax").symlink_to(shared_directory)
  process.enable_compilation_cache()


def require_data(name):
  if not (path := paths.get_data_directory() / name).exists():
    pytest.skip(f"needs the {name} data in $REFIT_DATA")
  return path


def edit_manifest(path, **changes):
  """Changes manifest keys, and keeps the checksum valid."""
  manifest = json.loads((path / "manifest.json").read_text()) | changes
  manifest["checksum"] = serialization.compute_manifest_checksum(manifest)
  (path / "manifest.json").write_text(json.dumps(manifest))


def run_python(code, *args, devices=1, **options):
  """Runs `code` in a subprocess with `devices` CPU devices."""
  environment = os.environ | {
    "JAX_NUM_CPU_DEVICES": str(devices),
    "JAX_PLATFORMS": "cpu",
  }
  command = [sys.executable, "-c", code, *map(str, args)]
  return subprocess.run(
    command,
    env=environment,
    cwd=ROOT,
    capture_output=True,
    text=True,
    **options,
  )


def require_encoder(name):
  import huggingface_hub

  if not isinstance(
    huggingface_hub.try_to_load_from_cache(name, "model.safetensors"), str
  ):
    pytest.skip(f"needs `refit download --encoder={name}`")


def require_nltk(name):
  try:
    nltk_data.find_corpus(name)
  except refit_jax.RefitError:
    pytest.skip(f"needs `refit download {name}`")


@pytest.fixture(scope="session")
def wordnet_glosses():
  """A skip-gram model with no WordNet table refits the installed glosses."""
  require_nltk("wordnet")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
  return generated.Generated(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def skipgram_path(toy):
  return toy.resolve_model_path("")


@pytest.fixture(scope="session")
def contextual_path(toy, tmp_path_factory):
  config, path = BuildConfig(), tmp_path_factory.mktemp("lmms") / "model"
  encoder = lmms.open_encoder(toy.resolve_encoder(""), config)
  senses = princeton.load_wordnet().collect_sense_ids(
    ["bank", "bass", "plant", "river"]
  )
  sense_model = lmms.build_model(
    encoder, config, toy.wordnet, toy.load_semcor(), senses
  )
  registry.write_model(path, registry.SavedModel(sense_model))
  return path


@pytest.fixture(scope="session")
def refit_path(toy, tmp_path_factory):
  path = tmp_path_factory.mktemp("refit") / "model"
  registry.write_model(path, registry.SavedModel(toy.build_refit_model()))
  return path


@pytest.fixture(scope="session")
def refit(refit_path):
  return refit_jax.load(refit_path)


@pytest.fixture(scope="session")
def skipgram(skipgram_path):
  return refit_jax.load(skipgram_path)


@pytest.fixture(scope="session")
def contextual(contextual_path):
  return refit_jax.load(contextual_path)


@pytest.fixture(scope="session")
def bundled():
  return refit_jax.load()


@pytest.fixture(params=["skipgram", "contextual", "refit"])
def any_model(request):
  return request.getfixturevalue(request.param)


@pytest.fixture
def cli(capsys):
  """Runs `refit` in this process. A traceback fails the test."""

  def run(*args):
    error = None
    try:
      main.main(list(map(str, args)))
    except SystemExit as exit_error:
      error = exit_error.code
    out, err = capsys.readouterr()
    lines = out.splitlines() if "--json" in args else ()
    return types.SimpleNamespace(
      out=out, err=err, error=error, rows=list(map(json.loads, lines))
    )

  return run
