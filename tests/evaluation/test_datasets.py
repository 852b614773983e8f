import pytest

from refit_jax.evaluation import datasets


@pytest.mark.parametrize(
  "content",
  [
    "text\tsense\na [bank]\tshore\n",
    "Sense\tText\nshore\ta [bank]\n",
    "text\tsense\tid\na [bank]\tshore\t1\n",
  ],
)
@pytest.mark.parametrize("name", ["gold.tsv", "gold.txt"])
def test_table_with_a_sense_column_is_not_read_as_pairs(
  tmp_path, content, name
):
  (tmp_path / name).write_text(content)
  dataset = datasets.DatasetReader().read_dataset(tmp_path / name)
  assert dataset.task == datasets.Task.DISAMBIGUATE
  assert dataset.labels == [("shore",)]
