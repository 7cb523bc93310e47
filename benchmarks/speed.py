"""Time jaxlint against `python -c "import jax"`, and against itself on ten times the work.

    python benchmarks/speed.py CASES [--python PY] [--only NAME...] [--rival COMMAND... --on FOLDER]

CASES are scripts, or folders of them. Every rule is on. Each figure is a ratio of two times that
were taken side by side, so that a change in the machine's load affects both.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from editor_client import EditorClient

import jaxlint
import jaxlint_rules

ROUNDS = 7
EVERY_RULE = ["memory", "correctness", "speed"]
LAYER = """
def layer_{0}(params, x, key):
    hidden = jnp.tanh(x @ params["w{0}"] + params["b{0}"])
    keep = jax.random.bernoulli(jax.random.fold_in(key, {0}), 0.9, hidden.shape)
    hidden = jnp.where(keep, hidden / 0.9, 0.0)
    for _ in range(2):
        hidden = hidden - hidden.mean(axis=-1, keepdims=True)
    return x + hidden.at[0].set(1.0)

"""
CHAIN = """import jax
import jax.numpy as jnp
def loss(w, x):
    for _ in range({}):
        x = jnp.where(x > 0, jnp.sin(x @ w), 0.0) + x
    return x.sum()
jax.jit(jax.grad(loss))(jnp.ones((8, 8)), jnp.ones((4, 8)))
"""


def measure(command: Sequence[str | Path]) -> tuple[float, int]:
    """Seconds, and the peak bytes of the largest process among the command and its descendants."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Benchmarks:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch, self.imports = args, scratch, []
        found = (
            f for path in args.cases for f in (path.rglob("*.py") if path.is_dir() else [path])
        )
        self.cases = [file.read_text(encoding="utf-8") for file in sorted(found)]
        self.jaxlint = str(Path(sys.executable).with_name("jaxlint"))
        self.lint = [self.jaxlint, "--python", args.python]

    def script(self) -> None:
        files = sorted(self.project("alone", self.cases).glob("*.py"))
        ratios = self.in_imports(
            lambda f=f: measure([*self.lint, "--no-cache", f])[0] for f in files
        )
        show("One script, no cache", ratios)
        print(f"  within 1.25 imports: {sum(r <= 1.25 for r in ratios)} of {len(ratios)}")

    def together(self) -> None:
        command = [*self.lint, "--no-cache", self.project("together", self.cases)]
        show(f"All {len(self.cases)}, no cache", self.in_imports([lambda: measure(command)[0]] * 3))

    def unchanged(self) -> None:
        command = [*self.lint, self.project("unchanged", self.some_cases(100))]
        measure(command)
        show(
            "Unchanged project of 100 files",
            self.in_imports([lambda: measure(command)[0]] * ROUNDS),
        )

    def save(self) -> None:
        root = self.project("saved", self.cases)
        with EditorClient(self.jaxlint, root, self.args.python, execute=True) as editor:

            def save(file: Path) -> float:
                editor.open(file, publications=2)
                # Unchanged code would come from the cache.
                file.write_text(text := file.read_text(encoding="utf-8") + "\npass\n", "utf-8")
                editor.type(file, text)
                return editor.save(file)

            show(
                "Save to diagnostics",
                self.in_imports(lambda f=f: save(f) for f in root.glob("*.py")),
            )

    def keystroke(self) -> None:
        text = "import jax\nimport jax.numpy as jnp\n" + "".join(map(LAYER.format, range(111)))
        text += "step = jax.jit(jax.grad(layer_0))\n"
        (file,) = self.project("typed", [text]).glob("*.py")
        with EditorClient(self.jaxlint, file.parent, self.args.python, execute=False) as editor:
            editor.open(file, publications=1)

            def burst(round: int) -> float:
                return statistics.median(
                    editor.type(file, f"{text}x = {round}.{n}") for n in range(20)
                )

            show(
                "Keystroke to diagnostics",
                self.in_imports(lambda n=n: burst(n) for n in range(ROUNDS)),
            )

    def rivals(self) -> None:
        ours = [self.jaxlint, "--no-exec", "--no-cache", "--select", ",".join(EVERY_RULE)]
        for rival in self.args.rival:
            pairs = [
                [measure([*command, self.args.on])[0] for command in (ours, shlex.split(rival))]
                for _ in range(ROUNDS)
            ]
            show(f"--no-exec, against {Path(rival).name}", [a / b for a, b in pairs], "of its time")

    def scaling(self) -> None:
        works = {
            "files": (self.some_cases(20), self.some_cases(20) * 10),
            "equations": ([CHAIN.format(500)], [CHAIN.format(5000)]),
        }
        for name, sizes in works.items():
            roots = [self.project(f"{name}{n}", texts) for n, texts in enumerate(sizes)]
            small, large = (measure([*self.lint, "--no-cache", root]) for root in roots)
            print(
                f"Ten times the {name}: {large[0] / small[0]:.1f} times the time, "
                f"{large[1] / small[1]:.1f} times the memory ({large[1] / 1e6:.0f} MB)"
            )

    def some_cases(self, count: int) -> list[str]:
        return [self.cases[n * len(self.cases) // count] for n in range(count)]

    def project(self, name: str, texts: Sequence[str]) -> Path:
        (root := self.scratch / name).mkdir()
        (root / "pyproject.toml").write_text(f"[tool.jaxlint]\nselect = {json.dumps(EVERY_RULE)}\n")
        for number, text in enumerate(texts):
            (root / f"case{number:03}.py").write_text(text, encoding="utf-8")
        return root

    def in_imports(self, works: Iterable[Callable[[], float]]) -> list[float]:
        ratios = []
        for work in works:
            self.imports.append(measure([self.args.python, "-c", "import jax"])[0])
            ratios.append(work() / self.imports[-1])
        return ratios


def show(title: str, ratios: Sequence[float], unit: str = "imports") -> None:
    spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
    print(f"{title}: median {statistics.median(ratios):.3f} {unit} ({spread})", flush=True)


def compile_bytecode(python: str) -> None:
    folders = [str(Path(package.__file__).parent) for package in (jaxlint, jaxlint_rules)]
    for folder in folders:
        compileall.compile_dir(folder, quiet=1)
    subprocess.run([python, "-m", "compileall", "-q", folders[0]], check=True)


def main() -> None:
    names = ["script", "together", "unchanged", "save", "keystroke", "rivals", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter with JAX")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--rival", nargs="+", default=[], help="other linters' commands")
    parser.add_argument("--on", default=".", help="the folder to compare them on")
    args = parser.parse_args()

    compile_bytecode(args.python)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAXLINT_CACHE_DIR"] = os.path.join(scratch, "cache")
        benchmarks = Benchmarks(args, Path(scratch).resolve())
        for name in args.only:
            getattr(benchmarks, name)()
    if benchmarks.imports:
        print(f"One import: median {statistics.median(benchmarks.imports):.2f} s")


if __name__ == "__main__":
    main()
