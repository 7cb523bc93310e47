"""Time jaxlint on a copy of a real project, in units of `python -c "import jax"`.

    python benchmarks/projects.py FOLDER [--python PY] --no-exec
    python benchmarks/projects.py FOLDER [--python PY] [--comment FILE] [--hook FILE NAME SCRIPT]

The second lints the whole project with an empty cache, and then after each edit that is asked for.
"""

from __future__ import annotations

import argparse
import ast
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import compile_bytecode, measure


def add_line(file: Path, before: int, text: str) -> None:
    lines = file.read_text(encoding="utf-8").split("\n")
    lines.insert(before - 1, text)
    file.write_text("\n".join(lines), encoding="utf-8")


def edit_function(file: Path, name: str) -> None:
    nodes = ast.walk(ast.parse(file.read_bytes()))
    function = next(n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == name)
    last = function.body[-1]
    add_line(file, last.lineno, " " * last.col_offset + "pass")


def commit() -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    for command in (["init"], ["add", "-A"], [*identity, "commit", "-m", "Before"]):
        subprocess.run(["git", *command], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable, help="has the project's packages")
    parser.add_argument("--no-exec", action="store_true")
    parser.add_argument("--comment", type=Path, help="add a comment at the top of this file")
    parser.add_argument("--hook", nargs=3, help="edit a function that only this script runs")
    args = parser.parse_args()
    python = os.path.abspath(args.python)
    jaxlint = [str(Path(sys.executable).with_name("jaxlint")), "--python", python]
    compile_bytecode(python)

    def show(title: str, command: list[str], rounds: int = 1) -> None:
        # With -I, a checkout of JAX itself is not what is imported.
        one_import = [python, "-I", "-c", "import jax"]
        unit = statistics.median(measure(one_import)[0] for _ in range(3))
        seconds, size = statistics.median_low(measure(command) for _ in range(rounds))
        print(f"{title}: {seconds / unit:.2f} imports of {unit:.2f} s, {size / 1e6:.0f} MB")

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAXLINT_CACHE_DIR"] = os.path.join(scratch, "cache")
        ignored = shutil.ignore_patterns(".git")
        os.chdir(shutil.copytree(args.folder, Path(scratch, "project"), True, ignored))
        commit()
        if args.no_exec:
            show("--no-exec", [*jaxlint, "--no-exec", "--no-cache"], rounds=3)
            return
        show("Whole, empty cache", jaxlint)
        show("Unchanged", jaxlint)
        if args.comment:
            add_line(args.comment, 1, "# A comment.")
            show("After a comment", jaxlint)
            commit()
        if args.hook:
            file, function, script = args.hook
            show("The script alone, no cache", [*jaxlint, "--no-cache", script])
            edit_function(Path(file), function)
            subprocess.run(["git", "add", file], check=True)
            show("The hook, after an edit to the function", ["env", "PRE_COMMIT=1", *jaxlint, file])


if __name__ == "__main__":
    main()
