import json

from safetensors import numpy as safetensors

from refit_jax.encoders import checkpoints
from refit_jax.encoders.encoder import Encoder
from refit_jax.text.spans import Span

INVENTORY = [
  {"id": "shore", "lemma": "bank", "example": "river mud [bank] water"},
  {"id": "lender", "lemma": "bank", "example": "money loan [bank] cash"},
]


def parse_span(marked_text):
  """The span is between braces."""
  text = marked_text.replace("{", "").replace("}", "")
  return Span(text, marked_text.index("{"), marked_text.index("}") - 1)


def open_encoder(name, *args, **options):
  checkpoint = checkpoints.open_checkpoint(str(name))
  return Encoder(checkpoint, *args, **{"precision": "float32"} | options)


def edit_json(path, **changes):
  path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_tensor(directory, name, transform):
  tensors = safetensors.load_file(directory / "model.safetensors")
  tensors[name] = transform(tensors[name])
  safetensors.save_file(tensors, directory / "model.safetensors")


def build_inventory_model(cli, encoder_name, tmp_path, *flags):
  inventory, output = tmp_path / "senses.jsonl", tmp_path / "model"
  inventory.write_text("\n".join(map(json.dumps, INVENTORY)))
  result = cli(
    *("build", f"--inventory={inventory}", f"--encoder={encoder_name}"),
    *(f"--output={output}", *flags),
  )
  assert result.error is None, result.error
  return output


def predict_sense(cli, model_directory):
  text = INVENTORY[1]["example"]
  result = cli("disambiguate", f"--model={model_directory}", "--json", text)
  return result.error or result.rows[0]["sense"]
