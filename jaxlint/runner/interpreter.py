"""Find the interpreter that has the project's packages."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from jaxlint.errors import JaxlintError

# The first line keeps the project's files from being imported.
_ASK = """import sys; sys.path[:] = filter(None, sys.path)
import importlib.util
print(sys.executable)
sys.exit(not importlib.util.find_spec("jax"))"""
SECONDS_TO_ANSWER = 20


def choose_interpreter(requested: str | None, root: Path) -> str:
    if requested:
        found = _python_in(Path(requested)) or shutil.which(requested)
        if found is None:
            raise JaxlintError(f"there is no Python interpreter at `{requested}`")
        # Not resolved: a virtual environment's interpreter is a link that must stay one.
        python = os.path.abspath(found)
        return _ask(python, root)[0] if _is_shim(python) else python
    return next(filter(None, _environments(root)), None) or next(_on_path(root), sys.executable)


def likely_interpreter(requested: str | None, folder: Path) -> str | None:
    """A guess that reads no settings, and tries no interpreter on `PATH`."""
    if requested:
        return choose_interpreter(requested, folder)
    on_path = shutil.which("python") or ""
    is_ours = os.path.dirname(on_path) == os.path.dirname(sys.executable)
    return next(filter(None, _environments(folder)), on_path if is_ours else None)


def interpreter_by_looking(requested: str | None, root: Path) -> str:
    """The likeliest choice, for when no interpreter may be started."""
    if requested:
        return os.path.abspath(_python_in(Path(requested)) or shutil.which(requested) or requested)
    found = (*_environments(root, may_ask=False), *_pythons_on_path())
    with_jax = (p for p in found if p and _shows_jax(Path(p).parent.parent))
    return next(with_jax, sys.executable)


def is_only_jaxlints(python: str, requested: str | None, root: Path) -> bool:
    """Whether it is jaxlint's own interpreter, and nothing says that the project uses it too."""
    folder = os.path.dirname(python)
    if requested or folder != os.path.dirname(sys.executable):
        return False
    in_use = (*_environments(root, may_ask=False), next(_pythons_on_path(), None))
    return folder not in map(os.path.dirname, filter(None, in_use))


def is_last_resort(requested: str | None, root: Path) -> bool:
    """Whether nothing points to an environment of the project's."""
    if requested or any(_environments(root)):
        return False
    # Under pre-commit, only PATH still shows which environment the user had activated.
    home = Path(choose_interpreter(None, root)).parent.parent
    return _is_pre_commits(home) or not (home / "pyvenv.cfg").exists()


def _environments(root: Path, may_ask: bool = True) -> Iterator[str | None]:
    active = os.environ.get("VIRTUAL_ENV")
    if active and not _is_pre_commits(Path(active)):
        yield _python_in(Path(active))
    folders = list(_up_to_repository(root))
    for name in filter(None, (os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv")):
        yield from (_python_in(folder / name) for folder in folders)
    conda = os.environ.get("CONDA_PREFIX")
    # conda's base is active in every shell, so it says nothing about this project.
    chosen = [Path(conda)] if conda and _is_named_conda(Path(conda)) else []
    for environment in (*chosen, *_in_project(folders), *([Path(conda)] if conda else [])):
        python = _python_in(environment)
        # Looking is far quicker than asking, which also finds a JAX that is installed elsewhere.
        if python and (_shows_jax(environment) or (may_ask and _ask(python, root)[1])):
            yield python
    yield from map(_python_in, chosen)


def _up_to_repository(root: Path) -> Iterator[Path]:
    for folder in (root, *root.parents):
        yield folder
        if (folder / ".git").exists() or not any((up / ".git").exists() for up in folder.parents):
            break


def _in_project(folders: list[Path]) -> Iterator[Path]:
    for folder in folders:
        yield folder / "venv"
        pixi = (folder / ".pixi" / "envs").glob("*")
        yield from sorted(pixi, key=lambda path: (path.name != "default", path.name))


def _is_named_conda(prefix: Path) -> bool:
    return prefix.parent.name == "envs" or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"


def _shows_jax(environment: Path) -> bool:
    return any(environment.glob("lib/python*/*-packages/jax"))


def _on_path(root: Path) -> Iterator[str]:
    return filter(None, (_if_it_has_jax(python, root) for python in _pythons_on_path()))


def _pythons_on_path() -> Iterator[str]:
    for entry in dict.fromkeys(os.get_exec_path()):
        if entry and not _is_pre_commits(Path(entry).parent):
            python = shutil.which("python", path=entry) or shutil.which("python3", path=entry)
            if python:
                yield os.path.abspath(python)


def _python_in(environment: Path) -> str | None:
    python = environment / "bin" / "python"
    return os.path.abspath(python) if os.path.isfile(python) else None


def _is_pre_commits(environment: Path) -> bool:
    """pre-commit leaves this mark in each environment that it builds for a hook."""
    return any(environment.glob(".install_state_v*"))


def _is_shim(python: str) -> bool:
    """pyenv, asdf and mise choose by the working folder, which for a worker is not the project."""
    return Path(python).parent.name == "shims"


def _if_it_has_jax(python: str, root: Path) -> str | None:
    if Path(python).parent == Path(sys.executable).parent:
        return python
    real, has_jax = _ask(python, root)
    return real if has_jax else None


def _ask(python: str, root: Path) -> tuple[str, bool]:
    """The interpreter, or for a shim the one that it stands for, and whether it has JAX."""
    import subprocess

    try:
        done = subprocess.run(
            [python, "-c", _ASK],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS_TO_ANSWER,
            cwd=root,
        )
    except (OSError, subprocess.TimeoutExpired):
        return python, False
    answer = os.fsdecode(done.stdout).strip().rpartition("\n")[2]
    return answer if answer and _is_shim(python) else python, done.returncode == 0
