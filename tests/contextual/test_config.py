import dataclasses

import pytest

from refit_jax import RefitError
from refit_jax.contextual.config import BuildConfig


@pytest.mark.parametrize(
  ("method", "settings", "message"),
  [
    ("refit", {"static": "bundled"}, "needs --method=lmms"),
    ("lmms", {"dim": 8}, "needs --method=refit"),
    ("refit", {"rank": 4}, "needs --method=finetune"),
    ("finetune", {"glosses": False}, "needs --method=lmms"),
    ("finetune", {"preset": "tpu"}, "choose cpu, gpu"),
    ("finetune", {"dropout": 1.0}, "below 1"),
    ("finetune", {"learning_rate": float("nan")}, "0 or more"),
    ("other", {}, "Unknown method"),
    ("refit", {"window": 3}, "32 or more"),
  ],
)
def test_invalid_and_inapplicable_fields_are_rejected(
  method, settings, message
):
  with pytest.raises(RefitError, match=message):
    dataclasses.replace(BuildConfig(), **settings).resolve_defaults(method)


def test_explicit_fields_override_the_preset():
  config = BuildConfig(preset="gpu", rank=0, retrain=False, dim=8)
  config = config.resolve_defaults("finetune")
  assert (config.rank, config.retrain, config.batch_tokens) == (0, False, 4096)
  low_rank = BuildConfig().resolve_defaults("finetune")
  assert config.learning_rate < low_rank.learning_rate
