"""Plots of a word's senses. Each function returns a matplotlib `Figure`."""

from collections.abc import Iterator, Mapping, Sequence
import contextlib
import itertools
import logging
import os
import textwrap
from typing import Any

import matplotlib
from matplotlib import figure
from matplotlib import patches
import numpy as np

from refit_jax.api import batching
from refit_jax.api import model as api
from refit_jax.formats import targets
from refit_jax.runtime import forking
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.tasks import embedding
from refit_jax.tasks import neighbors
from refit_jax.text import occurrence
from refit_jax.text import records

_MAX_SENSES = 6
_MAX_BARS = 12
_NEIGHBOR_COUNT = 4
_KEYWORD_COUNT = 4
_MARKERS = "o^sDvP"


@contextlib.contextmanager
def disable_math_text() -> Iterator[None]:
  """Stops matplotlib from parsing dollar signs in a user's text as TeX."""
  forking.check_jax_usable()
  with matplotlib.rc_context({"text.parse_math": False}):
    yield


def save_figure(plot: figure.Figure, path: str | os.PathLike[str]) -> None:
  """Saves `plot` atomically, in the format that the suffix of `path` names.

  A PDF embeds TrueType fonts, as publishers reject matplotlib's default Type 3.
  """
  # It logs each subsetted font table, and absl's binaries print INFO.
  logging.getLogger("fontTools").setLevel(logging.WARNING)
  with (
    matplotlib.rc_context({"pdf.fonttype": 42}),
    atomic.stage_output(path) as temporary_path,
  ):
    plot.savefig(temporary_path, format=os.path.splitext(path)[1][1:] or None)


def _create_figure(width: float, height: float) -> tuple[figure.Figure, Any]:
  result = figure.Figure((width, height), dpi=110, layout="constrained")
  axis = result.subplots()
  axis.spines[["top", "right"]].set_visible(False)
  return result, axis


def _format_caption(
  target: occurrence.Occurrence, context_width: int = 30
) -> str:
  left, right = target.text[: target.start], target.text[target.end :]
  left = left if len(left) <= context_width else f"…{left[-context_width:]}"
  right = right if len(right) <= context_width else f"{right[:context_width]}…"
  return " ".join(f"{left}[{target.word}]{right}".split())


def _parse_single_target(
  target: occurrence.OccurrenceLike,
) -> occurrence.Occurrence:
  return targets.parse_target(records.normalize_item(target))


def _select_senses(
  model: api.Model, occurrences: list[occurrence.Occurrence], inventory: Any
) -> tuple[list[str], np.ndarray]:
  """Returns the keys and vectors of the likeliest senses of `occurrences`."""
  weights: dict[str, float] = {}
  if inventory is None:
    sense_ids = model.sense_model.find_candidates(
      occurrence.OccurrenceBatch(occurrences)
    ).ids.values.tolist()
    find_sense_id: Any = {
      model.sense_model.senses.get_name(sense)[1]: sense for sense in sense_ids
    }.get
    get_vectors: Any = model.sense_model.senses.get_vectors
    for sense in (
      s for target in occurrences for s in model.senses(target)["senses"]
    ):
      weights[sense["id"]] = weights.get(sense["id"], 0) + sense["probability"]
  else:
    resolved_inventory = model.resolve_inventory(inventory)
    find_sense_id, get_vectors = (
      resolved_inventory.lexicon.find_sense,
      resolved_inventory.get_vectors,
    )
    for row in (
      model.disambiguate(target, resolved_inventory, _MAX_SENSES)
      for target in occurrences
    ):
      for sense in (row, *row["others"]):
        weights[sense["sense"]] = (
          weights.get(sense["sense"], 0) + sense["probability"]
        )
  names = sorted(weights, key=lambda name: -weights[name])[:_MAX_SENSES]
  return names, get_vectors(np.array(list(map(find_sense_id, names))))


@disable_math_text()
def sense_map(
  model: api.Model, occurrences: batching.Occurrences, inventory: Any = None
) -> figure.Figure:
  """Plots a word's senses, their neighbors, and the vectors of `occurrences`.

  The axes are the first two principal components of all those vectors.
  """
  parsed_targets = batching.parse_targets(occurrences)
  occurrence_vectors = embedding.require_vectors(
    model.sense_model, parsed_targets
  )
  names, senses = _select_senses(model, parsed_targets, inventory)
  excluded_words = [{target.word.lower() for target in parsed_targets}] * len(
    names
  )
  nearest_words = neighbors.find_nearest_words(
    model.sense_model, senses, excluded_words, _NEIGHBOR_COUNT
  )
  points = model.sense_model.index_encoding.project_vectors(
    np.concatenate([senses, occurrence_vectors])
  )
  points -= points.mean(0)
  coordinates = np.pad(
    points @ np.linalg.svd(points, False)[2][:2].T, ((0, 0), (0, 2))
  )

  result, axis = _create_figure(8, 4.5)
  for index, (name, matches) in enumerate(
    zip(names, nearest_words, strict=True)
  ):
    words = textwrap.wrap(", ".join(w["word"] for w in matches), 30)
    axis.scatter(
      *coordinates[index, :2], 160, f"C{index}", label="\n".join([name, *words])
    )
  for index in range(1, len(parsed_targets) + 1):
    position = coordinates[len(names) + index - 1, :2]
    axis.scatter(*position, 200, "white", edgecolors="k")
    axis.annotate(str(index), position, ha="center", va="center", size=9)
  captions = (
    f"{index}  {_format_caption(target)}"
    for index, target in enumerate(parsed_targets, 1)
  )
  axis.set(
    xticks=[],
    yticks=[],
    title=f"The likeliest senses of “{parsed_targets[0].word}”",
  )
  axis.set_xlabel("\n".join(captions), loc="left")
  axis.margins(0.1)
  result.legend(
    loc="outside right upper", frameon=False, labelspacing=1, fontsize=9
  )
  return result


@disable_math_text()
def posterior_chart(
  model: api.Model, target: occurrence.OccurrenceLike
) -> figure.Figure:
  """Plots a word's prior, and the plain and smoothed posteriors."""
  parsed = _parse_single_target(target)
  smoothed, unsmoothed = (
    model.with_options(smoothing=smoothing).senses(parsed)["senses"]
    for smoothing in ("geometric", "none")
  )
  series = {
    "prior": [sense["prior"] for sense in smoothed],
    "posterior, unsmoothed": [sense["probability"] for sense in unsmoothed],
    "posterior, smoothed": [sense["probability"] for sense in smoothed],
  }
  heights = np.array(list(series.values()))
  bar_indices = np.sort(np.argsort(-heights.max(0), kind="stable")[:_MAX_BARS])
  result, axis = _create_figure(8, 4)
  for index, name in enumerate(series):
    axis.bar(
      np.arange(len(bar_indices)) + 0.27 * (index - 1),
      heights[index, bar_indices],
      0.27,
      label=name,
    )
  names = [smoothed[index]["id"] for index in bar_indices]
  axis.set_xticks(range(len(bar_indices)), names, rotation=30, ha="right")
  axis.set(title=_format_caption(parsed), ylabel="Probability")
  axis.legend(frameon=False)
  return result


@disable_math_text()
def context_chart(
  model: api.Model, target: occurrence.OccurrenceLike, inventory: Any = None
) -> figure.Figure:
  """Plots each context word's effect on the log-odds of the predicted sense."""
  parsed = _parse_single_target(target)
  row = model.explain(parsed, inventory)
  effects = [word["effect"] for word in row["context"]]
  result, axis = _create_figure(8, 1.5 + 0.25 * len(effects))
  axis.barh(
    range(len(effects)),
    effects,
    color=["C0" if e > 0 else "C3" for e in effects],
  )
  axis.set_yticks(
    range(len(effects)), [word["word"] for word in row["context"]]
  )
  axis.invert_yaxis()
  name, probability = row.get("synset", row["sense"]), row["probability"]
  axis.set_title(
    f"{_format_caption(parsed)}\n{name}, with probability {probability:.2f}"
  )
  axis.set_xlabel("Log-odds that this sense loses without the word")
  return result


def _create_sense_figure(word: Mapping[str, Any]) -> tuple[figure.Figure, Any]:
  """Returns a figure whose legend has the induced senses of `word`."""
  if word["error"]:
    raise RefitError(word["error"])
  result, axis = _create_figure(8, 4.5)
  labels = [
    f"{sense['id']}, {sense['proportion']:.0%}\n"
    + textwrap.fill(", ".join(sense["keywords"][:_KEYWORD_COUNT]), 30)
    for sense in word["senses"]
  ]
  handles = [patches.Patch(color=f"C{index}") for index in range(len(labels))]
  result.legend(
    handles, labels, loc="outside right upper", frameon=False, fontsize=9
  )
  return result, axis


@disable_math_text()
def occurrence_map(word: Mapping[str, Any]) -> figure.Figure:
  """Plots a row of `induce_senses` or `detect_semantic_change`: its occurrences.

  The axes are their first two principal components. A marker shows the corpus.
  """
  result, axis = _create_sense_figure(word)
  corpus_ids, handles = list(word.get("occurrence_counts", [None])), []
  for corpus_id, marker in zip(corpus_ids, itertools.cycle(_MARKERS)):
    lines = [x for x in word["occurrences"] if x.get("corpus_id") == corpus_id]
    axis.scatter(
      *([line[name] for line in lines] for name in "xy"),
      s=22,
      c=[f"C{line['cluster_id']}" for line in lines],
      marker=marker,
      alpha=0.8,
      linewidths=0,
    )
    handles += axis.plot([], [], marker, color="gray")
  if len(corpus_ids) > 1:
    axis.legend(handles, corpus_ids, fontsize=9)
  axis.set(xticks=[], yticks=[], title=f"The occurrences of “{word['lemma']}”")
  return result


@disable_math_text()
def proportion_chart(word: Mapping[str, Any]) -> figure.Figure:
  """Plots the proportions of a word's induced senses, in each corpus."""
  result, axis = _create_sense_figure(word)
  overall = [sense["proportion"] for sense in word["senses"]]
  distributions = word.get("sense_distribution", {"": overall})
  heights = np.array([d or [0] * len(overall) for d in distributions.values()])
  positions, bottoms = range(len(heights)), heights.cumsum(1) - heights
  for index in range(len(overall)):
    axis.bar(
      positions, heights[:, index], 0.7, bottoms[:, index], color=f"C{index}"
    )
  axis.set_xticks(
    positions,
    [f"{c}\n(too rare)" if d is None else c for c, d in distributions.items()],
  )
  axis.set(
    ylim=(0, 1), ylabel="Proportion", title=f"The senses of “{word['lemma']}”"
  )
  return result


@disable_math_text()
def change_chart(
  words: Sequence[Mapping[str, Any]], top: int = 20
) -> figure.Figure:
  """Plots the `top` rows of `detect_semantic_change`, with their intervals."""
  if not (rows := [word for word in words if not word["error"]][:top]):
    raise RefitError(words[0]["error"] if words else "There are no words.")
  result, axis = _create_figure(6, 1.2 + 0.25 * len(rows))
  colors = ["C3" if row["is_significant"] else "gray" for row in rows]
  positions = range(len(rows))
  lows, highs = zip(*(row["change_interval"] for row in rows), strict=True)
  axis.hlines(positions, lows, highs, colors)
  axis.scatter([row["change_score"] for row in rows], positions, c=colors)
  axis.set_yticks(
    positions, [row["lemma"] + " *" * row["is_significant"] for row in rows]
  )
  axis.invert_yaxis()
  axis.set_xlabel("Change score and its 95% interval (* significant)")
  return result
