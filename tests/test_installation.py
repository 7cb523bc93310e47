"""jaxlint, installed apart from the checkout, lints a project whose environment lacks it."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from conftest import GIT
from pages import CHECKOUT

HAZARD = "import optax\njnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"

pytestmark = pytest.mark.installs


def run(*command, **options):
    environment = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
    options.setdefault("check", True)
    return subprocess.run(command, capture_output=True, text=True, env=environment, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a fresh repository, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("jaxlint", "rules"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, folder)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*GIT, *arguments, cwd=folder)
    return folder


@pytest.fixture
def user_project(project):
    """Its .venv sees this environment's packages, but not the .pth file that adds jaxlint."""
    venv.create(project.root / ".venv")
    (packages,) = project.root.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(".venv/bin/python", "-c", "import jax, jaxlint.cli", check=False).stderr.endswith(
        "No module named 'jaxlint'\n"
    )
    project.script(HAZARD)
    return project


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed(repository, user_project, tmp_path, source):
    pip = [sys.executable, "-m", "pip"]
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (requirement,) = tmp_path.glob("jaxpr_lint-*.whl")
    venv.create(tmp_path / "tool")
    # Without JAX, which shows that the project's is the one in use.
    light = [r for r in importlib.metadata.requires("jaxpr-lint") if not ("jax" in r or ";" in r)]
    install = [*pip, "--python", tmp_path / "tool/bin/python", "install"]
    run(*install, "--no-deps", requirement)
    run(*install, *light)

    done = run(tmp_path / "tool/bin/jaxlint", "--output-format", "json", check=False)
    assert [finding["rule"] for finding in json.loads(done.stdout)["findings"]] == [
        "where-broadcast"
    ]
    assert "## Why" in run(tmp_path / "tool/bin/jaxlint", "explain", "unjitted-grad").stdout


@pytest.fixture
def commit(repository, user_project, tmp_path_factory, monkeypatch):
    """Commit some files through a hook. Both hooks share one environment, which is slow to make."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.getbasetemp() / "pre-commit"))
    # No other JAX than the hook's own is on PATH.
    tools = tmp_path_factory.mktemp("tools")
    for name in ("git", "bash", "dirname"):
        (tools / name).symlink_to(shutil.which(name))
    revision = run("git", "rev-parse", "HEAD", cwd=repository).stdout.strip()
    run("git", "init")

    def commit(*files, hook="jaxlint"):
        hooks = {"repos": [{"repo": str(repository), "rev": revision, "hooks": [{"id": hook}]}]}
        user_project.write(".pre-commit-config.yaml", json.dumps(hooks))
        run(sys.executable, "-m", "pre_commit", "install", "--install-hooks")
        run("git", "add", ".pre-commit-config.yaml", *files)
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tools))
            done = run(*GIT, "commit", "-m", "Work", check=False)
        return done.returncode, done.stderr

    return commit


def test_the_hook_blocks_a_hazard_until_it_is_mended(user_project, commit):
    status, said = commit("script.py")
    assert (status, "warning[where-broadcast]" in said) == (1, True)
    user_project.script("import optax\njnp.ones(3)")
    assert commit("script.py")[0] == 0


def test_the_hook_takes_notebooks_and_honours_excludes(user_project, commit):
    user_project.configure('exclude = ["script.py"]')
    status, said = commit("script.py")
    assert (status, "Passed" in said) == (0, True)
    cell = {"cell_type": "code", "source": f"import jax.numpy as jnp\n{HAZARD}"}
    user_project.write("study.ipynb", json.dumps({"cells": [cell]}))
    status, said = commit("study.ipynb")
    assert (status, "study.ipynb:cell 1:3:1" in said) == (1, True)


def test_without_the_projects_environment_only_the_source_hook_passes(user_project, commit):
    shutil.rmtree(".venv")
    user_project.script("import optax\noptax.sgd(0.1).init(jnp.ones(3))")
    status, said = commit("script.py")
    assert (status, "environment was not found" in said, "`.venv`" in said) == (1, True, True)
    assert commit("script.py", hook="jaxlint-no-exec")[0] == 0
    user_project.script("for _ in range(99):\n    jax.grad(jnp.sin)(1.0)")
    status, said = commit("script.py", hook="jaxlint-no-exec")
    assert (status, "warning[unjitted-grad]" in said) == (1, True)
