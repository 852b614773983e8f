from tests import conftest

PROGRAM = """
import jax, numpy as np
from refit_jax.runtime import process
process.enable_compilation_cache()
print(jax.jit(lambda x: x * 3)(np.float32(2)))
"""


def test_truncated_compilation_cache_entry_is_replaced(tmp_path, monkeypatch):
  monkeypatch.setenv("REFIT_CACHE", str(tmp_path))
  monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
  conftest.run_python(PROGRAM, check=True)
  (path,) = tmp_path.glob("jax/*-cache")
  path.write_bytes(path.read_bytes()[:100])
  result = conftest.run_python(PROGRAM, check=True)
  assert (result.stdout, result.stderr) == ("6.0\n", "")
  assert path.stat().st_size > 100
