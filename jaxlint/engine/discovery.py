"""Find the Python files under the paths that the user gave."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlint.errors import JaxlintError
from jaxlint.shared.places import INSTALL_FOLDERS

SUFFIXES = (".py", ".ipynb")
# These too are Python to pre-commit, which passes them by name.
_ENDINGS = (*SUFFIXES, ".pyw", ".pyt", ".tac", ".wsgi", "wscript")
_NEVER_PROJECT_CODE = INSTALL_FOLDERS | {"__pycache__", "node_modules"}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def files_at(path: Path) -> set[Path]:
    """The file, or those in the folder, with links resolved."""
    try:
        is_folder = stat.S_ISDIR(path.stat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        raise JaxlintError(f"{path}: no such file or folder") from None
    except OSError as error:
        raise JaxlintError(f"{path}: {error.strerror}") from error
    if is_folder:
        return set(_files_under(path.resolve()))
    if is_other_file(path):
        raise JaxlintError(f"{path}: not a Python file or a notebook")
    return {path.resolve()}


def is_other_file(path: Path) -> bool:
    """Whether something is there that is neither a folder, a Python file nor a notebook."""
    if os.path.isfile(path):
        return not (path.name.lower().endswith(_ENDINGS) or _has_python_shebang(path))
    return os.path.exists(path) and not os.path.isdir(path)


def _files_under(folder: Path) -> Iterator[Path]:
    listed = _listed_by_git(folder)
    if not listed:  # Not a repository, or a folder that git ignores but the user asked for.
        yield from _walk(folder, [])
        return
    is_foreign: dict[Path, bool] = {folder: False}
    for name in listed:
        path = folder / name
        for parent in reversed(path.parents[: name.rstrip("/").count("/")]):
            if parent not in is_foreign:
                is_foreign[parent] = is_foreign[parent.parent] or _is_foreign(parent)
        if is_foreign[path.parent]:
            continue
        if name.endswith("/") and not _is_foreign(path):  # A repository, or unreadable.
            yield from _files_under(path)
        elif name.lower().endswith(SUFFIXES) and _may_be_a_file(path):
            yield Path(os.path.realpath(path))


def _listed_by_git(folder: Path) -> list[str]:
    top = next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)
    if top is None or not os.access(folder, os.R_OK):
        return []
    import subprocess

    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard"]
    # git sets these for a hook, and they would point every folder at one repository.
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(
            command, cwd=folder, env={**environment, "LC_ALL": "C"}, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return []
    names = [name for name in os.fsdecode(done.stdout).split("\0") if name not in ("", "./")]
    # Of a folder that it cannot read, git only warns, and names it from the repository's top.
    locked = re.findall(r"could not open directory '(.*)': ", os.fsdecode(done.stderr))
    inside = (top / name for name in locked if folder in (top / name).parents)
    return names + [f"{path.relative_to(folder)}/" for path in inside]


def _walk(folder: Path, ignores: list[tuple[Path, Any]]) -> Iterator[Path]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        yield folder  # It is reported as unreadable, like a file, and the run goes on.
        return
    if any(entry.name == ".gitignore" for entry in entries):
        with contextlib.suppress(OSError):
            ignores = [*ignores, (folder, _read_gitignore(folder / ".gitignore"))]
    for entry in entries:
        path, is_source = Path(entry.path), entry.name.lower().endswith(SUFFIXES)
        if entry.is_dir(follow_symlinks=False):
            if not _is_foreign(path) and not _is_ignored(path, "/", ignores):
                listed = os.path.exists(path / ".git") and _listed_by_git(path)
                yield from _files_under(path) if listed else _walk(path, ignores)
        elif is_source and _may_be_a_file(path) and not _is_ignored(path, "", ignores):
            yield path.resolve() if entry.is_symlink() else path


def _read_gitignore(path: Path) -> Any:
    import pathspec

    patterns: list[Any] = []
    for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        try:
            patterns += pathspec.GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:
            continue  # git passes over a malformed pattern too.
    return pathspec.GitIgnoreSpec(patterns)


def _is_ignored(path: Path, ending: str, ignores: list[tuple[Path, Any]]) -> bool:
    for folder, spec in reversed(ignores):
        is_ignored = spec.check_file(path.relative_to(folder).as_posix() + ending).include
        if is_ignored is not None:
            return bool(is_ignored)
    return False


def _may_be_a_file(path: Path) -> bool:
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except OSError as error:
        return isinstance(error, PermissionError)  # It is then reported as unreadable.


def _is_foreign(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _NEVER_PROJECT_CODE:
        return True
    return any(os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS)


def _has_python_shebang(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            first_line = file.readline(200)
    except OSError as error:
        raise JaxlintError(f"{path}: {error.strerror}") from error
    return first_line.startswith(b"#!") and b"python" in first_line
