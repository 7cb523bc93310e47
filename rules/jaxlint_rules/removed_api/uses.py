"""Where a file's source uses something in the table of removals."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxlint.rule import Frame
from jaxlint.rule.syntax import SourceFile, removals, scopes, syntax

Removal = removals.Removal
IsGone = Callable[[Removal], bool]


class Use(NamedTuple):
    removal: Removal
    # An import, the name that is gone, or the call with the argument that is.
    node: ast.expr | ast.stmt
    # Which keyword, or which of an import's names, unless it is their module that is gone.
    part: ast.alias | ast.keyword | None = None

    def frame(self, source: SourceFile) -> Frame:
        part = self.part or self.node
        end = (part.end_lineno or part.lineno, part.end_col_offset or 0)
        return Frame(str(source.path), part.lineno, part.col_offset, *end)


def uses_in(source: SourceFile, is_gone: IsGone) -> Iterator[Use]:
    """Those that would fail if they ran."""
    for find in (_imports, _names, _arguments):
        yield from find(source, is_gone)


def names_put_back(source: SourceFile) -> Iterator[str]:
    """As by `jax.tree_map = jax.tree.map`."""
    for node in source.nodes(ast.Attribute):
        if isinstance(node.ctx, ast.Store) and (name := source.qualified_name(node)):
            yield name
    for call in source.calls_of("setattr"):
        if owner := call.args[1:] and source.qualified_name(call.args[0]):
            yield f"{owner}.{getattr(call.args[1], 'value', '*')}"


def _removal_of(dotted: str, is_gone: IsGone) -> Removal | None:
    """Of the name, or else of the nearest module that it is in."""
    while dotted:
        if (removal := removals.table().get(dotted)) and is_gone(removal):
            return removal
        dotted = dotted.rpartition(".")[0]
    return None


def _imports(source: SourceFile, is_gone: IsGone) -> Iterator[Use]:
    for statement in source.imports:
        for alias in statement.names:
            loaded = syntax.imported(statement, alias).loaded
            if removal := _removal_of(loaded, is_gone):
                yield Use(removal, statement, alias if removal.name == loaded else None)


def _names(source: SourceFile, is_gone: IsGone) -> Iterator[Use]:
    names, parents = _last_names(), source.parents
    nodes: list[ast.expr] = [node for node in source.nodes(ast.Attribute) if node.attr in names]
    for name, meaning in source.aliases.items():
        if meaning in removals.table():
            nodes += source.names.get(name, ())
    found = {}
    for node in nodes:
        removal = removals.table().get(source.qualified_name(node) or "")
        if removal and is_gone(removal) and _means_what_it_says(source, node):
            # Where mending the import mends its uses, those are no findings of their own.
            is_imported = isinstance(node, ast.Name)
            if not is_imported or removal.replacement.startswith("lambda"):
                found[node] = Use(removal, node)
    for node, use in found.items():
        outer = parents[node]
        while isinstance(outer, ast.Attribute) and outer not in found:
            outer = parents[outer]
        if not isinstance(outer, ast.Attribute):
            yield use


def _arguments(source: SourceFile, is_gone: IsGone) -> Iterator[Use]:
    for call in source.calls_of(*_functions(), "partial"):
        function = source.applied_by(call)
        name = (source.qualified_name(function) or "").replace("config.config", "config")
        written: dict[str, ast.keyword | None] = {f"{name}({k.arg}=)": k for k in call.keywords}
        if call.args and isinstance(first := call.args[0], ast.Constant):
            written[f'{name}("{first.value!s}")'] = None
        for what, keyword in written.items():
            removal = removals.table().get(what)
            if removal and is_gone(removal) and _means_what_it_says(source, function):
                yield Use(removal, call, keyword)


@functools.cache
def _functions() -> list[str]:
    """The last names of those that have lost a keyword or a setting."""
    return sorted(
        {r.name.rpartition(".")[2] for r in removals.table().values() if r.name != r.what}
    )


@functools.cache
def _last_names() -> set[str]:
    return {what.rpartition(".")[2] for what in removals.table()}


def _means_what_it_says(source: SourceFile, node: ast.expr) -> bool:
    """Whether it is read, and its first name is bound by nothing but imports of one thing."""
    is_read = isinstance(getattr(node, "ctx", None), ast.Load)
    while isinstance(node, ast.Attribute):
        node = node.value
    bound = scopes.bindings_of(source, node) if isinstance(node, ast.Name) else []
    meanings = {
        syntax.imported(source.parents[b], b).meaning if isinstance(b, ast.alias) else None
        for b in bound
    }
    return is_read and meanings == {source.qualified_name(node)}
