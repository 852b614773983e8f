import itertools

import conllu

from refit_jax.formats import conllu_senses

COMMAND = ("disambiguate", "--model=skipgram", "--format=conllu")
SOURCE = """\
# newdoc id = d
# sent_id = a
# text = The bank's credit card, café.
1\tThe\tthe\tDET\tDT\tDefinite=Def\t2\tdet\t2:det\t_
2-3\tbank's\t_\t_\t_\t_\t_\t_\t_\t_
2\tbank\tbank\tNOUN\tNN\t_\t5\tnmod\t_\tGloss=a b|Sense=old\textra
3\t's\t's\tPART\tPOS\t_\t2\tcase\t_\tSupersense=p.Possessor
4\tcredit\tcredit\tNOUN\tNN\t_\t5\tcompound\t_\t_
5\tcard\tcard\tNOUN\tNN\t_\t0\troot\t_\tSpaceAfter=No
5.1\tis\tbe\tAUX\tVBZ\t_\t_\t_\t5:cop\t_
6\t,\t,\tPUNCT\t,\t_\t5\tpunct\t_\t_
7\tcafé\tcafé\tX\tFW\t_\t5\tdep\t_\tSpaceAfter=No
8\t.\t.\tPUNCT\t.\t_\t5\tpunct\t_\t_

# sent_id = b
1\tOh\toh\tINTJ\tUH\t_\t0\troot\t_\t_

"""


def remove_misc(text):
  lines = (line.split("\t") for line in text.split("\n"))
  return [cells[:9] + cells[10:] for cells in lines]


def test_conllu_input_changes_only_in_misc(cli, bundled, tmp_path):
  (path := tmp_path / "a.conllu").write_text(SOURCE, "utf-8")
  text = cli(*COMMAND, f"--corpus={path}").out
  assert remove_misc(text) == remove_misc(SOURCE)
  misc = {token["id"]: token["misc"] for token in conllu.parse(text)[0]}
  bank, card = bundled.annotate(path)
  assert misc[2] == {
    "Gloss": "a b",
    "Sense": bank["sense"],
    "SenseProbability": f"{bank['probability']:.3f}",
    "Synset": bank["synset"],
    "SynsetOffset": str(bank["synset_offset"]),
    "Supersense": bank["supersense"],
    "ILI": bank["ili"],
  }
  assert misc[3] == {"Supersense": "p.Possessor"}
  assert (misc[4]["Sense"], misc[4]["SenseTokens"]) == (card["sense"], "4,5")
  assert misc[5] == {"SpaceAfter": "No"}
  path.write_text(text, "utf-8")
  assert cli(*COMMAND, f"--input={path}").out == text
  assert bundled.format_conllu(path) == text


def test_raw_text_becomes_sentences_with_all_its_tokens(cli, bundled, tmp_path):
  lines = "A river bank, #1.  It's\tmuddy!", "Of the.", "a [loan] here"
  (path := tmp_path / "a.txt").write_text("\n".join(lines))
  text = cli(*COMMAND, f"--input={path}").out
  sentences = conllu.parse(text)
  assert [(s.metadata["sent_id"], s.metadata["text"]) for s in sentences] == [
    ("1", "A river bank, #1."),
    ("2", "It's muddy!"),
    ("3", "Of the."),
    ("4", "a loan here"),
  ]
  senses = [(t["misc"] or {}).get("Sense") for s in sentences for t in s]
  expected = [row["sense"] for row in bundled.disambiguate(path)]
  assert list(filter(None, senses)) == expected


def test_split_phrase_lists_its_tokens_and_values_are_escaped():
  row = {"start": 0, "end": 6, "spans": [[0, 6], [10, 12]], "probability": 1}
  row |= {"sense": "a|b c\t", "lemma": "look_up", "pos": "v"}
  text = conllu_senses.format_text("looked it up", [row], itertools.count(1))
  assert text.splitlines()[2].split("\t")[9] == (
    r"Sense=a\pb\sc\t|SenseProbability=1.000|SenseTokens=1,3"
  )
