"""Validation and identity of a checkpoint, and how a model records it."""

import json
import os
import pickle
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from safetensors import numpy as safetensors
import tokenizers

import refit_jax
from refit_jax.encoders import cache
from refit_jax.encoders import files
from refit_jax.encoders import records
from refit_jax.runtime.errors import RefitError
from refit_jax.storage import serialization
from tests.encoders import helpers
from tests.encoders.helpers import edit_json
from tests.encoders.helpers import edit_tensor
from tests.encoders.helpers import open_encoder

SPANS = [helpers.parse_span("river {bank}")]
QUERY = "river [bank]"
EMBEDDINGS = "embeddings.word_embeddings.weight"
QUERY_WEIGHT = "encoder.layer.2.attention.self.query.weight"


def edit_tokenizer(directory, edit):
  path = str(directory / "tokenizer.json")
  tokenizer = tokenizers.Tokenizer.from_file(path)
  edit(tokenizer)
  tokenizer.save(path)


def edit_config(directory, **changes):
  edit_json(directory / "config.json", **changes)


MODIFICATIONS = {
  "weight": lambda d: edit_tensor(d, QUERY_WEIGHT, lambda t: 2 * t),
  "embedding": lambda d: edit_tensor(d, EMBEDDINGS, lambda t: t[::-1].copy()),
  "config": lambda d: edit_config(d, layer_norm_eps=0.1),
  "tokenizer": lambda d: edit_json(d / "tokenizer.json", normalizer=None),
}


@pytest.mark.parametrize("modify", MODIFICATIONS.values(), ids=MODIFICATIONS)
def test_any_change_invalidates_cache_and_record(directory, modify):
  spans = [helpers.parse_span("River {bank}")]
  original = open_encoder(directory)
  record, stale = original.record, cache.encode_cached(original, spans)
  modify(directory)
  modified = open_encoder(directory)
  actual = cache.encode_cached(modified, spans)
  assert (actual == modified.encode(spans).astype(np.float16)).all()
  assert (actual != stale).any()
  with pytest.raises(
    RefitError, match="has other weights, config or tokenizer"
  ):
    records.open_record(record)


def test_record_without_digest_is_checked_by_fingerprint(directory):
  record = open_encoder(directory).record
  del record["digest"]
  assert record["fingerprint"] == "6b5697628fd6322c"  # as version 0.1.0 gives
  assert records.open_record(record).encode(SPANS).any()
  edit_tensor(directory, "encoder.layer.1.output.dense.bias", np.negative)
  with pytest.raises(RefitError, match="fingerprint 6b5697628fd6322c"):
    records.open_record(record)


def test_file_digest_is_memoized_until_file_changes(tmp_path, monkeypatch):
  monkeypatch.setattr(files, "_TIMESTAMP_RESOLUTION_NS", -(10**9))
  (path := tmp_path / "weights").write_bytes(bytes(1 << 22))
  status, digest = path.stat(), files.compute_file_digest(path)
  with monkeypatch.context() as patch:
    patch.setattr("hashlib.file_digest", None)
    assert files.compute_file_digest(path) == digest
  while path.stat().st_ctime_ns == status.st_ctime_ns:
    path.write_bytes(b"x" * (1 << 22))
  os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
  assert files.compute_file_digest(path) != digest


def test_moved_directory_needs_refit_encoder(
  cli, directory, tmp_path, monkeypatch
):
  model = helpers.build_inventory_model(cli, directory, tmp_path)
  directory.rename(tmp_path / "moved")
  assert "moved or deleted. Set REFIT_ENCODER" in helpers.predict_sense(
    cli, model
  )
  monkeypatch.setenv("REFIT_ENCODER", str(tmp_path / "moved"))
  assert helpers.predict_sense(cli, model) == "lender"


def test_model_and_index_store_encoder(cli, directory, tmp_path):
  path = helpers.build_inventory_model(
    cli, directory, tmp_path, "--config.store_encoder"
  )
  expected = open_encoder(directory, precision="auto").encode(SPANS)
  shutil.rmtree(directory)
  assert helpers.predict_sense(cli, path) == "lender"
  model = refit_jax.load(path)
  artifact = serialization.read_artifact(path, "model")
  record = records.join_record(artifact.manifest["encoder"], artifact.arrays)
  np.testing.assert_array_equal(
    records.open_record(record).encode(SPANS), expected
  )
  copy = pickle.loads(pickle.dumps(model))
  np.testing.assert_array_equal(copy.embed(QUERY), model.embed(QUERY))
  (tmp_path / "text").write_text("The river bank.\n")
  refit_jax.make_index(tmp_path / "text", tmp_path / "index", model)
  shutil.rmtree(path)
  assert refit_jax.open_index(tmp_path / "index").search(QUERY)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_replaced_params_have_own_digest_and_round_trip(directory, dtype):
  encoder = open_encoder(directory, ((2,),))
  params = encoder.load_trainable_params()
  first = encoder.replace_params(params, dtype)
  params.layers[1]["value.bias"] += 1
  second = encoder.replace_params(params, dtype)
  assert cache.compute_cache_key(first) != cache.compute_cache_key(second)
  fields, arrays = records.split_record(second.record)
  assert arrays[f"encoder.{EMBEDDINGS}"].dtype == dtype
  shutil.rmtree(directory)
  record = records.join_record(json.loads(json.dumps(fields)), arrays)
  actual = records.open_record(record, "float32").encode(SPANS)
  np.testing.assert_array_equal(actual, second.encode(SPANS))


def test_model_pickles_after_query(refit, contextual):
  for model in (refit, contextual):
    expected = model.embed(QUERY)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.embed(QUERY), expected)


@pytest.mark.parametrize(
  ("modify", "message"),
  [
    (lambda d: edit_config(d, model_type="gpt2"), "model_type is 'gpt2'"),
    (lambda d: edit_config(d, is_decoder=True), "is_decoder is True"),
    (lambda d: edit_config(d, hidden_act="relu"), "hidden_act is 'relu'"),
    (lambda d: edit_config(d, hidden_size=None), "hidden_size is None"),
    (lambda d: edit_config(d, num_attention_heads=5), "not a multiple"),
    (lambda d: edit_config(d, vocab_size=99), "implies (99, 32)"),
    (lambda d: edit_config(d, quantization_config={"bits": 4}), "quantized"),
    (lambda d: edit_tensor(d, QUERY_WEIGHT, np.int8), "quantized"),
    (
      lambda d: edit_tokenizer(d, lambda t: t.add_tokens(["zzz"])),
      "more tokens than embeddings",
    ),
    (
      lambda d: edit_json(d / "tokenizer.json", post_processor=None),
      "before and after",
    ),
    (lambda d: (d / "config.json").write_text("[]"), "config.json is corrupt"),
    (
      lambda d: (d / "tokenizer.json").write_text("{"),
      "tokenizer.json is corrupt",
    ),
    (lambda d: (d / "model.safetensors").write_text("x"), "Delete it"),
    (shutil.rmtree, "does not exist"),
  ],
)
def test_invalid_checkpoint_is_rejected(cli, directory, modify, message):
  modify(directory)
  assert message in cli("download", f"--encoder={directory}").error


def test_sharded_checkpoint_equals_single_file(toy, sharded_directory):
  single, sharded = map(
    open_encoder, (toy.resolve_encoder(""), sharded_directory)
  )
  np.testing.assert_array_equal(single.encode(SPANS), sharded.encode(SPANS))
  (sharded_directory / "model-1.safetensors").unlink()
  with pytest.raises(RefitError, match="lacks model-1.safetensors"):
    open_encoder(sharded_directory)


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_weights_load_as_float32(directory, dtype):
  edit_tensor(directory, EMBEDDINGS, lambda tensor: tensor.astype(dtype))
  expected = safetensors.load_file(directory / "model.safetensors")[EMBEDDINGS]
  actual = (
    open_encoder(directory).load_trainable_params().shared["word_embeddings"]
  )
  np.testing.assert_array_equal(
    actual, expected.astype(np.float32), strict=True
  )


def test_tokenizer_truncation_and_padding_are_ignored(directory):
  text = "the bank of the river"
  expected = open_encoder(directory).tokenizer.encode(text).ids
  edit_tokenizer(directory, lambda tokenizer: tokenizer.enable_truncation(4))
  edit_tokenizer(
    directory, lambda tokenizer: tokenizer.enable_padding(length=32)
  )
  assert open_encoder(directory).tokenizer.encode(text).ids == expected
  assert len(expected) > 4
