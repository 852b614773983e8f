import pypdfium2
import pytest

from experiments.lib import workdirs
from refit_jax import RefitError


@pytest.mark.parametrize("name", ["model.py", "data/table.npz"])
def test_code_or_data_change_invalidates_cache(tmp_path, monkeypatch, name):
  (source := tmp_path / "package" / name).parent.mkdir(parents=True)
  monkeypatch.setattr(
    workdirs, "_list_source_directories", lambda: [tmp_path / "package"]
  )

  def get_result(content, result):
    source.write_text(content)
    return workdirs.Workdir(tmp_path / "run", {}).compute_cached(
      "a", 0, lambda: result
    )

  assert [get_result("a", 1), get_result("a", 2), get_result("b", 3)] == [
    1,
    1,
    3,
  ]


def test_smoke_run_rejects_workdir_with_real_results(tmp_path):
  workdirs.Workdir(tmp_path, {"generated": False}).write_report(
    {"Table": [{"F1": 80}]}
  )
  with pytest.raises(RefitError, match="real results"):
    workdirs.Workdir(tmp_path, {"generated": True})


def test_report_replaces_only_its_own_table_files(tmp_path):
  workdir, rows = workdirs.Workdir(tmp_path, {}), [{"F1": 80}]
  workdir.write_file("tables/notes.tex", "")
  workdir.write_report({"Old": rows})
  workdir.write_report({"../A b": rows, "a: B": rows, "?": []})
  assert {file.name for file in tmp_path.glob("tables/*")} == {
    f"{stem}.{suffix}"
    for stem in ("a_b", "a_b_2", "_3")
    for suffix in ("csv", "tex")
  } | {"notes.tex"}
  assert (tmp_path / "tables/a_b.csv").read_text() == "F1\n80\n"


def test_plot_is_also_a_vector_pdf_with_literal_text(tmp_path):
  with workdirs.Workdir(tmp_path, {}).open_plot("a") as (axis,):
    axis.set_title(r"$\oops$")
  assert (tmp_path / "a.png").exists()
  content = (tmp_path / "a.pdf").read_bytes()
  assert b"/Subtype /Image" not in content and b"/Type3" not in content
  page = pypdfium2.PdfDocument(content)[0]
  assert r"$\oops$" in page.get_textpage().get_text_range()
