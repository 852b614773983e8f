"""Defines the flags that several commands share, and loads what they name."""

import dataclasses
import sys
from typing import Any
import warnings

from absl import flags as absl

from refit_jax import api
from refit_jax.cli import output
from refit_jax.runtime import configs
from refit_jax.runtime.errors import RefitError
from refit_jax.runtime.options import Options
from refit_jax.sense_model import inventory
lazy from refit_jax.api import exports
lazy from refit_jax.api import glossaries
lazy from refit_jax.api import index as indexes
lazy from refit_jax.api.query_files import QueryFile
lazy from refit_jax.lexicon import linked
lazy from refit_jax.lexicon import user_entries
lazy from refit_jax.text import corpus as corpora

Flags = absl.FlagValues

INVENTORY_HELP = (
  "Your own senses, in place of WordNet's: JSON, JSON Lines, TSV, CSV, a"
  " workbook or Parquet, with term and definition, or with id, lemma and any of"
  " example, gloss, expansion and synonyms. Optional: pos, count, and forms (as"
  " `ran; runs`). Rows with one id are one sense."
)

_DEFINERS: dict[type, Any] = {
  bool: absl.DEFINE_bool,
  int: absl.DEFINE_integer,
  float: absl.DEFINE_float,
  str: absl.DEFINE_string,
  tuple: absl.DEFINE_list,
  list: absl.DEFINE_multi_string,
}


def add_flag(
  flags: Flags, name: str, value_type: type, default: Any, description: str
) -> None:
  _DEFINERS[value_type](name, default, description, flag_values=flags)


def add_config_flags(flags: Flags, config: Any) -> None:
  """Adds a --config.NAME flag for each field of the dataclass `config`."""
  for field in dataclasses.fields(config):
    value_type, default = (
      configs.get_value_type(field),
      getattr(config, field.name),
    )
    if value_type is tuple:
      default = ",".join(map(str, default))
    add_flag(
      flags, f"config.{field.name}", value_type, default, field.metadata["help"]
    )


def parse_config(flags: Flags) -> dict[str, Any]:
  values = {}
  for name in filter(lambda name: name.startswith("config."), flags):
    value = flags[name].value
    if isinstance(value, list):
      try:
        value = tuple(int(n) for v in value if (n := v.strip("()[] ")))
      except ValueError:
        raise RefitError(
          f"--{name} takes integers, as in -1,-2, not {','.join(value)}."
        ) from None
    values[name.removeprefix("config.")] = value
  return values


def add_encoding_flag(flags: Flags) -> None:
  add_flag(
    flags, "encoding", str, "utf-8", "Of text files with no byte-order mark."
  )


def add_output_flags(flags: Flags, description: str) -> None:
  add_flag(flags, "output", str, None, description)
  add_flag(flags, "overwrite", bool, False, "Replace an earlier output.")


def add_lexicon_flag(flags: Flags) -> None:
  description = (
    "A wordnet of any language, in place of WordNet 3.0: an Open Multilingual"
    " Wordnet tab file, a WN-LMF file, or an id that `wn` has installed."
  )
  add_flag(flags, "lexicon", str, None, description)


def add_model_flags(
  flags: Flags, with_options: bool = True, is_repeatable: bool = False
) -> None:
  description = (
    "A directory from `refit train`, `build` or `import`, or"
    " hf://OWNER/NAME[@REVISION]. Default: skipgram, the bundled model of"
    " English Wikipedia."
  ) + " Repeatable." * is_repeatable
  add_flag(flags, "model", list if is_repeatable else str, None, description)
  add_lexicon_flag(flags)
  for field in dataclasses.fields(Options) if with_options else ():
    add_flag(
      flags,
      field.name,
      configs.get_value_type(field),
      None,
      field.metadata["help"],
    )


def add_inventory_encoding_flag(flags: Flags) -> None:
  description = "The encoding of --inventory. Default: that of --encoding."
  add_flag(flags, "inventory_encoding", str, None, description)


def get_inventory_encoding(flags: Flags) -> str:
  return flags.inventory_encoding or flags.encoding


def add_examples_flag(flags: Flags) -> None:
  description = (
    "More examples for --inventory: a table with marked text and its sense, such"
    " as a filled-in --output of `refit validate`. Repeatable."
  )
  add_flag(flags, "examples", list, None, description)


def add_inventory_flags(flags: Flags) -> None:
  add_flag(flags, "inventory", str, None, INVENTORY_HELP)
  add_inventory_encoding_flag(flags)
  add_examples_flag(flags)
  description = (
    "Self-train on this text: the senses of --inventory take their confident"
    " occurrences in it as examples."
  )
  add_flag(flags, "unlabeled_corpus", str, None, description)
  description = (
    "Use WordNet's senses, with those of any --inventory among them."
  )
  add_flag(flags, "with_wordnet", bool, False, description)


def add_corpus_flags(
  flags: Flags, description: str, with_paragraphs: bool = True
) -> None:
  add_flag(flags, "corpus", str, None, description)
  description = (
    "The field or column that has the text, in a file of records (JSON, CSV,"
    " TSV, Parquet or a workbook). Default: text, or another usual name."
  )
  add_flag(flags, "text_field", str, None, description)
  if with_paragraphs:
    description = (
      "Join all lines up to a blank line; --noparagraphs joins none. Default:"
      " lines are joined where the file is hard-wrapped."
    )
    add_flag(flags, "paragraphs", bool, None, description)


def get_reader_options(flags: Flags) -> corpora.ReaderOptions:
  paragraphs = flags.paragraphs if "paragraphs" in flags else None
  return corpora.ReaderOptions(flags.encoding, flags.text_field, paragraphs)


def add_index_flag(flags: Flags) -> None:
  add_flag(flags, "index", str, None, "A directory from `refit index`.")


def add_query_flags(flags: Flags, rows: str) -> None:
  add_flag(
    flags, "input", str, None, f"A file, or - for standard input: {rows}"
  )
  add_flag(flags, "json", bool, False, "Print a JSON object for each result.")
  add_encoding_flag(flags)


def require_flags(flags: Flags, texts: list[str], *names: str) -> None:
  """Raises if a flag in `names` is unset, or if there are positional `texts`."""
  if texts:
    raise RefitError(f"Unexpected argument {texts[0]!r}: use --NAME=VALUE.")
  for name in names:
    if not flags[name].value:
      raise RefitError(f"--{name} is needed. {flags[name].help}")


def get_output_path(flags: Flags) -> str:
  for name in ("input", "inventory"):
    if name in flags and (source := flags[name].value):
      exports.check_distinct_paths(flags.output, source, name)
  return exports.check_output_file(flags.output, flags.overwrite)


def parse_options(flags: Flags) -> dict[str, Any]:
  names = (f.name for f in dataclasses.fields(Options) if f.name in flags)
  return {name: flags[name].value for name in names if flags[name].present}


def _apply_lexicon(model: api.Model, lexicon: str | None) -> api.Model:
  """Reports the rows of `lexicon` that have no link."""
  if lexicon is not None:
    model = model.with_lexicon(wordnet := linked.open_lexicon(lexicon))
    for warning in wordnet.list_warnings():
      print(output.format_value(warning), file=sys.stderr)
  return model


def open_model(
  flags: Flags, path: str | None, lexicon: str | None
) -> api.Model:
  model = _apply_lexicon(api.load(path), lexicon)
  return model.with_options(**parse_options(flags))


def load_model(flags: Flags) -> api.Model:
  return open_model(flags, flags.model, flags.lexicon)


def add_second_lexicon_flag(flags: Flags) -> None:
  description = (
    "As --lexicon, for each pair's second occurrence. `wordnet` is WordNet 3.0."
  )
  add_flag(flags, "lexicon2", str, None, description)


def load_second_model(flags: Flags) -> api.Model | None:
  if flags.lexicon2 is None:
    return None
  lexicon = None if flags.lexicon2 == "wordnet" else flags.lexicon2
  return open_model(flags, flags.model, lexicon)


def load_named_model(flags: Flags) -> api.Model | None:
  """Returns None if no flag names a model, a lexicon or an option.

  --lexicon alone applies to the model of any --index.
  """
  lexicon, index = (
    flags[name].value if name in flags else None
    for name in ("lexicon", "index")
  )
  if flags.model or parse_options(flags) or (lexicon and not index):
    return open_model(flags, flags.model, lexicon)
  if lexicon and index:
    return _apply_lexicon(indexes.open_index(index).model, lexicon)
  return None


def open_index(flags: Flags) -> indexes.Index:
  return indexes.open_index(flags.index, load_named_model(flags))


def _check_inventory_flags(flags: Flags) -> None:
  for name in ("examples", "unlabeled_corpus"):
    if flags[name].value and not flags.inventory:
      raise RefitError(f"--{name} needs --inventory=FILE.")


def load_inventory(flags: Flags, model: api.Model) -> inventory.Inventory:
  _check_inventory_flags(flags)
  if flags.inventory is None and not flags.with_wordnet:
    return model.default_inventory
  with warnings.catch_warnings(
    record=True, action="always", category=UserWarning
  ) as caught:
    entries = (
      user_entries.read_entries(flags.inventory, get_inventory_encoding(flags))
      if flags.inventory
      else []
    )
    user_inventory = model.build_inventory(entries, flags.with_wordnet)
    for path in flags.examples or ():
      user_inventory.add_examples(path, get_inventory_encoding(flags))
  messages = [str(warning.message) for warning in caught]
  for message in messages + user_inventory.list_warnings(limit=1000):
    print(output.format_value(message), file=sys.stderr)
  if flags.unlabeled_corpus:
    text_field = flags.text_field if "text_field" in flags else None
    corpus = QueryFile(flags.unlabeled_corpus, flags.encoding, text_field)
    return glossaries.self_train(user_inventory, corpus)
  return user_inventory


def load_named_inventory(
  flags: Flags, model: api.Model
) -> inventory.Inventory | None:
  """Returns None if neither --inventory nor --with_wordnet is set."""
  _check_inventory_flags(flags)
  return (
    load_inventory(flags, model)
    if flags.inventory or flags.with_wordnet
    else None
  )
