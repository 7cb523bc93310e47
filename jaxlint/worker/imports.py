"""Control the imports that the project's own files write. Libraries import as they always do."""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import importlib.machinery
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, FrameType, ModuleType
from typing import Any

from .. import libraries
from . import frameworks, host_numpy, instrument, run_state
from .project import Project
from .stubs import Stub, module_view
from .syntax import syntax_of

# jaxlint chooses these, whatever the script says.
_PINNED_SETTINGS = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME", "JAX_COMPILATION_CACHE_DIR")


class ProjectImports:
    def __init__(
        self, project: Project, restart: Callable[[dict[str, str]], object], dry: bool
    ) -> None:
        """`restart` is given the settings that came too late for a JAX imported in advance."""
        self._project, self._restart, self._dry = project, restart, dry
        self._import = builtins.__import__
        self._environment = dict(os.environ)
        self._packages_seen: set[str] = set()
        self.missing: dict[str, None] = {}

    def install(self) -> None:
        builtins.__import__ = self._dispatch
        position = sys.meta_path.index(importlib.machinery.PathFinder)
        sys.meta_path.insert(position, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        is_source = spec and type(spec.loader) is importlib.machinery.SourceFileLoader
        if spec and is_source and spec.origin and self._project.owns(spec.origin):
            spec.loader = _InstrumentingLoader(name, spec.origin)
        return spec

    def _dispatch(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        importer = sys._getframe(1)
        # Extension modules import through here too, with an empty list for `fromlist`.
        by_statement = not isinstance(fromlist, list)
        try:
            if by_statement and not level and self._project.owns(importer.f_code.co_filename):
                return self._import_for_project(name, fromlist or (), importer)
            return self._import(name, globals, locals, fromlist, level)
        finally:
            if self._dry and not level:
                frameworks.watch(frameworks.FOR_SCRIPTS)
                run_state.current.returns.replace_in_libraries()

    def _import_for_project(self, name: str, fromlist: Sequence[str], importer: FrameType) -> Any:
        package = name.partition(".")[0]
        self._check_settings(package)
        try:
            return self._import_or_stub(name, fromlist)
        except ModuleNotFoundError as error:
            if error.name != package or _is_optional(importer):
                raise
            self.missing[package] = None
            return _stub_module(name, fromlist)

    def _import_or_stub(self, name: str, fromlist: Sequence[str]) -> Any:
        if self._is_stubbed(name):
            parent = name.rpartition(".")[0]
            if fromlist or not parent or self._is_stubbed(name.partition(".")[0]):
                return _stub_module(name, fromlist)
            return self._with_stubs(name.split("."))
        stubbed = {
            item: Stub(f"{name}.{item}") for item in fromlist if self._is_stubbed(name, item)
        }
        real = [item for item in fromlist if item not in stubbed] or ["__name__"]
        module = self._import(name, None, None, real if fromlist else (), 0)
        if stubbed:
            return module_view(module, **stubbed)
        is_numpy = self._dry and name.partition(".")[0] == "numpy" and "*" not in fromlist
        return host_numpy.views().get(module.__name__, module) if is_numpy else module

    def _with_stubs(self, parts: list[str], depth: int = 1) -> Any:
        """The real package at the top of a dotted name, leading to a stub further down."""
        name = ".".join(parts[:depth])
        if self._is_stubbed(name):
            return Stub(name)
        child = self._with_stubs(parts, depth + 1)
        return module_view(importlib.import_module(name), **{parts[depth]: child})

    def _is_stubbed(self, *parts: str) -> bool:
        if not libraries.is_within(".".join(parts), libraries.ALWAYS_STUBBED):
            return False
        # A project may well have its own `datasets.py`.
        spec = importlib.machinery.PathFinder.find_spec(parts[0].partition(".")[0])
        return not (spec and any(map(self._project.owns, _source_files(spec))))

    def _check_settings(self, package: str) -> None:
        if package not in libraries.JAX_PACKAGES or package in self._packages_seen:
            return
        # Whichever of these comes first imports JAX. Later changes would not reach it either.
        prefixes: tuple[str, ...] = libraries.IMPORT_TIME_PREFIXES
        if self._packages_seen:
            prefixes = tuple(prefix for prefix in prefixes if prefix != "JAX_")
        self._packages_seen.add(package)
        changed = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(prefixes)
            and name not in _PINNED_SETTINGS
            and self._environment.get(name) != value
        }
        if changed:
            self._restart(changed)


class _InstrumentingLoader(importlib.machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        with open(self.path, "rb") as file:  # Unlike `get_data`, this sees the overlay.
            return instrument.compile_statements(ast.parse(file.read(), self.path).body, self.path)


def _source_files(spec: importlib.machinery.ModuleSpec) -> list[str]:
    if spec.origin:
        return [spec.origin]
    folders = spec.submodule_search_locations or ()
    return [
        os.path.join(f, name) for f in folders for name in os.listdir(f) if name.endswith(".py")
    ]


def _stub_module(name: str, fromlist: Sequence[str]) -> Any:
    if "*" in fromlist:
        return ModuleType(name)
    return Stub(name if fromlist else name.partition(".")[0])


def _is_optional(importer: FrameType) -> bool:
    """Whether the import sits in a `try` that is ready for it to fail."""
    return any(importer.f_lineno in lines for lines in _guarded(importer.f_code.co_filename))


@functools.cache
def _guarded(path: str) -> list[range]:
    return [
        range(node.lineno, node.handlers[0].lineno)
        for node in syntax_of(path).parents
        if isinstance(node, ast.Try) and any(map(_recovers_from_import, node.handlers))
    ]


def _recovers_from_import(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    gives_up = isinstance(handler.body[-1], ast.Raise)
    names = ("ImportError", "ModuleNotFoundError", "Exception")
    return not gives_up and any(name in caught for name in names)
