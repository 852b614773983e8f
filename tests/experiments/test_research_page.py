import csv

from tests import test_docs
from tests.test_docs import enter_temporary_clone  # noqa: F401 (a fixture)


def test_the_research_page_runs_and_writes_its_tables(tmp_path):
  names = {}
  exec("\n".join(test_docs.extract_blocks("docs/research.md", "python")), names)
  (table,) = tmp_path.glob("runs/root/tables/*.csv")
  rows = list(csv.DictReader(table.read_text().splitlines()))
  assert [
    (r["options.smoothing"], r["options.temperature"]) for r in rows[1:]
  ] == [
    (smoothing, temperature)
    for smoothing in ("geometric", "smooth_by_root")
    for temperature in ("0.5", "1.0", "2.0")
  ]
  assert r"smooth\_by\_root" in table.with_suffix(".tex").read_text()
  assert (tmp_path / "runs/root/gains.pdf").exists()
  latex = (tmp_path / "runs/root/comparison.tex").read_text()
  assert latex.startswith(r"\begin{tabular}")
  for report in names["comparison"].reports:
    assert report["answered"] == 12
    assert f"{report['f1']:.1f}" in latex.partition(report["system"])[2]
