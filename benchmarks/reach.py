"""Print how far jaxlint gets in a folder of checkouts, and what it finds there.

    python benchmarks/reach.py CHECKOUTS [--scripts LIST] [--python PY] [--jaxlint COMMAND]

Each folder in CHECKOUTS is linted as a project. The output holds no timings and is sorted, so
`diff` compares two versions of jaxlint. LIST has a script's path in the first column of each line.
"""

from __future__ import annotations

import argparse
import json
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any


def lint(command: list[str], checkouts: Path, paths: list[str]) -> dict[str, Any]:
    done = subprocess.run([*command, *paths], cwd=checkouts, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def is_reached(file: dict[str, Any]) -> bool:
    return file["status"] == "traced" and file["gradients"] > 0


def _account(file: dict[str, Any]) -> str:
    """A script may stop after its training step, or inside it. The reason says which."""
    return f"{file['status']}, {file['gradients']} gradients: {file['reason']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--scripts", type=Path, help="lint only the scripts in this list")
    parser.add_argument("--python", default=sys.executable, help="has the projects' packages")
    parser.add_argument("--jaxlint", default=f"{shlex.quote(sys.executable)} -m jaxlint")
    args = parser.parse_args()

    options = [
        "--output-format",
        "json",
        "--no-cache",
        "--python",
        str(Path(args.python).absolute()),
    ]
    command = [*shlex.split(args.jaxlint), *options]
    projects = {
        path.name: [path.name] for path in sorted(args.checkouts.iterdir()) if path.is_dir()
    }
    if args.scripts:
        listed = [line.split("\t")[0] for line in args.scripts.read_text().splitlines()]
        projects = {name: [s for s in listed if s.startswith(f"{name}/")] for name in projects}
    totals = Counter[str]()
    for name, paths in projects.items():
        report = lint(command, args.checkouts, paths) if paths else {"files": [], "findings": []}
        counts = Counter(file["status"] for file in report["files"])
        counts.update(
            reached=sum(map(is_reached, report["files"])), findings=len(report["findings"])
        )
        totals += counts
        print(f"{name}: {dict(sorted(counts.items()))}")
        for file in report["files"]:
            if args.scripts or is_reached(file) or file["status"] == "error":
                verdict = "reached" if is_reached(file) else _account(file)
                launch = file.get("launch") or {}
                found = f" (arguments from {launch['source']})" if launch.get("source") else ""
                print(f"  {file['path']}{found}: {verdict}")
        for finding in report["findings"]:
            cell = f":cell {finding['cell']}" if finding.get("cell") else ""
            place = f"{finding['path']}{cell}:{finding['line']}"
            print(f"  {place}: {finding['rule']} ({finding['evidence']}): {finding['message']}")
    print(f"all: {dict(sorted(totals.items()))}")


if __name__ == "__main__":
    main()
