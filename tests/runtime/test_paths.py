from tests import conftest


def test_packaged_data_is_within_its_limits():
  def compute_size(directory):
    return sum(f.stat().st_size for f in directory.rglob("*") if f.is_file())

  data = conftest.ROOT / "refit_jax/data"
  table_size = sum(f.stat().st_size for f in data.glob("english/wordnet_*"))
  assert compute_size(data / "english") - table_size <= 20e6
  assert compute_size(data) <= 26e6
