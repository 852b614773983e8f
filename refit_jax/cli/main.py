"""The `refit` command. It loads a subcommand only to run it, so help is quick."""

import difflib
import importlib
import re
import sys
import textwrap
from typing import Any
lazy import dataclasses
lazy from importlib import metadata

lazy from absl import flags as absl

from refit_jax.runtime import process
from refit_jax.runtime.errors import RefitError
lazy from refit_jax.runtime import options

COMMANDS = {
  "neighbors": "The words nearest to an occurrence's refitted vector",
  "senses": "The model's own senses of a word, with prior and posterior",
  "similarity": "How alike two words are, each in its context",
  "disambiguate": "The sense in WordNet, or in your own inventory",
  "validate": "An inventory's weak entries, and the occurrences to label",
  "same": "Whether two occurrences have the same sense",
  "embed": "Vectors of occurrences, senses or a corpus's words",
  "index": "Index a corpus for search by meaning",
  "search": "The occurrences in an index that are nearest to an example",
  "induce": "Find a word's senses in a corpus, with no lexicon",
  "detect_change": "Rank words by their change of meaning between corpora",
  "plot": "Plot a word's senses, or the evidence for a prediction",
  "evaluate": "Score and compare models and predictions on labeled text",
  "train": "Train a skip-gram sense model on raw text",
  "build": "Build a contextual sense model from a transformer",
  "wordnet": "Store WordNet's refitted senses in a skip-gram model",
  "calibrate": "Fit the classifier of `same` on labeled pairs",
  "import": "Read an AdaGram.jl model or LMMS's vectors",
  "export": "Write sense vectors in word2vec's or LMMS's format",
  "download": "Get WordNet's glosses, SemCor, benchmarks or an encoder",
}


def _format_overview() -> str:
  lines = [f"  {name:<15}{summary}" for name, summary in COMMANDS.items()]
  return "\n".join(
    [
      "Word sense vectors of known meaning.\n\nUsage: refit COMMAND [FLAGS]\n",
      *lines,
      '\nTry:  refit neighbors "the river [bank] was muddy"',
      "See:  refit COMMAND --help",
      "\nThe bundled English model is small and quick, and often wrong. For a far"
      " more\naccurate one, see `refit build --help`.",
    ]
  )


def _format_help(module: Any, flags: Any) -> str:
  lines = [module.__doc__.strip(), "\nFlags:"]
  for name in flags:
    flag = flags[name]
    if name == dataclasses.fields(options.Options)[0].name:
      lines.append("\nOptions. A model has its own, in its manifest.json:")
    text = flag.help
    if flag.default not in (None, "", []):
      text += f" Default: {flag.default}."
    lines.append(f"  --{'[no]' * flag.boolean}{name}")
    lines.append(textwrap.indent(textwrap.fill(text, 72), " " * 6))
  return "\n".join(lines)


def _describe_flag_error(error: Exception, flags: Any) -> str:
  name = getattr(error, "flagname", None)
  if name is None:
    if match := re.match(r"flag --(\S+?)=.*Non-boolean", str(error)):
      return f"Write --{match[1]} or --no{match[1]}, with no value."
    return f"{str(error).rstrip('.')}."
  suggestions = difflib.get_close_matches(name, flags, 1)
  if f"config.{name}" in flags:
    hint = f" Did you mean --config.{name}?"
  elif name == "output":
    hint = " This command prints its results: save them with > FILE."
  else:
    hint = f" Did you mean --{suggestions[0]}?" if suggestions else ""
  return f"Unknown flag --{name}.{hint}"


def _run_command(name: str, args: list[str]) -> None:
  if name.startswith("-"):
    raise RefitError("Name the command first: refit COMMAND [FLAGS].")
  if name not in COMMANDS:
    suggestions = difflib.get_close_matches(name, COMMANDS, 1)
    hint = (
      f"Did you mean {suggestions[0]}?"
      if suggestions
      else "See `refit --help`."
    )
    raise RefitError(f"Unknown command {name!r}. {hint}")
  # `import` can't name a module.
  module_name = name.replace("import", "import_")
  module = importlib.import_module(f"refit_jax.cli.{module_name}")
  flags = absl.FlagValues()
  module.define_flags(flags)
  if {"-h", "--help"} & set(args[: [*args, "--"].index("--")]):
    print(_format_help(module, flags))
    return
  try:
    texts = flags([name, *args])[1:]
  except absl.Error as error:
    reason = _describe_flag_error(error, flags)
    raise RefitError(f"{reason} See `refit {name} --help`.") from error
  for flag in ("corpus", "input", "inventory"):
    if flag in flags and flags[flag].present > 1:
      raise RefitError(
        f"--{flag} takes one path, not {flags[flag].present}. A corpus may be a"
        " directory, or a quoted glob."
      )
  process.configure_process()
  module.run_command(flags, texts)


def main(argv: list[str] | None = None) -> None:
  name, *args = (sys.argv[1:] if argv is None else argv) or ["--help"]
  with process.report_user_errors("refit"):
    if name == "--version":
      print(metadata.version("refit-jax"))
    elif name in ("-h", "--help", "help") and not args:
      print(_format_overview())
    elif name == "help":
      _run_command(args[0], ["--help"])
    else:
      _run_command(name, args)
