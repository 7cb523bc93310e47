"""What passes between a dry run and its compiler: a line of JSON for each program, each way."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

# The custom calls that stand for a kernel, which takes just its operands and results. The second
# is split among devices as its operands are.
KERNEL = "jaxlint_kernel"
PARTITIONED_KERNEL = "jaxlint_partitioned_kernel"


@dataclass
class Request:
    number: int
    # StableHLO: text, or for another release of JAX, a portable artifact in base 64.
    module: str
    is_portable: bool
    devices: int
    uses_shardy: bool
    # For each parameter and each result, whether the compiler is to choose its sharding.
    free_inputs: list[bool]
    free_outputs: list[bool]
    # From the script's `XLA_FLAGS` and `compiler_options`.
    options: dict[str, Any]
    # False if only the shardings of its results are wanted.
    lists_buffers: bool = True
