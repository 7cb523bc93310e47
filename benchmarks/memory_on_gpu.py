"""Compare `jaxlint memory` with a direct compilation for the H100. It needs the `gpu` extra.

    python benchmarks/memory_on_gpu.py [PROGRAM...]

The programs are those of memory_models.py. None is run, and no GPU is needed.
"""

from __future__ import annotations

import os
import statistics
import sys
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"

from jax.errors import JaxRuntimeError
from jax.experimental import topologies
from memory_models import PROGRAMS

from jaxlint.engine.measuring import Request
from jaxlint.engine.memory_run import MemoryRun
from jaxlint.engine.options import Options
from jaxlint.memory.model import Section
from jaxlint.runner.workers import Workers
from jaxlint.shared.accelerators import CARDS, target_config

MiB = 1 << 20


def direct(name: str) -> int:
    description = {"target_config": target_config(CARDS["h100"]), "topology": "1x1x8"}
    devices = topologies.get_topology_desc(platform="cuda", **description).devices
    function, types = PROGRAMS[name](devices)
    lowered = function.lower(*types)
    try:
        sizes = lowered.compile().memory_analysis()
    except JaxRuntimeError:  # With no card to try them on, Triton may find no tiles.
        sizes = lowered.compile({"xla_gpu_enable_triton_gemm": False}).memory_analysis()
    made = sizes.output_size_in_bytes - sizes.alias_size_in_bytes + sizes.temp_size_in_bytes
    return sizes.argument_size_in_bytes + made


def reported(name: str, workers: Workers, accelerator: str | None = None) -> Section:
    script = Path(__file__).with_name("memory_models.py").resolve()
    options = Options(
        python=sys.executable, scripts={script: (name,)}, devices=8, accelerator=accelerator
    )
    (file,) = MemoryRun([script], options, Request(), workers).reports()
    return next(section for section in file.sections if section.kind == "program")


def main(workers: Workers) -> None:
    print("| Program | Direct, MiB | `--accelerator h100` | Buffers explain | Estimate |")
    print("|---|---|---|---|---|")
    errors = []
    for name in sys.argv[1:] or PROGRAMS:
        truth = direct(name)
        exact, estimate = reported(name, workers, "h100"), reported(name, workers)
        if not (exact.compiler and exact.compiler.is_exact and estimate.compiler):
            sys.exit(f"{name} was not compiled: {[*exact.caveats, *estimate.caveats]}")
        errors.append(estimate.total / truth - 1)
        explained = exact.attribution.bytes / exact.total
        cells = f"{truth / MiB:,.0f} | {exact.total / truth - 1:+.1%} | {explained:.0%}"
        print(f"| {name} | {cells} | {errors[-1]:+.0%} |", flush=True)
    sizes = [abs(error) for error in errors]
    print(f"the estimate's error: median {statistics.median(sizes):.1%}, largest {max(sizes):.1%}")


if __name__ == "__main__":
    with Workers() as started:
        main(started)
