"""A multilingual model on other wordnets' examples, MCL-WiC and English ALL."""

from collections.abc import Sequence
import itertools

from ml_collections.config_dict import ConfigDict
import numpy as np

from experiments.lib import harness
from experiments.lib import language_data
from experiments.lib.language_data import Example
from experiments.lib.sources import Sources
from experiments.lib.workdirs import Row
from experiments.lib.workdirs import Workdir
from refit_jax import api
from refit_jax.encoders import cache
from refit_jax.encoders import checkpoints
from refit_jax.encoders.encoder import Encoder
from refit_jax.evaluation import statistics
from refit_jax.evaluation import wsd
from refit_jax.formats import wic
from refit_jax.lexicon import linked
from refit_jax.lexicon import princeton
from refit_jax.lexicon import wordnet as wordnets
from refit_jax.lexicon.linked import LinkedWordNet
from refit_jax.sense_model import batch_ops
from refit_jax.text.spans import Span


def _match_definitions(
  encoder_name: str, wordnet: LinkedWordNet, examples: list[Example]
) -> list[int]:
  """Returns the sense whose English definition is nearest to each sentence."""
  encoder = Encoder(checkpoints.open_checkpoint(encoder_name), ((-1,),))
  glosses = princeton.load_wordnet().load_glosses()
  links = wordnet.synset_links[wordnet.synset_ids]
  groups = [
    [x.occurrence.text]
    + [wordnets.extract_definition(glosses(links[s])) for s in x.candidates]
    for x in examples
  ]
  texts = sorted(set(itertools.chain(*groups)))
  vectors = cache.encode_cached(encoder, [Span(t, 0, len(t)) for t in texts])
  units = dict(
    zip(texts, batch_ops.normalize_rows(np.float32(vectors)), strict=True)
  )
  return [
    x.candidates[np.argmax([units[sentence] @ units[d] for d in definitions])]
    for x, (sentence, *definitions) in zip(examples, groups, strict=True)
  ]


def _score_examples(
  config: ConfigDict,
  model: api.Model,
  wordnet: LinkedWordNet,
  examples: list[Example],
) -> Row:
  occurrences = [x.occurrence for x in examples]
  lemmas = [x.lemma for x in occurrences]
  keys = np.array([wordnet.get_key(x.sense_id) for x in examples])
  baselines = {"English count": [x.candidates[0] for x in examples]}
  if config.sentence_encoder:
    baselines["Sentence encoder"] = _match_definitions(
      config.sentence_encoder, wordnet, examples
    )
  scores = {"Guess": np.array([1 / len(x.candidates) for x in examples])} | {
    name: keys == list(map(wordnet.get_key, sense_ids))
    for name, sense_ids in baselines.items()
  }
  best = max(scores.values(), key=np.mean)
  scores["Model"] = keys == [
    x["sense"] for x in model.disambiguate(occurrences)
  ]
  return {
    "Lexicon": wordnet.name,
    "Examples": len(examples),
    **{k: statistics.estimate_accuracy(v, lemmas) for k, v in scores.items()},
    "Over the best baseline": statistics.estimate_gain(
      scores["Model"], best, lemmas
    ),
  }


def _score_pairs(
  config: ConfigDict,
  labeled: Sequence[wic.LabeledPair],
  model: api.Model,
  linked_models: Sequence[api.Model],
) -> Row:
  """`linked_models` has a model for each side, or is empty."""
  lemmas = [first.lemma for (first, _), _ in labeled]
  labeled = language_data.select_items(config, labeled, lemmas)
  pairs, labels = (
    [x.occurrences for x in labeled],
    np.array([x.is_same for x in labeled]),
  )
  cosines = model.similarity(pairs)
  answers = {
    "Cosine, cut at its median": cosines > np.median(cosines),
    "same": [row["same"] for row in model.same(pairs)],
  }
  if linked_models:
    rows = linked_models[0].same(pairs, second_model=linked_models[1])
    answers["same, with lexicons"] = [row["same"] for row in rows]
  lemmas = [first.lemma for first, _ in pairs]
  row: Row = {"Pairs": len(pairs)}
  for name, values in answers.items():
    row[name] = statistics.estimate_accuracy(labels == values, lemmas)
  row.setdefault("same, with lexicons", "")
  return row


def _describe_coverage(wordnet: LinkedWordNet, examples: list[Example]) -> Row:
  counts = wordnet.coverage
  base = princeton.load_wordnet()
  linked_count = base.synset_counts[
    wordnet.synset_links[wordnet.synset_links >= 0]
  ]
  return {
    "Lexicon": wordnet.name,
    "Lemmas": len(wordnet.lemmas),
    "Senses": counts.sense_count,
    "Synsets": counts.synset_count,
    "Unlinked synsets": counts.unlinked_synset_count,
    "Skipped rows": counts.skipped_count,
    "% of SemCor's tags": round(
      100 * linked_count.sum() / base.counts.sum(), 1
    ),
    "Examples": sum(map(len, wordnet.examples)),
    "With their word located": len(examples),
  }


def run_experiment(config: ConfigDict, workdir: Workdir, data: Sources) -> None:
  model = data.load_model(config.model)
  if config.generated:
    write_lexicon = language_data.write_generated_lexicon
    paths = [write_lexicon(workdir.path / f"{n}.tab", n) for n in (6, 7)]
    pair_sets = {"en": data.load_wic("dev")}
  else:
    paths = language_data.find_files(config.lexicons)
    pair_sets = {
      path.name.split(".")[1].partition("-")[0]: wic.read_pairs(path)
      for path in language_data.find_files(config.pairs)
    }
  examples = {
    w: language_data.list_examples(w) for w in map(linked.open_lexicon, paths)
  }
  models = {wordnet: model.with_lexicon(wordnet) for wordnet in examples}
  example_rows, cross_rows = [], []
  for wordnet, items in examples.items():
    items = [x for x in items if len(x.candidates) > 1]
    lemmas = [x.occurrence.lemma for x in items]
    if items := language_data.select_items(config, items, lemmas):
      example_rows.append(
        _score_examples(config, models[wordnet], wordnet, items)
      )
  for a, b in itertools.combinations(examples, 2):
    if pairs := list(
      language_data.iterate_pairs((a, b), (examples[a], examples[b]))
    ):
      scores = _score_pairs(config, pairs, model, (models[a], models[b]))
      cross_rows.append({"Languages": f"{a.language}, {b.language}", **scores})
  by_language = {w.language: (m, m) for w, m in models.items()}
  pair_rows = [
    {
      "Language": code,
      **_score_pairs(config, pairs, model, by_language.get(code, ())),
    }
    for code, pairs in pair_sets.items()
  ]
  tables = {
    "Coverage": list(itertools.starmap(_describe_coverage, examples.items())),
    "A wordnet's own examples": example_rows,
    "MCL-WiC dev": pair_rows,
    "Pairs across languages": cross_rows,
  }
  if not config.tuning:
    labeled = data.load_raganato()
    predictions = wsd.predict_keys(model.default_inventory, labeled)
    is_correct = predictions.compute_correct_mask(labeled)
    score = statistics.estimate_accuracy(is_correct, wsd.get_lemmas(labeled))
    tables["English"] = [{"Test": "ALL", "F1": score}]
  workdir.write_report({title: rows for title, rows in tables.items() if rows})


if __name__ == "__main__":
  harness.main("languages", run_experiment)
