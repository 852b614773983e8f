def test_languages_reports_every_table(run_smoke, refit_path):
  coverage, examples, (pairs,), (cross_pairs,), (english,) = run_smoke(
    "languages", model=str(refit_path)
  )
  assert [row["With their word located"] for row in coverage] == [60, 60]
  assert examples[0]["Guess"]["value"] == 50
  assert examples[0]["Over the best baseline"]["value"] > 10
  assert 0 < pairs["Pairs"] < 100  # without the tuning words
  assert cross_pairs["same, with lexicons"]["value"] > 70
  assert english["F1"]["value"] > 60
