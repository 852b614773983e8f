import collections
import gzip
import shutil

import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax import RefitError
from refit_jax.sense_model.index_encodings import IndexEncoding
from refit_jax.tasks.search import segments

RIVER = "river shore mud [bank] water reed"
TEXT = generated.generate_corpus(120)


def create_index(corpus, output, model, **settings):
  return refit_jax.make_index(
    corpus, output, model, show_progress=False, **settings
  )


@pytest.fixture
def corpus(tmp_path):
  (tmp_path / "a.txt").write_text(TEXT)
  return tmp_path / "a.txt"


@pytest.fixture
def small_segments(monkeypatch):
  for encoding_type in IndexEncoding.__subclasses__():
    monkeypatch.setattr(encoding_type, "segment_characters", 4000)


def compute_all_scores(model, query):
  """Computes each occurrence's cosine with `query` by brute force."""
  occurrences, locations, model = [], [], model.with_options(sense_weight=4)
  for line_number, line in enumerate(TEXT.splitlines(), 1):
    spans = model.sense_model.language.tokenizer.find_spans(line)
    if model.sense_model.index_encoding.has_phrases:
      targets = model.default_inventory.generator.find_targets(line)
      spans += [(x.start, x.end) for x in targets if " " in x.word]
    for start, end in spans:
      if line[start:end] not in ("the", "of", "and", "to"):
        occurrences.append({"text": line, "start": start, "end": end})
        locations.append((line_number, start, line[start:end]))
  actual = model.sense_model.senses.neighborhood.project(
    model.embed([query, *occurrences])
  )
  actual /= np.linalg.norm(actual, axis=1, keepdims=True)
  return dict(zip(locations, actual[1:] @ actual[0], strict=True))


def test_search_is_exact(any_model, corpus, tmp_path, small_segments):
  index = create_index(corpus, tmp_path / "index", any_model)
  scores = compute_all_scores(any_model, RIVER)
  assert len(index) == len(scores)
  # At dimension 16, a residual of 4 bits has a far larger error than at 256.
  tolerance = 0.06 if any_model.sense_model.index_encoding.has_phrases else 2e-3
  for lemmas, per_lemma in (
    ("any", 0),
    ("same", 0),
    ("other", 0),
    ("other", 2),
  ):
    hit_counts, expected = collections.Counter(), []
    for (_, _, word), score in sorted(
      scores.items(), key=lambda item: -item[1]
    ):
      hit_counts[word] += 1
      if lemmas in (
        "any",
        "same" if word == "bank" else "other",
      ) and hit_counts[word] <= (per_lemma or 1e9):
        expected.append(score)
    hits = index.search(RIVER, 15, lemmas=lemmas, per_lemma=per_lemma)
    np.testing.assert_allclose(
      [h["score"] for h in hits], expected[:15], atol=tolerance
    )
    for hit in hits:
      assert hit["text"][hit["start"] : hit["end"]] == hit["word"]
      location = (hit["line"], hit["start"], hit["word"])
      assert hit["score"] == pytest.approx(scores[location], abs=tolerance)


def test_a_query_may_be_examples_or_a_sense(bundled, tmp_path):
  (tmp_path / "a").write_text(
    "Central banks lend money at low interest rates.\n"
    "We moored the boat on the muddy bank of the river.\n"
    "She opened an account at the bank, and asked for a loan.\n"
  )
  index = create_index(tmp_path / "a", tmp_path / "index", bundled)

  def find_best_line(*examples, **query):
    return index.search(*examples, lemmas="same", **query)[0]["line"]

  assert (
    find_best_line(["the river [banks]", "a steep [bank] by the stream"]) == 2
  )
  senses = bundled.inventory(
    [
      {
        "id": "w",
        "lemma": "bank",
        "example": "river [banks] flood",
        "forms": "banks",
      }
    ]
  )
  assert find_best_line(sense="w", inventory=senses) == 2
  assert find_best_line(sense="bank%1:14:00::") != 2
  assert index.search(sense="bank.n.01") == index.search(sense="bank%1:17:01::")
  assert {h["word"] for h in index.search("a [bank]", lemmas="same")} == {
    "bank",
    "banks",
  }
  for arguments in (
    {"sense": "bank.n.99"},
    {"examples": "a [zzqx]"},
    {},
    {"examples": RIVER, "lemmas": "x"},
  ):
    with pytest.raises(RefitError):
      index.search(**arguments)


def test_adding_reads_only_new_and_changed_files(skipgram, tmp_path):
  (texts := tmp_path / "texts").mkdir()
  (texts / "a").write_text("river bank\n")
  (texts / "b").write_text("money bank\n")
  index = create_index(texts, texts / "index", skipgram)
  (texts / "a").write_text("\nguitar bass\n")
  (texts / "c.gz").write_bytes(gzip.compress(b"leaf plant\n"))
  for _ in range(2):
    index.add(texts)
    actual = {
      (hit["file"][-1], hit["line"], hit["word"])
      for hit in index.search(RIVER, 99)
    }
    lines = {
      ("a", 2): "guitar bass",
      ("b", 1): "money bank",
      ("z", 1): "leaf plant",
    }
    assert actual == {
      (*at, w) for at, text in lines.items() for w in text.split()
    }
    assert len(index) == 6


def test_update_tracks_renamed_emptied_and_same_named_files(
  skipgram, tmp_path, monkeypatch
):
  for directory, text in (("one", "river"), ("two", "money")):
    (tmp_path / directory / "c").mkdir(parents=True)
    (tmp_path / directory / "c/a").write_text(text)
  (tmp_path / "one/c/b").write_text("guitar")
  monkeypatch.chdir(tmp_path / "one")
  index = create_index("c", "c/index", skipgram)
  (tmp_path / "one/c/a").rename("c/new")
  (tmp_path / "one/c/b").write_text("")
  index.add("c")
  assert [(h["file"], h["word"]) for h in index.search(RIVER)] == [
    ("c/new", "river")
  ]
  assert [row["word"] for row in refit_jax.load().annotate("c")] == ["river"]
  monkeypatch.chdir(tmp_path / "two")
  (tmp_path / "two/c/a").rename("c/new")
  index.add("c")
  assert [h["file"] for h in index.search(RIVER)] == [
    "c/new",
    str(tmp_path / "two/c/new"),
  ]
  (tmp_path / "two/c/new").rename("c/b")
  index.add("c")
  assert index.search(RIVER)[1]["file"] == str(tmp_path / "two/c/b")
  assert (
    create_index("c", index.path, None, overwrite=True).model.dim
    == skipgram.dim
  )


def test_a_form_may_be_of_several_lemmas(bundled, tmp_path):
  (tmp_path / "a").write_text(
    "green leaves fell\na leaf\nwe see\na saw\na bank\n"
  )
  index = create_index(tmp_path / "a", tmp_path / "index", bundled)

  def search_words(*examples, **query):
    return {
      hit["word"] for hit in index.search(*examples, lemmas="same", **query)
    }

  assert (
    search_words("a [leaf]")
    == search_words(sense="leaf%1:20:00::")
    == {"leaf", "leaves"}
  )
  assert search_words({"text": "a [saw]", "lemma": "saw"}) == {"saw"}
  assert (
    search_words(sense="depository_financial_institution.n.01")
    == search_words(sense="bank.n.02")
    == {"bank"}
  )
  assert index.senses("leaf", bundled.default_inventory)["uses"] == 2
  with pytest.raises(RefitError, match="no sense for 'leaf'"):
    index.senses("leaf", bundled.inventory())


def test_index_keeps_its_model_and_rejects_another(
  skipgram_path, bundled, corpus, tmp_path
):
  original_model = shutil.copytree(skipgram_path, tmp_path / "model")
  hits = create_index(corpus, tmp_path / "index", original_model).search(RIVER)
  shutil.rmtree(original_model)
  assert refit_jax.open_index(tmp_path / "index").search(RIVER) == hits
  for other, message in (
    (bundled, "made with the model"),
    (refit_jax.load(skipgram_path, window=2), "window=5, not 2"),
  ):
    with pytest.raises(RefitError, match=message):
      refit_jax.open_index(tmp_path / "index", other)
    with pytest.raises(RefitError, match=message):
      create_index(corpus, tmp_path / "index", other)
  assert (
    create_index(corpus, tmp_path / "index", bundled, overwrite=True).model
    is bundled
  )
  assert len(list((tmp_path / "index").glob("*-*"))) == 2


def test_overwrite_rejects_an_output_that_is_not_an_index(
  skipgram, skipgram_path, corpus, tmp_path
):
  for output in (tmp_path, corpus, skipgram_path):
    with pytest.raises(
      RefitError, match="not an index|expected a refit-jax index"
    ):
      create_index(
        corpus if output != tmp_path else skipgram_path / "manifest.json",
        output,
        skipgram,
        overwrite=True,
      )
  assert list(tmp_path.iterdir()) == [corpus]


def test_interrupted_run_keeps_the_old_index_and_resumes(
  skipgram, corpus, tmp_path, small_segments, monkeypatch
):
  (tmp_path / "old.txt").write_text("river bank")
  for name in ("complete", "resumed"):
    create_index(tmp_path / "old.txt", tmp_path / name, skipgram)
  complete, calls, original = (
    create_index(corpus, tmp_path / "complete", skipgram),
    [],
    segments.encode_segment,
  )

  def stop_once(*args):
    calls.append(1)
    if len(calls) == 3:
      raise KeyboardInterrupt
    return original(*args)

  monkeypatch.setattr(segments, "encode_segment", stop_once)
  with pytest.raises(KeyboardInterrupt):
    create_index(corpus, tmp_path / "resumed", skipgram)
  assert len(refit_jax.open_index(tmp_path / "resumed")) == 2
  assert create_index(corpus, tmp_path / "resumed", skipgram).search(
    RIVER
  ) == complete.search(RIVER)
  assert len(calls) == len(list((tmp_path / "complete").glob("segment-*")))


@pytest.mark.parametrize("paragraphs", [False, True])
def test_offsets_point_into_the_file(bundled, tmp_path, paragraphs):
  lines = [
    '<doc id="1">',
    "Le café near",
    "the 𝒳 river bank",
    "",
    "a b " * 20_000 + "river bank. " + "c " * 9000,
  ]
  (tmp_path / "a").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
  index = create_index(
    tmp_path / "a", tmp_path / "index", bundled, paragraphs=paragraphs
  )
  hits = index.search("river [bank]", lemmas="same")
  assert sorted(hit["line"] for hit in hits) == [3, 5]
  for hit in hits:
    start, end = hit["start"], hit["end"]
    assert lines[hit["line"] - 1][start:end] == "bank"
    assert hit["text"][start - hit["offset"] : end - hit["offset"]] == "bank"


def test_a_profile_counts_senses_and_finds_a_missing_one(
  any_model, corpus, tmp_path
):
  index = create_index(corpus, tmp_path / "index", any_model)
  occurrences = [
    u
    for u in generated.generate_occurrences(0, 120)
    if u.occurrence.word == "bank"
  ]
  original_model = index.senses("bank")
  assert (
    original_model["uses"]
    == sum(sense["count"] for sense in original_model["senses"])
    == len(occurrences)
  )
  senses = any_model.inventory(
    [{"id": "land", "lemma": "bank", "example": RIVER}]
  )
  profile = index.senses("bank", senses)
  assert [(s["id"], s["share"]) for s in profile["senses"]] == [("land", 1.0)]
  money = set(generated.TOPICS["bank%1:14:00::"].split())
  assert all(
    money & set(line["text"].split()) for line in profile["misfits"][:5]
  )
  assert index.senses("bank", sample=7)["read"] == 7


def test_commands_give_the_results_of_python(
  cli, skipgram_path, corpus, tmp_path
):
  index = f"--index={tmp_path}/index"
  result = cli(
    "index",
    f"--corpus={corpus}",
    f"--output={tmp_path}/index",
    f"--model={skipgram_path}",
  )
  assert result.error is None and result.out == ""
  rows = cli("search", index, RIVER, "--top=4", "--json").rows
  assert rows == refit_jax.open_index(tmp_path / "index").search(RIVER, 4)
  assert f"a.txt:{rows[0]['line']}:" in cli("search", index, RIVER).out
  assert "near:" in cli("senses", "bank", index).out
  assert "no occurrence of 'zzqx'" in cli("senses", "zzqx", index).error
