"""Note the files and variables that a job looks at, so that its result can be cached."""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import os
import stat
import sys
import threading
import time
from collections.abc import Iterable
from types import FrameType
from typing import Any

from ...shared.dependencies import TIMES, UNSEEN, VARIABLE, Dependencies
from ...shared.places import JAXLINT_FOLDER, STANDARD_LIBRARY, is_installed
from . import native_code
from .code_run import CodeRun
from .variables_read import VariablesRead

# A job that looks at more is walking a data set, and is not worth checking for changes.
MOST_DEPENDENCIES = 20_000
_NOT_DEPENDENCIES = ("/dev/", "/proc/", "/sys/")
# Native code opens what these name, and maybe more.
_NATIVE_EVENTS = frozenset({"sqlite3.connect", "ctypes.dlopen"})
_EVENTS = _NATIVE_EVENTS | {"open"}

_SERVER_START = time.time()
# The modules that every outcome of this server depends on.
_server_modules: set[str] = set()


def environment_signatures() -> list[tuple[str, str]]:
    """The interpreter, its packages, whose folders are named after their versions, and JAX."""
    dependencies = Dependencies()
    dependencies.note(os.path.realpath(sys.executable))
    dependencies.note(os.path.join(sys.prefix, "pyvenv.cfg"))
    for folder in filter(is_installed, (entry + os.sep for entry in sys.path)):
        dependencies.note(folder)
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            if name.endswith(".pth"):
                dependencies.note(folder + name)
    _server_modules.update(sys.modules)
    for name in filter(None, map(_dependency_for, _files_of(_server_modules))):
        dependencies.note(name)
    return list(dependencies.signatures.items())


class DependencyWatcher:
    def __init__(self) -> None:
        self._seen = Dependencies()
        self._variables = VariablesRead()
        self._preloaded = set(sys.modules)
        self._is_complete = True
        self._scratch = os.devnull
        self._thread = threading.local()
        self.code_run = CodeRun()

    def note(self, name: str) -> None:
        """The overlay calls this for each path that is opened, listed or asked about."""
        if getattr(self._thread, "is_signing", False):
            return
        if name == UNSEEN:
            self._is_complete = False
        elif name.startswith("/proc/") and name.endswith("/environ"):
            self._variables.note_all()
        elif not name.lstrip(TIMES).startswith(self._scratch) and (found := _dependency_for(name)):
            self._sign(found)

    def watch_imports_and_variables(self) -> None:
        self._scratch = os.path.dirname(os.environ["TMPDIR"]) + os.sep
        find_spec = importlib.machinery.PathFinder.find_spec

        def finding(name: str, path: Any = None, target: Any = None) -> Any:
            # A file that is not there yet would hide the one that is found today.
            for folder in path or sys.path:
                if isinstance(folder, str) and not is_installed(folder + os.sep):
                    module = os.path.join(folder, name.rpartition(".")[2])
                    if os.path.isdir(module):
                        os.path.isfile(os.path.join(module, "__init__.py"))
                    os.path.isfile(module + ".py")
            return find_spec(name, path, target)

        # For what gets round the overlay: importlib, runpy, and references that were taken early.
        def auditing(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                self._opening(event, arguments[0], sys._getframe().f_back)

        setattr(importlib.machinery.PathFinder, "find_spec", staticmethod(finding))  # noqa: B010
        self._variables.watch()
        sys.addaudithook(auditing)

    def signatures(self) -> tuple[tuple[str, str], ...] | None:
        """A variable's is left empty, since the worker's environment is not the user's."""
        for path in _files_of(sys.modules.keys() - _server_modules):
            self.note(path)
        for entry in sys.path:
            if isinstance(entry, str) and os.path.isfile(entry):  # A zip file.
                self.note(os.path.abspath(entry))
        if len(self._seen.signatures) >= MOST_DEPENDENCIES:
            return None
        variables = [(VARIABLE + name, "") for name in self._variables.names]
        found = [*self._seen.signatures.items(), *variables]
        return tuple(found if self._saw_everything() else [*found, (UNSEEN, "")])

    def _saw_everything(self) -> bool:
        # The server may have imported a framework long before this job signed its files.
        if any(map(_was_edited, _files_of(self._preloaded - _server_modules))):
            return False
        if native_code.file_readers(_files_of(sys.modules.keys() - self._preloaded)):
            return False
        # What the server imported counts only if the project's code has a use for it.
        at_hand = native_code.file_readers(_files_of(self._preloaded))
        sources = (n for n in list(self._seen.signatures) if n.endswith((".py", ".ipynb")))
        return self._is_complete and not (at_hand and any(_names(s, at_hand) for s in sources))

    def _opening(self, event: str, path: object, opener: FrameType | None) -> None:
        if path in (None, ":memory:"):
            return
        if event in _NATIVE_EVENTS and not native_code.only_counts_threads(opener):
            self._is_complete = False
        if isinstance(path, str | bytes | os.PathLike):
            name = os.path.abspath(os.fsdecode(path))
            with contextlib.suppress(ValueError):  # It is no module's bytecode.
                name = importlib.util.source_from_cache(name) if name.endswith(".pyc") else name
            self.note(name)
            if name.endswith((".py", ".ipynb")) and not is_installed(name):
                self.code_run.opened(name, opener)

    def _sign(self, name: str) -> None:
        if name in self._seen.signatures or len(self._seen.signatures) >= MOST_DEPENDENCIES:
            return
        self._thread.is_signing = True
        try:
            if self._seen.note(name).startswith(f"kind {stat.S_IFIFO}"):
                self._is_complete = False
        finally:
            self._thread.is_signing = False


def _dependency_for(name: str) -> str | None:
    path = name.lstrip(TIMES)
    if path.startswith(JAXLINT_FOLDER):
        return None
    if is_installed(path):  # There are too many to read them all on each run.
        return path if path.endswith(os.sep) else TIMES + path
    is_fixed = path.startswith((STANDARD_LIBRARY, *_NOT_DEPENDENCIES))
    return None if is_fixed and not path.startswith("/dev/shm/") else name


def _was_edited(path: str) -> bool:
    try:
        return _SERVER_START < os.path.getmtime(path) <= time.time()
    except OSError:
        return True


def _names(source: str, packages: set[str]) -> bool:
    with contextlib.suppress(OSError), open(source, errors="replace", encoding="utf-8") as file:
        text = file.read()
        return any(package in text for package in packages)
    return False


def _files_of(modules: Iterable[str]) -> list[str]:
    return [path for name in modules if (path := _file_of(sys.modules.get(name)))]


def _file_of(module: object) -> str | None:
    # Past `__getattribute__`, which would wake a lazy module.
    try:
        path = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return path if isinstance(path, str) and os.path.isabs(path) else None
