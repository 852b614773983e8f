import pytest

import refit_jax
from refit_jax import pictures
from tests.api.test_semantic_change import EARLY
from tests.api.test_semantic_change import LATE

RIVER = "the river [bank] was muddy"


def test_posterior_chart_shows_the_models_probabilities(bundled):
  (axis,) = pictures.posterior_chart(bundled, RIVER).axes
  senses = bundled.senses(RIVER)["senses"]
  prior, _, smooth = (
    [bar.get_height() for bar in bars] for bars in axis.containers
  )
  assert (prior, smooth) == tuple(
    [s[name] for s in senses] for name in ("prior", "probability")
  )


@pytest.mark.parametrize("kind", ["map", "posterior", "context"])
@pytest.mark.parametrize("model", [None, "refit_path"])
def test_pictures_are_written(cli, request, tmp_path, kind, model):
  flags = [f"--model={request.getfixturevalue(model)}"] if model else []
  result = cli(
    "plot",
    f"--kind={kind}",
    f"--output={tmp_path}/a.svg",
    r"$\oops$ <b> river [bank]",
    *flags,
  )
  assert result.error is None
  assert r"$\oops$ &lt;b&gt; river [bank]" in (tmp_path / "a.svg").read_text()


def test_induction_plots_show_the_rows_values():
  rows = refit_jax.detect_semantic_change(
    EARLY, LATE, include_lemmas=["bank", "bass"]
  )
  (axis,) = pictures.proportion_chart(rows[0]).axes
  heights = [[bar.get_height() for bar in bars] for bars in axis.containers]
  assert heights == [[1, 0.25], [0, 0.75]]
  (axis,) = pictures.occurrence_map(rows[0]).axes
  points = [
    p for group in axis.collections for p in group.get_offsets().tolist()
  ]
  assert points == [[x["x"], x["y"]] for x in rows[0]["occurrences"]]
  intervals, _ = pictures.change_chart(rows).axes[0].collections
  expected = [row["change_interval"] for row in rows]
  assert [line[:, 0].tolist() for line in intervals.get_segments()] == expected


@pytest.mark.parametrize(
  ("args", "expected"),
  [
    ("--kind=occurrences bank late", "bank.2, 25%"),
    (r"--kind=proportions bank early late --corpus_ids=$\oops$,b", r"$\oops$"),
    ("--kind=change early late --include_lemmas=bank,bass", "bank *"),
  ],
)
def test_corpus_plots_are_written(cli, tmp_path, monkeypatch, args, expected):
  monkeypatch.chdir(tmp_path)
  for name, lines in (("early", EARLY), ("late", LATE)):
    (tmp_path / name).write_text("\n\n".join(lines))
  assert cli("plot", "--output=a.svg", *args.split()).error is None
  assert expected in (tmp_path / "a.svg").read_text()
