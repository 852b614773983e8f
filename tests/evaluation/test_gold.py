import gzip

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.evaluation import gold
from refit_jax.formats import wsd_xml
from tests import conftest

BANK, BASS = "bank%1:17:01::", "bass%1:07:01::"
INSTANCES = [("bank", "NOUN"), ("bass", "NOUN"), ("plant", "NOUN")]


def write_xml(directory, instances, keys, encoding="utf-8"):
  sentences = "".join(
    f'<sentence><wf>café</wf><instance id="d0.t{n}" lemma="{lemma}" pos="{pos}">'
    f"{lemma}</instance></sentence>"
    for n, (lemma, pos) in enumerate(instances)
  )
  directory.mkdir(exist_ok=True)
  (path := directory / "x.data.xml").write_text(
    f'<?xml version="1.0" encoding="{encoding}"?>'
    f"<corpus><text>{sentences}</text></corpus>",
    encoding,
  )
  lines = (f"d0.t{n} {key}\n" for n, key in keys.items())
  (directory / "x.gold.key.txt").write_text("".join(lines))
  return path


@pytest.mark.parametrize(
  "encoding", ["ISO-8859-1", "cp1252", "EUC-JP", "utf-8"]
)
def test_xml_is_read_in_its_declared_encoding(tmp_path, encoding):
  path = write_xml(tmp_path / "set.xml.d", INSTANCES[:1], {0: BANK}, encoding)
  compressed = path.with_suffix(".xml.gz")
  compressed.write_bytes(gzip.compress(path.read_bytes()))
  for source in (path, compressed):
    (item,) = gold.load_gold(source).labeled
    assert (item.occurrence.text, item.senses) == ("café bank", (BANK,))
  assert not wsd_xml.is_xml(path.parent)
  assert not wsd_xml.is_xml(path.parent / "rows.csv")


def test_invalid_and_unmatched_instances_are_counted(cli, tmp_path):
  instances = [*INSTANCES, ("3", "NUM")]
  path = write_xml(tmp_path, instances, {0: BANK, 1: BASS, 3: BANK, 9: BANK})
  assert isinstance(dict(wsd_xml.read_instances(path))["d0.t3"], RefitError)
  (report,) = cli("evaluate", f"--input={path}", "--json").rows
  names = ("uses", "instances_without_key", "keys_without_instance")
  assert [report[name] for name in names] == [2, 1, 1]
  assert [item["id"] for item in report["invalid_instances"]] == ["d0.t3"]
  table = cli("evaluate", f"--input={path}").out
  assert "instances without a key" in table and "d0.t3" in table


@pytest.mark.parametrize(
  "keys",
  [{0: BASS, 1: BANK, 2: BANK}, {7: BANK}, {}, {0: BANK, 7: BANK, 8: BANK}],
)
def test_key_file_of_another_set_is_rejected(bundled, tmp_path, keys):
  with pytest.raises(RefitError, match="key file"):
    refit_jax.evaluate(bundled, write_xml(tmp_path, INSTANCES, keys))


def test_colliding_ids_of_raganato_sets_are_detected(bundled):
  root = conftest.require_data("raganato")
  with pytest.raises(RefitError, match="key file"):
    refit_jax.evaluate(
      bundled,
      root / "semeval2007/semeval2007.data.xml",
      keys=root / "senseval3/senseval3.gold.key.txt",
    )


@pytest.mark.parametrize(
  "cell", ['"[""a"", ""b""]"', "\"['a', 'b']\"", "['a' 'b']"]
)
def test_a_csv_cell_may_list_senses(tmp_path, cell):
  (tmp_path / "x.csv").write_text(f"text,sense\nthe [bank],{cell}\n")
  assert gold.load_gold(tmp_path / "x.csv").labeled[0].senses == ("a", "b")


def test_python_tables_may_hold_arrays_of_senses():
  columns = {"text": ["the [bank]"], "sense": [np.array(["a", "b"])]}
  rows = [{"text": "the [bank]", "sense": np.array(["a", "b"])}]
  for table in (columns, rows):
    assert gold.load_gold(table).labeled[0].senses == ("a", "b")
