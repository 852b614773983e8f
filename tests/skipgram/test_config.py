import pytest

from refit_jax import RefitError
from refit_jax.skipgram.config import TrainConfig


@pytest.mark.parametrize(
  ("settings", "message"),
  [
    ({"dim": 0}, "dim must be more than 0, not 0"),
    ({"senses": 300}, "senses must be at most 256, not 300"),
    ({"window": 2, "min_window": 3}, r"config.window \(2\), not 3"),
  ],
)
def test_invalid_setting_is_rejected_with_its_value(settings, message):
  with pytest.raises(RefitError, match=message):
    TrainConfig(**settings)
