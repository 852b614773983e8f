"""Data parallelism: batch rows are sharded over devices, the rest replicated."""

import functools
import pathlib
from typing import Any

import jax
from jax import sharding
import numpy as np

AXIS = "rows"
# A batch that fits a CPU's cache underutilizes an accelerator.
_ACCELERATOR_SCALE = 16
# XLA otherwise fills only half of each AVX-512 register.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}


@functools.cache
def get_mesh(all_hosts: bool = False) -> sharding.Mesh:
  return sharding.Mesh(
    jax.devices() if all_hosts else jax.local_devices(), (AXIS,)
  )


def count_devices() -> int:
  return get_mesh().size


def get_batch_scale() -> int:
  """Returns the batch size per device, as a multiple of the CPU's."""
  return 1 if jax.default_backend() == "cpu" else _ACCELERATOR_SCALE


def has_bfloat16() -> bool:
  """Whether the default device multiplies bfloat16 matrices in hardware."""
  device = jax.local_devices()[0]
  if device.platform == "gpu":
    # NVIDIA reports "MAJOR.MINOR", and AMD a name such as "gfx942".
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return int(major) >= 8 if major.isdigit() else major.startswith("gfx")
  if device.platform == "tpu":
    return True
  cpu_info = pathlib.Path("/proc/cpuinfo")
  return cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()


def _put_tree(tree: Any, axes: tuple[str | None, ...], all_hosts: bool) -> Any:
  named_sharding = sharding.NamedSharding(
    get_mesh(all_hosts), sharding.PartitionSpec(*axes)
  )
  if named_sharding.is_fully_addressable:
    return jax.device_put(tree, named_sharding)
  return jax.tree.map(
    lambda leaf: jax.make_array_from_process_local_data(
      named_sharding, np.asarray(leaf)
    ),
    tree,
  )


def replicate_tree(tree: Any, all_hosts: bool = False) -> Any:
  return _put_tree(tree, (), all_hosts)


def shard_tree(tree: Any, axis: int = 0, all_hosts: bool = False) -> Any:
  """Shards this process's rows. The local device count must divide `axis`."""
  if get_mesh(all_hosts).size == 1:
    return tree  # `jit` transfers it faster
  return _put_tree(tree, (*[None] * axis, AXIS), all_hosts)
