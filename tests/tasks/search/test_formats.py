import hashlib
import json
import textwrap

import pytest

import refit_jax
from refit_jax.tasks.search import catalog
from refit_jax.text import corpus
from refit_jax.text.passages import Passage
from tests import conftest

QUERY = "river shore mud [bank] water reed"
PARAGRAPH = "The water & mud of the river covered the bank near the reed. " * 6
ESCAPED = PARAGRAPH.replace("&", "&amp;")
SOURCES = {
  "wrapped.txt": "\n\n".join([textwrap.fill(PARAGRAPH, 72)] * 3),
  "page.html": "<html><body>\n<p>\n"
  + textwrap.fill(ESCAPED.replace("river", "<b>river</b>"), 90)
  + "</p></body></html>",
  "wiki_00": f'<doc id="1" title="money">\nRiver\n\n{ESCAPED}\n</doc>\n',
}


def index_corpus(path, model, **settings):
  output = path.with_name("index")
  return refit_jax.make_index(
    path, output, model, show_progress=False, **settings
  )


@pytest.fixture(params=["skipgram", "contextual"])
def model(request):
  return request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", SOURCES)
def test_hits_point_into_the_source(model, tmp_path, name):
  (path := tmp_path / name).write_text(SOURCES[name])
  hits = index_corpus(path, model).search(QUERY, 999)
  lines = SOURCES[name].splitlines()
  for hit in hits:
    line = lines[hit["line"] - 1]
    assert line[hit["start"] : hit["end"]] == hit["word"]
    assert hit["text"][hit["start"] - hit["offset"] :].startswith(hit["word"])
    assert name != "wrapped.txt" or (hit["text"], hit["offset"]) == (line, 0)
  words = [hit["word"] for hit in hits]
  assert words.count("bank") == SOURCES[name].count("bank")
  assert not {"amp", "money", "b", "html"} & set(words)


def test_hits_point_into_the_text_field(model, tmp_path):
  texts = ["café river\n\nmud bank", "money bank"]
  records = [json.dumps({"guitar": "bass", "story": text}) for text in texts]
  (path := tmp_path / "a.jsonl").write_text("\n".join(records))
  hits = index_corpus(path, model, text_field="story").search(QUERY, 99)
  actual = {(h["line"], h["start"], h["end"], h["word"]) for h in hits}
  assert actual - {(1, 0, 4, "café")} == {
    (1, 5, 10, "river"),
    (1, 12, 15, "mud"),
    (1, 16, 20, "bank"),
    (2, 0, 5, "money"),
    (2, 6, 10, "bank"),
  }


@pytest.mark.parametrize(
  ("name", "text"),
  [
    ("a.jsonl", '{"guitar": "bass", "text": "river bank"}'),
    ("a.txt", "river bank https://money.example/loan guitar@bass.example"),
  ],
)
def test_misread_file_of_older_index_is_read_again(
  skipgram, tmp_path, monkeypatch, name, text
):
  (path := tmp_path / name).write_text(text)
  with monkeypatch.context() as patch:
    patch.setattr(corpus, "read_passages", lambda *_: [Passage(text, 1)])
    patch.setattr(
      "refit_jax.lexicon.candidates.exclusions.find_blocked_offsets",
      lambda *_: set(),
    )
    patch.setattr(catalog, "READER_VERSION", 1)
    index = index_corpus(path, skipgram)
  assert len(index) > 2
  content = hashlib.sha256(text.encode()).hexdigest()
  digest = catalog.compute_digest([content, ["utf-8", False]])
  record = {"name": str(path), "digest": digest, "number": 1}
  conftest.edit_manifest(index.path, files={str(path): record})
  index.add(path)
  assert sorted(hit["word"] for hit in index.search(QUERY)) == ["bank", "river"]


def test_corpus_may_be_a_list_of_paths(skipgram, tmp_path):
  (directory := tmp_path / "texts").mkdir()
  paths = [directory / "a.txt", directory / "b.txt", tmp_path / "c.txt"]
  for path in paths:
    path.write_text(f"river {path.stem}")
  index = index_corpus(directory, skipgram)
  paths[0].unlink()
  index.add([directory, paths[2]])
  assert index.files == list(map(str, paths[1:]))
