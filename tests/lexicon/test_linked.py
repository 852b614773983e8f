import gzip
import lzma
import pickle
import tarfile

import pytest
import wn

import refit_jax
from refit_jax.lexicon import linked
from refit_jax.lexicon import princeton
from refit_jax.lexicon import wordnet_files
from tests import conftest
from tests.lexicon import samples


@pytest.fixture
def open_content(tmp_path):
  def open_lexicon(content, name="lexicon"):
    return linked.open_lexicon(samples.write_file(tmp_path, name, content))

  return open_lexicon


def test_tab_file_has_its_own_ids_glosses_and_counts_of_rows(open_content):
  wordnet = open_content(samples.ITALIAN)
  assert wordnet.language == "it"
  assert wordnet.coverage == (6, 4, 1, 1, 1)
  assert len(wordnet.list_warnings()) == 2
  shore, bank = wordnet.describe_senses(wordnet.get_sense_ids("banco"))
  assert shore == {
    "sense": samples.SHORE,
    "lemma": "banco",
    "pos": "n",
    "synset": samples.SHORE,
    "synonyms": ["banco", "riva"],
    "gloss": "terra lungo un fiume",
    "supersense": "noun.object",
    "synset_offset": 9213565,
    "ili": samples.SHORE_ILI,
  }
  assert bank["synonyms"] == ["banco", "istituto di credito"]
  (unlinked,) = wordnet.describe_senses(wordnet.get_sense_ids("spritz"))
  assert unlinked["ili"] is unlinked["gloss"] is None
  assert pickle.loads(pickle.dumps(wordnet)).coverage == wordnet.coverage


@pytest.mark.parametrize(
  "data",
  [
    samples.ITALIAN.replace("\n", "\r\n").encode("utf-8-sig"),
    samples.ITALIAN.replace("ita:lemma\t", "lemma\t").encode("utf-16"),
  ],
  ids=["windows", "utf-16"],
)
def test_tab_file_variants_are_equivalent(open_content, data):
  assert open_content(data).version == open_content(samples.ITALIAN).version


def test_lmf_is_read_from_any_container_and_from_wn(
  open_content, tmp_path, monkeypatch
):
  data = samples.ENGLISH_LMF.encode()
  expected = open_content(data, "a.xml")
  assert expected.coverage == (4, 3, 1, 1, 1)
  with tarfile.open(tmp_path / "a.tar.xz", "w:xz") as archive:
    archive.add(tmp_path / "a.xml", "package/a.xml")
  monkeypatch.setattr(wn.config, "data_directory", tmp_path / "wn")
  wn.add(tmp_path / "a.xml", progress_handler=None)
  for actual in (
    open_content(gzip.compress(data), "a.xml.gz"),
    open_content(lzma.compress(data), "a.xml.xz"),
    *map(linked.open_lexicon, (tmp_path / "a.tar.xz", "oewn", "oewn:0")),
  ):
    assert actual.describe_senses(range(4)) == expected.describe_senses(
      range(4)
    )
  with pytest.raises(refit_jax.RefitError, match=r"installed \(oewn:0\)"):
    linked.open_lexicon("omw-it")


@pytest.mark.parametrize(
  "label",
  [
    *("oewn-bank__1.17.01..", "oewn-00000002-n", "00000002-n", "bank.n.01"),
    *("bank%1:17:01::", f"wn:{samples.SHORE}", samples.SHORE_ILI),
  ],
)
def test_labels_of_either_version_name_one_sense(open_content, label):
  wordnet = open_content(samples.ENGLISH_LMF)
  assert wordnet.get_key(wordnet.find_sense(label)) == "oewn-bank__1.17.01.."


@pytest.mark.parametrize(
  ("label", "key"),
  [
    (samples.SHORE_ILI, "bank%1:17:01::"),
    (f"omw-en-{samples.SHORE}", "bank%1:17:01::"),
    ("oewn-bank__1.17.01..", "bank%1:17:01::"),
    ("oewn--apos-tween__4.02.00..", "'tween%4:02:00::"),
    ("oewn--ap-tween__4.02.00..", "'tween%4:02:00::"),
    ("oewn-.22--caliber__3.01.00..", ".22-caliber%3:01:00::"),
  ],
)
def test_wordnet_3_0_accepts_other_wordnets_labels(label, key):
  wordnet = princeton.load_wordnet()
  assert wordnet.get_key(wordnet.find_sense(label)) == key


@pytest.mark.parametrize(
  ("content", "message"),
  [
    ("", "has no senses"),
    ("id,lemma\n1,bank", "has no senses"),
    (f"{samples.SHORE}\tita:def\t0\tterra\n", "has no senses"),
    (samples.ITALIAN + "0921", "is truncated: line 13"),
    (samples.format_tab("ita", *map(str, range(1200)))[:-2], "is truncated"),
    (
      samples.format_tab("rus", "река").encode()[:-2],
      "is truncated, or is not",
    ),
    (samples.ENGLISH_LMF[:900], "is truncated, or is not valid WN-LMF"),
    (samples.ENGLISH_LMF.replace('writtenForm="bank"', ""), "not valid WN-LMF"),
    ("<html></html>", "not valid WN-LMF"),
    (
      samples.ITALIAN.replace("0921", "1").replace("0842", "2"),
      "no known version",
    ),
    (samples.ENGLISH_LMF.replace('"i8', '"i998'), "no known version"),
    (samples.ITALIAN + samples.format_tab("fra", "rive"), "expected one"),
    (samples.format_tab("i", "riva"), "not an ISO 639 code"),
  ],
  ids=lambda value: str(len(value)),
)
def test_invalid_lexicon_raises(open_content, content, message):
  with pytest.raises(refit_jax.RefitError, match=message):
    open_content(content)


def test_file_is_parsed_again_only_if_it_changes(open_content, monkeypatch):
  expected = open_content(samples.ITALIAN)
  assert (
    "fiumi" in open_content(samples.ITALIAN.replace("fiume", "fiumi")).lemmas
  )
  monkeypatch.setattr(wordnet_files, "read_file", pytest.fail)
  assert open_content(samples.ITALIAN).version == expected.version


def test_links_agree_with_the_published_interlingual_index():
  directory = conftest.require_data("wordnets")
  lines = (directory / "ili-map-pwn30.tab").read_text().replace("-s", "-a")
  expected = dict(reversed(line.split("\t")) for line in lines.splitlines())
  wordnet = linked.open_lexicon(directory / "wn-data-glg.tab")
  assert wordnet.ilis == [expected[name] for name in wordnet.synset_names]
