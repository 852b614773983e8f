"""Models, inventories and indexes in other processes."""

import pickle

import pytest

import refit_jax
from refit_jax.runtime import forking
from tests import conftest

RIVER = "river shore mud [bank] water reed"
ENTRIES = [
  {"id": "land", "lemma": "bank", "example": RIVER},
  {"id": "firm", "lemma": "bank", "example": "money loan [bank] cash debt"},
]
# Forks before JAX starts, and again after. SIGALRM ends a child that deadlocks.
FORKING_PROGRAM = """
import os, pickle, signal, sys
import refit_jax
model, text = refit_jax.load(sys.argv[1]), "river [bank] mud"

def query_in_child(get_model):
  if not (pid := os.fork()):
    signal.alarm(300)
    try:
      print(get_model().senses(text)["word"], flush=True)
    except refit_jax.RefitError as error:
      print(error, flush=True)
    os._exit(0)
  assert os.waitpid(pid, 0)[1] == 0

query_in_child(lambda: model)
model.senses(text)
query_in_child(lambda: model)
pickled = pickle.dumps(model)
query_in_child(lambda: pickle.loads(pickled))
print(model.senses(text)["word"])
"""


def copy_by_pickle(value):
  return pickle.loads(pickle.dumps(value))


@pytest.fixture
def corpus(tmp_path):
  (tmp_path / "a.txt").write_text("river bank mud\nmoney bank loan\n")
  return tmp_path / "a.txt"


@pytest.mark.filterwarnings("ignore:Senses")
@pytest.mark.parametrize("name", ["skipgram", "refit"])
@pytest.mark.usefixtures("wordnet_glosses")
def test_objects_pickle_after_a_query(request, corpus, name):
  model = request.getfixturevalue(name)

  def run_queries(model, inventory, joined, index):
    return (
      model.senses(RIVER),
      model.disambiguate(RIVER, inventory, top=2),
      model.disambiguate(RIVER, joined, top=3),
      index.search(RIVER, lemmas="same"),
      index.search(sense="land", inventory=inventory),
    )

  objects = (
    model,
    model.inventory(ENTRIES),
    model.inventory(ENTRIES, with_wordnet=True),
    refit_jax.make_index(
      corpus, corpus.with_name("index"), model, show_progress=False
    ),
  )
  expected = run_queries(*objects)
  assert run_queries(*copy_by_pickle(objects)) == expected
  copies = list(map(copy_by_pickle, objects))
  assert run_queries(*copies) == expected
  for inventory, original in zip(copies[1:3], objects[1:3], strict=True):
    inventory.add("tilt", "bank", "guitar [bank] bass")
    assert len(inventory) == len(original) + 1


def test_forked_child_works_or_names_the_remedy(skipgram_path):
  process = conftest.run_python(FORKING_PROGRAM, skipgram_path)
  assert process.returncode == 0, process.stderr
  before, *errors, parent = process.stdout.splitlines()
  assert before == parent == "bank"
  assert ["spawn or forkserver" in error for error in errors] == [True, True]


def test_every_entry_point_checks_for_a_fork(skipgram, corpus, monkeypatch):
  index = refit_jax.make_index(
    corpus, corpus.with_name("index"), skipgram, show_progress=False
  )
  monkeypatch.setattr(forking, "_is_unusable", True)
  for call in (
    lambda: skipgram.embed([RIVER]),
    lambda: skipgram.same(RIVER, RIVER),
    lambda: skipgram.explain(RIVER),
    lambda: skipgram.annotate(corpus),
    lambda: skipgram.inventory(ENTRIES),
    lambda: skipgram.export(corpus.with_name("b.txt")),
    lambda: index.search(RIVER),
    lambda: index.senses("bank"),
    lambda: index.add(corpus),
    lambda: refit_jax.evaluate(skipgram, []),
    lambda: refit_jax.train(corpus),
    lambda: refit_jax.build(inventory=ENTRIES),
    skipgram.with_wordnet_table,
  ):
    with pytest.raises(refit_jax.RefitError, match="spawn or forkserver"):
      call()
