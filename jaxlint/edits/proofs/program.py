"""The files that can run together with the one being edited, and what their names stand for."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from jaxlint.edits import state
from jaxlint.shared import libraries
from jaxlint.source import scopes
from jaxlint.source.callables import Resolver
from jaxlint.source.file import SourceFile, is_on_self
from jaxlint.source.imports import importers_of, with_imports


class Program:
    def __init__(
        self, source: SourceFile, resolver: Resolver, list_project: Callable[[], Iterable[Path]]
    ) -> None:
        self.source, self._list_project = source, list_project
        self.resolver, self._sources = resolver, resolver.sources

    @cached_property
    def importers(self) -> list[SourceFile]:
        """The other files that import the edited one, directly or not."""
        path, root = self.source.path, self.resolver.root
        found = importers_of([path], self._list_project(), self._sources, lambda _: root)
        return [self._sources[other] for other in sorted(found - {path})]

    @cached_property
    def files(self) -> list[SourceFile]:
        """The edited file, its importers, and all that these import."""
        return with_imports(self._sources, [self.source, *self.importers], self.resolver.root)

    def is_private(self, name: str, at: ast.AST) -> bool:
        """Whether all the uses of a variable are in the edited file, and by its plain name."""
        scope = scopes.scope_binding(self.source, name, at)
        if isinstance(scope, ast.Module):
            return not any(name in source.text for source in self.importers)
        return not isinstance(scope, ast.ClassDef)

    def mentions(self, *names: str) -> bool:
        return any(name in source.text for source in self.files for name in names)

    def methods(self, name: str) -> Iterator[tuple[SourceFile, ast.FunctionDef]]:
        """Of any class, since an object that the source does not show may be of any."""
        return ((source, method) for source in self.files for method in source.methods_named(name))

    @cached_property
    def changing_attributes(self) -> set[str]:
        """The names of those that are set or changed, on any object, outside its constructor."""
        found = set()
        for source in self.files:
            for node in source.nodes(ast.Attribute):
                if _is_changed(source, node) and not is_in_constructor(source, node):
                    found.add(node.attr)
            for call in source.calls_of("setattr"):
                names = (name for name in call.args[1:2] if isinstance(name, ast.Constant))
                found.update(str(name.value) for name in names)
        return found

    @cached_property
    def changing_globals(self) -> set[str]:
        """The names of modules' variables that some file changes, under whatever name it has."""
        found = set(self.changing_attributes)
        for source in self.files:
            for name, bound in scopes.bindings(source.tree).items():
                is_rebound = any(scopes.function_around(source, binding) for binding in bound)
                uses = scopes.uses(source, name, bound[0]) if bound else ()
                if is_rebound or any(_is_changed(source, use) for use in uses):
                    found.add(source.aliases.get(name, name).rpartition(".")[2])
        return found


def is_in_constructor(source: SourceFile, attribute: ast.Attribute) -> bool:
    """Whether this is `self.name`, where `self` is being built."""
    function = scopes.function_around(source, attribute)
    return is_on_self(attribute) and getattr(function, "name", None) in state.CONSTRUCTORS


def _is_changed(source: SourceFile, node: ast.Name | ast.Attribute) -> bool:
    if not isinstance(node.ctx, ast.Load):
        return True
    parent, imported = source.parents[node], source.qualified_name(node)
    # After `module.name = ...` it is `name` that has changed, and a method is only called.
    is_set_on = isinstance(parent, ast.Attribute) and isinstance(parent.ctx, ast.Store)
    if (imported and is_set_on) or source.call_of(node):
        return False
    return not libraries.is_of_jax(imported) and state.is_mutated(source, node)
