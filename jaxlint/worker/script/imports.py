"""Control the imports that the project's own files write. Libraries import as they always do."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import importlib
import importlib.machinery
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, FrameType, ModuleType
from typing import Any

from ...shared import libraries
from ...shared.record import choices
from .. import adapters, run_state
from ..arrays import host_numpy
from ..project import Project
from ..standins.stubs import Stub, module_view
from . import frameworks, instrument
from .syntax import syntax_of

# jaxlint chooses these, whatever the script says.
_PINNED_SETTINGS = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME", "JAX_COMPILATION_CACHE_DIR")


class ProjectImports:
    def __init__(
        self,
        project: Project,
        restart: Callable[[dict[str, str]], object],
        dry: bool,
        hooks: Sequence[frameworks.Hook],
    ) -> None:
        """`restart` is given the settings that came too late for a JAX imported in advance.

        `hooks` are set, with the frameworks' own, as their modules are imported.
        """
        self._hooks = [*frameworks.FOR_SCRIPTS, *hooks]
        self._project, self._restart, self._dry = project, restart, dry
        self._import = builtins.__import__
        self._environment = dict(os.environ)
        self._packages_seen: set[str] = set()
        self._unadapted = set(adapters.MODULES)
        self.broken: set[str] = set()
        self.missing: dict[str, None] = {}

    def install(self) -> None:
        builtins.__import__ = self._dispatch
        os.environ["MPLBACKEND"] = "agg"  # A real Matplotlib must open no window.
        if run_state.current.job.may_download:  # Native code reads the files, past the overlay.
            os.environ.update(HF_HUB_CACHE=tempfile.mkdtemp(), HF_HUB_DISABLE_XET="1")
        else:
            os.environ["HF_HUB_OFFLINE"] = "1"  # Then it turns to its cache at once.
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
        if name == "glfw" and not level and self._is_stubbed(name):
            return Stub(name)  # MuJoCo imports it, and it starts a process to look at its library.
        # Extension modules import through here too, with an empty list for `fromlist`.
        by_statement = not isinstance(fromlist, list)
        is_projects = by_statement and self._project.owns(importer.f_code.co_filename)
        modules = len(sys.modules)
        try:
            if is_projects and not level:
                return self._import_for_project(name, fromlist or (), importer)
            return self._import(name, globals, locals, fromlist, level)
        finally:
            # Some libraries repeat an import a hundred thousand times.
            if self._dry and not level and (is_projects or len(sys.modules) != modules):
                self._adapt(name.partition(".")[0])
                frameworks.watch(self._hooks)
                run_state.current.returns.replace_in_libraries()

    def _adapt(self, package: str) -> None:
        if package in self._unadapted and package in sys.modules:
            self._unadapted.remove(package)
            if not self._project.owns(getattr(sys.modules[package], "__file__", None) or ""):
                self._hooks += adapters.hooks_for(package)

    def _import_for_project(self, name: str, fromlist: Sequence[str], importer: FrameType) -> Any:
        package = name.partition(".")[0]
        self._check_settings(package)
        try:
            return self._import_or_stub(name, fromlist)
        except ModuleNotFoundError as error:
            # What is built on a missing data library is as good as missing, and needs no more.
            is_built_on = error.name in libraries.DATA_LIBRARIES and (fromlist or name == package)
            is_refused = run_state.current.job.stand_ins.get(error.name or "") is False
            if not (error.name == package or is_built_on) or is_refused or _is_optional(importer):
                raise
            self.missing[error.name or package] = None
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
        view = host_numpy.views().get(module.__name__) if is_numpy else None
        return _with_stated_results(view, module.__name__) if view else module

    def _with_stubs(self, parts: list[str], depth: int = 1) -> Any:
        """The real package at the top of a dotted name, leading to a stub further down."""
        name = ".".join(parts[:depth])
        if self._is_stubbed(name):
            return Stub(name)
        child = self._with_stubs(parts, depth + 1)
        return module_view(importlib.import_module(name), **{parts[depth]: child})

    def _is_stubbed(self, *parts: str) -> bool:
        name, job = ".".join(parts), run_state.current.job
        listed = [each for each in libraries.REPLACEABLE if libraries.is_within(name, (each,))]
        if not listed or not job.stand_ins.get(
            listed[-1], choices.use_real(listed[-1]) not in job.choices
        ):
            return False
        # A project may well have its own `datasets.py`.
        spec = importlib.machinery.PathFinder.find_spec(parts[0].partition(".")[0])
        if spec and any(map(self._project.owns, _source_files(spec))):
            return False
        is_wanted = listed[-1] in libraries.ALWAYS_STUBBED or job.stand_ins.get(listed[-1])
        return bool(is_wanted or not self._dry or not self._imports(listed[-1]))

    def _imports(self, package: str) -> bool:
        """Whether it is installed, and works here. A folder of data may have the same name."""
        if package not in self.broken:
            module = "orbax.checkpoint" if package == "orbax" else package
            with contextlib.suppress(Exception):
                if getattr(self._import(module, None, None, ["__name__"], 0), "__file__", None):
                    return True
            self.broken.add(package)
        return False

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
            statements = ast.parse(file.read(), self.path).body
        return instrument.compile_statements(statements, self.path)


def _with_stated_results(view: ModuleType, name: str) -> ModuleType:
    """A view holds functions of its own, which a setting for the real module would not reach."""
    for attribute in list(vars(view)):
        if stated := run_state.current.returns.for_stub(f"{name}.{attribute}"):
            vars(view)[attribute] = stated
    return view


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
