import jax


def test_benchmark_reports_every_part(run_smoke, monkeypatch):
  # Clearing would make the tests that follow compile their programs again.
  monkeypatch.setattr(jax, "clear_caches", lambda: None)
  training, queries, refitting, encoder, (search,), (building,) = run_smoke(
    "benchmark"
  )
  assert building["Command (s)"] > 0 and building["Python (s)"] > 0
  assert training[0]["Held-out"] > training[0]["Unigram"]
  assert len(queries) == 11 and search["Recall"] == 1
  assert all(float(row["Largest difference"]) < 1e-4 for row in refitting)
  assert float(encoder[1]["Cosine with float32"]) > 0.999
