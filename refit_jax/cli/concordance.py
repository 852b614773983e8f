"""Prints occurrences in their context, with the targets in one column."""

from collections.abc import Iterable, Mapping
from typing import Any

from refit_jax.cli import output
from refit_jax.tasks import results

_CONTEXT_WIDTH = 36


def _format_location(line: Mapping[str, Any]) -> str:
  if "file" in line:
    return "{file}:{line}:{start}-{end}".format(**line)
  return f"{line.get('corpus_id', '')} row {line['index'] + 1}".lstrip()


def print_lines(lines: Iterable[Mapping[str, Any]], score_field: str) -> None:
  for line in lines:
    left = output.format_value(line["left"].replace("\t", " "))[
      -_CONTEXT_WIDTH:
    ]
    rest = output.format_value(
      f"[{line['word']}]{line['right']}".replace("\t", " ")
    )
    location = output.format_value(_format_location(line))
    width = _CONTEXT_WIDTH + 10
    context = f"{left:>{_CONTEXT_WIDTH}}{rest[:width]:<{width}}"
    print(f"{line[score_field]:.3f}  {context}  {location}")


def print_profile(profile: results.Profile) -> None:
  sampled = f", of which {profile['read']:,} were read"
  sampled *= profile["read"] < profile["uses"]
  word = output.format_value(profile["word"])
  print(f"{word}: {profile['uses']:,} occurrences{sampled}")
  for sense in profile["senses"]:
    frequency = f"{sense['count']:,} occurrences ({sense['share']:.0%})"
    title = "  ".join(
      filter(None, (sense["id"], frequency, sense.get("gloss")))
    )
    print(f"\n{output.format_value(title)}")
    print(f"near: {output.format_value(sense['neighbors'])}")
    print_lines(sense["lines"], "probability")
  if "misfits" in profile:
    print("\nOccurrences farthest from every entry, with their highest cosine")
    print_lines(profile["misfits"], "fit")


def format_proportions(
  word: Mapping[str, Any], sense: Mapping[str, Any]
) -> str:
  """Returns the proportion of an induced `sense`, in each corpus in turn."""
  if "sense_distribution" not in word:
    return f"{sense['proportion']:.0%}"
  return " > ".join(
    f"{proportions[sense['cluster_id']]:.0%}" if proportions else "-"
    for proportions in word["sense_distribution"].values()
  )


def _format_nearest_sense(sense: Mapping[str, Any]) -> str:
  if not (nearest := sense["nearest_sense"]):
    return "not in the lexicon"
  name = nearest.get("synset") or nearest["sense"]
  meaning = nearest["gloss"] or ", ".join(nearest.get("synonyms") or ())
  prefix = "not in the lexicon; " * (not sense["is_in_lexicon"])
  return f"{prefix}nearest: {name}  {meaning}".rstrip()


def print_induced_words(words: Iterable[Mapping[str, Any]]) -> None:
  for index, word in enumerate(word for word in words if word["senses"]):
    sense_count = len(word["senses"])
    title = f"{sense_count} senses" if sense_count > 1 else "one sense"
    title += f" in {word['occurrence_count']:,} occurrences"
    if word["sample_size"] < word["occurrence_count"]:
      title += f", of which {word['sample_size']:,} were read"
    print("\n" * bool(index) + output.format_value(f"{word['lemma']}: {title}"))
    for sense in word["senses"]:
      cells = (sense["id"], format_proportions(word, sense), sense["keywords"])
      print("\n" + "  ".join(map(output.format_value, cells)).rstrip())
      if sense["is_in_lexicon"] is not None:
        print(output.format_value(_format_nearest_sense(sense)))
      print_lines(sense["examples"], "similarity")
