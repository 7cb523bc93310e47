import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.runner.workers import Workers

# The programs that tests run for real take far longer to compile than to run.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
PREAMBLE = "import jax\nimport jax.numpy as jnp\nimport numpy as np\n"
# Defines `unknown`, a primitive that traces and lowers, and that no compiler takes.
UNKNOWN_TO_XLA = """
    from jax.extend.core import Primitive
    from jax.extend.mlir.dialects.stablehlo import custom_call
    unknown = Primitive("unknown")
    unknown.def_abstract_eval(lambda x: x)
    jax.interpreters.mlir.register_lowering(
        unknown, lambda _, x: [custom_call([x.type], [x], "no_such_call")]
    )"""
WAIT_FOR_GO = """
import os, select
while not os.path.exists("go"):
    select.select([], [], [], 0.1)
"""


def git(*arguments):
    return subprocess.run([*GIT, *arguments], check=True, capture_output=True, text=True).stdout


class Counting(Workers):
    """Notes the name of each file that it runs."""

    def __init__(self):
        super().__init__()
        self.ran = []

    def run(self, python, jobs):
        self.ran += [Path(job.path).name for job in jobs]
        return super().run(python, jobs)


class Project:
    """A folder of files to lint, which is also the working folder."""

    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def script(self, text, name="script.py"):
        """Write a file that starts with three lines of imports."""
        return self.write(name, PREAMBLE + textwrap.dedent(text).lstrip("\n"))

    def configure(self, text):
        self.write("pyproject.toml", "[tool.jaxlint]\n" + textwrap.dedent(text))

    def lint(self, *paths, **options):
        return lint(paths or ["."], Options(**{"python": sys.executable, **options}))

    def snapshot(self):
        return {
            path: (
                path.stat().st_mode,
                path.stat().st_mtime_ns,
                path.is_file() and path.read_bytes(),
            )
            for path in self.root.rglob("*")
        }


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PRE_COMMIT", raising=False)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path.resolve() / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root)


@pytest.fixture(scope="module")
def workers():
    with Counting() as workers:
        yield workers


@pytest.fixture(scope="module")
def lint_scripts(tmp_path_factory):
    """Lint many named scripts in one run, so that JAX is imported once for them all.

    Returns, by name, each one's file result and findings.
    """

    def run(scripts, settings="", files=None):
        project = Project(tmp_path_factory.mktemp("scripts").resolve())
        project.configure(settings)
        for name, text in scripts.items():
            project.script(text, f"{name}.py")
        for name, text in (files or {}).items():
            project.write(name, text)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(project.root)
            report = project.lint()
        return {
            file.path.removesuffix(".py"): (
                file,
                [finding for finding in report.findings if finding.location.path == file.path],
            )
            for file in report.files
        }

    return run
