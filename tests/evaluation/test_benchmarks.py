from experiments.lib import measures
from refit_jax.evaluation import benchmarks
from refit_jax.evaluation import wsd
from refit_jax.formats import wsd_xml
from tests import conftest


def test_scws_targets_are_parsed_and_bundled_model_correlates(bundled):
  conftest.require_data("scws")
  pairs = benchmarks.load_scws()
  assert (len(pairs), pairs[0].rating) == (2003, 1.1)
  assert [target.word for target in pairs[0].occurrences] == ["Brazil", "nut"]
  values = measures.compute_similarities(bundled, pairs)
  assert values.count(None) < 200
  assert measures.score_scws(values, pairs).value > 62


def test_official_task7_baseline_gets_its_published_score():
  directory = conftest.require_data("semeval2007_task7")
  keys, labeled = (
    wsd_xml.read_keys(directory / "fs_baseline.key"),
    benchmarks.load_task7(),
  )
  predictions = wsd.KeyPredictions(
    [keys[item.id][0].lower() for item in labeled], [False] * len(labeled)
  )
  assert (
    round(wsd.score_keys(predictions, labeled).statistic.value, 4) == 0.7889
  )


def test_wic_and_wsi_have_their_published_sizes():
  conftest.require_data("wic")
  conftest.require_data("semeval2010_wsi")
  train, dev, test = map(benchmarks.load_wic, ("train", "dev", "test"))
  assert (len(train), len(dev), len(test)) == (5428, 638, 1400)
  pairs, labels = zip(*dev, strict=True)
  assert [target.word for target in pairs[0]] == ["board", "boards"]
  assert sum(labels) == 319
  assert len(benchmarks.load_semeval2010_wsi()) == 8915
