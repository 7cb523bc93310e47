"""The cards that can be compiled for. The figures are those of XLA's own descriptions of them."""

from __future__ import annotations

import importlib.util
from typing import NamedTuple

# JAX takes this share of a card, unless it is told otherwise.
DEFAULT_FRACTION = 0.75
FRACTION_VARIABLE = "XLA_PYTHON_CLIENT_MEM_FRACTION"
CUDNN_VERSION = (9, 10)
NO_PLUGIN = "JAX's CUDA plugin is not installed"
_PLUGINS = ("jax_cuda12_plugin", "jax_cuda13_plugin")


class Card(NamedTuple):
    # As `device.device_kind` has it.
    kind: str
    compute_capability: tuple[int, int]
    memory: int
    gigabytes_per_second: int
    l2_cache_mib: float
    cores: int
    fpus_per_core: int
    gigahertz: float
    threads_per_core: int
    shared_kib_per_core: int


CARDS = {
    "a100-40gb": Card(
        "NVIDIA A100-SXM4-40GB", (8, 0), 42_298_834_944, 1555, 40, 108, 64, 1.41, 2048, 164
    ),
    "a100-80gb": Card(
        "NVIDIA A100-SXM4-80GB", (8, 0), 85_100_068_864, 2039, 40, 108, 64, 1.41, 2048, 164
    ),
    "a6000": Card("NVIDIA RTX A6000", (8, 6), 51_041_271_808, 768, 6, 84, 128, 1.8, 1536, 100),
    "h100": Card(
        "NVIDIA H100 80GB HBM3", (9, 0), 84_942_979_072, 3352, 50, 132, 128, 1.98, 2048, 228
    ),
    "h200": Card("NVIDIA H200", (9, 0), 151_397_597_184, 4800, 50, 132, 128, 1.98, 2048, 228),
    "b200": Card("NVIDIA B200", (10, 0), 191_502_876_672, 7672, 126.5, 148, 128, 1.965, 2048, 228),
}
# What a script is told where it asks about a GPU, and none was named.
USUAL_CARD = "h100"


def checked_name(name: object) -> str:
    if not isinstance(name, str) or name.lower() not in CARDS:
        tpus = ". TPUs are not supported" if str(name).lower().startswith("tpu") else ""
        raise ValueError(f"unknown accelerator {name!r}; choose from {', '.join(CARDS)}{tpus}")
    return name.lower()


def title(name: str) -> str:
    """Such as "A100 80GB"."""
    return name.upper().replace("-", " ")


def has_cuda_plugin() -> bool:
    """In this process's environment."""
    return any(map(importlib.util.find_spec, _PLUGINS))


def target_config(card: Card) -> str:
    """The card, as XLA's compiler takes it in place of a real one."""
    major, minor = card.compute_capability
    return f"""
        platform_name: "CUDA"
        device_description_str: "{card.kind}"
        dnn_version_info {{ major: {CUDNN_VERSION[0]} minor: {CUDNN_VERSION[1]} }}
        runtime_version {{ major: 12 minor: 9 }}
        gpu_device_info {{
          cuda_compute_capability {{ major: {major} minor: {minor} }}
          device_memory_size: {card.memory}
          memory_bandwidth: {card.gigabytes_per_second * 10**9}
          l2_cache_size: {int(card.l2_cache_mib * 2**20)}
          core_count: {card.cores}
          fpus_per_core: {card.fpus_per_core}
          clock_rate_ghz: {card.gigahertz}
          threads_per_warp: 32
          threads_per_block_limit: 1024
          threads_per_core_limit: {card.threads_per_core}
          registers_per_block_limit: 65536
          registers_per_core_limit: 65536
          shared_memory_per_block: 49152
          shared_memory_per_block_optin: {(card.shared_kib_per_core - 1) << 10}
          shared_memory_per_core: {card.shared_kib_per_core << 10}
          block_dim_limit_x: 2147483647
          block_dim_limit_y: 65535
          block_dim_limit_z: 65535
        }}"""
