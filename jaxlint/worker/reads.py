"""Note the files and variables that a job looks at, so that its result can be cached."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from typing import Any

from ..inputs import Inputs
from ..places import JAXLINT_FOLDER, STANDARD_LIBRARY, is_installed

# A job that looks at more is walking a data set, and is not worth checking for changes.
MOST_INPUTS = 20_000
_NOT_INPUTS = (JAXLINT_FOLDER, STANDARD_LIBRARY, "/sys/")


def environment_signatures() -> list[tuple[str, str]]:
    """The interpreter and its packages, whose folders are named after their versions."""
    inputs = Inputs()
    inputs.note(os.path.realpath(sys.executable))
    inputs.note(os.path.join(sys.prefix, "pyvenv.cfg"))
    for folder in filter(is_installed, (entry + os.sep for entry in sys.path)):
        inputs.note(folder)
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            if name.endswith(".pth"):
                inputs.note(folder + name)
    for path in _files_of_modules():
        inputs.note(path)  # Such as a checkout of JAX.
    return list(inputs.signatures.items())


class Reads:
    def __init__(self) -> None:
        self._inputs = Inputs()
        self._variables: set[str] = set()
        self._preloaded = set(sys.modules)

    def note(self, path: str) -> None:
        """The overlay calls this for each path that is opened, listed or asked about."""
        if _is_loose(path):
            self._note(path)

    def watch_imports_and_variables(self) -> None:
        find_spec = importlib.machinery.PathFinder.find_spec
        look_up, list_names = type(os.environ).__getitem__, type(os.environ).__iter__

        def finding(name: str, path: Any = None, target: Any = None) -> Any:
            # A file that is not there yet would hide the one that is found today.
            for folder in path or sys.path:
                if isinstance(folder, str) and not is_installed(folder + os.sep):
                    module = os.path.join(folder, name.rpartition(".")[2])
                    if os.path.isdir(module):
                        os.path.isfile(os.path.join(module, "__init__.py"))
                    os.path.isfile(module + ".py")
            return find_spec(name, path, target)

        def looking_up(environment: Any, name: str) -> Any:
            self._note_variable(name)
            return look_up(environment, name)

        def listing(environment: Any) -> Any:
            self._note_variable("")
            return list_names(environment)

        setattr(importlib.machinery.PathFinder, "find_spec", staticmethod(finding))  # noqa: B010
        setattr(type(os.environ), "__getitem__", looking_up)  # noqa: B010
        setattr(type(os.environ), "__iter__", listing)  # noqa: B010

    def signatures(self) -> tuple[tuple[str, str], ...] | None:
        """A variable's is left empty, since the worker's environment is not the user's."""
        for name in sys.modules.keys() - self._preloaded:
            # Other finders serve editable installations. An installed package has its version.
            path = _file_of(sys.modules.get(name))
            if path and ("." not in name if is_installed(path) else _is_loose(path)):
                self._note(path)
        for entry in sys.path:
            if isinstance(entry, str) and os.path.isfile(entry):  # A zip file.
                self.note(os.path.abspath(entry))
        if len(self._inputs.signatures) >= MOST_INPUTS:
            return None
        return (*self._inputs.signatures.items(), *((f"${name}", "") for name in self._variables))

    def _note_variable(self, name: object) -> None:
        frame: Any = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        is_ours = frame.f_code.co_filename.startswith(JAXLINT_FOLDER)
        if isinstance(name, str | bytes) and not is_ours:
            self._variables.add(os.fsdecode(name))

    def _note(self, path: str) -> None:
        if len(self._inputs.signatures) < MOST_INPUTS:
            self._inputs.note(path)


def _is_loose(path: str) -> bool:
    """Whether it can change with no change of a version."""
    return not is_installed(path) and not path.startswith(_NOT_INPUTS)


def _files_of_modules() -> list[str]:
    paths = filter(None, map(_file_of, list(sys.modules.values())))
    return list(filter(_is_loose, paths))


def _file_of(module: object) -> str | None:
    # Past `__getattribute__`, which would wake a lazy module.
    try:
        path = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return path if isinstance(path, str) and os.path.isabs(path) else None
