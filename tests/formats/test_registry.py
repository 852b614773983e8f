"""Stored keys are part of the file format, so no renaming may change them."""

import json

import pytest

import refit_jax
from refit_jax.formats import registry
from refit_jax.storage import serialization

OPTIONS = """smoothing temperature prior window refit lbfgs_steps lbfgs_penalty
  guess_unknown sense_weight whiten sense_counts wordnet_examples
  decision_temperature example_temperature"""
BUILD_CONFIG = """layers wordnet_examples max_uses precision window gloss_encoder
  graph tagged_means dim epochs other_words rare_weight seed store_encoder glosses
  gloss_template static corpora preset trained_layers rank tuning_epochs
  learning_rate head_learning_rate batch_tokens dropout retrain reader matcher
  unlabeled_words"""
CONTEXTUAL = {
  "": "family encoder wordnet blocks cosine_temperature options training",
  "encoder": "name fingerprint digest layers window prefix vocabulary_size",
  "options": OPTIONS,
  "training.config": BUILD_CONFIG,
}
CONTEXTUAL_ARRAYS = "sense_vectors wordnet_senses other_keys"
SKIPGRAM_ARRAYS = """words frequencies tree_parents tree_signs node_vectors
  node_scales sense_vectors sense_scales sense_offsets sense_slots sense_prior"""
# The keys of each model's arrays, and of the manifest's mapping at each path.
EXPECTED_KEYS = {
  "skipgram": (
    SKIPGRAM_ARRAYS,
    {
      "": "family tokenizer options training",
      "tokenizer": "pattern lowercase",
      "options": OPTIONS,
      "training": "method config tokens corpus_sha256 heldout",
      "training.heldout": "model unigram windows",
    },
  ),
  "bundled": (
    f"{SKIPGRAM_ARRAYS} wordnet_lengths wordnet_weights",
    {
      "": "family tokenizer options training wordnet_table same_classifier",
      "wordnet_table": "wordnet options",
      "wordnet_table.options": "smoothing temperature prior refit",
      "same_classifier": "uses all",
    },
  ),
  "contextual": (
    CONTEXTUAL_ARRAYS,
    CONTEXTUAL
    | {"training": "method config tagged_uses senses_by_stage same_classifier"},
  ),
  "refit": (
    f"{CONTEXTUAL_ARRAYS} head_mean head_spread head_matrix sense_weights",
    CONTEXTUAL
    | {
      "training": """method config blend tagged_uses excluded_sentences heldout
        same_classifier""",
      "training.blend": """tagged_weight half_trust scale count_power first_count
        discount""",
      "training.heldout": "uses accuracy interval not_first_sense unseen_sense",
    },
  ),
  "inventory_model": (
    f"{CONTEXTUAL_ARRAYS} head_mean head_spread inventory",
    CONTEXTUAL | {"training": "method inventory config"},
  ),
}
ARTIFACT_KEYS = {"format", "format_version", "arrays", "checksums", "checksum"}


@pytest.fixture(scope="module")
def inventory_model(toy):
  rows = [{"id": "shore", "lemma": "bank", "example": "river [bank]"}]
  return refit_jax.build(inventory=rows, encoder=toy.resolve_encoder(""))


@pytest.mark.parametrize("name", EXPECTED_KEYS)
def test_stored_keys_equal_explicit_list(request, tmp_path, name):
  array_keys, manifest_keys = EXPECTED_KEYS[name]
  registry.write_model(
    path := tmp_path / "m", request.getfixturevalue(name).saved
  )
  assert {file.stem for file in path.glob("*.npy")} == set(array_keys.split())
  manifest = json.loads((path / "manifest.json").read_text())
  for mapping_path, expected in manifest_keys.items():
    mapping = manifest
    for key in filter(None, mapping_path.split(".")):
      mapping = mapping[key]
    assert mapping.keys() - ARTIFACT_KEYS == set(expected.split()), mapping_path


def test_stored_names_of_blocks_stages_and_entry_fields(
  contextual, refit, inventory_model
):
  manifest = contextual.sense_model.serialize().manifest
  assert list(dict(manifest["blocks"])) == ["gloss", "annotations"]
  assert list(manifest["training"]["senses_by_stage"]) == [
    *("tagged uses", "synsets", "hypernyms", "lexicographer files")
  ]
  assert list(dict(refit.sense_model.serialize().manifest["blocks"])) == [
    "refitted"
  ]
  arrays = inventory_model.sense_model.serialize().arrays
  assert serialization.unpack_strings(arrays["inventory"]) == [
    {
      "id": "shore",
      "lemma": "bank",
      "pos": None,
      "gloss": None,
      "count": None,
      "forms": [],
      "examples": [["river bank", 6, 10]],
    }
  ]
