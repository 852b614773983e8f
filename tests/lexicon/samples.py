"""Small wordnets in other tools' formats. The words are written for these tests."""

import dataclasses

import refit_jax

# WordNet 3.0's synsets of the river bank, the money bank, and the river.
SHORE, BANK, RIVER = "09213565-n", "08420278-n", "09411430-n"
SHORE_ILI, BANK_ILI = "i85041", "i81364"

ITALIAN = f"""# Prova\tita\thttp://example.com\tCC0
{SHORE}\tita:lemma\tbanco
{SHORE}\tita:lemma\triva
{SHORE}\tita:def\t0\tterra lungo un fiume
{BANK}\tita:lemma\tbanco
{BANK}\tita:lemma\tistituto di credito
{BANK}\tita:lemma\tGAP!
{RIVER}\tita:lemma\tfiume
{RIVER}\tita:lemma:root\tfium
00000001-n\tita:lemma\tspritz
00000001-n\tita:exe\t0\tbeve uno spritz
a malformed row
"""

ENGLISH_LMF = f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE LexicalResource SYSTEM "http://globalwordnet.github.io/schemas/WN-LMF-1.1.dtd">
<LexicalResource xmlns:dc="https://globalwordnet.github.io/schemas/dc/">
<Lexicon id="oewn" label="Test" language="en" email="a@example.com" license="CC0"
  version="0">
<LexicalEntry id="oewn-bank-n"><Lemma writtenForm="bank" partOfSpeech="n"/>
  <Sense id="oewn-bank__1.14.00.." synset="oewn-{SHORE}"/>
  <Sense id="oewn-bank__1.17.01.." synset="oewn-00000002-n"/>
  <Sense id="oewn-bank__1.10.09.." synset="oewn-00000003-n"/>
</LexicalEntry>
<LexicalEntry id="oewn-mudbank-n"><Lemma writtenForm="mudbank" partOfSpeech="n"/>
  <Form writtenForm="mudbanken"/>
  <Sense id="oewn-mudbank__1.17.00.." synset="oewn-00000002-n"/>
</LexicalEntry>
<LexicalEntry id="oewn-of-p"><Lemma writtenForm="of" partOfSpeech="p"/>
  <Sense id="oewn-of-1" synset="oewn-00000004-p"/>
</LexicalEntry>
<Synset id="oewn-{SHORE}" ili="{BANK_ILI}" partOfSpeech="n">
  <Definition>money loan interest credit cash</Definition>
</Synset>
<Synset id="oewn-00000002-n" ili="{SHORE_ILI}" partOfSpeech="n">
  <Definition>river shore mud water</Definition>
</Synset>
<Synset id="oewn-00000003-n" ili="in" partOfSpeech="n" lexfile="noun.communication">
  <Definition>music guitar chord "drum" song</Definition>
  <Example>melody tune bank rhythm guitar</Example>
</Synset>
<Synset id="oewn-00000004-p" ili="" partOfSpeech="p"/>
</Lexicon>
</LexicalResource>
"""


def mark_multilingual(model):
  """Lets a toy model take any lexicon. It still reads English contexts alone."""
  record = model.sense_model.encoder | {"vocabulary_size": 250_000}
  sense_model = dataclasses.replace(model.sense_model, encoder=record)
  return refit_jax.Model(model.saved._replace(sense_model=sense_model))


def write_file(directory, name, content):
  path = directory / name
  path.write_bytes(content.encode() if isinstance(content, str) else content)
  return path


def format_tab(language, *lemmas):
  """Gives each lemma the synset `RIVER`."""
  return "".join(f"{RIVER}\t{language}:lemma\t{lemma}\n" for lemma in lemmas)
