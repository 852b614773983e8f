import hashlib
import pathlib
import shutil

import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.storage import serialization
from refit_jax.tasks.search import catalog
from refit_jax.tasks.search import compaction
from refit_jax.tasks.search import segments
from refit_jax.tasks.search import store
from refit_jax.text import sentences
from tests import conftest

QUERY = "river shore mud [bank] water reed"
TEXTS = {"a.txt": "river bank", "b.txt": "money loan", "c.txt": "guitar bass"}


def write_files(directory, texts):
  pathlib.Path(directory).mkdir(parents=True, exist_ok=True)
  for name, text in texts.items():
    pathlib.Path(directory, name).write_text(text)


def index_corpus(model, corpus="texts", **settings):
  return refit_jax.make_index(
    corpus, "index", model, show_progress=False, **settings
  )


def get_words(index):
  return " ".join(sorted(hit["word"] for hit in index.search(QUERY, 999)))


def get_scores(index):
  hits = index.search(QUERY, 999)
  return {(h["file"], h["line"], h["start"]): h["score"] for h in hits}


def is_stored(text):
  paths = filter(pathlib.Path.is_file, pathlib.Path("index").rglob("*"))
  return any(text.encode() in path.read_bytes() for path in paths)


def convert_to_legacy_manifest():
  """Rewrites the records as they were before `relative_path` was added."""
  records = serialization.read_artifact("index", "index").manifest["files"]
  for key, record in records.items():
    content = hashlib.sha256(pathlib.Path(key).read_bytes()).hexdigest()
    records[key] = {
      "name": record["name"],
      "digest": catalog.compute_digest([content, ["utf-8", False]]),
      "number": record["number"],
    }
  conftest.edit_manifest(pathlib.Path("index"), files=records)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
  write_files(tmp_path / "project/texts", TEXTS)
  monkeypatch.chdir(tmp_path / "project")
  return tmp_path / "project"


@pytest.fixture(params=["skipgram", "contextual"])
def model(request):
  return request.getfixturevalue(request.param)


@pytest.mark.parametrize("corpus", ["texts", "texts/*.txt", "t*/**/?.txt"])
def test_deleted_and_edited_text_leaves_results_and_disk(
  model, project, corpus
):
  write_files("other", {"d.txt": "leaf plant"})
  index_corpus(model, "other")
  index = index_corpus(model, corpus)
  scores = get_scores(index)
  (project / "texts/b.txt").unlink()
  (project / "other/d.txt").unlink()
  write_files("texts", {"c.txt": "mud"})
  index.add(corpus)
  assert index.removed_files == ["texts/b.txt"]
  assert get_words(index) == "bank leaf mud plant river"
  assert not is_stored("money loan") and not is_stored("guitar bass")
  location = ("texts/a.txt", 1, 6)
  assert get_scores(index)[location] == pytest.approx(scores[location], 1e-5)


def test_command_lists_removed_files_unless_keep_missing(
  cli, skipgram_path, project
):
  command = ("index", "--corpus=texts", "--output=index")
  cli(*command, f"--model={skipgram_path}")
  (project / "texts/b.txt").unlink()
  assert "Removed" not in cli(*command, "--keep_missing").err
  assert "money" in get_words(refit_jax.open_index("index"))
  assert "Removed texts/b.txt" in cli(*command).err
  assert get_words(refit_jax.open_index("index")) == "bank bass guitar river"


@pytest.mark.parametrize(
  ("new_files", "expected"), [({}, "plant"), ({"new.txt": "mud"}, "mud")]
)
def test_removing_all_files_requires_overwrite(skipgram, new_files, expected):
  write_files("other", {"d.txt": "plant"})
  index_corpus(skipgram, "other")
  index_corpus(skipgram)
  shutil.rmtree("texts")
  write_files("texts", new_files)
  with pytest.raises(RefitError, match="All 3 indexed files.*--overwrite"):
    index_corpus(skipgram)
  assert len(refit_jax.open_index("index")) == 7
  index = index_corpus(skipgram, overwrite=True)
  assert get_words(index) == expected and not is_stored("money loan")
  assert "texts/b.txt" in index.removed_files


def test_emptying_the_only_file_gives_an_empty_index(skipgram):
  index = index_corpus(skipgram, "texts/b.txt")
  write_files("texts", {"b.txt": ""})
  index.add("texts/b.txt")
  assert index.search(QUERY) == [] and not is_stored("money loan")


def test_deleted_link_is_removed_and_hidden_file_stays(skipgram, project):
  write_files(".", {"target.txt": "plant", "texts/.hidden": "mud"})
  (project / "texts/link.txt").symlink_to(project / "target.txt")
  index = index_corpus(skipgram)
  index.add("texts/.hidden")
  (project / "texts/link.txt").unlink()
  index.add("texts")
  assert get_words(index) == "bank bass guitar loan money mud river"


@pytest.mark.parametrize("relocate", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_relocated_project_is_not_encoded_again(
  skipgram, project, monkeypatch, relocate, is_legacy, is_absolute
):
  def locate(name):
    return pathlib.Path(name).resolve() if is_absolute else name

  write_files("other", {"d.txt": "plant"})
  index_corpus(skipgram, locate("texts"))
  index_corpus(skipgram, locate("other"))
  if is_legacy:
    convert_to_legacy_manifest()
  monkeypatch.chdir(relocate(project, project.with_name("copy")))
  monkeypatch.setattr(segments, "encode_segment", None)
  pathlib.Path("texts/b.txt").unlink()
  index_corpus(skipgram, locate("texts"))
  index = index_corpus(skipgram, locate("other"))
  assert get_words(index) == "bank bass guitar plant river"
  names = ("texts/a.txt", "texts/c.txt", "other/d.txt")
  assert index.files == [str(locate(name)) for name in names]


def test_identical_files_in_two_directories_are_both_indexed(skipgram):
  index = index_corpus(skipgram)
  convert_to_legacy_manifest()
  index.add(shutil.copytree("texts", "other"))
  assert len(index) == 12


def test_renamed_file_does_not_take_an_indexed_name(
  skipgram, project, monkeypatch
):
  index = index_corpus(skipgram)
  write_files("second/texts", {"d.txt": "plant"})
  monkeypatch.chdir("second")
  index.add("texts")
  pathlib.Path("texts/d.txt").rename("texts/a.txt")
  index.add("texts")
  assert index.files[-1] == str(project / "second/texts/a.txt")
  assert len(set(index.files)) == 4


@pytest.mark.parametrize("name", ["skipgram", "refit"])
def test_format_1_index_accepts_additions(project, monkeypatch, name):
  shutil.unpack_archive(conftest.ROOT / "tests/fixtures/format1.zip", project)
  monkeypatch.setenv("REFIT_ENCODER", str(project / "encoder"))
  index = refit_jax.open_index(f"{name}.index")
  scores = get_scores(index)
  with monkeypatch.context() as patch:
    patch.setattr(segments, "encode_segment", None)
    index.add("text")
  assert get_scores(index) == scores
  index.add("texts")
  assert len(index) == len(scores) + 6


@pytest.mark.parametrize(
  "pattern", ["manifest.json", "segment-*/text.npy", "model-*/words.npy", "s*"]
)
@pytest.mark.parametrize("is_deleted", [False, True])
def test_overwrite_rebuilds_corrupt_index(
  skipgram, project, pattern, is_deleted
):
  scores = get_scores(index_corpus(skipgram))
  (path,) = (project / "index").glob(pattern)
  shutil.rmtree(path) if path.is_dir() else path.unlink()
  if not is_deleted:
    path.write_bytes(b"{")
  with pytest.raises(RefitError, match="--overwrite"):
    index_corpus(skipgram)
  if pattern.startswith("model"):
    with pytest.raises(RefitError, match="--model"):
      index_corpus(None, overwrite=True)
  model = skipgram if pattern.startswith("model") else None
  assert get_scores(index_corpus(model, overwrite=True)) == scores


def test_search_during_update_uses_old_or_new_index(skipgram, monkeypatch):
  old_index, read_segment = index_corpus(skipgram), store.read_segment

  def update_then_read(*args):
    monkeypatch.setattr(store, "read_segment", read_segment)
    write_files("texts", {"b.txt": "mud"})
    index_corpus(skipgram)
    return read_segment(*args)

  monkeypatch.setattr(store, "read_segment", update_then_read)
  assert (
    get_words(refit_jax.open_index("index")) == "bank bass guitar mud river"
  )
  assert get_words(old_index) == "bank bass guitar loan money river"


def test_additions_are_merged_with_unchanged_scores(model, project):
  index, expected = index_corpus(model), {}
  for file_id in range(10):
    write_files("texts", {f"{file_id}.txt": "mud " * file_id + "bank\nplant"})
    index.add("texts")
    expected = get_scores(index) | expected
  assert len(list(project.glob("index/segment-*"))) == 3
  assert get_scores(index) == pytest.approx(expected, abs=1e-5)


def test_segment_count_and_rewritten_size_are_bounded():
  sizes, rewritten_size = {}, 0
  for addition in range(1000):
    sizes[str(addition)] = 1
    groups = list(compaction.group_segments(sizes, 10**6))
    rewritten_size += sum(sizes[n] for g in groups if len(g) > 1 for n in g)
    sizes = {group[0]: sum(map(sizes.get, group)) for group in groups}
    assert len(sizes) <= 10
  assert sum(sizes.values()) == 1000 and rewritten_size < 10 * 1000


def test_senses_splits_each_passage_once(model, monkeypatch):
  write_files("texts", {"a.txt": "The river bank was mud. " * 20})
  index, texts, split = index_corpus(model), [], sentences.split_sentences
  monkeypatch.setattr(
    sentences, "split_sentences", lambda t: texts.append(t) or split(t)
  )
  assert index.senses("bank")["uses"] == 20
  assert sum(len(text) > 100 for text in texts) == 1


def test_index_shares_its_model_whitening(skipgram):
  index = index_corpus(skipgram)
  index.add("texts")
  assert (
    index._stored.segments[0].encoding is skipgram.sense_model.index_encoding
  )


def test_replacing_all_files_can_keep_other_directories(skipgram):
  write_files("other", {"d.txt": "plant"})
  index_corpus(skipgram, "other")
  index_corpus(skipgram)
  shutil.rmtree("texts")
  write_files("texts", {"new.txt": "mud"})
  with pytest.raises(RefitError, match="also removes the 1 files"):
    index_corpus(skipgram)
  with pytest.raises(RefitError, match="omit it or --keep_missing"):
    index_corpus(skipgram, overwrite=True, keep_missing=True)
  index_corpus(skipgram, keep_missing=True)
  assert get_words(index_corpus(skipgram)) == "mud plant"


def test_renamed_directory_loses_its_deleted_and_edited_text(skipgram, project):
  index_corpus(skipgram)
  (project / "texts").rename(project / "renamed")
  (project / "renamed/b.txt").unlink()
  write_files("renamed", {"c.txt": "mud"})
  index = index_corpus(skipgram, "renamed")
  assert get_words(index) == "bank mud river"
  assert (index.removed_files, index.encoded_file_count) == (["texts/b.txt"], 1)


def test_one_shared_file_does_not_imply_a_rename(skipgram):
  index_corpus(skipgram)
  shutil.rmtree("texts")
  write_files("other", {"a.txt": TEXTS["a.txt"], "d.txt": "plant"})
  index = index_corpus(skipgram, "other")
  assert get_words(index) == "bank bass guitar loan money plant river"


def test_retargeted_link_replaces_its_files(skipgram, project):
  write_files("next", {"a.txt": TEXTS["a.txt"], "c.txt": "mud"})
  for target in ("texts", "next"):
    (project / "current").unlink(missing_ok=True)
    (project / "current").symlink_to(target)
    index = index_corpus(skipgram, "current")
  assert get_words(index) == "bank mud river"
  assert index.removed_files == ["current/b.txt"]
