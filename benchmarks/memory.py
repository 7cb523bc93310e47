"""Compare the peak that `jaxlint memory` reports with the growth in memory of a real run.

    python benchmarks/memory.py [PROGRAM...] [--python PY]

The programs run for real, on the CPU. Those in memory_programs/ need up to 4 GB each. Linux only.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

MiB = 1 << 20
# Imports and the compiler's own start-up are no part of the growth.
REAL_RUN = """
import ast, runpy, sys
import jax

def resident(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))

with open(sys.argv[1]) as file:
    tree = ast.parse(file.read())
imports = [node for node in tree.body if isinstance(node, (ast.Import, ast.ImportFrom))]
exec(compile(ast.Module(imports, []), "imports", "exec"), {})
jax.jit(lambda x: jax.numpy.tanh(x @ x))(jax.numpy.ones((8, 8))).block_until_ready()
before = resident("VmRSS")
runpy.run_path(sys.argv[1], run_name="__main__")
print(resident("VmHWM") - before)
"""


def real_growth(python: str, program: Path) -> int:
    environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
    return int(
        subprocess.check_output([python, "-c", REAL_RUN, program], env=environment).split()[-1]
    )


def reported_peak(python: str, program: Path) -> int:
    command = [
        sys.executable,
        "-m",
        "jaxlint",
        "memory",
        "--output-format=json",
        "--python",
        python,
    ]
    (report,) = json.loads(subprocess.check_output([*command, program]))["files"]
    if report["status"] != "traced":
        sys.exit(f"{program}: {report['reason']}")
    return int(report["total"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter with JAX")
    args = parser.parse_args()

    errors = []
    print("| Program | Reported, MiB | Real, MiB | Error |\n|---|---|---|---|")
    for program in args.programs or sorted(
        Path(__file__).with_name("memory_programs").glob("*.py")
    ):
        reported = reported_peak(args.python, program)
        real = real_growth(args.python, program)
        errors.append(reported / real - 1)
        cells = (program.stem, f"{reported / MiB:,.0f}", f"{real / MiB:,.0f}", f"{errors[-1]:+.0%}")
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"median absolute error: {statistics.median(map(abs, errors)):.1%}")


if __name__ == "__main__":
    main()
