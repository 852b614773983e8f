"""The flags and the workdir that all experiments share."""

from collections.abc import Callable, Collection, Iterator, Sequence
import contextlib
import importlib
import inspect
import os
import pathlib
import re
import runpy
import sys
from typing import Any

from absl import app
from absl import flags
from ml_collections import config_dict
from ml_collections import config_flags

from experiments.lib.generated import Generated
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Workdir
from refit_jax.runtime import process
from refit_jax.runtime.errors import RefitError

CONFIG_DIRECTORY = pathlib.Path(__file__).parents[1] / "configs"
_WORKDIR_HELP = "Where results go, and a run resumes from."
_CONFIG_HELP = "A config file, or a variant. smoke is quick, on generated data."

type Experiment[T] = Callable[[config_dict.ConfigDict, Workdir, Sources], T]


def run_in_directory[T](
  experiment: Experiment[T],
  config: config_dict.ConfigDict,
  directory: str | os.PathLike[str],
) -> T:
  """Runs an experiment from Python, as its binary does."""
  workdir = Workdir(directory, config.to_dict())
  # Generated models depend on the code, so each version has its own.
  generated_path = workdir.path / "generated" / workdir.code_digest
  data = Generated(generated_path) if config.generated else Sources()
  return experiment(config, workdir, data)


def parse_choices(noun: str, text: str, choices: Collection[str]) -> list[str]:
  """Splits the comma-separated `text`, and rejects a value not in `choices`."""
  values = [value.strip() for value in text.split(",")]
  if unknown := [value for value in values if value not in choices]:
    raise RefitError(
      f"Unknown {noun} {unknown[0]!r}: choose from {', '.join(choices)}."
    )
  return values


def load_config(name: str, source: str | None) -> config_dict.ConfigDict:
  """Loads `VARIANT`, `FILE` or `FILE:VARIANT`; by default, the packaged config.

  ml_collections' own file loader needs a method that Python 3.15 has removed.
  """
  path, variant = str(CONFIG_DIRECTORY / f"{name}.py"), source or ""
  if source and not (source.isidentifier() and not os.path.isfile(source)):
    drive, remainder = os.path.splitdrive(source)
    path, _, variant = remainder.partition(":")
    path = os.path.expanduser(drive + path)
  if not os.path.isfile(path):
    raise RefitError(
      f"--config={source} is neither a file nor a variant name, such as smoke."
    )
  if not (get_config := runpy.run_path(path).get("get_config")):
    raise RefitError(f"The config file {path} must define get_config().")
  arguments = [variant] if variant else []
  try:
    inspect.signature(get_config).bind(*arguments)
  except TypeError as error:
    raise RefitError(
      f"Cannot call get_config({variant}) in {path}: {error}."
    ) from error
  config = get_config(*arguments)
  if not isinstance(config, config_dict.ConfigDict):
    raise RefitError(
      f"get_config() in {path} returned {type(config).__name__}; expected a"
      " ConfigDict."
    )
  return config


def _extract_config_flag(argv: Sequence[str]) -> tuple[str | None, list[str]]:
  """Returns the value of --config, and the other arguments."""
  source, remaining = None, []
  arguments = iter(flags.FLAGS.read_flags_from_files(argv, force_gnu=False))
  for argument in arguments:
    flag, separator, value = argument.partition("=")
    if flag not in ("--config", "-config"):
      remaining.append(argument)
    elif not (source := value if separator else next(arguments, None)):
      raise RefitError("--config needs a file or a variant name.")
  return source, remaining


def _describe_flag_error(error: Exception) -> str:
  # ml_collections nests its errors' reprs, and names an unknown field alone.
  text = re.sub(r"\\+n", " ", str(error)).replace("\\", "")
  if isinstance(error, flags.Error):
    return text.rstrip(". ?")
  field, _, hint = text.replace("'", "").strip('" ').partition(" ")
  if hint and not hint.startswith("Did you mean"):
    return text.strip("'\" ")
  return f"The config has no field {field!r}" + f" ({hint})" * bool(hint)


def _iterate_settings(config: dict[str, Any], prefix: str) -> Iterator[str]:
  for field, value in config.items():
    if isinstance(value, dict):
      yield from _iterate_settings(value, f"{prefix}.{field}")
    else:
      yield f"  {prefix}.{field}={value!r}"


def _format_help(name: str, config: config_dict.ConfigDict) -> str:
  description = (
    importlib.import_module(f"experiments.configs.{name}").__doc__ or ""
  )
  lines = [
    description.strip(),
    "\nFlags:",
    f"  --workdir  {_WORKDIR_HELP} Default: runs/{name}.",
    f"  --config   {_CONFIG_HELP}",
    f"\nSettings, with their values. {CONFIG_DIRECTORY / name}.py has notes.",
  ]
  return "\n".join([*lines, *_iterate_settings(config.to_dict(), "--config")])


@contextlib.contextmanager
def _convert_flag_errors() -> Iterator[None]:
  try:
    yield
  except (flags.Error, AttributeError, KeyError) as error:
    raise RefitError(f"{_describe_flag_error(error)}. See --help.") from error


def _parse_flags(args: list[str]) -> list[str]:
  with _convert_flag_errors():
    return flags.FLAGS(args)


def main(name: str, experiment: Experiment[object]) -> None:
  """Parses the command line, and runs `experiment` in its workdir."""
  argv = [arg for arg in sys.argv if arg not in ("-h", "--help")]
  is_help_requested = argv != sys.argv

  def run_app(args: Sequence[str]) -> None:
    if is_help_requested:
      return print(_format_help(name, config.value))
    if len(args) > 1:
      raise RefitError(f"Unexpected argument {args[1]!r}: use --NAME=VALUE.")
    process.configure_process()
    default_directory = f"runs/{name}" + "-smoke" * config.value.generated
    run_in_directory(
      experiment, config.value, workdir.value or default_directory
    )

  with process.report_user_errors(f"experiments.{name}"):
    workdir = flags.DEFINE_string("workdir", None, _WORKDIR_HELP)
    with _convert_flag_errors():
      source, argv = _extract_config_flag(argv)
    defaults = load_config(name, source)
    with _convert_flag_errors():  # the config takes its overrides here
      config = config_flags.DEFINE_config_dict(
        "config", defaults, _CONFIG_HELP, sys_argv=argv
      )
    app.run(run_app, argv, flags_parser=_parse_flags)
