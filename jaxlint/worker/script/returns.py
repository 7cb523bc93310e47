"""Functions that the settings replace by a statement of what they return."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from .. import patches
from ..arrays.shape_only_numpy import made_up
from ..project import Project
from .targets import Declared

_HELPERS = {"repeat": itertools.repeat, "namespace": SimpleNamespace}


class Returns:
    """A key is a dotted name. For a project's function, any tail of its path and name will do."""

    def __init__(self, stated: Mapping[str, str], sizes: Mapping[str, int], project: Project):
        self._stated, self._sizes, self._project = stated, sizes, project

    def key_for(self, path: str, qualified_name: str) -> str | None:
        module = os.path.splitext(path)[0].removesuffix(os.sep + "__init__").replace(os.sep, ".")
        full_name = f"{module}.{qualified_name}"
        return next((key for key in self._stated if full_name.endswith(f".{key}")), None)

    def replacement(self, key: str, function: Any = None) -> Callable[..., Any]:
        """The stated expression can use the function's parameters and its module's names."""

        def stated(*args: Any, **kwargs: Any) -> Any:
            scope = {**getattr(function, "__globals__", {}), **_HELPERS, **kwargs}
            if inspect.isfunction(function.__init__ if inspect.isclass(function) else function):
                bound = inspect.signature(function).bind(*args, **kwargs)
                bound.apply_defaults()
                scope.update(bound.arguments)
            return Declared(self._stated[key], scope, self._sizes).evaluate(made_up)

        return functools.wraps(function)(stated) if inspect.isfunction(function) else stated

    def for_stub(self, name: str) -> Callable[..., Any] | None:
        return self.replacement(name) if name in self._stated else None

    def replace_in_libraries(self) -> None:
        for key in self._stated:
            module_name, _, name = key.rpartition(".")
            module = sys.modules.get(module_name)
            in_project = self._project.owns(getattr(module, "__file__", None) or "")
            if module and not in_project and name in vars(module) and patches.is_first(key):
                patches.assign(module, name, self.replacement(key, getattr(module, name)))
