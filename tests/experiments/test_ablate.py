import dataclasses
import json
import shutil

import jax.numpy as jnp
import pytest

from experiments import ablate
from experiments.lib import grid
from experiments.lib import grid_models
from experiments.lib import workdirs
import refit_jax
from refit_jax import RefitError
from refit_jax import core
from refit_jax.lexicon import semcor
from refit_jax.skipgram.model import SkipGramModel
from refit_jax.tasks import leakage
from refit_jax.text import spans


@pytest.fixture(autouse=True)
def skip_plot(monkeypatch):
  """Drawing is slow. test_research_page.py covers it."""
  monkeypatch.setattr(ablate, "_plot_gains", lambda *args: None)


def mark_target(item):
  text, start, end = spans.get_sentence_span(item.occurrence)
  return f"{text[:start]}[{text[start:end]}]{text[end:]}"


def write_rows(path, rows):
  path.write_text("".join(json.dumps(row) + "\n" for row in rows))
  return str(path)


@pytest.fixture
def files(toy, tmp_path):
  """A benchmark of each task, and an inventory with 6 of their sentences."""
  items = sorted(toy.load_task7()[:40], key=lambda item: item.occurrence.word)
  examples = {item.senses[0]: item for item in reversed(items)}
  pairs = [
    (
      {"sentence1": mark_target(a), "sentence2": mark_target(b)},
      a.senses == b.senses,
    )
    for a, b in zip(items, items[1:], strict=False)
  ]
  tables = {
    "senses": [
      {"id": key, "lemma": item.occurrence.lemma, "example": mark_target(item)}
      for key, item in examples.items()
    ],
    "disambiguate": [
      {"text": mark_target(x), "sense": x.senses[0]} for x in items
    ],
    "same": [row | {"label": label} for row, label in pairs],
    "similarity": [row | {"score": 4.5 * label} for row, label in pairs],
  }
  return {
    name: write_rows(tmp_path / f"{name}.jsonl", rows)
    for name, rows in tables.items()
  }


def test_ablate_reuses_results_that_an_axis_does_not_affect(
  run_smoke, tmp_path
):
  def count_cached(name):
    return len(list(tmp_path.glob(f"parts/{name}-*")))

  for _, no_context, default in run_smoke("ablate"):
    assert no_context["Gain"]["value"] < -3 and default["Gain"]["value"] == 0
  scws_count, few_shot_count = count_cached("scws"), count_cached("few_shot")
  run_smoke(
    "ablate", grid__examples_per_sense="1,2", metrics="scws_test,few_shot"
  )
  assert count_cached("scws") == scws_count
  assert count_cached("few_shot") == 2 * few_shot_count


def test_ablate_trains_once_for_each_setting_and_seed(run_smoke, tmp_path):
  (rows,) = run_smoke(
    "ablate",
    model="",
    train__epochs=1,
    train__max_tokens=10_000,
    grid__train__alpha="0.25,0.1",
    metrics="scws_tuning",
  )
  assert len(rows) == 5 and isinstance(rows[0]["SD over seeds"], float)
  assert len(list(tmp_path.glob("models/*"))) == 4


@pytest.mark.parametrize(
  ("model", "axis", "values", "metrics"),
  [
    ("contextual_path", "options.window", "2,5", "task7"),
    ("skipgram_path", "options.sense_weight", "1,2", "scws_tuning,task7"),
    ("skipgram_path", "options.lbfgs_steps", "1,2", "scws_tuning"),
    ("skipgram_path", "options.sense_counts", "true,false", "scws_tuning"),
    ("skipgram_path", "examples_per_sense", "1,2", "task7"),
    (None, "train.polysemy_count", "1,2", "task7"),
  ],
)
def test_ablate_rejects_an_axis_with_no_effect(
  request, run_smoke, model, axis, values, metrics
):
  path = str(request.getfixturevalue(model)) if model else ""
  grid = {"grid.options.window": ""} | {f"grid.{axis}": values}
  with pytest.raises(RefitError, match=f"config.grid.{axis} has no effect"):
    run_smoke("ablate", model=path, metrics=metrics, **grid)


@pytest.mark.filterwarnings("ignore:.*(left out|tell apart)")
def test_scores_on_user_files_equal_those_of_compare_systems(
  run_smoke, files, skipgram_path, refit_path, monkeypatch
):
  monkeypatch.setattr(leakage, "_load_semcor_digests", list)  # slow to parse
  inventory, paths = files.pop("senses"), [skipgram_path, refit_path]
  tables = run_smoke(
    "ablate",
    metrics=",".join(files.values()),
    inventory=inventory,
    grid__model=paths,
    grid__options__window="",
    grid__options__temperature=[50],
  )
  systems = [refit_jax.load(path, temperature=50) for path in paths]
  for path, (_, *rows) in zip(files.values(), tables, strict=True):
    reports = refit_jax.compare_systems(path, systems, inventory).reports
    for row, report in zip(rows, reports, strict=True):
      assert row["Count"] == report["uses"]
      assert row["Score"]["value"] == pytest.approx(report["score"]["value"])
  assert tables[0][0]["Count"] == 40 - 6


def test_grid_of_functions_encodes_once_and_is_never_stale(
  run_smoke, files, monkeypatch
):
  encode, batch_sizes = SkipGramModel.encode, []

  def record_batch(model, batch):
    batch_sizes.append(len(batch))
    return encode(model, batch)

  def run_grid(sign):
    measures = [lambda *x: sign * core.refitted_sim(*x), lambda *x: 0.0]
    (rows,) = run_smoke(
      "ablate",
      metrics=files["similarity"],
      grid__measure=measures,
      grid__options__window="",
      grid__options__temperature="1,2,3",
    )
    return rows

  monkeypatch.setattr(SkipGramModel, "encode", record_batch)
  rows = run_grid(1)
  assert batch_sizes == [39, 39]
  assert [row["measure"] for row in rows[::3]] == [
    "refitted",
    "<lambda>",
    "<lambda> 2",
  ]
  score = rows[0]["Score"]["value"]
  assert score > 50 and rows[1]["Score"]["value"] == pytest.approx(score)
  assert run_grid(-1)[1]["Score"]["value"] == pytest.approx(-score)


def test_changed_file_invalidates_cached_results(run_smoke, files, tmp_path):
  path = tmp_path / "similarity.jsonl"
  ((before, *_),) = run_smoke("ablate", metrics=str(path))
  path.write_text("".join(reversed(path.read_text().splitlines(True))))
  ((after, *_),) = run_smoke("ablate", metrics=str(path))
  assert after["Score"]["value"] == pytest.approx(before["Score"]["value"])


def test_named_metrics_equal_their_experiments(run_smoke):
  wsi, subset = run_smoke("ablate", metrics="wsi,senseval2")
  ((expected,),) = run_smoke("wsi")
  assert wsi[0]["Score"] == pytest.approx(expected["ARI x 100"])
  assert subset[0]["Count"] == 20


def test_build_excludes_held_out_documents_and_resumes(
  run_smoke, toy, tmp_path, monkeypatch
):
  def run_grid():
    return run_smoke(
      "ablate",
      model="",
      method="lmms",
      grid__options__window="",
      grid__build__layers="-1 -2",
      metrics="semcor",
    )

  (rows,) = run_grid()
  assert [row["build.layers"] for row in rows] == [[-1, -2, -3, -4], [-1, -2]]
  assert rows[0]["Count"] == len(toy.held_out)
  first_path, _ = tmp_path.glob("models/*")  # LMMS has no seed
  training = semcor.list_occurrences(
    semcor.split_documents(toy.load_semcor())[0]
  )
  record = refit_jax.load(first_path).sense_model.training
  assert record["tagged_uses"] == len(training)
  shutil.rmtree(tmp_path / "parts")
  monkeypatch.setattr(grid_models.ModelStore, "_build_model", None)
  assert run_grid() == [rows]


@pytest.mark.parametrize(
  ("overrides", "message"),
  [
    ({"metrics": "missing.tsv"}, "Unknown metric 'missing.tsv'"),
    ({"inventory": "senses.tsv"}, "config.inventory has no effect"),
    ({"grid.measure": "avgsim,best"}, "Unknown measure 'best'"),
    ({"grid.measure": "avgsim", "metrics": "task7"}, "measure has no effect"),
    ({"measure": lambda a, b: 0}, r"must take \(a, p, b, q\)"),
    ({"options.smoothing": lambda x, *_: x.sum()}, r"returned shape \(\)"),
    ({"grid.options.window": [1.5]}, "type int, not 1.5"),
    ({"model": "", "method": "distill"}, "needs config.teacher_model"),
    (
      {"model": "", "method": "lmms", "grid.build.graph": "true,false"},
      "graph has no",
    ),
    ({"grid.build.dim": "8"}, "config.model is trained already"),
    ({"model": "", "grid.method": "refit,bert"}, "Unknown method 'bert'"),
    (
      {"model": "", "method": "lmms", "build.epochs": 1},
      "epochs has no effect",
    ),
    (
      {"model": "", "grid.build.rank": "2", "grid.options.window": ""},
      "rank has no",
    ),
  ],
)
def test_ablate_rejects_invalid_config(run_smoke, tmp_path, overrides, message):
  with pytest.raises(RefitError, match=message):
    run_smoke("ablate", **{"metrics": "scws"} | overrides)
  assert not (tmp_path / "models").exists()


def test_axes_take_jax_arrays_and_unhashable_functions(tmp_path):
  @dataclasses.dataclass
  class ScaledMeasure:
    scale: float

    def __call__(self, a, p, b, q):
      return self.scale * p[0]

  config = ablate.get_config()
  config.grid.options.temperature = jnp.array([0.5, 2])
  config.grid.measure = [ScaledMeasure(2), ScaledMeasure(3)]
  axes = grid.parse_axes(config)
  assert axes["options.temperature"] == [0.5, 2]
  assert [f(None, [1], None, None) for f in axes["measure"]] == [2, 3]
  workdirs.Workdir(tmp_path, config.to_dict())
  saved = json.loads((tmp_path / "config.json").read_text())
  assert saved["grid"]["options"]["temperature"] == [0.5, 2]
