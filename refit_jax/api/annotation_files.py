"""Writes a corpus's annotations to a file, from Python."""

import json
import pathlib

from refit_jax.api import annotation_checkpoints
from refit_jax.api import model as api
from refit_jax.api import result_tables
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import atomic
from refit_jax.text import corpus as corpora
from refit_jax.text.files import PathLike


def write_annotations(
  model: api.Model,
  corpus: PathLike,
  output: PathLike,
  inventory: api.InventorySource = None,
  top: int = 1,
  *,
  uninformed: bool = False,
  min_match_probability: float = 0.0,
  encoding: str = "utf-8",
  text_field: str | None = None,
  paragraphs: bool | None = None,
  overwrite: bool = False,
  show_progress: bool = True,
) -> None:
  """As `refit disambiguate --corpus --output`, to a .jsonl or .parquet file.

  The same call resumes an interrupted one.
  """
  path = pathlib.Path(output).expanduser()
  if path.suffix not in (".jsonl", ".parquet"):
    raise RefitError(f"output is {output}; expected a .jsonl or .parquet file.")
  if is_parquet := path.suffix == ".parquet":
    result_tables.require_library()
  job = annotation_checkpoints.Job(
    model.resolve_inventory(inventory),
    corpus,
    corpora.ReaderOptions(encoding, text_field, paragraphs),
    path,
    top,
    uninformed,
    min_match_probability,
  )
  with job.compute_rows(overwrite, show_progress) as rows:
    if rows is None:
      return
    if is_parquet:
      fields = job.query.fields
      result_tables.write_parquet(rows, path, overwrite, default_fields=fields)
      return
    with (
      atomic.stage_output(path) as temporary_path,
      temporary_path.open("w", encoding="ascii") as stream,
    ):
      stream.writelines(f"{json.dumps(row)}\n" for row in rows)
