"""Edge cases of text give the expected result for each model type and interface."""

import json

import numpy as np
import pytest

import refit_jax
from refit_jax import RefitError

RIVER = "river shore mud [bank] water reed"
SENSES = [
  {"id": "land", "lemma": "bank", "example": RIVER, "gloss": "<script>[red]"},
  {"id": "firm", "lemma": "bank", "example": "money loan [bank] cash debt"},
]


@pytest.fixture(params=["skipgram", "contextual", "refit"])
def run_query(request, cli, tmp_path):
  """Gives the rows of a query, having checked that both interfaces agree."""
  model, path = (
    request.getfixturevalue(request.param + s) for s in ("", "_path")
  )

  def run(name, occurrences, senses=None):
    flags, arguments = (
      [f"--model={path}", f"--input={tmp_path}/in", "--json"],
      [],
    )
    (tmp_path / "in").write_text(
      "\n".join(json.dumps({"text": target}) for target in occurrences)
    )
    if senses:
      (tmp_path / "senses").write_text("\n".join(map(json.dumps, senses)))
      flags.append(f"--inventory={tmp_path}/senses")
      arguments.append(model.inventory(senses))
    rows = getattr(model, name)(occurrences, *arguments)
    assert cli(name, *flags).rows == rows
    return rows

  run.model = model
  return run


def get_probabilities(row):
  return np.array([sense["probability"] for sense in row["senses"]])


def test_unknown_or_no_context_is_never_nan(run_query):
  for row in run_query(
    "senses", ["river zzqx [bank]", "zzqx [bank] qqzx", "[bank]"]
  ):
    assert get_probabilities(row).sum() == pytest.approx(1, abs=1e-5)


def test_unknown_target_affects_no_other_row(run_query):
  first, unknown, last = run_query("senses", [RIVER, "a [zzqx]", RIVER])
  assert unknown["senses"] is None and "zzqx" in unknown["error"]
  assert first == last and first["senses"]
  with pytest.raises(RefitError, match="zzqx"):
    run_query.model.senses("a [zzqx]")


def test_the_marked_occurrence_is_used(run_query):
  text = (
    "river shore mud {} water reed "
    + "the of " * 60
    + "money loan {} cash debt"
  )
  occurrences = [text.format("[bank]", "bank"), text.format("bank", "[bank]")]
  rows = run_query("disambiguate", occurrences, SENSES)
  assert [row["start"] for row in rows] == [
    target.index("[") for target in occurrences
  ]
  land = [
    row["probability"] if row["sense"] == "land" else 1 - row["probability"]
    for row in rows
  ]
  assert land[0] > land[1]


@pytest.mark.filterwarnings("ignore:Headwords")
def test_forms_and_phrases_find_their_lemma(run_query):
  forms = {
    "Banks": "bank",
    "gutted": "gut",
    "geese": "goose",
    "New York": "new york",
    "gave up": "give up",
  }
  senses = [
    {"id": lemma, "lemma": lemma, "gloss": "the river of the plant"}
    for lemma in forms.values()
  ]
  rows = run_query(
    "disambiguate", [f"the [{form}] of" for form in forms], senses
  )
  assert [row["sense"] for row in rows] == list(forms.values())


def test_literal_brackets_require_escapes(run_query):
  bad, escaped = run_query(
    "senses",
    ["as shown [12], the [bank] fell", r"as shown \[12\], the [bank] fell"],
  )
  assert r"\[" in bad["error"] and (escaped["word"], escaped["start"]) == (
    "bank",
    19,
  )


@pytest.mark.filterwarnings("ignore:Senses")
def test_the_first_sense_wins_a_tie(run_query):
  senses = [SENSES[0] | {"id": name} for name in "zam"]
  assert [
    row["sense"] for row in run_query("disambiguate", [RIVER, "[bank]"], senses)
  ] == ["z", "z"]


def test_target_in_a_long_line_uses_its_local_context(run_query):
  near = "river shore mud " * 40 + RIVER + " flood canoe" * 60
  (row,) = run_query(
    "disambiguate", ["money loan " * 10_000 + near + " cash" * 99], SENSES
  )
  assert (row["sense"], row["start"]) == ("land", 110_000 + near.index("["))


@pytest.mark.filterwarnings("ignore:Headwords")
def test_other_scripts_keep_their_offsets(run_query):
  words = {
    "берега": "берег",
    "ΟΔΟΣ": "οδος",
    "हिन्दी": "हिन्दी",
    "cafe\u0301": "café",
    "don’t": "don't",
  }
  senses = [
    {
      "id": lemma,
      "lemma": lemma,
      "forms": ["берега"] * (lemma == "берег"),
      "gloss": "река",
    }
    for lemma in words.values()
  ]
  rows = run_query(
    "disambiguate", [f"𝒳 e\u0301 [{word}]" for word in words], senses
  )
  assert [(r["word"], r["sense"], r["start"]) for r in rows] == [
    (*pair, 5) for pair in words.items()
  ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_files_give_the_result_of_clean_files(cli, tmp_path, encoding):
  files = {
    "inventory": (
      "ID ; Lemma ;Example\r\n\r\nland;bank;the river [bank], café\r\n"
      "firm;bank;a [bank] loan\r\n"
    ),
    "input": "Sentence 1;Sentence 2\r\na river [bank];café by the [bank]\r\n;\r\n",
  }
  for name, text in files.items():
    (tmp_path / f"{name}.csv").write_bytes(text.encode(encoding))
  flags = [f"--{name}={tmp_path}/{name}.csv" for name in files]
  if encoding == "cp1252":
    assert "--encoding" in cli("same", *flags).error
    flags.append(f"--encoding={encoding}")
  clean = [
    {"id": "land", "lemma": "bank", "example": "the river [bank], café"},
    {"id": "firm", "lemma": "bank", "example": "a [bank] loan"},
  ]
  model = refit_jax.load()
  expected = model.same(
    "a river [bank]", "café by the [bank]", model.inventory(clean)
  )
  assert cli("same", *flags, "--json").rows == [expected | {"error": None}]


def test_acronym_does_not_match_a_common_word(bundled, tmp_path):
  inventory = bundled.inventory(
    [
      {"id": "memory", "lemma": "RAM", "gloss": "the memory of a computer"},
      {"id": "field", "lemma": "IT", "gloss": "the field of computers"},
    ]
  )
  (tmp_path / "text").write_text("The ram and the rams ate. Add more RAM.")
  index = refit_jax.make_index(tmp_path / "text", tmp_path / "index")
  profile = index.senses("RAM", inventory)
  assert (profile["uses"], profile["senses"][0]["count"]) == (1, 1)
  texts = ("It was the IT man", "He said it was hard")
  listed, absent = bundled.disambiguate(
    [{"text": text, "lemma": "IT"} for text in texts], inventory
  )
  assert listed["start"] == 11 and "no form" in absent["error"]


def test_marked_text_with_no_sense_gives_a_row_among_plain_texts(bundled):
  plain, marked = bundled.disambiguate(["a bank", "[zzqx]"])
  assert (plain[0]["word"], marked["word"]) == ("bank", "zzqx")
  assert marked["error"]


def test_python_misuse_raises_refit_error(bundled, tmp_path):
  with pytest.raises(refit_jax.RefitError, match="Model.annotate"):
    refit_jax.write_keys(bundled.disambiguate(["a bank"]), tmp_path / "keys")
  with pytest.raises(refit_jax.RefitError, match="'absent'"):
    bundled.inventory().vector("absent")


@pytest.mark.parametrize(
  "variant",
  ["the ﬁne café [ofﬁce] ﬂoor", "the fine cafe\u0301 [of\u00adfice] floor"],
)
def test_typographic_variants_give_the_same_vector(contextual, variant):
  inputs = ["the fine café [office] floor", variant]
  expected, actual = contextual.embed(inputs)
  np.testing.assert_allclose(actual, expected, atol=1e-5)
