import types

import pytest

from refit_jax import RefitError
from refit_jax.skipgram import chunk_runner


def test_oversized_table_is_rejected_with_its_size(monkeypatch):
  memory = types.SimpleNamespace(total=16e9)
  monkeypatch.setattr(chunk_runner.psutil, "virtual_memory", lambda: memory)
  with pytest.raises(RefitError, match="need 374.4 GB"):
    chunk_runner.check_memory(10_000_000, 30, 300)
