"""Time jaxlint against `python -c "import jax"`, and find its largest process.

    python benchmarks/speed.py CASES [--python PY] [--rounds N]

CASES are files, or folders of them. Each is linted alone, then all are linted in one run.
"""

from __future__ import annotations

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import jaxlint
import jaxlint_rules


def measure(command: Sequence[str | Path]) -> tuple[float, int]:
    """Seconds, and the peak bytes of the largest process among the command and its descendants."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter with JAX")
    parser.add_argument("--rounds", type=int, default=5, help="runs of all the cases together")
    args = parser.parse_args()

    folders = [str(Path(package.__file__).parent) for package in (jaxlint, jaxlint_rules)]
    for folder in folders:
        compileall.compile_dir(folder, quiet=1)
    subprocess.run([args.python, "-m", "compileall", "-q", folders[0]], check=True)
    files = sorted(
        f for path in args.cases for f in (path.rglob("*.py") if path.is_dir() else [path])
    )
    lint = [sys.executable, "-m", "jaxlint", "--no-cache", "--python", args.python]
    imports, peaks = [], []

    def ratio(paths: Sequence[Path]) -> float:
        # Side by side, so that a change in the machine's load affects both.
        imports.append(measure([args.python, "-c", "import jax"])[0])
        seconds, peak = measure([*lint, *paths])
        peaks.append(peak)
        return seconds / imports[-1]

    alone = sorted((ratio([file]), file) for file in files)
    together = [ratio(files) for _ in range(args.rounds)]
    print(f"import jax: {statistics.median(imports):.2f} s")
    print(f"one case, median: {statistics.median(r for r, _ in alone):.2f} imports")
    print(f"one case, slowest: {alone[-1][0]:.2f} imports ({alone[-1][1].name})")
    print(f"cases within 1.5 imports: {sum(r <= 1.5 for r, _ in alone)} of {len(files)}")
    print(f"all {len(files)} in one run, median: {statistics.median(together):.2f} imports")
    print(f"largest process: {max(peaks) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
