"""The sense of a marked word, or of every content word of unmarked text.

refit disambiguate "She sat on the [bank] and fished."
refit disambiguate --inventory=senses.tsv --input=marked.txt --json
refit disambiguate --corpus=texts/ --output=senses.tsv
refit disambiguate --input=X.data.xml --format=key
refit disambiguate --corpus=X.conllu --format=conllu
"""

from collections.abc import Iterable, Iterator
import functools
import sys

from refit_jax.api import key_files
from refit_jax.api import queries as api_queries
from refit_jax.api.model import Model
from refit_jax.cli import annotation_file
from refit_jax.cli import cluster_flags
from refit_jax.cli import flags as cli_flags
from refit_jax.cli import formats
from refit_jax.cli import output
from refit_jax.cli import queries
from refit_jax.formats import targets
from refit_jax.lexicon import sense_summaries
from refit_jax.runtime.errors import RefitError
from refit_jax.sense_model.inventory import Inventory
from refit_jax.tasks import batches
from refit_jax.tasks import disambiguation
from refit_jax.text import rows
lazy from refit_jax.api import conllu_query

_FORMATS = ("table", "json", "tsv", "key", "conllu", "parquet")
_COLUMNS = (
  *("file", "line", "id", "start", "end", "word"),
  *("sense", "probability", "lemma", "pos", "synset", "gloss"),
  *("rank", "backed_off", "error", "idx"),
)
# These follow, if the rows have them.
_OPTIONAL_COLUMNS = (
  "supersense",
  "synset_offset",
  "ili",
  "spans",
  "match_probability",
)


def define_flags(flags: cli_flags.Flags) -> None:
  cli_flags.add_inventory_flags(flags)
  description = (
    "Senses to give for a word. Default: 3 for one marked text, else 1."
  )
  cli_flags.add_flag(flags, "top", int, None, description)
  cli_flags.add_flag(
    flags, "markup", bool, True, "Take brackets to mark the target."
  )
  description = "Match among all senses, ignoring the lemma and part of speech."
  cli_flags.add_flag(flags, "uninformed", bool, False, description)
  description = (
    "Give no sense where `match_probability`, the probability that any listed"
    " sense is meant, is lower."
  )
  cli_flags.add_flag(flags, "min_match_probability", float, 0.0, description)
  description = (
    "table, json, tsv, parquet, conllu (senses in the MISC column), or key:"
    " `id sense` lines for the official scorer."
  )
  output_description = (
    "The file for --format=parquet, or for the rows of --corpus; the same"
    " command then resumes an interrupted run."
  )
  formats.add_format_flags(flags, description, output_description)
  cli_flags.add_corpus_flags(flags, queries.CORPUS_HELP)
  inputs = f"plain text, CoNLL-U, HTML, Word, PDF, {queries.OCCURRENCE_ROWS}"
  cli_flags.add_query_flags(flags, inputs)
  cli_flags.add_model_flags(flags)
  cluster_flags.add_cluster_flags(flags)


def _format_cells(
  summarizer: sense_summaries.SenseSummarizer, row: batches.Row
) -> Iterator[output.Cells]:
  match_probability = row["match_probability"]
  no_match = f"(no match: match probability {match_probability:.2f}) " * (
    match_probability < disambiguation.DEFAULT_MIN_MATCH_PROBABILITY
    or row["sense"] is None
  )
  for rank, sense in enumerate([row, *row.get("others", ())]):
    gloss = sense["gloss"]
    if gloss is None and sense.get("synset"):
      gloss = summarizer.summarize_sense(sense["sense"])
    meaning = [output.format_value(sense.get("synonyms") or []), gloss]
    note = "(backed off to the first sense) " * sense.get("backed_off", False)
    yield (
      "" if rank else row["word"],
      sense["sense"],
      sense["probability"],
      *([sense["synset"]] if "synset" in sense else []),
      no_match * (not rank) + note + ": ".join(filter(None, meaning)),
    )


def _add_line_fields(source: Iterable[rows.Row]) -> Iterator[rows.Row]:
  for row in source:
    has_line = row.line and not row.result_fields
    yield row._replace(result_fields={"line": row.line}) if has_line else row


def _format_tsv_rows(
  row: batches.Row, columns: output.Cells
) -> Iterator[output.Cells]:
  # As text, a float id is not rounded as a probability is.
  ids = {"id": key_files.get_row_id(row), "idx": row.get("idx")}
  ids = {name: str(value) for name, value in ids.items() if value is not None}
  spans = " ".join(f"{start}-{end}" for start, end in row.get("spans") or ())
  for rank, sense in enumerate([row, *(row.get("others") or ())], 1):
    cells = row | sense | ids | {"rank": rank, "spans": spans}
    yield tuple(map(cells.get, columns))


def _print_keys(query: api_queries.Query, source: queries.Source) -> None:
  counts = api_queries.RowCounts()
  for block in queries.iterate_blocks(query, source, counts):
    sys.stdout.writelines(key_files.format_key_lines(block))
  queries.report_counts(counts)


def _print_tsv(query: api_queries.Query, source: queries.Source) -> None:
  counts = api_queries.RowCounts()
  columns = (*_COLUMNS, *(c for c in _OPTIONAL_COLUMNS if c in query.fields))
  with_lines = query._replace(read=lambda f: _add_line_fields(query.read(f)))
  for index, block in enumerate(
    queries.iterate_blocks(with_lines, source, counts)
  ):
    lines = (line for row in block for line in _format_tsv_rows(row, columns))
    output.print_tsv([*[columns] * (not index), *lines])
  queries.report_counts(counts)


def _print_conllu(
  flags: cli_flags.Flags, texts: list[str], inventory: Inventory
) -> None:
  if flags.top not in (None, 1):
    raise RefitError(f"CoNLL-U has one sense a word: omit --top={flags.top}.")
  source: queries.Source
  if flags.corpus:
    queries.check_corpus_flag(flags, texts)
    options = cli_flags.get_reader_options(flags)
    source = conllu_query.read_corpus(flags.corpus, options)
  else:
    source = queries.parse_occurrence_source(flags, texts)
  query = conllu_query.create_conllu_query(
    inventory, flags.uninformed, flags.markup, flags.min_match_probability
  )
  counts = api_queries.RowCounts()
  for block in queries.iterate_blocks(query, source, counts):
    text = "".join(row[conllu_query.FIELD] or "" for row in block)
    # The format requires UTF-8 and LF, whatever the console's.
    sys.stdout.buffer.write(text.encode())
  queries.report_counts(counts)


def _print_rows(
  flags: cli_flags.Flags,
  model: Model,
  query: api_queries.Query,
  source: queries.Source,
) -> None:
  synset = ["synset"] * ("synset" in query.fields)
  if flags.format == "key":
    _print_keys(query, source)
  elif flags.format == "tsv":
    _print_tsv(query, source)
  else:
    header = ("word", "sense", "probability", *synset, "meaning")
    summarizer = sense_summaries.SenseSummarizer(model.wordnet)
    format_cells = functools.partial(_format_cells, summarizer)
    queries.print_results(flags, query, source, header, format_cells)
  if (
    flags.format == "table"
    and synset
    and not (flags.json or model.wordnet.has_glosses())
  ):
    print("For definitions, run `refit download wordnet`.", file=sys.stderr)


def _disambiguate_input(
  flags: cli_flags.Flags, texts: list[str], has_file: bool
) -> None:
  model = cli_flags.load_model(flags)
  inventory = cli_flags.load_inventory(flags, model)
  if flags.format == "conllu":
    return _print_conllu(flags, texts, inventory)
  print_rows = functools.partial(_print_rows, flags, model)
  if has_file:
    queries.check_corpus_flag(flags, texts)
    top = 1 if flags.top is None else flags.top
    return annotation_file.write_file(flags, inventory, top, print_rows)
  source = (
    queries.parse_corpus_source(flags, texts, inventory)
    if flags.corpus
    else queries.parse_occurrence_source(flags, texts)
  )
  top = flags.top
  if top is None:
    is_marked = len(texts) == 1 and (
      targets.parse_occurrence(texts[0], flags.markup).has_target
    )
    top = 3 if is_marked and flags.format != "tsv" else 1
  query = api_queries.create_disambiguate_query(
    inventory,
    top,
    flags.uninformed,
    flags.markup,
    min_match_probability=flags.min_match_probability,
  )
  print_rows(query, source)


def run_command(flags: cli_flags.Flags, texts: list[str]) -> None:
  has_file = annotation_file.resolve_format(flags, _FORMATS)
  with cluster_flags.join_cluster(flags):
    _disambiguate_input(flags, texts, has_file)
