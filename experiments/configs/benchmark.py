"""Speed against the baselines, in about half an hour. Run it on an idle machine.

python -m experiments.benchmark --config.corpus=PATH

These need `pip install '.[peers]'` and `make baselines`; --config.peers=False
omits them. Training reads the corpus's first file, and is scored on its last; with
one file, on text that follows the training text. For a contextual model's queries,
pass --config.model, --config.parts=queries and --config.rows=100.
"""

from ml_collections import config_dict

from experiments.configs import common
from refit_jax.contextual import config as building


def get_config(variant: str = "default") -> config_dict.ConfigDict:
  config = common.create_config(variant)
  is_smoke = config.generated
  config.parts = "training,queries,refitting,encoder,search,making"
  config.peers = not is_smoke
  config.repeats = 1 if is_smoke else 3  # the best run counts
  config.corpus = ""
  config.tokens = 10_000 if is_smoke else 3_000_000
  config.held_tokens = 1000 if is_smoke else 100_000
  config.dim = 16 if is_smoke else 100
  config.senses = (4,) if is_smoke else (1, 5, 30)
  config.alphas = (0.25,) if is_smoke else (0.1, 0.1, 0.25)
  config.model = ""  # the bundled one
  config.encoder = "" if is_smoke else building.METHODS["lmms"]
  config.sentences = 20 if is_smoke else 600
  config.index_files = 10
  config.queries = 5 if is_smoke else 100
  config.rows = 0  # in a typical batch of queries; 0 for all of ALL
  config.makers = "index" if is_smoke else "train,index,build,calibrate,import"
  return config
