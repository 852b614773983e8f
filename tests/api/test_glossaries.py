import csv
import json
import shlex

import hypothesis
from hypothesis import strategies
import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError
from refit_jax.evaluation import statistics
from refit_jax.tasks import active_learning
from refit_jax.tasks import labeled_examples
from refit_jax.text import occurrence
from tests import conftest
from tests import test_docs

EXAMPLES = conftest.ROOT / "examples"
GLOSSARY, CORPUS = EXAMPLES / "glossary.tsv", EXAMPLES / "articles.txt"
GOLD = EXAMPLES / "glossary-gold.tsv"
METAL = "Old thermometers contain [mercury], a toxic liquid metal."
PLANET = "[Mercury] is the planet whose orbit is nearest to the sun."


@pytest.mark.usefixtures("wordnet_glosses")
def test_every_row_has_a_match_probability(any_model):
  rows = [{"term": "bank", "definition": "river mud"}]
  for inventory in (None, any_model.inventory(rows)):
    marked = any_model.disambiguate("mud river [bank] shore", inventory)
    for row in (marked, *any_model.annotate(["a river bank"], inventory)):
      assert 0 < row["match_probability"] < 1


def test_threshold_gives_a_null_sense(bundled):
  options = {"inventory": GLOSSARY, "min_match_probability": 0.5}
  metal, planet = bundled.disambiguate([METAL, PLANET], top=2, **options)
  assert (metal["sense"], metal["gloss"], metal["probability"]) == (None,) * 3
  assert metal["others"][0]["sense"] == planet["sense"] == "mercury.1"
  assert metal.keys() == planet.keys()
  text = occurrence.parse_marked(METAL).text
  assert [row["sense"] for row in bundled.annotate([text], **options)] == [None]
  assert "mercury.1" in bundled.format_conllu(METAL, GLOSSARY)
  assert "mercury.1" not in bundled.format_conllu(METAL, **options)


@pytest.mark.parametrize("value", [-0.1, 50, float("nan"), "0.5"])
def test_invalid_threshold_raises(bundled, value):
  with pytest.raises(RefitError, match="from 0 to 1"):
    bundled.disambiguate(METAL, min_match_probability=value)


def test_table_shows_no_match(cli):
  flag = f"--inventory={GLOSSARY}"
  assert "(no match" in cli("disambiguate", flag, METAL).out
  assert "(no match" not in cli("disambiguate", flag, PLANET).out
  assert (
    "(no match" in cli("disambiguate", "--min_match_probability=1", PLANET).out
  )


def test_evaluate_scores_none(tmp_path):
  labels = ["bank.1", "none", "None", "bank.2", "bank.2"]
  gold = [{"text": f"a [bank] {n}", "sense": x} for n, x in enumerate(labels)]
  answers = [
    ("bank.1", 0.9),
    (None, 0.6),
    ("bank.1", 0.7),
    ("bank.2", 0.2),
    ("bank.2", 0.8),
  ]
  rows = [{"sense": s, "match_probability": p} for s, p in answers]
  (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
  (report,) = refit_jax.compare_systems(
    gold, [tmp_path / "a.jsonl"], GLOSSARY
  ).reports
  detection = report["none"]
  assert (report["accuracy"]["value"], report["unlisted_labels"]) == (60, [])
  assert (detection["uses"], detection["precision"], detection["recall"]) == (
    2,
    50,
    50,
  )
  assert detection["auc"]["value"] == pytest.approx(100 * 4 / 6)


def test_evaluate_applies_the_threshold_to_a_model(bundled):
  recalls = [
    refit_jax.evaluate(bundled, GOLD, GLOSSARY, min_match_probability=x)[
      "none"
    ]["recall"]
    for x in (0, None, 1)
  ]
  assert recalls == [0, 100, 100]


def test_roc_area_equals_the_proportion_of_ordered_pairs():
  rng = np.random.default_rng(0)
  scores, labels = rng.integers(5, size=40), rng.random(40) < 0.4
  signs = np.sign(scores[labels, None] - scores[~labels])
  actual = statistics.create_roc_area_statistic(scores, labels).value
  assert actual == pytest.approx((signs.mean() + 1) / 2)


def test_validation_finds_weak_entries(skipgram):
  rows = [
    {"id": "shore", "lemma": "bank", "gloss": "river mud shore water reed"},
    {"id": "firm", "lemma": "bank", "gloss": "money loan credit cash debt"},
    {"id": "shore", "example": "cash debt [bank] loan money teller"},
    {"term": "bass", "definition": "music guitar"},
    {"term": "bass", "definition": "guitar music"},
    {"term": "plant"},
  ]
  report = refit_jax.validate_inventory(skipgram, rows, ["loan bank money"])
  assert report["confusable_senses"] == [("bass.1", "bass.2")]
  assert [(x["sense"], x["predicted"]) for x in report["suspect_examples"]] == [
    ("shore", "firm")
  ]
  unused = {x["sense"]: x["term_count"] for x in report["unused_senses"]}
  assert unused == {"shore": 1, "bass.1": 0, "bass.2": 0}
  assert [problem[:6] for problem in report["invalid_rows"]] == ["Row 6:"]


def test_validation_clusters_the_missing_sense(skipgram, toy):
  rows = [{"term": "bank", "definition": "river mud shore water reed"}]
  corpus = [
    x.occurrence.text[slice(*x.occurrence.sentence)]
    for x in toy.load_semcor()[0].labeled
  ]
  (cluster,) = refit_jax.validate_inventory(skipgram, rows, corpus)[
    "unmatched_clusters"
  ]
  labeled = toy.load_semcor()[0].labeled
  assert cluster["count"] == sum(
    x.senses == ("bank%1:14:00::",) for x in labeled
  )
  assert not any("river" in text for text in cluster["texts"])


def test_sample_is_bounded_and_count_is_exact(skipgram, monkeypatch):
  monkeypatch.setattr(active_learning, "_SAMPLE_SIZE", 10)
  rows = [{"term": "bank", "definition": "river"}]
  corpus = [f"river bank {index}" for index in range(100)]
  report = refit_jax.validate_inventory(skipgram, rows, corpus)
  lines = [row["line"] for row in report["to_label"]]
  assert (
    report["occurrence_count"] == 100 and len(lines) == 10 and max(lines) > 50
  )


@pytest.mark.parametrize(("suffix", "delimiter"), [("tsv", "\t"), ("csv", ",")])
def test_labels_return_as_examples(cli, tmp_path, suffix, delimiter):
  corpus, path = tmp_path / "corpus.txt", tmp_path / f"labels.{suffix}"
  corpus.write_text(
    CORPUS.read_text() + '=1+1, "toxic" [2] mercury é\n', "utf-8"
  )
  flags = [f"--inventory={GLOSSARY}", f"--corpus={corpus}", "--json"]
  assert cli("validate", *flags, f"--output={path}").error is None
  assert "exists" in cli("validate", *flags, f"--output={path}").error
  with path.open(encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file, delimiter=delimiter))
  assert len(rows) == 16 and not any(row["text"][0] == "=" for row in rows)
  for row in rows:
    is_metal = row["lemma"] == "mercury" and "orbit" not in row["text"]
    row["sense"] = "none" if is_metal else row["predicted"]
  rows[0]["sense"], rows[1]["sense"] = "", "typo"
  with path.open("w", encoding="utf-8", newline="") as file:
    writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
  (report,) = cli("validate", *flags, f"--examples={path}").rows
  assert {x["text"] for x in report["to_label"]} == {
    x["text"].lstrip("'") for x in rows[:2]
  }
  assert "line 3: 'typo' is not a sense" in report["invalid_rows"][0]
  before, after = (
    cli("disambiguate", flags[0], *extra, METAL, "--json")
    for extra in ([], [f"--examples={path}"])
  )
  assert (
    after.rows[0]["match_probability"] < before.rows[0]["match_probability"]
  )
  assert after.err.startswith("Skipped")


@hypothesis.given(strategies.text("a[] \n"), strategies.text("a[] \n"))
def test_marked_text_round_trips(left, right):
  target = occurrence.Occurrence(f"{left}bank{right}", len(left), len(left) + 4)
  trimmed = labeled_examples.trim_context(target)
  assert (
    trimmed.word == "bank" and labeled_examples.trim_context(trimmed) == trimmed
  )
  assert (
    occurrence.parse_marked(labeled_examples.format_marked(trimmed)) == trimmed
  )


def test_self_training_adds_confident_occurrences_to_a_copy(bundled):
  inventory = bundled.inventory(GLOSSARY)
  trained = refit_jax.self_train(inventory, CORPUS)
  texts = {e.id: [x.text for x in e.examples] for e in trained.lexicon.entries}
  assert any("Otters" in text for text in texts["bank.1"])
  assert not any("toxic" in text for text in texts["mercury.1"])
  assert not any(entry.examples for entry in inventory.lexicon.entries)


@pytest.mark.parametrize(
  ("arguments", "message"),
  [
    (["validate"], "--inventory is needed"),
    (
      ["validate", f"--inventory={GLOSSARY}", "--output=a.tsv"],
      "needs --corpus",
    ),
    (
      [
        "validate",
        f"--inventory={GLOSSARY}",
        f"--corpus={CORPUS}",
        f"--output={GLOSSARY}",
      ],
      "same file",
    ),
    (["disambiguate", f"--examples={GOLD}", METAL], "needs --inventory"),
    (
      [
        "disambiguate",
        f"--inventory={GLOSSARY}",
        "--with_wordnet",
        f"--unlabeled_corpus={CORPUS}",
        METAL,
      ],
      "without WordNet's",
    ),
  ],
)
def test_invalid_flags_are_reported(cli, arguments, message):
  assert message in cli(*arguments).error


def test_documented_examples_run(cli, tmp_path, monkeypatch):
  (tmp_path / "examples").symlink_to(EXAMPLES)
  monkeypatch.chdir(tmp_path)
  page = "docs/glossaries.md"
  for line in test_docs.extract_blocks(page, "sh")[0].splitlines():
    assert cli(*shlex.split(line)[1:]).error is None, line
  exec(test_docs.add_assertions(test_docs.extract_blocks(page, "python")), {})
