"""Act as soon as a package has been imported, whoever imports it."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@contextlib.contextmanager
def after_import(package: str, action: Callable[[], None]) -> Iterator[None]:
    """At once, if it is imported already."""
    if package in sys.modules:
        action()
        yield
        return
    finder = _Finder(package, action)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, package: str, action: Callable[[], None]) -> None:
        self._package, self._action, self._is_searching = package, action, False

    def find_spec(self, name: str, *_where: Any) -> ModuleSpec | None:
        if name != self._package or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            loader, execute = spec.loader, spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                del vars(loader)["exec_module"]
                execute(module)
                self._action()

            vars(loader)["exec_module"] = execute_and_act
        return spec
