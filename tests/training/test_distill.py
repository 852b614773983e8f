import json

import numpy as np
import pytest

from experiments.lib import generated
import refit_jax
from refit_jax.api import building
from refit_jax.evaluation import wsd
from refit_jax.formats import registry
from refit_jax.lexicon import nltk_data
from refit_jax.lexicon import princeton
from refit_jax.lexicon import semcor
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import checkpoints
from refit_jax.training import student_data

CONFIG = {
  "precision": "float32",
  "tuning_epochs": 2,
  "learning_rate": 0.003,
  "head_learning_rate": 0.01,
  "batch_tokens": 512,
  "reader": False,
}


@pytest.fixture(scope="module")
def teacher(toy):
  return refit_jax.Model(registry.SavedModel(toy.build_refit_model()))


@pytest.fixture(scope="module")
def build_student(toy, teacher, tmp_path_factory):
  directory = tmp_path_factory.mktemp("distill")
  (directory / "corpus.txt").write_text(generated.generate_corpus(300))
  generated.write_encoder(directory / "encoder", layers=2, dim=24)
  wordnet = toy.wordnet

  def build(output, **changes):
    with pytest.MonkeyPatch.context() as patch:
      patch.setattr(nltk_data, "require_corpora", lambda *names: None)
      patch.setattr(semcor, "load_documents", lambda: toy.load_semcor()[:6])
      patch.setattr(princeton, "load_wordnet", lambda: wordnet)
      return building.build(
        output,
        "distill",
        directory / "encoder",
        teacher_model=teacher,
        unlabeled_corpus=directory / "corpus.txt",
        **CONFIG | changes,
      )

  return build


@pytest.fixture(scope="module")
def student_path(tmp_path_factory):
  return tmp_path_factory.mktemp("student") / "model"


@pytest.fixture(scope="module")
def student(build_student, student_path):
  return build_student(student_path)


def test_student_learns_the_teachers_vectors_and_senses(toy, teacher, student):
  first, *_, last = student.sense_model.training["curve"]
  assert last["loss"] < first["loss"] / 2
  labeled = toy.load_task7()
  teacher_accuracy, accuracy = (
    wsd.predict_keys(m.default_inventory, labeled)
    .compute_correct_mask(labeled)
    .mean()
    for m in (teacher, student)
  )
  assert accuracy > teacher_accuracy - 0.1
  occurrences = [item.occurrence for item in labeled]
  cosines = np.sum(student.embed(occurrences) * teacher.embed(occurrences), 1)
  assert cosines.mean() > 0.8


def test_saved_student_holds_its_encoder_and_reads_case(student, student_path):
  manifest = json.loads((student_path / "manifest.json").read_text())
  assert manifest["format_version"] == 2
  assert not checkpoints.get_checkpoint_path(student_path).exists()
  texts = ["river mud [bank] water", "River Mud [bank] Water"]
  vectors = refit_jax.load(student_path).embed(texts)
  np.testing.assert_allclose(vectors, student.embed(texts), atol=0.03)
  assert not np.array_equal(*vectors)


def test_interrupted_distillation_resumes_to_the_same_model(
  build_student, student, tmp_path, monkeypatch, capsys
):
  write_checkpoint = checkpoints.write_checkpoint

  def write_and_interrupt(path, run_identity, fields, arrays):
    if fields["position"] == 5:
      write_checkpoint(path, run_identity, fields, arrays)
      raise KeyboardInterrupt

  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(checkpoints, "write_checkpoint", write_and_interrupt)
    build_student(tmp_path / "model", checkpoint_seconds=0)
  _, arrays = build_student(tmp_path / "model").sense_model.serialize()
  assert "Resuming at step 5." in capsys.readouterr().err
  np.testing.assert_equal(arrays, student.sense_model.serialize().arrays)


@pytest.mark.parametrize(
  ("arguments", "message"),
  [
    ({"method": "refit"}, "--teacher_model needs --method=distill"),
    ({"unlabeled_corpus": None}, "needs --unlabeled_corpus"),
    ({"corpus": "a.txt"}, "remove --corpus"),
    ({"dim": 8}, "config.dim needs --method=refit"),
    ({}, "--teacher_model must be a model of a wordnet's senses"),
  ],
)
def test_invalid_distillation_flags_are_named(arguments, message):
  valid = {
    "method": "distill",
    "teacher_model": "skipgram",
    "unlabeled_corpus": "a.txt",
  }
  with pytest.raises(RefitError, match=message):
    building.build(**valid | arguments)


def test_sampled_spans_are_words_and_keep_their_offsets_in_any_case():
  rng = np.random.default_rng(0)
  texts = [f"Straße {n} and a rare{n} Word. İt ends." for n in range(400)]
  texts += [text.encode("ascii", "ignore").decode() for text in texts]
  spans, forms, _ = student_data.sample_words(texts, rng)
  assert [text[start:end] for text, start, end in spans] == forms
  assert sum(form.startswith("rare") for form in forms) > 10 * forms.count(
    "and"
  )
  varied = student_data.vary_case(spans, rng)
  assert (
    0.02 < np.mean([a != b for a, b in zip(spans, varied, strict=True)]) < 0.1
  )
  assert [x.text[x.start : x.end].lower() for x in varied] == [
    form.lower() for form in forms
  ]
