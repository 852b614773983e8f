"""Plots a word's senses, or the evidence for a prediction.

refit plot --output=map.png "a river [bank]" "a [bank] loan"
refit plot --kind=posterior --output=chart.png "the river [bank] was muddy"
refit plot --kind=context --output=why.png "She fished from the [bank]."
refit plot --kind=occurrences --output=crane.pdf crane CORPUS...
refit plot --kind=proportions --output=crane.pdf crane CORPUS...
refit plot --kind=change --output=change.pdf CORPUS CORPUS...

`map` shows the senses, their neighbors and the occurrences. `posterior` shows the
prior beside the plain and smoothed posteriors. `context` shows each context
word's effect on the prediction.

The other kinds are the plots of `induce`, for one corpus, and of `detect_change`,
for several. They take those commands' flags; --input or --index replaces CORPUS.
"""

import os
from typing import Any

from refit_jax import pictures
from refit_jax.api import exports
from refit_jax.api import induction
from refit_jax.api import semantic_change
from refit_jax.api.query_files import QueryFile
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import word_flags
from refit_jax.runtime.errors import RefitError

_WORD_PLOTS = {
  "occurrences": pictures.occurrence_map,
  "proportions": pictures.proportion_chart,
}
_CORPUS_KINDS = (*_WORD_PLOTS, "change")
_KINDS = ("map", "posterior", "context", *_CORPUS_KINDS)


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_flag(flags, "kind", str, "map", f"{', '.join(_KINDS)}.")
  cli_flags.add_output_flags(flags, "The image to write: a .png, .svg or .pdf.")
  cli_flags.add_inventory_flags(flags)
  cli_flags.add_encoding_flag(flags)
  word_flags.add_corpus_list_flags(flags)
  word_flags.add_sampling_flags(flags, "top")
  cli_flags.add_index_flag(flags)
  cli_flags.add_flag(flags, "input", str, None, "As in `refit detect_change`.")
  cli_flags.add_model_flags(flags)


def _plot_corpora(flags: cli_flags.Flags, texts: list[str]) -> Any:
  has_word = flags.kind in _WORD_PLOTS
  words, corpora = texts[:has_word], list[Any](texts[has_word:])
  for corpus in corpora:
    exports.check_distinct_paths(flags.output, corpus, "corpus")
  if flags.index:
    corpora.append(cli_flags.open_index(flags))
  if len(words) < has_word or bool(corpora) == bool(flags.input):
    raise RefitError(
      f"--kind={flags.kind} takes {'a word, and then ' * has_word}corpora or"
      " --input. See `refit plot --help`."
    )
  keywords = word_flags.get_keywords(flags)
  keywords["model"] = cli_flags.load_named_model(flags)
  if has_word and len(corpora) == 1:
    row = induction.induce_senses(
      words[0], corpora[0], nearest_senses=False, **keywords
    )
    return _WORD_PLOTS[flags.kind](row)
  if flags.input:
    keywords["occurrences"] = QueryFile(
      flags.input, flags.encoding, flags.text_field
    )
  rows = semantic_change.detect_semantic_change(
    *corpora,
    include_lemmas=words or flags.include_lemmas,
    corpus_ids=flags.corpus_ids,
    significance_level=flags.significance_level,
    **keywords,
  )
  return (
    _WORD_PLOTS[flags.kind](rows[0])
    if has_word
    else pictures.change_chart(rows)
  )


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  cli_flags.require_flags(flags, [], "output")
  if flags.kind not in _KINDS:
    raise RefitError(
      f"Unknown kind {flags.kind!r}: choose {', '.join(_KINDS)}."
    )
  if os.path.splitext(flags.output)[1].lower() not in (".png", ".svg", ".pdf"):
    raise RefitError(f"End --output={flags.output} in .png, .svg or .pdf.")
  if flags.kind in _CORPUS_KINDS:
    path = cli_flags.get_output_path(flags)
    return pictures.save_figure(_plot_corpora(flags, texts), path)
  if flags.input or flags.index:
    raise RefitError(
      f"--kind={flags.kind} takes texts, not --input or --index."
    )
  if flags.kind != "map" and len(texts) != 1:
    raise RefitError(
      f'--kind={flags.kind} takes one text, such as "the river [bank] was'
      f' muddy", not {len(texts)}.'
    )
  if flags.kind == "posterior" and (flags.inventory or flags.with_wordnet):
    raise RefitError(
      "--kind=posterior shows the model's own senses: remove --inventory and"
      " --with_wordnet."
    )
  path, model = cli_flags.get_output_path(flags), cli_flags.load_model(flags)
  inventory = cli_flags.load_named_inventory(flags, model)
  if flags.kind == "map":
    figure = pictures.sense_map(model, texts, inventory)
  elif flags.kind == "posterior":
    figure = pictures.posterior_chart(model, texts[0])
  else:
    figure = pictures.context_chart(model, texts[0], inventory)
  pictures.save_figure(figure, path)
