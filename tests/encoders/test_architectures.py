"""Each architecture against transformers, on small models with random weights."""

import dataclasses
import logging
import shutil

import jax
import numpy as np
import pytest

from experiments.lib import generated
from refit_jax.encoders import architectures
from refit_jax.text.spans import Span
from tests.encoders import helpers

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

# From an extension module of `kernels`, which transformers imports.
pytestmark = pytest.mark.filterwarnings(
  "ignore:type .* has multiple Py_.* slots:DeprecationWarning"
)

LAYER_COUNT, DIM, WINDOW = 3, 16, 128
SIZES = {
  "vocab_size": 70,
  "hidden_size": DIM,
  "num_hidden_layers": LAYER_COUNT,
  "num_attention_heads": 2,
  "intermediate_size": 24,
  "max_position_embeddings": WINDOW + 2,
}
SPECIAL_TOKENS = ("bos", "eos", "cls", "sep")
CONFIGS = {
  "distilbert": {"hidden_dim": 24},
  "modernbert": {"local_attention": 8, "global_attn_every_n_layers": 2}
  | {"pad_token_id": 0, **{f"{name}_token_id": 2 for name in SPECIAL_TOKENS}},
}
# Each word is one token. Two short texts share a row.
WORDS = generated.generate_corpus(20).split()
WORDS = [word for word in WORDS if word.isalpha()]
# The words of each text, and the first and last word of its span.
CASES = [(WORDS[:9], 3, 4), (WORDS[9:14], 0, 0), (WORDS[:120], 100, 102)]
# Windows of 126 words start at words 0 and 102. The second has words from 114.
BOUNDARY_CASE = (WORDS[:240], 112, 115)


def create_span(words, first, last):
  start = len(" ".join([*words[:first], ""]))
  return Span(" ".join(words), start, len(" ".join(words[: last + 1])))


@pytest.fixture(scope="module", params=architectures.ARCHITECTURES)
def model_pair(request, toy, tmp_path_factory):
  """Our encoder, with each layer as a group, and transformers' model."""
  config = transformers.AutoConfig.for_model(
    request.param, **SIZES, **CONFIGS.get(request.param, {})
  )
  torch.manual_seed(0)
  model = transformers.AutoModelForMaskedLM.from_config(config).eval()
  for parameter in model.parameters():
    parameter.data += 0.2 * torch.randn_like(parameter)
  directory = tmp_path_factory.mktemp(request.param)
  model.save_pretrained(directory)
  shutil.copy(f"{toy.resolve_encoder('')}/tokenizer.json", directory)
  groups = [(index,) for index in range(LAYER_COUNT + 1)]
  return helpers.open_encoder(
    directory, groups, window=WINDOW
  ), model.base_model


def compute_reference_states(encoder, model, words):
  ids = encoder.tokenizer.encode(" ".join(words)).ids
  assert len(ids) == len(words) + 2 and 1 not in ids
  output = model(torch.tensor([ids]), output_hidden_states=True)
  return torch.cat(output.hidden_states, -1)[0, 1:-1]


def compute_reference_vectors(encoder, model):
  vectors = [
    compute_reference_states(encoder, model, words)[first : last + 1].mean(0)
    for words, first, last in CASES
  ]
  left, right = (
    compute_reference_states(encoder, model, WORDS[start : start + 126])
    for start in (0, 102)
  )
  vectors.append(torch.cat([left[112:114], right[12:14]]).mean(0))
  return torch.stack(vectors)


SPANS = [create_span(*case) for case in (*CASES, BOUNDARY_CASE)]


def test_outputs_match_transformers_with_one_layer_program(model_pair, caplog):
  encoder, model = model_pair
  expected = compute_reference_vectors(encoder, model).detach().numpy()
  with caplog.at_level(logging.WARNING), jax.log_compiles():
    actual = encoder.encode(SPANS[2:3])
  messages = [record.getMessage() for record in caplog.records]
  assert sum("Compiling jit(_apply_layer)" in m for m in messages) <= 1
  np.testing.assert_allclose(actual, expected[2:3], atol=2e-5)
  np.testing.assert_allclose(encoder.encode(SPANS), expected, atol=2e-5)


def test_gradients_match_transformers(model_pair):
  encoder, model = model_pair
  cotangent = np.random.default_rng(0).normal(size=(4, encoder.dim))
  expected_loss = compute_reference_vectors(encoder, model) * torch.tensor(
    cotangent
  )
  expected_loss.sum().backward()
  (batch,) = encoder.create_training_batches(SPANS, row_count=4, max_spans=4)

  def compute_loss(params, batch):
    vectors = encoder.encode_spans(params, batch, rematerialize=True)
    return (vectors * cotangent).sum()

  loss, gradients = jax.jit(jax.value_and_grad(compute_loss))(
    encoder.load_trainable_params(), batch
  )
  assert loss == pytest.approx(expected_loss.sum().item(), abs=1e-3)
  actual = encoder.checkpoint.replace_params(gradients).read_tensors()
  expected = {name: p.grad.numpy() for name, p in model.named_parameters()}
  assert actual.keys() == expected.keys()
  for name in expected:
    np.testing.assert_allclose(
      actual[name], expected[name], atol=2e-4, rtol=1e-3, err_msg=name
    )


def test_transformers_loads_saved_parameters(model_pair, tmp_path):
  encoder, _ = model_pair
  params = jax.tree.map(
    lambda value: 0.9 * np.asarray(value), encoder.load_trainable_params()
  )
  tuned = encoder.replace_params(params)
  tuned.checkpoint.save(tmp_path)
  model = transformers.AutoModel.from_pretrained(tmp_path)
  expected = compute_reference_vectors(encoder, model).detach().numpy()
  np.testing.assert_allclose(tuned.encode(SPANS), expected, atol=2e-5)
  assert abs(encoder.encode(SPANS) - expected).max() > 0.01
  tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
  assert tokenizer("Banks").input_ids == encoder.tokenizer.encode("Banks").ids


def test_build_from_inventory_and_query(model_pair, cli, tmp_path):
  model = helpers.build_inventory_model(
    cli, model_pair[0].checkpoint.name, tmp_path
  )
  assert helpers.predict_sense(cli, model) == "lender"


@pytest.mark.parametrize("model_pair", ["bert"], indirect=True)
def test_capitals_are_token_type_1(model_pair):
  encoder, model = model_pair
  span = Span("river Bank mud WATER", 6, 10)
  marked = dataclasses.replace(
    encoder, checkpoint=encoder.checkpoint.mark_capitals()
  )
  np.testing.assert_allclose(
    marked.encode([span]), encoder.encode([span]), atol=1e-6
  )
  output = model(
    torch.tensor([encoder.tokenizer.encode(span.text).ids]),
    token_type_ids=torch.tensor([[0, 0, 1, 0, 1, 0]]),
    output_hidden_states=True,
  )
  np.testing.assert_allclose(
    marked.replace_params(encoder.load_trainable_params()).encode([span])[0],
    torch.cat(output.hidden_states, -1)[0, 2].detach().numpy(),
    atol=2e-5,
  )
